"""A dataset's past runs. Reading needs no lock and changes nothing."""

from collections.abc import Callable
from contextlib import suppress

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.steward.access import masked, sensitive_columns
from pipeline.steward.waiting import under_review
from pipeline.store.journal import Journal
from pipeline.store.production import Production


def _read_runs(workspace: Workspace, name: str, select: Callable[[Journal], list[RunRecord]]) -> list[RunRecord]:
    require_dataset(workspace, name)
    with store.reading(workspace, name) as db:
        hidden, records = sensitive_columns(workspace, Production(db)), select(Journal(db))
    # A column may have been marked sensitive since.
    for finding in (finding for record in records for finding in record.findings):
        for row in finding.examples:
            row.key, row.values = (masked(cells, hidden[finding.table or ""]) for cells in (row.key, row.values))
    return records


def recent_runs(workspace: Workspace, name: str, limit: int) -> list[RunRecord]:
    return _read_runs(workspace, name, lambda journal: journal.recent(limit))


def find_run(workspace: Workspace, name: str, run: int | None) -> RunRecord:
    """By default the latest."""
    for record in _read_runs(
        workspace, name, lambda journal: list(filter(None, [journal.get(run) if run else journal.latest()]))
    ):
        with suppress(Invalid):
            under_review(workspace, name, record.number)
        return record
    problem = f"{name} has no record of run {run}." if run else f"{name} has never run."
    raise Invalid(problem, f"`lockgate log {name}` lists its runs.")
