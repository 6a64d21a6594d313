"""`stage`, `promote` and `run` for one dataset. They return a record whatever goes wrong."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Busy, Failure, Invalid
from pipeline.records import Counts, Finding, RunRecord
from pipeline.report import logs
from pipeline.report.changelog import write_changelog
from pipeline.report.notifications import notify
from pipeline.report.standing import Standing
from pipeline.run import lookout
from pipeline.run.assessment import assess, failed_start
from pipeline.run.catch_up import lack_of_headway
from pipeline.run.context import Options
from pipeline.run.failures import as_finding
from pipeline.run.session import Session
from pipeline.run.supervision import watched
from pipeline.store.run_files import PulseFile
from pipeline.values import utc_now
from pipeline.watchdog import CutShort, Stalled

Work = Callable[[Session], RunRecord]
# For a database to notice that the run which had the lock is gone.
_RELOCK_SECONDS = 10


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


def scheduled(workspace: Workspace, dataset: str, options: Options, work: Work) -> RunRecord:
    """Nobody is watching a schedule, so even a run that cannot start is logged and notified."""
    if work is Session.promote_latest:
        return _reported(workspace, dataset, options, lambda: in_session(workspace, dataset, options, work))

    def load(session: Session) -> RunRecord:
        failed_start(workspace, dataset).remove()
        if failure := None if options.full else lack_of_headway(session.journal, session.production):
            return _end_as_error(session, session.begin(), failure)
        return work(session)

    record = _reported(workspace, dataset, options, lambda: in_session(workspace, dataset, options, load))
    if record.outcome == "error" and record.run is None and dataset in workspace.defined_datasets:
        failed_start(workspace, dataset).write(record.model_dump_json())
    return record


def _reported(workspace: Workspace, dataset: str, options: Options, attempt: Callable[[], RunRecord]) -> RunRecord:
    record = RunRecord(dataset=dataset, started=options.now or utc_now(), clock_was_set=options.now is not None)
    try:
        return attempt()
    except Busy as busy:
        record.outcome = "busy"
        record.findings = [
            Finding(check="lock", severity="warn", message=busy.message, advice="Try again when it has ended.")
        ]
    except Exception as error:
        record.outcome = "error"
        record.findings = [as_finding(workspace, dataset, error, None)]
    logs.write_run(workspace, record)
    if dataset in workspace.defined_datasets and workspace.settings.notify:
        _afterwards(workspace, record, "notification", lambda: _tell_without_lock(workspace, record))
    return record


def _tell_without_lock(workspace: Workspace, record: RunRecord) -> None:
    if record.outcome == "busy":
        lookout.tell_of(workspace, record.dataset, utc_now())  # The run that has the lock may be stuck.
    else:
        notify(workspace, Standing.after(record), None)


def in_session(workspace: Workspace, dataset: str, options: Options, work: Work) -> RunRecord:
    """Do the work under the dataset's lock and a watchdog, and then report on it."""
    require_dataset(workspace, dataset)
    try:
        return _under_lock(workspace, dataset, options, work)
    except CutShort as cause:
        return report_cut_short(workspace, dataset, options, cause)


def report_cut_short(workspace: Workspace, dataset: str, options: Options, cause: CutShort) -> RunRecord:
    """On a new connection, since the old one may be stuck."""

    def latest(session: Session) -> RunRecord:
        record = session.journal.latest()
        if record and any(finding.message == cause.message for finding in record.findings):
            return record
        return _end_as_error(session, session.begin(), cause)

    try:
        return _under_lock(workspace, dataset, replace(options, wait=_RELOCK_SECONDS), latest, cause)
    except (Failure, OSError):
        raise cause from None


def _under_lock(
    workspace: Workspace, dataset: str, options: Options, work: Work, cause: CutShort | None = None
) -> RunRecord:
    """`cause` is why the last run did not end, where that is known."""
    with store.connect(workspace, dataset, write=True, wait=options.wait) as db, store.explaining_errors(db):
        was_cut_short = bool(cause or PulseFile(workspace.root, dataset).last_touched())
        with watched(workspace, db, options) as (watchdog, reporting):
            session = watchdog.run(lambda: Session(workspace, db, reporting))
            unfinished = watchdog.run(lambda: _close_unfinished(session, was_cut_short, cause))
            if unfinished and not cause:
                # Now, since this run may be killed as well.
                _afterwards(workspace, unfinished, "notification", lambda: _tell(session, unfinished))
            record = watchdog.run(lambda: work(session))
        _afterwards(workspace, record, "notification", lambda: _tell(session, record))
    _afterwards(workspace, record, "changelog", lambda: write_changelog(workspace))
    return record


def _close_unfinished(session: Session, was_cut_short: bool, cause: CutShort | None) -> RunRecord | None:
    """A staged run that was cut short was being promoted. Its change set stays, so `promote` can try again."""
    record = session.journal.latest()
    if not record or not (record.outcome == "running" or (record.outcome == "staged" and was_cut_short)):
        return None
    if cause and record.outcome == "running" and not record.clock_was_set:
        record.seconds = round((utc_now() - record.started).total_seconds(), 3)
    return _end_as_error(session, record, cause or Failure("The run was interrupted."))


def _end_as_error(session: Session, record: RunRecord, cause: Failure) -> RunRecord:
    check = "stalled" if isinstance(cause, Stalled) else "run"
    record.outcome = "error"
    record.findings.append(Finding(check=check, severity="error", message=cause.message, advice=cause.advice))
    logs.write_run(session.workspace, record)
    session.journal.save(record)
    return record


def _tell(session: Session, record: RunRecord) -> None:
    workspace, dataset = session.workspace, None
    if not workspace.settings.notify:
        return
    with suppress(Invalid):  # A run reports it.
        dataset = session.dataset
    try:
        # A run has come, so as of its own time none is overdue. A decision says nothing of that.
        now = utc_now() if record.decision and not record.clock_was_set else record.started
        standing = assess(workspace, session.db, dataset, now)
    except session.db.ERRORS:
        standing = Standing.after(record)
    if record.outcome == "error" and not record.by_steward and not standing.problem:
        standing = Standing.after(record)  # The journal could not take it, or it was about an earlier run.
    notify(workspace, standing, session.journal)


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
