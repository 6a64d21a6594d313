"""Lockgate from Python, for notebooks and orchestrators.

>>> record = run("orders", workspace="shop")
>>> record.outcome, record.tables["orders"].inserted
('promoted', 120)

A run that fails or is stopped returns its record too. `Invalid` is raised before any run begins: for a workspace that
cannot be opened, or for `files`, `since` and `until` that make no backfill.
"""

from datetime import date, datetime
from pathlib import Path

from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import Counts, Finding, RunRecord
from pipeline.run import commands
from pipeline.run.backfill import Backfill
from pipeline.run.context import Options
from pipeline.run.lookout import look_after_others
from pipeline.steward import status as statuses
from pipeline.steward.status import Status
from pipeline.values import as_utc, utc_now

__all__ = ["Counts", "Finding", "Invalid", "RunRecord", "Status", "promote", "run", "stage", "status"]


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
