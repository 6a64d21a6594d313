"""Finds the slips in a query that SQLite answers with a wrong number and no complaint."""

import re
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
from pipeline.values import NUMBERS, TIMES

# Gives the columns of a table or view, each with its type in the contract's words, or an empty text.
ColumnFinder = Callable[[str], Mapping[str, str]]
Keys = Mapping[str, Collection[str]]
_SQL_TYPES = {str(kind): spelt for kind, spelt in SQL_TYPES.items()}
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Sum, exp.Avg)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between)
_GIVE_VALUES = (exp.Coalesce, exp.Case, exp.If, exp.Alias)
_STARTS_A_STORED_TIME = re.compile(r"(\d{4}(-\d\d(-\d\d( \d\d(:\d\d(:\d\d(\.\d+)?)?)?)?)?)?)?")


def first_slip(dataset: Dataset, sql: SqlFile) -> str | None:
    """The first in a model, view or test, with its place and what to do. It may be in a view that this reads."""
    parser, marked = QueryParser(dataset.tables, dataset.views), with_line_marks(sql)
    with suppress(SqlglotError, Invalid):
        query = parser.parse(marked)
        for node, slip in chain(_casts_to_times(query), _of_types(with_types(query, parser.schema))):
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
        yield from (slip for _, slip in _of_types(query))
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


def _of_types(query: exp.Expr) -> Iterator[tuple[exp.Expr, str]]:
    # Such as the 0 of coalesce(day, 0), which a value of any type may then equal.
    stand_ins = {literal for literal in query.find_all(exp.Literal) if isinstance(literal.parent, _GIVE_VALUES)}
    for node in query.walk():
        operands = list(node.iter_expressions())
        if (isinstance(node, _ARITHMETIC) or _is_call(node, "total")) and any(map(_is_time, operands)):
            yield node, "SQLite computes with only the year of a date or time. Use the macro seconds_between()."
        if isinstance(node, _COMPARISONS):
            first = node.this.unnest()
            for other in (operand.unnest() for operand in operands if operand is not node.this):
                is_meant = isinstance(node, exp.EQ | exp.NEQ | exp.In) and not stand_ins.isdisjoint((first, other))
                if not is_meant and (slip := _mismatch(first, other) or _mismatch(other, first)):
                    yield node, slip


def _mismatch(value: exp.Expr, other: exp.Expr) -> str | None:
    """SQLite converts neither side: any text is greater than any number, and times are compared as text."""
    is_number = other.is_number or (isinstance(other, exp.Sub) and type_of(other) in NUMBERS)
    if _is_time(value) and is_number:
        return "SQLite cannot compare a date or time with a number. Write it as '2025-01-31', or use the macro year()."
    if _is_time(value) and other.is_string and not _STARTS_A_STORED_TIME.fullmatch(other.name):
        return "SQLite compares times as text. Write this one as '2025-01-31' or '2025-01-31 18:00:00', in UTC."
    if is_number and (_is_call(value, "strftime") or isinstance(value, exp.TimeToStr | exp.Substring)):
        return "SQLite cannot compare this text with a number. Put the number in quotes, or use the macro cast()."
    if type_of(value) == "boolean" and other.is_string and other.name not in ("0", "1"):
        return "SQLite cannot compare a boolean with a text. Write TRUE or FALSE, without quotes."
    return None


def _is_time(node: exp.Expr) -> bool:
    return type_of(node) in TIMES or isinstance(node.unnest(), exp.Datetime)


def _is_call(node: exp.Expr, function: str) -> bool:
    """For SQLite's own functions, which the parser may not know."""
    return isinstance(node, exp.Anonymous) and node.name.lower() == function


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
