"""Where an incremental SQL pull starts. It errs towards reading a row again, never towards missing it."""

import math
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, TypedDict

import sqlalchemy as sa

from pipeline.errors import Failure
from pipeline.sources.lookback import NEWEST_ROWS, WIDEST_OFFSET_GAP, as_time, number_behind, time_behind
from pipeline.store.source.source_databases import SourceDatabase, SourceTable
from pipeline.values import as_text, digest

_WITNESSES = 16
# Before it lie -infinity and dates of zeros. Every engine's types reach back this far.
_EARLIEST_DAY = date(1900, 1, 1)


class Numbered(TypedDict):
    """A position among numbers. These can start again, so it remembers the rows just behind it."""

    start: int
    # The witnesses are all the rows from this number, or from the first, until just before `start`.
    floor: int | None
    # For each, a digest of its number and one of the whole row.
    witnesses: list[list[str]]
    # The lowest number and a digest of its row, if only one has it. They decide when every witness has gone.
    oldest: list[Any] | None


# A time, or a number with or without its witnesses.
Position = str | int | Numbered


class SqlCursor:
    def __init__(
        self, database: SourceDatabase, table: SourceTable, name: str, lookback: int | timedelta | None
    ) -> None:
        self._database, self._rows, self._name, self._lookback = database, table.rows, name, lookback
        self._column = column = table.columns[name].stored
        newest = table.rows.with_only_columns(column).where(column.is_not(None)).order_by(column.desc())
        values = database.connection.scalars(newest.limit(NEWEST_ROWS)).all()
        self._numbers = [value for value in values if isinstance(value, int | float | Decimal) and math.isfinite(value)]
        self._times = [value for value in values if as_time(value)]
        if values and not self._numbers and not self._times and table.columns[name].family not in ("date", "timestamp"):
            raise Failure(f"its cursor column {name} has neither numbers, stored as such, nor ISO 8601 times")

    def next_position(self, now: datetime) -> Position | None:
        """Where the pull after this one starts. None while the column has no usable value."""
        if self._numbers:
            return self._witnessed(number_behind(self._numbers, self._lookback))
        if self._times:
            return time_behind(map(as_time, self._times), self._lookback, now, self._name).isoformat()
        return None

    def _behind(self, start: int, floor: int | None = None) -> list[tuple[Any, list[str]]]:
        """The rows just before `start`, newest first, each as its number and as a witness."""
        column = self._column
        query = self._rows.add_columns(column.label("lockgate_cursor")).where(column < sa.literal(start))
        query = query if floor is None else query.where(column >= sa.literal(floor))
        batches = self._database.fetch(query.order_by(column.desc()).limit(_WITNESSES + 1), _WITNESSES + 1)
        return [
            (row[-1], [digest(as_text(row[-1]))[:8], digest(*map(as_text, row))[:8]])
            for rows in batches
            for row in rows
        ]

    def _witnessed(self, start: int) -> Numbered:
        rows, floor = self._behind(start), None
        # Which of several rows with one number the limit lets through is chance, so the last number is left out.
        if len(rows) > _WITNESSES and math.isfinite(rows[-1][0]):
            floor = math.floor(rows[-1][0]) + 1
        witnesses = sorted(witness for number, witness in rows if floor is None or number >= floor)
        return {"start": start, "floor": floor, "witnesses": witnesses, "oldest": self._oldest()}

    def _oldest(self) -> list[Any] | None:
        column = self._column
        query = self._rows.add_columns(column.label("lockgate_cursor")).where(column.is_not(None))
        first, *others = [row for rows in self._database.fetch(query.order_by(column).limit(2), 2) for row in rows]
        if not math.isfinite(first[-1]) or any(row[-1] == first[-1] for row in others):
            return None
        return [math.floor(first[-1]), digest(*map(as_text, first))[:8]]

    def was_overtaken(self, position: Position) -> bool:
        """Whether rows that were never read now lie behind it. Edits and deletions of a few do not count."""
        if isinstance(position, str) or not self._numbers:
            return False
        if isinstance(position, int):
            return bool(self._numbers[0] < position)
        found = [witness for _, witness in self._behind(position["start"], position["floor"])]
        if not found:
            # A purge only raises the lowest number.
            was, now = position["oldest"], self._oldest()
            has_new_beginning = was and now and now[0] <= was[0] and now[1] != was[1]
            return bool(self._numbers[0] < position["start"] or has_new_beginning)
        numbers = {number for number, _ in position["witnesses"]}
        changed = sum(witness not in position["witnesses"] for witness in found)
        return any(number not in numbers for number, _ in found) or changed > len(found) / 2

    def rows_from(self, position: Position) -> sa.ColumnElement[bool] | None:
        """None if the column no longer holds what the cursor does, so that everything is read."""
        start = position["start"] if isinstance(position, dict) else position
        if isinstance(start, int) != bool(self._numbers):
            return None
        # The cursor can never pass a row without a usable value, so such rows are always read.
        column, unusable = self._column, self._column.is_(None)
        if isinstance(start, int):
            return sa.or_(column >= sa.literal(start), unusable)
        time, sample = datetime.fromisoformat(start), self._times[0]
        if isinstance(sample, date):
            since: date = time.date()
            if isinstance(sample, datetime):
                since = time if sample.tzinfo else time.replace(tzinfo=None)
            return sa.or_(column >= sa.literal(since), unusable, column < sa.literal(_EARLIEST_DAY))
        # Times kept as text compare as text, which is sound only for their date part, give or take offsets.
        day = (time - WIDEST_OFFSET_GAP).date().isoformat()
        return sa.or_(column >= sa.literal(day), unusable, column.not_like("____-__-__%"))
