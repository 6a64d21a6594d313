"""Past days, in steps. The cursor maps each city to its first day that is not settled."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from datetime import date

from pipeline.sources.feed import Feed, Records

from . import providers
from .service import (
    DAY,
    OutsidePlan,
    Place,
    Provider,
    Record,
    UnknownPlace,
    day_of,
    days_between,
    is_namesake,
    whole_number,
)

# For so long, a day that is absent or provisional is asked for again at each run.
_PATIENCE = 10 * DAY
_OUTSIDE_PLAN = "outside the plan"
_ABSENT = "the provider has no figures"


@dataclass
class _Step:
    """What one city's step brought."""

    resume_at: date
    more: bool = False
    records: list[Record] = field(default_factory=list)
    refused: dict[date, str] = field(default_factory=dict)


def pull(feed: Feed) -> Iterator[Records]:
    provider = providers.chosen(feed)
    depth, length = whole_number(feed, "weather_history_days"), whole_number(feed, "weather_step_days")
    places = {row["city"]: Place(*(row[part.name] for part in fields(Place))) for row in feed.tables["raw_forecast"]}
    waiting, gaps = [], 0
    for city in (row["city"] for row in feed.tables["cities"]):
        if not (place := places.get(city)):
            waiting.append(city)
            continue
        yesterday = place.today(feed.now) - DAY
        start = date.fromisoformat(feed.cursor[city]) if city in feed.cursor else yesterday - (depth - 1) * DAY
        # Yesterday is always read, since its figures may be revised during the day.
        first = min(start, yesterday)
        feed.progress(f"{city} from {first}, {(yesterday - first).days + 1} days to go")
        try:
            step = _take_step(provider, place, first, length, yesterday)
        except UnknownPlace:
            waiting.append(city)
            continue
        yield Records(step.records, table="days")
        refused = [
            {"city": city, "date": str(day), "provider": provider.name, "reason": reason}
            for day, reason in step.refused.items()
        ]
        yield Records(refused, table="refused")
        gaps += len(refused)
        feed.cursor[city] = str(step.resume_at)
        feed.more |= step.more

    if waiting:
        feed.warnings.append(f"The history of {', '.join(waiting)} waits until {provider.name} finds the place.")
    if gaps:
        feed.warnings.append(
            f"{provider.name} would not give {gaps:,} of the cities' past days. The view history_gaps lists those that"
            " are missing, and --full asks for them again."
        )


def _take_step(provider: Provider, place: Place, first: date, length: int, yesterday: date) -> _Step:
    step, recent = _Step(first), yesterday - _PATIENCE
    received: dict[date, Record] = {}
    start = first
    while True:
        last = start + (length - 1) * DAY
        # The cursor may stay on a recent day, so no step may end among them.
        last = yesterday if last > recent else last
        try:
            for record in provider.history(place, start, last):
                if is_namesake(record):
                    # One record shows the steward the fault. The cursor stays, so the days are asked for again.
                    return _Step(first, records=[record])
                if start <= day_of(record) <= last:
                    received[day_of(record)] = record
            break
        except OutsidePlan:
            refused = max(start, max(received) + DAY) if received else start
            start = _oldest_allowed(provider, place, refused, yesterday)
            step.refused |= dict.fromkeys(days_between(refused, start - DAY), _OUTSIDE_PLAN)

    unsettled = []
    for day in days_between(first, last):
        absent = day not in received and day not in step.refused
        if day > recent and (absent or (day in received and received[day]["provisional"])):
            unsettled.append(day)
        elif absent:
            step.refused[day] = _ABSENT
    step.records = list(received.values())
    step.resume_at, step.more = min(unsettled, default=last + DAY), last < yesterday
    return step


def _oldest_allowed(provider: Provider, place: Place, refused: date, yesterday: date) -> date:
    """Today, if no day is. It searches back from yesterday in doubling strides, since cheap plans reach only days."""
    allowed, stride = yesterday + DAY, 1
    while (span := (allowed - refused).days) > 1:
        day = allowed - min(stride, span // 2) * DAY
        try:
            list(provider.history(place, day, day))
            allowed, stride = day, (yesterday - day).days + 1
        except OutsidePlan:
            refused = day
    return allowed
