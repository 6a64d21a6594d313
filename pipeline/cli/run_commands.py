"""run, stage, promote and watch."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli.command import (
    Answer,
    chosen,
    command,
    datasets_argument,
    name_and_value,
    now_option,
    owns_process,
    progress,
    workspace,
)
from pipeline.cli.diff_text import compared_with, diff_lines
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.exit_codes import worst_exit_code
from pipeline.records import RunRecord
from pipeline.report import prose
from pipeline.watchdog import has_left_work_behind
from pipeline.wording import moment

if TYPE_CHECKING:
    from pipeline.run.backfill import Backfill
    from pipeline.run.options import Options
    from pipeline.steward.dry_run import DryRun

_DIFF_ROWS = 5
# How `watch` tells the process that replaces it which dataset has stalled.
_STALLED = "LOCKGATE_STALLED"
_full_option = click.option("--full", is_flag=True, help="Read everything again, ignoring cursors and `every`.")


def _backfill_options(function: Callable[..., Answer]) -> Callable[..., Answer]:
    day = click.DateTime(["%Y-%m-%d"])
    for option in (
        click.option("--until", type=day, metavar="DATE", help="The first day that the backfill leaves out."),
        click.option("--since", type=day, metavar="DATE", help="Backfill from this day on."),
        click.option(
            "--source", "files", multiple=True, metavar="NAME=FILE", help="Load FILE, or a URL, in place of NAME."
        ),
    ):
        function = option(function)
    return function


def _backfill(files: Sequence[str], since: datetime | None, until: datetime | None) -> "Backfill | None":
    from pipeline.run.backfill import Backfill

    usage = "Write --source as NAME=FILE, once for each source."
    paths = dict(name_and_value(text, usage) for text in files)
    if len(paths) < len(files):
        raise Invalid(usage)
    return Backfill.of(paths, since.date() if since else None, until.date() if until else None)


def _describe(record: RunRecord, action: str) -> list[str]:
    from pipeline.report.logs import ERRORS

    refused = "not promoted, " if action == "promote" and record.exit_code else ""
    lines = [f"{prose.title(record)}: {refused}{record.outcome}"]
    if record.exit_code:
        return lines + [f"  {line}" for line in prose.account(record)]
    if action != "promote":
        lines += _count_lines(record)
        lines += [f"  {prose.brief(finding)}" for finding in prose.by_severity(record.findings)]
    details = f" Details are in {ERRORS}." if record.findings and action != "promote" else ""
    return [*lines, f"  {prose.effect(record)}{details}"]


def _describe_dry(result: "DryRun") -> list[str]:
    verdicts = {"staged": "would be promoted", "held": "would be held", "blocked": "would be blocked"}
    lines = [f"{result.dataset} dry run: {verdicts.get(result.outcome, result.outcome)}", *_count_lines(result)]
    lines += [f"  {line}" for finding in prose.by_severity(result.findings) for line in prose.finding_lines(finding)]
    lines += [f"  {line}" for line in (*result.notes, *result.traceback.splitlines())]
    lines.append(f"  Nothing was kept. {prose.unchanged(result)}")
    if (diff := result.diff) and (diff.notes or diff.tables):
        lines += ["", f"Changes against {compared_with(diff)}", *diff_lines(diff, _DIFF_ROWS)]
    return lines


def _count_lines(record: RunRecord) -> list[str]:
    return [
        f"  {name}: {counts.read:,} read; {prose.changes(counts) or 'no change'}"
        for name, counts in record.tables.items()
        if counts.read or counts.changed
    ]


def _exit_at_once(code: int) -> None:
    """At its exit Python would wait for any pool of threads that a stalled run has left."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _start_afresh(datasets: Sequence[str], stalled: str) -> None:
    """Only a new process is rid of a thread that will not stop."""
    os.environ[_STALLED] = stalled
    context = click.get_current_context()
    clock = ["--now", context.params["now"].isoformat()] if context.params["now"] else []
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "pipeline", "-C", context.obj, "watch", *clock, *datasets])


def _carry_out(action: str, place: Workspace, name: str, options: "Options") -> tuple[RunRecord, list[str]]:
    from pipeline.run import commands

    if action == "dry run":
        from pipeline.steward.dry_run import dry_run

        result = dry_run(place, name, options, _DIFF_ROWS)
        return result, _describe_dry(result)
    record = {"run": commands.run, "stage": commands.stage, "promote": commands.promote}[action](place, name, options)
    return record, _describe(record, action)


