"""Where a dataset stands. Reading needs no lock and changes nothing."""

from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from pipeline import store
from pipeline.checks.freshness import fresh_as_of, staleness
from pipeline.definition.dataset import Dataset
from pipeline.definition.loader import load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.records import Outcome
from pipeline.report.standing import Condition
from pipeline.run.assessment import assess
from pipeline.secrets import scrub
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.saved_pulls import count_waiting, unreadable_files
from pipeline.store.state import State


class TableFreshness(BaseModel):
    as_of: datetime | None
    state: Literal["fresh", "late", "stale"]


class Status(BaseModel):
    dataset: str
    condition: Condition = "new"
    # None if production cannot be read.
    version: int | None = None
    rows: dict[str, int] = {}
    quarantined: int = 0
    run: int | None = None
    outcome: Outcome | None = None
    last_check: datetime | None = None
    last_change: datetime | None = None
    freshness: dict[str, TableFreshness] = {}
    # Set from a rollback until the next change is approved.
    rolled_back_to: int | None = None
    saved_pulls: int = 0
    unreadable_files: list[str] = []
    held_run: int | None = None
    # What needs a person, if anything does, and the command to type for it.
    waiting: str = ""
    next: str = ""
    exit_code: int = 0


def status(workspace: Workspace, name: str, now: datetime) -> Status:
    found = Status(dataset=name)
    try:
        try:
            dataset = load_dataset(workspace, name)
        except Invalid:
            _fill_in(found, workspace, None, now)  # What is published is still worth showing.
            raise
        _fill_in(found, workspace, dataset, now)
    except Failure as failure:
        found.waiting, found.next = scrub(f"{failure.message} {failure.advice}".strip()), ""
        found.condition, found.exit_code = "error", failure.exit_code
    return found


def _fill_in(found: Status, workspace: Workspace, dataset: Dataset | None, now: datetime) -> None:
    with store.reading(workspace, found.dataset) as db:
        production, journal = Production(db), Journal(db)
        state, promoted = production.state(), production.last_promotion()
        published_through = {name: source.saved_through for name, source in state.sources.items()}
        found.saved_pulls = count_waiting(db, published_through) if journal.exists else 0
        if found.saved_pulls:
            found.unreadable_files = list(dict.fromkeys(file.name for _, file, _ in unreadable_files(db)))
        waiting = journal.waiting(state.version)
        standing = assess(workspace, db, dataset, now)
        if found.saved_pulls and not standing.message and not db.is_locked():
            message = "A run is due, to publish what is saved."
            standing = replace(standing, condition="due", message=message, next=f"lockgate run {found.dataset}")
    found.version, found.last_change = state.version, promoted and promoted[1]
    found.rows = {table: figures.rows for table, figures in state.tables.items()}
    found.quarantined = sum(figures.quarantined for figures in state.tables.values())
    found.rolled_back_to = state.rolled_back_to
    found.held_run = next((record.run for record in waiting if record.outcome == "held"), None)
    if last := standing.record:
        found.run, found.outcome, found.last_check = last.run, last.outcome, last.started
    found.condition, found.exit_code = standing.condition, standing.exit_code
    found.waiting, found.next = standing.message, standing.next
    if dataset:
        _add_freshness(found, dataset, state, now)


def _add_freshness(found: Status, dataset: Dataset, state: State, now: datetime) -> None:
    """Judged at this moment rather than at the last run, so that a schedule that has stopped shows too."""
    for name, table in dataset.tables.items():
        if table.freshness and name in state.tables:
            severity = staleness(table.freshness, state.tables[name], now)
            is_hidden = table.freshness.column in table.sensitive
            found.freshness[name] = TableFreshness(
                as_of=None if is_hidden else fresh_as_of(table.freshness, state.tables[name]),
                state="stale" if severity == "block" else "late" if severity else "fresh",
            )
