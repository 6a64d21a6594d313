"""Works out where a dataset stands from its runs, its lock and the clock. It changes nothing."""

import os
import shlex
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pipeline import store
from pipeline.checks.freshness import staleness
from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import Workspace
from pipeline.exit_codes import BLOCKED, ERROR
from pipeline.records import RunRecord
from pipeline.report import prose
from pipeline.report.masks import masked_runs
from pipeline.report.standing import Condition, Standing, problem_name
from pipeline.run.overdue import LONGEST_SILENCE, overdue
from pipeline.store.database import Database
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.run_files import NoteFile, PulseFile
from pipeline.store.saved_pulls import File, unreadable_files
from pipeline.values import utc_now
from pipeline.wording import count, duration, moment, one_line

_RUNS_COMPARED = 10
# A run on another machine shows no pulse here.
_LONGEST_UNSEEN_RUN = timedelta(days=1)


def failed_start(workspace: Workspace, dataset: str) -> NoteFile:
    """The file that has the last run's record, if that run did not get as far as the journal."""
    return NoteFile(workspace.root, dataset, "failed")


def assess(workspace: Workspace, db: Database, dataset: Dataset | None, now: datetime) -> Standing:
    """A writer has the lock itself, so only a reader looks for another's run. `dataset` is None if it is invalid."""
    journal = Journal(db)
    if failed := _last_failed_start(workspace, journal):
        return Standing.after(failed)
    standing = _after_runs(workspace, db, journal)
    if not db.writable and (trouble := _unreported_trouble(workspace, db, journal, standing.record, now)):
        return trouble
    if dataset is None:
        return standing
    if (late := _lateness(workspace, dataset, journal, now)) and not _is_getting_on(workspace, db, journal, now):
        message = f"{late} {standing.message}".strip()
        step = standing.next if standing.exit_code else ""
        return _trouble(dataset.name, "overdue", standing.record, message, step)
    if standing.exit_code:
        return standing
    return _staleness(dataset, db, standing.record, now) or _unreadable(dataset, journal, standing) or standing


def _unreadable(dataset: Dataset, journal: Journal, standing: Standing) -> Standing | None:
    if not journal.exists or standing.condition == "staged" or not (files := unreadable_files(journal.db)):
        return None
    name, (_, first, reason) = standing.dataset, files[0]
    if any(table.sensitive for table in dataset.tables.values()):
        reason = f"{first.name} cannot be read."  # The reason may be from before a column was marked.
    others = f" [{count(len(files) - 1, 'more file')}]" if files[1:] else ""
    step = f"replace the file, or lockgate reject {name} --file {shlex.quote(first.name)}"
    problem = problem_name("unreadable", [(source, file.name, file.digest) for source, file, _ in files])
    earlier = _error_caused_by(journal, files)
    return Standing(name, "unreadable", standing.record, ERROR, one_line(reason + others), step, problem, earlier)


def _error_caused_by(journal: Journal, files: list[tuple[str, File, str]]) -> str | None:
    """An unreadable file that comes alone ends runs in an error, and is set aside only once another file comes."""
    failed = journal.latest("error")
    newest = {source: file.saved for source, file, _ in files}
    if failed and all(number in failed.faulty_pulls.get(source, ()) for source, number in newest.items()):
        return Standing.after(failed).problem
    return None


def _last_failed_start(workspace: Workspace, journal: Journal) -> RunRecord | None:
    if not (saved := failed_start(workspace, journal.db.dataset).read()):
        return None
    record, latest = RunRecord.model_validate_json(saved), _last_load(journal)
    # A run on another machine may have got through since.
    is_over = latest and not (latest.clock_was_set or record.clock_was_set) and latest.started > record.started
    return None if is_over else record


def _after_runs(workspace: Workspace, db: Database, journal: Journal) -> Standing:
    """Only a run that reads the sources can show that their problem is over. A steward's decision cannot."""
    name, production = db.dataset, Production(db)
    version, promoted = production.state().version, production.last_promotion()
    last = _last_load(journal)
    if last is None:
        return Standing(name, "new", message="It has never run.", next=f"lockgate run {name}")
    if promoted and last.run == promoted[0]:
        # The ledger knows better if the run was cut short after its commit.
        last = last.model_copy(update={"outcome": "promoted", "version": version, "in_doubt": False})
    if last.outcome in ("held", "staged") and (last.version != version or last.run not in db.change_sets()):
        message = f"A run is due: run {last.run} was {last.outcome}, and can no longer be published."
        return Standing(name, "due", last, last.exit_code, message, f"lockgate run {name}")
    if last.outcome == "rejected" and not last.discarded:
        # Nothing was discarded that could have been the cause, so the next run meets it again.
        severities = {finding.severity for finding in last.findings}
        if severities & {"error", "block"}:
            last = last.model_copy(update={"outcome": "error" if "error" in severities else "blocked"})
    if last.exit_code:
        masked_runs(workspace, production, [last])
    if last.outcome == "blocked" and last.version != version:  # A correction may have removed the cause.
        return replace(Standing.after(last), next=f"lockgate run {name}")
    return Standing.after(last)


