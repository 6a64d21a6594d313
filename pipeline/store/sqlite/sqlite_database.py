"""The SQLite store: production in prod/NAME.db, change sets and run records in staging/NAME/."""

import fcntl
import hashlib
import os
import re
import shutil
import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from pipeline.errors import Busy, Failure
from pipeline.quoting import error_kind, quoted
from pipeline.store.database import Record
from pipeline.store.ownership import split_name
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import quote
from pipeline.store.sqlite import exact_arithmetic
from pipeline.store.sqlite.held_cursor import HeldCursor
from pipeline.store.sqlite.mistakes import find_mistake, with_strict_names
from pipeline.store.sqlite.sqlite_schema import SqliteSchema
from pipeline.store.sqlite.sqlite_tripwire import SqliteTripwire
from pipeline.values import ColumnType, plain_row
from pipeline.watchdog import heartbeat, on_stall

if TYPE_CHECKING:
    import pyarrow as pa

_OLDEST = (3, 35)
_BUSY_SECONDS = 10
_SORTED_AT_ONCE_KB = 2048
# `is_locked` takes the lock for an instant.
_LEAST_WAIT_SECONDS = 0.1
_CELLS_WORTH_A_PROCESS = 3_000_000
# A file system commits these together, so many small files take a tenth of the time.
_SYNCED_AT_ONCE = 16
_STORED_AS: dict[ColumnType, ColumnType] = {"decimal": "float", "boolean": "integer"}

# What SQLite says before it has read a row, and those of its later complaints that have a fixed text.
_QUOTES_NO_ROW = re.compile(
    r'no such |near "|ambiguous column|misuse of|wrong number of|unrecognized token|incomplete input|SELECTs to the'
    r"|sub-select returns|Could not decode|malformed JSON$|integer overflow$|\w+ \S+ already exists$"
)


