"""The largest cities. Twins are merged here, because that takes all of the answer at once."""

import re
from collections.abc import Iterator
from decimal import Decimal

from pipeline.sources.feed import Feed, HttpError, Records

from .service import COUNTRY, Record

_PATH = "/api/v0.1/countries/population/cities/filter/q"
# `desc` would silently sort ascending. The limit leaves room for twins.
_QUERY = {"country": COUNTRY.lower(), "order": "dsc", "orderBy": "population", "limit": 30}
_WANTED = 10


def pull(feed: Feed) -> Iterator[Records]:
    try:
        answer = feed.http.get(feed.url.rstrip("/") + _PATH, _QUERY).json
    except HttpError as error:
        if not feed.cursor:
            raise
        # A list that hardly changes is not worth losing days of weather for.
        feed.warnings.append(f"The cities stay as they were, because {error}.")
        return
    feed.cursor["published"] = True
    yield Records(_largest(answer["data"]), complete=True)


def _largest(entries: list[Record]) -> list[Record]:
    counts = [
        {
            "city": _plain_name(entry["city"]),
            "country": COUNTRY,
            "population": round(Decimal(count["value"])),
            "year": int(count["year"]),
            "listed_as": entry["city"],
        }
        for entry in entries
        # The service matches any country whose name contains the one asked for.
        if entry["country"].lower() == COUNTRY.lower()
        for count in entry["populationCounts"]
    ]
    # The last count for a name stays: of its newest year, the one with the widest boundary.
    counts.sort(key=lambda count: (count["year"], count["population"], count["listed_as"]))
    cities = {count["city"]: count for count in counts}
    return sorted(cities.values(), key=lambda city: (-city["population"], city["city"]))[:_WANTED]


def _plain_name(name: str) -> str:
    """Greater Sydney is Sydney, and both CANBERRA and Canberra-Queanbeyan are Canberra."""
    return re.sub(r"^Greater ", "", name.strip().title()).partition("-")[0].strip()
