"""The coming days for every city."""

from collections.abc import Iterator

from pipeline.sources.feed import Failure, Feed, Records

from . import providers
from .service import UnknownPlace, whole_number


def pull(feed: Feed) -> Iterator[Records]:
    provider, wanted = providers.chosen(feed), whole_number(feed, "weather_forecast_days")
    cities = [row["city"] for row in feed.tables["cities"]]
    unknown: list[str] = []
    short: dict[int, list[str]] = {}
    for number, city in enumerate(cities, 1):
        feed.progress(f"{city} ({number} of {len(cities)})")
        try:
            days = provider.forecast(city, wanted)
        except UnknownPlace:
            unknown.append(city)
            continue
        if len(days) < wanted:
            short.setdefault(len(days), []).append(city)
        yield Records(days, complete=True)

    if unknown and unknown == cities:
        raise Failure(f"{provider.name} knows none of the cities")
    if unknown:
        feed.warnings.append(f"{provider.name} knows no place called {' or '.join(unknown)}.")
    for received, names in short.items():
        feed.warnings.append(
            f"Only {received} of {wanted} days came for {'every city' if names == cities else ', '.join(names)}."
            " If the plan allows no more, set WEATHER_FORECAST_DAYS."
        )
