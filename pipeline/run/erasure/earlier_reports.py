"""Rewrites what earlier runs have reported: their records, the changelog's entries and the logs."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

from pipeline.checks.check import Measure
from pipeline.checks.events import ERASURE
from pipeline.definition.workspace import Workspace
from pipeline.quoting import quoted_in
from pipeline.reasons import from_stored
from pipeline.records import Finding, RunRecord
from pipeline.report.late_marks import LateMarks
from pipeline.report.log_rewriting import LineEraser, rewrite_logs
from pipeline.store.correcting.corrections import read_corrections, rewrite_notes
from pipeline.store.erasing.kept_rows import KeptRows
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS, QUARANTINE
from pipeline.store.state import Summary
from pipeline.values import as_text


class Eraser(LineEraser, Protocol):
    def out_of_record(self, record: RunRecord) -> RunRecord: ...


def rewrite_reports(
    workspace: Workspace, kept: KeptRows, journal: Journal, eraser: Eraser, out_of_summary: Callable[[Summary], Summary]
) -> None:
    """Raises `OSError` if a log cannot be rewritten."""
    for record in journal.recent(journal.last_number()):
        if (without := eraser.out_of_record(record)) != record:
            journal.save(without)
    kept.rewrite_changelog(out_of_summary)
    rewrite_logs(workspace, kept.db.dataset, eraser)


def _quoted_in_notes(kept: KeptRows, marks: LateMarks) -> list[str]:
    """The sensitive values, of corrections and of their rows, that the note of a correction quotes."""
    db = kept.db
    values: set[str] = set()
    notes: set[str] = set()
    for table in marks.tables:
        columns = marks.columns[table]
        for place in (CORRECTIONS.name, CORRECTIONS.history):
            for correction in read_corrections(db, db.published(place), table):
                notes.add(correction.note)
                values |= correction.values_in(columns)
        for place in (CORRECTED_ROWS.name, CORRECTED_ROWS.history):
            rows = (cleaned for _, cleaned, _, _ in kept.entries(db.published(place), table))
            values.update(as_text(row.get(name)) or "" for row in rows for name in columns)
    return quoted_in("\n".join(notes), values)


def _reasons_not_from_cleaning(kept: KeptRows, tables: Iterable[str]) -> set[str]:
    reasons: set[str] = set()
    for table in tables:
        for place in (QUARANTINE.name, QUARANTINE.history):
            for *_, causes in kept.entries(kept.db.published(place), table):
                reasons.update(cause.summary for cause in from_stored(causes) if cause.check != "cleaning")
    return reasons


def apply_late_marks(workspace: Workspace, journal: Journal, marks: LateMarks, run: int) -> list[Finding]:
    """Takes newly marked columns out of earlier reports. If that fails it returns a finding, and the next run tries."""
    if marks.tables and run > 1:
        production = Production(journal.db)
        kept = KeptRows(journal.db, production.contract(), production.state())
        own_reasons = _reasons_not_from_cleaning(kept, marks.tables)
        marks.in_notes = _quoted_in_notes(kept, marks)
        try:
            rewrite_reports(workspace, kept, journal, marks, partial(marks.out_of_summary, own_reasons=own_reasons))
        except OSError as error:
            message = f"The logs may have values that are now sensitive, and cannot be rewritten: {error.strerror}."
            return [ERASURE.finding(Measure(message, advice="Correct that. The next run tries again."))]
        # Last, as these notes show what to look for.
        rewrite_notes(kept.db, marks.out_of_note)
    marks.note_as_applied()
    return []
