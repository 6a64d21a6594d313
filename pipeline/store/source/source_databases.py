"""Reading somebody else's database on one snapshot, in standard SQL. `source_dialects` has each engine's ways."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import sqlalchemy as sa

from pipeline.errors import Failure
from pipeline.values import ColumnType
from pipeline.watchdog import on_stall
from pipeline.wording import duration

# How a column's values come from the driver: text that may be bytes, floats of four bytes widened to eight, or as is.
Form = Literal["encoded", "widened", "plain"]

_SYSTEM_SCHEMAS = ("information_schema", "performance_schema", "mysql", "sys", "guest")
_TYPE_FAMILIES: dict[str, Any] = {
    "boolean": sa.Boolean,
    "integer": sa.Integer,
    "float": sa.Float,
    "decimal": sa.Numeric,
    "timestamp": sa.DateTime,
    "date": sa.Date,
    "json": sa.JSON,
    "text": sa.String,
    "binary": sa.LargeBinary,
}


@dataclass(frozen=True)
class SourceColumn:
    # VARCHAR(40) becoming TEXT is no drift, so only the type's family is kept.
    family: str
    nullable: bool
    # The column itself, to compare and sort by, and what to select in order to get all of its value.
    stored: sa.ColumnElement[Any]
    selected: sa.ColumnElement[Any]
    form: Form = "plain"
    is_local_time: bool = False


@dataclass(frozen=True)
class SourceTable:
    columns: dict[str, SourceColumn]
    rows: sa.Select[Any]
    # Empty for a table outside the default schema.
    name: str = ""


@dataclass(frozen=True)
class Reference:
    columns: list[str]
    table: str
    parent_columns: list[str]


@dataclass(frozen=True)
class Layout:
    """The tables that hold each of a database's rows once, if those under `only` are read without their heirs."""

    tables: list[str]
    only: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Copied:
    kinds: list[ColumnType]
    # Each has whole rows, as CSV.
    batches: Iterator[bytes]


def in_schema(schema: str | None, names: list[str]) -> list[str]:
    return [f"{schema}.{name}" if schema else name for name in names]


class SourceDatabase:
    """An engine that has no class of its own is read in one transaction, at its own default level of isolation."""

    def __init__(self, connection: sa.Connection, timeout: timedelta) -> None:
        self.connection = connection
        self._timeout = timeout

    @classmethod
    @contextmanager
    def snapshot(cls, url: sa.URL, file: Path | None, timeout: timedelta, isolation: str | None) -> Iterator[Self]:
        with cls._engine(url, file, timeout).connect() as connection:
            # Drivers name it differently, and some have no way to end a statement.
            for name in ("interrupt", "cancel"):
                if cancel := getattr(connection.connection.driver_connection, name, None):
                    on_stall(cancel)
            database = cls(connection, timeout)
            if level := isolation or database._isolation():
                connection.execution_options(isolation_level=level)
            database._begin(timeout)
            yield database

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Around some queries. If one fails, other tables can still be read."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            if not error.orig or not self._is_lock_timeout(error.orig):
                raise
            limit = duration(self._timeout)
            raise Failure(f"another connection has kept it locked for longer than its timeout, {limit}") from error

    @classmethod
    def _engine(cls, url: sa.URL, file: Path | None, timeout: timedelta) -> sa.Engine:
        return sa.create_engine(url, poolclass=sa.NullPool)

    @staticmethod
    def _is_lock_timeout(error: BaseException) -> bool:
        return False

    def _isolation(self) -> str | None:
        """The level that gives one snapshot and blocks no writer, where that is not the default."""
        return None

    def _begin(self, timeout: timedelta) -> None:
        """Set the session up, and limit its waits for locks."""

    @cached_property
    def _inspector(self) -> sa.Inspector:
        return sa.inspect(self.connection)

    @cached_property
    def names(self) -> list[str]:
        """Of the default schema's tables and views."""
        with self.attempt():
            return [*self._tables(), *self.views()]

    @property
    def default_schema(self) -> str:
        return self._inspector.default_schema_name or "main"

    def schemas(self) -> list[str]:
        """Besides the default one, and the database's own."""
        others = (name for name in self._inspector.get_schema_names() if name != self.default_schema)
        return [name for name in others if name.lower() not in _SYSTEM_SCHEMAS]

    def layout(self, schema: str | None = None) -> Layout:
        return Layout(self._tables(schema))

    def _tables(self, schema: str | None = None) -> list[str]:
        return in_schema(schema, self._inspector.get_table_names(schema))

    def views(self, schema: str | None = None) -> list[str]:
        return in_schema(schema, self._inspector.get_view_names(schema))

    def _locate(self, name: str) -> tuple[str, str | None]:
        schema, _, table = ("", "", name) if name in self.names else name.rpartition(".")
        return table, schema or None

    def table(self, name: str, only: bool = False) -> SourceTable | None:
        """With `only`, its rows are without those of the tables that inherit from it."""
        table, schema = self._locate(name)
        if not self._inspector.has_table(table, schema):
            return None
        clause, columns = sa.table(table, schema=schema), self._columns(table, schema)
        # Under its own name, a column that is selected as text would also be sorted as text.
        selected = (column.selected.label(f"lockgate_{n}") for n, column in enumerate(columns.values()))
        rows = sa.select(*selected).select_from(clause)
        return SourceTable(
            columns, rows.with_hint(clause, "ONLY", "postgresql") if only else rows, "" if schema else table
        )

    def _columns(self, table: str, schema: str | None) -> dict[str, SourceColumn]:
        columns = {}
        for found in self._inspector.get_columns(table, schema):
            family = next((name for name, kind in _TYPE_FAMILIES.items() if isinstance(found["type"], kind)), "other")
            # Untyped, so that SQLAlchemy converts nothing. It takes a column without a name for a mistake.
            stored: sa.ColumnElement[Any] = sa.column(found["name"]) if found["name"] else sa.literal_column('""')
            columns[found["name"]] = SourceColumn(
                family,
                found["nullable"],
                stored,
                *self._exactly(stored, found["type"]),
                self._is_local_time(found["type"]),
            )
        return columns

    def _exactly(self, column: sa.ColumnElement[Any], declared: Any) -> tuple[sa.ColumnElement[Any], Form]:
        return column, "encoded" if isinstance(declared, sa.String) else "plain"

    def _is_local_time(self, declared: Any) -> bool:
        return isinstance(declared, sa.DateTime) and not declared.timezone

    def primary_key(self, name: str) -> list[str]:
        return self._inspector.get_pk_constraint(*self._locate(name))["constrained_columns"]

    def references(self, name: str) -> list[Reference]:
        return [
            Reference(
                key["constrained_columns"],
                ".".join(filter(None, (key["referred_schema"], key["referred_table"]))),
                key["referred_columns"],
            )
            for key in self._inspector.get_foreign_keys(*self._locate(name))
        ]

    def copy(self, query: sa.Select[Any], size: int) -> Copied | None:
        """The rows in bulk. None if they must be fetched."""
        return None

    def fetch_columns(self, table: SourceTable, query: sa.Select[Any], size: int) -> Iterator[Iterable[Any]]:
        """Batches of columns, each a tuple of values or an Arrow array. The query is for some or all of the table."""
        return (zip(*rows, strict=True) for rows in self.fetch(query, size))

    def fetch(self, query: sa.Select[Any], size: int) -> Iterator[Sequence[Sequence[Any]]]:
        """Rows in batches, through a server-side cursor where there is one."""
        with self.attempt(), self.connection.execute(query.execution_options(yield_per=size)) as result:
            yield from result.partitions()
