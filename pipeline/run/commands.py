"""`stage`, `promote` and `run` for one dataset. They return a record whatever goes wrong."""

from collections.abc import Callable
from dataclasses import replace

from pipeline import store
from pipeline.definition.loader import quoting_for, require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure
from pipeline.records import RunRecord
from pipeline.run import catch_up, reporting
from pipeline.run.assessment import failed_start
from pipeline.run.options import Options
from pipeline.run.session import Session
from pipeline.run.supervision import watched
from pipeline.store.run_files import PulseFile
from pipeline.watchdog import CutShort

Work = Callable[[Session], RunRecord]
# For a database to notice that the run which had the lock is gone.
_RELOCK_SECONDS = 10


def run(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    """While a source has more, it goes on with further runs. It returns the last, with the rows and findings of all."""
    total = record = load(workspace, dataset, options, Session.run)
    while record.more and not record.exit_code and not options.stop.is_set():
        record = load(workspace, dataset, replace(options, full=False, continuing=True), Session.run)
        total = catch_up.combined(total, record)
    return total


def stage(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    return load(workspace, dataset, options, Session.stage)


def promote(workspace: Workspace, dataset: str, options: Options) -> RunRecord:
    unstarted = options.new_record(dataset)
    try:
        return in_session(workspace, dataset, options, Session.promote_latest)
    except Exception as error:
        return reporting.failed_outside_session(workspace, unstarted, error)


def load(workspace: Workspace, dataset: str, options: Options, work: Work) -> RunRecord:
    """One run that reads the sources. If it cannot even start, `status` shows that until one does."""

    def begin(session: Session) -> RunRecord:
        failed_start(workspace, dataset).remove()
        if not options.full and (failure := catch_up.lack_of_headway(session.journal, session.production)):
            return reporting.end_as_error(session, session.begin(), failure)
        return work(session)

    unstarted = options.new_record(dataset)
    try:
        return in_session(workspace, dataset, options, begin)
    except Exception as error:
        record = reporting.failed_outside_session(workspace, unstarted, error)
    if record.outcome == "error" and dataset in workspace.defined_datasets:
        failed_start(workspace, dataset).write(record.model_dump_json())
    return record


def in_session(
    workspace: Workspace, dataset: str, options: Options, work: Work, cause: CutShort | None = None
) -> RunRecord:
    """Do the work under the dataset's lock and a watchdog, and then report on it.

    `cause` is why the last run did not end, where that is known.
    """
    require_dataset(workspace, dataset)
    try:
        with quoting_for(workspace, dataset), store.connect(workspace, dataset, write=True, wait=options.wait) as db:
            was_cut_short = bool(cause or PulseFile(workspace.root, dataset).last_touched())
            with watched(workspace, db, options) as (watchdog, watched_options):
                session = watchdog.run(lambda: Session(workspace, db, watched_options))
                unfinished = watchdog.run(lambda: reporting.close_unfinished(session, was_cut_short, cause))
                if unfinished and not cause:
                    reporting.notify_of(session, unfinished)  # Now, since this run may be killed as well.
                record = watchdog.run(lambda: work(session))
            reporting.notify_of(session, record)
    except CutShort as cut_short:
        if cause:
            raise
        return report_cut_short(workspace, dataset, options, cut_short)
    reporting.update_changelog(workspace, record)
    return record


def report_cut_short(workspace: Workspace, dataset: str, options: Options, cause: CutShort) -> RunRecord:
    """On a new connection, since the old one may be stuck."""

    def latest(session: Session) -> RunRecord:
        record = session.journal.latest()
        if record and any(finding.message == cause.message for finding in record.findings):
            return record
        return reporting.end_as_error(session, session.begin(), cause)

    try:
        return in_session(workspace, dataset, replace(options, wait=_RELOCK_SECONDS), latest, cause)
    except (Failure, OSError):
        raise cause from None
