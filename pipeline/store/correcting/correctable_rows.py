"""Finds the rows of one table that a steward may want to correct: published, set aside or dismissed."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pipeline.definition.schema import OWN_KEY
from pipeline.reasons import as_arrived, from_stored
from pipeline.records import Cause
from pipeline.store.changeset import ChangeSet
from pipeline.store.correcting.corrected_rows import PUBLISHED, SET_ASIDE
from pipeline.store.correcting.corrections import numbers_in
from pipeline.store.correcting.revised_rows import as_record
from pipeline.store.erasing.kept_rows import NOTHING, KeptRows, Patterns
from pipeline.store.shapes import CORRECTED_ROWS, QUARANTINE
from pipeline.store.sql_text import literal, names, one_of, quote
from pipeline.store.staged.quarantine import among_entries
from pipeline.values import NOTES, Row, plain_row


@dataclass(frozen=True)
class Subject:
    fate: str
    # As it is now, with the corrections that it has.
    values: Row
    record: Row
    causes: list[Cause]
    place: str | None = None
    # In quarantine, or among the corrected rows.
    entry: str | None = None

    @property
    def is_ambiguous(self) -> bool:
        """Its key may be another row's."""
        return any(cause.check in ("duplicate_key", "unreadable") for cause in self.causes)

    @property
    def as_arrived(self) -> Row:
        return as_arrived(self.values, self.causes)


class CorrectableRows:
    """Conditions are on the published rows, `r`. With a stopped run's changes, all is as it would be after them."""

    def __init__(self, kept: KeptRows, table: str, stopped: ChangeSet | None = None) -> None:
        self._kept, self._db, self.shape = kept, kept.db, kept.contract.tables[table]
        self._rows = stopped.candidate if stopped else kept.db.published

    def _entries(self, rows: str, fate: str, condition: str = "1 = 1") -> Iterator[Subject]:
        sql = (
            f"SELECT {fate}, cleaned, record, causes, place, entry FROM {rows} AS q"
            f" WHERE table_name = {literal(self.shape.name)} AND {condition} ORDER BY entry"
        )
        return (self._subject(*row) for row in self._db.each_row(sql))

    def _subject(self, fate: str, cleaned: str, record: str, causes: str, place: str | None, entry: str) -> Subject:
        stored = json.loads(cleaned)
        notes = {name: stored[name] for name in NOTES if stored.get(name)}
        values = {name: stored.get(name) for name in self.shape.columns}
        return Subject(fate, values, json.loads(record) | notes, from_stored(causes), place, entry)

    def set_aside(self) -> list[Subject]:
        return list(self._entries(self._rows(QUARANTINE.name), literal(SET_ASIDE)))

    def once_set_aside(self, entries: Collection[str]) -> list[Subject]:
        """As these entries were before they changed or closed."""
        return list(self._entries(self._db.published(QUARANTINE.history), literal(SET_ASIDE), among_entries(entries)))

    def corrected(self, *, fate: str | None = None, entries: Collection[str] | None = None) -> list[Subject]:
        chosen = f"fate = {literal(fate)}" if fate else among_entries(entries or ())
        return list(self._entries(self._rows(CORRECTED_ROWS.name), "fate", chosen))

    def corrected_by(self, numbers: Collection[int]) -> list[Subject]:
        every = self._db.query(f"SELECT DISTINCT corrections FROM {self._db.published(CORRECTED_ROWS.name)}")
        marks = [text for (text,) in every if any(number in numbers for number in numbers_in(text))]
        chosen = one_of("corrections", marks)
        return list(self._entries(self._rows(CORRECTED_ROWS.name), "fate", chosen)) if marks else []

    def published(self, keys: Patterns) -> list[Subject]:
        db, shape = self._db, self.shape
        own = (
            f"q.table_name = {literal(shape.name)} AND q.row_key = {db.key_text(shape, 'r')} AND q.fate = '{PUBLISHED}'"
        )
        found = db.query(
            f"SELECT {names(shape.columns, 'r')}, q.cleaned, q.record, q.causes, q.place, q.entry"
            f" FROM {self._rows(shape.name)} AS r LEFT JOIN {self._rows(CORRECTED_ROWS.name)} AS q ON {own}"
            f" WHERE {self._kept.like(shape, keys)}"
        )
        subjects = []
        for row in found:
            cleaned, record, causes, place, entry = row[len(shape.columns) :]
            if entry:
                subjects.append(self._subject(PUBLISHED, cleaned, record, causes, place, entry))
            else:
                values = plain_row(row, shape.columns)
                subjects.append(Subject(PUBLISHED, values, as_record(values, 0).record, []))
        return subjects

    def like_any(self, patterns: Patterns, contents: Collection[str] = ()) -> str:
        """A pattern of one empty cell has the rows that are empty there. `contents` are digests within own keys."""
        empty = {name for row in patterns if len(row) == 1 for name, value in row.items() if value is None}
        tests = [f"r.{quote(name)} IS NULL" for name in sorted(empty) if name not in self.shape.key]
        tests += [f"r.{quote(OWN_KEY)} LIKE {literal(f'%{content}%')}" for content in contents]
        return f"({' OR '.join([self._kept.like(self.shape, patterns), *tests])})" if patterns or tests else NOTHING
