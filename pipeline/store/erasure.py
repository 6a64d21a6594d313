"""Finds one record wherever production keeps it, and deletes its past."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database, literal, names, quote
from pipeline.store.shapes import QUARANTINE, Contract, Shape
from pipeline.store.state import State
from pipeline.values import ColumnType, Row, as_text, plain_row

_NOTHING = "1 = 0"


@dataclass(frozen=True)
class Target:
    table: str
    # None if what was typed does not fit the key's types, which only a quarantined record can have.
    key: Row | None
    # The key as it was typed, by the source's names for its columns.
    typed: dict[str, str]
    # Casts a column's text as the contract would, for an archive in which it has another type.
    cast: Callable[[str, ColumnType, str], Any]


class Erasure:
    """Conditions are on rows called `r`."""

    def __init__(self, db: Database, contract: Contract, state: State, target: Target) -> None:
        self.db, self.contract, self.state, self.target = db, contract, state, target

    def _pasts(self, table: str) -> list[tuple[str, Shape]]:
        """The tables that hold a table's replaced rows, newest first."""
        current = [(shape.history, shape)] if (shape := self.contract.tables.get(table)) else []
        return current + [(old.name, old.shape) for old in reversed(self.state.archives) if old.shape.name == table]

    def _read(self, table: str, columns: dict[str, ColumnType], condition: str = "1 = 1") -> Iterator[Row]:
        sql = f"SELECT DISTINCT {names(columns)} FROM {table} AS r WHERE {condition}"
        for row in chain.from_iterable(self.db.batches(sql)):
            yield plain_row(row, columns)

    def _like(self, shape: Shape, rows: Iterable[Row], columns: Iterable[str]) -> str:
        """The condition that a row agrees with any of these in these columns."""

        def equals(name: str, value: Any) -> str:
            written = str(value) if isinstance(value, bool) else literal(as_text(value) or "")
            return _NOTHING if value is None else f"r.{quote(name)} = {self.db.cast(written, shape.columns[name])}"

        wanted = list(columns)
        return (
            " OR ".join({f"({' AND '.join(equals(name, row[name]) for name in wanted)})" for row in rows}) or _NOTHING
        )

    def in_table(self, name: str) -> str:
        """For the record's own table, or one derived from it that has the record's key."""
        shape, own, key = self.contract.tables.get(name), self.contract.tables.get(self.target.table), self.target.key
        has_key = shape and own and key and all(shape.columns.get(column) == own.columns[column] for column in key)
        return self._like(shape, [key], key) if shape and key and has_key else _NOTHING

    def in_quarantine(self, table: str) -> str:
        target, found = self.target, []
        sql = f"SELECT entry, cleaned, record FROM {table} AS r WHERE table_name = $1 AND record IS NOT NULL"
        for entry, cleaned, record in chain.from_iterable(self.db.batches(sql, target.table)):
            by_key = target.key and target.key.items() <= json.loads(cleaned).items()
            if by_key or target.typed.items() <= json.loads(record).items():
                found.append(literal(entry))
        return f"r.entry IN ({', '.join(found)})" if found else _NOTHING

    def _own_traces(self) -> tuple[list[tuple[str, str]], list[tuple[Shape, Row]]]:
        """Each table of the record's history with its condition, and the rows found there."""
        target, traces, found = self.target, [], list[tuple[Shape, Row]]()
        pasts = self._pasts(target.table)
        for name, shape in pasts if target.key else ():
            table = self.db.published(name)
            # Under an earlier key, the record is whatever its later rows say that key was.
            keys = [(pasts[0][1], target.key or {})]
            keys += [
                (later, {column: row[column] for column in shape.key})
                for later, row in found
                if row.keys() >= set(shape.key)
            ]
            condition = " OR ".join({self._keyed(table, shape, later, key) for later, key in keys})
            found += [(shape, row) for row in self._read(table, shape.columns, condition)]
            traces.append((name, condition))
        return traces, found

    def _keyed(self, table: str, shape: Shape, later: Shape, key: Row) -> str:
        """The rows with these values, which are typed as in the `later` shape."""
        if not shape.columns.keys() >= key.keys() or None in key.values():
            return _NOTHING
        if all(shape.columns[column] == later.columns[column] for column in key):
            return self._like(shape, [key], key)
        spellings = self._read(table, {column: shape.columns[column] for column in key})
        cast = self.target.cast
        return self._like(
            shape,
            (row for row in spellings if all(cast(c, later.columns[c], as_text(row[c]) or "") == key[c] for c in key)),
            key,
        )

    def _any(self, table: str, condition: str) -> bool:
        return condition != _NOTHING and bool(self.db.query(f"SELECT 1 FROM {table} AS r WHERE {condition} LIMIT 1"))

    def is_published(self) -> bool:
        return self._any(self.db.published(self.target.table), self.in_table(self.target.table))

    def is_stored(self) -> bool:
        entries = map(self.db.published, (QUARANTINE.name, QUARANTINE.history))
        return (
            self.is_published()
            or bool(self._own_traces()[1])
            or any(self.in_quarantine(table) != _NOTHING for table in entries)
        )

    def is_staged(self, run: int) -> bool:
        self.db.open_change_set(run)
        changes, name = ChangeSet.finished(self.db, self.contract)[0], self.target.table
        in_rows = name in changes.tables and self._any(changes.table(name), self.in_table(name))
        return in_rows or (
            QUARANTINE.name in changes.tables and self.in_quarantine(changes.table(QUARANTINE.name)) != _NOTHING
        )

    def erase_history(self, state: State) -> dict[str, int]:
        """Call it once the record's current rows have been moved to history. It may move `state`'s horizons."""
        traces, found = self._own_traces()
        traces.append((QUARANTINE.history, self.in_quarantine(self.db.published(QUARANTINE.history))))
        for derived in self.contract.downstream([self.target.table]) if found else ():
            for name, shape in self._pasts(derived):
                condition = self._derived_from(shape, found)
                traces.append((name, condition or "1 = 1"))
                if not condition and (until := self.db.value(f"SELECT max(_until) FROM {self.db.published(name)}")):
                    state.horizons[derived] = max(until, state.horizons.get(derived, 0))
        erased = {
            table: self.db.execute(f"DELETE FROM {self.db.published(table)} AS r WHERE {condition}")
            for table, condition in traces
        }
        return {table: rows for table, rows in erased.items() if rows}

    def _derived_from(self, derived: Shape, found: list[tuple[Shape, Row]]) -> str | None:
        """Rows with the record's key or, failing that, its values in their own key. None if nothing ties them to it."""
        conditions = set()
        for shape, row in found:
            shared = {name for name, kind in shape.columns.items() if derived.columns.get(name) == kind}
            if link := shape.key if shared >= set(shape.key) else [name for name in derived.key if name in shared]:
                conditions.add(self._like(derived, [row], link))
        return " OR ".join(conditions) or None
