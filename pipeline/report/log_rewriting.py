"""Reads a dataset's entries back from the logs, line by line, so that values can be taken out of them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from pipeline.definition.workspace import Workspace
from pipeline.report.logs import ERRORS, TRACEBACKS, logs_lock
from pipeline.report.prose import LABELS

_LABEL = f"(?:{'|'.join(LABELS.values())})"
# 2027-01-01 06:00:00 UTC  shop run 2:
_HEADING = re.compile(r"\S+ \S+ UTC  (?P<dataset>\w+)(?: run \d+)?: ?")
# Blocked (table orders, check cast)
_FINDING = re.compile(rf"  {_LABEL} \((?:table (?P<table>\w+), )?check (?P<check>\w+)\)")
# Blocked in orders: total is not a number (As in run 2.)
_GIST = re.compile(rf"{_LABEL}(?: in (?P<table>\w+))?: (?P<text>.*)(?= \(As in run \d+\.\))")
_MESSAGE_INDENT = " " * 4
_EXAMPLE_INDENT = " " * 6


class LogLine(NamedTuple):
    """What a line says, without its heading and indentation, and the finding that it belongs to."""

    text: str = ""
    # None for what is no part of a finding. A gist repeats an earlier run's finding in one line, without its check.
    part: Literal["message", "example", "advice", "gist"] | None = None
    table: str | None = None
    check: str = ""


class LineEraser(Protocol):
    def out_of_line(self, line: LogLine) -> str | None:
        """The line's new text. None drops the line."""


def would_change_logs(workspace: Workspace, dataset: str, eraser: LineEraser) -> bool:
    return any(_changed_files(workspace, dataset, eraser))


def rewrite_logs(workspace: Workspace, dataset: str, eraser: LineEraser) -> None:
    """Rewrites the dataset's entries in both logs and their rotated files."""
    for path, text in _changed_files(workspace, dataset, eraser):
        draft = path.with_name(f".{path.name}.new")
        draft.touch(path.stat().st_mode)
        draft.write_bytes(text.encode(errors="surrogateescape"))
        draft.replace(path)


def _changed_files(workspace: Workspace, dataset: str, eraser: LineEraser) -> Iterator[tuple[Path, str]]:
    with logs_lock(workspace):
        for log in (ERRORS, TRACEBACKS):
            for path in workspace.home.glob(f"{log}*"):
                text = path.read_bytes().decode(errors="surrogateescape")
                rewritten = "\n".join(_rewritten_lines(text.split("\n"), dataset, eraser, log == TRACEBACKS))
                if rewritten != text:
                    yield path, rewritten


def _rewritten_lines(lines: list[str], dataset: str, eraser: LineEraser, are_tracebacks: bool) -> Iterator[str]:
    """The eraser gets each line from `start` to `end`, along with what the lines above it say of its kind."""
    entry_dataset, kind = None, LogLine()
    for line in lines:
        start, end = len(line) - len(line.lstrip()), len(line)
        if heading := _HEADING.match(line):
            entry_dataset, start = heading["dataset"], heading.end()
            kind = LogLine(part="message", check="run") if are_tracebacks else LogLine()
            if gist := _GIST.match(line, start):
                kind = LogLine(part="gist", table=gist["table"])
                start, end = gist.span("text")
        elif are_tracebacks:
            if line.startswith("Traceback ("):
                kind = LogLine()
        elif finding := _FINDING.fullmatch(line):
            kind = LogLine(table=finding["table"], check=finding["check"])
            start = end
        elif not line.startswith(_MESSAGE_INDENT):
            kind = LogLine()
        elif kind.part == "advice" or line.startswith(f"{_MESSAGE_INDENT}What to do:"):
            kind = kind._replace(part="advice")
        else:
            kind = kind._replace(part="example" if line.startswith(_EXAMPLE_INDENT) else "message")
        if entry_dataset != dataset or start == end:
            yield line
        elif (text := eraser.out_of_line(kind._replace(text=line[start:end]))) is not None:
            yield line[:start] + text + line[end:]
