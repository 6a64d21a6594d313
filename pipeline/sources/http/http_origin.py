"""What `add` learns from a URL: where its records stand, and how it pages."""

from collections.abc import Iterator
from typing import Any

from pipeline import secrets
from pipeline.errors import Failure, Invalid
from pipeline.sources.http import HttpSource
from pipeline.sources.http.paging import PagedList
from pipeline.sources.http.paging_guess import proven_paging
from pipeline.sources.nested import Flattener
from pipeline.sources.origin import Origin, OtherType, Part
from pipeline.sources.pull import Chunk, Pull, Request
from pipeline.sources.web.exchange import NotJson
from pipeline.sources.web.feeds import running_feed


def explore_url(source: HttpSource, origin: Origin, request: Request) -> None:
    origin.checks = {"column_added": "warn"}
    secrets.remember_within(source.url)
    if source.for_each:
        raise Invalid(
            "A new dataset has no table for for_each. Add the parent first, and this source to its dataset.yml."
        )
    source = source.with_body_expanded(request.workspace)
    try:
        _study_first_page(source, origin, request)
    except Failure as failure:
        if isinstance(file := failure.__cause__, NotJson) and source.body is None and not source.params:
            raise OtherType(type="file", format=file.format) from None
        raise
    with running_feed(origin.source(HttpSource), request, Pull()) as (feed, parts):
        records = [record for part in parts for record in part.rows]
    origin.notes += feed.warnings
    size = request.workspace.settings.chunk_rows
    origin.parts[""] = Part(lambda columns: map(Chunk, Flattener(columns).tables(records, size)))


def _study_first_page(source: HttpSource, origin: Origin, request: Request) -> None:
    settings = origin.settings
    with running_feed(source, request, Pull()) as (feed, _):
        first = PagedList(source, feed, {}).first.fetch(feed.http)
        if "records" not in settings and (paths := list(_lists_in(first.json))):
            origin.choose_records(paths)
        if "paging" not in settings:
            source = source.model_copy(update={"records": settings.get("records", "")})
            _note_paging(origin, proven_paging(source, feed, first))


def _note_paging(origin: Origin, paging: dict[str, str] | None) -> None:
    """Without any, the pull that follows stops if the answer says that there is more."""
    if paging:
        origin.settings["paging"] = paging
        stated = ", ".join(f"{name}: {value}" for name, value in paging.items())
        origin.notes.append(f"It has pages, which are read with paging: {{{stated}}}.")
    else:
        origin.notes.append(
            "No second page was found. If the service has pages, set paging. A run stops if it says so."
        )


def _lists_in(document: Any, path: str = "") -> Iterator[str]:
    for name, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{path}{name}"
        yield from _lists_in(value, f"{path}{name}.")
