"""The declarative JSON source. Only a pull that shows no sign of a missed record counts as complete."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from pipeline.errors import Failure
from pipeline.sources.feed import Feed, Records
from pipeline.sources.http import HttpSource, Paging
from pipeline.sources.http.envelope import at_path, has_path, records_in
from pipeline.sources.http.tally import Tally, mark_of
from pipeline.sources.web.exchange import HttpError, Response
from pipeline.values import digest

_POSITION = re.compile(r"(.*[^a-z])?((?<!per.)p|(?<!per.)page|offset|skip|start)[^a-z]*(number|index|at|no)?\]?", re.I)


@dataclass(frozen=True)
class _Page:
    url: str
    params: dict[str, Any] | None = None
    # It is asked for by a number, so it skips a record if one has gone from an earlier page.
    by_position: bool = False


def pull_pages(settings: HttpSource, feed: Feed) -> Iterator[Records]:
    paging, tally = settings.paging or None, Tally(settings)
    page = _Page(feed.url, feed.settings | ({paging.offset: 0} if paging and paging.offset else {}))
    if not (response := _first_answer(paging, page, feed)):
        return
    # The pages after which a record could have been skipped, each with the mark of its last record.
    seams: list[tuple[_Page, int | None]] = []
    seen: set[str] = set()
    while True:
        records = records_in(response, settings.records, is_first=not tally.pages)
        tally.add(response, records)
        yield Records(records, complete=True)
        following = _next_page(paging, page, response, len(records)) if paging and response else None
        if (following or page).by_position and (following or not records):
            seams.append((page, mark_of(records[-1]) if records else None))
        if not paging or not following:
            break
        if (mark := digest(tally.outline(records) if paging.offset else following.url)) in seen:
            raise Failure("the server repeats a page, so paging would never end")
        seen.add(mark)
        if tally.pages >= paging.max_pages:
            raise Failure(f"there are more pages than max_pages, which is {paging.max_pages:,}")
        feed.progress(f"page {tally.pages + 1:,}")
        page, response = following, _later_answer(following, feed)

    is_whole = settings.paging is False or tally.adds_up()
    if paging and not settings.live:
        # Reading twice is worth it only if records seem to have gone.
        earlier = feed.cursor.get("records")
        if is_whole and (feed.full or (earlier and not tally.extends(earlier))):
            is_whole = _seams_hold(seams, settings.records, feed)
        feed.cursor["records"] = tally.summary(is_whole)
    if not is_whole:
        problem = "records came or went while its pages were read, so some may have been missed"
        if settings.live:  # A saved pull stands for all that the source showed.
            raise Failure(problem, "The next poll tries again.")
        feed.warnings.append(f"{problem.capitalize()}. Nothing is deleted until a pull is whole.")
        yield Records([], complete=False)


def _first_answer(paging: Paging | None, page: _Page, feed: Feed) -> Response | None:
    """A second page can appear while the first stays as it was, so only an answer that is not paged may be a 304."""
    if paging and (paging.offset or paging.next == "link"):
        return feed.http.get(page.url, page.params)
    response = feed.http.get_if_changed(page.url, page.params)
    if paging and response and has_path(response.json, str(paging.next)):
        feed.http.validators.clear()
    return response


def _later_answer(page: _Page, feed: Feed) -> Response | None:
    """None if it has no content."""
    try:
        return feed.http.get(page.url, page.params)
    except HttpError as error:
        if error.status != 204:
            raise
        return None


def _next_page(paging: Paging, page: _Page, response: Response, records: int) -> _Page | None:
    if paging.offset and page.params:
        # Only an empty page ends offsets: a server may give fewer records than it was asked for.
        params = page.params | {paging.offset: page.params[paging.offset] + records}
        return _Page(page.url, params, by_position=True) if records else None
    if not (link := response.next_link if paging.next == "link" else at_path(response.json, str(paging.next))):
        return None
    url = urljoin(response.url, str(link))
    numbered = (name for name, value in parse_qsl(urlsplit(url).query) if value.isdecimal())
    return _Page(url, by_position=any(map(_POSITION.fullmatch, numbered)))


def _seams_hold(seams: list[tuple[_Page, int | None]], path: str, feed: Feed) -> bool:
    """Whether each page still ends as it did, so that nothing slipped from one into another."""
    for number, (page, last) in enumerate(seams, 1):
        feed.progress(f"page {number:,} again, since records have gone")
        records = records_in(_later_answer(page, feed), path, is_first=False)
        if (mark_of(records[-1]) if records else None) != last:
            return False
    return True
