"""Parquet files."""

import os
from collections.abc import Iterator, Mapping
from datetime import date
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from pipeline import limits
from pipeline.definition.schema import Column
from pipeline.errors import Failure
from pipeline.sources.files.file_text import check_unpacked_size
from pipeline.sources.files.headers import match_names
from pipeline.sources.python_values import check_lengths, too_deep
from pipeline.sources.real_numbers import may_feed_number, with_real_numbers
from pipeline.sources.text import text_field
from pipeline.sources.typed_columns import ARROW_TYPES, is_text, texts_of

_TYPES = {
    "boolean": pa.types.is_boolean,
    "integer": pa.types.is_integer,
    "float": pa.types.is_floating,
    "decimal": pa.types.is_decimal,
    "date": pa.types.is_date,
    "timestamp": lambda kind: pa.types.is_timestamp(kind) and kind.tz,
    "local_timestamp": lambda kind: pa.types.is_timestamp(kind) and not kind.tz,
}
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_OUT_OF_RANGE = "it has a date outside the years 1 to 9999"
_CHUNK_CELLS, _CHUNK_BYTES = 1_000_000, 2**23
# Otherwise a whole group of rows is in memory, which may be the whole file.
_PIECE_BY_PIECE = {"buffer_size": 2**16, "pre_buffer": False}


def read_parquet(
    file: IO[bytes], expected: Mapping[str, Column | None], size: int
) -> tuple[dict[str, str], Iterator[pa.Table]]:
    """The contract's types for the columns that declare one, and the records, in typed columns where they can be."""
    # In nanoseconds, an INT96 time outside the years 1677 to 2262 would wrap around.
    parquet = pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us", **_PIECE_BY_PIECE)
    unpacked = sum(parquet.metadata.row_group(number).total_byte_size for number in range(parquet.num_row_groups))
    check_unpacked_size(unpacked, file.seek(0, os.SEEK_END))
    match_names(parquet.schema_arrow.names, ())
    # Pandas saves its row numbers beside the data.
    fields = [field for field in parquet.schema_arrow if not field.name.startswith("__index_level_")]
    types = {field.name: kind for field in fields for kind, fits in _TYPES.items() if fits(field.type)}
    size = min(size, _CHUNK_CELLS // (len(fields) + 1), _CHUNK_BYTES * parquet.metadata.num_rows // (unpacked + 1) + 1)
    batches = parquet.iter_batches(size, columns=[field.name for field in fields])
    return types, (_records(batch, expected) for batch in batches)


def _records(batch: pa.RecordBatch, expected: Mapping[str, Column | None]) -> pa.Table:
    found = [
        column
        for name, values in zip(batch.schema.names, batch.columns, strict=True)
        for column in _flattened(name, _widened(values), expected, limits.NESTING)
    ]
    columns = dict(
        zip(match_names([name for name, _ in found], expected), (values for _, values in found), strict=True)
    )
    try:
        arrays = [_as_chunk_column(values) for values in columns.values()]
    except OverflowError:
        raise Failure(_OUT_OF_RANGE) from None
    fields = [
        text_field(name, had_strings=is_text(values.type) and values.null_count < len(values)).with_type(array.type)
        for (name, values), array in zip(columns.items(), arrays, strict=True)
    ]
    records = pa.table(arrays, pa.schema(fields))
    check_lengths(records)
    decimals = (name for name, values in columns.items() if pa.types.is_decimal(values.type))
    return with_real_numbers(
        records,
        {name: columns[name].is_valid().to_numpy(False) for name in decimals if may_feed_number(expected, name)},
    )


def _flattened(
    name: str, values: pa.Array, expected: Mapping[str, Column | None], levels: int
) -> Iterator[tuple[str, pa.Array]]:
    """A struct's fields get names such as attributes.color. One whose own name is expected stays whole, as JSON."""
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if not (is_struct := pa.types.is_struct(values.type)) or name in expected:
        yield name, values
    if is_struct and (name not in expected or any(other.startswith(f"{name}.") for other in expected)):
        if levels == 1:
            raise too_deep()
        for field, inner in zip(values.type, values.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", inner, expected, levels - 1)


def _widened(values: pa.Array) -> pa.Array:
    """A 32-bit 0.1 is 0.1, and not the 0.10000000149 that it becomes as a Python float. NaN stands for no value."""
    if not pa.types.is_floating(values.type):
        return values
    wide = values if pa.types.is_float64(values.type) else values.cast(pa.string()).cast(pa.float64())
    return pc.if_else(pc.is_nan(wide), None, wide)


def _as_chunk_column(values: pa.Array) -> pa.Array:
    """In one of the contract's own types, where that changes no value's text."""
    kind = values.type
    if pa.types.is_timestamp(kind) or kind == pa.date32():
        _check_years(values)
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return values.cast(pa.int64())
    if pa.types.is_floating(kind):
        return values.cast(pa.float64())
    if pa.types.is_timestamp(kind) and kind.tz in (None, "UTC"):
        try:
            return values.cast(pa.timestamp("us", kind.tz))
        except pa.ArrowInvalid:
            pass  # It has nanoseconds.
    if is_text(kind):
        values.validate(full=True)  # Nothing else checks that it is UTF-8.
    return values if kind in ARROW_TYPES.values() else texts_of(values)


def _check_years(times: pa.Array) -> None:
    numbers, per_day = (pa.int32(), 1) if times.type == pa.date32() else (pa.int64(), _PER_DAY[times.type.unit])
    ends = pc.min_max(times.view(numbers)).as_py().values()
    if any(end is not None and not _FIRST_DAY <= end // per_day <= _LAST_DAY for end in ends):
        raise Failure(_OUT_OF_RANGE)
