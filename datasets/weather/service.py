"""What the forecast and history sources ask of a weather provider."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from pipeline.sources.feed import Failure, Feed

COUNTRY = "Australia"
COUNTRY_CODE = "AU"
DAY = timedelta(days=1)

# Where the cities that may be among the largest lie. Australia has a Perth in Tasmania too.
_CENTRES = {
    "Adelaide": (-34.9, 138.6),
    "Brisbane": (-27.5, 153.0),
    "Cairns": (-16.9, 145.8),
    "Canberra": (-35.3, 149.1),
    "Central Coast": (-33.3, 151.3),
    "Darwin": (-12.5, 130.8),
    "Geelong": (-38.1, 144.4),
    "Gold Coast": (-28.0, 153.4),
    "Hobart": (-42.9, 147.3),
    "Melbourne": (-37.8, 145.0),
    "Newcastle": (-32.9, 151.8),
    "Perth": (-32.0, 115.9),
    "Sunshine Coast": (-26.7, 153.1),
    "Sydney": (-33.9, 151.2),
    "Townsville": (-19.3, 146.8),
    "Wollongong": (-34.4, 150.9),
}
_NEARBY_DEGREES = 1

# One city's day, with the fields that dataset.yml lists under `expects`.
Record = dict[str, Any]


@dataclass(frozen=True)
class Place:
    """Where a provider took a city to be."""

    city: str
    place: str | None
    region: str | None
    country: str | None
    latitude: float
    longitude: float
    timezone: str

    def today(self, now: datetime) -> date:
        return now.astimezone(ZoneInfo(self.timezone)).date()


class UnknownPlace(Failure):
    """The provider knows no place of that name, which is no reason to give up on the other cities."""


class OutsidePlan(Failure):
    """The provider's plan does not cover the request."""


class Provider(Protocol):
    name: str

    def forecast(self, city: str, days: int) -> list[Record]:
        """Up to so many days, from today."""

    def history(self, place: Place, first: date, last: date) -> Iterator[Record]:
        """Those of these days that it has, oldest first, each saying whether it is `provisional`."""


def is_far_from(city: str, latitude: float, longitude: float) -> bool:
    centre = _CENTRES.get(city)
    return centre is not None and math.dist(centre, (latitude, longitude)) > _NEARBY_DEGREES


def is_namesake(record: Record) -> bool:
    latitude, longitude = (float(record[name] or "nan") for name in ("latitude", "longitude"))
    return record["country"] != COUNTRY or is_far_from(record["city"], latitude, longitude)


def days_between(first: date, last: date) -> list[date]:
    return [first + n * DAY for n in range((last - first).days + 1)]


def day_of(record: Record) -> date:
    return date.fromisoformat(record["date"])


def whole_number(feed: Feed, setting: str, least: int = 1) -> int:
    text = feed.settings[setting].strip()
    if not text.isdecimal() or not least <= int(text) <= 36_500:
        raise Failure(f"{setting.upper()} is {text!r}", f"Set it to a whole number of days, from {least} to 36500.")
    return int(text)


def origin(feed: Feed, setting: str) -> str:
    return feed.settings[setting].rstrip("/")
