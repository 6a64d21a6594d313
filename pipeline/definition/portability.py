"""Finds SQL that only one of the databases takes. It needs neither, so it knows the usual differences and not all."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.resolver import Resolver
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import Schema

from pipeline.definition.dataset import Dataset
from pipeline.definition.line_marks import line_at, with_line_marks
from pipeline.definition.query_parser import QueryParser, is_macro, schema_of, sql_types
from pipeline.definition.query_types import TypeRules, of_argument, type_of, with_types
from pipeline.definition.templates import SqlFile
from pipeline.values import NUMBERS, TIMES

_SQLITE, _POSTGRES = "SQLite", "Postgres"
_TIME_MACROS = "Use the macros for dates and times."
# By store: functions with their bracket, and other words in pairs or alone. Each group with what to do.
_OWN_WORDS = {
    _SQLITE: {
        "strftime (, julianday (, datetime (, unixepoch (, timediff (": _TIME_MACROS,
        "ifnull (": "Use coalesce().",
        "iif (, if (": "Use CASE.",
        "json_extract (": "Use the macro json_value().",
        "group_concat (, instr (, printf (, typeof (, hex (, unicode (, log2 (, json_group_array (, json_valid (": "",
        "json_group_object (, json_type (, json_each (, json_tree (, json_set (, quote (, glob": "",
        "==": "Write =.",
        "collate nocase": "Compare with lower().",
    },
    _POSTGRES: {
        "date_trunc (, date_part (, extract (, to_char (, to_date (, now (, age (, interval, at time": _TIME_MACROS,
        "::": "Use the macro cast().",
        "ilike": "Use LIKE with lower().",
        "greatest (, least (": "Use CASE.",
        "bool_or (, bool_and (": "Use max() or min() of a CASE.",
        "distinct on": "Use row_number().",
        "string_agg (, array_agg (, split_part (, strpos (, regexp_replace (, generate_series (, unnest (": "",
        "stddev (, percentile_cont (, md5 (, initcap (, lpad (, rpad (, left (, right (, lateral": "",
    },
}
_WORDS = {
    words: (store, advice)
    for store, groups in _OWN_WORDS.items()
    for group, advice in groups.items()
    for words in group.split(", ")
}
# Postgres has exact numbers for both.
_EXACT: TypeRules = {
    exp.Avg: of_argument,
    exp.Literal: lambda node: "text" if node.is_string else "int" if node.is_int else "decimal",
}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Is, exp.In, exp.Between, exp.Coalesce)
_FAMILIES = {**dict.fromkeys(NUMBERS, "a number"), **dict.fromkeys(TIMES, "a time"), "boolean": "a boolean"}

# What is wrong with a part of a query, and what to do.
Objection = tuple[exp.Expr, str, str]


class Habit(NamedTuple):
    """A way of writing SQL that only one store takes."""

    line: int
    # The one store on which it works.
    store: str
    what: str
    advice: str


def habits(dataset: Dataset, sql: SqlFile, view_columns: Mapping[str, list[str]]) -> list[Habit]:
    """What works on only one store, in the file's own text. The views that it reads are taken for tables."""
    text = QueryParser(dataset.tables, {}).render(with_line_marks(sql))
    found = set[Habit]()
    with suppress(SqlglotError):
        found.update(_of_words(text))
        for node, what, advice in _of_query(dataset, Dialect.get_or_raise("postgres").parse(text)[0], view_columns):
            found.add(Habit(line_at(text, offset_of(node)), _SQLITE, what, advice))
    return sorted(found)


def offset_of(node: exp.Expr) -> int:
    """Only names and values know where they stand."""
    starts = [part.meta["start"] for part in node.walk() if "start" in part.meta]
    return int(min(starts)) if starts else offset_of(node.parent) if node.parent else 0


def _of_words(text: str) -> Iterator[Habit]:
    tokens = Dialect.get_or_raise("sqlite").tokenize(f"{text};")
    for token, after_next in zip(tokens, tokens[2:], strict=False):
        if (token.token_type, after_next.token_type) == (TokenType.LIMIT, TokenType.COMMA):
            yield Habit(line_at(text, token.start), _SQLITE, "LIMIT with a comma", "Use OFFSET.")
    for token, following in pairwise(tokens):
        written = text[token.start : token.end + 1].lower()
        pair = f"{written} {following.text.lower()}"
        if token.token_type == TokenType.IDENTIFIER and written[0] == "`":
            yield Habit(line_at(text, token.start), _SQLITE, "a name in backticks", "Use double quotes.")
        for words in _WORDS.keys() & {written, pair}:
            store, advice = _WORDS[words]
            what = words.replace(" (", "()") if words.endswith("(") else words.upper()
            yield Habit(line_at(text, token.start), store, what, advice)


def _of_query(dataset: Dataset, query: exp.Expr | None, view_columns: Mapping[str, list[str]]) -> Iterator[Objection]:
    if not query:
        return
    columns = {name: sql_types(table) for name, table in dataset.tables.items()}
    columns |= {name: dict.fromkeys(names, "unknown") for name, names in view_columns.items()}
    yield from _of_names(query, columns)
    schema = schema_of(columns)
    query = qualify(query, schema=schema, dialect="sqlite", validate_qualify_columns=False, expand_alias_refs=False)
    with_types(query, schema, _EXACT)
    for node in query.walk():
        yield from ((node, *objection) for objection in _of_expression(node))
    for scope in traverse_scope(query):
        if isinstance(scope.expression, exp.Select):
            yield from _of_aliases(scope, scope.expression, schema)
        for column in ungrouped_columns(scope):
            yield column, f"using {column.name} without grouping by it", "Add it to GROUP BY, or aggregate it."


