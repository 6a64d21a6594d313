"""What each engine needs in order to be read as a source: exactly, read-only, and without waiting for ever."""

import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from pipeline.errors import Failure
from pipeline.store.source.source_databases import (
    Copied,
    Form,
    Layout,
    Reference,
    SourceColumn,
    SourceDatabase,
    SourceTable,
    in_schema,
)
from pipeline.values import ColumnType


def _milliseconds(timeout: timedelta) -> int:
    return min(max(1, math.ceil(timeout.total_seconds() * 1000)), 2**31 - 1)  # To most engines, 0 means no limit.


@contextmanager
def _as_sqlalchemy_errors(kind: type[Exception]) -> Iterator[None]:
    """Around a direct use of the driver."""
    try:
        yield
    except kind as error:
        raise sa.exc.DBAPIError(None, None, error) from error


class SqliteSource(SourceDatabase):
    @classmethod
    def _engine(cls, url: sa.URL, file: Path | None, timeout: timedelta) -> sa.Engine:
        assert file
        uri, seconds = f"{file.as_uri()}?mode=ro", _milliseconds(timeout) / 1000
        return sa.create_engine(
            "sqlite://", poolclass=sa.NullPool, creator=lambda: sqlite3.connect(uri, uri=True, timeout=seconds)
        )

    @staticmethod
    def _is_lock_timeout(error: BaseException) -> bool:
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY

    def _begin(self, timeout: timedelta) -> None:
        self.connection.exec_driver_sql("BEGIN")  # The driver begins no transaction for reads.

    def _exactly(self, column: sa.ColumnElement[Any], declared: Any) -> tuple[sa.ColumnElement[Any], Form]:
        return column, "plain" if isinstance(declared, sa.LargeBinary) else "encoded"

    def references(self, name: str) -> list[Reference]:
        """A reference may spell its table in any case, and leave out the columns."""
        tables, found = {table.lower(): table for table in self.layout().tables}, []
        for key in super().references(name):
            if table := tables.get(key.table.lower()):
                key = replace(key, table=table, parent_columns=key.parent_columns or self.primary_key(table))
            found.append(key)
        return found

    def fetch_columns(self, table: SourceTable, query: sa.Select[Any], size: int) -> Iterator[Iterable[Any]]:
        from pipeline.store.source.source_scan import can_scan, scan

        driver: Any = self.connection.connection.driver_connection
        with self.attempt(), _as_sqlalchemy_errors(sqlite3.Error):
            if query is table.rows and can_scan(driver, table.name):
                yield from scan(driver, table, size)
            else:
                yield from super().fetch_columns(table, query, size)

    def fetch(self, query: sa.Select[Any], size: int) -> Iterator[Sequence[Sequence[Any]]]:
        from pipeline.store.source.source_scan import text_as_bytes

        driver: Any = self.connection.connection.driver_connection
        with self.connection.execute(query) as result:
            while True:
                with text_as_bytes(driver):
                    rows = result.cursor.fetchmany(size)
                if not rows:
                    return
                yield rows


