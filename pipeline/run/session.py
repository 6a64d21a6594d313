"""Staging and promotion of one dataset, under its lock."""

import getpass
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from pipeline.checks.gate import Gate
from pipeline.definition.dataset import Dataset, load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Refused
from pipeline.records import Finding, RunRecord
from pipeline.report import logs
from pipeline.run.context import Options, Staging
from pipeline.run.failures import as_finding
from pipeline.run.staging import build
from pipeline.store import promotion
from pipeline.store.changeset import ChangeSet, Manifest
from pipeline.store.contracts import contract_of
from pipeline.store.database import Database
from pipeline.store.journal import Journal
from pipeline.store.production import Entry, Production
from pipeline.values import utc_now

_STAGE_AGAIN = "Stage it again with `lockgate run`."


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


class Session:
    def __init__(self, workspace: Workspace, db: Database) -> None:
        self.workspace = workspace
        self.db = db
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
            self._mark_promoted(record)
        if (record := self.journal.latest()) and record.outcome == "running":
            record.outcome = "error"
            record.findings.append(Finding(check="run", severity="error", message="The run was interrupted."))
            logs.write_run(self.workspace, record)
            self.journal.save(record)
        for run in self.db.change_sets():
            if not self.journal.seal_of(run) or (promoted and run <= promoted[0]):
                self.db.drop_change_set(run)

    def begin(self, options: Options) -> RunRecord:
        # The ledger counts too, in case staging was deleted.
        promoted = self.production.last_promotion()
        record = RunRecord(
            dataset=self.db.dataset,
            run=max(self.journal.last_number(), promoted[0] if promoted else 0) + 1,
            version=self.production.state().version,
            started=options.now or utc_now(),
            clock_was_set=options.now is not None,
        )
        self.journal.save(record)
        return record

    def stage(self, options: Options) -> RunRecord:
        began, previous = time.monotonic(), self.journal.latest()
        record, seal = self.begin(options), None
        try:
            seal = self._stage(record, options)
        except Exception as error:
            self._fail(record, error)
        record.seconds = round(time.monotonic() - began, 3)
        with self._bookkeeping(record):
            logs.write_run(self.workspace, record, previous)
            self.journal.save(record, seal)
            # A change set that waits for a steward outlives runs that fail, but not one that replaces it.
            for run in self.db.change_sets():
                if (run == record.run and not seal) or (
                    run != record.run and record.outcome not in ("error", "blocked")
                ):
                    self.db.drop_change_set(run)
        return record

    def _stage(self, record: RunRecord, options: Options) -> str | None:
        """Returns the seal if there is a change set to keep."""
        dataset, before = self.dataset, self.production.state()
        contract = contract_of(dataset, self.db, self.workspace.settings.readers)
        self.db.open_change_set(record.number)
        changes = ChangeSet(self.db, record.number, before.version + 1, self.production.contract(), contract)
        gate = Gate(dataset, record)
        staging = Staging(self.workspace, dataset, options, record, gate, changes, before, before.model_copy(deep=True))
        changed = build(staging)
        record.outcome = gate.verdict or ("staged" if changed else "unchanged")
        if record.outcome == "unchanged" and staging.state != before:
            with self.db.transaction():
                self.production.save_state(staging.state)
        if record.outcome not in ("staged", "held"):
            return None
        manifest = Manifest(
            run=record.number,
            fingerprint=dataset.fingerprint,
            holds=record.holds,
            state=staging.state,
            contract=contract,
            tables=changes.tables,
            summary=staging.summary,
        )
        return changes.finish(manifest)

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

    def promote_latest(self) -> RunRecord:
        if (record := self.journal.latest()) is None:
            raise Failure("Nothing has been staged.", f"Run `lockgate stage {self.db.dataset}` first.")
        if record.outcome in ("promoted", "unchanged", "rejected"):
            return RunRecord(
                dataset=record.dataset, run=record.run, outcome="unchanged", version=record.version, started=utc_now()
            )
        retry = record.outcome == "error" and record.run in self.db.change_sets()
        return self.promote(record) if record.outcome == "staged" or retry else record

    def promote(self, record: RunRecord) -> RunRecord:
        began, fingerprint = time.monotonic(), self.dataset.fingerprint
        record.findings = [finding for finding in record.findings if finding.severity != "error"]
        try:
            self.commit(record, fingerprint)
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

    def commit(self, record: RunRecord, fingerprint: str) -> None:
        """The one transaction that changes what analysts see."""
        db, production = self.db, self.production
        if record.number not in db.change_sets():
            raise Refused(f"The change set of run {record.run} is gone.", _STAGE_AGAIN)
        db.open_change_set(record.number)
        with db.transaction():
            if db.seal() != self.journal.seal_of(record.number):
                raise Refused("The change set was altered after it was checked.", _STAGE_AGAIN)
            changes, manifest = ChangeSet.finished(db, production.contract())
            state, present = manifest.state, production.state()
            if (state.version, state.revision) != (present.version, present.revision):
                raise Refused("Production has changed since the change set was checked.", _STAGE_AGAIN)
            if manifest.fingerprint != fingerprint:
                raise Refused("The definitions have changed since the change set was checked.", _STAGE_AGAIN)
            if manifest.holds and not record.decision:
                raise Refused("The change set is held, and nobody has approved it.")
            promotion.apply(production, changes, state)
            state.version = changes.version
            production.save_state(state)
            entry = Entry(
                dataset=record.dataset,
                first_version=state.version,
                version=state.version,
                run=record.number,
                at=record.started if record.clock_was_set else utc_now(),
                summary=manifest.summary.model_copy(update={"decision": record.decision}),
            )
            production.record_version(entry, state, current_user())
            record.in_doubt = True
        record.outcome, record.version, record.in_doubt = "promoted", state.version, False

    def _mark_promoted(self, record: RunRecord) -> None:
        record.outcome, record.version, record.in_doubt = "promoted", self.production.state().version, False
        record.findings = [finding for finding in record.findings if finding.severity != "error"]
        if record.findings:
            logs.write_outcome(self.workspace, record)
        self.journal.save(record)
