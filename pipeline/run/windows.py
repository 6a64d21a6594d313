"""A source's windows, as SQL on the table that they concern."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from pipeline.errors import Invalid
from pipeline.run.context import Staging
from pipeline.sources.pull import Window
from pipeline.store.sql_text import literal, quote
from pipeline.values import plain, timestamp_text

_READERS: dict[str, Callable[[str], date]] = {
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "local_timestamp": datetime.fromisoformat,
}


def in_window(staging: Staging, name: str, window: Window, value_of: Callable[[str], str]) -> str:
    """The condition that a row lies in the window. `value_of` gives the expression for one of its columns."""
    table = staging.dataset.tables.get(name)
    if table is None or (column := table.columns.get(window.column)) is None:
        raise Invalid(f"A source gives a window on {name}.{window.column}, and there is no such column.")

    def bound(value: datetime | date | int) -> str:
        if isinstance(value, datetime) and (value.tzinfo is None) != (column.type == "local_timestamp"):
            problem = "a zone, which the column lacks" if value.tzinfo else "no zone"
            raise Invalid(f"A source gives a window on {name}.{window.column} whose times have {problem}.")
        text = timestamp_text(value) if isinstance(value, datetime) else str(value)
        return staging.changes.db.cast(literal(text), column.type)

    value = value_of(window.column)
    return f"{bound(window.start)} <= {value} AND {value} < {bound(window.end)}"


def published_in(staging: Staging, name: str, window: Window) -> tuple[Any, Any] | None:
    """The least and greatest published value in the window."""
    changes, condition = staging.changes, in_window(staging, name, window, quote)
    kind = changes.shape(name).columns[window.column]
    # One at a time, or SQLite reads the whole range rather than the two ends of its index.
    least, greatest = (
        plain(
            changes.db.value(f"SELECT {end}({quote(window.column)}) FROM {changes.base(name)} AS p WHERE {condition}"),
            kind,
        )
        for end in ("min", "max")
    )
    if least is None:
        return None
    return (read(least), read(greatest)) if (read := _READERS.get(kind)) else (least, greatest)
