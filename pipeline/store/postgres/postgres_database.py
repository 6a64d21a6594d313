"""The Postgres store: production in schema NAME, change sets and run records in NAME_staging."""

import itertools
import re
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from pipeline import secrets
from pipeline.errors import Advice, Busy, Failure, Invalid
from pipeline.quoting import error_kind, quoted
from pipeline.store.copied_rows import copied_rows
from pipeline.store.database import Record
from pipeline.store.ownership import INVENTORY, split_name
from pipeline.store.postgres.masked_schema import MaskedSchema
from pipeline.store.postgres.postgres_tripwire import PostgresTripwire
from pipeline.store.postgres.table_rewrite import rewrite_tables
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import names, quote
from pipeline.values import ColumnType, digest
from pipeline.watchdog import heartbeat, on_stall

if TYPE_CHECKING:
    import pyarrow as pa

_SESSION = {
    "TimeZone": "UTC",
    "DateStyle": "ISO, YMD",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": "read committed",
    # New readers queue behind DDL that waits for an analyst's open transaction, so it must give up soon.
    "lock_timeout": "3s",
    # With these the server notices a run that died, even in mid-statement, and releases its lock.
    "client_connection_check_interval": "200ms",
    "tcp_keepalives_idle": "60",
    "tcp_keepalives_interval": "10",
    "jit": "off",
    # Rough statistics are enough to plan a run, and autovacuum takes finer ones of production later.
    "default_statistics_target": "20",
    "work_mem": "64MB",
}
# Long enough for the server to notice that the last holder of the lock was killed.
_LEAST_WAIT_SECONDS = 0.7
_PART_BYTES = 8 << 20
_ROWS_PER_PART = 10_000


