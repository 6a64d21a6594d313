"""Keys for a table that has none: a digest of each row's values."""

import hashlib
from collections.abc import Mapping

import pyarrow as pa

from pipeline.definition.schema import OWN_KEY, Table
from pipeline.values import digest

FILE_MARK_LENGTH = 12
_CONTENT_LENGTH = 24


def file_mark(name: str) -> str:
    return digest(name)[:FILE_MARK_LENGTH]


def content_of(key: str) -> str:
    """Without the file's mark, and without the number of a repeat."""
    return key.partition("-")[0][-_CONTENT_LENGTH:]


def with_content_keys(rows: pa.Table, table: Table, causes: Mapping[int, str], files: pa.Array | None) -> pa.Table:
    """Empty values and the order of columns do not count, so that a new column changes no key by itself."""
    names = sorted(table.inputs)
    columns = [rows[name].cast(pa.string()).to_pylist() for name in names]
    sources = [""] * len(rows) if files is None else files.to_pylist()
    marks = {name: name and file_mark(name) for name in set(sources)}
    keys = []
    for row, values in enumerate(zip(*columns, strict=True)):
        # With its causes, or a bad row would pass for a good one that lacks the value. No cast text has a NUL.
        text = "\0".join(
            [
                *(f"{name}\0{value}" for name, value in zip(names, values, strict=True) if value is not None),
                causes.get(row, ""),
            ]
        )
        keys.append(marks[sources[row]] + hashlib.sha256(text.encode()).hexdigest()[:_CONTENT_LENGTH])
    return rows.set_column(rows.column_names.index(OWN_KEY), rows.field(OWN_KEY), pa.array(keys, pa.string()))
