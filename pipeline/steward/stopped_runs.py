"""Whether a dataset's rows can be corrected, and those of a run that is held or blocked."""

from pipeline.errors import Invalid
from pipeline.store.changeset import ChangeSet
from pipeline.store.journal import Journal
from pipeline.store.production import Production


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


def stopped_changes(production: Production) -> ChangeSet:
    """The change set of a stopped run, which the caller has opened."""
    changes, _ = ChangeSet.finished(production.db, production.contract())
    if changes.contract != changes.published:
        raise Invalid(
            f"Run {changes.run} was made with other definitions than production has.",
            f"Its rows can be corrected once `lockgate run {production.db.dataset}` brings them without that edit.",
        )
    return changes
