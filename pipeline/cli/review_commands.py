"""diff, failures, quarantine and export."""

from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli.command import NUMBER, Answer, command, owns_process, table, workspace
from pipeline.without_pandas import do_without_pandas
from pipeline.wording import cells, count, one_line, shown

if TYPE_CHECKING:
    from pipeline.steward.diff import Diff, RowChange, TableDiff

_reveal_option = click.option("--reveal", is_flag=True, help="Show sensitive values too.")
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
_ROWS = click.IntRange(0, NUMBER.max)
_SIGNS = {"added": "+", "updated": "~", "removed": "-"}


@command
@click.argument("dataset")
@click.argument("run", type=NUMBER, required=False)
@click.option(
    "--from",
    "old",
    type=click.IntRange(0, NUMBER.max),
    metavar="N",
    help="Compare version N with the latest, or with --to.",
)
@click.option("--to", "new", type=NUMBER, metavar="N", help="Compare version N with the one before, or with --from.")
@click.option("--table", metavar="NAME", help="Only this table.")
@_key_option
@click.option("--column", default="", metavar="NAME", help="Only rows in which this column was updated.")
@click.option("--change", type=click.Choice(list(_SIGNS)), help="Only this kind of change.")
@click.option("-n", "--limit", type=_ROWS, default=5, show_default=True, help="Rows to show for each kind of change.")
@_page_option
@_output_option
@_reveal_option
def diff(change: str | None, limit: int, page: int, output: Path | None, reveal: bool, **narrowing: Any) -> Answer:
    """Show what a run would change, or compare two versions.

    Without RUN, --from or --to, it shows the latest run that is staged, held or blocked.
    """
    from pipeline.steward.diff import DiffChoice, diff, export_diff

    choice = DiffChoice(change=change or "", **narrowing)
    if output:
        return _written(output, export_diff(workspace(), choice, output, reveal=reveal))
    found = diff(workspace(), choice, limit=limit, offset=(page - 1) * limit, reveal=reveal)
    if found.run:
        against = f"version {found.from_version}" if found.from_version else "nothing published"
        lines = [f"{found.dataset} run {found.run}, against {against}"]
    else:
        lines = [f"{found.dataset}, from version {found.from_version} to version {found.to_version}"]
    lines += diff_lines(found, page * limit, choice.column)
    most = max((getattr(changes, kind) for changes in found.tables.values() for kind in _SIGNS), default=0)
    if not most:
        lines.append("No such row differs." if choice.key or choice.column or change else "No published row differs.")
    elif limit and (page > 1 or most > limit):
        last = ceil(most / limit)
        where = f"Page {page:,} of {last:,}" if page <= last else f"The last page is {last:,}"
        lines += ["", f"{where}. Choose another with --page, or write all the rows to a file with -o."]
    return Answer(found, lines)


def diff_lines(found: "Diff", listed: int, column: str = "") -> list[str]:
    lines = [f"  {one_line(note)}" for note in found.notes]
    for name, changes in found.tables.items():
        lines += ["", *_column_lines(name, changes, column), *_row_lines(changes, listed)]
    return lines


def _column_lines(name: str, changes: "TableDiff", only: str) -> list[str]:
    lines = [f"{name}: {changes.added:,} added, {changes.updated:,} updated, {changes.removed:,} removed"]
    for column, rows in changes.columns.items():
        if changes.updated and only in ("", column):
            row = changes.examples.get(column)
            example = f", such as {cells(row.key)}: {_cell_change(row, column)}" if row else ""
            lines.append(f"  {one_line(column)} changed in {count(rows)}{example}")
    return lines


def _row_lines(changes: "TableDiff", listed: int) -> list[str]:
    lines = []
    for change, sign in _SIGNS.items():
        rows = [row for row in changes.rows if row.change == change]
        lines += [f"  {sign} {cells(row.key)}: {_row_text(row)}".removesuffix(": ") for row in rows]
        if rows and (more := getattr(changes, change) - listed) > 0:
            lines.append(f"  {sign} and {more:,} more")
    return lines


