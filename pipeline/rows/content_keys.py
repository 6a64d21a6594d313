"""Keys for a table that has none: a digest of each row's values."""

import hashlib
from collections.abc import Mapping

import pyarrow as pa

from pipeline.definition.schema import OWN_KEY, Table

_DIGEST_LENGTH = 24


def mark_of(key: str) -> str:
    """What stands before the digest, if the row came from a drop folder. A repeat's number follows it."""
    return key.partition("-")[0][:-_DIGEST_LENGTH]


def with_content_keys(rows: pa.Table, table: Table, causes: Mapping[int, str]) -> pa.Table:
    """Empty values and the order of columns do not count, so that a new column changes no key by itself."""
    names = sorted(table.inputs)
    columns = [rows[name].cast(pa.string()).to_pylist() for name in names]
    keys = []
    for row, values in enumerate(zip(*columns, strict=True)):
        # With its causes, or a bad row would pass for a good one that lacks the value. No cast text has a NUL.
        text = "\0".join(
            [
                *(f"{name}\0{value}" for name, value in zip(names, values, strict=True) if value is not None),
                causes.get(row, ""),
            ]
        )
        keys.append(hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH])
    return rows.set_column(rows.column_names.index(OWN_KEY), rows.field(OWN_KEY), pa.array(keys, pa.string()))
