"""What a database sends, as the columns of a chunk."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.sources.text import decoded_array, text_array
from pipeline.sources.typed_columns import ARROW_TYPES, one_piece, texts_of
from pipeline.store.source.source_databases import Form
from pipeline.values import TIMES, ColumnType

_NUMBERS = {int: pa.int64(), float: pa.float64()}


def from_values(values: Sequence[Any] | pa.Array, form: Form) -> pa.Array:
    """SQLite's columns promise no type, so the values decide."""
    if isinstance(values, pa.Array):
        return values
    if form == "widened":  # Back to the shortest digits that name the same float of four bytes.
        return pa.array(values, pa.float32()).cast(pa.string()).cast(pa.float64())
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 and (kind := _NUMBERS.get(*kinds)):
        with suppress(OverflowError):
            return pa.array(values, kind)
    if form == "plain" and isinstance(values[0], date):  # Much quicker than the general way, with the same result.
        values = [value.isoformat() if isinstance(value, date) else value for value in values]
    return decoded_array(values) if form == "encoded" else text_array(values)


def from_csv(lines: bytes, kinds: Sequence[ColumnType]) -> list[pa.Array]:
    """Of rows as Postgres copies them."""
    types = {str(number): pa.string() if kind in TIMES else ARROW_TYPES[kind] for number, kind in enumerate(kinds)}
    # Without a header, a first value that begins like a byte order mark would lose it.
    content = ",".join(types).encode() + b"\n" + lines
    table = pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        ),
    )
    columns = zip(map(one_piece, table.columns), kinds, strict=True)
    return [_times(values, ARROW_TYPES[kind]) if kind in TIMES else values for values, kind in columns]


def _times(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    """Infinity, 44 BC and the year 10000 stay as they are written, and the cast sets their rows aside."""
    with suppress(pa.ArrowInvalid):
        return texts.cast(kind)
    usual = pc.if_else(pc.match_substring_regex(texts, r"^\d{4}-[^B]*$"), texts, None)
    return pc.coalesce(texts_of(usual.cast(kind)), texts)
