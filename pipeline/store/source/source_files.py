"""A source database that is a file: where it is, whether it is whole, and whether it has changed."""

from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import Failure
from pipeline.values import file_digest

if TYPE_CHECKING:
    from sqlalchemy import URL


def engine_of(path: Path) -> str | None:
    """The URL scheme of a database file, by its first bytes."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        header = file.read(16)
    if header == b"SQLite format 3\0":
        return "sqlite"
    # A checksum, the mark, and a version number of eight bytes.
    return "duckdb" if header[8:12] == b"DUCK" and header[14:] == b"\0\0" else None


def database_file(url: "URL", root: Path) -> Path | None:
    """The file behind a SQLite or DuckDB URL."""
    backend = url.get_backend_name()
    if backend != "sqlite" and (backend != "duckdb" or (url.database or ":").startswith((":", "md:"))):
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
    beside = (database.with_name(database.name + suffix) for suffix in ("-wal", "-journal", ".wal"))
    return [database, *(path for path in beside if path.exists() and path.stat().st_size)]


def file_stamp(database: Path) -> list[tuple[int, int, int]]:
    """Differs after any write."""
    return [(found.st_ino, found.st_size, found.st_ctime_ns) for found in map(Path.stat, _parts(database))]


def database_digests(database: Path) -> list[str]:
    """Call it with no connection open: closing a file cancels the process's SQLite locks on it."""
    return [file_digest(path) for path in _parts(database)]
