"""What a plan is: steps that each take a run and a draft of its result, and return the next draft."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from pipeline.checks.gate import Gate
from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import Workspace
from pipeline.profiles import Profile
from pipeline.records import Counts, Decision, PullProfile
from pipeline.run.failures import as_finding
from pipeline.run.options import Options
from pipeline.run.pulls import Pulled, Pulls
from pipeline.run.workers import Workers
from pipeline.store.changeset import ChangeSet
from pipeline.store.journal import Journal
from pipeline.store.state import Kind, State, TableState


@dataclass(frozen=True)
class Run:
    """What any step may use. Steps write only to the change set, and tell the gate what they find."""

    workspace: Workspace
    # None in a rollback, which must work even while they are broken. Other plans use `dataset`.
    definitions: Dataset | None
    options: Options
    now: datetime
    before: State
    changes: ChangeSet
    journal: Journal
    gate: Gate
    resources: ExitStack

    @property
    def dataset(self) -> Dataset:
        assert self.definitions
        return self.definitions

    @cached_property
    def workers(self) -> Workers:
        return self.resources.enter_context(closing(Workers(self.workspace)))

    @cached_property
    def pulls(self) -> Pulls:
        return self.resources.enter_context(
            Pulls(
                self.workspace,
                self.dataset,
                self.options,
                self.journal,
                self.before,
                self.now,
                self.changes,
                self.workers,
            )
        )

    def state_of(self, name: str) -> TableState:
        """Before the run."""
        return self.before.tables.get(name, TableState())

    def is_redefined(self, name: str) -> bool:
        return self.state_of(name).definition != self.dataset.table_fingerprint(name)

    def must_recheck(self, name: str) -> bool:
        return self.is_redefined(name) or self.state_of(name).recheck


@dataclass(frozen=True)
class Draft:
    """What the steps so far have made of the run."""

    # It becomes production's if the run is promoted.
    state: State
    counts: Mapping[str, Counts] = field(default_factory=dict)
    # By table, the size and null rates of its pull.
    pulls: Mapping[str, PullProfile] = field(default_factory=dict)
    # What each table will have taught, if the run is promoted.
    lessons: Mapping[str, Profile] = field(default_factory=dict)
    # Tables that could not be staged. Their findings have stopped the run.
    failed: frozenset[str] = frozenset()
    # Tables with rows that would be deleted, and stay because others refer to them.
    kept: frozenset[str] = frozenset()
    # Known once the sources are closed.
    pulled: Pulled | None = None
    # For the changelog. See `Summary`.
    quarantined: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    resolved: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def table(self, name: str) -> TableState:
        return self.state.tables.get(name, TableState())

    def with_state(self, **changes: Any) -> "Draft":
        return replace(self, state=self.state.model_copy(update=changes))

    def with_table(self, name: str, **changes: Any) -> "Draft":
        return self.with_state(tables={**self.state.tables, name: self.table(name).model_copy(update=changes)})

    def with_counts(self, name: str, counts: Counts) -> "Draft":
        return replace(self, counts={**self.counts, name: counts})

    def failing(self, name: str) -> "Draft":
        return replace(self, failed=self.failed | {name})


Step = Callable[[Run, Draft], Draft]
TableStep = Callable[[Run, Draft, str], Draft]
# For one table, or several that refer to each other.
CircleStep = Callable[[Run, Draft, Sequence[str]], Draft]


@dataclass(frozen=True)
class Plan:
    kind: Kind
    steps: Sequence[Step]
    # A steward's plan carries the decision for it, and may have work that joins the promotion's transaction.
    decision: Decision | None = None
    steps_at_commit: Sequence[Callable[[State], None]] = ()
    # Before the first step, it may correct the state from which the run starts.
    prepare: Callable[[Run], Run] = lambda run: run

    @property
    def follows_definitions(self) -> bool:
        """A rollback restores the published contract's rows, so it needs none."""
        return self.kind != "rollback"


def for_each(run: Run, draft: Draft, names: Iterable[str], step: TableStep) -> Draft:
    """One that fails stops the promotion but not the others, so that a run reports all its problems."""
    db = run.changes.db
    for name in (name for name in names if name not in draft.failed):
        try:
            draft = step(run, draft, name)
        except (db.ERRORS, OSError):
            raise  # With the store itself failing, whatever followed would only mislead.
        except Exception as error:
            run.gate.report(as_finding(run.workspace, db.dataset, error, db, name))
            draft = draft.failing(name)
    return draft
