"""Lockgate from Python, for notebooks and orchestrators.

>>> record = run("orders", workspace="shop")
>>> record.outcome, record.tables["orders"].inserted
('promoted', 120)

A run that fails or is stopped returns its record too. `Invalid` is raised before any run begins: for a workspace that
cannot be opened, for `files`, `since` and `until` that make no backfill, or for a correction that names no row or whose
value does not fit.
"""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import Counts, Finding, RunRecord
from pipeline.run import commands
from pipeline.run.backfill import Backfill
from pipeline.run.context import Options
from pipeline.run.lookout import look_after_others
from pipeline.steward import correction_listing
from pipeline.steward import status as statuses
from pipeline.steward.correction_listing import Listed as Correction
from pipeline.steward.status import Status
from pipeline.values import as_text, as_utc, utc_now

__all__ = [
    "Correction",
    "Counts",
    "Finding",
    "Invalid",
    "RunRecord",
    "Status",
    "correct",
    "correct_from_file",
    "corrections",
    "promote",
    "replace_value",
    "run",
    "stage",
    "status",
    "withdraw",
]


def run(
    dataset: str,
    *,
    workspace: Path | str = ".",
    full: bool = False,
    now: datetime | None = None,
    files: dict[str, Path | str] | None = None,
    since: date | None = None,
    until: date | None = None,
) -> RunRecord:
    """Stage the dataset and, if it passes, promote it. `files`, `since` and `until` make a backfill."""
    options = Options(now=now and as_utc(now), full=full, backfill=Backfill.of(files or {}, since, until))
    place = Workspace.open(workspace)
    record = commands.run(place, dataset, options)
    look_after_others(place, [dataset])
    return record


def stage(dataset: str, *, workspace: Path | str = ".", full: bool = False, now: datetime | None = None) -> RunRecord:
    """Pull, clean and check, without publishing."""
    place = Workspace.open(workspace)
    record = commands.stage(place, dataset, Options(now=now and as_utc(now), full=full))
    look_after_others(place, [dataset])
    return record


def promote(dataset: str, *, workspace: Path | str = ".") -> RunRecord:
    """Publish what the last run staged."""
    return commands.promote(Workspace.open(workspace), dataset, Options())


def status(dataset: str, *, workspace: Path | str = ".") -> Status:
    """Where the dataset stands."""
    return statuses.status(Workspace.open(workspace), dataset, utc_now())


def correct(
    dataset: str,
    table: str,
    *key: object,
    values: Mapping[str, object] = {},
    waive: str | Sequence[str] = (),
    dismiss: bool = False,
    entry: str | None = None,
    note: str = "",
    workspace: Path | str = ".",
) -> RunRecord:
    """Set values of one row or waive rules for it, or dismiss it. An `entry` of quarantine may stand for the key."""
    from pipeline.steward.correct import correct_row

    return correct_row(
        Workspace.open(workspace),
        dataset,
        table,
        [as_text(value) or "" for value in key],
        note,
        entry=entry,
        values={name: as_text(value) for name, value in values.items()},
        waive=[waive] if isinstance(waive, str) else waive,
        dismiss=dismiss,
    )


def replace_value(
    dataset: str, table: str, column: str, wrong: object, right: object, *, note: str = "", workspace: Path | str = "."
) -> RunRecord:
    """In every row that has it, now and in later runs."""
    from pipeline.steward.correct import replace_value

    return replace_value(Workspace.open(workspace), dataset, table, column, as_text(wrong), as_text(right), note)


def correct_from_file(
    dataset: str, file: Path | str, *, table: str | None = None, note: str = "", workspace: Path | str = "."
) -> RunRecord:
    """Take the edits in a download of quarantine, or in a list of a table's keys with new values."""
    from pipeline.steward.correct import correct_from_file

    return correct_from_file(Workspace.open(workspace), dataset, table, Path(file), note)


def corrections(dataset: str, *, reveal: bool = False, workspace: Path | str = ".") -> list[Correction]:
    """Those that are in force, newest first."""
    return correction_listing.corrections(Workspace.open(workspace), dataset, reveal=reveal).corrections


def withdraw(dataset: str, *numbers: int, note: str = "", workspace: Path | str = ".") -> RunRecord:
    """Undo corrections, as a new version."""
    from pipeline.steward.correct import withdraw

    return withdraw(Workspace.open(workspace), dataset, numbers, note)
