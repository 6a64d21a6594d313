"""Asks the candidate, which is production as it would be after the run, for a table's rows or its extreme values."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from pipeline.definition.schema import Table
from pipeline.errors import Invalid
from pipeline.store.changeset import ChangeSet
from pipeline.store.selections import ACCEPTED, Range, in_windows
from pipeline.store.sql_text import names, quote
from pipeline.values import as_utc, plain, timestamp_text


def as_query(changes: ChangeSet, name: str) -> str:
    return f"SELECT {names(changes.shape(name).columns)} FROM {changes.candidate(name)} AS candidate"


def newest_value(
    changes: ChangeSet, name: str, table: Table, column: str, now: datetime, *, pulled: bool = False
) -> datetime | None:
    """In the candidate, or among the pulled rows. One mistyped year must not keep a dead source fresh."""
    rows = f"{changes.table(name)} AS c WHERE {ACCEPTED}" if pulled else f"{changes.candidate(name)} AS c WHERE 1 = 1"
    db, select = changes.db, f"SELECT max({quote(column)}) FROM {rows}"
    plausible = db.value(f"{select} AND {quote(column)} <= $1", timestamp_text(now + timedelta(days=1)))
    if not (newest := plausible or db.value(select)):
        return None
    time, settings = datetime.fromisoformat(str(newest)), table.column_as_cast(column)
    if settings.type == "local_timestamp" and settings.timezone:
        time = time.replace(tzinfo=ZoneInfo(settings.timezone))
    return as_utc(time)


_READERS: Mapping[str, Any] = {"date": date, "timestamp": datetime, "local_timestamp": datetime}


def published_in(changes: ChangeSet, name: str, window: Range) -> tuple[Any, Any] | None:
    """The least and greatest published value in the window."""
    if name not in changes.contract.tables:
        raise Invalid(f"A source gives a window on {name}.{window.column}, and there is no such column.")
    condition = in_windows(changes.db, changes.shape(name), [window])(quote)
    kind, rest = changes.shape(name).columns[window.column], f"FROM {changes.base(name)} AS p WHERE {condition}"
    # One at a time, or SQLite reads the whole range rather than the two ends of its index.
    least, greatest = (
        plain(changes.db.value(f"SELECT {end}({quote(window.column)}) {rest}"), kind) for end in ("min", "max")
    )
    if least is None:
        return None
    if reader := _READERS.get(kind):
        return reader.fromisoformat(least), reader.fromisoformat(greatest)
    return least, greatest
