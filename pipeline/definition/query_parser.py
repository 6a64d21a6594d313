"""Parses a SQL file against the contract, for no database in particular.

Import this module, and those that use it, only when it is needed, since sqlglot takes a while to load.
"""

import logging
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial

import sqlglot
from jinja2 import Environment, meta
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import Schema, ensure_schema

from pipeline.definition.schema import Table
from pipeline.definition.templates import VALIDITY, SqlFile
from pipeline.values import ColumnType

SQL_TYPES: dict[ColumnType, str] = {
    "text": "text",
    "integer": "int",
    "float": "double",
    "decimal": "decimal",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamptz",
    "local_timestamp": "timestamp",
    "json": "json",
}
_MACRO_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("year", "month", "day", "hour", "weekday", "seconds_between", "years_between"), "integer"),
    "today": "date",
    "date": "date",
    "now": "timestamp",
    "year_month": "text",
    "round": "float",
}

logging.getLogger("sqlglot").setLevel(logging.ERROR)


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


def schema_of(types: Mapping[str, Mapping[str, str]]) -> Schema:
    """Given each table's columns, with their SQL types."""
    quoted = {name: {_quoted(column): kind for column, kind in columns.items()} for name, columns in types.items()}
    return ensure_schema(dict[str, object](quoted), dialect="sqlite")


def sql_types(table: Table) -> dict[str, str]:
    return {column: SQL_TYPES[kind] for column, kind in table.types.items()}


def is_macro(node: exp.Expr | None, name: str = "") -> bool:
    """Whether it is the call of that macro, or by default of any."""
    return isinstance(node, exp.Anonymous) and node.name.startswith(f"macro_{name}")


def blank_out(query: exp.Expr, columns: Collection[str]) -> None:
    """Put NULL for what a SELECT computes as these columns, also where it groups or sorts by that."""
    if isinstance(query, exp.Select):
        named = [column for column in query.selects if column.alias in columns and column.find(exp.Column)]
        values = [column.unalias().copy() for column in named]
        for node in [node for node in query.walk() if node in values and node.parent_select is query]:
            node.replace(exp.null())


class QueryParser:
    def __init__(
        self, tables: Mapping[str, Table], views: Mapping[str, SqlFile], safe: Mapping[str, Collection[str]] = {}
    ) -> None:
        """`safe` has, by view, the columns that are not sensitive. They are taken to be made from nothing."""
        self._tables, self._views, self._safe = tables, views, safe
        # The tables that it has met so far, and those of them whose quarantine is read.
        self.read: set[str] = set()
        self.quarantined: set[str] = set()
        # As `read`, or all tables once it has met an unknown one. That may hold anything, such as their history.
        self.readable: Collection[str] = self.read

    def render(self, sql: SqlFile) -> str:
        """A view becomes its query, and a macro an unknown function of its arguments."""

        def relation(name: str) -> str:
            if name in self._views:
                return f"({self._render_view(name)})"
            self.read |= {name} & self._tables.keys()
            return f"published.{_quoted(name)}"  # With a schema, no WITH can hide it.

        def quarantined(name: str) -> str:
            self.quarantined.add(name)
            columns = ", ".join(map(_quoted, self._tables[name].columns))
            return f"(SELECT {columns}, {cast(columns, 'text')} AS _reasons FROM {relation(name)})"

        def history(name: str) -> str:
            added = (f"{cast('NULL', kind)} AS {column}" for column, kind in VALIDITY.items())
            return f"(SELECT *, {', '.join(added)} FROM {relation(name)})"

        def cast(value: object, kind: ColumnType | None, name: str = "cast") -> str:
            call = f"macro_{name}({value})"
            return f"CAST({call} AS {SQL_TYPES[kind]})" if kind in SQL_TYPES else call

        def json_value(document: object, field: object, kind: ColumnType) -> str:
            return cast(document, kind)

        def other(name: str, *arguments: object) -> str:
            return cast(", ".join(map(str, arguments)), _MACRO_TYPES.get(name), name)

        called = meta.find_undeclared_variables(Environment().parse(sql.text))
        macros: dict[str, Callable[..., str]] = {name: partial(other, name) for name in called}
        readers = {"ref": relation, "changed": relation, "quarantined": quarantined, "history": history}
        return sql.render(macros | readers | {"cast": cast, "json_value": json_value})

    def _render_view(self, name: str) -> str:
        text = self.render(self._views[name])
        if not (safe := self._safe.get(name)):
            return text
        query = sqlglot.parse_one(text, dialect="postgres")
        blank_out(query, safe)
        # For those that come by a star or a union.
        nulls = ", ".join(f"NULL AS {_quoted(column)}" for column in safe)
        return f"SELECT * REPLACE ({nulls}) FROM ({query.sql(dialect='postgres')}) AS said_safe"

    @cached_property
    def schema(self) -> Schema:
        return schema_of({name: sql_types(table) | {"_version": "int"} for name, table in self._tables.items()})

    def as_written(self, sql: SqlFile) -> exp.Expr:
        # Postgres has the wider syntax, and SQLite the looser names: it ignores their case even in quotes.
        query = sqlglot.parse_one(self.render(sql), dialect="postgres")
        named = {table.name.lower() for table in query.find_all(exp.Table) if table.name}
        self.read |= named & self._tables.keys()
        if named.difference(self._tables, (cte.alias.lower() for cte in query.find_all(exp.CTE))):
            self.readable = self._tables.keys()
        return query

    def qualified(self, query: exp.Expr) -> exp.Expr:
        """With each star spelt out, each column's table named, and all names in lower case."""
        return qualify(query, schema=self.schema, dialect="sqlite", validate_qualify_columns=False)

    def parse(self, sql: SqlFile) -> exp.Expr:
        return self.qualified(self.as_written(sql))
