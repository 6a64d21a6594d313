"""The changes of type that SQL can make as a run would, whatever a column's format, decimal mark or time zone."""

from pipeline.store.database import Database
from pipeline.values import ColumnType

_WHOLE = "{0} = round({0}) AND {0} BETWEEN -1e15 AND 1e15"
_DIGITS = "ltrim({0}, '-.') <> '' AND ltrim({0}, '0123456789-.') = '' AND {0} NOT LIKE '_%-%'"
# Before three digits, a point may be a thousands mark.
_PLAIN_NUMBER = (
    f"{_DIGITS} AND length({{0}}) <= 15 AND {{0}} NOT LIKE '%.%.%'"
    " AND ({0} NOT LIKE '%.___' OR ltrim({0}, '-') LIKE '0.%')"
)
# A cast serves for these, for the values that meet the condition.
_CASTS: dict[tuple[ColumnType, ColumnType], str] = {
    ("integer", "text"): "1 = 1",
    ("integer", "float"): "1 = 1",
    ("integer", "decimal"): "1 = 1",
    ("decimal", "float"): "1 = 1",
    ("float", "decimal"): "1 = 1",
    ("date", "local_timestamp"): "1 = 1",
    ("float", "integer"): _WHOLE,
    ("decimal", "integer"): _WHOLE,
    ("text", "integer"): f"{_DIGITS} AND length({{0}}) <= 18 AND {{0}} NOT LIKE '%.%'",
    ("text", "decimal"): _PLAIN_NUMBER,
    ("text", "float"): _PLAIN_NUMBER,
}
_TRUTH: dict[tuple[ColumnType, ColumnType], str] = {
    ("boolean", "text"): "CASE WHEN {0} THEN 'true' WHEN NOT {0} THEN 'false' END",
    ("integer", "boolean"): "CASE WHEN {0} IN (0, 1) THEN {0} = 1 END",
    ("text", "boolean"): "CASE WHEN lower({0}) IN ('true', 'yes', '1', 'false', 'no', '0')"
    " THEN lower({0}) IN ('true', 'yes', '1') END",
}


def conversion(db: Database, was: ColumnType, now: ColumnType) -> str | None:
    """A format string over the column. It gives NULL for a value that it cannot vouch for."""
    if fits := _CASTS.get((was, now)):
        return f"CASE WHEN {fits} THEN {db.cast('{0}', now)} END"
    return _TRUTH.get((was, now)) or db.CONVERSIONS.get((was, now))
