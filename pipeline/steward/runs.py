"""A dataset's past runs. Reading needs no lock and changes nothing."""

from collections.abc import Callable

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.quoting import masked
from pipeline.records import RunRecord
from pipeline.steward.masking import sensitive_columns
from pipeline.store.journal import Journal
from pipeline.store.production import Production


def _read_runs(workspace: Workspace, name: str, select: Callable[[Journal], list[RunRecord]]) -> list[RunRecord]:
    require_dataset(workspace, name)
    with store.reading(workspace, name) as db:
        hidden, records = sensitive_columns(workspace, Production(db)), select(Journal(db))
    # A column may have been marked sensitive since.
    for finding in (finding for record in records for finding in record.findings):
        columns = hidden[finding.table or ""]
        if finding.column in columns and finding.summary and finding.summary not in finding.message:
            finding.message = finding.topic = finding.summary
        for row in finding.examples:
            row.key, row.values = masked(row.key, columns), masked(row.values, columns)
    return records


def recent_runs(workspace: Workspace, name: str, limit: int) -> list[RunRecord]:
    return _read_runs(workspace, name, lambda journal: journal.recent(limit))


def find_run(workspace: Workspace, name: str, run: int | None) -> RunRecord:
    """By default the latest."""
    for record in _read_runs(
        workspace, name, lambda journal: list(filter(None, [journal.get(run) if run else journal.latest()]))
    ):
        return record
    problem = f"{name} has no record of run {run}." if run else f"{name} has never run."
    raise Invalid(problem, f"`lockgate log {name}` lists its runs.")
