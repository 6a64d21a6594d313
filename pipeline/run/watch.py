"""`watch`: runs each dataset whenever one of its sources is due."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pipeline import store
from pipeline.checks.events import STALLED
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure
from pipeline.records import RunRecord
from pipeline.run.commands import load
from pipeline.run.lookout import look_after_others
from pipeline.run.options import Options
from pipeline.run.pulls import schedule_for
from pipeline.run.session import Session
from pipeline.run.supervision import watched
from pipeline.sources.schedule import Schedule

# The lock is free for at least this long between polls, so that a steward's command gets its turn.
_SHORTEST_PAUSE = 0.2
_FIRST_RETRY_SECONDS = 10.0
_LONGEST_RETRY_SECONDS = 300.0
_LOOKOUT_SECONDS = 60.0


class _Watched:
    """While runs fail, live sources are still polled and saved at their pace, but staged ever more rarely.

    Staging a growing backlog at each poll would be slow, and would keep replacing the run that a steward is reading.
    """

    def __init__(self, name: str, options: Options) -> None:
        self.name, self.options = name, options
        self.began = time.monotonic()
        self.due = self.next_run = 0.0
        self.pace = _FIRST_RETRY_SECONDS
        self.failures = 0
        self.held: int | None = None
        self.definitions = ""
        self.source_is_down = False

    def step(self, workspace: Workspace) -> RunRecord | None:
        """Returns the record if it made a run."""
        began, self.due = time.monotonic(), 0
        if self.options.now:
            # A clock that was set runs on from there.
            self.options = replace(self.options, now=self.options.now + timedelta(seconds=began - self.began))
            self.began = began
        record = None
        if began >= self.next_run or self._poll_only(workspace):
            record = load(workspace, self.name, self.options, self._run)
            self.options = replace(self.options, full=False)
            self.failures = self.failures + 1 if record.exit_code else 0
            self.held = record.run if record.outcome == "held" else None
            backoff = min(self.pace, _FIRST_RETRY_SECONDS) * 2 ** min(self.failures - 1, 20)
            pause = _LONGEST_RETRY_SECONDS if self.held else min(backoff, _LONGEST_RETRY_SECONDS)
            self.next_run = began + pause if self.failures else 0
            if any(finding.check == STALLED.name for finding in record.findings):
                self.rest(workspace)
                return record
        if self.failures or not self.due:
            self.due = min(began + self.pace, self.next_run or began + self.pace)
        self.due = max(self.due, time.monotonic() + _SHORTEST_PAUSE)
        return record

    def rest(self, workspace: Workspace) -> None:
        """A run that stalls keeps the other datasets waiting, so they then get as much time to themselves."""
        self.due = self.next_run = time.monotonic() + workspace.settings.stalled_after.total_seconds()

    def _schedule(self, session: Session) -> Schedule:
        now = self.options.now or datetime.now(UTC)
        return schedule_for(
            session.workspace, session.dataset, session.options, session.journal, session.production.state(), now
        )

    def _run(self, session: Session) -> RunRecord:
        record = session.run()
        with suppress(Failure, session.db.ERRORS):  # The run has reported it.
            schedule, sources = self._schedule(session), session.dataset.sources_in_use
            self.definitions = session.dataset.fingerprint
            self.pace = min(map(schedule.pace, sources), default=timedelta(minutes=5)).total_seconds()
            wait = min(map(schedule.time_until_due, sources), default=timedelta(minutes=5))
            self.due = time.monotonic() + wait.total_seconds()
        return record

    def _poll_only(self, workspace: Workspace) -> bool:
        """Returns whether something has happened that makes a run worth trying now."""
        was_down, self.source_is_down = self.source_is_down, False
        try:
            with (
                store.connect(workspace, self.name, write=True, wait=self.options.wait) as db,
                watched(workspace, db, self.options) as (watchdog, options),
            ):
                if watchdog.run(lambda: self._poll(Session(workspace, db, options))):
                    return True
        except (Failure, OSError):
            self.source_is_down = True  # The next run reports it.
        return was_down and not self.source_is_down

    def _poll(self, session: Session) -> bool:
        """Returns whether the definitions have changed, or the held run has been decided."""
        dataset = session.dataset
        if dataset.fingerprint != self.definitions or (self.held and self.held not in session.db.change_sets()):
            return True
        for source in dataset.sources_in_use:
            try:
                if dataset.settings.sources[source].is_live:
                    self._schedule(session).poll_and_save(source)
            except Failure:
                self.source_is_down = True
        return False


def watch(
    root: Path,
    datasets: Sequence[str],
    options: Options,
    report: Callable[[RunRecord | Failure], None],
    stalled: str = "",
) -> None:
    """Returns once `options.stop` is set and the run under way has ended. `stalled` has just stalled."""
    queue = [_Watched(name, replace(options, paced=True, wait=30)) for name in datasets]
    workspace, next_lookout = Workspace.open(root), 0.0
    for dataset in queue:
        if dataset.name == stalled:
            dataset.rest(workspace)
    while not options.stop.wait(max(0, min(next_lookout, *(dataset.due for dataset in queue)) - time.monotonic())):
        try:
            workspace = Workspace.open(root)
        except Failure as failure:
            report(failure)  # Polling goes on under the last settings that were valid.
        first = min(queue, key=lambda dataset: dataset.due)
        if first.due <= time.monotonic() and (record := first.step(workspace)):
            report(record)
        if time.monotonic() >= next_lookout:
            look_after_others(workspace, datasets)
            next_lookout = time.monotonic() + _LOOKOUT_SECONDS
