"""Tells how a run ended, also where the run itself could not: in the log, the changelog and notifications."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pipeline.checks.check import Check, Measure
from pipeline.checks.events import CHANGELOG, LOCK, NOTIFICATION, RUN, STALLED
from pipeline.definition.workspace import Workspace
from pipeline.errors import Busy, Failure, Invalid
from pipeline.records import RunRecord
from pipeline.report import logs
from pipeline.report.changelog import write_changelog
from pipeline.report.notifications import notify
from pipeline.report.standing import Standing
from pipeline.run import lookout
from pipeline.run.assessment import assess
from pipeline.run.failures import as_finding
from pipeline.run.session import Session
from pipeline.values import utc_now
from pipeline.watchdog import CutShort, Stalled


def end_unstarted(workspace: Workspace, record: RunRecord, error: Exception) -> RunRecord:
    if isinstance(error, Busy):
        record.outcome, record.findings = "busy", [LOCK.finding(Measure(error.message))]
    else:
        record.outcome, record.findings = "error", [as_finding(workspace, record.dataset, error, None)]
    return record


def failed_outside_session(workspace: Workspace, record: RunRecord, error: Exception) -> RunRecord:
    """Nobody is watching a schedule, so even a run that cannot start is logged and notified."""
    logs.write_run(workspace, end_unstarted(workspace, record, error))
    if record.dataset in workspace.defined_datasets and workspace.settings.notify:
        with _attempting(workspace, record, NOTIFICATION):
            if record.outcome == "busy":
                lookout.tell_of(workspace, record.dataset, utc_now())  # The run that has the lock may be stuck.
            else:
                notify(workspace, Standing.after(record), None)
    return record


def close_unfinished(session: Session, was_cut_short: bool, cause: CutShort | None) -> RunRecord | None:
    """A staged run that was cut short was being promoted. Its change set stays, so `promote` can try again."""
    record = session.journal.latest()
    if not record or not (record.outcome == "running" or (record.outcome == "staged" and was_cut_short)):
        return None
    if cause and record.outcome == "running" and not record.clock_was_set:
        record.seconds = round((utc_now() - record.started).total_seconds(), 3)
    return end_as_error(session, record, cause or Failure("The run was interrupted."))


def end_as_error(session: Session, record: RunRecord, cause: Failure) -> RunRecord:
    check = STALLED if isinstance(cause, Stalled) else RUN
    record.outcome = "error"
    record.findings.append(check.finding(Measure(cause.message, advice=cause.advice)))
    logs.write_run(session.workspace, record)
    session.journal.save(record)
    return record


def notify_of(session: Session, record: RunRecord) -> None:
    if session.workspace.settings.notify:
        with _attempting(session.workspace, record, NOTIFICATION):
            notify(session.workspace, _standing(session, record), session.journal)


def update_changelog(workspace: Workspace, record: RunRecord) -> None:
    with _attempting(workspace, record, CHANGELOG):
        write_changelog(workspace)


def _standing(session: Session, record: RunRecord) -> Standing:
    dataset = None
    with suppress(Invalid):  # A run reports it.
        dataset = session.dataset
    try:
        # A run has come, so as of its own time none is overdue. A decision says nothing of that.
        now = utc_now() if record.decision and not record.clock_was_set else record.started
        standing = assess(session.workspace, session.db, dataset, now)
    except session.db.ERRORS:
        return Standing.after(record)
    if record.outcome == "error" and not record.by_steward and not standing.problem:
        return Standing.after(record)  # The journal could not take it, or it was about an earlier run.
    return standing


@contextmanager
def _attempting(workspace: Workspace, record: RunRecord, check: Check) -> Iterator[None]:
    """The outcome stands whatever becomes of a report, and the next run tries that again."""
    try:
        yield
    except Exception as error:
        cause = as_finding(workspace, record.dataset, error, None).message
        finding = check.finding(Measure(f"The {check.name} failed. {cause}"))
        record.findings.append(finding)
        logs.write_run(workspace, record.model_copy(update={"findings": [finding]}))