def _cell_change(row: "RowChange", column: str) -> str:
    return f"{shown(row.before[column])} -> {shown(row.after[column])}"


def _row_text(row: "RowChange") -> str:
    if row.change != "updated":
        return cells(row.before or row.after)
    return ", ".join(f"{one_line(name)} {_cell_change(row, name)}" for name in row.after)


@command
@click.argument("dataset")
@click.argument("run", type=NUMBER, required=False)
@click.option("-n", "--limit", type=_ROWS, default=10, show_default=True, help="Rows to list for each rule.")
@_page_option
@_output_option
@_reveal_option
def failures(dataset: str, run: int | None, limit: int, page: int, output: Path | None, reveal: bool) -> Answer:
    """List the rows that break the rules by which a run is blocked or held.

    Without RUN, it takes the latest such run.
    """
    from pipeline.steward.failed_rules import export_failures, failures

    if output:
        return _written(output, export_failures(workspace(), dataset, run, output, reveal=reveal))
    found = failures(workspace(), dataset, run, limit=limit, offset=(page - 1) * limit, reveal=reveal)
    lines = [f"{dataset} run {found.run}: {count(len(found.rules), 'rule')} with rows to list"]
    for rule in found.rules:
        lines += [
            "",
            f"{rule.table}: " * bool(rule.table) + one_line(rule.message),
            *(f"  {cells(row)}" for row in rule.rows),
        ]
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
@click.option("-n", "--limit", type=_ROWS, default=10, show_default=True, help="Rows to list.")
@_page_option
@_output_option
@_reveal_option
def quarantine(
    dataset: str, only: str | None, limit: int, page: int, output: Path | None, reveal: bool, **narrowing: Any
) -> Answer:
    """Show the rows that are set aside, and why."""
    from pipeline.steward.quarantine_listing import Choice, export_quarantine, quarantine

    choice = Choice(dataset, only, **narrowing)
    if output:
        return _written(output, export_quarantine(workspace(), choice, output, reveal=reveal))
    found = quarantine(workspace(), choice, limit=limit, offset=(page - 1) * limit, reveal=reveal)
    asked = " and ".join(name for name in ("reason", "key", "search") if narrowing[name]).replace("search", "text")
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


@command
@click.argument("dataset")
@click.argument("name", metavar="[TABLE]", required=False)
@click.option("--as-of", metavar="WHEN", help="As it was at a version, at a time, or at the end of a day (UTC).")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    help="A .db file or a folder. For a table, a .csv, .jsonl or .parquet file. A file may be a URL.",
)
@click.option("--reveal", is_flag=True, help="Without TABLE: include the sensitive columns.")
def export(dataset: str, name: str | None, as_of: str | None, output: str, reveal: bool) -> Answer:
    """Write a dataset to a SQLite file or a folder, or one table or view to a file.

    A whole dataset leaves out its sensitive columns. A single table or view includes them.
    """
    from pipeline.sources.paths import public

    if owns_process():
        do_without_pandas()
    if name:
        from pipeline.steward.export import export

        return _written(public(output), export(workspace(), dataset, name, output, as_of))
    from pipeline.steward.dataset_export.whole_dataset import export_dataset

    done = export_dataset(workspace(), dataset, output, as_of, reveal=reveal)
    lines = [f"Wrote version {done.version} of {dataset} to {done.file}, and its descriptions to {done.metadata}."]
    for written in done.tables | done.left_out:
        rows = count(done.tables[written]) if written in done.tables else "left out"
        without = one_line(", ".join(done.left_out.get(written, ()))) if written in done.tables else ""
        lines.append(f"  {written}: {rows}" + f", without {without}" * bool(without))
    if done.left_out:
        lines.append("Those columns are or may be sensitive. To include them, add --reveal.")
    return Answer(done, [*lines, *map(one_line, done.notes)])


def _written(path: Path | str, rows: int) -> Answer:
    return Answer({"file": str(path), "rows": rows}, [f"Wrote {count(rows)} to {path}."])
