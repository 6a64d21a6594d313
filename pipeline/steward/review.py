"""Everything about one run that a steward reads before deciding."""

from dataclasses import dataclass

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.steward.access import standing_for, waiting_runs
from pipeline.steward.diff import Diff, diff_run, diff_versions
from pipeline.steward.runs import find_run
from pipeline.store.journal import Journal
from pipeline.store.production import Production

# A diff reads every changed row, which for more than this takes seconds.
QUICK_DIFF_ROWS = 20_000
ROWS_SHOWN = 10


@dataclass
class Review:
    record: RunRecord
    # The run whose change set an approval would publish: this one, or a later one that stands in for it.
    waiting: int | None = None
    diff: Diff | None = None
    # The diff was left out because of its size.
    deferred: bool = False
    # Why there is no diff although rows changed.
    gone: str = ""

    @property
    def may_approve(self) -> bool:
        return bool(self.waiting and self.record.holds)

    @property
    def may_reject(self) -> bool:
        return bool(self.waiting or (self.record.outcome == "blocked" and self.record.faulty_pulls))


def review(workspace: Workspace, dataset: str, run: int | None, *, any_size: bool = False) -> Review:
    found = Review(record := find_run(workspace, dataset, run))
    if record.may_be_promoted:
        with store.reading(workspace, dataset) as db:
            standing = standing_for(record, waiting_runs(Journal(db), Production(db).state().version))
        found.waiting = standing.run if standing else None
    if not found.waiting and record.outcome != "promoted":
        return found
    if not any_size and sum(counts.changed for counts in record.tables.values()) > QUICK_DIFF_ROWS:
        found.deferred = True
        return found
    try:
        if found.waiting:
            found.diff = diff_run(workspace, dataset, found.waiting, limit=ROWS_SHOWN)
        else:
            found.diff = diff_versions(workspace, dataset, None, record.version, limit=ROWS_SHOWN)
    except Invalid as error:
        found.gone = error.message
    return found
