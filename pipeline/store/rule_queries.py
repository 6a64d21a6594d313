"""A suite's own SQL, made to read the candidate wherever it names one of the dataset's tables or views."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from pipeline.definition.dataset import Dataset
from pipeline.quoting import masked
from pipeline.store.changeset import ChangeSet
from pipeline.store.contracts import with_views
from pipeline.store.shapes import QUARANTINE
from pipeline.store.sql_text import names, quote
from pipeline.values import Row, as_text

# What Great Expectations calls the batch in a query that gives it no alias.
_BATCH = "subselect"
_TOKENS = re.compile(
    r"""
    '[^']*' | --[^\n]* | /\*.*?\*/
    | (?: ["`\[]? (?P<schema>\w+) ["`\]]? \s*\.\s* )? (?P<written> "[^"]*" | `\w+` | \[\w+\] | \w+ )
    """,
    re.VERBOSE | re.DOTALL,
)


class RuleQuery:
    def __init__(self, dataset: Dataset, changes: ChangeSet, table: str, query: str) -> None:
        self._dataset, self._changes, self._table = dataset, changes, table
        self._known = {*dataset.tables, *dataset.views, QUARANTINE.name}
        # A column or an alias may have a table's name. That only makes the rule run more often.
        self._mentioned: set[str] = set()
        # With its braces and colons unescaped, as Great Expectations has it.
        sql = query.format(batch=_BATCH).replace("\\:", ":").rstrip("; \t\r\n")
        self._sql = _TOKENS.sub(self._without_schema, sql)

    def _without_schema(self, token: re.Match[str]) -> str:
        name, schema = (token["written"] or "").strip('"`[]').lower(), (token["schema"] or "").lower()
        if name not in self._known or schema not in ("", "main", self._dataset.name):
            return token[0]
        self._mentioned.add(name)
        return token["written"]

    @property
    def reads(self) -> set[str]:
        """The tables whose changes can change its result."""
        return {self._table, *(table for name in self._mentioned for table in self._dataset.tables_behind(name))}

    @cached_property
    def _shadows(self) -> str:
        changes, db = self._changes, self._changes.db
        relation = with_views(self._dataset, db, changes.contract.tables, changes.candidate)
        rows = {name: f"SELECT * FROM {relation(name)} AS r" for name in sorted(self._mentioned)}
        rows[_BATCH] = f"SELECT {names(changes.shape(self._table).columns)} FROM {relation(self._table)} AS r"
        return "WITH " + ", ".join(f"{quote(name)} AS NOT MATERIALIZED ({sql})" for name, sql in rows.items())

    def count(self) -> int:
        return int(self._changes.db.value(f"{self._shadows} SELECT count(*) FROM ({self._sql}\n) AS unexpected"))

    def rows(self) -> Iterator[Row]:
        """What it finds, with a mask on each column that may be sensitive."""
        db, sql = self._changes.db, f"{self._shadows} SELECT * FROM ({self._sql}\n) AS unexpected"
        columns = db.column_names(f"({sql})")
        hidden = set(columns) - self._harmless(columns)
        for row in chain.from_iterable(db.batches(sql)):
            cells = (cell if isinstance(cell, int | float) else as_text(cell) for cell in row)
            yield masked(dict(zip(columns, cells, strict=True)), hidden)

    def _harmless(self, columns: list[str]) -> set[str]:
        """Where it reads anything sensitive: the other columns of tables, if it passes them on under their names."""
        tables = self._dataset.tables
        read = tables.values() if QUARANTINE.name in self._mentioned else [tables[name] for name in self.reads]
        if not (sensitive := {name for table in read for name in table.sensitive}):
            return set(columns)
        import sqlglot
        from sqlglot import exp

        try:
            tree = sqlglot.parse_one(self._sql, error_level=sqlglot.ErrorLevel.IMMEDIATE)
        except sqlglot.errors.SqlglotError:
            return set()
        by_position = tree.find(exp.SetOperation) or any(alias.columns for alias in tree.find_all(exp.TableAlias))
        if by_position or not self._mentioned <= tables.keys():
            return set()
        named = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}
        return {name for table in read for name in table.columns if name.lower() not in named} - sensitive
