"""Sets the records that an HTTP source sent against what its answers say of them, and against the last pull."""

import zlib
from collections import Counter
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from pipeline.errors import Advice, Failure
from pipeline.sources.http import HttpSource
from pipeline.sources.http.envelope import Envelope, at_path, has_path, whole_number
from pipeline.sources.web.exchange import Response
from pipeline.values import Row, digest

_SET_PAGING = Advice.to_set(
    "paging",
    "Set {} to {next: PATH}, {token: PATH, param: NAME}, {last: FIELD, param: NAME}, {page: NAME} or {offset: NAME},"
    " or to false if the first page is all that you want.",
)
_SET_TOTAL = Advice.to_set("total", "If that number does not count the records, set {} to false.")


def mark_of(record: Any) -> int:
    """By its id if it has one, so that an edit does not make it another record."""
    named = record.get("id", record) if isinstance(record, dict) else record
    try:
        return zlib.crc32(to_json(named))
    except ValueError:  # Such as for half an emoji.
        return zlib.crc32(ascii(named).encode())


def are_mostly_alike(page: list[Row], other: list[Row]) -> bool:
    """Whether they are one page, even if a few records have come or gone between the two readings."""
    marks = set(map(mark_of, other))
    return 2 * sum(mark_of(record) in marks for record in page) > len(page)


class Tally:
    def __init__(self, settings: HttpSource) -> None:
        self._settings = settings
        self.pages = 0
        self._read = 0
        self._marks: list[int] = []
        self._sign_of_more: str | None = None
        # Each with where it stands.
        self._totals: set[tuple[str, int]] = set()

    def add(self, response: Response | None, records: list[Row]) -> None:
        self.pages += 1
        self._read += len(records)
        self._sign_of_more = None
        if paging := self._settings.paging:
            self._marks += map(mark_of, records)
        if response:
            envelope = Envelope(response, self._settings.records)
            # Beside an empty page, or an empty next link or token, another token is for a later sync.
            has_link = paging and (path := paging.next or paging.token) and has_path(response.json, path)
            self._sign_of_more = envelope.sign_of_more(
                self.pages, by_count=self._settings.total is not False, by_token=bool(records) and not has_link
            )
            # Past the end, some services count 0.
            if (records or self.pages == 1) and (total := self._total(response, envelope, records)):
                self._totals.add(total)

    def outline(self, page: list[Row]) -> list[Any]:
        """Of the latest page, which is not empty. It is enough to know the page if it comes again."""
        return [page[0], self._marks[-len(page) :], page[-1]]

    @cached_property
    def _known(self) -> set[int]:
        return set(self._marks)

    def unseen(self, records: list[Row]) -> list[Row]:
        """Those that no page had. Ask only after the last page."""
        return [record for record in records if mark_of(record) not in self._known]

    def _total(self, response: Response, envelope: Envelope, records: list[Row]) -> tuple[str, int] | None:
        if (path := self._settings.total) is None:
            total = envelope.total()
            return None if total and not self._settings.paging and _is_sum(total[1], records) else total
        if path and (number := whole_number(at_path(response.json, path))) is not None:
            return path, number
        if path and self.pages == 1:
            raise Failure(f"the answer has no whole number at {path}, which the setting total names")
        return None

    def adds_up(self) -> bool:
        """After the last page. False if the total moved meanwhile. If records were plainly left out, it fails."""
        is_paged = bool(self._settings.paging)
        if self._sign_of_more and is_paged:
            raise Failure(
                f"its paging ends at page {self.pages:,}, but there {self._sign_of_more}",
                "Check the source's paging. If that is right, the next run tries again.",
            )
        if self._sign_of_more:
            raise Failure(f"it has more records than its first answer, since {self._sign_of_more}", _SET_PAGING)
        place, total = max(self._totals, key=lambda stated: stated[1], default=("", 0))
        if self._read < total and len(self._totals) == 1:
            advice = Advice.retrying() if is_paged else _SET_PAGING
            raise Failure(f"{place} is {total:,}, but it sent {self._read:,}", advice.then(_SET_TOTAL))
        return self._read >= total

    def summary(self, is_whole: bool) -> list[Any]:
        """For the next pull's `extends`. After a pull that was not whole, nobody knows what a mirror holds."""
        return [self._read, digest(self._marks) if is_whole else None]

    def extends(self, summary: list[Any]) -> bool:
        """Whether these are that pull's records, with any new ones all before or all after them."""
        length, marks = summary
        return marks in (digest(self._marks[:length]), digest(self._marks[-length:]))


def _is_sum(total: int, records: list[Row]) -> bool:
    """The total of a bill is not the number of its lines."""
    if total <= len(records):
        return False
    sums: Counter[str] = Counter()
    for record in records:
        fields = record.items() if isinstance(record, dict) else ()
        sums.update({name: value for name, value in fields if type(value) in (int, Decimal) and name != "id"})
    return total in sums.values()
