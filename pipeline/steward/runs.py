"""A dataset's past runs. Reading needs no lock and changes nothing."""

from contextlib import suppress

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.report.masks import masked_runs
from pipeline.steward.waiting import under_review
from pipeline.store.journal import Journal
from pipeline.store.production import Production


def recent_runs(workspace: Workspace, name: str, limit: int) -> list[RunRecord]:
    with store.reading(workspace, name) as db:
        return masked_runs(workspace, Production(db), Journal(db).recent(limit))


def find_run(workspace: Workspace, name: str, run: int | None) -> RunRecord:
    """By default the latest."""
    with store.reading(workspace, name) as db:
        if not (record := Journal(db).get(run) if run else Journal(db).latest()):
            problem = f"{name} has no record of run {run}." if run else f"{name} has never run."
            raise Invalid(problem, f"`lockgate log {name}` lists its runs.")
        masked_runs(workspace, Production(db), [record])
    with suppress(Invalid):
        under_review(workspace, name, record.number)
    return record
