"""copy."""

import click

from pipeline.cli.command import Answer, command, owns_process, progress, workspace
from pipeline.without_pandas import do_without_pandas
from pipeline.wording import count, one_line


@command
@click.argument("dataset")
@click.option("--to", "target", metavar="PLACE", help="Where to. By default, the workspace's store.")
@click.option("--from", "source", metavar="PLACE", help="Where from. By default, the workspace's store.")
def copy(dataset: str, target: str | None, source: str | None) -> Answer:
    """Copy a dataset with its past to another store, or back it up.

    A PLACE is a postgresql:// URL, `sqlite` for the workspace's own files, or a folder, which is a backup. The copy is
    read back and compared. It is made whole or not at all, and overwrites nothing.
    """
    if owns_process():
        do_without_pandas()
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
