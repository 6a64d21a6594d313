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

from pipeline.store.source_databases import SourceColumn, SourceTable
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
    """Batches of columns, each an Arrow array or a tuple of values."""
    names, source = list(table.columns), quote(table.name)
    joinable = {name: column for name, column in table.columns.items() if column.form == "encoded"}
    (first,), (last,) = (driver.execute(f"SELECT {end}(_rowid_) FROM {source}").fetchone() for end in ("min", "max"))
    later = f"SELECT _rowid_ FROM {source} NOT INDEXED WHERE _rowid_ >= ? ORDER BY _rowid_ LIMIT 1 OFFSET {size}"
    while first is not None:
        (following,) = driver.execute(later, [first]).fetchone() or (None,)
        end = last if following is None else following - 1
        rows = f"FROM {source} NOT INDEXED WHERE _rowid_ BETWEEN {first} AND {end}"
        with text_as_bytes(driver):
            columns: dict[str, Any] = _joined(driver, joinable, rows) if joinable else {}
            joinable = {name: joinable[name] for name, own in columns.items() if own.nbytes < _SHORT_BYTES * len(own)}
            if others := [name for name in names if name not in columns]:
                fetched = driver.execute(f"SELECT {', '.join(map(quote, others))} {rows}")
                columns |= zip(others, zip(*fetched, strict=True), strict=True)
        yield [columns[name] for name in names]
        first = following


def _joined(driver: sqlite3.Connection, columns: Mapping[str, SourceColumn], rows: str) -> dict[str, pa.Array]:
    """Those of the columns that have only integers, or only text in UTF-8."""
    null, fields = token_hex(8), ["count(*)"]
    for name, column in columns.items():
        # A blob is greater than any text, and that than any number. A float among integers fails to parse.
        least = "NULL" if column.family == "integer" else f"typeof(min({quote(name)} COLLATE BINARY))"
        fields += [least, f"typeof(max({quote(name)} COLLATE BINARY))"]
        fields.append(f"group_concat(ifnull({quote(name)}, '{null}'), '{_BETWEEN}')")
    try:
        count, *found = driver.execute(f"SELECT {', '.join(fields)} {rows}").fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG):
            raise
        return {}  # Too many fields, or too much text.
    arrays = {}
    for name, least, greatest, joined in zip(columns, found[::3], found[1::3], found[2::3], strict=True):
        if greatest in (b"integer", b"null") or least == greatest == b"text":
            texts = pc.split_pattern(pa.array([joined or b""], pa.binary()), _BETWEEN).flatten()
            if len(texts) == count:  # Otherwise a value has that character.
                nulls = pc.equal(texts, null.encode())
                texts = pc.if_else(nulls, None, texts) if nulls.true_count else texts
                with suppress(pa.ArrowInvalid):
                    arrays[name] = texts.cast(pa.int64() if greatest == b"integer" else pa.string())
    return arrays
