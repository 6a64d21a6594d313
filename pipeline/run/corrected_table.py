"""What corrections add to the staging of a table from a source."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pipeline.definition.schema import Table
from pipeline.store.correcting.corrected_rows import StagedCorrectedRows
from pipeline.store.correcting.corrections import read_corrections
from pipeline.store.database import Record
from pipeline.store.selections import Scope
from pipeline.store.shapes import CORRECTIONS
from pipeline.store.staged.quarantine import StagedQuarantine

if TYPE_CHECKING:
    from pipeline.run.intake import Intake


class CorrectedTable:
    """As a load needs it: without corrections it does nothing. The plan of `correct` extends it."""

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
        """The settings by which its rows are compared with production."""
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
