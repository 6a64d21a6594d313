"""Reads a whole table of a SQLite source by column, on the connection that holds the snapshot.

The driver makes a Python object of each cell. So SQLite itself joins a column's integers or texts into a JSON array,
which Arrow parses. A column that turns out to have anything else is fetched, since JSON would round its floats.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from pipeline.store.source_databases import SourceTable
from pipeline.store.sql_text import quote

# Longer values come sooner through the driver.
_SHORT_BYTES = 200


@contextmanager
def text_as_bytes(driver: sqlite3.Connection) -> Iterator[None]:
    """SQLite does not check its text, and one cell that is not UTF-8 would fail the whole read."""
    driver.text_factory = bytes
    try:
        yield
    finally:
        driver.text_factory = str


def can_scan(driver: sqlite3.Connection, table: str) -> bool:
    """Whether it is an ordinary table, with row numbers and without generated columns."""
    plain = "type = 'table' AND name = ?1 AND rootpage > 0 AND sql NOT LIKE '%WITHOUT%ROWID%'"
    odd = "SELECT 1 FROM pragma_table_xinfo(?1) WHERE hidden OR lower(name) = '_rowid_'"
    return bool(driver.execute(f"SELECT 1 FROM sqlite_master WHERE {plain} AND NOT EXISTS ({odd})", [table]).fetchall())


def scan(driver: sqlite3.Connection, table: SourceTable, size: int) -> Iterator[list[Any]]:
    """Batches of columns, each an Arrow array or a tuple of values."""
    names, source = list(table.columns), quote(table.name)
    joinable = [name for name, column in table.columns.items() if column.form == "encoded"]
    (first,), (last,) = (driver.execute(f"SELECT {end}(_rowid_) FROM {source}").fetchone() for end in ("min", "max"))
    later = f"SELECT _rowid_ FROM {source} NOT INDEXED WHERE _rowid_ >= ? ORDER BY _rowid_ LIMIT 1 OFFSET {size}"
    while first is not None:
        (following,) = driver.execute(later, [first]).fetchone() or (None,)
        end = last if following is None else following - 1
        rows = f"FROM {source} NOT INDEXED WHERE _rowid_ BETWEEN {first} AND {end}"
        with text_as_bytes(driver):
            columns: dict[str, Any] = _joined(driver, joinable, rows) if joinable else {}
            joinable = [name for name, values in columns.items() if values.nbytes < _SHORT_BYTES * len(values)]
            if others := [name for name in names if name not in columns]:
                fetched = driver.execute(f"SELECT {', '.join(map(quote, others))} {rows}")
                columns |= zip(others, zip(*fetched, strict=True), strict=True)
        yield [columns[name] for name in names]
        first = following


def _joined(driver: sqlite3.Connection, names: Sequence[str], rows: str) -> dict[str, pa.Array]:
    """Those of the columns that have only integers, or only text in UTF-8."""
    # A blob is greater than any text, and that than any number. A lesser kind among the values fails to parse.
    fields = (f"typeof(max({name} COLLATE BINARY)), json_group_array({name})" for name in map(quote, names))
    try:
        found = driver.execute(f"SELECT {', '.join(fields)} {rows}").fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG):
            raise
        return {}  # Such as for a blob, which JSON cannot hold.
    columns = {}
    for name, greatest, array in zip(names, found[::2], found[1::2], strict=True):
        if greatest in (b"integer", b"text", b"null"):
            with suppress(pa.ArrowInvalid):
                columns[name] = _integers(array) if greatest == b"integer" else _texts(array)
    return columns


def _integers(array: bytes) -> pa.Array:
    """Several times quicker than Arrow's reader of JSON."""
    texts = pc.split_pattern(pa.array([array[1:-1]], pa.binary()), ",").flatten()
    return (pc.if_else(pc.equal(texts, b"null"), None, texts) if b"n" in array else texts).cast(pa.int64())


def _texts(array: bytes) -> pa.Array:
    document = b'{"values":%b}' % array
    table = pyarrow.json.read_json(
        pa.py_buffer(document),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(document) + 1),
        pyarrow.json.ParseOptions(pa.schema({"values": pa.list_(pa.string())})),
    )
    values = table.column(0).chunk(0).flatten()
    values.validate(full=True)
    return values
