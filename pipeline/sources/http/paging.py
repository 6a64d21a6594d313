"""Reads one list to its end. Only a pull that shows no sign of a missed record counts as complete."""

from collections.abc import Iterator
from typing import Any

from pipeline.errors import Failure
from pipeline.sources.feed import Feed, Records
from pipeline.sources.http import HttpSource, Paging
from pipeline.sources.http.envelope import Envelope, at_path, has_path, records_in, whole_number
from pipeline.sources.http.http_cursor import HttpCursor
from pipeline.sources.http.pages import Page, page_after_last, page_at_link, page_at_token
from pipeline.sources.http.placeholders import filled, filled_url
from pipeline.sources.http.tally import Tally, are_mostly_alike, mark_of
from pipeline.sources.web.exchange import HttpError, Response
from pipeline.values import Row, digest

_MOST_EMPTY_PAGES = 100
_NOT_WHOLE = "records came or went while its pages were read, so some may have been missed"


class PagedList:
    def __init__(self, settings: HttpSource, feed: Feed, state: dict[str, Any], parent: Row | None = None) -> None:
        """`state` is what the last pull of this list left, and is changed for the next."""
        self._settings, self._paging, self._feed, self._state = settings, settings.paging or None, feed, state
        self._cursor, self._tally = HttpCursor(settings, state.get("position"), feed.now), Tally(settings)

        def lookup(name: str, form: str | None) -> Any:
            return self._cursor.text(form) if name == "cursor" else (parent or {})[name.removeprefix("parent.")]

        self.first = Page(filled_url(feed.url, lookup), filled(feed.settings, lookup), filled(settings.body, lookup))
        if self._paging and self._paging.offset:
            self.first = self.first.having(self._paging.offset, 0)
        # The pages after which a record could have been skipped, each with the mark of its last record.
        self._seams: list[tuple[Page, int | None]] = []

    @property
    def has_begun(self) -> bool:
        return self._tally.pages > 0

    def read(self) -> Iterator[Records]:
        settings, paging, tally, page = self._settings, self._paging, self._tally, self.first
        response, seen, empty_pages = self._first_answer(), set[str](), 0
        if not response and not settings.for_each:
            return
        while True:
            records = self._take(response)
            if settings.paging is None and self._may_fill_a_page(len(records)):
                self._feed.http.validators.clear()
            yield Records(records, complete=self._cursor.asks_for_all)
            following = self._after(paging, page, response, records) if paging and response else None
            if (following or page).by_position and (following or not records):
                self._seams.append((page, mark_of(records[-1]) if records else None))
            if not paging or not following:
                break
            marks = {digest(following)} | ({digest(tally.outline(records))} if records and not paging.next else set())
            if marks & seen:
                raise Failure("the server repeats a page, so paging would never end", "Check the source's paging.")
            seen |= marks
            empty_pages = 0 if records else empty_pages + 1
            if empty_pages >= _MOST_EMPTY_PAGES and paging.token:
                raise Failure(f"{empty_pages} pages in a row are empty, so paging would never end")
            if tally.pages >= paging.max_pages:
                raise Failure(f"there are more pages than max_pages, which is {paging.max_pages:,}")
            self._feed.progress(f"page {tally.pages + 1:,}")
            page, response = following, self._answer(following)
        if not self._conclude(last=page):
            if settings.live:  # A saved pull stands for all that the source showed.
                raise Failure(_NOT_WHOLE, "The next poll tries again.")
            meanwhile = (
                "The next pull asks for them again" if settings.cursor else "Nothing is deleted until a pull is whole"
            )
            self._feed.warnings.append(f"{_NOT_WHOLE.capitalize()}. {meanwhile}.")
            yield Records([], complete=False)

    def _first_answer(self) -> Response | None:
        """A second page can appear while the first stays the same, so only an answer without pages may be a 304."""
        settings, paging, page, http = self._settings, self._paging, self.first, self._feed.http
        if settings.for_each:
            return self._answer(page)
        if settings.cursor or page.body is not None or (paging and paging.next in (None, "link")):
            return page.fetch(http)
        response = http.get_if_changed(page.url, page.params)
        if paging and response and has_path(response.json, str(paging.next)):
            http.validators.clear()
        return response

    def _may_fill_a_page(self, records: int) -> bool:
        """Whether so many records could be a full page, being the number asked for or a round one.

        A second page would then show only in a `Link` header, which a 304 may leave out.
        """
        is_asked_for = records in map(whole_number, self.first.parameters.values())
        return records > 0 and (is_asked_for or records % 5 == 0 or (records > 8 and records % 4 == 0))

    def _answer(self, page: Page) -> Response | None:
        """None if it has no content."""
        try:
            return page.fetch(self._feed.http)
        except HttpError as error:
            if error.status != 204:
                raise
            return None

    def _records_at(self, page: Page) -> list[Row]:
        return records_in(self._answer(page), self._settings.records, is_first=False)

    def _take(self, response: Response | None) -> list[Row]:
        settings = self._settings
        only = at_path(response.json, settings.records) if response and settings.for_each and not self._paging else None
        if isinstance(only, dict):  # The details of one parent. Its fields say nothing of other records.
            records, response = [only], None
        else:
            records = records_in(response, settings.records, is_first=bool(response) and not self.has_begun)
        self._tally.add(response, records)
        self._cursor.note(records)
        return records

    def _after(self, paging: Paging, page: Page, response: Response, records: list[Row]) -> Page | None:
        if paging.next:
            return page_at_link(paging, page, response, self._feed.http)
        if paging.offset:
            # Only an empty page ends offsets: a server may give fewer records than it was asked for.
            skipped = page.value(paging.offset) + len(records)
            return page.having(paging.offset, skipped, by_position=True) if records else None
        envelope = Envelope(response, self._settings.records)
        if envelope.is_last(self._tally.pages, by_count=bool(paging.page) and self._settings.total is not False):
            return None
        if paging.token:
            return page_at_token(paging, page, response, records)
        if not records:
            return None
        if not paging.page:
            return page_after_last(paging, page, records)
        numbers = (whole_number(page.value(paging.page)), envelope.page_number())
        if (number := next((number for number in numbers if number is not None), None)) is None:
            # Some services count from 0. To start those at 1 would lose a page.
            number = int(are_mostly_alike(self._records_at(page.having(paging.page, 1)), records))
        return page.having(paging.page, number + 1, by_position=True)

    def _conclude(self, last: Page) -> bool:
        """Leave the state for the next pull. Returns whether this one has all that it asked for."""
        settings, tally, state, cursor = self._settings, self._tally, self._state, self._cursor
        is_whole = settings.paging is False or tally.adds_up()
        if self._paging and not settings.live and cursor.asks_for_all:
            # Reading twice is worth it only if records seem to have gone.
            earlier = state.get("records")
            if is_whole and (self._feed.full or (earlier and not tally.extends(earlier))):
                is_whole = self._seams_hold() if self._seams else self._beginning_holds()
            state["records"] = tally.summary(is_whole)
        if not settings.cursor:
            return is_whole
        if self._has_left_behind([page for page, _ in self._seams], last):
            return False
        state["position"] = cursor.next_position()
        return is_whole or not cursor.asks_for_all

    def _seams_hold(self) -> bool:
        """Whether each page still ends as it did, so that nothing slipped from one into another."""
        for number, (page, last) in enumerate(self._seams, 1):
            self._feed.progress(f"page {number:,} again, since records have gone")
            records = self._records_at(page)
            if (mark_of(records[-1]) if records else None) != last:
                return False
        return True

    def _beginning_holds(self) -> bool:
        """Where the latest edit comes first, a record that is edited meanwhile moves to a page already read."""
        return self._tally.pages == 1 or not self._tally.unseen(self._records_at(self.first))

    def _has_left_behind(self, seams: list[Page], last: Page) -> bool:
        """Whether a record slipped between two pages that no later pull would ask for."""
        pages = [*seams, last] if seams and last not in seams else seams
        for number, page in enumerate(pages, 1):
            self._feed.progress(f"page {number:,} again, before the cursor moves on")
            if not all(map(self._cursor.comes_next_time, self._tally.unseen(self._records_at(page)))):
                return True
        return False