def _last_load(journal: Journal) -> RunRecord | None:
    """The latest load that has ended. A backfill counts only while it needs a person, or if there is no other."""
    for limit in (2, 1000):
        loads = [run for run in journal.recent(limit) if run.outcome != "running" and not run.by_steward]
        if loads and loads[0].outcome not in ("promoted", "unchanged", "rejected"):
            return loads[0]
        if ordinary := next((run for run in loads if not run.backfill), None):
            return ordinary
    return next(iter(loads), None)


def _trouble(dataset: str, condition: Condition, record: RunRecord | None, message: str, step: str = "") -> Standing:
    return Standing(
        dataset, condition, record, ERROR, message, step or f"lockgate run {dataset}", problem_name(condition)
    )


def _unreported_trouble(
    workspace: Workspace, db: Database, journal: Journal, last: RunRecord | None, now: datetime
) -> Standing | None:
    name, latest = db.dataset, journal.latest()
    if place := _unwritable(workspace, name):
        message = f"No run can write to {place}, which is read-only."
        return _trouble(name, "unwritable", last, message, f"lockgate doctor {name}")
    if not latest or not _seems_under_way(workspace, latest):
        return None
    if db.is_locked():
        silence = _silence(workspace, latest, now)
        message = f"Run {latest.run} has the lock, and has shown no progress for {duration(silence or timedelta())}."
        return _trouble(name, "stuck", latest, message, "end its process") if silence else None
    # It may just have ended, after this snapshot was taken.
    with store.reading(workspace, name) as fresh:
        if Journal(fresh).latest() != latest or not _seems_under_way(workspace, latest) or fresh.is_locked():
            return None
    if (promoted := Production(db).last_promotion()) and promoted[0] == latest.run:
        return None
    ended = latest.model_copy(update={"outcome": "error"})
    message = f"Run {latest.run}, started {moment(latest.started)}, was killed. {prose.effect(ended)}"
    # The next run reports it as an error, and that is no second problem.
    return replace(_trouble(name, "killed", ended, message), problem=problem_name("error", [("run", "", "")]))


def _seems_under_way(workspace: Workspace, latest: RunRecord) -> bool:
    promoting = latest.outcome == "staged" and PulseFile(workspace.root, latest.dataset).last_touched() is not None
    return promoting or latest.outcome == "running"


def _silence(workspace: Workspace, record: RunRecord, now: datetime) -> timedelta | None:
    """For how long a run has shown no sign of life, if that is too long. Its own watchdog should have ended it."""
    limit = workspace.settings.stalled_after
    if pulse := PulseFile(workspace.root, record.dataset).last_touched():
        return now - pulse if now - pulse > limit else None
    return now - record.started if now - record.started > max(limit, _LONGEST_UNSEEN_RUN) else None


def _is_getting_on(workspace: Workspace, db: Database, journal: Journal, now: datetime) -> bool:
    """Whether a run is under way. A long one keeps the scheduled ones out, and that is no fault."""
    latest = None if db.writable else journal.latest()
    return bool(latest and _seems_under_way(workspace, latest) and now - latest.started < LONGEST_SILENCE)


def _unwritable(workspace: Workspace, dataset: str) -> str | None:
    """A file or folder that no run could write to. Another user's counts only if its whole disk is read-only."""
    if workspace.database != "sqlite":
        return None
    for name in (f"prod/{dataset}.db", f"staging/{dataset}/runs.db", f"staging/{dataset}"):
        path = workspace.root / name
        with suppress(FileNotFoundError):
            for_everyone = path.stat().st_uid == os.getuid() or os.statvfs(path).f_flag & os.ST_RDONLY
            if for_everyone and not os.access(path, os.W_OK):
                return name
    return None


def _lateness(workspace: Workspace, dataset: Dataset, journal: Journal, now: datetime) -> str | None:
    if last := _last_load(journal):
        ended = last.started + timedelta(seconds=last.seconds)
    elif promoted := Production(journal.db).last_promotion():
        ended = promoted[1]
    elif dataset.settings.schedule and dataset.name in workspace.settings.datasets:
        written = max((workspace.root / file).stat().st_mtime for file in (dataset.file, "lockgate.yml"))
        ended = min(datetime.fromtimestamp(written, UTC), utc_now())
    else:
        return None
    if not overdue(dataset, ended, now):
        return None
    return overdue(dataset, ended, now, [record.started for record in journal.recent(_RUNS_COMPARED)])


def _staleness(dataset: Dataset, db: Database, last: RunRecord | None, now: datetime) -> Standing | None:
    """Judged at this moment rather than at the last run."""
    states = Production(db).state().tables
    for name, table in dataset.tables.items():
        if table.freshness and name in states and staleness(table.freshness, states[name], now) == "block":
            # The very problem that would block the next run. While a source is catching up, its last step tells.
            problem = problem_name("blocked", [("freshness", name, table.freshness.column or "")])
            message, step = f"{name} is past its freshness limit.", f"lockgate run {dataset.name}"
            return Standing(
                dataset.name, "stale", last, BLOCKED, message, step, None if last and last.more else problem
            )
    return None
