"""A new SQLite store. It is built out of sight, and appears when its production file is renamed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from pipeline.errors import Busy, Invalid
from pipeline.store.ownership import split_name
from pipeline.store.sqlite.sqlite_database import Sqlite

if TYPE_CHECKING:
    import pyarrow as pa

_JOURNAL_FILES = ("runs.db", "runs.db-wal", "run-*.db", "saved/*")


class SqliteDraft(Sqlite):
    """Nobody else knows of its files, and a failure discards them. So it needs neither a lock nor a log."""

    def _open(self, resources: ExitStack, wait: float) -> None:
        self._staging.mkdir(parents=True)
        self._production.parent.mkdir()
        self._reopen()
        resources.callback(lambda: self._connection.close())

    def _reopen(self) -> None:
        self._connection = self._connect(self._uri(self._production, write=True))
        self.execute("ATTACH $1 AS journal", self._uri(self._staging / "runs.db", write=True))
        for schema in ("main", "journal"):
            self.query(f"PRAGMA {schema}.journal_mode = OFF")
            self.query(f"PRAGMA {schema}.synchronous = OFF")

    def _load(self, table: str, rows: "pa.Table") -> None:
        from pipeline.store.sqlite.bulk_insert import insert_into_file

        schema, name = split_name(table)
        file = self._production if schema == "main" else self._staging / "runs.db"
        self._connection.close()  # ADBC must have the file to itself.
        try:
            insert_into_file(self._uri(file, write=True), name, rows)
        finally:
            self._reopen()


@contextmanager
def drafting(root: Path, dataset: str, *, private: bool) -> Iterator[Sqlite]:
    production, staging = root / "prod" / f"{dataset}.db", root / "staging" / dataset
    # Under prod/, which may be another disk than staging/, so that a rename can put production in place.
    draft = production.with_name(f".{dataset}.copy")
    drafted = draft / production.relative_to(root)
    _require_vacant(root, [production])
    for folder in (root, production.parent, staging.parent, staging):
        folder.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    try:
        lock = FileLock(staging / "lock", mode=0o600 if private else 0o644).acquire(0.1)
    except Timeout:
        raise Busy(f"Another run or copy of {dataset} is under way in {root}.") from None
    with lock:
        _require_vacant(root, [production, Path(f"{production}-wal")])
        _discard(draft, drafted, staging)
        _require_vacant(root, _journal_files(staging))
        draft.mkdir(0o700)
        try:
            with SqliteDraft(draft, dataset, write=True, wait=0) as db:
                yield db
            _put_in_place(draft, root, drafted, private)
        finally:
            _discard(draft, drafted, staging)
    if not private:
        # Only a writer leaves the files without which an analyst could not read beside the next run.
        Sqlite(root, dataset, write=True, wait=1).close()


def _journal_files(staging: Path) -> list[Path]:
    return [path for pattern in _JOURNAL_FILES for path in staging.glob(pattern)]


def _require_vacant(root: Path, files: list[Path]) -> None:
    """An empty file, such as a log that SQLite has left, has nothing to lose."""
    if taken := [str(path.relative_to(root)) for path in files if path.exists() and path.stat().st_size]:
        raise Invalid(
            f"{root} already has {taken[0]}, and a copy overwrites nothing.",
            "Choose another folder, or move the dataset's files under prod/ and its folder under staging/ out of the"
            " way.",
        )


def _discard(draft: Path, drafted: Path, staging: Path) -> None:
    """While production is still in the draft, whatever journal is in place has come from there."""
    for path in _journal_files(staging) if drafted.exists() else ():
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
        _sync(file)
        shutil.move(file, place)
        _sync(place)
        _sync(place.parent)


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
