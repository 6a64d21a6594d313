"""Which run is waiting."""

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.store.journal import Journal
from pipeline.store.production import Production


def waiting_runs(journal: Journal, version: int) -> list[RunRecord]:
    """The runs whose change sets could still be promoted, newest first."""
    records = (journal.get(run) for run in reversed(journal.db.change_sets()))
    return [r for r in records if r and r.may_be_promoted and r.version == version and journal.seal_of(r.number)]


def standing_for(read: RunRecord, waiting: list[RunRecord]) -> RunRecord | None:
    """The run itself while its change set is kept, or else the first later one that is held for no other rows."""
    for record in reversed(waiting):
        covered = (
            read.holds and record.number > read.number and record.version == read.version and record.holds <= read.holds
        )
        if record.run == read.run or covered:
            return record
    return None


def waiting_run(workspace: Workspace, dataset: str, run: int | None) -> int:
    """The run whose change set `approve` would publish for `run`. By default the latest."""
    require_dataset(workspace, dataset)
    with store.reading(workspace, dataset) as db:
        journal = Journal(db)
        waiting = waiting_runs(journal, Production(db).state().version)
        asked = journal.get(run) if run else next(iter(waiting), None)
    if asked and (record := standing_for(asked, waiting)):
        return record.number
    problem = f"Run {run} of {dataset} is not waiting." if run else f"No run of {dataset} is waiting."
    raise Invalid(problem, f"To compare versions, use `lockgate diff {dataset} --from N --to M`.")
