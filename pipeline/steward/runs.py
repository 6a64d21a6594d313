"""A dataset's past runs, and those that wait for a decision. Reading needs no lock."""

from contextlib import suppress

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.report.masks import masked_runs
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


def no_longer_waiting(dataset: str, run: int | None, waiting: list[RunRecord]) -> Invalid:
    advice = f"To compare versions, use `lockgate diff {dataset} --from N --to M`."
    if waiting:
        advice = f"Review run {waiting[0].run} with `lockgate diff {dataset} {waiting[0].run}`."
    return Invalid(
        f"Run {run} of {dataset} is no longer waiting." if run else f"No run of {dataset} is waiting.", advice
    )


def under_review(workspace: Workspace, dataset: str, run: int | None) -> int:
    """The waiting run that someone is about to look at, by default the latest. Later runs then leave it in place."""
    require_dataset(workspace, dataset)
    with store.connect(workspace, dataset) as db:
        with db.transaction():
            waiting = Journal(db).waiting(Production(db).state().version)
        record = next((record for record in waiting if run in (None, record.run)), None)
        if record is None:
            raise no_longer_waiting(dataset, run, waiting)
        db.mark_reviewed(record.number)
    return record.number
