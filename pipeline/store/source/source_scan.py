"""Reads a whole table of a SQLite source by column, on the connection that holds the snapshot.

The driver makes a Python object of each cell. So SQLite itself joins a column's integers or texts into one value,
which Arrow splits. A column that turns out to have anything else is fetched, since SQLite would round its floats.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from secrets import token_hex
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.overlap import in_threads
from pipeline.store.source.source_databases import SourceColumn, SourceTable
from pipeline.store.sql_text import quote

# Longer values come sooner through the driver.
_SHORT_BYTES = 200
_BETWEEN = "\x1f"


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
    """Batches of columns, each an Arrow array or a tuple of values. One is split while SQLite joins the next."""
    joinable = {name: column for name, column in table.columns.items() if column.form == "encoded"}
    null = token_hex(8)
    calls = ((rows, null, *_joined(driver, joinable, rows, null)) for rows in _ranges(driver, table.name, size))
    for rows, columns in in_threads(_split, calls):
        short = {name for name, values in columns.items() if values.nbytes < _SHORT_BYTES * len(values)}
        joinable = {name: column for name, column in joinable.items() if name in short}
        if others := [name for name in table.columns if name not in columns]:
            with text_as_bytes(driver):
                fetched = driver.execute(f"SELECT {', '.join(map(quote, others))} {rows}")
                columns |= zip(others, zip(*fetched, strict=True), strict=True)
        yield [columns[name] for name in table.columns]


def _ranges(driver: sqlite3.Connection, table: str, size: int) -> Iterator[str]:
    """The FROM and WHERE of each batch."""
    source = quote(table)
    (first,), (last,) = (driver.execute(f"SELECT {end}(_rowid_) FROM {source}").fetchone() for end in ("min", "max"))
    later = f"SELECT _rowid_ FROM {source} NOT INDEXED WHERE _rowid_ >= ? ORDER BY _rowid_ LIMIT 1 OFFSET {size}"
    while first is not None:
        (following,) = driver.execute(later, [first]).fetchone() or (None,)
        end = last if following is None else following - 1
        yield f"FROM {source} NOT INDEXED WHERE _rowid_ BETWEEN {first} AND {end}"
        first = following


def _joined(
    driver: sqlite3.Connection, columns: Mapping[str, SourceColumn], rows: str, null: str
) -> tuple[int, dict[str, tuple[pa.DataType, bytes]]]:
    """How many rows there are, and those of the columns that seem to have only integers or only text."""
    fields = ["count(*)"]
    for name, column in columns.items():
        # A blob is greater than any text, and that than any number. A float among integers fails to parse.
        least = "NULL" if column.family == "integer" else f"typeof(min({quote(name)} COLLATE BINARY))"
        fields += [least, f"typeof(max({quote(name)} COLLATE BINARY))"]
        fields.append(f"group_concat(ifnull({quote(name)}, '{null}'), '{_BETWEEN}')")
    try:
        with text_as_bytes(driver):
            count, *found = driver.execute(f"SELECT {', '.join(fields)} {rows}").fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG):
            raise
        return 0, {}  # Too many fields, or too much text.
    return count, {
        name: (pa.int64() if greatest == b"integer" else pa.string(), joined or b"")
        for name, least, greatest, joined in zip(columns, found[::3], found[1::3], found[2::3], strict=True)
        if greatest in (b"integer", b"null") or least == greatest == b"text"
    }


def _split(
    rows: str, null: str, count: int, columns: Mapping[str, tuple[pa.DataType, bytes]]
) -> tuple[str, dict[str, Any]]:
    """Without the columns that have a float, text that is not UTF-8, or the very character that parts their values."""
    arrays = {}
    for name, (kind, joined) in columns.items():
        texts = pc.split_pattern(pa.array([joined], pa.binary()), _BETWEEN).flatten()
        if len(texts) == count:
            texts = pc.if_else(pc.equal(texts, null.encode()), None, texts) if null.encode() in joined else texts
            with suppress(pa.ArrowInvalid):
                arrays[name] = texts.cast(kind)
    return rows, arrays
