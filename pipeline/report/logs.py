"""logs/errors.log for the steward, and logs/tracebacks.log for whoever maintains the code."""

import json
import logging
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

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
# How an entry starts, how a finding does, and how one line gives the gist of a finding that was logged before.
_HEADING = re.compile(r"\S+ \S+ UTC  (\w+)(?: run \d+)?: ?")
_LABEL = f"(?:{'|'.join(prose.LABELS.values())})"
_FINDING = re.compile(rf"  {_LABEL} \((?:table (\w+), )?check (\w+)\)")
_GIST = re.compile(rf"{_LABEL}(?: in (\w+))?: (.*)(?= \(As in run \d+\.\))")
_MESSAGE, _EXAMPLE = " " * 4, " " * 6


def write_run(workspace: Workspace, record: RunRecord, previous: RunRecord | None = None) -> None:
    """One entry for a run with findings. If the run before had the very same, one line says so."""
    if not record.findings:
        return
    heading = f"{moment(record.started)}  {prose.title(record)}:"
    if previous and _problems(previous) == _problems(record):
        story = f"{prose.gist(record)} (As in run {previous.run}.) {prose.effect(record)}"
    else:
        story = "\n  ".join(
            ["PASSED" if record.outcome == "staged" else record.outcome.upper(), *prose.account(record)]
        )
    _append(workspace, ERRORS, f"{heading} {story}\n")


def news_of_the_day(record: RunRecord, logged: str | None) -> tuple[list[Finding], str]:
    """The findings whose topic was not logged today, and the note of what now has been.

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
    """Closes the story of a run whose findings were logged when it was staged."""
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


class LogLine(NamedTuple):
    """What a line says, without its heading and indentation."""

    text: str
    # None for what is no part of a finding. Of a gist the check is not known.
    part: Literal["message", "example", "advice", "gist"] | None = None
    table: str | None = None
    check: str = ""


class Eraser(Protocol):
    def out_of_line(self, line: LogLine) -> str | None:
        """None drops the line."""


def mention(workspace: Workspace, dataset: str, eraser: Eraser) -> bool:
    """Whether `erase` would change anything."""
    return any(True for _ in _rewritten(workspace, dataset, eraser))


def erase(workspace: Workspace, dataset: str, eraser: Eraser) -> None:
    """Rewrites the dataset's entries in both logs and their rotated files."""
    for path, text in _rewritten(workspace, dataset, eraser):
        draft = path.with_name(f".{path.name}.new")
        draft.touch(path.stat().st_mode)
        draft.write_bytes(text.encode(errors="surrogateescape"))
        draft.replace(path)


def _rewritten(workspace: Workspace, dataset: str, eraser: Eraser) -> Iterator[tuple[Path, str]]:
    folder = (workspace.home / ERRORS).parent
    folder.mkdir(exist_ok=True)
    with FileLock(folder / ".lock"):
        for path in (path for name in (ERRORS, TRACEBACKS) for path in workspace.home.glob(f"{name}*")):
            text = path.read_bytes().decode(errors="surrogateescape")
            lines = _without(text.split("\n"), dataset, eraser, path.match(f"{TRACEBACKS}*"))
            if (without := "\n".join(lines)) != text:
                yield path, without


def _without(lines: list[str], dataset: str, eraser: Eraser, are_tracebacks: bool) -> Iterator[str]:
    about, said = None, LogLine("")
    for line in lines:
        start, end = len(line) - len(line.lstrip()), len(line)
        if heading := _HEADING.match(line):
            about, start = heading[1], heading.end()
            said = LogLine("", "message", check="run") if are_tracebacks else LogLine("")
            if gist := _GIST.match(line, start):
                said, (start, end) = LogLine("", "gist", gist[1]), gist.span(2)
        elif are_tracebacks:
            said = LogLine("") if line.startswith("Traceback (") else said
        elif finding := _FINDING.fullmatch(line):
            said, start = LogLine("", None, finding[1], finding[2]), end
        elif not line.startswith(_MESSAGE):
            said = LogLine("")
        elif said.part == "advice" or line.startswith(f"{_MESSAGE}What to do:"):
            said = said._replace(part="advice")
        else:
            said = said._replace(part="example" if line.startswith(_EXAMPLE) else "message")
        if about != dataset or start == end:
            yield line
        elif (text := eraser.out_of_line(said._replace(text=line[start:end]))) is not None:
            yield line[:start] + text + line[end:]


class _Handler(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        raise


def _append(workspace: Workspace, name: str, text: str) -> None:
    path = workspace.home / name
    try:
        path.parent.mkdir(exist_ok=True)
        # The file is opened under the lock, so that no run writes to a log that another has just rotated.
        with FileLock(path.parent / ".lock"):
            handler = _Handler(path, "a", ROTATE_AT_BYTES, OLD_LOGS_KEPT, "utf-8", errors="backslashreplace")
            with closing(handler):
                handler.emit(logging.makeLogRecord({"msg": scrub(text)}))
    except OSError as error:
        # A full disk must not turn a promotion into a failure, or hide what the run has to say.
        print(f"{name} could not be written: {error.strerror}.", file=sys.stderr)