class PostgresSource(SourceDatabase):
    # The types whose values are the same from COPY as from the driver.
    _COPIED: dict[str, ColumnType] = {
        **dict.fromkeys(("text", "varchar", "bpchar", "name", "numeric", "uuid", "json", "jsonb", "interval"), "text"),
        **dict.fromkeys(("int2", "int4", "int8"), "integer"),
        **dict.fromkeys(("float4", "float8"), "float"),
        "bool": "boolean",
        "date": "date",
        "timestamp": "local_timestamp",
        "timestamptz": "timestamp",
    }
    # Partitions are heirs too.
    _HEIRS = """
        WITH tables AS (
            SELECT c.oid,
                CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname || '.' END || c.relname AS name,
                (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS width
            FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
            WHERE c.relkind IN ('r', 'p', 'f')
        )
        SELECT parent.name, heir.name, heir.width > parent.width OR count(*) OVER (PARTITION BY heir.oid) > 1
        FROM pg_inherits JOIN tables AS parent ON parent.oid = inhparent JOIN tables AS heir ON heir.oid = inhrelid
        ORDER BY 2
    """

    @staticmethod
    def _is_lock_timeout(error: BaseException) -> bool:
        return getattr(error, "sqlstate", None) == "55P03"

    def _isolation(self) -> str:
        return "REPEATABLE READ"

    def _begin(self, timeout: timedelta) -> None:
        self.connection.execution_options(postgresql_readonly=True)
        # The server's own habits could round floats, and write times in a form that the driver cannot read.
        habits = ("TimeZone = 'UTC'", "DateStyle = ISO", "extra_float_digits = 3")
        for setting in (*habits, f"lock_timeout = {_milliseconds(timeout)}"):
            self.connection.exec_driver_sql(f"SET {setting}")
        self._load_exactly()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        # Without a savepoint, one error would end the transaction.
        with super().attempt(), self.connection.begin_nested():
            yield

    def _load_exactly(self) -> None:
        import psycopg
        from psycopg.adapt import Loader
        from psycopg.types.string import TextLoader

        if not isinstance(driver := self.connection.connection.driver_connection, psycopg.Connection):
            return

        class TimeOrText(Loader):
            """Python has no infinity, 44 BC or 24:00. As text they reach the cast, which sets their row aside."""

            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                usual: Any = psycopg.adapters.get_loader(oid, self.format)
                self._load = usual(oid, context).load

            def load(self, data: Any) -> Any:
                try:
                    return self._load(data)
                except psycopg.DataError:
                    return bytes(data).decode()

        for name in ("date", "time", "timetz", "timestamp", "timestamptz"):
            driver.adapters.register_loader(name, TimeOrText)
        # Parsing would take JSON's numbers through floats, and an interval's months through days.
        for name in ("json", "jsonb", "interval"):
            driver.adapters.register_loader(name, TextLoader)

    def copy(self, query: sa.Select[Any], size: int) -> Copied | None:
        import psycopg

        from pipeline.store.copied_rows import copied_rows

        driver = self.connection.connection.driver_connection
        if not isinstance(driver, psycopg.Connection) or driver.info.encoding != "utf-8":
            return None
        with self.attempt(), self.connection.execute(query.where(sa.false())) as result:
            codes: list[Any] = [column[1] for column in result.cursor.description or ()]
        # The driver leaves a type that it does not know, such as an enum, as text.
        names = [known.name if (known := driver.adapters.types.get(code)) else "text" for code in codes]
        arrays = {known.array_oid for known in driver.adapters.types}
        if not codes or arrays.intersection(codes) or not self._COPIED.keys() >= set(names):
            return None
        compiled = query.compile(self.connection)
        select = psycopg.ClientCursor(driver).mogrify(str(compiled), compiled.params)

        def batches() -> Iterator[bytes]:
            statement = f"COPY ({select}) TO STDOUT (FORMAT csv)".encode()
            with self.attempt(), _as_sqlalchemy_errors(psycopg.Error), driver.cursor().copy(statement) as copy:
                rows = copied_rows(copy)
                yield from iter(lambda: b"".join(islice(rows, size)), b"")

        return Copied([self._COPIED[name] for name in names], batches())

    def layout(self, schema: str | None = None) -> Layout:
        """A parent stands for its heirs, unless one has more columns or parents. Then each has its own rows."""
        heirs: dict[str, list[str]] = defaultdict(list)
        distinct = set()
        for parent, heir, differs in self.connection.exec_driver_sql(self._HEIRS):
            heirs[parent].append(heir)
            if differs:
                distinct.add(heir)

        def descendants(table: str) -> set[str]:
            return {found for heir in heirs[table] for found in (heir, *descendants(heir))}

        listed, only = super().layout(schema).tables, []
        inheriting = set().union(*map(descendants, listed))
        tables = [table for table in listed if table not in inheriting]
        for table in tables:  # It grows meanwhile.
            if descendants(table) & distinct:
                only.append(table)
                tables += [heir for heir in heirs[table] if heir not in tables]
        return Layout(tables, only)

    def views(self, schema: str | None = None) -> list[str]:
        stored = self._inspector.get_materialized_view_names(schema)
        return [*super().views(schema), *in_schema(schema, stored)]


class MariadbSource(SourceDatabase):
    """MySQL too."""

    @staticmethod
    def _is_lock_timeout(error: BaseException) -> bool:
        return error.args[:1] == (1205,)

    def _isolation(self) -> str:
        return "REPEATABLE READ"

    def _begin(self, timeout: timedelta) -> None:
        seconds = math.ceil(_milliseconds(timeout) / 1000)
        # A server may be set to cut every answer short without a word.
        self.connection.exec_driver_sql(
            f"SET time_zone = '+00:00', sql_select_limit = {2**64 - 1}, lock_wait_timeout = {seconds}"
        )
        self.connection.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    def _exactly(self, column: sa.ColumnElement[Any], declared: Any) -> tuple[sa.ColumnElement[Any], Form]:
        from sqlalchemy.dialects import mysql

        # Drivers make a TIME a number of days, and some make a date of zeros null.
        text = sa.cast(column, sa.CHAR)
        match declared:
            case mysql.BIT():
                return sa.cast(column, mysql.INTEGER(unsigned=True)), "plain"
            case mysql.FLOAT():  # The server would write only six digits.
                return column.op("+")(sa.literal_column("0e0")), "widened"
            case mysql.TIMESTAMP():
                return sa.func.concat(sa.func.replace(text, " ", "T"), "+00:00"), "plain"
            case sa.DateTime() | sa.Date() | sa.Time():
                return sa.func.replace(text, " ", "T"), "plain"
        return super()._exactly(column, declared)

    def _is_local_time(self, declared: Any) -> bool:
        return super()._is_local_time(declared) and not isinstance(declared, sa.TIMESTAMP)


