"""A suite's own SQL, made to read the candidate wherever it names one of the dataset's tables or views."""

import re

from pipeline.definition.dataset import Dataset
from pipeline.store.changeset import ChangeSet
from pipeline.store.contracts import with_views
from pipeline.store.shapes import QUARANTINE
from pipeline.store.sql_text import names, quote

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

    def count(self) -> int:
        changes, db = self._changes, self._changes.db
        relation = with_views(self._dataset, db, changes.contract.tables, changes.candidate)
        rows = {name: f"SELECT * FROM {relation(name)} AS r" for name in sorted(self._mentioned)}
        rows[_BATCH] = f"SELECT {names(changes.shape(self._table).columns)} FROM {relation(self._table)} AS r"
        shadows = ", ".join(f"{quote(name)} AS NOT MATERIALIZED ({sql})" for name, sql in rows.items())
        return int(db.value(f"WITH {shadows} SELECT count(*) FROM ({self._sql}\n) AS unexpected"))
