"""Opening somebody else's database read-only, on one snapshot. This is the sources' share of dialect."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, Select, create_engine

from pipeline.errors import Failure
from pipeline.watchdog import on_stall


def database_file(url: URL, root: Path) -> Path | None:
    """The file behind a SQLite URL."""
    if url.get_backend_name() != "sqlite":
        return None
    path = root / (url.database or "").removeprefix("file:")
    if not path.is_file():
        raise Failure(f"the file {url.database} does not exist")
    if not path.stat().st_size:
        raise Failure(f"the file {url.database} is empty, so it is not a database")
    with path.open("rb") as file:
        header = file.read(18)
    # SQLite reads the missing end of a last page as zeros, and so as rows of nulls.
    if header.startswith(b"SQLite format 3") and path.stat().st_size % max(512, int.from_bytes(header[16:])):
        raise Failure(f"the file {url.database} is cut short")
    return path.resolve()


def _parts(database: Path) -> list[Path]:
    # The newest commits may be in the -wal file, and a -journal file can undo what the database shows.
    beside = (database.with_name(database.name + suffix) for suffix in ("-wal", "-journal"))
    return [database, *(path for path in beside if path.exists() and path.stat().st_size)]


def file_stamp(database: Path) -> list[tuple[int, int, int]]:
    """Differs after any write."""
    return [(found.st_ino, found.st_size, found.st_ctime_ns) for found in map(Path.stat, _parts(database))]


def file_digest(database: Path) -> list[str]:
    """Call it with no connection open: closing a file cancels the process's SQLite locks on it."""
    digests = []
    for path in _parts(database):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests


@contextmanager
def snapshot(url: URL, file: Path | None) -> Iterator[Connection]:
    if file:
        uri = f"{file.as_uri()}?mode=ro"
        engine = create_engine(
            "sqlite://", poolclass=NullPool, creator=lambda: sqlite3.connect(uri, uri=True, timeout=30)
        )
    else:
        engine = create_engine(url, poolclass=NullPool)
    with engine.connect() as connection:
        # Drivers name it differently, and some have no way to end a statement.
        for name in ("interrupt", "cancel"):
            if cancel := getattr(connection.connection.driver_connection, name, None):
                on_stall(cancel)
        if file:
            connection.exec_driver_sql("BEGIN")  # The driver begins no transaction for reads.
        elif url.get_backend_name() == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            # The server's own habits could round floats, and write times in a form that the driver cannot read.
            for setting in ("TimeZone = 'UTC'", "DateStyle = ISO", "extra_float_digits = 3"):
                connection.exec_driver_sql(f"SET {setting}")
            _keep_as_text(connection)
        elif url.get_backend_name() in ("mysql", "mariadb"):
            connection.execution_options(isolation_level="REPEATABLE READ")
            connection.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        else:
            connection.execution_options(isolation_level="SERIALIZABLE")
        yield connection


def _keep_as_text(connection: Connection) -> None:
    """Parsing would take JSON's numbers through floats, and an interval's months through days."""
    from psycopg import Connection as Psycopg
    from psycopg.types.string import TextLoader

    if isinstance(driver := connection.connection.driver_connection, Psycopg):
        for name in ("json", "jsonb", "interval"):
            driver.adapters.register_loader(name, TextLoader)


def fetch(connection: Connection, query: Select[Any], size: int) -> Iterator[Sequence[Sequence[Any]]]:
    """Rows in batches, through a server-side cursor where there is one."""
    driver = connection.connection.driver_connection
    if not isinstance(driver, sqlite3.Connection):
        with connection.execute(query.execution_options(yield_per=size)) as result:
            yield from result.partitions()
        return
    with connection.execute(query) as result:
        while True:
            # SQLite does not check its text, and one cell that is not UTF-8 would fail the whole read.
            driver.text_factory = bytes
            try:
                rows = result.cursor.fetchmany(size)
            finally:
                driver.text_factory = str
            if not rows:
                return
            yield rows
