"""Ends the corrections that no row needs any more. It comes once all of a run's deletions are final."""

from pipeline.checks.phases import EndedCorrections
from pipeline.run.plan import Draft, Run
from pipeline.store.changeset import ChangeSet
from pipeline.store.correcting.corrected_rows import StagedCorrectedRows, tables_with_corrected_rows
from pipeline.store.correcting.corrections import Correction, count_corrected, end_corrections, read_corrections
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS
from pipeline.store.table_changes import TableChanges
from pipeline.values import Row


def end_idle_corrections(changes: ChangeSet) -> list[Correction]:
    """End each correction of a single row that no row needs any more. A replacement and a dismissal stay."""
    if not changes.tables:
        return []
    for name in tables_with_corrected_rows(changes):
        StagedCorrectedRows(TableChanges(changes, name)).drop_abandoned()
    if not changes.has_changed(entries := CORRECTED_ROWS.name):
        return []
    db = changes.db
    idle = count_corrected(db, changes.base(entries)).keys() - count_corrected(db, changes.candidate(entries)).keys()
    present = read_corrections(db, changes.candidate(CORRECTIONS.name)) if idle else []
    ended = [
        correction for correction in present if correction.number in idle and correction.action in ("set", "waive")
    ]
    end_corrections(changes, [correction.number for correction in ended])
    return ended


def yield_to_sources(run: Run, draft: Draft) -> Draft:
    """End the corrections that the source has overtaken.

    A file that stands in for the source ends none, since it may be older or lack a column.
    """
    if draft.failed or (run.options.backfill and run.options.backfill.files):
        return draft
    ended = end_idle_corrections(run.changes)
    for name in dict.fromkeys(correction.table_name for correction in ended):
        own = [(correction, _key(run, correction)) for correction in ended if correction.table_name == name]
        run.gate.judge(EndedCorrections(run.dataset, name, own))
    return draft


def _key(run: Run, correction: Correction) -> Row:
    """Empty if it may not be shown, or the table has none."""
    table, cells = run.dataset.tables[correction.table_name], correction.row_match
    if not set(table.key) <= cells.keys() - set(correction.unsafe_columns):
        return {}
    texts = {name: cells[name] or "" for name in table.key}
    return {
        name: int(text) if table.types[name] == "integer" and text.isdecimal() else cells[name]
        for name, text in texts.items()
    }
