"""Everything about one run that a steward reads before deciding."""

from contextlib import suppress
from dataclasses import dataclass

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.steward.diff import Diff, diff_run, diff_versions
from pipeline.steward.runs import find_run, under_review
from pipeline.store.production import Production

# A diff reads every changed row, which for more than this takes seconds.
QUICK_DIFF_ROWS = 20_000
ROWS_SHOWN = 10


@dataclass
class Review:
    record: RunRecord
    # Its number, while its change set is waiting.
    waiting: int | None = None
    has_stopped: bool = False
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
        return bool(self.waiting or (self.has_stopped and self.record.pulls_at_fault))


def review(workspace: Workspace, dataset: str, run: int | None, *, any_size: bool = False) -> Review:
    found = Review(record := find_run(workspace, dataset, run))
    with suppress(Invalid):
        found.waiting = under_review(workspace, dataset, record.number) if record.may_be_promoted else None
    with store.reading(workspace, dataset) as db:
        found.has_stopped = record.has_stopped(Production(db).state().version)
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
