"""Lockgate from Python, for notebooks and orchestrators.

>>> record = run("orders", workspace="shop")
>>> record.outcome, record.tables["orders"].inserted
('promoted', 120)

A run that fails or is stopped returns its record too. `Invalid` is raised before any run begins: for a workspace that
cannot be opened, for `files`, `since` and `until` that make no backfill, or for a correction that names no row or whose
value does not fit.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.records import Counts, Finding, RunRecord
from pipeline.run import commands
from pipeline.run.backfill import Backfill
from pipeline.run.lookout import look_after_others
from pipeline.run.options import Options
from pipeline.steward import correction_listing, failed_rules, quarantine_listing
from pipeline.steward import diff as diffs
from pipeline.steward import dry_run as dry_runs
from pipeline.steward import status as statuses
from pipeline.steward.correction_listing import Listed as Correction
from pipeline.steward.diff import Diff
from pipeline.steward.dry_run import DryRun
from pipeline.steward.failed_rules import Failures
from pipeline.steward.past_runs import PastRun
from pipeline.steward.quarantine_listing import Quarantine
from pipeline.steward.runs import find_run
from pipeline.steward.status import Status
from pipeline.values import as_text, as_utc, utc_now

if TYPE_CHECKING:
    from pipeline.setup.adoption.adopt import Adoption
    from pipeline.steward.copying.dataset_copy import Copied
    from pipeline.steward.dataset_export.whole_dataset import Export

__all__ = [
    "Correction",
    "Counts",
    "Diff",
    "DryRun",
    "Failure",
    "Failures",
    "Finding",
    "Invalid",
    "PastRun",
    "Quarantine",
    "RunRecord",
    "Status",
    "adopt",
    "copy",
    "correct",
    "correct_from_file",
    "corrections",
    "diff",
    "dry_run",
    "export",
    "failures",
    "promote",
    "quarantine",
    "replace_value",
    "run",
    "show",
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
    place = Workspace.open(workspace)
    record = commands.run(place, dataset, _options(now, full, files, since, until))
    look_after_others(place, [dataset])
    return record


def dry_run(
    dataset: str,
    *,
    workspace: Path | str = ".",
    full: bool = False,
    now: datetime | None = None,
    files: dict[str, Path | str] | None = None,
    since: date | None = None,
    until: date | None = None,
    limit: int = 5,
) -> DryRun:
    """What `run` would find and change. It keeps nothing. The diff has up to `limit` rows of each kind of change."""
    return dry_runs.dry_run(Workspace.open(workspace), dataset, _options(now, full, files, since, until), limit)


def stage(dataset: str, *, workspace: Path | str = ".", full: bool = False, now: datetime | None = None) -> RunRecord:
    """Pull, clean and check, without publishing."""
    place = Workspace.open(workspace)
    record = commands.stage(place, dataset, _options(now, full))
    look_after_others(place, [dataset])
    return record


def promote(dataset: str, *, workspace: Path | str = ".") -> RunRecord:
    """Publish what the last run staged."""
    return commands.promote(Workspace.open(workspace), dataset, Options())


def adopt(
    dataset: str,
    *,
    workspace: Path | str = ".",
    rename: Mapping[str, str] | None = None,
    drop: Collection[str] = (),
    skip: Collection[str] = (),
    tables: Collection[str] = (),
) -> "Adoption":
    """The edit of dataset.yml that follows the sources and models. Nothing is written until you call its `apply`."""
    from pipeline.setup.adoption.adopt import Choices, adopt

    return adopt(Workspace.open(workspace), dataset, Choices({**(rename or {}), **dict.fromkeys(drop)}, skip, tables))


def copy(
    dataset: str, *, to: Path | str | None = None, source: Path | str | None = None, workspace: Path | str = "."
) -> "Copied":
    """Each end is a Postgres URL, `sqlite` or a folder, and by default the workspace's store. It raises `Failure`."""
    from pipeline.steward.copying.dataset_copy import copy_dataset

    return copy_dataset(Workspace.open(workspace), dataset, source, to)


def status(dataset: str, *, workspace: Path | str = ".") -> Status:
    """Where the dataset stands."""
    return statuses.status(Workspace.open(workspace), dataset, utc_now())


def show(dataset: str, run: int | None = None, *, workspace: Path | str = ".") -> PastRun:
    """A run's record, by default the latest, with what has become of it since."""
    return find_run(Workspace.open(workspace), dataset, run)