class Postgres(MaskedSchema, PostgresTripwire):
    NAME = "Postgres"
    ERRORS = psycopg.Error

    def __init__(self, url: str, dataset: str, *, write: bool, wait: float) -> None:
        self.dataset = dataset
        self.writable = write
        self._staging = f"{dataset}_staging"
        self._lock_key = int(digest("lockgate", dataset)[:15], 16)
        self._run: int | None = None
        self._cursor_numbers = itertools.count()
        self._parameters = _parse(url)
        try:
            self._connection = connect(self._parameters)
        except psycopg.Error as error:
            raise Failure(
                f"Postgres cannot be reached: {self.explain(error)}",
                Advice.retrying("Check the database URL, and that the server is up."),
            ) from error
        try:
            self._set_up(write, wait)
        except BaseException as error:
            self.close()
            if isinstance(error, psycopg.Error):
                raise Failure(f"The database reported: {self.explain(error)}.") from error
            raise

    def _set_up(self, write: bool, wait: float) -> None:
        self._connection.cursor_factory = psycopg.RawCursor
        self._connection.server_cursor_factory = psycopg.RawServerCursor
        for name in ("json", "jsonb"):
            self._connection.adapters.register_loader(name, TextLoader)
        if write:
            self._begin(wait)
        else:
            self._connection.read_only = True
            self._connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ

    def _begin(self, wait: float) -> None:
        """Take the lock."""
        try:
            with self.transaction():
                self.execute(f"SET LOCAL lock_timeout = {int(max(wait, _LEAST_WAIT_SECONDS) * 1000)}")
                self.query("SELECT pg_advisory_lock($1)", self._lock_key)
        except psycopg.errors.LockNotAvailable:
            raise Busy(f"Another run of {self.dataset} is under way.") from None

    def close(self) -> None:
        self._connection.close()

    def cancel(self) -> None:
        self._connection.cancel_safe()

    def is_locked(self) -> bool:
        return self.finds_any(
            "SELECT 1 FROM pg_locks JOIN pg_database AS d ON d.oid = database WHERE locktype = 'advisory'"
            " AND granted AND datname = current_database() AND CAST(classid AS bigint) = $1"
            " AND CAST(objid AS bigint) = $2",
            *divmod(self._lock_key, 2**32),
        )

    def check_access(self, readers: str | None) -> None:
        for schema in (self.dataset, self._staging):
            allowed = (
                "coalesce(has_schema_privilege(to_regnamespace($1), 'CREATE'),"
                " has_database_privilege(current_database(), 'CREATE'))"
            )
            if not self.value(f"SELECT {allowed}", quote(schema)):
                raise Failure(
                    f"The role may not create the schema {schema}, or tables in it.", "Grant it CREATE on the database."
                )
        if readers:
            self.require_role(readers)

    def _execute(self, sql: str, parameters: Sequence[object]) -> int:
        self._before_statement()
        return self._connection.execute(sql, parameters).rowcount

    def _execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._before_statement()
        self._connection.cursor().executemany(sql, rows)

    def query(self, sql: str, *parameters: object) -> list[Record]:
        self._before_statement()
        return self._connection.execute(sql, parameters).fetchall()

    def batches(self, sql: str, *parameters: object, size: int = 10_000) -> Iterator[list[Record]]:
        self._before_statement()
        outside = self._connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        with self._connection.cursor(f"batches_{next(self._cursor_numbers)}", withhold=outside) as cursor:
            cursor.execute(sql, parameters)
            while rows := cursor.fetchmany(size):
                heartbeat()
                yield rows

    def read_plain(self, rows: str, shape: Shape, order: str | None = None) -> Generator["pa.Table", None, None]:
        import pyarrow as pa
        import pyarrow.csv

        from pipeline.plain_columns import plain_schema, plain_table

        conversion = pyarrow.csv.ConvertOptions(
            column_types=plain_schema(shape.columns),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        )
        parsing = pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
        statement = f"COPY ({self._in_order(rows, shape, order)}) TO STDOUT (FORMAT csv, HEADER)"
        self._before_statement()
        with self._connection.cursor().copy(statement) as copy:
            lines = copied_rows(copy)
            header = next(lines)
            while part := list(itertools.islice(lines, _ROWS_PER_PART)):
                heartbeat()
                text = pa.py_buffer(b"".join([header, *part]))
                stored = pyarrow.csv.read_csv(text, pyarrow.csv.ReadOptions(block_size=len(text)), parsing, conversion)
                yield plain_table(stored, shape.columns)

    def _described(self, relation: str) -> list[psycopg.Column]:
        self._before_statement()
        return self._connection.execute(f"SELECT * FROM {relation} AS r LIMIT 0").description or []

    def column_names(self, relation: str) -> list[str]:
        return [column.name for column in self._described(relation)]

    def offset_of_mistake(self, relation: str) -> int | None:
        try:
            with self.savepoint():
                self._described(relation)
        except psycopg.Error as error:
            if position := error.diag.statement_position:
                return int(position) - len("SELECT * FROM ") - 1
        return None

    def certain_types(self, relation: str) -> dict[str, ColumnType]:
        kinds = {self._connection.adapters.types[name].oid: kind for kind, name in self.TYPES.items()}
        return {c.name: kinds[c.type_code] for c in self._described(relation) if c.type_code in kinds}

    def _load(self, table: str, rows: "pa.Table") -> None:
        from pipeline.store.postgres.binary_copy import encoded

        types, columns = self.certain_types(table), rows.column_names
        with self._connection.cursor().copy(f"COPY {table} ({names(columns)}) FROM STDIN (FORMAT binary)") as copy:
            for part in encoded(rows, [types[name] for name in columns]):
                copy.write(part)

    def transaction(self) -> AbstractContextManager[Any]:
        self._before_statement()
        return self._connection.transaction()

    def savepoint(self) -> AbstractContextManager[Any]:
        return self.transaction()

    @contextmanager
    def only_reading(self) -> Iterator[None]:
        with self.transaction():
            self.execute("SET TRANSACTION READ ONLY")
            yield

    @contextmanager
    def joining_in_bulk(self, *, in_order: bool) -> Iterator[None]:
        # Statistics that are older than a version take its rows for one, so the way to join is not left to them.
        # A merge join can stop early, but each of its workers sorts a whole side, where those of a hash join share it.
        unwanted = "hashjoin" if in_order else "mergejoin"
        self.execute(f"SET LOCAL enable_nestloop = off; SET LOCAL enable_{unwanted} = off")
        yield
        self.execute(f"SET LOCAL enable_nestloop = on; SET LOCAL enable_{unwanted} = on")

    def explain(self, error: Exception) -> str:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return "an open transaction of someone else holds a lock on what must change. End it, and try again"
        primary = getattr(error, "diag", None) and error.diag.message_primary  # type: ignore[attr-defined]
        text = str(primary or error).strip().splitlines()[0]
        if _quotes_no_row(error):
            return text
        text = re.sub(r'"[^"]*"', "a value", text) if isinstance(error, psycopg.DataError) else text
        return quoted(text, error_kind(error))

    def blames_statement(self, error: Exception) -> bool:
        faults = psycopg.ProgrammingError | psycopg.DataError | psycopg.NotSupportedError
        return isinstance(error, faults | psycopg.errors.ReadOnlySqlTransaction)

    def published(self, name: str) -> str:
        return f"{quote(self.dataset)}.{quote(name)}"

    def as_stored_in_view(self, name: str) -> str:
        return self.published(name)

    def staged(self, name: str) -> str:
        return self.journal(f"r{self._run}_{name}")

    def journal(self, name: str) -> str:
        return f"{quote(self._staging)}.{quote(name)}"

    def shown_name(self, name: str) -> str:
        schema, bare = split_name(name)
        return f"{schema[1:-1]}.{bare}"

    def _staged_tables(self, run: object) -> list[tuple[str, int]]:
        if not self.exists(inventory := Postgres.journal(self, INVENTORY)):
            return []
        return self.query(
            f"SELECT relname, c.oid FROM {inventory} AS i JOIN pg_class AS c ON relname = CAST(i.name AS name)"
            " WHERE relnamespace = to_regnamespace($1) AND relkind = 'r' AND i.name ~ $2 ORDER BY relname",
            quote(self._staging),
            f"^r{run}_",
        )

    def change_sets(self) -> list[int]:
        return sorted({int(name.partition("_")[0][1:]) for name, _ in self._staged_tables("[0-9]+")})

    def open_change_set(self, run: int) -> None:
        self._run = run

    def drop_change_set(self, run: int) -> None:
        if tables := [self.journal(name) for name, _ in self._staged_tables(run)]:
            # If someone is reading it, a later run drops it.
            with suppress(psycopg.errors.LockNotAvailable), self.transaction():
                self.execute(f"DROP TABLE {', '.join(tables)}")
                self.execute(f"DELETE FROM {self.journal(INVENTORY)} WHERE name ~ $1", f"^r{run}_")

    def mark_reviewed(self, run: int) -> None:
        # A comment goes with its table. Outside a transaction, even this connection may write.
        with suppress(psycopg.Error):
            self.execute(f"COMMENT ON TABLE {self.journal(f'r{run}_manifest')} IS 'reviewed'")

    def reviewed_change_sets(self) -> list[int]:
        return [run for run in self.change_sets() if self._comment_on(self.journal(f"r{run}_manifest"))]

    def keep_file(self, name: str, path: Path) -> None:
        if not self.inventory.owns("table", table := self.journal("saved_files")):
            with self.transaction():
                self.create_plain_table(table, {"name": "text", "part": "integer"}, "name, part")
                # Packing it would take longer than loading it.
                self.execute(f"ALTER TABLE {table} ADD content bytea, ALTER content SET STORAGE EXTERNAL")
        with path.open("rb") as file:
            parts = iter(lambda: file.read(_PART_BYTES), b"")
            for number, part in enumerate(itertools.chain([b""], parts)):
                self.execute(f"INSERT INTO {table} VALUES ($1, $2, $3)", name, number, part)

    @contextmanager
    def kept_file(self, name: str) -> Iterator[Path]:
        sql = f"SELECT content FROM {self.journal('saved_files')} WHERE name = $1 ORDER BY part"
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(part for ((part,),) in self.batches(sql, name, size=1))
            file.flush()
            yield Path(file.name)

    def kept_files(self) -> list[str]:
        if not self.inventory.owns("table", table := self.journal("saved_files")):
            return []
        return [name for (name,) in self.query(f"SELECT name FROM {table} WHERE part = 0")]

    def drop_kept_files(self, names: Iterable[str]) -> None:
        self.execute(f"DELETE FROM {self.journal('saved_files')} WHERE name = ANY($1)", list(names))

    def create_staged(self, name: str, definition: str) -> None:
        # A crash of the server empties an unlogged table. It then fails its seal, and the next run makes a new one.
        table = self.staged(name)
        with self.transaction():
            statement = f"CREATE UNLOGGED TABLE {table} ({definition}) WITH (autovacuum_enabled = off)"
            self.inventory.create("table", table, statement)

    def unrecorded_change_tables(self) -> list[str]:
        found = self.query(
            "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relname ~ '^r[0-9]+_'"
            " AND relpersistence = 'u' AND reloptions = '{autovacuum_enabled=off}' AND pg_has_role(relowner, 'USAGE')",
            quote(self._staging),
        )
        return [self.journal(name) for (name,) in found]

    def seal(self) -> str:
        parts = []
        with self.transaction():
            for name, identity in self._staged_tables(self._run):
                table = self.journal(name)
                self.execute(f"LOCK TABLE {table} IN SHARE MODE")
                # Any write gives a row a newer xmin, and summing those is far cheaper than hashing the rows.
                rows = self.query(
                    "SELECT CAST(coalesce(sum(n), 0) AS bigint), sum(n * CAST(CAST(writer AS text) AS numeric))"
                    f" FROM (SELECT xmin AS writer, count(*) AS n FROM {table} GROUP BY xmin) AS w"
                )
                columns = self.query(
                    "SELECT attname, atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 ORDER BY attnum",
                    identity,
                )
                parts.append((name, identity, rows, columns))
        return digest(parts)

    def expectation_connection(self) -> dict[str, Any]:
        connect = partial(_reader, self._parameters)
        # The URL only picks the dialect, so Great Expectations never sees the password.
        url = "postgresql+psycopg://candidate@localhost/candidate"
        return {
            "type": "postgres",
            "times_have_offsets": True,
            "connection_string": url,
            "kwargs": {"creator": connect},
        }

    def analyze(self, table: str, columns: Sequence[str] = ()) -> None:
        self.execute(f"ANALYZE {table} ({names(columns)})" if columns else f"ANALYZE {table}")

    def compact(self, unconcerned: Sequence[str]) -> None:
        published = [name for name in self.inventory.names(self.published, "table") if name not in unconcerned]
        journal = self.inventory.names(self.journal, "table")
        rewrite_tables(self, [*map(self.published, published), *map(self.journal, journal)])


