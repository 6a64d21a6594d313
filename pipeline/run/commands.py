"""`stage`, `promote` and `run` for one dataset. They return a record whatever goes wrong."""

from collections.abc import Callable

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Busy
from pipeline.records import Finding, RunRecord
from pipeline.report import logs
from pipeline.report.changelog import write_changelog
from pipeline.run.context import Options
from pipeline.run.failures import as_finding
from pipeline.run.session import Session
from pipeline.values import utc_now


def stage(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    return in_session(workspace, dataset, lambda session: session.stage(options))


def promote(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    options.progress("promoting")
    return in_session(workspace, dataset, Session.promote_latest)


def run(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    def both(session: Session) -> RunRecord:
        record = session.stage(options)
        if record.outcome != "staged":
            return record
        options.progress("promoting")
        return session.promote(record)

    return in_session(workspace, dataset, both)


def in_session(workspace: Workspace, dataset: str, work: Callable[[Session], RunRecord], wait: float = 0) -> RunRecord:
    record, db = RunRecord(dataset=dataset, started=utc_now()), None
    try:
        require_dataset(workspace, dataset)
        with store.connect(workspace, dataset, write=True, wait=wait) as db:
            record = work(Session(workspace, db))
    except Busy as busy:
        record.outcome = "busy"
        record.findings = [
            Finding(check="lock", severity="warn", message=busy.message, advice="Try again when it has ended.")
        ]
        logs.write_run(workspace, record)
        return record
    except Exception as error:
        record.outcome = "error"
        record.findings.append(as_finding(workspace, dataset, error, db))
        logs.write_run(workspace, record)
        return record
    try:
        write_changelog(workspace)
    except Exception as error:
        # The ledger has everything, so the next run can write it. The outcome stands.
        cause = as_finding(workspace, dataset, error, db).message
        finding = Finding(check="changelog", severity="warn", message=f"changelog.md could not be written. {cause}")
        record.findings.append(finding)
        logs.write_run(workspace, record.model_copy(update={"findings": [finding]}))
    return record
