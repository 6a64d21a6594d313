"""Runs a query for offending rows on the candidate: a SQL test, or a suite's own SQL."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property, partial

from pipeline.definition.dataset import Dataset
from pipeline.definition.sql_tests import with_bare_names
from pipeline.definition.suites import Rule
from pipeline.definition.templates import SqlFile
from pipeline.store.changeset import ChangeSet
from pipeline.store.contracts import macros, with_views
from pipeline.store.queries import timelines
from pipeline.store.shapes import QUARANTINE
from pipeline.store.sql_text import names
from pipeline.store.staged.failed_rows import Origins, made_from
from pipeline.values import Row, as_text

# What Great Expectations calls the batch in a query that gives it no alias.
_BATCH = "subselect"


class RuleQuery:
    def __init__(self, dataset: Dataset, changes: ChangeSet, sql: SqlFile) -> None:
        self._dataset, self._changes, self._sql, self.db = dataset, changes, sql, changes.db
        # The tables whose changes can change its result.
        self.reads = dataset.read_by(sql)

    @classmethod
    def of_rule(cls, dataset: Dataset, changes: ChangeSet, table: str, rule: Rule) -> "RuleQuery":
        # With its braces and colons unescaped, as Great Expectations has it.
        query = rule.query.format(batch=_BATCH).replace("\\:", ":").rstrip("; \t\r\n")
        batch = f"SELECT {names(changes.shape(table).columns)} FROM "
        text = (
            f"{{% raw %}}WITH {_BATCH} AS NOT MATERIALIZED ({batch}{{% endraw %}}{{{{ ref('{table}') }}}})"
            f" SELECT * FROM ({{% raw %}}{query}\n{{% endraw %}}) AS unexpected"
        )
        known = {*dataset.tables, *dataset.views, QUARANTINE.name}
        return cls(dataset, changes, with_bare_names(SqlFile.parse(rule.file, text), dataset.name, known))

    def _query(self, *, as_published: bool = False) -> str:
        db, changes, shapes = self.db, self._changes, self._changes.contract.tables
        history = partial(timelines.on_candidate, changes)
        if as_published:
            history = partial(timelines.as_of, db, changes.version - 1)
        relation = with_views(self._dataset, db, shapes, changes.base if as_published else changes.candidate, history)
        return f"({self._sql.render(macros(db, shapes, relation, history))})"

    def count(self, *, as_published: bool = False) -> int:
        with self.db.only_reading():
            query = self._query(as_published=as_published)
            self.db.column_names(query)  # It refuses what SQLite would misread.
            return int(self.db.value(f"SELECT count(*) FROM {self.db.with_exact_arithmetic(query)} AS offending"))

    @cached_property
    def _columns(self) -> list[str]:
        """A name that comes twice is numbered, as SQLite does by itself."""
        given = self.db.column_names(self._query())
        numbered = []
        for place, name in enumerate(given):
            earlier = given[:place].count(name)
            numbered.append(f"{name}:{earlier}" if earlier else name)
        return numbered

    def rows(self, *, exact: bool = True) -> Iterator[Row]:
        """Without any mask."""
        columns, query = self._columns, self._query()
        query = self.db.with_exact_arithmetic(query) if exact else query
        for row in self.db.each_row(f"SELECT * FROM {query} AS offending"):
            yield dict(zip(columns, map(_cell, row), strict=True))

    @cached_property
    def origins(self) -> Origins:
        from pipeline.definition.lineage import trace_query

        return trace_query(self._sql, self._columns, self._dataset.tables, self._dataset.views)

    @property
    def hidden(self) -> set[str]:
        """Production's marks count too, since definitions that drop one may never be published."""
        sensitive = {name: {*shape.sensitive} for name, shape in self._changes.published.tables.items()}
        sensitive |= {name: {*t.sensitive, *sensitive.get(name, ())} for name, t in self._dataset.tables.items()}
        return made_from(self.origins, sensitive) if any(sensitive.values()) else set()


def _cell(value: object) -> object:
    """A number looks the same from both databases."""
    if isinstance(value, Decimal) and value.is_finite() and Decimal(str(float(value))) == value:
        value = float(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    return value if isinstance(value, int | float) else as_text(value)
