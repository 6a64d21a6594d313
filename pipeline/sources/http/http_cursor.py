"""Where an incremental HTTP pull starts. As for a database, it errs towards reading a record again."""

import heapq
import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from pipeline.errors import Failure, Invalid
from pipeline.sources.http import HttpSource
from pipeline.sources.http.envelope import at_path
from pipeline.sources.lookback import NEWEST_ROWS, as_time, number_behind, time_behind
from pipeline.values import Row

_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")
_EPOCH_UNITS = {"epoch": 1, "epoch_ms": 1000}
# As seconds since 1970 it would be in the year 5138, and as milliseconds in 1973.
_LEAST_MILLISECONDS = 10**11
_DAY_SECONDS = 86_400


def magnitude(value: Any) -> Decimal | None:
    """By which values of a cursor are ordered: a number as it is, and a time in seconds since 1970."""
    if _NUMBER.fullmatch(text := str(value)):
        return Decimal(text)
    return Decimal(time.timestamp()) if (time := as_time(text)) else None


class HttpCursor:
    def __init__(self, settings: HttpSource, position: str | int | None, now: datetime) -> None:
        self._settings, self._now = settings, now
        self._position = position if settings.cursor else None
        self.asks_for_all = self._position is None
        self._newest: list[tuple[Decimal, str]] = []
        self._has_records = False

    def text(self, form: str | None) -> str | int | None:
        """What stands for {cursor} in the request."""
        value = self._settings.cursor_start if self._position is None else self._position
        if value is None or not form:
            return int(value) if isinstance(value, str) and value.isdecimal() else value
        if (seconds := magnitude(value)) is None:
            raise Invalid(f"cursor_start must be a number or an ISO 8601 time, to be sent as {form}.")
        seconds /= _per_second(seconds)
        if form in _EPOCH_UNITS:
            return int(seconds * _EPOCH_UNITS[form])
        return datetime.fromtimestamp(int(seconds), UTC).strftime(form)

    def note(self, records: list[Row]) -> None:
        if field := self._settings.cursor:
            texts = (str(at_path(record, field)) for record in records)
            usable = [(size, text) for text in texts if (size := magnitude(text)) is not None]
            self._newest = heapq.nlargest(NEWEST_ROWS, self._newest + usable)
            self._has_records |= bool(records)

    def next_position(self) -> str | int | None:
        """Where the pull after this one starts, written as the service writes such values."""
        field, lookback = str(self._settings.cursor), self._settings.lookback
        if not self._newest:
            if self._has_records:
                raise Failure(f"its records have neither numbers nor ISO 8601 times in {field}, which is its cursor")
            return self._position
        (greatest, sample), position = self._newest[0], self._position
        if _NUMBER.fullmatch(sample):
            # If these are times, what was edited after the pull began must not carry the cursor past other such edits.
            clock, day = (int(seconds) * _per_second(greatest) for seconds in (self._now.timestamp(), _DAY_SECONDS))
            numbers = [clock if clock < size < clock + day else size for size, _ in self._newest]
            position = number_behind(numbers, lookback, _per_second(greatest))
        else:
            time = time_behind([as_time(text) for _, text in self._newest], lookback, self._now, field)
            zone = "Z" if datetime.fromisoformat(sample).tzinfo else ""
            position = time.strftime(f"%Y-%m-%d{sample[10]}%H:%M:%S{zone}" if sample[10:] else "%Y-%m-%d")
        start = self._settings.cursor_start
        is_too_early = bool(as_time(start)) == bool(as_time(position)) and (magnitude(start) or 0) > _size(position)
        return start if start and is_too_early else position

    def comes_next_time(self, record: Row) -> bool:
        size, position = magnitude(at_path(record, str(self._settings.cursor))), self.next_position()
        return position is None or (size is not None and size > _size(position))


def _size(position: str | int) -> Decimal:
    return magnitude(position) or Decimal()


def _per_second(size: Decimal) -> int:
    return 1000 if size >= _LEAST_MILLISECONDS else 1
