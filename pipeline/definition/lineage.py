"""Column lineage: which columns of which tables each column of a model is made from.

Import this module only when it is needed, since sqlglot takes a while to load.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import sqlglot
from jinja2 import Environment, meta
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope, traverse_scope

from pipeline.definition.schema import Table
from pipeline.definition.templates import VALIDITY, SqlFile
from pipeline.errors import Invalid
from pipeline.values import ColumnType

# What these give says nothing of the values in other rows.
_RANKINGS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile, exp.Count)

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


@dataclass(frozen=True)
class Input:
    table: str
    column: str
    # The value arrives unchanged.
    copied: bool = True
    # By which of the query's joins it arrives. Values that come by one route come from one row, or one group of rows.
    route: tuple[str, ...] = ()
    # If a window function may bring it from another row: the tables and columns in which that row agrees.
    within: frozenset[tuple[str, str]] | None = None


Inputs = frozenset[Input]


class _Untraceable(Exception):
    pass


def trace_model(
    table: Table, sql: SqlFile, tables: Mapping[str, Table], views: Mapping[str, SqlFile]
) -> dict[str, Inputs]:
    """A column that cannot be traced is taken to be made from every column that the model could read."""
    tracer = Tracer(tables, views)
    try:
        scope = build_scope(tracer.qualified(tracer.parse(sql)))
    except (_Untraceable, SqlglotError, Invalid):
        scope = None

    def inputs(name: str, origin: str) -> Inputs:
        try:
            return tracer.output(scope, origin.lower())
        except _Untraceable:
            read = tracer.readable or tables
            return frozenset(Input(t, column, False, (name,)) for t in read for column in tables[t].columns)

    return {name: inputs(name, origin) for name, origin in table.inputs.items()}


def trace_query(
    sql: SqlFile,
    columns: list[str],
    tables: Mapping[str, Table],
    views: Mapping[str, SqlFile],
    safe: Mapping[str, Collection[str]] = {},
) -> dict[str, list[tuple[str, str]]]:
    """For each of the columns that it gives, the tables and columns whose values that may show."""
    tracer = Tracer(tables, views, safe)
    try:
        scope = build_scope(tracer.qualified(tracer.parse(sql)))
    except (SqlglotError, Invalid):
        scope = None

    def neighbours(table: str, column: str) -> list[str]:
        """In a bad line any value may have slipped, though into a key only from the left."""
        names = list(tables[table].columns)
        if table not in tracer.quarantined:
            return [column]
        return names[: names.index(column) + 1] if column in tables[table].key else names

    def origins(name: str) -> list[tuple[str, str]]:
        with suppress(_Untraceable):
            if f"{name}:1" not in columns:  # Of two with one name, either may be meant.
                inputs = tracer.output(scope, name.lower())
                return sorted({(i.table, column) for i in inputs for column in neighbours(i.table, i.column)})
        read = tracer.readable if scope else tables
        return [(table, column) for table in read for column in tables[table].columns]

    return {name: origins(name) for name in columns}


def may_read(sql: SqlFile, table: str, column: str, tables: Mapping[str, Table], views: Mapping[str, SqlFile]) -> bool:
    """Anywhere in the query, conditions included."""
    tracer = Tracer(tables, views)
    try:
        scopes = traverse_scope(tracer.qualified(tracer.parse(sql)))
    except (SqlglotError, Invalid):
        return True
    sources = (
        scope.sources.get(used.table) for scope in scopes for used in scope.columns if used.name == column.lower()
    )
    return any(source is None or (isinstance(source, exp.Table) and source.name == table) for source in sources)


def blank_out(query: exp.Expr, columns: Collection[str]) -> None:
    """Put NULL for what a SELECT computes as these columns, also where it groups or sorts by that."""
    if isinstance(query, exp.Select):
        values = [column.unalias().copy() for column in query.selects if column.alias in columns]
        for node in [node for node in query.walk() if node in values and node.parent_select is query]:
            node.replace(exp.null())


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


def _computed(inputs: Iterable[Input]) -> Inputs:
    return frozenset(replace(given, copied=False) for given in inputs)


def _through(step: str, inputs: Iterable[Input]) -> Inputs:
    return frozenset(replace(given, route=(step, *given.route)) for given in inputs)


class Tracer:
    def __init__(
        self, tables: Mapping[str, Table], views: Mapping[str, SqlFile], safe: Mapping[str, Collection[str]] = {}
    ) -> None:
        """`safe` has, by view, the columns that are not sensitive. They are taken to be made from nothing."""
        self._tables, self._views, self._safe = tables, views, safe
        self.read: set[str] = set()
        # The same, or all if it names a table that is none of them, such as one of history. That may hold anything.
        self.readable: Collection[str] = self.read
        self.quarantined: set[str] = set()
        # The queries that are being traced, to notice a recursive one.
        self._open: set[tuple[int, str | int]] = set()

    def render(self, sql: SqlFile) -> str:
        """For no database in particular: a macro becomes an unknown function of its arguments."""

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

    @property
    def schema(self) -> dict[str, object]:
        return {
            name: {_quoted(column): SQL_TYPES[kind] for column, kind in table.types.items()} | {"_version": "int"}
            for name, table in self._tables.items()
        }

    def parse(self, sql: SqlFile) -> exp.Expr:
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

    def output(self, scope: Scope | None, column: str | int) -> Inputs:
        """Of a query's column, by its name or position."""
        if scope is None or not isinstance(query := scope.expression, exp.Query) or (id(query), column) in self._open:
            raise _Untraceable
        names = [name.lower() for name in scope.outer_columns or query.named_selects]
        if query.is_star or (column not in names if isinstance(column, str) else column >= len(names)):
            raise _Untraceable
        position = names.index(column) if isinstance(column, str) else column
        self._open.add((id(query), column))
        try:
            if isinstance(query, exp.SetOperation):
                left, right = scope.set_operation_scopes
                return self.output(left, position) | self.output(right, position)
            if not isinstance(query, exp.Select):
                raise _Untraceable
            return self._expression(scope, query.selects[position])
        finally:
            self._open.remove((id(query), column))

    def _expression(self, scope: Scope, node: exp.Expr) -> Inputs:
        if isinstance(node, exp.Column):
            return self._column(scope, node)
        if isinstance(node, exp.TableColumn):  # A whole row.
            raise _Untraceable
        if isinstance(node, exp.Select | exp.SetOperation):
            inner = next((inner for inner in scope.subquery_scopes if inner.expression is node), None)
            return _through(f"subquery {id(node)}", self.output(inner, 0))
        found = frozenset(given for part in node.iter_expressions() for given in self._expression(scope, part))
        if isinstance(node, exp.Window) and not isinstance(node.this, _RANKINGS):
            shared = self._partition(scope, node)
            return _computed(replace(i, within=shared if i.within is None else shared & i.within) for i in found)
        return found if isinstance(node, exp.Alias | exp.Paren | exp.Subquery | exp.Coalesce) else _computed(found)

    def _partition(self, scope: Scope, window: exp.Window) -> frozenset[tuple[str, str]]:
        named = [other for other in scope.expression.args.get("windows") or () if other.name == window.alias]
        parts = [part for described in (window, *named) for part in described.args.get("partition_by") or ()]
        inputs = (given for part in parts for given in self._expression(scope, part))
        return frozenset((given.table, given.column) for given in inputs if given.copied)

    def _column(self, scope: Scope | None, column: exp.Column) -> Inputs:
        while scope and column.table not in scope.selected_sources:
            scope = scope.parent
        if scope is None:
            raise _Untraceable
        source, join = scope.selected_sources[column.table][1], str(list(scope.selected_sources).index(column.table))
        if isinstance(source, Scope):
            return _through(join, self.output(source, column.name.lower()))
        table = self._tables.get(source.name)
        if table and column.name == "_version":
            return frozenset()
        for name in table.columns if table else ():
            if name.lower() == column.name.lower():
                return frozenset([Input(source.name, name, route=(join,))])
        raise _Untraceable
