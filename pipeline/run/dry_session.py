"""A session that follows a plan as any does, but writes only to a scratch store and folder."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pipeline.checks.gate import Gate
from pipeline.definition.workspace import Workspace
from pipeline.records import RunRecord
from pipeline.run.load import LOAD
from pipeline.run.plan import Plan, Run
from pipeline.run.sealing import as_record, seal
from pipeline.run.session import Session
from pipeline.scratch_folder import scratch_folder
from pipeline.store.ownership import breaking_change
from pipeline.store.queries.view_trials import broken_by_views


@contextmanager
def with_scratch(workspace: Workspace) -> Iterator[Workspace]:
    with scratch_folder("lockgate-dry-") as folder:
        yield replace(workspace, scratch=folder)


class DrySession(Session):
    # Whether the change set is complete, and so can be read.
    has_changes = False

    def stage(self, plan: Plan = LOAD) -> RunRecord:
        began, record, gate = time.monotonic(), self.begin(), Gate()
        try:
            run, draft = self._follow(plan, record, gate)
            record = as_record(record, plan, run, draft)
            if record.outcome != "error":
                seal(record, plan, run, draft)
                self.has_changes = True
            if record.outcome == "staged":
                self._foresee_promotion(run)
        except Exception as error:
            record = self._failed(record.model_copy(update={"findings": gate.findings, "checks": gate.results}), error)
        record.seconds = round(time.monotonic() - began, 3)
        return record

    def _foresee_promotion(self, run: Run) -> None:
        """What a real run learns only by trying."""
        if run.changes.contract != run.changes.published:
            if broken := broken_by_views(run.dataset, run.changes):
                raise breaking_change(broken)
            self.db.grant(run.changes.contract.readers)
            self.db.check_masked_readers(run.changes.contract, is_granted=False)

    def _recover(self) -> None:
        """What looks unfinished may be a real run that is under way."""
