"""Finds the slips in a dashboard's query that SQLite answers with a wrong number and no complaint."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from pipeline.definition.portability import offsets_of_casts_to_times, ungrouped_columns
from pipeline.definition.query_parser import SQL_TYPES, schema_of
from pipeline.definition.query_types import type_of, with_types
from pipeline.values import TIMES

# Gives the columns of a table or view, each with its type in the contract's words, or an empty text.
ColumnFinder = Callable[[str], Mapping[str, str]]
Keys = Mapping[str, Collection[str]]
_SQL_TYPES = {str(kind): spelt for kind, spelt in SQL_TYPES.items()}


def slips(text: str, columns_of: ColumnFinder, keys: Keys) -> Iterator[str]:
    """Each with what to do. The text is a query that SQLite has taken."""
    if offsets_of_casts_to_times(text):
        yield "of a CAST to a date or time, SQLite keeps only the year. Use the macro cast() or date()."
    with suppress(SqlglotError):
        query = _typed(text, columns_of)
        for node in query.find_all(exp.Add, exp.Sub, exp.Sum, exp.Avg):
            operands = set(map(type_of, node.iter_expressions()))
            if operands.intersection(TIMES):
                yield "SQLite computes with only the year of a date or time. Use the macro seconds_between()."
            if "text" in operands and isinstance(node, exp.AggFunc) and isinstance(node.this, exp.Column):
                yield f"{node.this.name} is text, so it has no {node.key}(). Use count(), or the macro cast()."
        for scope in traverse_scope(query):
            for column in ungrouped_columns(scope):
                if not _is_grouped_by_key(scope, column, keys):
                    yield f"{column.name} would be that of any one row. Add it to GROUP BY, or total it, as with sum()."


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
