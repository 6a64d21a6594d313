"""One dataset under its lock: follows a plan to a sealed change set, and promotes that."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

from pipeline.checks.gate import Gate
from pipeline.definition.dataset import Dataset
from pipeline.definition.loader import load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure
from pipeline.records import Decision, RunRecord
from pipeline.report import logs
from pipeline.report.late_marks import LateMarks
from pipeline.run.erasure.earlier_reports import apply_late_marks
from pipeline.run.failures import as_finding
from pipeline.run.load import LOAD
from pipeline.run.options import Options
from pipeline.run.plan import Draft, Plan, Run
from pipeline.run.publication import publish
from pipeline.run.sealing import as_record, fingerprint_of, seal
from pipeline.store.changeset import ChangeSet
from pipeline.store.contracts import contract_of
from pipeline.store.database import Database
from pipeline.store.declared_keys import declare_foreign_keys
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.saved_pulls import SavedPulls, drop_spare_copies
from pipeline.values import utc_now

# While runs are held, the change sets of the first and the latest few stay, and of those that someone has looked at.
_LATEST_KEPT = 3
_REVIEWED_KEPT = 100
# In place of the seal of a blocked run's change set, which is kept for a steward to see. No promotion accepts it.
_ONLY_TO_READ = "blocked"


class Session:
    def __init__(self, workspace: Workspace, db: Database, options: Options) -> None:
        self.workspace = workspace
        self.db = db
        self.options = options
        self.production = Production(db)
        self.journal = Journal(db)
        self.production.set_up()
        self.journal.set_up()
        self._recover()

    @cached_property
    def dataset(self) -> Dataset:
        dataset, shapes = load_dataset(self.workspace, self.db.dataset), self.production.contract().tables
        dataset.mark_traced((name, column) for name, shape in shapes.items() for column in shape.traced)
        return dataset

    @property
    def _has_loaded_dataset(self) -> bool:
        """False if its definitions are invalid, or nothing has needed them."""
        return "dataset" in self.__dict__

    def run(self, plan: Plan = LOAD) -> RunRecord:
        record = self.stage(plan)
        return self.promote(record, plan) if record.outcome == "staged" else record

    def begin(self) -> RunRecord:
        # The ledger counts too, in case staging was deleted.
        promoted = self.production.last_promotion()
        record = self.options.new_record(
            self.db.dataset,
            run=max(self.journal.last_number(), promoted[0] if promoted else 0) + 1,
            version=self.production.state().version,
            backfill=str(self.options.backfill or ""),
        )
        self.journal.save(record)
        return record

    def stage(self, plan: Plan = LOAD) -> RunRecord:
        began, previous = time.monotonic(), self.journal.latest()
        gate, token = Gate(), None  # The token is what the journal keeps as the seal.
        record = self.begin().model_copy(update={"by_steward": plan is not LOAD, "decision": plan.decision})
        try:
            if plan.follows_definitions:
                self._tidy(plan, record)
            run, draft = self._follow(plan, record, gate)
            record = as_record(record, plan, run, draft)
            if record.outcome in ("staged", "held"):
                token = seal(record, plan, run, draft)
            elif record.outcome == "blocked" and plan is LOAD:
                seal(record, plan, run, draft)
                token = _ONLY_TO_READ
            elif record.outcome == "unchanged" and draft.state != run.before:
                with self.db.transaction():
                    self.production.save_state(draft.state)
                    if draft.state.tolerated != run.before.tolerated:
                        declare_foreign_keys(self.db, run.changes.contract, draft.state)
                self._discard_promoted_pulls()
        except Exception as error:
            record = self._failed(record.model_copy(update={"findings": gate.findings, "checks": gate.results}), error)
        record.seconds = round(time.monotonic() - began, 3)
        with self._bookkeeping(record):
            if plan is LOAD and self._has_loaded_dataset:
                marks = LateMarks(self.dataset, self.journal)  # Cleaning may have shown more of them.
                record.findings += apply_late_marks(self.workspace, self.journal, marks, record.number)
        with self._bookkeeping(record):
            self._log(record, previous)
            self.journal.save(record, token)
            self._drop_replaced_change_sets(record, keep_own=token is not None)
        return record

    def _tidy(self, plan: Plan, record: RunRecord) -> None:
        retain = self.dataset.settings.retain
        self.journal.prune(retain.age, retain.versions)
        if plan is LOAD and (marks := LateMarks(self.dataset, self.journal)).tables:  # Now, as the run may never end.
            apply_late_marks(self.workspace, self.journal, marks, record.number)

    def _follow(self, plan: Plan, record: RunRecord, gate: Gate) -> tuple[Run, Draft]:
        before, published = self.production.state(), self.production.contract()
        dataset = self.dataset if plan.follows_definitions else None
        contract = contract_of(dataset, self.db, self.workspace.settings) if dataset else published
        self.db.open_change_set(record.number)
        changes = ChangeSet(self.db, record.number, before.version + 1, record.started, published, contract)
        with ExitStack() as resources:
            run = Run(
                self.workspace, dataset, self.options, record.started, before, changes, self.journal, gate, resources
            )
            run = plan.prepare(run)
            draft = Draft(run.before)
            for step in plan.steps:
                draft = step(run, draft)
        return run, draft

    def promote(self, record: RunRecord, plan: Plan = LOAD, approval: Decision | None = None) -> RunRecord:
        began, fingerprint = time.monotonic(), fingerprint_of(self.dataset if plan.follows_definitions else None)
        self.options.progress("promoting")
        record.findings = [finding for finding in record.findings if finding.severity != "error"]
        try:
            token = self.journal.seal_of(record.number)
            publish(self.production, record, plan, token, fingerprint, approval or plan.decision, self.options.now)
        except Exception as error:
            record = self._failed(record, error)
            with self._bookkeeping(record):
                logs.write_run(self.workspace, record.model_copy(update={"findings": record.findings[-1:]}))
                self.journal.save(record)
                # A later `promote` would publish a steward's change set without the rest of its plan.
                if record.outcome == "blocked" or plan is not LOAD:
                    self.db.drop_change_set(record.number)
            return record
        record.seconds = round(record.seconds + time.monotonic() - began, 3)
        # The version is published whatever happens now, and the next run repeats what fails here.
        with suppress(self.db.ERRORS, OSError):
            self._mark_promoted(record)
            for run in self.db.change_sets():
                self.db.drop_change_set(run)
        return record

    def promote_latest(self) -> RunRecord:
        if (record := self.journal.latest_that_counts()) is None:
            raise Failure("Nothing has been staged.", f"Run `lockgate stage {self.db.dataset}` first.")
        version = self.production.state().version
        if record.outcome in ("promoted", "unchanged", "rejected") or record.version != version:
            return RunRecord(
                dataset=record.dataset, run=record.run, outcome="unchanged", version=version, started=utc_now()
            )
        retry = record.outcome == "error" and not record.holds and record.run in self.db.change_sets()
        return self.promote(record) if record.outcome == "staged" or retry else record

    def waiting_runs(self) -> list[RunRecord]:
        return self.journal.waiting(self.production.state().version)

    def _recover(self) -> None:
        """Finish the bookkeeping of a run that was cut short."""
        promoted = self.production.last_promotion()
        if promoted and (record := self.journal.get(promoted[0])) and record.outcome != "promoted":
            record.decision = next(self.production.entries()).summary.decision
            self._mark_promoted(record)
        kept = [record.run for record in self.journal.staged(self.production.state().version) if not record.by_steward]
        for run in set(self.db.change_sets()).difference(kept):
            self.db.drop_change_set(run)

    def _failed(self, record: RunRecord, error: Exception) -> RunRecord:
        finding = as_finding(self.workspace, record.dataset, error, self.db)
        outcome = "blocked" if finding.severity == "block" else "error"
        # A table may have met the same failure first.
        others = [other for other in record.findings if other.message != finding.message]
        return record.model_copy(update={"findings": [*others, finding], "outcome": outcome})

    @contextmanager
    def _bookkeeping(self, record: RunRecord) -> Iterator[None]:
        """When a run has already failed, a second failure from the same cause must not hide the first."""
        try:
            yield
        except (self.db.ERRORS, OSError):
            if record.outcome != "error":
                raise

    def _log(self, record: RunRecord, previous: RunRecord | None) -> None:
        """A live dataset runs every few seconds, so there each topic is logged once a day."""
        news = record.findings
        if self._has_loaded_dataset and self.dataset.is_live:
            news, logged = logs.news_of_the_day(record, self.journal.note("logged"))
            self.journal.set_note("logged", logged)
        logs.write_run(self.workspace, record.model_copy(update={"findings": news}), previous)
        record.logged = bool(news)

    def _drop_replaced_change_sets(self, record: RunRecord, keep_own: bool) -> None:
        """A run that passes covers those before it. One that is stopped leaves what a steward may be reading."""
        present = self.db.change_sets()
        earlier = [run for run in present if run != record.run]
        if record.outcome != "error":
            earlier = [run for run in earlier if self.journal.seal_of(run) != _ONLY_TO_READ]
        kept = earlier if record.outcome in ("error", "blocked") else []
        if record.outcome == "held":
            kept = [*earlier[:1], *earlier[1 - _LATEST_KEPT :], *self.db.reviewed_change_sets()[-_REVIEWED_KEPT:]]
        for run in present:
            if run not in kept and not (run == record.run and keep_own):
                self.db.drop_change_set(run)
        drop_spare_copies(self.db)

    def _discard_promoted_pulls(self) -> None:
        for source, state in self.production.state().sources.items():
            if state.saved_through:
                SavedPulls(self.journal, source).discard(0, state.saved_through)
        drop_spare_copies(self.db)

    def _mark_promoted(self, record: RunRecord) -> None:
        record.outcome, record.version, record.in_doubt = "promoted", self.production.state().version, False
        record.findings = [finding for finding in record.findings if finding.severity != "error"]
        self._discard_promoted_pulls()
        if record.logged or (record.findings and record.decision):
            logs.write_outcome(self.workspace, record)
        self.journal.save(record)
