"""Opening somebody else's database read-only, on one snapshot. This is the sources' share of dialect."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine

from pipeline.errors import Failure


def database_file(url: URL, root: Path) -> Path | None:
    """The file behind a SQLite URL."""
    if url.get_backend_name() != "sqlite":
        return None
    path = root / (url.database or "").removeprefix("file:")
    if not path.is_file():
        raise Failure(f"the file {url.database} does not exist")
    if not path.stat().st_size:
        raise Failure(f"the file {url.database} is empty, so it is not a database")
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
        if file:
            connection.exec_driver_sql("BEGIN")  # The driver begins no transaction for reads.
        elif url.get_backend_name() == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            connection.exec_driver_sql("SET TIME ZONE 'UTC'")
            _keep_json_as_text(connection)
        elif url.get_backend_name() in ("mysql", "mariadb"):
            connection.execution_options(isolation_level="REPEATABLE READ")
            connection.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        else:
            connection.execution_options(isolation_level="SERIALIZABLE")
        yield connection


def _keep_json_as_text(connection: Connection) -> None:
    """Parsing it would take its numbers through floats."""
    from psycopg import Connection as Psycopg
    from psycopg.types.string import TextLoader

    if isinstance(driver := connection.connection.driver_connection, Psycopg):
        for name in ("json", "jsonb"):
            driver.adapters.register_loader(name, TextLoader)
