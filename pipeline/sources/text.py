"""Python values to Arrow text."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline import limits
from pipeline.errors import Failure
from pipeline.values import Row, as_text


def text_array(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int}:
        with suppress(OverflowError):
            return pa.array(values, pa.int64()).cast(pa.string())
    texts = values if kinds <= {str} else [as_text(value) for value in values]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # JSON can spell half of an emoji.
        return pa.array([text and _decode(text.encode(errors="surrogatepass")) for text in texts], pa.string())


def decoded_array(values: Sequence[Any]) -> pa.Array:
    """For a column whose text arrives as bytes. Text that is not UTF-8 gains a NUL, so that it is quarantined."""
    if isinstance(next((value for value in values if value is not None), b""), bytes):
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
            return pa.array(values, pa.binary()).cast(pa.string())
    has_bytes = bytes in set(map(type, values))
    return text_array(
        [_decode(value) if isinstance(value, bytes) else value for value in values] if has_bytes else values
    )


def _decode(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode(errors="backslashreplace") + "\0"


def text_table(records: Sequence[Row]) -> pa.Table:
    columns = dict.fromkeys(name for record in records for name in record) or {"": None}
    if len(columns) > limits.COLUMNS:
        raise Failure(f"its records have {len(columns):,} different fields, and the limit is {limits.COLUMNS:,}")
    try:
        table = pa.table({name: text_array([record.get(name) for record in records]) for name in columns})
    except UnicodeEncodeError:
        raise Failure("a record has text that is not valid Unicode") from None
    if any((pc.max(pc.utf8_length(values)).as_py() or 0) > limits.FIELD_CHARACTERS for values in table.columns):
        raise Failure(f"a field is longer than the limit of {limits.FIELD_CHARACTERS:,} characters")
    return table
