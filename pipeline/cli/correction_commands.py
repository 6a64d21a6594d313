"""correct and corrections."""

from collections.abc import Sequence
from pathlib import Path

import click

from pipeline.cli.command import (
    NUMBER,
    NUMBER_OR_ZERO,
    Answer,
    command,
    name_and_value,
    note_option,
    reveal_option,
    table,
    workspace,
)
from pipeline.cli.decision_commands import told
from pipeline.errors import Invalid
from pipeline.wording import count, moment, one_line


def _assignment(text: str) -> tuple[str, str]:
    usage = "Write a column and its value as COLUMN=VALUE. With nothing after the =, the value is empty."
    return name_and_value(text, usage)


@command
@click.argument("dataset")
@click.argument("name", metavar="[TABLE]", required=False)
@click.argument("key", nargs=-1, metavar="[KEY]...")
@click.option(
    "--set", "values", multiple=True, metavar="COLUMN=VALUE", help="Give the row this value. Repeat it for more."
)
@click.option(
    "--waive", multiple=True, metavar="RULE", help="Excuse the row from the rule whose reason has these words."
)
@click.option("--dismiss", is_flag=True, help="Keep the row out of the table and out of quarantine, for good.")
@click.option("--entry", metavar="ID", help="Name a row that no key tells apart by its entry in quarantine.")
@click.option("--replace", metavar="COLUMN=WRONG", help="Replace this value in every row that has it.")
@click.option("--with", "right", metavar="VALUE", help="For --replace, the right value.")
@click.option("--file", type=Path, metavar="FILE", help="Take the edits in this download of quarantine.")
@click.option("--stopped", is_flag=True, help="Take the rows as the latest held or blocked run brings them.")
@note_option
def correct(
    dataset: str,
    name: str | None,
    key: Sequence[str],
    values: Sequence[str],
    waive: Sequence[str],
    dismiss: bool,
    entry: str | None,
    replace: str | None,
    right: str | None,
    file: Path | None,
    stopped: bool,
    note: str,
) -> Answer:
    """Correct a row that is set aside or published, as a new version.

    Give one KEY value for each key column. Every run applies the correction again, until the source changes that value.
    """
    from pipeline.steward import correct

    is_for_row = bool(key or values or waive or dismiss or entry)
    ways = [is_for_row, replace is not None, file is not None]
    if ways.count(True) != 1 or (replace is None) != (right is None):
        raise Invalid("Give either a row with --set, --waive or --dismiss, or --replace and --with, or --file.")
    if file:
        record = correct.correct_from_file(workspace(), dataset, name, file, note, stopped=stopped)
    elif not name:
        raise Invalid("Name the table.")
    elif replace is not None:
        record = correct.replace_value(workspace(), dataset, name, *_assignment(replace), right, note, stopped=stopped)
    else:
        if len(given := dict(map(_assignment, values))) < len(values):
            raise Invalid("A column is set twice.")
        record = correct.correct_row(
            workspace(),
            dataset,
            name,
            key,
            note,
            entry=entry,
            values=given,
            waive=waive,
            dismiss=dismiss,
            stopped=stopped,
        )
    return told(record, "corrected")


@command
@click.argument("dataset")
@click.argument("only", metavar="[TABLE]", required=False)
@click.option("--withdraw", type=NUMBER, multiple=True, metavar="N", help="Undo this correction. Repeat it for more.")
@note_option
@click.option("-n", "--limit", type=NUMBER_OR_ZERO, default=50, show_default=True, help="How many to list.")
@reveal_option
def corrections(dataset: str, only: str | None, withdraw: Sequence[int], note: str, limit: int, reveal: bool) -> Answer:
    """List the corrections that are in force, or withdraw one."""
    if withdraw:
        from pipeline.steward import correct

        return told(correct.withdraw(workspace(), dataset, withdraw, note), "withdrawn")

    from pipeline.steward.correction_listing import corrections

    found = corrections(workspace(), dataset, only, limit=limit, reveal=reveal)
    lines = [f"{dataset}: {count(found.total, 'correction')} in force"]
    if found.corrections:
        rows = [
            (c.number, c.table, c.row, c.change, c.rows, one_line(c.by), moment(c.at), one_line(c.note))
            for c in found.corrections
        ]
        lines += ["", *table(("number", "table", "row", "correction", "rows", "by", "at", "note"), rows)]
    if more := found.total - len(found.corrections):
        lines.append(f"and {more:,} more. -n lists them.")
    return Answer(found.model_dump(exclude={"tables", "stopped_run"}), lines)
