"""A chunk's column may keep the type that its source gave it. It then stands for the text of its values.

So a source's types change no result. They only spare a value the way to text and back.
"""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import Column
from pipeline.sources.text import text_array
from pipeline.values import ColumnType
from pipeline.without_pandas import import_pandas_for_nanoseconds

ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "decimal": pa.string(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "local_timestamp": pa.timestamp("us"),
    "json": pa.string(),
}


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_cast_already(values: pa.Array | pa.ChunkedArray, column: Column) -> bool:
    """Whether the column would make the very same values of their text."""
    if values.type != ARROW_TYPES[column.type] or is_text(values.type) or column.null_markers or column.format:
        return False
    return column.type != "float" or bool(pc.all(pc.is_finite(values), min_count=0).as_py())


def texts_of(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """What `as_text` makes of each value."""
    values, kind = one_piece(values), values.type
    if is_text(kind) or pa.types.is_integer(kind) or kind in (pa.bool_(), pa.date32(), pa.null()):
        return values.cast(pa.string())
    if kind == pa.float64():
        texts = values.cast(pa.string())
        texts = pc.if_else(pc.equal(pc.floor(values), values), pc.binary_join_element_wise(texts, ".0", ""), texts)
        is_tiny = pc.and_(pc.less(pc.abs(values), 1e-4), pc.not_equal(values, 0.0))
        return _in_python(pc.or_(pc.match_substring_regex(texts, "[en]"), is_tiny), values, texts)
    if pa.types.is_decimal(kind):
        texts = values.cast(pa.string())
        return _in_python(pc.match_substring(texts, "E"), values, texts)
    if pa.types.is_timestamp(kind) and kind.tz in (None, "UTC", "+00:00"):
        texts = values.cast(pa.timestamp("ns" if kind.unit == "ns" else "us")).cast(pa.string())
        texts = pc.replace_substring_regex(texts, "000$", "") if kind.unit == "ns" else texts
        texts = pc.replace_substring_regex(pc.replace_substring(texts, " ", "T"), r"\.000000$", "")
        return pc.binary_join_element_wise(texts, "+00:00", "") if kind.tz else texts
    if kind == pa.time64("ns"):
        return pc.replace_substring_regex(values.cast(pa.string()), r"(\.000000)?000$", "")
    if "[ns" in str(kind):
        import_pandas_for_nanoseconds()
    return text_array(values.to_pylist())


def _in_python(chosen: pa.Array, values: pa.Array, texts: pa.Array) -> pa.Array:
    """Arrow and Python differ in when and how they write an exponent."""
    if not chosen.true_count:
        return texts
    return pc.replace_with_mask(texts, pc.fill_null(chosen, False), text_array(values.filter(chosen).to_pylist()))


def one_piece(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(values, pa.ChunkedArray):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def as_texts(records: pa.Table, names: Sequence[str] | None = None) -> pa.Table:
    """With these columns as text, or all."""
    for number, field in enumerate(records.schema):
        if field.type != pa.string() and (names is None or field.name in names):
            records = records.set_column(number, field.with_type(pa.string()), texts_of(records.column(number)))
    return records


def text_list(records: pa.Table, name: str) -> list[Any]:
    """A column's texts as Python values. They are all None if there is no such column."""
    return list(texts_of(records[name]).to_pylist()) if name in records.column_names else [None] * len(records)


def joined(parts: Sequence[pa.Table]) -> pa.Table:
    """A column whose type differs between them becomes text."""
    kinds: dict[str, set[pa.DataType]] = {}
    for field in (field for part in parts for field in part.schema):
        kinds.setdefault(field.name, set()).add(field.type)
    mixed = [name for name, found in kinds.items() if len(found) > 1]
    return pa.concat_tables([as_texts(part, mixed) for part in parts], promote_options="default").combine_chunks()
