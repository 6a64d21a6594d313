"""Reading quarantine: by reason, row by row, or into a file."""

import json
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import require_known
from pipeline.quoting import masked, unsafe_cells
from pipeline.reasons import from_stored, reasons
from pipeline.records import Cause
from pipeline.report.masks import cause_masker, sensitive_columns
from pipeline.steward.runs import under_review
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Record
from pipeline.store.production import Production
from pipeline.store.quarantine_entries import QuarantineEntries
from pipeline.store.shapes import QUARANTINE, Contract
from pipeline.values import ColumnType, Row, as_text, json_text


@dataclass(frozen=True)
class Choice:
    """Which entries: those in production, or with `run` those that there would be after it."""

    dataset: str
    table: str | None = None
    # Any part of a reason.
    reason: str = ""
    run: int | None = None


class Reason(BaseModel):
    table: str
    reason: str
    rows: int


class Entry(BaseModel):
    table: str
    key: Row
    reasons: str
    place: str | None
    since_version: int
    values: Row
    # As the source sent it. Left out while the table's sensitive values are masked.
    record: Row | None


class Quarantine(BaseModel):
    dataset: str
    total: int
    reasons: list[Reason]
    rows: list[Entry]


@dataclass(frozen=True)
class _Reader:
    stored: QuarantineEntries
    contract: Contract
    reason: str
    hidden: dict[str, set[str]]
    mask: Callable[[Cause], Cause]

    def _matching(self, found: Iterator[Record]) -> Iterator[tuple[list[Cause], list[Any]]]:
        """Each chosen entry's causes, and its further columns."""
        for stored, written, *rest in found:
            causes = from_stored(stored)
            if any(self.reason.lower() in text.lower() for text in (written, *(c.summary for c in causes))):
                yield list(map(self.mask, causes)) if self.hidden.get(rest[0]) else causes, rest

    def tally(self) -> tuple[int, Counter[tuple[str, str]]]:
        total, reasons = 0, Counter[tuple[str, str]]()
        for causes, (table, rows) in self._matching(self.stored.tallies()):
            total += rows
            reasons.update({(table, cause.summary): rows for cause in causes})
        return total, reasons

    def entries(self) -> Generator[Entry, None, None]:
        for causes, (table, cleaned, record, place, version) in self._matching(self.stored.in_key_order()):
            shape, stored = self.contract.tables[table], json.loads(cleaned)
            secret = unsafe_cells(shape.columns, shape.key, self.hidden.get(table, set()), place, causes)
            values = masked({name: stored.get(name) for name in shape.columns}, secret)
            yield Entry(
                table=table,
                key={name: values[name] for name in shape.key},
                reasons=reasons(causes, stored, secret),
                place=place,
                since_version=version,
                values=values,
                record=None if secret else json.loads(record),
            )


@contextmanager
def _reader(workspace: Workspace, choice: Choice, reveal: bool) -> Iterator[_Reader]:
    run = choice.run and under_review(workspace, choice.dataset, choice.run)
    with store.reading(workspace, choice.dataset, run) as db:
        production = Production(db)
        contract, rows = production.contract(), db.published(QUARANTINE.name) if production.exists else None
        if run:
            changes, _ = ChangeSet.finished(db, contract)
            contract, rows = changes.contract, changes.candidate(QUARANTINE.name)
        require_known("table", choice.table or None, contract.tables)
        hidden = {} if reveal else sensitive_columns(workspace, production, contract)
        mask = cause_masker(workspace, choice.dataset)
        yield _Reader(QuarantineEntries(db, rows, choice.table), contract, choice.reason, hidden, mask)


def quarantine(
    workspace: Workspace, choice: Choice, *, limit: int, offset: int = 0, reveal: bool = False
) -> Quarantine:
    with _reader(workspace, choice, reveal) as reader:
        total, reasons = reader.tally()
        with closing(reader.entries()) as entries:
            rows = list(islice(entries, offset, offset + limit))
    ranked = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
    return Quarantine(
        dataset=choice.dataset,
        total=total,
        reasons=[Reason(table=table, reason=text, rows=n) for (table, text), n in ranked],
        rows=rows,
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
            ]
            for entry in reader.entries()
        )
        return write_rows(path, columns | {"_record": "json"}, rows)
