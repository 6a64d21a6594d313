"""Production as a dashboard sees it: without sensitive columns.

They are left out rather than masked, so that a query which counts or joins by one fails instead of misleading.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.errors import Invalid
from pipeline.sql_tokens import COMMENT, QUOTED_NAME, TEXT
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
_SLOT = re.compile("\0([\\w ]+)\0")
# It follows each use of a filter, set or not, and so shows one that stands in quotes.
_USE = "\1"
_QUOTES_OR_COMMENT = re.compile(rf"(?P<quotes>{TEXT}|{QUOTED_NAME})|{COMMENT}")
_MISSING_COLUMN = re.compile(r"no such column|column \S+ does not exist")
_MISSING_TABLE = re.compile(r"no such table|relation \S+ does not exist")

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


def _without_comments(sql: str) -> str:
    """A filter in a comment must not count as used. One in quotes would be compared as its own SQL."""

    def kept(token: re.Match[str]) -> str:
        if _USE in (token["quotes"] or ""):
            raise Invalid("a filter stands in quotes. Write it without them, as in town = {{ value('town') }}.")
        return token["quotes"] or " "

    return _QUOTES_OR_COMMENT.sub(kept, sql).replace(_USE, "")


class Screen:
    def __init__(
        self, db: Database, contract: Contract, hidden: Mapping[str, set[str]], reveal: Mapping[str, Iterable[str]]
    ) -> None:
        self._db, self._known = db, [*contract.tables, *contract.views, *LEDGER]
        self._keys = {name: shape.key for name, shape in contract.tables.items()}
        self._types = {(entry.table_name, entry.column_name): entry.type for entry in contract.full_dictionary}
        self._hidden = sorted({column for columns in hidden.values() for column in columns})
        # Per table or view that may have something to hide, the columns that may be read.
        self._safe = {
            name: [column for column in shape.versioned_columns if column not in hidden[name]]
            for name, shape in contract.tables.items()
            if hidden.get(name)
        }

        def revealed(name: str) -> list[str]:
            """A view can rename a column or compute from it, so only its author knows which of its own are safe."""
            return [column for column in reveal.get(name, ()) if column not in self._hidden]

        if self._hidden:
            # Nobody knows what an analyst's own table or view was made from.
            self._safe |= {name: revealed(name) for name in db.relations_in_production() if name not in self._known}
            while views := [name for name, sql in contract.views.items() if self._is_newly_exposed(name, sql)]:
                self._safe |= {name: revealed(name) for name in views}

    def advice_on(self, problem: str, template: str) -> str:
        """What the screen may have to do with a database's error. Empty if nothing."""
        if _MISSING_TABLE.search(problem):
            return "Read tables with ref()."
        if not _MISSING_COLUMN.search(problem):
            return ""
        if any(re.search(rf"\b{re.escape(column)}\b", problem, re.IGNORECASE) for column in self._hidden):
            return "A dashboard cannot read sensitive columns."
        if re.search(_any_of(self._safe.keys() - self._keys.keys()), template, re.IGNORECASE):
            return "A view that reads sensitive columns has only those listed under reveal."
        return ""

    def _is_newly_exposed(self, view: str, sql: str) -> bool:
        # A table's past has no more to hide than the table.
        sql = _PAST.sub(lambda past: past[1] if past[1] in self._known else past[0], sql)
        return view not in self._safe and bool(re.search(_any_of(self._safe), sql, re.IGNORECASE))

    def prepare(self, render: Renderer, filters: Mapping[str, ColumnType], values: Mapping[str, object]) -> Query:
        """A template as a query, with the values of the filters that are set bound as parameters."""
        db, text = self._db, self._rendered(render, filters, values.keys())
        relation = self._around(text)
        columns = db.column_names(_SLOT.sub("NULL", relation))
        if db.TAKES_SLIPS:
            self._refuse_slips(_SLOT.sub("NULL", text))

        slots = list(dict.fromkeys(_SLOT.findall(text)))
        ends_of_days = {f"end of {name}": f"{day} 23:59:59.999999" for name, day in values.items()}
        parameters = [{**values, **ends_of_days}[slot] for slot in slots]
        numbered = _SLOT.sub(lambda slot: f"${slots.index(slot[1]) + 1}", relation)
        sql = f"SELECT * FROM {numbered} AS r"
        if others := db.tables_of_others(sql, *parameters):
            raise Invalid(
                f"{others[0]} is outside this dataset, and may have sensitive values. Read tables with ref()."
            )

        def is_used(name: str) -> bool:
            return name in slots or self._rendered(render, filters, values.keys() - {name}) != text

        return Query(db, sql, parameters, columns, set(filter(is_used, values)))

    def _refuse_slips(self, sql: str) -> None:
        from pipeline.definition.sqlite_slips import slips

        if slip := next(slips(sql, self._columns_of, self._keys), None):
            raise Invalid(slip)

    def _columns_of(self, name: str) -> dict[str, str]:
        db = self._db
        columns = db.column_names(db.published(name)) if name in db.relations_in_production() else []
        return {column: self._types.get((name, column), "") for column in columns}

    def _rendered(self, render: Renderer, filters: Mapping[str, ColumnType], are_set: Collection[str]) -> str:
        db = self._db

        def is_set(name: str) -> bool:
            if name not in filters:
                raise Invalid(f"there is no filter {name}. {suggestion(name, filters)}")
            return name in are_set

        def chosen(*names: str) -> bool:
            return sum(map(is_set, names)) > 0

        def value(name: str) -> str:
            return db.cast(f"\0{name}\0" if is_set(name) else "NULL", filters[name]) + _USE

        def condition(name: str, expression: str) -> str:
            if filters[name] == "date":  # Any time of that day matches. Unlike a cast, a range can use an index.
                end = db.cast(f"\0end of {name}\0", "timestamp")
                return f"({expression}) BETWEEN {value(name)} AND {end}"
            wanted = db.comparable(f"\0{name}\0") if filters[name] == "text" else value(name)
            return f"({expression}) = {wanted}"

        def matches(**expressions: str) -> str:
            conditions = [condition(name, expression) for name, expression in expressions.items() if is_set(name)]
            return f"({' AND '.join(conditions) or '1 = 1'}){_USE}"

        dialect = {name: macro for name, macro in macros(db, {}, self._ref).items() if name != "quarantined"}
        return _without_comments(render({**dialect, "chosen": chosen, "value": value, "matches": matches}))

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
