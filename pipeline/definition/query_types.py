"""The columns that a model's query gives, with types that are right on both databases. It runs nothing."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import TypeAnnotator
from sqlglot.schema import Schema

from pipeline.definition.query_parser import SQL_TYPES, QueryParser
from pipeline.definition.schema import Table
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid
from pipeline.values import NUMBERS, TIMES, ColumnType

# By kind of expression, a function that gives the SQL type of one.
TypeRules = Mapping[type[exp.Expr], Callable[[exp.Expr], str]]

_UNKNOWN = "unknown"
# A sum of integers is told apart, since Postgres divides it with a fraction and SQLite without.
_WHOLE_SUM = "bigint"
_CONTRACT_TYPES: dict[exp.DType, ColumnType] = {
    **dict.fromkeys(exp.DataType.TEXT_TYPES, "text"),
    **dict.fromkeys(exp.DataType.INTEGER_TYPES, "integer"),
    **dict.fromkeys(exp.DataType.FLOAT_TYPES, "float"),
    **{exp.DataType.build(spelt).this: kind for kind, spelt in SQL_TYPES.items()},
    exp.DType.JSONB: "json",
}


def type_of(node: exp.Expr) -> ColumnType | None:
    return _CONTRACT_TYPES.get(node.type.this) if node.type else None


def _arithmetic(node: exp.Expr) -> str:
    """SQLite has none on times. A quotient has more digits than it keeps of a decimal."""
    sides, divides = (node.this, node.expression), isinstance(node, exp.Div)
    if not (kinds := set(map(type_of, sides))) <= set(NUMBERS):
        return _UNKNOWN
    if kinds != {"integer"}:
        return SQL_TYPES["float" if "float" in kinds or divides else "decimal"]
    if any(side.is_type(_WHOLE_SUM) for side in sides):
        return _UNKNOWN if divides else _WHOLE_SUM
    return SQL_TYPES["integer"]


def of_argument(node: exp.Expr) -> str:
    return str(node.this.type or _UNKNOWN)


# Where sqlglot's answer would suit only one of the databases.
_RULES: TypeRules = {
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul, exp.Div), _arithmetic),
    **dict.fromkeys((exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank), lambda node: SQL_TYPES["integer"]),
    **dict.fromkeys((exp.Round, exp.Abs), of_argument),
    exp.Avg: lambda node: SQL_TYPES["float"] if type_of(node.this) not in TIMES else _UNKNOWN,
    exp.Sum: lambda node: _WHOLE_SUM if type_of(node.this) in ("integer", "boolean") else of_argument(node),
    exp.CurrentTimestamp: lambda node: SQL_TYPES["timestamp"],
}


def with_types(query: exp.Expr, schema: Schema, rules: TypeRules = _RULES) -> exp.Expr:
    """Notes each expression's type in the query. Where `rules` are silent, it is what sqlglot expects of Postgres."""

    def annotating(rule: Callable[[exp.Expr], str]) -> dict[str, Any]:
        return {"annotator": lambda annotator, node: annotator._set_type(node, exp.DataType.build(rule(node)))}

    own = {kind: annotating(rule) for kind, rule in rules.items()}
    metadata = Dialect.get_or_raise("postgres").EXPRESSION_METADATA | own
    return TypeAnnotator(schema, expression_metadata=metadata).annotate(query)


def query_columns(
    sql: SqlFile, tables: Mapping[str, Table], views: Mapping[str, SqlFile]
) -> dict[str, ColumnType | None]:
    """None for a type that the SQL does not tell. `Invalid` if it does not tell names that suit a model."""
    parser = QueryParser(tables, views)
    written, names, types = _annotated(sql, parser)
    spelt = _as_spelt(names, written, {name: tables[name] for name in parser.read}, sql.name)
    return dict(zip(spelt, types, strict=True))


def column_types(
    sql: SqlFile, tables: Mapping[str, Table], views: Mapping[str, SqlFile]
) -> dict[str, ColumnType | None]:
    """Like `query_columns`, for a view: any names will do, and they are given in lower case."""
    _, names, types = _annotated(sql, QueryParser(tables, views))
    return dict(zip(names, types, strict=True)) if len(names) == len(types) else {}


def _annotated(sql: SqlFile, parser: QueryParser) -> tuple[exp.Expr, list[str], list[ColumnType | None]]:
    try:
        written = parser.as_written(sql)
        if not isinstance(written, exp.Query):
            raise Invalid(f"{sql.name} is no SELECT.")
        inner = parser.qualified(written.copy())
        # From outside, a union's columns have the type that holds both sides.
        query = with_types(parser.qualified(exp.select("*").from_(written.subquery("model"))), parser.schema)
    except SqlglotError as error:
        raise Invalid(
            f"{sql.name} cannot be understood: {str(error).splitlines()[0].partition('. Line')[0]}."
        ) from None
    if not isinstance(query, exp.Query) or not isinstance(inner, exp.Query) or inner.is_star:
        raise Invalid(f"{sql.name} does not tell its columns. Name them in its SELECT.")
    return written, inner.named_selects, list(map(type_of, query.selects))


def _as_spelt(names: list[str], written: exp.Expr, tables: Mapping[str, Table], file: str) -> list[str]:
    spellings = {column.lower(): column for table in tables.values() for column in table.columns}
    for alias in reversed([node.args["alias"] for node in written.find_all(exp.Alias)]):
        if alias.name.lower() in names and not alias.quoted and alias.name != alias.name.lower():
            raise Invalid(f"{file}: only SQLite keeps the capitals of {alias.name}. Write it in lower case.")
        spellings[alias.name.lower()] = alias.name
    for number, name in enumerate(names, 1):
        if name.startswith("_col_") or not name:
            raise Invalid(f"{file}: column {number} has no name. Give it one with AS.")
        if name.startswith("_") or names.count(name) > 1:
            problem = "may not start with _" if name.startswith("_") else "comes twice"
            raise Invalid(f"{file}: the column {name} {problem}. Name the columns in place of *, or rename it with AS.")
    return [spellings.get(name, name) for name in names]
