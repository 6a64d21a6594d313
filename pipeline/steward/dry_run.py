"""`run --dry-run`: what a run would find and change, against real production."""

from contextlib import suppress

from pipeline import store
from pipeline.definition.loader import dataset_if_valid, quoting_for, require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.quoting import quoting_barred
from pipeline.records import RunRecord
from pipeline.report.late_marks import LateMarks
from pipeline.report.logs import TRACEBACKS
from pipeline.report.masks import lifts_a_mark, masked_runs
from pipeline.run import catch_up, reporting
from pipeline.run.dry_session import DrySession, with_scratch
from pipeline.run.options import Options
from pipeline.run.supervision import watched
from pipeline.steward.diff import Diff, diff_of_open_change_set
from pipeline.store.production import Production


class DryRun(RunRecord):
    """It has no number. If it has passed with changes, its outcome is `staged`."""

    dry_run: bool = True
    # None after an error.
    diff: Diff | None = None
    # How a real run could differ.
    notes: list[str] = []
    # What a real run would write to logs/tracebacks.log.
    traceback: str = ""


def dry_run(workspace: Workspace, dataset: str, options: Options, limit: int = 5) -> DryRun:
    """It returns a record whatever goes wrong. The diff has up to `limit` rows for each kind of change."""
    with with_scratch(workspace) as workspace:
        try:
            result = _attempt(workspace, dataset, options, limit)
        except Exception as error:
            result = DryRun(**dict(reporting.end_unstarted(workspace, options.new_record(dataset), error)))
        for finding in result.findings:
            finding.listing = None
            if TRACEBACKS in finding.advice and (log := workspace.home / TRACEBACKS).exists():
                finding.advice, result.traceback = "", log.read_text(encoding="utf-8")
    return result


def _attempt(workspace: Workspace, dataset: str, options: Options, limit: int) -> DryRun:
    require_dataset(workspace, dataset)
    with (
        quoting_for(workspace, dataset),
        store.on_scratch(workspace, dataset) as db,
        watched(workspace, db, options) as (watchdog, watched_options),
    ):
        on_trial = dataset_if_valid(workspace, dataset)
        is_lifting = on_trial is not None and lifts_a_mark(on_trial, Production(db))
        with quoting_barred(is_lifting):
            result = watchdog.run(lambda: _stage(DrySession(workspace, db, watched_options), limit))
    if is_lifting:
        result.notes.append("The change unmarks, renames or drops a sensitive column, so only keys are shown.")
    if not db.sees_staging:
        result.notes.append("This user may not read staging, so saved pulls and held runs were left out.")
    if result.more:
        result.notes.append("A source has more to bring. This was only the first of the runs that would catch up.")
    return result


def _stage(session: DrySession, limit: int) -> DryRun:
    workspace, production = session.workspace, session.production
    if not session.options.full and (failure := catch_up.lack_of_headway(session.journal, production)):
        raise failure
    result = DryRun(**dict(session.stage()) | {"run": None})
    with suppress(Invalid):  # The run has reported it.
        LateMarks(session.dataset, session.journal).note_as_applied()
        masked_runs(workspace, production, [result])
    if session.has_changes:
        result.diff = diff_of_open_change_set(workspace, production, limit)
    return result
