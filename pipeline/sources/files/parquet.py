"""Parquet files."""

import os
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from pipeline.errors import Failure
from pipeline.sources.files.file_text import check_unpacked_size
from pipeline.sources.files.headers import match_names

_TYPES = {
    "boolean": pa.types.is_boolean,
    "integer": pa.types.is_integer,
    "float": pa.types.is_floating,
    "decimal": pa.types.is_decimal,
    "date": pa.types.is_date,
    "timestamp": lambda kind: pa.types.is_timestamp(kind) and kind.tz,
    "local_timestamp": lambda kind: pa.types.is_timestamp(kind) and not kind.tz,
}


def read_parquet(file: IO[bytes]) -> tuple[dict[str, str], Iterator[dict[str, Any]]]:
    """The contract's types for the columns that declare one, and the records."""
    # In nanoseconds, an INT96 time outside the years 1677 to 2262 would wrap around.
    parquet = pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    check_unpacked_size(sum(group.total_byte_size for group in groups), file.seek(0, os.SEEK_END))
    match_names(parquet.schema_arrow.names, ())
    # Pandas saves its row numbers beside the data.
    fields = [field for field in parquet.schema_arrow if not field.name.startswith("__index_level_")]
    types = {field.name: kind for field in fields for kind, fits in _TYPES.items() if fits(field.type)}
    return types, _records(parquet.iter_batches(10_000, columns=[field.name for field in fields]))


def _records(batches: Iterator[pa.RecordBatch]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        try:
            yield from pa.table([_widened(values) for values in batch.columns], batch.schema.names).to_pylist()
        except OverflowError:
            raise Failure("it has a date outside the years 1 to 9999") from None


def _widened(values: pa.Array) -> pa.Array:
    """A 32-bit 0.1 is 0.1, and not the 0.10000000149 that it becomes as a Python float. NaN stands for no value."""
    if not pa.types.is_floating(values.type):
        return values
    wide = values if pa.types.is_float64(values.type) else values.cast(pa.string()).cast(pa.float64())
    return pc.if_else(pc.is_nan(wide), None, wide)
