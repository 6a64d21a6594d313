"""What corrections add to any run: to the staging of a table, and once all deletions are final."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pipeline.checks.phases import EndedCorrections
from pipeline.definition.schema import Table
from pipeline.run.plan import Draft, Run
from pipeline.store.changeset import ChangeSet
from pipeline.store.correcting.corrected_rows import StagedCorrectedRows, tables_with_corrected_rows
from pipeline.store.correcting.corrections import Correction, count_corrected, end_corrections, read_corrections
from pipeline.store.database import Record
from pipeline.store.selections import Scope
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS
from pipeline.store.staged.quarantine import StagedQuarantine
from pipeline.store.table_changes import TableChanges
from pipeline.values import Row

if TYPE_CHECKING:
    from pipeline.run.intake import Intake


class CorrectedTable:
    """In a load. Without corrections it does nothing."""

    def __init__(self, quarantine: StagedQuarantine, *, is_revised: bool = False) -> None:
        rows, self._staged = quarantine.rows, None
        self.corrections = read_corrections(rows.db, rows.changes.candidate(CORRECTIONS.name), rows.name)
        if self.corrections or is_revised:
            self._staged = StagedCorrectedRows(rows)
            self._staged.make_room_for_marks()

    def take_up(self, intake: "Intake") -> int:
        """Replays the rows whose corrections this run changes, and returns how many."""
        return 0

    def as_compared(self, table: Table) -> Table:
        return table

    def before_comparing(self, intake: "Intake", scope: Scope | None) -> int:
        """Takes out the dismissed rows, and returns how many. `scope` has the rows that the pull speaks for."""
        if not self._staged:
            return 0
        _enter(self._staged, intake, self._staged.dismissed(scope))
        return self._staged.drop_dismissed()

    def settle(self, intake: "Intake") -> None:
        """Call it once each row has its fate."""
        if self._staged:
            _enter(self._staged, intake, self._staged.accepted())
            _enter(self._staged, intake, self._staged.set_aside())
            self._staged.settle()
            self._staged.purge()


def _enter(staged: StagedCorrectedRows, intake: "Intake", batches: Iterable[list[Record]]) -> None:
    import pyarrow as pa

    from pipeline.rows.entries import make_entries

    for batch in batches:
        entries, _ = make_entries(*intake.with_records(batch))
        for place, name in enumerate(("corrections", "fate"), len(staged.rows.shape.columns)):
            entries = entries.append_column(name, pa.array([row[place] for row in batch], pa.string()))
        staged.entries.load(entries)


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
