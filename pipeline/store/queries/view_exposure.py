"""What of a view may be shown to those who may not see sensitive values: masked readers, and those who get an export.

Unlike lineage it also minds conditions, since the rows that a view selects by a value tell of that value.
Import this module only when needed, as it loads sqlglot.
"""

from collections.abc import Collection, Container, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from pipeline.definition.query_parser import QueryParser, blank_out
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid
from pipeline.store.shapes import QUARANTINE
from pipeline.store.sql_text import quote

# By table or view, and then by column, whether it is cleared.
Relations = Mapping[str, Mapping[str, bool]]


class _Exposed(Exception):
    """The view's rows themselves depend on what is not cleared, or there is no telling."""


def is_withheld(sql: SqlFile, parser: QueryParser, relations: Relations) -> bool:
    """Of a view as it is defined. `relations` are the parser's tables."""
    in_lower_case = {name: {c.lower(): is_clear for c, is_clear in relations[name].items()} for name in relations}
    try:
        scopes = traverse_scope(parser.parse(sql))
        if all(all(relations[name].values()) for name in parser.readable):
            return False
        return _Exposure("published", in_lower_case, ()).of(scopes) is None
    except (_Exposed, SqlglotError, Invalid):
        return True


def cleared_positions(
    sql: str, schema: str, relations: Relations, cells: Container[str], said_safe: Collection[str]
) -> list[bool] | None:
    """For each of the view's columns, or None to withhold it. `cells` are the cleared columns of quarantined rows.

    `sql` is what Postgres keeps, where each star and macro is spelt out as it runs.
    """
    known = {quote(name): dict.fromkeys(map(quote, columns), "text") for name, columns in relations.items()}
    try:
        query = sqlglot.parse_one(sql, dialect="postgres")
        blank_out(query, said_safe)
        query = qualify(query, schema={quote(schema): known}, dialect="postgres", validate_qualify_columns=False)
        return _Exposure(schema, relations, cells).of(traverse_scope(query))
    except (_Exposed, SqlglotError):
        return None


class _Exposure:
    def __init__(self, schema: str, relations: Relations, cells: Container[str]) -> None:
        self._schema, self._relations, self._cells = schema, relations, cells
        # By the identity of each query that has been judged.
        self._outputs: dict[int, list[bool]] = {}

    def of(self, scopes: list[Scope]) -> list[bool] | None:
        """Takes inner queries before those that read them."""
        outputs = None
        for scope in (scope for scope in scopes if isinstance(scope.expression, exp.Query)):
            outputs = self._outputs[id(scope.expression)] = self._judge(scope)
        return outputs

    def _judged(self, query: exp.Expr) -> list[bool]:
        if (outputs := self._outputs.get(id(query.unnest()))) is None:
            raise _Exposed
        return outputs

    def _judge(self, scope: Scope) -> list[bool]:
        query = scope.expression
        if isinstance(query, exp.SetOperation):
            outputs = list(map(all, zip(self._judged(query.left), self._judged(query.right), strict=True)))
            is_recursive = (ctes := query.find_ancestor(exp.With)) and ctes.recursive
            compares = is_recursive or not isinstance(query, exp.Union) or query.args.get("order")
        elif isinstance(query, exp.Select) and not query.is_star:
            outputs, compares = [self._is_clear(scope, column) for column in query.selects], False
            clauses = (part for part in query.iter_expressions() if part.arg_key != "expressions")
            if not all(self._is_clear(scope, clause) for clause in clauses):
                raise _Exposed
        else:
            raise _Exposed
        if (compares or query.args.get("distinct")) and not all(outputs):
            raise _Exposed
        return outputs

    def _is_clear(self, scope: Scope, node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            return self._is_clear_column(scope, node)
        if isinstance(node, exp.TableColumn):  # A whole row.
            return False
        if isinstance(node, exp.With | exp.Exists):  # Their queries are judged by themselves.
            return True
        if isinstance(node, exp.Select | exp.SetOperation):
            is_source = any(isinstance(s, Scope) and s.expression is node for s in scope.sources.values())
            return all(self._judged(node)) or is_source
        if isinstance(node, exp.Table) and node.db and not self._is_known(node):
            return False
        return all(self._is_clear(scope, part) for part in node.iter_expressions())

    def _is_known(self, table: exp.Table) -> bool:
        return table.db == self._schema and table.name in self._relations and not table.alias_column_names

    def _is_clear_column(self, scope: Scope, column: exp.Column) -> bool:
        if not column.table:  # ORDER BY may name one of the query's own columns.
            own = [c for c in scope.expression.expressions if c.alias_or_name == column.name]
            is_outside = not any(node is column for c in scope.expression.expressions for node in c.walk())
            return bool(own) and is_outside and all(self._is_clear(scope, c) for c in own)
        outer: Scope | None = scope
        while outer and column.table not in outer.selected_sources:
            outer = outer.parent
        source = outer.selected_sources[column.table][1] if outer else None
        read = source.expression if isinstance(source, Scope) else source
        if isinstance(read, exp.Table) and (read.name, column.name) == (QUARANTINE.name, "cleaned"):
            field = column.parent.expression if isinstance(column.parent, exp.JSONExtractScalar) else None
            return self._is_known(read) and isinstance(field, exp.Cast) and field.name in self._cells
        if isinstance(read, exp.Table) and isinstance(read.this, exp.Identifier):
            return self._is_known(read) and self._relations[read.name].get(column.name, False)
        if isinstance(source, Scope) and isinstance(read, exp.Select | exp.SetOperation):
            names = [*source.outer_columns, *read.named_selects[len(source.outer_columns) :]]
            found = [is_clear for name, is_clear in zip(names, self._judged(read), strict=False) if name == column.name]
            return bool(found) and all(found)
        # All that goes into a function or a list in FROM is judged as a condition is.
        is_function = isinstance(read, exp.Table) and isinstance(read.this, exp.Func)
        return is_function or isinstance(read, exp.Lateral | exp.Unnest | exp.Values)
