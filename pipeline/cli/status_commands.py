"""status, log and show."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pipeline.cli.command import NUMBER, Answer, chosen, command, datasets_argument, now_option, table, workspace
from pipeline.errors import Failure, Invalid
from pipeline.exit_codes import worst_exit_code
from pipeline.records import Counts
from pipeline.report import prose
from pipeline.secrets import scrub
from pipeline.values import utc_now
from pipeline.wording import count, duration, moment, one_line

if TYPE_CHECKING:
    from pipeline.steward.status import Status


@command
@datasets_argument
@now_option
@click.option("--notify", is_flag=True, help="Also send each problem that has not been told to the notify addresses.")
def status(datasets: Sequence[str], now: datetime | None, notify: bool) -> Answer:
    """Say where each dataset stands, and what needs you.

    The exit code is that of the last run, so a monitor can use it. It is 1 if a run is stuck, was killed, cannot write
    or is overdue, or if an unreadable file waits, and 3 if data is past its block_after limit.
    """
    from pipeline.run.lookout import tell_of
    from pipeline.steward.status import status

    place, now = workspace(), now or utc_now()
    if notify and not place.settings.notify:
        raise Invalid("There is nobody to notify.", "List an address under notify in lockgate.yml.")
    found = [status(place, name, now) for name in chosen(place, datasets)]
    lines = [line for dataset in found for line in _status_lines(dataset, now)]
    to_tell_of = [dataset.dataset for dataset in found if notify and dataset.dataset in place.defined_datasets]
    for name in to_tell_of:
        try:
            tell_of(place, name, now, everything=True)
        except Failure as failure:
            click.echo(f"{name}: the notification failed. {scrub(failure.message)}", err=True)
    return Answer(found, lines, worst_exit_code(dataset.exit_code for dataset in found))


def _status_lines(found: "Status", now: datetime) -> list[str]:
    def ago(time: datetime | None) -> str:
        return f"{duration(now - time)} ago" if time else "unknown"

    run = f"run {found.run}, " if found.run else ""
    facts = {
        "last check": found.last_check and f"{ago(found.last_check)} ({run}{found.outcome})",
        "last change": found.last_change and f"{ago(found.last_change)} ({moment(found.last_change)})",
        "published": found.version and f"{count(sum(found.rows.values()))} in {count(len(found.rows), 'table')}",
        "quarantine": found.quarantined and count(found.quarantined),
        "freshness": "; ".join(f"{name} is {f.state} ({ago(f.as_of)})" for name, f in found.freshness.items()),
        "rolled back": found.rolled_back_to and f"to version {found.rolled_back_to}, so the next change is held",
        "saved": found.saved_pulls and f"{count(found.saved_pulls, 'pull')}, not yet published",
        "still held": found.held_run != found.run and found.held_run and f"run {found.held_run}",
        "waiting": found.waiting or "nothing",
        "next": found.next,
    }
    published = {None: "unknown", 0: "nothing published"}.get(found.version, f"version {found.version}")
    return [f"{found.dataset}: {published}", *(f"  {label:<12} {fact}" for label, fact in facts.items() if fact)]


@command
@datasets_argument
@click.option("-n", "--limit", type=NUMBER, default=20, show_default=True, help="How many runs to list.")
def log(datasets: Sequence[str], limit: int) -> Answer:
    """List recent runs, newest first."""
    from pipeline.steward.runs import recent_runs

    place = workspace()
    records = [record for name in chosen(place, datasets) for record in recent_runs(place, name, limit)]
    if len({record.dataset for record in records}) > 1:
        records = sorted(records, key=lambda record: record.started, reverse=True)[:limit]
    rows = [(moment(r.started), r.dataset, r.run, r.state, r.version, prose.gist(r)) for r in records]
    return Answer(
        records, table(("started", "dataset", "run", "outcome", "version", ""), rows) if rows else ["No runs yet."]
    )


@command
@click.argument("dataset")
@click.argument("run", type=NUMBER, required=False)
@click.option("--html", type=Path, metavar="FILE", help="Write the run's page, with its diff, as one file to pass on.")
def show(dataset: str, run: int | None, html: Path | None) -> Answer:
    """Show one run: its rows, checks and findings.

    Without RUN, it shows the latest.
    """
    from pipeline.steward.runs import find_run

    if html:
        return _show_as_file(dataset, run, html)
    record = find_run(workspace(), dataset, run)
    lines = [f"{prose.title(record)}: {record.state}, started {moment(record.started)}, {record.seconds:.1f} s", ""]
    if record.tables:
        rows = [(name, *counts.model_dump().values()) for name, counts in record.tables.items()]
        lines += [*table(("table", *Counts.model_fields), rows), ""]
    if record.checks:
        checks = [(c.table or "", c.check, c.result, c.checked, c.failed, one_line(c.subject)) for c in record.checks]
        lines += [*table(("table", "check", "result", "checked", "failed", ""), checks), ""]
    return Answer(record, lines + record.account)


def _show_as_file(dataset: str, run: int | None, path: Path) -> Answer:
    from pipeline.console.templating import run_as_file
    from pipeline.steward.run_review import review

    found = review(workspace(), dataset, run)
    path.write_text(run_as_file(found), encoding="utf-8")
    return Answer(found.record, [f"Wrote run {found.record.run} of {dataset} to {path}."])