class Sqlite(SqliteSchema, SqliteTripwire):
    NAME = "SQLite"
    ERRORS = sqlite3.Error

    def __init__(self, root: Path, dataset: str, *, write: bool, wait: float) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise Failure(f"Lockgate needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}.")
        self.dataset = dataset
        self.writable = write
        self._production = root / "prod" / f"{dataset}.db"
        self._staging = root / "staging" / dataset
        self._run: int | None = None
        self._sealed_file: FileIO | None = None
        self._open_cursors: set[HeldCursor] = set()
        with ExitStack() as resources:
            try:
                self._open(resources, wait)
            except sqlite3.Error as error:
                raise Failure(f"prod/{dataset}.db or staging/{dataset}/runs.db cannot be opened: {error}.") from error
            self._resources = resources.pop_all()

    def _open(self, resources: ExitStack, wait: float) -> None:
        if self.writable:
            self._lock(resources, wait)
        self._connection = resources.enter_context(closing(self._connect(self._uri(self._production, self.writable))))
        self._attach_journal()
        if self.writable:
            self._set_up_writer(resources)

    @property
    def _journal_file(self) -> Path:
        return self._staging / "runs.db"

    def _attach_journal(self) -> None:
        self.execute("ATTACH $1 AS journal", self._uri(self._journal_file, self.writable))

    def _lock(self, resources: ExitStack, wait: float) -> None:
        self._staging.mkdir(parents=True, exist_ok=True)
        self._production.parent.mkdir(exist_ok=True)
        try:
            resources.enter_context(FileLock(self._staging / "lock").acquire(max(wait, _LEAST_WAIT_SECONDS)))
        except Timeout:
            raise Busy(f"Another run of {self.dataset} is under way.") from None
        self._last_to_close = resources.enter_context(ExitStack())

    def _set_up_writer(self, resources: ExitStack) -> None:
        for schema, path in (("main", self._production), ("journal", self._journal_file)):
            self.query(f"PRAGMA {schema}.journal_mode = WAL")
            self.query(f"PRAGMA {schema}.synchronous = FULL")
            self.query(f"SELECT count(*) FROM {schema}.sqlite_master")
            # A writer that closes last deletes the -wal and -shm files, and without them someone with
            # only read permission cannot open the database. A read-only connection leaves them.
            reader = self._last_to_close.enter_context(closing(self._connect(self._uri(path, write=False))))
            reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
        # The gate checks references. Some builds of SQLite would check them again, in the middle of a change.
        for setting in ("foreign_keys = OFF", "analysis_limit = 1000", "threads = 2", "main.cache_size = -32768"):
            self.query(f"PRAGMA {setting}")
        resources.callback(self._checkpoint)

    def _checkpoint(self) -> None:
        """Make the .db file complete by itself, unless an analyst's open transaction prevents it."""
        with suppress(sqlite3.Error):  # What is committed is safe in the -wal file either way.
            self.query("PRAGMA busy_timeout = 100")
            self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    @staticmethod
    def _uri(path: Path, write: bool) -> str:
        if not write and not path.exists():
            return ":memory:"
        return f"{path.as_uri()}?mode={'rwc' if write else 'ro'}"

    def _connect(self, uri: str) -> sqlite3.Connection:
        opened = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=_BUSY_SECONDS, check_same_thread=False)
        exact_arithmetic.add_functions(opened)
        return opened

    def cancel(self) -> None:
        self._connection.interrupt()

    def is_locked(self) -> bool:
        try:
            with (self._staging / "lock").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False

    def close(self) -> None:
        self._resources.close()
        self._release_sealed_file()

    def check_access(self, readers: str | None) -> None:
        for path in (self._production, self._production.parent, self._staging):
            nearest = next(place for place in (path, *path.parents) if place.exists())
            if not os.access(nearest, os.W_OK):
                raise Failure(f"This user may not write to {nearest}.")

    def _cursor(self, sql: str, parameters: Sequence[object]) -> sqlite3.Cursor:
        self._before_statement()
        return self._connection.execute(sql, _numbered(parameters))

    def _execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._before_statement()
        self._connection.executemany(sql, map(_numbered, rows))

    def _execute(self, sql: str, parameters: Sequence[object]) -> int:
        return self._cursor(sql, parameters).rowcount

    def query(self, sql: str, *parameters: object) -> list[Record]:
        return self._cursor(sql, parameters).fetchall()

    def batches(self, sql: str, *parameters: object, size: int = 10_000) -> Iterator[list[Record]]:
        with self._sorting():
            cursor = HeldCursor(self._cursor(sql, parameters), size)
        self._open_cursors.add(cursor)
        try:
            yield from iter(cursor.next_batch, [])
        finally:
            self._open_cursors.remove(cursor)
            cursor.close()

    def read_plain(self, rows: str, shape: Shape, order: str | None = None) -> Generator["pa.Table", None, None]:
        import pyarrow as pa

        from pipeline.plain_columns import plain_schema, plain_table, table_of
        from pipeline.store.sqlite.bulk_select import select_from_file

        kinds, sql, is_read = shape.columns, self._in_order(rows, shape, order), False
        stored = plain_schema({name: _STORED_AS.get(kind, kind) for name, kind in kinds.items()})
        if self._is_worth_a_process(rows, len(kinds)):
            # That process has a snapshot of its own, which must be of the same version.
            latest = f"SELECT coalesce(max(version), 0) FROM {self.published('_versions')}"
            uri, is_same = self._uri(self._production, write=False), f"({latest}) = {self.value(latest):d}"
            try:
                with closing(select_from_file(uri, sql, stored, only_if=is_same)) as tables:
                    for table in tables:
                        heartbeat()
                        is_read = True
                        yield plain_table(table, kinds)
            except sqlite3.OperationalError:  # A later version may have dropped the table.
                if is_read:
                    raise
        # Arrow would cut off a fraction that an edit by hand has left among integers. It refuses a text.
        values = ", ".join(
            f"iif(typeof({column}) = 'real', 'a fraction', {column})" if kind == "integer" else column
            for column, kind in zip(map(quote, kinds), kinds.values(), strict=True)
        )
        for batch in () if is_read else self.batches(self._in_order(rows, shape, order, values)):
            try:
                table = plain_table(table_of(batch, stored), kinds)
            except pa.ArrowInvalid:  # A decimal of format 1 may be a whole number that no float holds.
                table = table_of([tuple(plain_row(row, kinds).values()) for row in batch], plain_schema(kinds))
            yield table

    def _is_worth_a_process(self, rows: str, columns: int) -> bool:
        """For a large table of production. Only there every value has its column's type."""
        name = split_name(rows)[1]
        if rows != self.published(name) or self.holder("table", rows) != "table":
            return False
        # ADBC would round a decimal of format 1 that no float holds.
        is_of_format_1 = self.query("SELECT 1 FROM pragma_table_info($1, 'main') WHERE type = 'DECIMAL'", name)
        is_large = self.query(f"SELECT 1 FROM {rows} LIMIT 1 OFFSET {_CELLS_WORTH_A_PROCESS // columns}")
        return bool(is_large and not is_of_format_1)

    def _file_of(self, table: str) -> Path:
        return self._production if split_name(table)[0] == "main" else self._journal_file

    def column_names(self, relation: str) -> list[str]:
        with closing(self._cursor(f"SELECT * FROM {relation} AS r LIMIT 0", ())) as cursor:
            columns = [column[0] for column in cursor.description]
        try:
            self._compile_strictly(relation)
        except sqlite3.OperationalError as error:
            if not self.blames_statement(error):
                raise
            raise sqlite3.OperationalError(f"{error}; for text, write single quotes") from None
        return columns

    def with_exact_arithmetic(self, relation: str) -> str:
        if (exact := exact_arithmetic.respelt(relation)) != relation:
            try:
                self._compile_strictly(exact)
            except sqlite3.OperationalError as error:  # Such as calls that are nested past SQLite's limit.
                if not self.blames_statement(error):
                    raise
                return relation
        return exact

    def is_misled_by_floats(self, relation: str) -> bool:
        # One that differs even from itself, as with random(), shows nothing about floats.
        return self._differ(relation, self.with_exact_arithmetic(relation)) and not self._differ(relation, relation)

    def _differ(self, relation: str, other: str) -> bool:
        """In their rows, or in more than the last digits of their floats."""
        columns = [f"c{number}" for number, _ in enumerate(self.column_names(relation))]
        both = f"SELECT 1, * FROM {relation} AS r UNION ALL SELECT -1, * FROM {other} AS r"
        alike = ", ".join(f"iif(typeof({column}) = 'real', 0.5, {column})" for column in columns)
        differs = "".join(f" OR abs(total(side * {c})) > 1e-9 * (1 + total(abs({c} + 0.0)))" for c in columns)
        return self.finds_any(
            f"WITH _both (side, {', '.join(columns)}) AS ({both})"
            f" SELECT 1 FROM _both GROUP BY {alike} HAVING sum(side) <> 0{differs}"
        )

    def offset_of_mistake(self, relation: str) -> int | None:
        def objection(text: str) -> str:
            try:
                self._compile_strictly(text)
            except sqlite3.Error as error:
                return str(error)
            return ""

        return find_mistake(relation, objection)

    def _compile_strictly(self, relation: str) -> None:
        self._cursor(f"EXPLAIN SELECT * FROM {with_strict_names(relation)}", ()).close()

    def _load(self, table: str, rows: "pa.Table") -> None:
        from pipeline.store.sqlite.bulk_insert import insert_into_file

        run = self._run
        assert run is not None, "rows are loaded only into a change set"
        for cursor in list(self._open_cursors):
            cursor.hold(self._staging)
        # SQLite refuses this while a statement or a transaction still uses the file.
        self._close_change_set()
        try:
            insert_into_file(self._uri(self._change_file(run), write=True), split_name(table)[1], rows)
        finally:
            self.open_change_set(run)

    def transaction(self) -> AbstractContextManager[None]:
        return self._between("BEGIN IMMEDIATE" if self.writable else "BEGIN", "COMMIT")

    def savepoint(self) -> AbstractContextManager[None]:
        return self._between("SAVEPOINT step", "RELEASE step")

    @contextmanager
    def _between(self, begin: str, commit: str) -> Iterator[None]:
        self.execute(begin)
        try:
            yield
            self.execute(commit)
        except BaseException:
            self._roll_back()
            raise

    def _roll_back(self) -> None:
        self._connection.rollback()

    def explain(self, error: Exception) -> str:
        text = str(error).partition(" with text ")[0]
        return (
            text if not self.blames_statement(error) or _QUOTES_NO_ROW.match(text) else quoted(text, error_kind(error))
        )

    def blames_statement(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR

    def published(self, name: str) -> str:
        return f"main.{quote(name)}"

    def as_stored_in_view(self, name: str) -> str:
        return quote(name)  # Without `main`, so that analysts can attach the file under any name.

    def staged(self, name: str) -> str:
        return f"stage.{quote(name)}"

    def journal(self, name: str) -> str:
        return f"journal.{quote(name)}"

    def shown_name(self, name: str) -> str:
        schema, bare = split_name(name)
        return f"{bare} in " + (f"prod/{self.dataset}.db" if schema == "main" else f"staging/{self.dataset}/runs.db")

    def holder(self, kind: str, name: str) -> str | None:
        schema, bare = split_name(name)
        # Triggers have names of their own, and all other kinds share theirs.
        sql = f"SELECT type FROM {schema}.sqlite_master WHERE name = $1 COLLATE NOCASE AND (type = 'trigger') = $2"
        found: str | None = self.value(sql, bare, kind == "trigger")
        return found

    def _change_file(self, run: int | None) -> Path:
        return self._staging / f"run-{run}.db"

    def change_sets(self) -> list[int]:
        numbers = (path.stem.removeprefix("run-") for path in self._staging.glob("run-*.db"))
        return sorted(int(number) for number in numbers if number.isdigit())

    def open_change_set(self, run: int) -> None:
        self._close_change_set()
        self.execute("ATTACH $1 AS stage", self._uri(self._change_file(run), self.writable))
        self._run = run
        if self.writable:
            # A change set that a crash damages fails its seal, and the next run makes a new one.
            self.query("PRAGMA stage.page_size = 32768")
            self.query("PRAGMA stage.cache_size = -32768")
            self.query("PRAGMA stage.journal_mode = OFF")
            self.query("PRAGMA stage.synchronous = OFF")

    def _close_change_set(self) -> None:
        if self._run is not None:
            self.execute("DETACH stage")
            self._run = None
            self._release_sealed_file()

    def drop_change_set(self, run: int) -> None:
        if run == self._run:
            self._close_change_set()
        self._change_file(run).with_suffix(".reviewed").unlink(missing_ok=True)
        self._change_file(run).unlink(missing_ok=True)

    def mark_reviewed(self, run: int) -> None:
        with suppress(OSError):
            self._change_file(run).with_suffix(".reviewed").touch()

    def reviewed_change_sets(self) -> list[int]:
        return [run for run in self.change_sets() if self._change_file(run).with_suffix(".reviewed").exists()]

    def keep_file(self, name: str, path: Path) -> None:
        (self._staging / "saved").mkdir(exist_ok=True)
        shutil.copyfile(path, self._staging / "saved" / name)

    def sync_kept_files(self, names: Iterable[str]) -> None:
        folder = self._staging / "saved"
        with ThreadPoolExecutor(_SYNCED_AT_ONCE) as threads:
            list(threads.map(sync_to_disk, [*(folder / name for name in names), folder]))

    def kept_file(self, name: str) -> AbstractContextManager[Path]:
        return nullcontext(self._staging / "saved" / name)

    def kept_files(self) -> list[str]:
        return [path.name for path in self._staging.glob("saved/*")]

    def drop_kept_files(self, names: Iterable[str]) -> None:
        for name in names:
            (self._staging / "saved" / name).unlink()

    def create_staged(self, name: str, definition: str) -> None:
        self.execute(f"CREATE TABLE {self.staged(name)} ({definition})")

    def unrecorded_change_tables(self) -> list[str]:
        return []  # Each change set is a file of its own.

    def seal(self) -> str:
        # Closing any handle on the file would cancel SQLite's lock on it, so this one stays open.
        self._sealed_file = self._sealed_file or self._change_file(self._run).open("rb", buffering=0)
        self._sealed_file.seek(0)
        return hashlib.file_digest(self._sealed_file, "sha256").hexdigest()

    def _release_sealed_file(self) -> None:
        if self._sealed_file:
            self._sealed_file.close()
            self._sealed_file = None

    def expectation_connection(self) -> dict[str, Any]:
        connect = partial(_reader, self._uri(self._production, False), self._uri(self._change_file(self._run), False))
        return {
            "type": "sqlite",
            "times_have_offsets": False,
            "connection_string": "sqlite://",
            "kwargs": {"creator": connect},
        }

    def create_index(self, table: str, columns: Sequence[str], *, unique: bool = False) -> None:
        with self._sorting():
            super().create_index(table, columns, unique=unique)

    @contextmanager
    def _sorting(self) -> Iterator[None]:
        """Each thread sorts portions as large as production's cache. Small ones save memory, and share the work."""
        usual = self.value("PRAGMA main.cache_size")
        self.query(f"PRAGMA main.cache_size = -{_SORTED_AT_ONCE_KB}")
        try:
            yield
        finally:
            self._connection.execute(f"PRAGMA main.cache_size = {usual}")

    def analyze(self, table: str, columns: Sequence[str] = ()) -> None:
        # Not production: statistics taken while a table is small would have SQLite scan it once it is large.
        if table.startswith("stage."):
            self.execute(f"ANALYZE {table}")

    def compact(self, unconcerned: Sequence[str]) -> None:
        for schema in ("main", "journal"):
            self.execute(f"VACUUM {schema}")
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise Failure("An open query keeps old pages of the database file alive until a run after it has ended.")


def sync_to_disk(path: Path) -> None:
    """A file's content, or a folder's names."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _reader(production: str, change_set: str) -> sqlite3.Connection:
    connection = sqlite3.connect(production, uri=True, timeout=_BUSY_SECONDS)
    on_stall(connection.interrupt)
    connection.execute("ATTACH ? AS stage", (change_set,))
    return connection


def _numbered(parameters: Sequence[object]) -> dict[str, object]:
    return {str(number): value for number, value in enumerate(parameters, 1)}