class DuckdbSource(SourceDatabase):
    """Its SQLAlchemy dialect asks for catalogues that only Postgres has, so its own are read."""

    _FAMILIES = {
        "boolean": "BOOLEAN",
        "integer": r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)",
        "float": "FLOAT|DOUBLE",
        "decimal": r"DECIMAL\([0-9, ]+\)",
        "timestamp": r"TIMESTAMP[A-Z_ ]*",
        "date": "DATE",
        "json": r"JSON|.*\]|(STRUCT|MAP)\(.*",
        "text": r"VARCHAR|ENUM\(.*",
        "binary": "BLOB",
    }

    @classmethod
    def _engine(cls, url: sa.URL, file: Path | None, timeout: timedelta) -> sa.Engine:
        if not file:
            return super()._engine(url, file, timeout)
        options = {"read_only": True, "config": {"autoinstall_known_extensions": False}}
        return sa.create_engine(url.set(database=str(file)), poolclass=sa.NullPool, connect_args=options)

    def _begin(self, timeout: timedelta) -> None:
        self.connection.exec_driver_sql("SET TimeZone = 'UTC'")

    def _listed(self, kind: str, schema: str | None, relation: str = "=") -> list[str]:
        query = sa.text(
            f"SELECT {kind}_name FROM duckdb_{kind}s() WHERE database_name = current_database() AND NOT internal"
            f" AND schema_name {relation} coalesce(:schema, current_schema()) ORDER BY 1"
        )
        return in_schema(schema, list(self.connection.execute(query, {"schema": schema}).scalars()))

    def schemas(self) -> list[str]:
        return self._listed("schema", None, "<>")

    def _tables(self, schema: str | None = None) -> list[str]:
        return self._listed("table", schema)

    def views(self, schema: str | None = None) -> list[str]:
        return self._listed("view", schema)

    def _catalogue(self, fields: str, function: str, table: str, schema: str | None) -> Sequence[Any]:
        query = sa.text(
            f"SELECT {fields} FROM {function}() WHERE database_name = current_database()"
            " AND schema_name = coalesce(:schema, current_schema()) AND table_name = :table"
        )
        return self.connection.execute(query, {"schema": schema, "table": table}).all()

    def _columns(self, table: str, schema: str | None) -> dict[str, SourceColumn]:
        columns = {}
        found = self._catalogue("column_index, column_name, data_type, is_nullable", "duckdb_columns", table, schema)
        for _, name, declared, nullable in sorted(found):
            family = next((f for f, pattern in self._FAMILIES.items() if re.fullmatch(pattern, declared)), "other")
            stored: sa.ColumnElement[Any] = sa.column(sa.quoted_name(name, quote=True))
            # The driver makes infinity the year 9999, a month 30 days, and a FLOAT's 1.1 into 1.100000023841858.
            text = sa.cast(sa.func.to_json(stored) if family == "json" else stored, sa.VARCHAR)
            selected, is_local = (
                stored if family == "binary" else text,
                family == "timestamp" and "ZONE" not in declared,
            )
            columns[name] = SourceColumn(family, nullable, stored, selected, is_local_time=is_local)
        return columns

    def _constraints(self, name: str, kind: str) -> list[Reference]:
        fields = "constraint_type, constraint_column_names, referenced_table, referenced_column_names"
        found = self._catalogue(fields, "duckdb_constraints", *self._locate(name))
        return [Reference(*parts) for its_kind, *parts in found if its_kind == kind]

    def primary_key(self, name: str) -> list[str]:
        return next((key.columns for key in self._constraints(name, "PRIMARY KEY")), [])

    def references(self, name: str) -> list[Reference]:
        return self._constraints(name, "FOREIGN KEY")


class SqlServerSource(SourceDatabase):
    def _isolation(self) -> str:
        allowed = "SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()"
        state = self.connection.exec_driver_sql(allowed).scalar()
        self.connection.rollback()  # The level cannot change within a transaction.
        if state != 1:
            raise Failure(
                "it does not allow SNAPSHOT isolation, and any other level blocks its writers or can miss rows."
                " Have its owner run ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON,"
                " or accept another level with the source's setting isolation"
            )
        return "SNAPSHOT"

    def _begin(self, timeout: timedelta) -> None:
        self.connection.exec_driver_sql(f"SET LOCK_TIMEOUT {_milliseconds(timeout)}")


class OracleSource(SourceDatabase):
    def _isolation(self) -> str:
        return "SERIALIZABLE"  # Its name for a snapshot.


_DIALECTS: dict[str, type[SourceDatabase]] = {
    "sqlite": SqliteSource,
    "postgresql": PostgresSource,
    "mariadb": MariadbSource,
    "mysql": MariadbSource,
    "duckdb": DuckdbSource,
    "mssql": SqlServerSource,
    "oracle": OracleSource,
}


def dialect_of(url: sa.URL) -> type[SourceDatabase]:
    return _DIALECTS.get(url.get_backend_name(), SourceDatabase)
