"""Lockgate from Python, for notebooks and orchestrators.

>>> record = run("orders", workspace="shop")
>>> record.outcome, record.tables["orders"].inserted
('promoted', 120)

A run that fails or is stopped returns its record too. `Invalid` is raised before any run begins: for a workspace that
cannot be opened, or for `files`, `since` and `until` that make no backfill.
"""

from collections.abc import Collection, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from pipeline.setup.adoption.adopt import Adoption

__all__ = ["Counts", "Finding", "Invalid", "RunRecord", "Status", "adopt", "promote", "run", "stage", "status"]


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


def status(dataset: str, *, workspace: Path | str = ".") -> Status:
    """Where the dataset stands."""
    return statuses.status(Workspace.open(workspace), dataset, utc_now())
