"""A new SQLite store. It is built out of sight, and appears when its production file is renamed."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from pipeline.errors import Busy, Failure, Invalid
from pipeline.store.database import Database
from pipeline.store.formats import has_production
from pipeline.store.output.transfer import require_nothing_to_lose
from pipeline.store.ownership import split_name
from pipeline.store.sql_text import names, quote
from pipeline.store.sqlite.sqlite_database import Sqlite, sync_to_disk
from pipeline.wording import listed

if TYPE_CHECKING:
    import pyarrow as pa

_JOURNAL_FILES = ("runs.db", "runs.db-wal", "run-*.db", "saved/*")
_MAKE_ROOM = (
    "Choose another folder, or move the dataset's files under prod/ and its folder under staging/ out of the way."
)


class SqliteDraft(Sqlite):
    """Nobody else knows of its files, and a failure discards them. So it needs neither a lock nor a log."""

    def _open(self, resources: ExitStack, wait: float) -> None:
        self._staging.mkdir(parents=True)
        self._production.parent.mkdir()
        self._reopen()
        resources.callback(lambda: self._connection.close())

    def _reopen(self) -> None:
        self._connection = self._connect(self._uri(self._production, write=True))
        self._attach_journal()
        for schema in ("main", "journal"):
            self.query(f"PRAGMA {schema}.journal_mode = OFF")
            self.query(f"PRAGMA {schema}.synchronous = OFF")

    def _load(self, table: str, rows: "pa.Table") -> None:
        from pipeline.store.sqlite.bulk_insert import insert_into_file

        self._connection.close()  # ADBC must have the file to itself.
        try:
            insert_into_file(self._uri(self._file_of(table), write=True), split_name(table)[1], rows)
        finally:
            self._reopen()

    def can_take_from(self, source: Database) -> bool:
        return isinstance(source, Sqlite)

    def take_table(self, source: Database, table: str, key: Sequence[str]) -> tuple[int, bool]:
        assert isinstance(source, Sqlite)
        original, columns = f"origin.{quote(split_name(table)[1])}", self.column_names(table)
        # Without a key, a row keeps its number, by which it is found again.
        identity, copied = (key, columns) if key else ([self.ROW_ADDRESS], [self.ROW_ADDRESS, *columns])
        self.execute("ATTACH $1 AS origin", self._uri(source._file_of(table), write=False))
        with self.savepoint():
            rows = self.execute(f"INSERT INTO {table} ({names(copied)}) SELECT {names(copied)} FROM {original}")
            same = self.value(
                f"SELECT count(*) FROM {original} AS o WHERE EXISTS (SELECT 1 FROM {table} AS c"
                f" WHERE {self.all_same(identity, 'c', 'o')} AND {self.all_same(columns, 'c', 'o')})"
            )
        self.execute("DETACH origin")
        return rows, same == rows


@contextmanager
def drafting(root: Path, dataset: str, *, private: bool) -> Iterator[Sqlite]:
    production, staging = root / "prod" / f"{dataset}.db", root / "staging" / dataset
    # Under prod/, which may be another disk than staging/, so that a rename can put production in place.
    draft = production.with_name(f".{dataset}.copy")
    drafted = draft / production.relative_to(root)
    _require_replaceable(root, dataset, production)
    for folder in (root, production.parent, staging.parent, staging):
        folder.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    try:
        lock = FileLock(staging / "lock", mode=0o600 if private else 0o644).acquire(0.1)
    except Timeout:
        raise Busy(f"Another run or copy of {dataset} is under way in {root}.") from None
    with lock:
        _require_replaceable(root, dataset, production)  # A run may have ended meanwhile.
        _discard(draft, drafted, production, staging)
        if not production.exists():
            _require_vacant(root, [Path(f"{production}-wal"), *_journal_files(staging)])
        draft.mkdir(0o700)
        try:
            with SqliteDraft(draft, dataset, write=True, wait=0) as db:
                yield db
            for path in (production, *_journal_files(staging)):
                path.unlink(missing_ok=True)
            _put_in_place(draft, root, drafted, private)
        finally:
            _discard(draft, drafted, production, staging)
    if not private:
        # Only a writer leaves the files without which an analyst could not read beside the next run.
        Sqlite(root, dataset, write=True, wait=1).close()


def _journal_files(staging: Path) -> list[Path]:
    return [path for pattern in _JOURNAL_FILES for path in staging.glob(pattern)]


def _require_replaceable(root: Path, dataset: str, production: Path) -> None:
    if not production.exists():
        return
    try:
        with Sqlite(root, dataset, write=False, wait=0) as db:
            require_nothing_to_lose(db, str(root), _MAKE_ROOM)
            theirs = db.others_objects() if has_production(db) else db.relations_in_production()
    except Invalid:
        raise
    except (sqlite3.Error, Failure):  # It is damaged, and someone may yet want to salvage it.
        raise _taken(root, str(production.relative_to(root))) from None
    if theirs:
        raise _taken(root, f"{listed(theirs)} in {production.relative_to(root)}")


def _require_vacant(root: Path, files: list[Path]) -> None:
    """An empty file, such as a log that SQLite has left, has nothing to lose."""
    if taken := [str(path.relative_to(root)) for path in files if path.exists() and path.stat().st_size]:
        raise _taken(root, taken[0])


def _taken(root: Path, what: str) -> Invalid:
    return Invalid(f"{root} already has {what}, and a copy overwrites nothing.", _MAKE_ROOM)


def _discard(draft: Path, drafted: Path, production: Path, staging: Path) -> None:
    """While production is only in the draft, a journal that is in place has come from there, or was being replaced."""
    for path in _journal_files(staging) if drafted.exists() and not production.exists() else ():
        path.unlink()
    if draft.exists():
        shutil.rmtree(draft)


def _put_in_place(draft: Path, root: Path, drafted: Path, private: bool) -> None:
    """Production goes last. Until then nothing is published, and the next copy clears away what a kill has left."""
    for file in (*_journal_files(draft / "staging" / drafted.stem), drafted):
        place = root / file.relative_to(draft)
        place.parent.mkdir(0o700 if private else 0o777, exist_ok=True)
        for ending in ("-wal", "-shm") if file.suffix == ".db" else ():
            Path(f"{place}{ending}").unlink(missing_ok=True)
        if private:
            file.chmod(0o600)
        sync_to_disk(file)
        shutil.move(file, place)
        sync_to_disk(place)
        sync_to_disk(place.parent)
