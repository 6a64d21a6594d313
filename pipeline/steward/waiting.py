"""The runs that wait for a decision."""

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.store.journal import Journal
from pipeline.store.production import Production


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
    with store.connect(workspace, dataset) as db, store.explaining_errors(db):
        with db.transaction():
            waiting = Journal(db).waiting(Production(db).state().version)
        record = next((record for record in waiting if run in (None, record.run)), None)
        if record is None:
            raise no_longer_waiting(dataset, run, waiting)
        db.mark_reviewed(record.number)
    return record.number
