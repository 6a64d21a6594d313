"""Where an incremental SQL pull starts. It errs towards reading a row again, never towards missing it."""

import math
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from pipeline.errors import Failure, Invalid
from pipeline.values import as_utc

_TIME_LOOKBACK = timedelta(hours=1)
_NEWEST_ROWS = 100
_WIDEST_OFFSET_GAP = timedelta(hours=26)


def _time(value: Any) -> datetime | None:
    try:
        return as_utc(datetime.fromisoformat(str(value))) if str(value)[4:5] == "-" else None
    except (ValueError, OverflowError):
        return None


class SqlCursor:
    def __init__(
        self, connection: sa.Connection, column: sa.ColumnClause[Any], lookback: int | timedelta | None
    ) -> None:
        self._column = column
        self._lookback = lookback
        # Many values rather than the greatest, so that one mistyped value cannot put the cursor beyond all to come.
        newest = sa.select(column).where(column.is_not(None)).order_by(column.desc()).limit(_NEWEST_ROWS)
        values = connection.scalars(newest).all()
        self._numbers = [value for value in values if isinstance(value, int | float | Decimal) and math.isfinite(value)]
        self._times = [value for value in values if _time(value)]
        if values and not self._numbers and not self._times:
            raise Failure(f"its cursor column {column.name} has neither numbers, stored as such, nor ISO 8601 times")

    def next_start(self, now: datetime) -> int | str | None:
        """Where the pull after this one starts. None while the column has no value."""
        lookback = self._lookback
        if self._numbers:
            behind = lookback.total_seconds() if isinstance(lookback, timedelta) else lookback
            return int(math.floor(self._numbers[-1]) if behind is None else math.floor(self._numbers[0]) - int(behind))
        if not self._times:
            return None
        if isinstance(lookback, int) and lookback:
            raise Invalid(f"The cursor {self._column.name} holds times, so its lookback needs a unit, such as 10m.")
        past = [time for time in map(_time, self._times) if time and time <= now]
        newest = max(past, default=now - _WIDEST_OFFSET_GAP)
        return (newest - (_TIME_LOOKBACK if lookback is None else lookback or timedelta())).isoformat()

    def rows_from(self, start: int | str) -> sa.ColumnElement[bool] | None:
        """None if the column no longer holds what the cursor does, so that everything is read."""
        if isinstance(start, int) != bool(self._numbers):
            return None
        # The cursor can never pass a row without a usable value, so such rows are always read.
        column, unusable = self._column, self._column.is_(None)
        if isinstance(start, int):
            return sa.or_(column >= sa.literal(start), unusable)
        time, sample = datetime.fromisoformat(start), self._times[0]
        if isinstance(sample, datetime):
            return sa.or_(column >= sa.literal(time if sample.tzinfo else time.replace(tzinfo=None)), unusable)
        if isinstance(sample, date):
            return sa.or_(column >= sa.literal(time.date()), unusable)
        # Times kept as text compare as text, which is sound only for their date part, give or take offsets.
        day = (time - _WIDEST_OFFSET_GAP).date().isoformat()
        return sa.or_(column >= sa.literal(day), unusable, column.not_like("____-__-__%"))
