"""approve, reject, rollback and forget."""

from collections.abc import Sequence

import click

from pipeline.cli.command import NUMBER, Answer, command, note_option, workspace
from pipeline.records import RunRecord
from pipeline.report import prose
from pipeline.wording import count, one_line


def told(record: RunRecord, done: str, *after: str) -> Answer:
    """The answer to a steward's decision. `done` and `after` are said only if it took effect."""
    if record.exit_code:
        lines = [f"{prose.title(record)}: {record.outcome}", *(f"  {line}" for line in prose.account(record))]
        return Answer(record, lines, record.exit_code)
    details = []
    if record.outcome == "promoted":
        details += [one_line(text) for text in record.corrected]
        details += [f"{name}: {prose.changes(counts)}" for name, counts in record.tables.items() if counts.changed]
        details += [prose.brief(finding) for finding in record.findings if finding.severity == "warn"]
    elif discarded := prose.discarded(record):
        details.append(discarded)
    details += [prose.effect(record), *after]
    return Answer(record, [f"{prose.title(record)}: {done}", *(f"  {line}" for line in details)])


@command
@click.argument("dataset")
@click.argument("run", type=NUMBER, required=False)
@note_option
def approve(dataset: str, run: int | None, note: str) -> Answer:
    """Promote a held run.

    Name the RUN that you reviewed. It publishes exactly that run's changes, or refuses.
    """
    from pipeline.steward.decisions import approve

    return told(approve(workspace(), dataset, run, note), "approved and promoted")


@command
@click.argument("dataset")
@click.argument("run", type=NUMBER, required=False)
@click.option("--file", metavar="NAME", help="Discard this unreadable file of a drop folder, in place of a run.")
@note_option
def reject(dataset: str, run: int | None, file: str | None, note: str) -> Answer:
    """Discard a held, staged or blocked run, and the saved pulls that stopped it."""
    from pipeline.steward.decisions import reject, reject_file

    if file and run:
        raise click.UsageError("Name either a run or a file.")
    if file:
        return told(reject_file(workspace(), dataset, file, note), "rejected", "It is passed over until it changes.")
    record = reject(workspace(), dataset, run, note)
    return told(record, "rejected", "If the source still has the fault, the next run stops again.")


@command
@click.argument("dataset")
@click.option("--to", type=NUMBER, required=True, metavar="N", help="The version to go back to.")
@click.option(
    "--remove-appended", is_flag=True, help="Also remove what append tables have gained since. It stays in history."
)
@note_option
def rollback(dataset: str, to: int, remove_appended: bool, note: str) -> Answer:
    """Publish an earlier version's rows again, as a new version."""
    from pipeline.steward.decisions import rollback

    record = rollback(workspace(), dataset, to, note, remove_appended)
    return told(record, f"rolled back to version {to}", "The next change will be held for your approval.")


@command
@click.argument("dataset")
@click.argument("table")
@click.argument("key", nargs=-1, required=True)
@click.option(
    "--rebuild", is_flag=True, help="Where a model's rows cannot be traced, build it again and erase its history."
)
@click.option("--readmit", is_flag=True, help="Erase nothing, and let the source bring this forgotten key again.")
@note_option
def forget(dataset: str, table: str, key: Sequence[str], rebuild: bool, readmit: bool, note: str) -> Answer:
    """Erase a record that the source has removed, for good.

    It goes from production, history, quarantine, staging and the logs, and no run loads it again. Give one KEY value
    for each key column.
    """
    from pipeline.steward import forget

    if readmit:
        return told(
            forget.readmit(workspace(), dataset, table, key, note),
            "key readmitted",
            f"It is loaded when the source next sends it. `lockgate run {dataset} --full` asks for everything.",
        )
    record, erased = forget.forget(workspace(), dataset, table, key, note, rebuild=rebuild)
    return told(record, "record erased", *(f"Erased {count(rows)} from {place}." for place, rows in erased.items()))
