"""Staging and promotion of one dataset, under its lock."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property

from pipeline.checks.gate import Gate
from pipeline.definition.dataset import Dataset, load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure
from pipeline.records import Decision, RunRecord
from pipeline.report import logs
from pipeline.run.context import Options, Staging
from pipeline.run.failures import as_finding
from pipeline.run.publication import publish
from pipeline.run.staging import build
from pipeline.run.workers import Workers
from pipeline.store.changeset import ChangeSet, Manifest
from pipeline.store.contracts import contract_of
from pipeline.store.database import Database
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.saved_pulls import SavedPulls, drop_spare_copies
from pipeline.store.state import State
from pipeline.values import utc_now

# While runs are held, the change sets of the first and the latest few stay, and of those that someone has looked at.
_LATEST_KEPT = 3
_REVIEWED_KEPT = 100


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
        return load_dataset(self.workspace, self.db.dataset)

    def _recover(self) -> None:
        """Finish the bookkeeping of a run that was cut short."""
        promoted = self.production.last_promotion()
        if promoted and (record := self.journal.get(promoted[0])) and record.outcome != "promoted":
            record.decision = next(self.production.entries()).summary.decision
            self._mark_promoted(record)
        version = self.production.state().version
        for run in self.db.change_sets():
            record = self.journal.get(run)
            if not (record and self.journal.seal_of(run) and record.version == version and record.may_be_promoted):
                self.db.drop_change_set(run)

    def begin(self) -> RunRecord:
        # The ledger counts too, in case staging was deleted.
        promoted = self.production.last_promotion()
        record = RunRecord(
            dataset=self.db.dataset,
            run=max(self.journal.last_number(), promoted[0] if promoted else 0) + 1,
            version=self.production.state().version,
            started=self.options.now or utc_now(),
            clock_was_set=self.options.now is not None,
            backfill=str(self.options.backfill or ""),
        )
        self.journal.save(record)
        return record

    def stage(self, work: Callable[[RunRecord], str | None] | None = None) -> RunRecord:
        """`work` builds the change set and sets the outcome. It returns the seal if the change set is to stay."""
        began, previous = time.monotonic(), self.journal.latest()
        record, seal = self.begin(), None
        record.by_steward = work is not None
        try:
            seal = (work or self.pull_and_check)(record)
        except Exception as error:
            self._fail(record, error)
        record.seconds = round(time.monotonic() - began, 3)
        with self._bookkeeping(record):
            self._log(record, previous)
            self.journal.save(record, seal)
            self._drop_replaced_change_sets(record, keep_own=seal is not None)
        return record

    def _log(self, record: RunRecord, previous: RunRecord | None) -> None:
        """A live dataset runs every few seconds, so there each topic is logged once a day."""
        news = record.findings
        if "dataset" in self.__dict__ and self.dataset.is_live:
            news, logged = logs.news_of_the_day(record, self.journal.note("logged"))
            self.journal.set_note("logged", logged)
        logs.write_run(self.workspace, record.model_copy(update={"findings": news}), previous)
        record.logged = bool(news)

    def waiting_runs(self) -> list[RunRecord]:
        return self.journal.waiting(self.production.state().version)

    def _drop_replaced_change_sets(self, record: RunRecord, keep_own: bool) -> None:
        """A run that passes covers those before it. One that is stopped leaves what a steward may be reading."""
        present = self.db.change_sets()
        earlier = [run for run in present if run != record.run]
        kept = earlier if record.outcome in ("error", "blocked") else []
        if record.outcome == "held":
            kept = [*earlier[:1], *earlier[1 - _LATEST_KEPT :], *self.db.reviewed_change_sets()[-_REVIEWED_KEPT:]]
        for run in present:
            if run not in kept and not (run == record.run and keep_own):
                self.db.drop_change_set(run)
        drop_spare_copies(self.db)

    def pull_and_check(self, record: RunRecord, steps: Callable[[Staging], bool] = build) -> str | None:
        dataset, before = self.dataset, self.production.state()
        self.journal.prune(dataset.settings.retain.age, dataset.settings.retain.versions)
        contract = contract_of(dataset, self.db, self.workspace.settings.readers)
        self.db.open_change_set(record.number)
        changes = ChangeSet(self.db, record.number, before.version + 1, self.production.contract(), contract)
        gate, state = Gate(dataset, record), before.model_copy(deep=True)
        with closing(Workers(self.workspace)) as workers:
            staging = Staging(
                self.workspace, dataset, self.options, record, gate, changes, self.journal, workers, before, state
            )
            changed = steps(staging)
        record.outcome = gate.verdict or ("staged" if changed else "unchanged")
        if record.outcome == "unchanged" and state != before:
            with self.db.transaction():
                self.production.save_state(state)
            self._discard_promoted_pulls()
        if record.outcome not in ("staged", "held"):
            return None
        manifest = Manifest(
            run=record.number,
            fingerprint=dataset.fingerprint,
            holds=record.holds,
            state=state,
            contract=contract,
            tables=changes.tables,
            summary=staging.summary,
            retain=None if record.by_steward else dataset.settings.retain,
            roll_up=dataset.is_live,
        )
        return changes.finish(manifest)

    def _discard_promoted_pulls(self) -> None:
        for source, state in self.production.state().sources.items():
            if state.saved_through:
                SavedPulls(self.journal, source).discard(0, state.saved_through)
        drop_spare_copies(self.db)

    def _fail(self, record: RunRecord, error: Exception) -> None:
        finding = as_finding(self.workspace, record.dataset, error, self.db)
        record.findings.append(finding)
        record.outcome = "blocked" if finding.severity == "block" else "error"

    @contextmanager
    def _bookkeeping(self, record: RunRecord) -> Iterator[None]:
        """When a run has already failed, a second failure from the same cause must not hide the first."""
        try:
            yield
        except (self.db.ERRORS, OSError):
            if record.outcome != "error":
                raise

    def run(self) -> RunRecord:
        record = self.stage()
        return self.promote(record) if record.outcome == "staged" else record

    def promote_latest(self) -> RunRecord:
        if (record := self.journal.latest()) is None:
            raise Failure("Nothing has been staged.", f"Run `lockgate stage {self.db.dataset}` first.")
        version = self.production.state().version
        if record.outcome in ("promoted", "unchanged", "rejected") or record.version != version:
            return RunRecord(
                dataset=record.dataset, run=record.run, outcome="unchanged", version=version, started=utc_now()
            )
        retry = record.outcome == "error" and not record.holds and record.run in self.db.change_sets()
        return self.promote(record) if record.outcome == "staged" or retry else record

    def promote(
        self,
        record: RunRecord,
        fingerprint: str | None = None,
        also: Callable[[State], None] = lambda state: None,
        decision: Decision | None = None,
    ) -> RunRecord:
        began, fingerprint = time.monotonic(), fingerprint or self.dataset.fingerprint
        self.options.progress("promoting")
        record.findings = [finding for finding in record.findings if finding.severity != "error"]
        try:
            seal = self.journal.seal_of(record.number)
            publish(
                self.production,
                record,
                seal=seal,
                fingerprint=fingerprint,
                now=self.options.now,
                decision=decision or record.decision,
                also=also,
            )
        except Exception as error:
            self._fail(record, error)
            with self._bookkeeping(record):
                logs.write_run(self.workspace, record.model_copy(update={"findings": record.findings[-1:]}))
                self.journal.save(record)
                if record.outcome == "blocked":
                    self.db.drop_change_set(record.number)
            return record
        record.seconds = round(record.seconds + time.monotonic() - began, 3)
        # The version is published whatever happens now, and the next run repeats what fails here.
        with suppress(self.db.ERRORS, OSError):
            self._mark_promoted(record)
            for run in self.db.change_sets():
                self.db.drop_change_set(run)
        return record

    def _mark_promoted(self, record: RunRecord) -> None:
        record.outcome, record.version, record.in_doubt = "promoted", self.production.state().version, False
        record.findings = [finding for finding in record.findings if finding.severity != "error"]
        self._discard_promoted_pulls()
        if record.logged or (record.findings and record.decision):
            logs.write_outcome(self.workspace, record)
        self.journal.save(record)
