"""`stage`, `promote` and `run` for one dataset. They return a record whatever goes wrong."""

from collections.abc import Callable
from dataclasses import replace

from pipeline import store
from pipeline.definition.dataset import quoting_for, require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Busy
from pipeline.records import Counts, Finding, RunRecord
from pipeline.report import logs
from pipeline.report.changelog import write_changelog
from pipeline.report.notifications import notify
from pipeline.run.context import Options
from pipeline.run.failures import as_finding
from pipeline.run.session import Session
from pipeline.values import utc_now


def stage(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    return scheduled(workspace, dataset, options, Session.stage)


def promote(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    return scheduled(workspace, dataset, options, Session.promote_latest)


def run(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    """While a source has more, it goes on with further runs. It returns the last, with the rows and findings of all."""
    total = record = scheduled(workspace, dataset, options, Session.run)
    while record.more and not record.exit_code and not options.stop.is_set():
        record = scheduled(workspace, dataset, replace(options, full=False, continuing=True), Session.run)
        tables = {
            name: total.tables.get(name, Counts()) + record.tables.get(name, Counts())
            for name in total.tables | record.tables
        }
        earlier = [
            finding for finding in total.findings if finding.check != "freshness" and finding not in record.findings
        ]
        outcome = total.outcome if record.outcome == "unchanged" else record.outcome
        total = record.model_copy(update={"tables": tables, "findings": earlier + record.findings, "outcome": outcome})
    return total


def scheduled(workspace: Workspace, dataset: str, options: Options, work: Callable[[Session], RunRecord]) -> RunRecord:
    """Nobody is watching a schedule, so even a run that cannot start is logged and notified."""
    record = RunRecord(dataset=dataset, started=options.now or utc_now())
    try:
        return in_session(workspace, dataset, options, work)
    except Busy as busy:
        record.outcome = "busy"
        record.findings = [
            Finding(check="lock", severity="warn", message=busy.message, advice="Try again when it has ended.")
        ]
    except Exception as error:
        record.outcome = "error"
        record.findings = [as_finding(workspace, dataset, error, None)]
    logs.write_run(workspace, record)
    if dataset in workspace.defined_datasets:
        _afterwards(workspace, record, "notification", lambda: notify(workspace, record, None))
    return record


def in_session(workspace: Workspace, dataset: str, options: Options, work: Callable[[Session], RunRecord]) -> RunRecord:
    """Do the work under the dataset's lock, and then report on it."""
    require_dataset(workspace, dataset)
    with (
        quoting_for(workspace, dataset),
        store.connect(workspace, dataset, write=True, wait=options.wait) as db,
        store.explaining_errors(db),
    ):
        session = Session(workspace, db, options)
        record = work(session)
        if not record.by_steward:
            _afterwards(workspace, record, "notification", lambda: notify(workspace, record, session.journal))
    _afterwards(workspace, record, "changelog", lambda: write_changelog(workspace))
    return record


def _afterwards(workspace: Workspace, record: RunRecord, what: str, report: Callable[[], None]) -> None:
    """The outcome stands whatever becomes of a report, and the next run tries that again."""
    try:
        report()
    except Exception as error:
        cause = as_finding(workspace, record.dataset, error, None).message
        finding = Finding(
            check=what, severity="warn", message=f"The {what} failed. {cause}", advice="The next run tries again."
        )
        record.findings.append(finding)
        logs.write_run(workspace, record.model_copy(update={"findings": [finding]}))
