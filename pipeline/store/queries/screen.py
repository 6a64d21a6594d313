"""Production as a dashboard sees it: without sensitive columns.

They are left out rather than masked, so that a query which counts or joins by one fails instead of misleading.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.errors import Invalid
from pipeline.store.contracts import macros
from pipeline.store.database import Database, Record
from pipeline.store.production import LEDGER
from pipeline.store.shapes import Contract
from pipeline.store.sql_text import names, quote
from pipeline.values import ColumnType
from pipeline.wording import suggestion

# These hold whole records, under no column's name.
_RECORDS = r"_(?:history|before)_\w+|_quarantine|_corrections|_corrected_rows|saved_pulls"
_PAST = re.compile(r'"_(?:history|before_\d+)_(\w+)"')
# Where a filter's value goes. It holds the filter's name, never the value.
_SLOT = re.compile("\0(\\w+)\0")
_MAY_CAST_TO_TIME = re.compile(r"(?<!NULL)\sAS\s+(date|time)[\w ]*\)", re.IGNORECASE)

Renderer = Callable[[dict[str, Any]], str]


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


def _any_of(relations: Iterable[str]) -> str:
    return rf"(?<!\w)(?:{'|'.join([*map(re.escape, relations), _RECORDS])})(?!\w)"


def _refuse_casts_to_times(db: Database, sql: str) -> None:
    if not db.CASTS_TO_TIMES and _MAY_CAST_TO_TIME.search(sql):
        from pipeline.definition.portability import offsets_of_casts_to_times

        if offsets_of_casts_to_times(_SLOT.sub("NULL", sql)):
            raise Invalid(
                f"of a CAST to a date or time, {db.NAME} keeps only the year. Use the macro cast() or date()."
            )


class Screen:
    def __init__(
        self, db: Database, contract: Contract, hidden: Mapping[str, set[str]], reveal: Mapping[str, Iterable[str]]
    ) -> None:
        self._db, self._known = db, [*contract.tables, *contract.views, *LEDGER]
        self.hidden = sorted({column for columns in hidden.values() for column in columns})
        # Per table or view that may have something to hide, the columns that may be read.
        self._safe = {
            name: [column for column in shape.versioned_columns if column not in hidden[name]]
            for name, shape in contract.tables.items()
            if hidden.get(name)
        }

        def revealed(name: str) -> list[str]:
            """A view can rename a column or compute from it, so only its author knows which of its own are safe."""
            return [column for column in reveal.get(name, ()) if column not in self.hidden]

        if self.hidden:
            # Nobody knows what an analyst's own table or view was made from.
            self._safe |= {name: revealed(name) for name in db.relations_in_production() if name not in self._known}
            while views := [name for name, sql in contract.views.items() if self._is_newly_exposed(name, sql)]:
                self._safe |= {name: revealed(name) for name in views}

    def _is_newly_exposed(self, view: str, sql: str) -> bool:
        # A table's past has no more to hide than the table.
        sql = _PAST.sub(lambda past: past[1] if past[1] in self._known else past[0], sql)
        return view not in self._safe and bool(re.search(_any_of(self._safe), sql, re.IGNORECASE))

    def prepare(self, render: Renderer, filters: Mapping[str, ColumnType], values: Mapping[str, object]) -> Query:
        """A template as a query, with the values of the filters that are set bound as parameters."""
        db, text = self._db, self._rendered(render, filters, values.keys())
        _refuse_casts_to_times(db, text)
        sql, bound = self._around(text), list(dict.fromkeys(_SLOT.findall(text)))
        others = values.keys() - bound
        return Query(
            db,
            sql=f"SELECT * FROM {_SLOT.sub(lambda slot: f'${bound.index(slot[1]) + 1}', sql)} AS r",
            parameters=[values[name] for name in bound],
            columns=db.column_names(_SLOT.sub("NULL", sql)),
            # A filter counts if the query would be another without it.
            filters={*bound, *(n for n in others if self._rendered(render, filters, values.keys() - {n}) != text)},
        )

    def _rendered(self, render: Renderer, filters: Mapping[str, ColumnType], are_set: Collection[str]) -> str:
        db = self._db

        def is_set(name: str) -> bool:
            if name not in filters:
                raise Invalid(f"there is no filter {name}. {suggestion(name, filters)}")
            return name in are_set

        def chosen(*names: str) -> bool:
            return sum(map(is_set, names)) > 0

        def value(name: str) -> str:
            return db.cast(f"\0{name}\0" if is_set(name) else "NULL", filters[name])

        def matches(**expressions: str) -> str:
            conditions = [f"({expression}) = {value(name)}" for name, expression in expressions.items() if is_set(name)]
            return f"({' AND '.join(conditions) or '1 = 1'})"

        dialect = {name: macro for name, macro in macros(db, {}, self._ref).items() if name != "quarantined"}
        return render({**dialect, "chosen": chosen, "value": value, "matches": matches})

    def _ref(self, name: str) -> str:
        if name not in self._known:
            raise Invalid(f"production has no table or view {name}. {suggestion(name, self._known)}")
        if self._safe.get(name) == []:
            raise Invalid(f"the view {name} reads sensitive columns. List those of its own that are safe under reveal.")
        return quote(name) if name in self._safe else self._db.published(name)

    def _around(self, sql: str) -> str:
        """The query as a relation. Inside it, a table's bare name too means the table without what is hidden."""
        bypass = rf"\b(?:main|{self._db.dataset})\W*\.\W*({_any_of(self._safe)})|({_any_of([])})"
        if found := re.search(bypass, sql, re.IGNORECASE) if self._safe else None:
            raise Invalid(f"{found[1] or found[2]} may have sensitive values. Read tables with ref().")
        screens = [
            f"{quote(name)} AS NOT MATERIALIZED"
            f" (SELECT {names(columns, 't') or 'NULL AS nothing_revealed'} FROM {self._db.published(name)} AS t)"
            for name, columns in self._safe.items()
            if re.search(_any_of([name]), sql, re.IGNORECASE)
        ]
        return f"(WITH {', '.join(screens)} SELECT * FROM ({sql}) AS q)" if screens else f"({sql})"
