"""When a dataset's next run should have come."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from pipeline.definition.cron import next_time
from pipeline.definition.dataset import Dataset
from pipeline.wording import duration, moment

# Without a schedule. A monthly run fits in.
LONGEST_SILENCE = timedelta(days=35)
# A scheduled run may be one period late, within these bounds: schedulers queue, and datasets run in turn.
_LEAST_GRACE, _MOST_GRACE = timedelta(minutes=10), timedelta(hours=1)
# A scheduler whose clock is ahead starts a run just before its time.
_CLOCK_SKEW = timedelta(minutes=1)


def overdue(dataset: Dataset, last: datetime, now: datetime, earlier: Sequence[datetime] = ()) -> str | None:
    """Says how a run has failed to come since `last`, if it has. `earlier` are the times of recent runs."""
    settings, allowed = dataset.settings, dataset.settings.overdue_after
    if allowed == "off" or now - last <= (allowed or _LEAST_GRACE):
        return None
    # `watch` makes no run while every source rests.
    rest = min((settings.sources[name].every or timedelta() for name in dataset.sources_in_use), default=timedelta())
    if not settings.schedule:
        limit = allowed or max(LONGEST_SILENCE, _usual_gap(earlier) * 1.25, rest * 1.25)
        return f"Nothing has run for {duration(now - last)}." if now - last > limit else None
    due = next_time(settings.schedule, last + max(_CLOCK_SKEW, rest - _CLOCK_SKEW))
    grace = allowed or min(max(next_time(settings.schedule, due) - due, _LEAST_GRACE), _MOST_GRACE)
    return f"A run was scheduled for {moment(due)}, and none has come." if now - due > grace else None


def _usual_gap(times: Sequence[datetime]) -> timedelta:
    """The second longest, since one long gap may have been an outage."""
    gaps = sorted(later - earlier for earlier, later in pairwise(sorted(times)))
    return gaps[-2] if len(gaps) > 1 else timedelta()
