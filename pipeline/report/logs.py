"""logs/errors.log for the steward, and logs/tracebacks.log for whoever maintains the code."""

import json
import logging
import sys
import traceback
from contextlib import closing
from logging.handlers import RotatingFileHandler

from filelock import FileLock

from pipeline.definition.workspace import Workspace
from pipeline.errors import with_causes
from pipeline.records import Finding, RunRecord
from pipeline.report import prose
from pipeline.secrets import scrub
from pipeline.values import digest, utc_now
from pipeline.wording import moment

ERRORS = "logs/errors.log"
TRACEBACKS = "logs/tracebacks.log"
ROTATE_AT_BYTES = 5_000_000
OLD_LOGS_KEPT = 5


def write_run(workspace: Workspace, record: RunRecord, previous: RunRecord | None = None) -> None:
    """One entry for a run with findings. If the run before had the very same, one line says so."""
    if not record.findings:
        return
    heading = f"{moment(record.started)}  {prose.title(record)}:"
    if previous and _problems(previous) == _problems(record):
        story = f"{prose.gist(record)} (As in run {previous.run}.) {prose.effect(record)}"
    else:
        verdict = "PASSED" if record.outcome == "staged" else record.outcome.upper()
        story = "\n  ".join([verdict, *prose.account(record)])
    _append(workspace, ERRORS, f"{heading} {story}\n")


def news_of_the_day(record: RunRecord, logged: str | None) -> tuple[list[Finding], str]:
    """The findings whose topic was not logged today, and the new value of `logged`: the topics so far, as JSON.

    A problem that stopped runs is news again if it returns after a run that passed.
    """
    today = f"{record.started:%Y-%m-%d}"
    told = {topic: day for topic, day in json.loads(logged or "{}").items() if day == today}
    topics = [f"{f.severity} {digest(f.check, f.table, f.column, f.topic)}" for f in record.findings]
    news = [finding for finding, topic in zip(record.findings, topics, strict=True) if topic not in told]
    if not record.exit_code:
        told = {topic: day for topic, day in told.items() if topic.startswith(("warn", "quarantine"))}
    return news, json.dumps(told | dict.fromkeys(topics, today))


def _problems(record: RunRecord) -> tuple[str, set[str]]:
    return record.outcome, {finding.signature for finding in record.findings}


def write_outcome(workspace: Workspace, record: RunRecord) -> None:
    """One line for what became of a run whose findings were logged earlier."""
    time = record.started if record.clock_was_set else utc_now()
    parts = f"{record.outcome.upper()}.", prose.discarded(record), prose.effect(record), prose.decided(record)
    _append(workspace, ERRORS, f"{moment(time)}  {prose.title(record)}: {' '.join(filter(None, parts))}\n")


def write_traceback(workspace: Workspace, dataset: str, error: BaseException, message: str) -> None:
    """Frames and exception types only: an exception's own text may quote a sensitive value."""
    lines = [f"{moment(utc_now())}  {dataset}: {message}\n"]
    for link in with_causes(error):
        frames = traceback.format_tb(link.__traceback__)
        lines += ["Traceback (most recent call last):\n", *frames, f"{type(link).__name__}\n"]
    _append(workspace, TRACEBACKS, "".join(lines))


def logs_lock(workspace: Workspace) -> FileLock:
    """Whoever writes or rewrites a log holds it."""
    folder = (workspace.home / ERRORS).parent
    folder.mkdir(exist_ok=True)
    return FileLock(folder / ".lock")


class _Handler(RotatingFileHandler):
    """The standard one would print a failure to write with a traceback, and go on."""

    def handleError(self, record: logging.LogRecord) -> None:
        raise


def _append(workspace: Workspace, name: str, text: str) -> None:
    path = workspace.home / name
    try:
        # The file is opened under the lock, so that no run writes to a log that another has just rotated.
        with logs_lock(workspace):
            handler = _Handler(path, "a", ROTATE_AT_BYTES, OLD_LOGS_KEPT, "utf-8", errors="backslashreplace")
            with closing(handler):
                handler.emit(logging.makeLogRecord({"msg": scrub(text)}))
    except OSError as error:
        # A full disk must not turn a promotion into a failure, or hide what the run has to say.
        print(f"{name} could not be written: {error.strerror}.", file=sys.stderr)
