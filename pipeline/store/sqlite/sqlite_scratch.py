"""A dry run's store on SQLite: production is opened read-only, and the rest lies in a scratch folder."""

import shutil
import sqlite3
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.store.scratch import LentConnection, Scratch
from pipeline.store.sqlite.sqlite_database import Sqlite

if TYPE_CHECKING:
    import pyarrow as pa


class SqliteScratch(Scratch, Sqlite):
    def __init__(self, root: Path, scratch: Path, dataset: str) -> None:
        self._scratch = scratch
        super().__init__(root, dataset, write=True, wait=0)

    def _open(self, resources: ExitStack, wait: float) -> None:
        # Staging first: a pull that is promoted meanwhile is then in production, and not missing from both.
        real, self._waiting = self._staging, Sqlite.change_sets(self)
        self._staging = self._scratch / "staging" / self.dataset
        self._staging.mkdir(parents=True)
        self.sees_staging = True
        try:
            _copy(real / "runs.db", self._journal_file)
            for file in real.glob("saved/*"):
                with suppress(FileNotFoundError):
                    self.keep_file(file.name, file)
        except (PermissionError, sqlite3.OperationalError):
            self.sees_staging = False
            self._journal_file.unlink(missing_ok=True)
        self._snapshot = resources.enter_context(ExitStack())
        self._production = self._production.resolve()  # Its log lies beside the file, and not beside a link.
        if _has_log_index(self._production):
            self._begin(_untouched(self._production))
        else:
            self.copy_production()

    def copy_production(self) -> None:
        self._snapshot.close()
        copy = self._scratch / "production.db"
        if self._production != copy:
            _copy(self._production, copy)
            self._production = copy
        self._begin(self._uri(copy, write=True))

    def _begin(self, production: str) -> None:
        self._connection, self._run = self._snapshot.enter_context(closing(self._connect(production))), None
        self._attach_journal()
        Sqlite.open_change_set(self, 0)
        self.execute("BEGIN")
        self.query("SELECT count(*) FROM main.sqlite_master")

    def transaction(self) -> AbstractContextManager[None]:
        return self.savepoint()

    def _roll_back(self) -> None:
        with suppress(sqlite3.Error):  # After some errors SQLite has ended the transaction by itself.
            self._connection.execute("ROLLBACK TO step")
            self._connection.execute("RELEASE step")

    def _load(self, table: str, rows: "pa.Table") -> None:
        """ADBC would need the change set detached, which a transaction does not allow."""
        from pipeline.store.sqlite.bulk_insert import as_stored, insert_statement

        self._before_statement()
        records = zip(*(column.to_pylist() for column in as_stored(rows)), strict=True)
        self._connection.executemany(insert_statement(table, rows), records)

    def expectation_connection(self) -> dict[str, Any]:
        def add_function(name: str, *arguments: Any, **options: Any) -> None:
            # SQLAlchemy would put Python's `floor` in place of the one that models use.
            if not self.finds_any("SELECT 1 FROM pragma_function_list WHERE name = $1", name):
                self._connection.create_function(name, *arguments, **options)

        lent = LentConnection(self._connection, create_function=add_function)
        return super().expectation_connection() | {"kwargs": {"creator": lambda: lent}}


def _has_log_index(path: Path) -> bool:
    """Without the -shm file, which indexes the log, nobody has the database open, and a reader would make one."""
    return all(Path(f"{path}{ending}").exists() for ending in ("", "-wal", "-shm"))


def _untouched(path: Path) -> str:
    """An ordinary reader would write to the -shm file."""
    return f"{path.as_uri()}?mode=ro&readonly_shm=1"


def _copy(path: Path, target: Path) -> None:
    if path.exists() and not _has_log_index(path):
        modified = path.stat().st_mtime_ns
        for ending in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{ending}", f"{target}{ending}")
        if modified != path.stat().st_mtime_ns or _has_log_index(path):  # A writer has come meanwhile.
            for ending in ("", "-wal"):
                Path(f"{target}{ending}").unlink(missing_ok=True)
            _copy(path, target)
    elif path.exists():
        with closing(sqlite3.connect(_untouched(path), uri=True)) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