def _of_names(query: exp.Expr, columns: Mapping[str, Mapping[str, str]]) -> Iterator[Objection]:
    def as_postgres_reads(name: exp.Expr) -> str:
        return name.name if name.args.get("quoted") else name.name.lower()

    own = {cte.alias for cte in query.find_all(exp.CTE)}
    spellings = {as_postgres_reads(alias.args["alias"]) for alias in query.find_all(exp.Alias)}
    spellings |= {as_postgres_reads(name) for alias in query.find_all(exp.TableAlias) for name in alias.columns}
    for table in query.find_all(exp.Table):
        spellings |= set(columns.get(table.name, ()))
        if not table.db and table.name in columns.keys() - own:
            yield table, f"the bare name {table.name}", "Read it with ref()."
    by_lower = {name.lower(): name for name in spellings}
    for column in query.find_all(exp.Column):
        if as_postgres_reads(column.this) not in spellings and (spelt := by_lower.get(column.name.lower())):
            yield column, f"this spelling of {spelt}", f'Write "{spelt}".'
    for subquery in query.find_all(exp.Subquery):
        is_source = isinstance(subquery.parent, exp.From | exp.Join) and subquery.arg_key == "this"
        if is_source and isinstance(subquery.this, exp.Query) and not subquery.alias:
            yield subquery, "a subquery without a name", "Postgres before 16 needs one, after AS."


def _of_expression(node: exp.Expr) -> Iterator[tuple[str, str]]:
    argument = type_of(node.this) if isinstance(node.this, exp.Expr) else None
    if isinstance(node, _COMPARISONS):
        # Postgres reads a text in quotes as whatever stands beside it.
        kinds = (type_of(side) for side in node.iter_expressions() if not side.is_string)
        if len(sides := list(dict.fromkeys(_FAMILIES.get(kind, kind) for kind in kinds if kind))) > 1:
            yield f"putting {sides[0]} beside {sides[1]}", "Give both one type."
    elif isinstance(node, exp.Where | exp.Not) and argument in NUMBERS:
        yield "a number as a condition", "Compare it with 0."
    elif isinstance(node, exp.Anonymous) and node.name.lower() == "total":
        yield "total()", "Use sum()."
    elif isinstance(node, exp.Max | exp.Min) and node.expressions:
        yield f"{node.key}() of several values", "Use CASE."
    elif isinstance(node, exp.Sum | exp.Avg | exp.Max | exp.Min) and argument == "boolean":
        yield f"{node.key}() of a boolean", "Use CASE WHEN … THEN 1 ELSE 0 END."
    elif isinstance(node, exp.Round) and argument == "float" and node.args.get("decimals"):
        yield "round() of a float to some digits", "Use the macro round()."
    elif isinstance(node, exp.Like | exp.Substring | exp.Length) and argument in _FAMILIES:
        yield f"{node.key.upper()} on {_FAMILIES[argument]}", "Cast it to text."
    elif isinstance(node, exp.Date) and (node.args.get("zone") or node.this == exp.Literal.string("now")):
        yield "date() with a modifier or 'now'", _TIME_MACROS


def _own_columns(node: exp.Expr) -> Iterator[exp.Column]:
    parts = node.walk(prune=lambda part: isinstance(part, exp.Query))
    return (part for part in parts if isinstance(part, exp.Column))


def _of_aliases(scope: Scope, select: exp.Select, schema: Schema) -> Iterator[Objection]:
    computed = {part.alias for part in select.selects if part.unalias().name != part.alias}
    unknown = computed - set(Resolver(scope, schema).all_columns)
    for clause in filter(None, map(select.args.get, ("where", "having"))):
        for column in (column for column in _own_columns(clause) if not column.table and column.name in unknown):
            yield column, f"the alias {column.name} in {clause.key.upper()}", "Repeat its expression."


def ungrouped_columns(scope: Scope) -> Iterator[exp.Column]:
    """Those of a SELECT with totals that it neither groups by nor aggregates."""
    select = scope.expression
    if not isinstance(select, exp.Select):
        return

    def is_aggregate(node: exp.Expr) -> bool:
        return isinstance(node, exp.AggFunc) and not (isinstance(node, exp.Max | exp.Min) and node.expressions)

    def is_settled(node: exp.Expr) -> bool:
        """An unknown function may be an aggregate."""
        is_unknown = isinstance(node, exp.Anonymous) and not is_macro(node)
        return node in keys or is_aggregate(node) or is_unknown or isinstance(node, (exp.Filter, *apart))

    def is_ungrouped(column: exp.Column) -> bool:
        if not column.table:  # As in HAVING.
            return column.name not in {*aliased, *(used.name for key in keys for used in key.find_all(exp.Column))}
        return column not in keys and column.table in scope.selected_sources

    apart, aliased = (exp.Query, exp.Window), {part.alias: part.unalias() for part in select.selects}
    keys = [key.unnest() for key in group.expressions] if (group := select.args.get("group")) else []
    keys += [aliased[key.name].unnest() for key in keys if isinstance(key, exp.Column) and key.name in aliased]
    parts = (node for part in select.selects for node in part.walk(prune=lambda node: isinstance(node, apart)))
    if keys or any(map(is_aggregate, parts)):
        used = filter(None, [*select.selects, select.args.get("having")])
        for node in (node for part in used for node in part.walk(prune=is_settled)):
            if isinstance(node, exp.Column) and is_ungrouped(node):
                yield node