def _each(
    action: str,
    datasets: Sequence[str],
    now: datetime | None,
    full: bool = False,
    files: Sequence[str] = (),
    since: datetime | None = None,
    until: datetime | None = None,
) -> Answer:
    """Does it to one dataset after the other, and prints each result as it comes."""
    from pipeline.run.lookout import look_after_others
    from pipeline.run.options import Options

    place = workspace()
    shared = Options(now=now, full=full, backfill=_backfill(files, since, until), owns_process=owns_process())
    names = chosen(place, datasets)
    records = []
    for name in names:
        is_last = shared.owns_process and name == names[-1]
        with progress(name) as report:
            options = replace(shared, on_progress=report, is_last=is_last, stop=threading.Event())
            record, lines = _carry_out(action, place, name, options)
        records.append(record)
        click.echo("\n".join(lines))
    if action in ("run", "stage"):
        look_after_others(place, names)
    code = worst_exit_code(record.exit_code for record in records)
    if shared.owns_process and has_left_work_behind():
        click.get_current_context().call_on_close(lambda: _exit_at_once(code))
    return Answer(records, exit_code=code)


@command
@datasets_argument
@now_option
@_full_option
@_backfill_options
@click.option("--dry-run", is_flag=True, help="Show what it would find and change, and keep nothing.")
def run(datasets: Sequence[str], dry_run: bool, **options: Any) -> Answer:
    """Stage each dataset and, if it passes, promote it.

    With no DATASET, those enabled in lockgate.yml run.
    """
    return _each("dry run" if dry_run else "run", datasets, **options)


@command
@datasets_argument
@now_option
@_full_option
@_backfill_options
@click.option("--passed", type=Path, metavar="FILE", help="Write the names of the datasets to promote to FILE.")
@click.option(
    "--unfinished", type=Path, metavar="FILE", help="Write the names of those whose sources have more to FILE."
)
def stage(datasets: Sequence[str], passed: Path | None, unfinished: Path | None, **options: Any) -> Answer:
    """Pull, clean and check, without publishing.

    What would change in production is kept as a change set for `promote`.
    """
    answer = _each("stage", datasets, **options)
    if passed:
        passed.write_text("".join(f"{record.dataset}\n" for record in answer.data if record.outcome == "staged"))
    if unfinished:
        behind = [record for record in answer.data if record.more and not record.exit_code]
        unfinished.write_text("".join(f"{record.dataset}\n" for record in behind))
    return answer


@command
@datasets_argument
@now_option
def promote(datasets: Sequence[str], **options: Any) -> Answer:
    """Publish what the last run staged, in one transaction.

    It refuses if that run did not pass, or if production, the definitions or the change set have changed since.
    """
    return _each("promote", datasets, **options)


@command
@datasets_argument
@now_option
@_full_option
def watch(datasets: Sequence[str], now: datetime | None, full: bool) -> Answer:
    """Keep running each dataset at its sources' pace, until stopped.

    SIGTERM or Ctrl-C ends it after the run under way. Other commands get their turn between polls.
    """
    from pipeline.definition.loader import load_dataset
    from pipeline.run.options import Options
    from pipeline.run.watch import watch

    place = workspace()
    options = Options(now=now, full=full, owns_process=owns_process())
    latest: dict[str, RunRecord] = {}
    names = [load_dataset(place, name).name for name in chosen(place, datasets)]

    def report(event: RunRecord | Failure) -> None:
        if isinstance(event, Failure):
            click.echo(event.message, err=True)
        else:
            latest[event.dataset] = event
            click.echo(f"{moment(event.started)}  {prose.title(event)}: {event.outcome}  {prose.gist(event)}".rstrip())
            if options.owns_process and has_left_work_behind():
                if options.stop.is_set():
                    _exit_at_once(0)
                _start_afresh(names, event.dataset)

    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, because the handler may interrupt the very wait that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=options.stop.set).start())
    watch(place.root, names, options, report, os.environ.pop(_STALLED, ""))
    return Answer(list(latest.values()), ["Stopped."])
