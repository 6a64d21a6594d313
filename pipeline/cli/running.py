"""stage, promote and run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli.base import Answer, chosen, command, datasets_argument, now_option, progress, workspace

if TYPE_CHECKING:
    from pipeline.records import RunRecord

_full_option = click.option("--full", is_flag=True, help="Read everything again, ignoring cursors and `every`.")


def describe(record: "RunRecord", action: str) -> list[str]:
    from pipeline.report import prose
    from pipeline.report.logs import ERRORS

    refused = "not promoted, " if action == "promote" and record.exit_code else ""
    lines = [f"{prose.title(record)}: {refused}{record.outcome}"]
    if record.exit_code:
        return lines + [f"  {line}" for line in prose.account(record)]
    if action != "promote":
        lines += [
            f"  {name}: {counts.read:,} read; {prose.changes(counts) or 'no change'}"
            for name, counts in record.tables.items()
            if counts.read or counts.changed
        ]
        lines += [f"  {prose.brief(finding)}" for finding in prose.by_severity(record.findings)]
    details = f" Details are in {ERRORS}." if record.findings and action != "promote" else ""
    return [*lines, f"  {prose.effect(record)}{details}"]


def _each(action: str, datasets: Sequence[str], **options: Any) -> Answer:
    from pipeline.records import worst_exit_code
    from pipeline.run import commands
    from pipeline.run.context import Options

    place, records = workspace(), []
    for name in chosen(place, datasets):
        with progress(name) as report:
            records.append(getattr(commands, action)(place, name, Options(progress=report, **options)))
        click.echo("\n".join(describe(records[-1], action)))
    return Answer(records, exit_code=worst_exit_code(record.exit_code for record in records))


@command
@datasets_argument
@now_option
@_full_option
def run(datasets: Sequence[str], **options: Any) -> Answer:
    """Stage each dataset and, if it passes, promote it.

    With no DATASET, those enabled in lockgate.yml run.
    """
    return _each("run", datasets, **options)


@command
@datasets_argument
@now_option
@_full_option
@click.option("--passed", type=Path, metavar="FILE", help="Write the names of the datasets to promote to FILE.")
def stage(datasets: Sequence[str], passed: Path | None, **options: Any) -> Answer:
    """Pull, clean and check, without publishing.

    What would change in production is kept as a change set for `promote`.
    """
    answer = _each("stage", datasets, **options)
    if passed:
        passed.write_text("".join(f"{record.dataset}\n" for record in answer.data if record.outcome == "staged"))
    return answer


@command
@datasets_argument
@now_option
def promote(datasets: Sequence[str], **options: Any) -> Answer:
    """Publish what the last run staged, in one transaction.

    It refuses if that run did not pass, or if production, the definitions or the change set have changed since.
    """
    return _each("promote", datasets, **options)
