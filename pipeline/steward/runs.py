"""A dataset's past runs, and those that wait for a decision. Reading needs no lock."""

from contextlib import suppress

from pipeline import store
from pipeline.definition.loader import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.report.masks import masked_runs
from pipeline.steward.past_runs import PastRun, with_aftermath
from pipeline.store.journal import Journal
from pipeline.store.production import Production


def recent_runs(workspace: Workspace, name: str, limit: int) -> list[PastRun]:
    with store.reading(workspace, name) as db:
        production = Production(db)
        return with_aftermath(production, masked_runs(workspace, production, Journal(db).recent(limit)))


def find_run(workspace: Workspace, name: str, run: int | None) -> PastRun:
    """By default the latest. If it waits, it is kept from now on, since someone is looking at it."""
    with store.reading(workspace, name) as db:
        record = Journal(db).get(run) if run else Journal(db).latest()
        if not record:
            problem = f"{name} has no record of run {run}." if run else f"{name} has never run."
            raise Invalid(problem, f"`lockgate log {name}` lists its runs.")
        production = Production(db)
        (found,) = with_aftermath(production, masked_runs(workspace, production, [record]))
    if found.is_waiting:
        with suppress(Invalid):
            under_review(workspace, name, found.number)
    return found


def no_longer_waiting(dataset: str, run: int | None, waiting: list[RunRecord]) -> Invalid:
    advice = f"To compare versions, use `lockgate diff {dataset} --from N --to M`."
    if waiting:
        advice = f"Review run {waiting[0].run} with `lockgate diff {dataset} {waiting[0].run}`."
    message = f"Run {run} of {dataset} is no longer waiting." if run else f"No run of {dataset} is waiting."
    return Invalid(message, advice)


def under_review(workspace: Workspace, dataset: str, run: int | None) -> int:
    """The run whose changes someone is about to look at, by default the latest. Later held runs do not displace it."""
    require_dataset(workspace, dataset)
    with store.connect(workspace, dataset) as db:
        with db.transaction():
            staged = Journal(db).staged(Production(db).state().version)
            ended = Journal(db).get(run) if run else None
        if record := next((record for record in staged if run in (None, record.run)), None):
            if record.may_be_promoted:
                db.mark_reviewed(record.number)
            return record.number
    refusal = no_longer_waiting(dataset, run, staged)
    if ended and ended.outcome == "promoted":
        raise Invalid(refusal.message, f"`lockgate diff {dataset} --to {ended.version}` shows what it changed.")
    if ended and ended.outcome == "blocked":
        raise Invalid(f"The rows of run {run} of {dataset} are not kept.", refusal.advice)
    raise refusal
