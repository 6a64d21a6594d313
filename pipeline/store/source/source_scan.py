"""Reads a whole table of a SQLite source by column, on the connection that holds the snapshot.

The driver makes a Python object of each cell. So SQLite itself joins a column's integers or texts into one value,
which Arrow splits. A column that turns out to have anything else is fetched, since SQLite would round its floats.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from secrets import token_hex
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.overlap import in_threads
from pipeline.store.source.source_databases import SourceTable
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
    joinable, null = _joinable(driver, table), token_hex(8)
    calls = ((rows, null, *_joined(driver, joinable, rows, null)) for rows in _ranges(driver, table.name, size))
    for rows, columns in in_threads(_split, calls):
        short = {name for name, values in columns.items() if values.nbytes < _SHORT_BYTES * len(values)}
        joinable = {name: column for name, column in joinable.items() if name in short}
        if others := [name for name in table.columns if name not in columns]:
            with text_as_bytes(driver):
                fetched = driver.execute(f"SELECT {', '.join(map(quote, others))} {rows}")
                columns |= zip(others, zip(*fetched, strict=True), strict=True)
        yield [columns[name] for name in table.columns]


class _Joinable(NamedTuple):
    type: pa.DataType
    # The condition that a value is of another type.
    is_odd: str


def _joinable(driver: sqlite3.Connection, table: SourceTable) -> dict[str, _Joinable]:
    """The columns that start with an integer or a text. For a NULL, the declared type decides."""
    columns = {name: column.family for name, column in table.columns.items() if column.form == "encoded"}
    kinds = ", ".join(f"typeof({quote(name)})" for name in columns)
    first = (columns and driver.execute(f"SELECT {kinds} FROM {quote(table.name)} LIMIT 1").fetchone()) or ()
    found = {}
    for (name, family), kind in zip(columns.items(), first, strict=False):
        # A blob is greater than any text, and that than any number. A float among integers fails to parse.
        value = f"{quote(name)} COLLATE BINARY"
        if kind == "integer" or (kind, family) == ("null", "integer"):
            found[name] = _Joinable(pa.int64(), f"{value} >= ''")
        elif kind in ("text", "null"):
            is_number = "" if family == "text" else f" OR {value} < ''"  # A column of text stores none.
            found[name] = _Joinable(pa.string(), f"{value} >= x''{is_number}")
    return found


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
    driver: sqlite3.Connection, columns: Mapping[str, _Joinable], rows: str, null: str
) -> tuple[int, dict[str, tuple[pa.DataType, bytes]]]:
    """How many rows there are, and those of the columns in which no value seems to be of another type."""
    fields = ["count(*)"]
    for name, column in columns.items():
        fields.append(f"count(*) FILTER (WHERE {column.is_odd})")
        fields.append(f"group_concat(ifnull({quote(name)}, '{null}'), '{_BETWEEN}')")
    try:
        with text_as_bytes(driver):
            count, *found = driver.execute(f"SELECT {', '.join(fields)} {rows}").fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG):
            raise
        return 0, {}  # Too many fields, or too much text.
    return count, {
        name: (column.type, joined or b"")
        for (name, column), odd, joined in zip(columns.items(), found[::2], found[1::2], strict=True)
        if not odd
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
