"""Production as a dashboard sees it: without sensitive columns.

They are left out rather than masked, so that a query which counts or joins by one fails instead of misleading.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.errors import Invalid
from pipeline.store.contracts import macros
from pipeline.store.database import Database, Record
from pipeline.store.shapes import Contract
from pipeline.store.sql_text import names, quote
from pipeline.values import ColumnType
from pipeline.wording import suggestion

_LEDGER = ("_versions", "_changes")
# These hold whole records, under no column's name.
_RECORDS = r"_(?:history|before)_\w+|_quarantine|_corrections|_corrected_rows|saved_pulls"
# Where a filter's value goes. It holds the filter's name, never the value.
_SLOT = re.compile("\0(\\w+)\0")


@dataclass(frozen=True)
class Query:
    db: Database
    sql: str
    parameters: list[object]
    columns: list[str]
    # Those that it takes notice of.
    filters: set[str]

    def first(self, limit: int) -> list[Record]:
        return self.db.query(f"{self.sql} LIMIT {limit:d}", *self.parameters)

    def batches(self) -> Iterator[list[Record]]:
        return self.db.batches(self.sql, *self.parameters)


def _any_of(patterns: Iterable[str]) -> str:
    return rf"\b(?:{'|'.join([*patterns, _RECORDS])})\b"


class Screen:
    def __init__(
        self, db: Database, contract: Contract, hidden: Mapping[str, set[str]], reveal: Mapping[str, Iterable[str]]
    ) -> None:
        self._db, self._known = db, [*contract.tables, *contract.views, *_LEDGER]
        self.hidden = sorted({column for name in contract.tables for column in hidden.get(name, ())})
        # Per table or view that has something to hide, the columns that may be read.
        self._safe = {
            name: [column for column in shape.versioned_columns if column not in hidden[name]]
            for name, shape in contract.tables.items()
            if hidden.get(name)
        }
        for view, sql in contract.views.items() if self._safe else ():
            # A view can rename a column or compute from it, so only its author knows which of its own are safe.
            if re.search(_any_of(self._safe), sql, re.IGNORECASE):
                self._safe[view] = [column for column in reveal.get(view, ()) if column not in self.hidden]

    def prepare(
        self, render: Callable[[dict[str, Any]], str], filters: Mapping[str, ColumnType], values: Mapping[str, object]
    ) -> Query:
        """A template as a query, with the values of the filters that are set bound as parameters."""
        db, noticed = self._db, set[str]()

        def is_set(name: str) -> bool:
            if name not in filters:
                raise Invalid(f"there is no filter {name}. {suggestion(name, filters)}")
            return name in values

        def chosen(*names: str) -> bool:
            noticed.update(names)
            return sum(map(is_set, names)) > 0

        def value(name: str) -> str:
            return db.cast(f"\0{name}\0" if is_set(name) else "NULL", filters[name])

        def matches(**expressions: str) -> str:
            conditions = [f"({expression}) = {value(name)}" for name, expression in expressions.items() if is_set(name)]
            return f"({' AND '.join(conditions) or '1 = 1'})"

        dialect = {name: macro for name, macro in macros(db, {}, self._ref).items() if name != "quarantined"}
        sql = self._around(render({**dialect, "chosen": chosen, "value": value, "matches": matches}))
        bound = list(dict.fromkeys(_SLOT.findall(sql)))
        return Query(
            db,
            sql=f"SELECT * FROM {_SLOT.sub(lambda slot: f'${bound.index(slot[1]) + 1}', sql)} AS r",
            parameters=[values[name] for name in bound],
            columns=db.column_names(_SLOT.sub("NULL", sql)),
            filters={*noticed, *bound},
        )

    def _ref(self, name: str) -> str:
        if name not in self._known:
            raise Invalid(f"production has no table or view {name}. {suggestion(name, self._known)}")
        if self._safe.get(name) == []:
            raise Invalid(f"the view {name} reads sensitive columns. List those of its own that are safe under reveal.")
        return quote(name) if name in self._safe else self._db.published(name)

    def _around(self, sql: str) -> str:
        """The query as a relation. Inside it, a table's bare name too means the table without what is hidden."""
        bypass = rf"\.\W*({_any_of(self._safe)})|({_any_of([])})"
        if found := re.search(bypass, sql, re.IGNORECASE) if self._safe else None:
            raise Invalid(f"{found[1] or found[2]} has sensitive values. Read tables with ref().")
        screens = [
            f"{quote(name)} AS NOT MATERIALIZED"
            f" (SELECT {names(columns, 't') or 'NULL AS nothing_revealed'} FROM {self._db.published(name)} AS t)"
            for name, columns in self._safe.items()
            if re.search(rf"\b{name}\b", sql, re.IGNORECASE)
        ]
        return f"(WITH {', '.join(screens)} SELECT * FROM ({sql}) AS q)" if screens else f"({sql})"
