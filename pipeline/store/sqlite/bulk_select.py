"""Reads a whole table into Arrow without Python per value, through ADBC.

ADBC's own SQLite would cancel the locks that this process has on the file. So it runs in another process, which has
this file as its script, and is spared the time to import the rest of Lockgate.
"""

import sqlite3
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress

import pyarrow as pa

_ROWS_PER_BATCH = 10_000
_OTHER_TYPE = 3


def select_from_file(uri: str, query: str, schema: pa.Schema, *, only_if: str) -> Generator[pa.Table, None, None]:
    """Nothing unless the condition holds in its snapshot. A value of another type raises a `ValueError`."""
    # ADBC guesses the types from the first rows, so a row of examples goes first.
    examples = {pa.int64(): "0", pa.float64(): "0.0", pa.string(): "''"}
    sql = f"SELECT {', '.join(examples[field.type] for field in schema)}"
    # Without a limit, SQLite may drop a subquery's order.
    sql += f" UNION ALL SELECT * FROM ({query} LIMIT -1) LIMIT iif({only_if}, -1, 0)"
    command = [sys.executable, "-P", __file__, uri, sql]
    # Its error could quote a value. It ends by itself when the pipe is closed.
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for number, batch in enumerate(filter(len, _batches(process))):
            if batch.schema.types != schema.types:
                raise ValueError("A column has values of another type.")
            batch.validate(full=True)  # SQLite does not check that its text is UTF-8.
            yield pa.table(batch.columns, schema).slice(1 if number == 0 else 0)
    if process.returncode == _OTHER_TYPE:
        raise ValueError("A column has values of another type.")
    if process.returncode:
        raise sqlite3.OperationalError(f"the process that reads the rows ended with code {process.returncode}")


def _batches(process: "subprocess.Popen[bytes]") -> Generator[pa.RecordBatch, None, None]:
    with suppress(pa.ArrowInvalid, OSError):  # The stream is cut short, and the exit code says why.
        yield from pa.ipc.open_stream(process.stdout)


def _write_to_stdout(uri: str, sql: str) -> None:
    import adbc_driver_manager as adbc
    import adbc_driver_sqlite

    with (
        adbc_driver_sqlite.connect(uri) as database,
        adbc.AdbcConnection(database) as connection,
        adbc.AdbcStatement(connection) as statement,
    ):
        statement.set_options(**{"adbc.sqlite.query.batch_rows": str(_ROWS_PER_BATCH)})
        statement.set_sql_query(sql)
        stream, _ = statement.execute_query()
        with (
            pa.RecordBatchReader.from_stream(stream) as batches,
            pa.ipc.new_stream(sys.stdout.buffer, batches.schema) as output,
        ):
            for batch in batches:
                output.write_batch(batch)


if __name__ == "__main__":
    try:
        _write_to_stdout(*sys.argv[1:])
    except (OSError, ValueError) as error:
        sys.exit(_OTHER_TYPE if "Type mismatch" in str(error) else 1)
