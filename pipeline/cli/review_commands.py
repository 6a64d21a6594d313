"""diff, failures and quarantine."""

from math import ceil
from pathlib import Path
from typing import Any

import click

from pipeline.cli.command import NUMBER, NUMBER_OR_ZERO, Answer, command, reveal_option, table, workspace, written
from pipeline.cli.diff_text import SIGNS, compared_with, diff_lines
from pipeline.wording import cells, count, one_line

_key_option = click.option(
    "--key",
    default="",
    metavar="KEY",
    help="Only rows with this key. Put commas between the values of several columns.",
)
_page_option = click.option("--page", type=NUMBER, default=1, metavar="N", help="List the Nth page of rows.")
_output_option = click.option(
    "-o", "--output", type=Path, metavar="FILE", help="Write all the rows to a .csv, .jsonl or .parquet file."
)


@command
@click.argument("dataset")
@click.argument("run", type=NUMBER, required=False)
@click.option(
    "--from", "old", type=NUMBER_OR_ZERO, metavar="N", help="Compare version N with the latest, or with --to."
)
@click.option("--to", "new", type=NUMBER, metavar="N", help="Compare version N with the one before, or with --from.")
@click.option("--table", metavar="NAME", help="Only this table.")
@_key_option
@click.option("--column", default="", metavar="NAME", help="Only rows in which this column was updated.")
@click.option("--change", type=click.Choice(list(SIGNS)), help="Only this kind of change.")
@click.option(
    "-n", "--limit", type=NUMBER_OR_ZERO, default=5, show_default=True, help="Rows to show for each kind of change."
)
@_page_option
@_output_option
@reveal_option
def diff(change: str | None, limit: int, page: int, output: Path | None, reveal: bool, **narrowing: Any) -> Answer:
    """Show what a run would change, or compare two versions.

    Without RUN, --from or --to, it shows the latest run that is staged, held or blocked.
    """
    from pipeline.steward.diff import DiffChoice, diff, export_diff

    choice = DiffChoice(change=change or "", **narrowing)
    if output:
        return written(output, export_diff(workspace(), choice, output, reveal=reveal))
    found = diff(workspace(), choice, limit=limit, offset=(page - 1) * limit, reveal=reveal)
    if found.run:
        lines = [f"{found.dataset} run {found.run}, against {compared_with(found)}"]
    else:
        lines = [f"{found.dataset}, from version {found.from_version} to version {found.to_version}"]
    lines += diff_lines(found, page * limit, choice.column)
    most = max((getattr(changes, kind) for changes in found.tables.values() for kind in SIGNS), default=0)
    if not most:
        lines.append("No such row differs." if choice.key or choice.column or change else "No published row differs.")
    elif limit and (page > 1 or most > limit):
        last = ceil(most / limit)
        where = f"Page {page:,} of {last:,}" if page <= last else f"The last page is {last:,}"
        lines += ["", f"{where}. Choose another with --page, or write all the rows to a file with -o."]
    return Answer(found, lines)


@command
@click.argument("dataset")
@click.argument("run", type=NUMBER, required=False)
@click.option("-n", "--limit", type=NUMBER_OR_ZERO, default=10, show_default=True, help="Rows to list for each rule.")
@_page_option
@_output_option
@reveal_option
def failures(dataset: str, run: int | None, limit: int, page: int, output: Path | None, reveal: bool) -> Answer:
    """List the rows that break the rules by which a run is blocked or held.

    Without RUN, it takes the latest such run.
    """
    from pipeline.steward.failed_rules import export_failures, failures

    if output:
        return written(output, export_failures(workspace(), dataset, run, output, reveal=reveal))
    found = failures(workspace(), dataset, run, limit=limit, offset=(page - 1) * limit, reveal=reveal)
    lines = [f"{dataset} run {found.run}: {count(len(found.rules), 'rule')} with rows to list"]
    for rule in found.rules:
        title = f"{rule.table}: {rule.message}" if rule.table else rule.message
        lines += ["", one_line(title), *(f"  {cells(row)}" for row in rule.rows)]
        if (more := rule.total - page * limit) > 0:
            lines.append(f"  {_more(more, page)}")
    if not found.rules:
        lines.append(f"`lockgate show {dataset} {found.run}` has its findings.")
    return Answer(found, lines)


def _more(rows: int, page: int) -> str:
    return f"and {rows:,} more. See them with --page {page + 1}, or write them all to a file with -o."


@command
@click.argument("dataset")
@click.argument("only", metavar="[TABLE]", required=False)
@click.option("--reason", default="", metavar="TEXT", help="Only rows with this reason, or with these words in one.")
@_key_option
@click.option("--search", default="", metavar="TEXT", help="Only rows with this text in a cell, reason or place.")
@click.option("--sort", default="", metavar="COLUMN", help="Sort by a column, or by _reasons, _place or _version.")
@click.option("--descending", is_flag=True, help="With --sort, put the greatest first.")
@click.option("--run", type=NUMBER, metavar="RUN", help="Quarantine as it would be after this stopped or staged run.")
@click.option("-n", "--limit", type=NUMBER_OR_ZERO, default=10, show_default=True, help="Rows to list.")
@_page_option
@_output_option
@reveal_option
def quarantine(
    dataset: str, only: str | None, limit: int, page: int, output: Path | None, reveal: bool, **narrowing: Any
) -> Answer:
    """Show the rows that are set aside, and why."""
    from pipeline.steward.quarantine_listing import Choice, export_quarantine, quarantine

    choice = Choice(dataset, only, **narrowing)
    if output:
        return written(output, export_quarantine(workspace(), choice, output, reveal=reveal))
    found = quarantine(workspace(), choice, limit=limit, offset=(page - 1) * limit, reveal=reveal)
    filters = {"reason": choice.reason, "key": choice.key, "text": choice.search}
    asked = " and ".join(word for word, given in filters.items() if given)
    where = f"would be in quarantine after run {choice.run}" if choice.run else "in quarantine"
    lines = [f"{dataset}: {count(found.total)} {where}" + (f" with that {asked}" if asked else "")]
    if found.total:
        reasons = [(r.table, r.rows, one_line(r.reason)) for r in found.reasons]
        lines += ["", *table(("table", "rows", "reason"), reasons), ""]
    for entry in found.rows:
        place = f" ({one_line(entry.place)})" if entry.place else ""
        lines.append(f"{entry.table}, {cells(entry.key)}{place}: {one_line(entry.reasons)}")
        if reveal:
            lines.append(f"  {cells(entry.record or {})}")
        elif choice.key or choice.search or choice.sort:
            lines.append(f"  {cells(entry.values)}")
    if (more := found.total - page * limit) > 0:
        lines.append(_more(more, page))
    if run := found.pending_run:
        lines.append(f"Run {run} has rows that are not in quarantine yet: `lockgate quarantine {dataset} --run {run}`.")
    return Answer(found, lines)
