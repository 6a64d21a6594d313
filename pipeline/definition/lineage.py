"""Column lineage: which columns of which tables each column of a model is made from."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, build_scope, traverse_scope

from pipeline.definition.query_parser import QueryParser
from pipeline.definition.schema import Table
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid

# What these give says nothing of the values in other rows.
_RANKINGS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile, exp.Count)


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
    tracer = _Tracer(tables, views)
    scope = tracer.scope_of(sql)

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
    tracer = _Tracer(tables, views, safe)
    scope = tracer.scope_of(sql)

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
    """Whether the query may use that column anywhere, conditions included."""
    try:
        scopes = traverse_scope(QueryParser(tables, views).parse(sql))
    except (SqlglotError, Invalid):
        return True
    sources = (
        scope.sources.get(used.table) for scope in scopes for used in scope.columns if used.name == column.lower()
    )
    return any(source is None or (isinstance(source, exp.Table) and source.name == table) for source in sources)


def _computed(inputs: Iterable[Input]) -> Inputs:
    return frozenset(replace(given, copied=False) for given in inputs)


def _through(step: str, inputs: Iterable[Input]) -> Inputs:
    return frozenset(replace(given, route=(step, *given.route)) for given in inputs)


class _Tracer(QueryParser):
    def __init__(
        self, tables: Mapping[str, Table], views: Mapping[str, SqlFile], safe: Mapping[str, Collection[str]] = {}
    ) -> None:
        super().__init__(tables, views, safe)
        # The queries that are being traced, to notice a recursive one.
        self._open: set[tuple[int, str | int]] = set()

    def scope_of(self, sql: SqlFile) -> Scope | None:
        """None if the query cannot be understood."""
        try:
            return build_scope(self.parse(sql))
        except (SqlglotError, Invalid):
            return None

    def output(self, scope: Scope | None, column: str | int) -> Inputs:
        """What one of a query's columns is made from, given its name or position."""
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
