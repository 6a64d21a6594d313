"""What the function of a Python source is given, and what it yields."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from pipeline.errors import Failure
from pipeline.sources.pull import Window
from pipeline.sources.web.client import Client
from pipeline.sources.web.exchange import HttpError
from pipeline.values import Row

__all__ = ["Failure", "Feed", "HttpError", "Records", "Window"]


@dataclass
class Feed:
    http: Client
    url: str
    settings: dict[str, str]
    now: datetime
    # The rows of the tables under `needs`.
    tables: dict[str, list[Row]]
    # Any JSON. Change it freely: it is kept only if the run goes through. Empty at first, and with --full.
    cursor: dict[str, Any]
    progress: Callable[[str], None]
    full: bool
    # Set in a backfill, which has a cursor of its own. `until` is the first day that is not wanted, or None.
    since: date | None
    until: date | None
    # The least and greatest value that a published table has in a window, or None. It shows what has been loaded,
    # which the cursor cannot, since backfills leave that alone.
    published: Callable[[str, Window], tuple[Any, Any] | None]
    # Set it to have this much promoted, and be called again at once with the cursor as you left it.
    more: bool = False
    # Set it to keep `watch` away for so long.
    wait: timedelta | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Records:
    """Some records of one of the source's tables. A table for which none are yielded counts as skipped."""

    rows: Iterable[Row]
    table: str = ""
    # Whether the pull has all that the source has, so that a mirror may delete the rest.
    complete: bool = False
    # Or a range for which it has all.
    window: Window | None = None
