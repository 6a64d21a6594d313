"""A dataset's past runs, and those that wait for a decision. Reading needs no lock."""

from contextlib import suppress

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.report.masks import masked_runs
from pipeline.steward.past_runs import PastRun, with_aftermath
from pipeline.store.changeset import ChangeSet
from pipeline.store.journal import Journal
from pipeline.store.production import Production


def recent_runs(workspace: Workspace, name: str, limit: int) -> list[PastRun]:
    with store.reading(workspace, name) as db:
        production = Production(db)
        return with_aftermath(production, masked_runs(workspace, production, Journal(db).recent(limit)))


def find_run(workspace: Workspace, name: str, run: int | None) -> PastRun:
    """By default the latest."""
    with store.reading(workspace, name) as db:
        if not (record := Journal(db).get(run) if run else Journal(db).latest()):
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
    return Invalid(
        f"Run {run} of {dataset} is no longer waiting." if run else f"No run of {dataset} is waiting.", advice
    )


def require_first_version(production: Production) -> None:
    """A correction is a version of its own, and needs published tables to apply to."""
    if production.state().version:
        return
    name, latest = production.db.dataset, Journal(production.db).latest_that_counts()
    advice = f"Publish a first version with `lockgate run {name}`."
    if latest and latest.outcome == "held":
        advice = f"Publish run {latest.run} with `lockgate approve {name} {latest.run}`, and then correct its rows."
    elif latest and latest.outcome == "blocked":
        advice = (
            f"`lockgate show {name}` names what has blocked run {latest.run}. Have that corrected at the source. Or set"
            " the severity of that check or rule to `warn`, run the dataset, correct the rows, and set it back."
        )
    raise Invalid(f"{name} has published nothing yet, so its rows cannot be corrected.", advice)


def latest_stopped(production: Production) -> int | None:
    """The latest run that is held, staged or blocked, if its rows are kept."""
    staged = Journal(production.db).staged(production.state().version)
    return next((record.number for record in staged), None)


def require_stopped(production: Production) -> int:
    if not (run := latest_stopped(production)):
        name = production.db.dataset
        raise Invalid(
            f"No run of {name} is held or blocked now.", f"If one was, `lockgate run {name}` brings it again."
        )
    return run


def rows_to_correct(production: Production) -> ChangeSet:
    """The open change set of a stopped run."""
    changes, _ = ChangeSet.finished(production.db, production.contract())
    if changes.contract != changes.published:
        raise Invalid(
            f"Run {changes.run} was made with other definitions than production has.",
            f"Its rows can be corrected once `lockgate run {production.db.dataset}` brings them without that edit.",
        )
    return changes


def under_review(workspace: Workspace, dataset: str, run: int | None) -> int:
    """The run whose changes someone is about to look at, by default the latest. If it waits, later runs leave it."""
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
