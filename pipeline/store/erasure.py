"""Finds one record wherever production keeps it, and deletes its past."""

import json

from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database, literal, quote
from pipeline.store.shapes import QUARANTINE, Contract, Shape
from pipeline.store.state import State
from pipeline.values import Row, as_text


class Erasure:
    def __init__(self, db: Database, contract: Contract, state: State, table: str, key: Row) -> None:
        self.db, self.contract, self.state = db, contract, state
        self.table, self.key = table, key
        self._shape = contract.tables[table]

    def _value(self, name: str) -> str:
        value = self.key[name]
        written = str(value) if isinstance(value, bool) else literal(as_text(value) or "")
        return self.db.cast(written, self._shape.columns[name])

    def matches(self, alias: str, shape: Shape | None = None) -> str:
        """In an archive a key column may have another type, and is then compared as text."""
        kinds = (shape or self._shape).columns
        return " AND ".join(
            f"{alias}.{quote(name)} = {self._value(name)}"
            if kinds[name] == self._shape.columns[name]
            else f"CAST({alias}.{quote(name)} AS text) = CAST({self._value(name)} AS text)"
            for name in self.key
        )

    def matches_entry(self, alias: str) -> str:
        """As text, since an old entry may hold what the key's present type cannot."""
        fields = (
            f"{self.db.json_value(f'{alias}.cleaned', name, 'text')}"
            f" = {self.db.json_value(self.db.cast(literal(json.dumps({name: value})), 'json'), name, 'text')}"
            for name, value in self.key.items()
        )
        return " AND ".join([f"{alias}.table_name = {literal(self.table)}", *fields])

    def _pasts(self, table: str) -> list[tuple[str, Shape]]:
        """The tables that hold a table's replaced rows."""
        archives = [(archive.name, archive.shape) for archive in self.state.archives if archive.shape.name == table]
        return [(self.contract.tables[table].history, self.contract.tables[table]), *archives]

    def _traces(self) -> list[tuple[str, str]]:
        """Each table of history with the condition for the record's rows (`r`) in it."""
        own = [
            (name, self.matches("r", shape))
            for name, shape in self._pasts(self.table)
            if shape.columns.keys() >= self.key.keys()
        ]
        return [*own, (QUARANTINE.history, self.matches_entry("r"))]

    def _any(self, table: str, condition: str) -> bool:
        return bool(self.db.query(f"SELECT 1 FROM {self.db.published(table)} AS r WHERE {condition} LIMIT 1"))

    def is_published(self) -> bool:
        return self._any(self.table, self.matches("r"))

    def is_stored(self) -> bool:
        places = [(QUARANTINE.name, self.matches_entry("r")), *self._traces()]
        return self.is_published() or any(self._any(*place) for place in places)

    def is_staged(self, run: int) -> bool:
        self.db.open_change_set(run)
        changes, _ = ChangeSet.finished(self.db, self.contract)
        places = {self.table: self.matches("r"), QUARANTINE.name: self.matches_entry("r")}
        return any(
            self.db.query(f"SELECT 1 FROM {changes.table(name)} AS r WHERE {condition} LIMIT 1")
            for name, condition in places.items()
            if name in changes.tables
        )

    def erase_history(self) -> dict[str, int]:
        """Call it once the record's current rows have been moved to history."""
        erased = {
            table: self.db.execute(f"DELETE FROM {self.db.published(table)} AS r WHERE {condition}")
            for table, condition in self._traces()
        }
        return {table: rows for table, rows in erased.items() if rows}
