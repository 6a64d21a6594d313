"""Whether a query decides anything by a decimal that it computes. In floats, 0.1 + 0.2 would then not equal 0.3."""

from collections.abc import Mapping

from sqlglot import exp
from sqlglot.errors import SqlglotError

from pipeline.definition.lineage import Tracer
from pipeline.definition.query_types import type_of, with_types
from pipeline.definition.schema import Table
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid

_CALCULATIONS = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Sum, exp.Avg)
# Through these a tiny error stays tiny.
_CARRIERS = (*_CALCULATIONS, exp.Alias, exp.Paren, exp.Neg, exp.Abs, exp.Min, exp.Max, exp.Coalesce)
_CARRYING_PARTS = {(exp.Window, "this"), (exp.Filter, "this"), (exp.If, "true"), (exp.Case, "default")}


def decides_by_computed_decimal(sql: SqlFile, tables: Mapping[str, Table], views: Mapping[str, SqlFile]) -> bool:
    """By comparing, grouping, ranking or cutting it. True also if the SQL does not tell."""
    tracer = Tracer(tables, views)
    try:
        query = with_types(tracer, tracer.qualified(tracer.parse(sql)))
    except (SqlglotError, Invalid):
        return True
    computed = [node for node in query.find_all(*_CALCULATIONS) if type_of(node) != "integer"]
    followed = set[str]()
    for value in map(_carried_to, computed):
        if _is_result_column(value):
            if (name := value.alias_or_name) not in followed:
                followed.add(name)
                computed += [column for column in query.find_all(exp.Column) if column.name == name]
        elif not _is_rounded(value) and not _only_sorts(value):
            return True
    return False


def _carried_to(value: exp.Expr) -> exp.Expr:
    while (parent := value.parent) and (
        isinstance(parent, _CARRIERS) or isinstance(value, exp.If) or (type(parent), value.arg_key) in _CARRYING_PARTS
    ):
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


def _is_rounded(value: exp.Expr) -> bool:
    return isinstance(value.parent, exp.Anonymous) and value.parent.name == "macro_round"


def _only_sorts(value: exp.Expr) -> bool:
    select = value.parent.parent.parent if isinstance(value.parent, exp.Ordered) and value.parent.parent else None
    return isinstance(select, exp.Select) and not select.args.get("limit") and not select.args.get("offset")
