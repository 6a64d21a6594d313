"""Finds the slips in a query that SQLite answers with a wrong number and no complaint."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from pipeline.definition.dataset import Dataset
from pipeline.definition.line_marks import line_at, with_line_marks
from pipeline.definition.portability import offset_of, ungrouped_columns
from pipeline.definition.query_parser import SQL_TYPES, QueryParser, is_macro, schema_of
from pipeline.definition.query_types import type_of, with_types
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid
from pipeline.values import TIMES

# Gives the columns of a table or view, each with its type in the contract's words, or an empty text.
ColumnFinder = Callable[[str], Mapping[str, str]]
Keys = Mapping[str, Collection[str]]
_SQL_TYPES = {str(kind): spelt for kind, spelt in SQL_TYPES.items()}


def slip_with_times(dataset: Dataset, sql: SqlFile) -> str | None:
    """The first in a model, view or test, with its place and what to do. It may be in a view that this reads."""
    parser, marked = QueryParser(dataset.tables, dataset.views), with_line_marks(sql)
    with suppress(SqlglotError, Invalid):
        query = parser.parse(marked)
        for node, slip in chain(_casts_to_times(query), _arithmetic_on_times(with_types(query, parser.schema))):
            return f"{sql.name}, line {line_at(parser.render(marked), offset_of(node))}: {slip}"
    return None


def slips(text: str, columns_of: ColumnFinder, keys: Keys) -> Iterator[str]:
    """Those of a dashboard's query that SQLite has taken, each with what to do."""
    with suppress(SqlglotError):
        # As SQLite's SQL, such a cast would be parsed as its function date().
        for parsed in filter(None, Dialect.get_or_raise("postgres").parse(text)):
            yield from (slip for _, slip in _casts_to_times(parsed))
    with suppress(SqlglotError):
        query = _typed(text, columns_of)
        yield from (slip for _, slip in _arithmetic_on_times(query))
        for total in query.find_all(exp.Sum, exp.Avg):
            if isinstance(total.this, exp.Column) and type_of(total.this) == "text":
                yield f"{total.this.name} is text, so it has no {total.key}(). Use count(), or the macro cast()."
        for scope in traverse_scope(query):
            for column in ungrouped_columns(scope):
                if not _is_grouped_by_key(scope, column, keys):
                    yield f"{column.name} would be that of any one row. Add it to GROUP BY, or total it, as with sum()."


def _casts_to_times(query: exp.Expr) -> Iterator[tuple[exp.Expr, str]]:
    for cast in query.find_all(exp.Cast):
        if cast.to.is_type(*exp.DataType.TEMPORAL_TYPES) and not is_macro(cast.this) and cast.this != exp.Null():
            yield cast, "of a CAST to a date or time, SQLite keeps only the year. Use the macro cast() or date()."


def _arithmetic_on_times(query: exp.Expr) -> Iterator[tuple[exp.Expr, str]]:
    for node in query.find_all(exp.Add, exp.Sub, exp.Sum, exp.Avg):
        if any(type_of(operand) in TIMES for operand in node.iter_expressions()):
            yield node, "SQLite computes with only the year of a date or time. Use the macro seconds_between()."


def _typed(text: str, columns_of: ColumnFinder) -> exp.Expr:
    query = Dialect.get_or_raise("sqlite").parse(text)[0]
    assert query
    # Grouping by a column without regard to case is grouping by it.
    for collation in list(query.find_all(exp.Collate)):
        collation.replace(collation.this)
    tables = {}
    for table in query.find_all(exp.Table):
        table.set("db", None)
        if columns := columns_of(table.name.lower()):
            tables[table.name] = {name: _SQL_TYPES.get(kind, "unknown") for name, kind in columns.items()}
    schema = schema_of(tables)
    return with_types(qualify(query, schema=schema, dialect="sqlite", validate_qualify_columns=False), schema)


def _is_grouped_by_key(scope: Scope, column: exp.Column, keys: Keys) -> bool:
    """Then each group has only one row of the column's table."""
    group, source = scope.expression.args.get("group"), scope.sources.get(column.table)
    if not (group and isinstance(source, exp.Table) and source.name in keys):
        return False
    grouped = {part.name for part in group.expressions if isinstance(part, exp.Column) and part.table == column.table}
    return grouped.issuperset(keys[source.name])
