"""Python values to Arrow text."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from pipeline.values import Row, as_text


def text_array(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pa.array(values, pa.string())
    return pa.array([as_text(value) for value in values], pa.string())


def text_table(records: Sequence[Row]) -> pa.Table:
    columns = dict.fromkeys(name for record in records for name in record) or {"": None}
    return pa.table({name: text_array([record.get(name) for record in records]) for name in columns})
