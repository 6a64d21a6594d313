"""Everything about one run that a steward reads before deciding."""

from dataclasses import dataclass

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.steward.diff import Diff, DiffChoice, diff
from pipeline.steward.past_runs import PastRun
from pipeline.steward.runs import find_run
from pipeline.store.production import Production

ROWS_SHOWN = 10


@dataclass
class Review:
    record: PastRun
    has_stopped: bool
    diff: Diff | None = None
    # Why there is no diff although rows changed.
    gone: str = ""

    @property
    def may_approve(self) -> bool:
        return self.record.is_waiting and bool(self.record.holds)

    @property
    def may_reject(self) -> bool:
        return self.record.is_waiting or (self.has_stopped and bool(self.record.pulls_at_fault))

    @property
    def compared(self) -> DiffChoice:
        record = self.record
        if record.is_staged:
            return DiffChoice(record.dataset, record.run)
        return DiffChoice(record.dataset, old=(record.version or 1) - 1, new=record.version)


def review(workspace: Workspace, dataset: str, run: int | None) -> Review:
    record = find_run(workspace, dataset, run)
    with store.reading(workspace, dataset) as db:
        found = Review(record, record.has_stopped(Production(db).state().version))
    if record.is_staged or record.outcome == "promoted":
        try:
            found.diff = diff(workspace, found.compared, limit=ROWS_SHOWN)
        except Invalid as error:
            found.gone = error.message
    return found
