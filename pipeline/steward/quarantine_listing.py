"""Reading quarantine: by reason, row by row, searched and sorted, or into a file."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import require_known
from pipeline.quoting import masked, unsafe_cells
from pipeline.reasons import as_arrived, reasons
from pipeline.records import Cause
from pipeline.report.masks import causes_reader, sensitive_columns
from pipeline.steward.key_search import has_key, require_visible_key
from pipeline.steward.runs import under_review
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Record
from pipeline.store.journal import Journal
from pipeline.store.output.quarantine_entries import QuarantineEntries
from pipeline.store.production import Production
from pipeline.store.shapes import QUARANTINE, Contract
from pipeline.values import NUMBERS, ColumnType, Row, as_text, json_text

# What entries can be sorted by besides their table's columns, each with its field in `Entry`.
_OTHER_SORTS = {"_reasons": "reasons", "_place": "place", "_version": "since_version"}


@dataclass(frozen=True)
class Choice:
    """Which entries: those in production, or with `run` those that there would be after it."""

    dataset: str
    table: str | None = None
    # A whole reason, or else words of one.
    reason: str = ""
    run: int | None = None
    key: str = ""
    # Any part of a cell, a reason or a place.
    search: str = ""
    # A column. Without one, the order is by table and key.
    sort: str = ""
    descending: bool = False


class Reason(BaseModel):
    table: str
    reason: str
    rows: int


class Entry(BaseModel):
    # By which a correction names a row that no key tells apart.
    entry: str
    table: str
    key: Row
    reasons: str
    place: str | None
    since_version: int
    # Cleaned and cast. One that does not fit its type is as it arrived.
    values: Row
    # As the source sent it. Left out while the table's sensitive values are masked.
    record: Row | None
    # Its reasons without their values, and the columns that they are about.
    summaries: list[str] = Field(exclude=True)
    faulty: list[str] = Field(exclude=True)


class Quarantine(BaseModel):
    dataset: str
    total: int
    reasons: list[Reason]
    rows: list[Entry]
    # A run that is not published, and has further rows to set aside.
    pending_run: int | None = None


@dataclass(frozen=True)
class _Reader:
    """It searches and sorts entries only as they are shown, so that neither can tell anything of a masked value."""

    stored: QuarantineEntries
    contract: Contract
    choice: Choice
    hidden: dict[str, set[str]]
    causes: Callable[[str, str], list[Cause]]

    @cached_property
    def _tallies(self) -> list[tuple[str, set[str], int]]:
        found = self.stored.tallies()
        return [(table, {cause.summary for cause in self.causes(table, causes)}, rows) for table, causes, rows in found]

    @cached_property
    def _is_whole_reason(self) -> bool:
        return any(self.choice.reason in summaries for _, summaries, _ in self._tallies)

    @property
    def _needs_cells(self) -> bool:
        """Whether the causes alone cannot tell which entries are chosen."""
        return bool(self.choice.key or self.choice.search or (self.choice.reason and not self._is_whole_reason))

    def tally(self) -> tuple[int, Counter[tuple[str, str]]]:
        if self._needs_cells:
            groups = [(entry.table, set(entry.summaries), 1) for entry in self._found]
        else:
            groups = [group for group in self._tallies if not self.choice.reason or self.choice.reason in group[1]]
        by_reason = Counter[tuple[str, str]]()
        for table, summaries, rows in groups:
            by_reason.update({(table, summary): rows for summary in summaries})
        return sum(rows for *_, rows in groups), by_reason

    def entries(self, start: int = 0, stop: int | None = None) -> Iterator[Entry]:
        if self.choice.sort:
            filled = [entry for entry in self._found if self._sorted_by(entry) is not None]
            filled.sort(key=self._rank, reverse=self.choice.descending)
            empty = [entry for entry in self._found if self._sorted_by(entry) is None]
            return islice(filled + empty, start, stop)
        if self._needs_cells:
            return islice(self._found, start, stop)
        return map(self._entry, islice(self._with_reason(), start, stop))

    @cached_property
    def _found(self) -> list[Entry]:
        return list(filter(self._matches, map(self._entry, self._with_reason())))

    def _with_reason(self) -> Iterator[Record]:
        reason = self.choice.reason if self._is_whole_reason else None
        return (
            row
            for row in self.stored.in_key_order()
            if reason is None or any(cause.summary == reason for cause in self.causes(*row[:2]))
        )

    def _entry(self, row: Record) -> Entry:
        table, written, cleaned, record, place, version, entry = row
        shape, stored, causes = self.contract.tables[table], json.loads(cleaned), self.causes(table, written)
        secret = unsafe_cells(shape.columns, shape.key, self.hidden.get(table, set()), place, causes)
        arrived = as_arrived(stored, causes)
        values = masked({name: arrived.get(name) for name in shape.columns}, secret)
        return Entry(
            entry=entry,
            table=table,
            key={name: values[name] for name in shape.key},
            reasons=reasons(causes, stored, secret),
            place=place,
            since_version=version,
            values=values,
            record=None if secret else json.loads(record),
            summaries=[cause.summary for cause in causes],
            faulty=[name for cause in causes for name in cause.columns],
        )

    def _matches(self, entry: Entry) -> bool:
        choice = self.choice
        if choice.reason and not self._is_whole_reason:
            words = re.compile(rf"(?<!\w){re.escape(choice.reason)}(?!\w)", re.IGNORECASE)
            if not any(map(words.search, (entry.reasons, *entry.summaries))):
                return False
        if choice.key and not has_key(entry.key, choice.key):
            return False
        texts = (as_text(value) or "" for value in (*entry.values.values(), entry.reasons, entry.place))
        return any(choice.search.casefold() in text.casefold() for text in texts)

    def _sorted_by(self, entry: Entry) -> Any:
        name = self.choice.sort
        return getattr(entry, _OTHER_SORTS[name]) if name in _OTHER_SORTS else entry.values.get(name)

    def _rank(self, entry: Entry) -> tuple[int, Any]:
        """Numbers by their size, and then text, in which line 9 comes before line 10."""
        text = as_text(self._sorted_by(entry)) or ""
        if self.contract.tables[entry.table].columns.get(self.choice.sort) in NUMBERS:
            with suppress(InvalidOperation):
                if (number := Decimal(text)).is_finite():
                    return 0, number
        return 1, re.sub("[0-9]+", lambda digits: digits[0].zfill(20), text.casefold())


@contextmanager
def _reader(workspace: Workspace, choice: Choice, reveal: bool) -> Iterator[_Reader]:
    run = choice.run and under_review(workspace, choice.dataset, choice.run)
    with store.reading(workspace, choice.dataset, run) as db:
        production = Production(db)
        contract = production.contract()
        rows = db.published(QUARANTINE.name) if production.exists else None
        unstaged: list[str] = []
        if run:
            changes, manifest = ChangeSet.finished(db, contract)
            contract, rows, unstaged = changes.contract, changes.candidate(QUARANTINE.name), manifest.unstaged
        require_known("table", choice.table or None, contract.tables)
        shapes = [shape for name, shape in contract.tables.items() if name == (choice.table or name)]
        columns = dict.fromkeys(name for shape in shapes for name in shape.columns)
        require_known("column", choice.sort or None, [*columns, *_OTHER_SORTS])
        hidden = {} if reveal else sensitive_columns(workspace, production, contract)
        if choice.key:
            require_visible_key(shapes, hidden)
        tables = [shape.name for shape in shapes if shape.name not in unstaged]
        causes = causes_reader(workspace, choice.dataset, hidden)
        yield _Reader(QuarantineEntries(db, rows, tables), contract, choice, hidden, causes)


def quarantine(
    workspace: Workspace, choice: Choice, *, limit: int, offset: int = 0, reveal: bool = False
) -> Quarantine:
    with _reader(workspace, choice, reveal) as reader:
        total, reasons = reader.tally()
        rows = list(reader.entries(offset, offset + limit))
        db = reader.stored.db
        staged = [] if choice.run else Journal(db).staged(Production(db).state().version)
    ranked = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
    return Quarantine(
        dataset=choice.dataset,
        total=total,
        reasons=[Reason(table=table, reason=text, rows=n) for (table, text), n in ranked],
        rows=rows,
        pending_run=next((record.run for record in staged[:1] if record.sets_rows_aside), None),
    )


def export_quarantine(workspace: Workspace, choice: Choice, path: Path, *, reveal: bool = False) -> int:
    from pipeline.steward.writers import write_rows

    with _reader(workspace, choice, reveal) as reader:
        tables = sorted({table for table, _ in reader.tally()[1]})
        # As text, since one name may have different types in different tables, and a mask has none.
        values = list(dict.fromkeys(name for table in tables for name in reader.contract.tables[table].columns))
        columns: dict[str, ColumnType] = dict.fromkeys(["_table", "_reasons", "_place", *values], "text")
        rows = (
            [
                entry.table,
                entry.reasons,
                entry.place,
                *(as_text(entry.values.get(name)) for name in values),
                entry.record and json_text(entry.record),
                entry.entry,
            ]
            for entry in reader.entries()
        )
        return write_rows(path, columns | {"_record": "json", "_entry": "text"}, rows, for_spreadsheet=True)
