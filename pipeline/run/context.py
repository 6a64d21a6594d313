"""What the steps of one staging run share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from pipeline.checks.gate import Gate
from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import Workspace
from pipeline.records import RunRecord
from pipeline.run.backfill import Backfill
from pipeline.run.workers import Workers
from pipeline.store.changeset import ChangeSet
from pipeline.store.journal import Journal
from pipeline.store.state import State, Summary, TableState


@dataclass(frozen=True)
class Options:
    now: datetime | None = None
    full: bool = False
    backfill: Backfill | None = None
    # Ask only the sources that said they have more.
    continuing: bool = False
    # Keep to each source's pace, as `watch` does, and not only to `every`.
    paced: bool = False
    # Seconds to wait for the lock.
    wait: float = 0
    # The process is a command's own, so it may be ended if nothing else stops a stalled run.
    owns_process: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    # Told what the run is doing, in a few words.
    progress: Callable[[str], None] = lambda activity: None


@dataclass
class Staging:
    workspace: Workspace
    dataset: Dataset
    options: Options
    record: RunRecord
    gate: Gate
    changes: ChangeSet
    journal: Journal
    workers: Workers
    before: State
    # Starts as a copy of `before`, and becomes production's state if the run is promoted.
    state: State
    summary: Summary = field(default_factory=Summary)
    # Tables that could not be staged. Their findings have already stopped the run.
    failed: set[str] = field(default_factory=set)

    @property
    def now(self) -> datetime:
        return self.record.started

    def table_state(self, name: str) -> TableState:
        return self.state.tables.setdefault(name, TableState())

    def has_changed(self, name: str) -> bool:
        """For a table that is settled."""
        changes = self.changes
        return name in changes.tables and bool(changes.db.query(f"SELECT 1 FROM {changes.table(name)} LIMIT 1"))

    def must_recheck(self, name: str) -> bool:
        return self.is_redefined(name) or self.before.tables[name].recheck

    def is_redefined(self, name: str) -> bool:
        return self.before.tables.get(name, TableState()).definition != self.dataset.table_fingerprint(name)
