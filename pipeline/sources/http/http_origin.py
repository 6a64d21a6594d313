"""What `add` learns from a URL: where its records stand, and how it pages."""

import re
from collections.abc import Iterator
from typing import Any

from pipeline import secrets
from pipeline.sources.http import HttpSource
from pipeline.sources.http.envelope import at_path
from pipeline.sources.nested import Flattener
from pipeline.sources.origin import Origin, Part
from pipeline.sources.pull import Chunk, Pull, Request
from pipeline.sources.web.feeds import running_feed

_USUAL_NEXT_LINKS = (
    "next",
    "links.next",
    "next_page",
    "next_url",
    "paging.next",
    "meta.next",
    "info.next",
    "@odata.nextLink",
)


def explore_url(source: HttpSource, origin: Origin, request: Request) -> None:
    settings, origin.checks = origin.settings, {"column_added": "warn"}
    secrets.remember_within(source.url)
    with running_feed(source, request, Pull()) as (feed, _):
        first = feed.http.get(feed.url, feed.settings)
    if "records" not in settings and (paths := list(_lists_in(first.json))):
        origin.choose_records(paths)
    links = [path for path in _USUAL_NEXT_LINKS if re.match(r"https?://|[/?]", str(at_path(first.json, path)))]
    if links or first.next_link:
        settings.setdefault("paging", {"next": links[0] if links else "link"})
    elif "paging" not in settings:
        origin.notes.append("The answer names no next page. If the service pages by offset, set paging.")
    with running_feed(origin.source(HttpSource), request, Pull()) as (feed, parts):
        records = [record for part in parts for record in part.rows]
    origin.notes += feed.warnings
    size = request.workspace.settings.chunk_rows
    origin.parts[""] = Part(lambda columns: map(Chunk, Flattener(columns).tables(records, size)))


def _lists_in(document: Any, path: str = "") -> Iterator[str]:
    for name, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{path}{name}"
        yield from _lists_in(value, f"{path}{name}.")
