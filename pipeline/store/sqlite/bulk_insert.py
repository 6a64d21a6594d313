"""Inserts an Arrow table without Python per value, through ADBC.

ADBC brings a SQLite of its own. Two copies in one process do not see each other's locks, and cancel them. So it may
only be given a file that Python's SQLite does not have open, and that nobody else is using.
"""

import sqlite3

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.store.sql_text import names, quote

_NOT_STORED = {pa.date32(): pa.string(), pa.bool_(): pa.int8(), pa.null(): pa.string()}


def insert_into_file(uri: str, table: str, rows: pa.Table) -> None:
    """A failure may leave the file damaged."""
    stored = pa.table(as_stored(rows), rows.column_names)
    insert = insert_statement(quote(table), rows)
    try:
        with adbc_driver_sqlite.connect(uri) as database, adbc.AdbcConnection(database) as connection:
            for sql in ("PRAGMA journal_mode = OFF", "PRAGMA synchronous = OFF", "BEGIN", insert, "COMMIT"):
                with adbc.AdbcStatement(connection) as statement:
                    statement.set_sql_query(sql)
                    if sql is insert:
                        statement.bind_stream(stored.__arrow_c_stream__())
                    statement.execute_update()
    except adbc.Error as error:
        failure = sqlite3.OperationalError(str(error).splitlines()[0].rpartition(": ")[2])
        failure.sqlite_errorcode = sqlite3.SQLITE_IOERR
        raise failure from error


def insert_statement(table: str, rows: pa.Table) -> str:
    return f"INSERT INTO {table} ({names(rows.column_names)}) VALUES ({', '.join('?' * rows.num_columns)})"


def as_stored(rows: pa.Table) -> list[pa.ChunkedArray]:
    return list(map(_as_stored, rows.columns, rows.schema))


def _as_stored(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    if pa.types.is_timestamp(field.type):
        # As `timestamp_text` writes it.
        return pc.replace_substring(column.cast(pa.timestamp("us")).cast(pa.string()), ".000000", "")
    if field.metadata == {b"type": b"decimal"}:
        return column.cast(pa.float64())
    return column.cast(_NOT_STORED.get(field.type, field.type))
