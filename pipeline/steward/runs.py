"""A dataset's past runs. Reading needs no lock and changes nothing."""

from collections.abc import Callable
from contextlib import suppress

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.quoting import masked, unsafe_cells
from pipeline.records import Finding, RunRecord
from pipeline.report.masks import marked_columns
from pipeline.steward.waiting import under_review
from pipeline.store.journal import Journal
from pipeline.store.production import Production


def _read_runs(workspace: Workspace, name: str, select: Callable[[Journal], list[RunRecord]]) -> list[RunRecord]:
    with store.reading(workspace, name) as db:
        records = select(Journal(db))
        try:
            marked = marked_columns(workspace, Production(db))
        except Invalid:
            marked = None
    for finding in (finding for record in records for finding in record.findings):
        quoted = {finding.column or "", *(name for row in finding.examples for name in row.key | row.values)}
        _mask(finding, quoted if marked is None else marked[finding.table or ""])
    return records


def _mask(finding: Finding, hidden: set[str]) -> None:
    """A column may have been marked sensitive since the run. While the definitions cannot be read, any may."""
    adds_only_figures = finding.message.startswith(f"{finding.summary} (")
    if finding.column in hidden and finding.summary and not adds_only_figures:
        finding.message = finding.topic = finding.summary
    for row in finding.examples:
        row.key = masked(row.key, hidden)
        # A value that does not fit its type may have slipped there from a column that is marked now.
        unfit = dict.fromkeys(row.values if finding.check == "cast" else (), "text")
        row.values = masked(row.values, unsafe_cells(unfit, (), hidden, row.place, ()))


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
