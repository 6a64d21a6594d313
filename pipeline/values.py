"""Single values: the contract's types, and the plain form they take in JSON and reports."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

ColumnType = Literal["text", "integer", "float", "decimal", "boolean", "date", "timestamp", "local_timestamp", "json"]
NUMBERS: tuple[ColumnType, ...] = ("integer", "float", "decimal")
TIMES: tuple[ColumnType, ...] = ("date", "timestamp", "local_timestamp")
Row = dict[str, Any]

# Notes that travel beside a record's fields, and say how to read them: its file's decimal mark and day order, and
# which of its cells held real numbers rather than text.
NOTES = LOCALE, REAL_NUMBERS = "_lockgate_locale", "_lockgate_real_numbers"
# The field that marks a published row which stands in for its record, and so is not cleaned again.
AS_PUBLISHED = "_lockgate_published"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def utc_now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def as_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


def timestamp_text(moment: datetime) -> str:
    """UTC in the form that sorts as text, and that both databases read as a time."""
    return as_utc(moment).replace(tzinfo=None).isoformat(" ")


def decimal_text(number: Decimal) -> str:
    if not number.is_finite() or abs(number.adjusted()) > 1000:
        return str(number)  # Written out, 1e999999999 would fill the memory.
    text = format(number, "f")
    return (text.rstrip("0").rstrip(".") if "." in text else text) if number else "0"


def json_text(value: Any) -> str:
    """One spelling per JSON value. Unlike `json.dumps`, it keeps every digit of a Decimal."""
    if isinstance(value, dict):
        pairs = sorted((str(name), json_text(item)) for name, item in value.items())
        return "{" + ",".join(f"{json_text(name)}:{item}" for name, item in pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(json_text, value)) + "]"
    if isinstance(value, Decimal):
        return decimal_text(value)
    return json.dumps(value, ensure_ascii=False, default=as_text)


def as_text(value: Any) -> str | None:
    """Any source value as text, losing nothing."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, dict | list | tuple):
        return json_text(value)
    if isinstance(value, bytes | memoryview):
        return "\\x" + value.hex()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f") if abs(value.adjusted()) <= 1000 else str(value)
    return str(value)


def plain(value: Any, kind: ColumnType) -> Any:
    """A stored value as a JSON scalar that is the same whichever database it came from."""
    if value is None:
        return None
    match kind:
        case "boolean":
            return bool(value)
        case "decimal":
            return decimal_text(Decimal(str(value)))
        case "date":
            return str(value)
        case "timestamp":
            return as_utc(datetime.fromisoformat(str(value))).isoformat().replace("+00:00", "Z")
        case "local_timestamp":
            return datetime.fromisoformat(str(value)).isoformat()
        case "json":
            return json_text(json.loads(value, parse_float=Decimal))
    return value


def plain_row(stored: Sequence[Any], columns: Mapping[str, ColumnType]) -> Row:
    """Of a query's row that starts with these columns."""
    return dict(zip(columns, map(plain, stored, columns.values()), strict=True))
