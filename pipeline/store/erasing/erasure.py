"""Finds one record wherever production keeps it, and deletes its past."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from pipeline.reasons import from_stored
from pipeline.store.changeset import ChangeSet
from pipeline.store.correcting.corrections import numbered
from pipeline.store.erasing.corrections_of_record import corrections_of, earlier_keys
from pipeline.store.erasing.kept_rows import KeptRows, Patterns, fits
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS, QUARANTINE, TABLES_OF_ENTRIES, Shape
from pipeline.store.sql_text import one_of, quote
from pipeline.values import ColumnType, Row, as_text, json_text

# A shorter text may stand anywhere by chance.
_TELLING_LENGTH = 4


@dataclass(frozen=True)
class Target:
    table: str
    # None if what was typed does not fit the key's types, which only a quarantined record can have.
    key: Row | None
    # The key as it was typed, by the contract's names for its columns and by the source's.
    typed: dict[str, str]
    as_sent: dict[str, str]
    # Casts a column's text as the contract would, for an archive in which it has another type.
    cast: Callable[[str, ColumnType, str], Any]


def _is_unreadable(causes: str) -> bool:
    return any(cause.check == "unreadable" for cause in from_stored(causes))


class OwnRecord:
    """The record in its own table, that table's pasts, and quarantine."""

    def __init__(self, kept: KeptRows, target: Target, sensitive: Collection[str]) -> None:
        self.kept, self.db, self.target = kept, kept.db, target
        self.shape = kept.places(target.table)[0][1]
        self.key: Patterns = [target.key] if target.key else []
        # The keys under which the source sent it before a steward corrected that, each with whether it still does.
        self.sent_as = earlier_keys(kept, self.shape, self.key, target.cast)
        self.key += [key for key, _ in self.sent_as]
        # Per place, the keys that it has there.
        self.keys: dict[str, Patterns] = {}
        self._found: list[tuple[Shape, Row]] = []
        for place, shape in kept.places(target.table):
            self.keys[place] = self._keys_in(place, shape)
            rows = kept.read(place, shape.columns, kept.like(shape, self.keys[place]))
            self._found += [(shape, row) for row in rows]
        entries = [
            (place, cleaned, record)
            for place in TABLES_OF_ENTRIES
            for _, cleaned, record, _ in kept.entries(self.db.published(place), target.table)
            if self._has_key(cleaned, record)
        ]
        self.set_aside = [cleaned for _, cleaned, _ in entries]
        # A record that a steward has given its key was in quarantine without it.
        self._corrected = [record for place, _, record in entries if CORRECTED_ROWS.name in place]
        # Its published versions, as far as they have the present types.
        self.rows = [
            {name: value for name, value in row.items() if shape.columns[name] == self.shape.columns.get(name)}
            for shape, row in self._found
        ]
        cells = {
            (name, value)
            for shape, row in (*self._found, *((self.shape, row) for row in self.set_aside))
            for name, value in row.items()
            if shape.columns.get(name) == "text" and isinstance(value, str) and len(value) >= _TELLING_LENGTH
        }
        unique = {(name, value) for name, value in cells if not kept.is_shared(target.table, {name: value}, self.key)}
        # The texts that no other record has.
        self.values = {value for _, value in unique}
        self._secrets = {value for name, value in unique if name in sensitive}
        own = [
            entry
            for place in (CORRECTED_ROWS.name, CORRECTED_ROWS.history)
            for entry in self.entries_in(self.db.published(place))
        ]
        self.corrections = corrections_of(kept, self.shape, [*self.key, target.typed], own, self.values, sensitive)

    def _keys_in(self, place: str, shape: Shape) -> Patterns:
        """Under an earlier key, the record is whatever its later rows say that key was."""
        known = [(self.shape, key) for key in self.key]
        known += [
            (later, {column: row[column] for column in shape.key})
            for later, row in self._found
            if row.keys() >= set(shape.key)
        ]
        keys: Patterns = []
        for later, key in known:
            if key.keys() <= shape.columns.keys() and None not in key.values():
                spellings = [key] if fits(shape, later, [key]) else self._spellings(place, shape, later, key)
                keys += [spelling for spelling in spellings if spelling not in keys]
        return keys

    def _spellings(self, place: str, shape: Shape, later: Shape, key: Row) -> Patterns:
        return [
            row
            for row in self.kept.read(place, {column: shape.columns[column] for column in key})
            if all(self.target.cast(c, later.columns[c], as_text(row[c]) or "") == key[c] for c in key)
        ]

    def _lacks_key(self, cleaned: Row) -> bool:
        return any(cleaned.get(column) is None for column in self.shape.key)

    def _has_key(self, cleaned: Row, record: Row) -> bool:
        by_key = any(key.items() <= cleaned.items() for keys in self.keys.values() for key in keys)
        return by_key or (self._lacks_key(cleaned) and self.target.as_sent.items() <= record.items())

    def _has_values(self, record: Row) -> bool:
        """For a record whose key is missing, or may have slipped into another column."""
        cells = set(record.values())

        def has(text: str) -> bool:
            # The cells beyond a line's last column are kept together, as a JSON list.
            return text in cells or any(json_text(text) in cell for cell in cells)

        has_key = all(map(has, self.target.typed.values()))
        return any(map(has, self.values if has_key else self._secrets))

    def entries_in(self, rows: str) -> list[str]:
        """Its entries in a table like quarantine."""
        return [
            entry
            for entry, cleaned, record, causes in self.kept.entries(rows, self.target.table)
            if self._has_key(cleaned, record)
            or record in self._corrected
            or ((self._lacks_key(cleaned) or _is_unreadable(causes)) and self._has_values(record))
        ]

    def among(self, rows: str, alias: str) -> str:
        """The condition that an entry of that table, under this alias, is one of the record's."""
        return one_of(f"{alias}.entry", self.entries_in(rows))

    def is_published(self) -> bool:
        table = self.target.table
        return table in self.kept.contract.tables and self.kept.has(table, self.shape, self.key)

    def whereabouts(self) -> list[str]:
        """The tables of production that have it now."""
        places = self.kept.places(self.target.table)
        return [
            *(place for place, shape in places if self.kept.has(place, shape, self.keys[place])),
            *(place for place in TABLES_OF_ENTRIES if self.entries_in(self.db.published(place))),
            *(
                place
                for place in (CORRECTIONS.name, CORRECTIONS.history)
                if self.kept.any_in(self.db.published(place), numbered(self.corrections)(quote))
            ),
        ]

    def is_staged(self, run: int) -> bool:
        self.db.open_change_set(run)
        changes, name = ChangeSet.finished(self.db, self.kept.contract)[0], self.target.table
        in_rows = (
            name in changes.tables
            and fits(changes.shape(name), self.shape, self.key)
            and self.kept.any_in(changes.table(name), self.kept.like(self.shape, self.key))
        )
        return in_rows or (QUARANTINE.name in changes.tables and bool(self.entries_in(changes.table(QUARANTINE.name))))

    def in_pasts(self) -> dict[str, str]:
        """A condition on the rows of each of its table's pasts."""
        return {place: self.kept.like(shape, self.keys[place]) for place, shape in self.kept.pasts(self.target.table)}

    def erase_past(self) -> dict[str, int]:
        """Call it once its current rows have been moved to history."""
        conditions = self.in_pasts()
        for place in (QUARANTINE.history, CORRECTED_ROWS.history):
            conditions[place] = self.among(self.db.published(place), "r")
        conditions[CORRECTIONS.history] = numbered(self.corrections)(quote)
        return {place: self.kept.delete(place, condition) for place, condition in conditions.items()}
