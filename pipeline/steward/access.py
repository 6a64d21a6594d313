"""What the reviewing commands share: which run is waiting, and which values to hide."""

from collections import defaultdict
from contextlib import suppress

from pipeline import store
from pipeline.definition.dataset import load_dataset, require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.shapes import Contract


def waiting_runs(journal: Journal, version: int) -> list[RunRecord]:
    """The runs whose change sets could still be promoted, newest first."""
    records = (journal.get(run) for run in reversed(journal.db.change_sets()))
    return [r for r in records if r and r.may_be_promoted and r.version == version and journal.seal_of(r.number)]


def waiting_run(workspace: Workspace, dataset: str, run: int | None) -> int:
    """The run whose change set to show for `run`: itself, or a later one that is held for the same rows."""
    require_dataset(workspace, dataset)
    with store.reading(workspace, dataset) as db:
        journal = Journal(db)
        waiting = waiting_runs(journal, Production(db).state().version)
        asked = journal.get(run) if run else None
    for record in reversed(waiting) if run else waiting:
        same_holds = asked and asked.holds and (asked.version, asked.holds) == (record.version, record.holds)
        if run in (None, record.run) or (same_holds and record.number > (run or 0)):
            return record.number
    problem = f"Run {run} of {dataset} is not waiting." if run else f"No run of {dataset} is waiting."
    raise Invalid(problem, f"To compare versions, use `lockgate diff {dataset} --from N --to M`.")


def sensitive_columns(workspace: Workspace, dataset: str, *contracts: Contract) -> dict[str, set[str]]:
    """Per table. A column that the definitions have only just marked is hidden at once."""
    hidden: dict[str, set[str]] = defaultdict(set)
    for contract in contracts:
        for name, shape in contract.tables.items():
            hidden[name].update(shape.sensitive)
    with suppress(Invalid):
        for name, table in load_dataset(workspace, dataset).tables.items():
            hidden[name] |= table.sensitive
    return hidden
