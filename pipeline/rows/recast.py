"""Takes rows that are already in a database through the contract's casts and rules."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from pipeline.definition.schema import Table
from pipeline.records import Cause
from pipeline.rows.prepare import cast_rows
from pipeline.sources.text import text_array
from pipeline.values import ColumnType, plain


def recast(
    batch: Sequence[Sequence[Any]], stored_as: Mapping[str, ColumnType], table: Table, decimal_digits: int
) -> tuple[pa.Table, dict[int, list[Cause]]]:
    """The rows in the table's present columns, and the causes of those that do not fit."""
    columns = dict.fromkeys(table.columns, pa.nulls(len(batch), pa.string()))
    for number, (name, kind) in enumerate(stored_as.items()):
        if name in columns:
            columns[name] = text_array([plain(row[number], kind) for row in batch])
    causes: dict[int, list[Cause]] = defaultdict(list)
    return cast_rows(columns, table, decimal_digits, causes), causes
