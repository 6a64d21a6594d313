"""Whether a query decides anything by a decimal that it computes. In floats, 0.1 + 0.2 would then not equal 0.3."""

from collections.abc import Collection, Mapping

from sqlglot import exp
from sqlglot.errors import SqlglotError

from pipeline.definition.query_parser import QueryParser, is_macro
from pipeline.definition.query_types import type_of, with_types
from pipeline.definition.schema import Table
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid

_CALCULATIONS = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Sum, exp.Avg)
# Through these a tiny error stays tiny.
_CARRIERS = (*_CALCULATIONS, exp.Alias, exp.Paren, exp.Neg, exp.Abs, exp.Min, exp.Max, exp.Coalesce)
_CARRYING_PARTS = {(exp.Window, "this"), (exp.Filter, "this"), (exp.If, "true"), (exp.Case, "default")}


def decides_by_computed_decimal(
    sql: SqlFile, tables: Mapping[str, Table], views: Mapping[str, SqlFile], converted: Collection[str]
) -> bool:
    """By comparing, grouping, ranking or cutting it. True also if the SQL does not tell.

    `converted` are the query's columns, in lower case, that are then cast to a type such as integer or text.
    """
    parser = QueryParser(tables, views)
    try:
        query = with_types(parser.parse(sql), parser.schema)
    except (SqlglotError, Invalid):
        return True
    # SQLite's % first cuts both sides to whole numbers.
    if any(type_of(side) != "integer" for node in query.find_all(exp.Mod) for side in node.iter_expressions()):
        return True
    floats = {name.lower() for read in parser.read for name, kind in tables[read].types.items() if kind == "float"}
    computed = [
        node for node in query.find_all(*_CALCULATIONS) if type_of(node) != "integer" and not _is_float(node, floats)
    ]
    followed = set[str]()
    for value in map(_carried_to, computed):
        if _is_result_column(value):
            name = value.alias_or_name
            if name in converted:
                return True
            if name not in followed:
                followed.add(name)
                computed += [column for column in query.find_all(exp.Column) if column.name == name]
        elif not is_macro(value.parent, "round") and not _only_sorts(value):
            return True
    return False


def _is_float(value: exp.Expr, floats: Collection[str]) -> bool:
    """Whether it is calculated from one of these columns, and so is a float on Postgres too."""
    if isinstance(value, (*_CALCULATIONS, exp.Paren, exp.Neg)):
        return any(_is_float(operand, floats) for operand in value.iter_expressions())
    return isinstance(value, exp.Column) and value.name in floats and type_of(value) == "float"


def _carried_to(value: exp.Expr) -> exp.Expr:
    """The largest expression around it whose value is off by about as little as its own."""
    while parent := value.parent:
        is_branch = isinstance(value, exp.If) or (type(parent), value.arg_key) in _CARRYING_PARTS
        if not is_branch and not isinstance(parent, _CARRIERS):
            break
        value = parent
    return value


def _is_result_column(value: exp.Expr) -> bool:
    """Of the whole query, or of one that another reads as a table."""
    select = value.parent
    if not isinstance(select, exp.Select) or value.arg_key != "expressions" or select.args.get("distinct"):
        return False
    around = select.parent
    while isinstance(around, exp.Subquery):
        around = around.parent
    return around is None or isinstance(around, exp.CTE | exp.From | exp.Join)


def _only_sorts(value: exp.Expr) -> bool:
    select = value.parent.parent.parent if isinstance(value.parent, exp.Ordered) and value.parent.parent else None
    return isinstance(select, exp.Select) and not select.args.get("limit") and not select.args.get("offset")
