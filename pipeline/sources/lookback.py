"""How far behind the newest values of a cursor the next pull starts, for any type of source."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from pipeline.definition.settings import Duration
from pipeline.errors import Invalid
from pipeline.values import as_utc

Lookback = Annotated[int, Field(ge=0)] | Duration | None
# Many values rather than the greatest, so that one mistyped value cannot put the cursor beyond all to come.
NEWEST_ROWS = 100
WIDEST_OFFSET_GAP = timedelta(hours=26)
_TIME_LOOKBACK = timedelta(hours=1)


def as_time(value: Any) -> datetime | None:
    try:
        return as_utc(datetime.fromisoformat(str(value))) if str(value)[4:5] == "-" else None
    except (ValueError, OverflowError):
        return None


def number_behind(newest: Sequence[float | Decimal], lookback: Lookback, per_second: int = 1) -> int:
    """The greatest comes first."""
    behind = lookback.total_seconds() * per_second if isinstance(lookback, timedelta) else lookback
    return math.floor(newest[-1]) if behind is None else math.floor(newest[0]) - int(behind)


def time_behind(newest: Iterable[datetime | None], lookback: Lookback, now: datetime, name: str) -> datetime:
    if isinstance(lookback, int) and lookback:
        raise Invalid(f"The cursor {name} holds times, so its lookback needs a unit, such as 10m.")
    latest = max((time for time in newest if time and time <= now), default=now - WIDEST_OFFSET_GAP)
    return latest - (_TIME_LOOKBACK if lookback is None else lookback or timedelta())