def diff(
    dataset: str,
    run: int | None = None,
    *,
    workspace: Path | str = ".",
    from_version: int | None = None,
    to_version: int | None = None,
    table: str | None = None,
    key: object = "",
    column: str = "",
    change: str = "",
    limit: int = 5,
    page: int = 1,
    output: Path | str | None = None,
    reveal: bool = False,
) -> Diff:
    """What a run would change, or how two versions differ. With `output`, all the rows also go to that file."""
    choice = diffs.DiffChoice(dataset, run, from_version, to_version, table, _typed(key), column, change)
    place, offset = Workspace.open(workspace), _offset(page, limit)
    if output:
        diffs.export_diff(place, choice, Path(output), reveal=reveal)
    return diffs.diff(place, choice, limit=limit, offset=offset, reveal=reveal)


def failures(
    dataset: str,
    run: int | None = None,
    *,
    workspace: Path | str = ".",
    limit: int = 10,
    page: int = 1,
    output: Path | str | None = None,
    reveal: bool = False,
) -> Failures:
    """The rows that break the rules by which a run is blocked or held."""
    place, offset = Workspace.open(workspace), _offset(page, limit)
    if output:
        failed_rules.export_failures(place, dataset, run, Path(output), reveal=reveal)
    return failed_rules.failures(place, dataset, run, limit=limit, offset=offset, reveal=reveal)


def quarantine(
    dataset: str,
    table: str | None = None,
    *,
    workspace: Path | str = ".",
    run: int | None = None,
    reason: str = "",
    key: object = "",
    search: str = "",
    sort: str = "",
    descending: bool = False,
    limit: int = 10,
    page: int = 1,
    output: Path | str | None = None,
    reveal: bool = False,
) -> Quarantine:
    """The rows that are set aside, and why."""
    choice = quarantine_listing.Choice(dataset, table, reason, run, _typed(key), search, sort, descending)
    place, offset = Workspace.open(workspace), _offset(page, limit)
    if output:
        quarantine_listing.export_quarantine(place, choice, Path(output), reveal=reveal)
    return quarantine_listing.quarantine(place, choice, limit=limit, offset=offset, reveal=reveal)


def export(
    dataset: str,
    output: Path | str,
    *,
    workspace: Path | str = ".",
    as_of: int | str | date | None = None,
    reveal: bool = False,
) -> "Export":
    """The whole dataset, to a .db file or a folder. Sensitive columns are left out, unless you `reveal` them."""
    from pipeline.steward.dataset_export.whole_dataset import export_dataset

    return export_dataset(Workspace.open(workspace), dataset, str(output), as_of, reveal=reveal)


def correct(
    dataset: str,
    table: str,
    *key: object,
    values: Mapping[str, object] = {},
    waive: str | Sequence[str] = (),
    dismiss: bool = False,
    entry: str | None = None,
    stopped: bool = False,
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
        stopped=stopped,
    )


def replace_value(
    dataset: str,
    table: str,
    column: str,
    wrong: object,
    right: object,
    *,
    stopped: bool = False,
    note: str = "",
    workspace: Path | str = ".",
) -> RunRecord:
    """In every row that has it, now and in later runs."""
    from pipeline.steward.correct import replace_value

    return replace_value(
        Workspace.open(workspace), dataset, table, column, as_text(wrong), as_text(right), note, stopped=stopped
    )


def correct_from_file(
    dataset: str,
    file: Path | str,
    *,
    table: str | None = None,
    stopped: bool = False,
    note: str = "",
    workspace: Path | str = ".",
) -> RunRecord:
    """Take the edits in a download of quarantine, or in a list of a table's keys with new values."""
    from pipeline.steward.correct import correct_from_file

    return correct_from_file(Workspace.open(workspace), dataset, table, Path(file), note, stopped=stopped)


def corrections(dataset: str, *, reveal: bool = False, workspace: Path | str = ".") -> list[Correction]:
    """Those that are in force, newest first."""
    return correction_listing.corrections(Workspace.open(workspace), dataset, reveal=reveal).corrections


def withdraw(dataset: str, *numbers: int, note: str = "", workspace: Path | str = ".") -> RunRecord:
    """Undo corrections, as a new version."""
    from pipeline.steward.correct import withdraw

    return withdraw(Workspace.open(workspace), dataset, numbers, note)


def _options(
    now: datetime | None,
    full: bool,
    files: dict[str, Path | str] | None = None,
    since: date | None = None,
    until: date | None = None,
) -> Options:
    return Options(now=now and as_utc(now), full=full, backfill=Backfill.of(files or {}, since, until))


def _typed(key: object) -> str:
    """A key as someone would type it after --key."""
    return ", ".join(map(_typed, key)) if isinstance(key, tuple | list) else as_text(key) or ""


def _offset(page: int, limit: int) -> int:
    if page < 1 or limit < 0:
        raise Invalid("`page` counts from 1, and `limit` from 0.")
    return (page - 1) * limit
