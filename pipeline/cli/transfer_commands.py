"""export and copy."""

import click

from pipeline.cli.command import Answer, command, progress, spare_pandas, workspace, written
from pipeline.wording import count, one_line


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

    spare_pandas()
    if name:
        from pipeline.steward.export import export

        return written(public(output), export(workspace(), dataset, name, output, as_of))
    from pipeline.steward.dataset_export.whole_dataset import export_dataset

    done = export_dataset(workspace(), dataset, output, as_of, reveal=reveal)
    lines = [f"Wrote version {done.version} of {dataset} to {done.file}, and its descriptions to {done.metadata}."]
    for table, rows in done.tables.items():
        columns = done.left_out.get(table)
        without = f", without {one_line(', '.join(columns))}" if columns else ""
        lines.append(f"  {table}: {count(rows)}{without}")
    lines += [f"  {table}: left out" for table in done.left_out if table not in done.tables]
    if done.left_out:
        lines.append("Those columns are or may be sensitive. To include them, add --reveal.")
    return Answer(done, [*lines, *map(one_line, done.notes)])


@command
@click.argument("dataset")
@click.option("--to", "target", metavar="PLACE", help="Where to. By default, the workspace's store.")
@click.option("--from", "source", metavar="PLACE", help="Where from. By default, the workspace's store.")
def copy(dataset: str, target: str | None, source: str | None) -> Answer:
    """Copy a dataset with its past to another store, or back it up.

    A PLACE is a postgresql:// URL, `sqlite` for the workspace's own files, or a folder, which is a backup. The copy is
    read back and compared. It is made whole or not at all, and overwrites nothing.
    """
    spare_pandas()
    from pipeline.steward.copying.dataset_copy import copy_dataset

    with progress(dataset) as report:
        copied = copy_dataset(workspace(), dataset, source, target, report)
    files = f", and {count(copied.saved_files, 'saved file')}" if copied.saved_files else ""
    lines = [
        *(f"{name}: {count(rows)}" for name, rows in copied.tables.items()),
        f"History, quarantine, run records and other bookkeeping: {count(copied.other_rows)}{files}",
        "All of it was read back and compared.",
        *copied.notes,
        copied.next,
    ]
    title = f"{dataset}: version {copied.version} copied to {copied.target}"
    return Answer(copied, [title, *(f"  {one_line(line)}" for line in lines)])
