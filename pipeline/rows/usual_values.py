"""Casts the usual spellings of each type in Arrow. Each gives what `cast` would make of it value by value."""

import re
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import Column
from pipeline.sources.text_bytes import is_made_of
from pipeline.sources.typed_columns import ARROW_TYPES

_DAY = r"[12]\d{3}-\d\d-\d\d"
_TIME = _DAY + r"[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_OFFSET = r"(Z|[+-]([01]\d|2[0-3])(:?[0-5]\d)?)"
# Whole numbers have too few digits to lose any, and exponents are too small to overflow.
_FLOAT = r"-?\d{1,15}(\.\d{1,30})?([eE][+-]?\d{1,2})?"
# A longer one may be too large or too small for a float.
_LONGEST_DECIMAL = 100
_DIRECTIVES = ("%Y", "%m", "%d", "%H", "%M", "%S")
_DIGITS = b"0123456789"
_VISIBLE = bytes(range(ord("!"), ord("~") + 1))


def only_where(condition: pa.Array, values: pa.Array) -> pa.Array:
    """Null elsewhere."""
    return pc.if_else(condition, values, pa.scalar(None, values.type)) if condition.false_count else values


def trimmed(text: pa.Array) -> pa.Array:
    return text if is_made_of(text, _VISIBLE) else pc.utf8_trim_whitespace(text)


def without(text: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Null in their place."""
    if any(markers):
        return only_where(pc.invert(pc.is_in(text, pa.array(markers, pa.string()))), text)
    return only_where(pc.binary_length(text).cast(pa.bool_()), text) if markers else text


def _matching(text: pa.Array, pattern: str) -> pa.Array:
    return only_where(pc.match_substring_regex(text, f"^{pattern}$"), text)


def usual_values(text: pa.Array, column: Column, decimal_digits: int) -> pa.Array:
    """Null for each value that needs a closer look. The text is trimmed, and not for a column of text."""
    try:
        match column.type:
            case "integer":
                return _integers(text)
            case "float":
                return _floats(text)
            case "decimal":
                return _decimals(text, decimal_digits)
            case "date" | "timestamp" | "local_timestamp":
                return _times(_in_iso_order(text, column.format) if column.format else text, column)
    except pa.ArrowInvalid:
        pass  # Such as 30 February. Arrow does not say which value it was.
    return pa.nulls(len(text), ARROW_TYPES[column.type])


def _longest(text: pa.Array) -> int:
    return pc.max(pc.binary_length(text)).as_py() or 0


def _has_only(text: pa.Array, characters: bytes) -> bool:
    """A null keeps the bytes of what it has replaced, such as NA."""
    return is_made_of(text.drop_null(), characters)


def _integers(text: pa.Array) -> pa.Array:
    if not _has_only(text, _DIGITS + b"-") or _longest(text) > 18:
        text = _matching(text, r"-?\d{1,18}(\.0*)?")
        if not _has_only(text, _DIGITS + b"-"):
            text = pc.list_element(pc.split_pattern(text, "."), 0)
    return text.cast(pa.int64())


def _floats(text: pa.Array) -> pa.Array:
    if not _has_only(text, _DIGITS + b"-."):
        return _matching(text, _FLOAT).cast(pa.float64())
    numbers = text.cast(pa.float64())
    return only_where(pc.less(pc.abs(numbers), 1e15), numbers)


def _decimals(text: pa.Array, most_digits: int) -> pa.Array:
    text = _matching(text, r"-?(0|[1-9]\d*)(\.\d+)?")
    text = pc.if_else(pc.match_substring(text, "."), pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), "."), text)
    if _longest(text) > min(most_digits, _LONGEST_DECIMAL):
        text = only_where(pc.less_equal(pc.binary_length(text), _LONGEST_DECIMAL), text)
        digits = pc.ascii_ltrim(pc.replace_substring(text, ".", ""), "-0")
        text = only_where(pc.less_equal(pc.binary_length(digits), most_digits), text)
    return only_where(pc.not_equal(text, "-0"), text)


def _in_iso_order(text: pa.Array, form: str) -> pa.Array:
    """For a format of numbers alone, the values that write each in full."""
    pieces = re.split("(%.)", form)
    used = pieces[1::2]
    if (
        len(used) < 3
        or sorted(used) != sorted(_DIRECTIVES[: len(used)])
        or re.search(r"[^-/.:, T]", "".join(pieces[::2]))
    ):
        return pa.nulls(len(text), pa.string())
    pattern = "".join(
        r"(\d{4})" if piece == "%Y" else r"(\d\d)" if piece in used else piece.replace(".", r"\.") for piece in pieces
    )
    parts = [f"\\{used.index(directive) + 1}" if directive in used else "00" for directive in _DIRECTIVES]
    return pc.replace_substring_regex(_matching(text, pattern), f"^{pattern}$", "{}-{}-{}T{}:{}:{}".format(*parts))


def _times(text: pa.Array, column: Column) -> pa.Array:
    kind = ARROW_TYPES[column.type]
    if column.type == "date":
        return (
            pc.binary_slice(_matching(text, _DAY + "([T ]00:00:00)?").cast(pa.binary()), 0, 10)
            .cast(pa.string())
            .cast(kind)
        )
    if column.type == "local_timestamp":
        return _matching(text, f"({_TIME}|{_DAY})").cast(kind)
    moments = _matching(text, _TIME + _OFFSET).cast(kind)
    if column.timezone and moments.null_count > text.null_count:
        local = _matching(text, f"({_TIME}|{_DAY})").cast(ARROW_TYPES["local_timestamp"])
        return pc.coalesce(moments, _in_utc(local, ZoneInfo(column.timezone)))
    return moments


def _in_utc(local: pa.Array, zone: ZoneInfo) -> pa.Array:
    """But for the days around a change of the clocks. Arrow's own rules for zones may end in 2037, or earlier."""
    days = pc.floor_temporal(local, unit="day").cast(pa.date32()).dictionary_encode()
    offsets = []
    for day in days.dictionary.to_pylist():
        start = datetime.combine(day, time(), zone)
        before, after = (start - timedelta(days=1)).utcoffset(), (start + timedelta(days=2)).utcoffset()
        offsets.append(before if before == after else None)
    return pc.subtract(local, pa.array(offsets, pa.duration("us")).take(days.indices)).cast(ARROW_TYPES["timestamp"])
