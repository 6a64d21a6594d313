"""Whole columns in the form that `values.plain` gives to single values. Python sees only the unusual ones."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.values import ColumnType, plain

_NOT_TEXT: dict[ColumnType, pa.DataType] = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}


def plain_schema(columns: Mapping[str, ColumnType]) -> pa.Schema:
    return pa.schema([(name, _NOT_TEXT.get(kind, pa.string())) for name, kind in columns.items()])


def table_of(rows: Sequence[tuple[Any, ...]], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))


def plain_table(stored: pa.Table, columns: Mapping[str, ColumnType]) -> pa.Table:
    """Takes times as text, decimals as text or floats, and booleans as such or as numbers."""
    arrays = (column.combine_chunks() for column in stored.columns)
    return pa.table(list(map(_plain_column, arrays, columns.values())), plain_schema(columns))


def patched(texts: pa.Array, unusual: pa.Array, values: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    """`texts`, but with the unusual ones spelt anew from their values."""
    if not pc.any(unusual).as_py():
        return texts
    unusual = unusual.fill_null(False)
    return pc.replace_with_mask(texts, unusual, pa.array(map(spell, values.filter(unusual).to_pylist()), pa.string()))


def has_exponent(floats: pa.Array) -> pa.Array:
    """Whether Python or Arrow may write one with an exponent, or it is no number. They write any other alike."""
    size = pc.abs(floats)
    return pc.invert(pc.and_(pc.less(size, 1e9), pc.or_(pc.greater_equal(size, 1e-4), pc.equal(size, 0.0))))


def _plain_column(values: pa.Array, kind: ColumnType) -> pa.Array:
    def spell(value: Any) -> str:
        return str(plain(value, kind))

    match kind:
        case "boolean":
            return values.cast(pa.bool_())
        case "decimal" if pa.types.is_floating(values.type):
            # Adding 0 turns -0 into 0.
            return patched(pc.add(values, 0.0).cast(pa.string()), has_exponent(values), values, spell)
        case "decimal":
            has_point = pc.match_substring(values, ".")
            return pc.if_else(has_point, pc.ascii_rtrim(pc.ascii_rtrim(values, "0"), "."), values)
        case "timestamp" | "local_timestamp":
            with suppress(pa.ArrowInvalid):
                moments = pc.replace_substring(values, "+00", "").cast(pa.timestamp("us"))
                texts = pc.replace_substring(moments.cast(pa.string()), ".000000", "")
                ending = "Z" if kind == "timestamp" else ""
                return pc.binary_join_element_wise(pc.binary_replace_slice(texts, 10, 11, "T"), ending, "")
        case "text" | "integer" | "float" | "date":
            return values
    encoded = values.dictionary_encode()
    return pa.array(map(spell, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
