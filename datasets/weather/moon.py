"""The moon's figures for a provider that has none. It needs ephem, so import it only then."""

import math
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import ephem  # type: ignore[import-untyped, unused-ignore]

from .service import DAY, Place, Record

_QUARTERS = ("New Moon", "First Quarter", "Full Moon", "Last Quarter")
_AFTER_QUARTER = ("Waxing Crescent", "Waxing Gibbous", "Waning Gibbous", "Waning Crescent")


def moon_on(day: date, place: Place) -> Record:
    zone = ZoneInfo(place.timezone)
    start, end = (datetime.combine(midnight, time(), zone).astimezone(UTC) for midnight in (day, day + DAY))
    observer = ephem.Observer()
    observer.lat, observer.lon = math.radians(place.latitude), math.radians(place.longitude)

    def first_time(event: str) -> str | None:
        try:
            moment = getattr(observer, event)(ephem.Moon(), start=start).datetime().replace(tzinfo=UTC)
        except ephem.CircumpolarError:
            return None
        return f"{moment.astimezone(zone):%H:%M}" if moment < end else None

    before, after = _quarter(start), _quarter(end)
    return {
        "moonrise": first_time("next_rising"),
        "moonset": first_time("next_setting"),
        # A full moon is an instant, which gives its name to the local day that it falls on.
        "moon_phase": _AFTER_QUARTER[after] if before == after else _QUARTERS[after],
        "moon_illumination": round(ephem.Moon(start + (end - start) / 2).phase),
    }


def _quarter(moment: datetime) -> int:
    moon, sun = (ephem.Ecliptic(body(moment)).lon for body in (ephem.Moon, ephem.Sun))
    return int(math.degrees(moon - sun) // 90) % 4