def _quotes_no_row(error: Exception) -> bool:
    """It is about the connection, the server, a right, a constraint's name, or a place in the statement."""
    is_of_statement = isinstance(error, psycopg.Error) and error.diag.statement_position
    kinds = psycopg.OperationalError | psycopg.IntegrityError | psycopg.errors.InsufficientPrivilege
    return bool(is_of_statement) or isinstance(error, kinds) or (getattr(error, "sqlstate", "") or "").startswith("2B")


def connect(parameters: dict[str, Any]) -> psycopg.Connection[Record]:
    connection = psycopg.connect(**parameters, autocommit=True, prepare_threshold=None)
    for name, value in _SESSION.items():
        with suppress(psycopg.errors.InvalidParameterValue):  # Not every platform can check its clients.
            connection.execute("SELECT set_config(%s, %s, false)", (name, value))
    return connection


def _reader(parameters: dict[str, Any]) -> psycopg.Connection[Record]:
    connection = connect(parameters)
    on_stall(connection.cancel_safe)
    connection.autocommit, connection.read_only = False, True
    return connection


def _parse(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(re.sub(r"^postgresql\+\w+:", "postgresql:", url))
    except psycopg.Error:
        # The driver's message would quote the URL.
        raise Invalid(
            "The database URL is malformed.", "Percent-encode any special character in its password."
        ) from None
    secrets.remember(str(given.get("password") or ""))
    return {"connect_timeout": 10, "application_name": "lockgate"} | given | {"client_encoding": "UTF8"}
