"""The declarative JSON source."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from pipeline.definition.sources import HttpSource
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.sources.feed import Feed, Records
from pipeline.sources.http import Response
from pipeline.values import Row, digest


def at_path(document: Any, path: str) -> Any:
    """None if there is nothing there."""
    if isinstance(document, dict) and path in document:
        return document[path]
    for step in filter(None, path.split(".")):
        document = document.get(step) if isinstance(document, dict) else None
    return document


def _records(response: Response, path: str) -> list[Row]:
    records = at_path(response.json, path)
    if not isinstance(records, list):
        found = f" It has {', '.join(list(response.json)[:10])}." if isinstance(response.json, dict) else ""
        raise Failure(f"the answer has no list of records{f' at {path}' if path else ''}.{quoted(found, '')}")
    return records


def pull_pages(settings: HttpSource, params: dict[str, str], feed: Feed) -> Iterator[Records]:
    paging, offset, seen = settings.paging, 0, set()
    response = feed.http.get_if_changed(feed.url, params | ({paging.offset: 0} if paging and paging.offset else {}))
    while response:
        records = _records(response, settings.records)
        yield Records(records, complete=True)
        offset += len(records)
        if not paging:
            return
        link = response.next_link if paging.next == "link" else paging.next and at_path(response.json, paging.next)
        # Only an empty page ends offsets: a server may give fewer records than it was asked for.
        if not (link if paging.next else records):
            return
        feed.http.validators.clear()  # That the first page is unchanged says nothing about the others.
        if (page := digest(link or records)) in seen:
            raise Failure("the server repeats a page, so paging would never end")
        seen.add(page)
        if len(seen) >= paging.max_pages:
            raise Failure(f"there are more pages than max_pages, which is {paging.max_pages:,}")
        feed.progress(f"page {len(seen) + 1:,}")
        response = (
            feed.http.get(urljoin(response.url, str(link)))
            if link
            else feed.http.get(feed.url, params | {str(paging.offset): offset})
        )
