"""WeatherAPI.com. It matches names loosely, so each record says which place the answer was for."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import date
from typing import Any

from pipeline.sources.feed import Failure, Feed, HttpError

from .service import COUNTRY, DAY, OutsidePlan, Place, Record, UnknownPlace, day_of, origin, whole_number

_FIGURES = {
    "max_temp_c": "maxtemp_c",
    "min_temp_c": "mintemp_c",
    "avg_temp_c": "avgtemp_c",
    "max_wind_kph": "maxwind_kph",
    "rain_mm": "totalprecip_mm",
    "visibility_km": "avgvis_km",
    "humidity": "avghumidity",
    "uv": "uv",
}
_ASTRO = ("sunrise", "sunset", "moonrise", "moonset", "moon_phase", "moon_illumination")

_SET_KEY = (
    "Put a key from weatherapi.com in .env as WEATHERAPI_KEY=..., or set WEATHER_PROVIDER=openmeteo, which needs none."
)
# By code, because the wording varies and not every status is documented.
_ERRORS: dict[int, tuple[type[Failure], str, str]] = {
    1002: (Failure, "received no key", _SET_KEY),
    1006: (UnknownPlace, "knows no such place", ""),
    1008: (OutsidePlan, "does not give this plan that day", ""),
    2006: (Failure, "does not know the key", _SET_KEY),
    2007: (Failure, "says that this month's calls are spent", "Once there are calls again, the next run catches up."),
    2008: (Failure, "has disabled the key", _SET_KEY),
    2009: (OutsidePlan, "says that the request is outside the plan", "Check the plan at weatherapi.com."),
}


class WeatherApi:
    name = "weatherapi"

    def __init__(self, feed: Feed) -> None:
        self._http, self._url = feed.http, origin(feed, "weatherapi_url")
        self._key = feed.settings["weatherapi_key"].strip()
        if not self._key:
            raise Failure("WEATHERAPI_KEY is not set", _SET_KEY)
        self._range_days = whole_number(feed, "weatherapi_range_days")
        # The search for the plan's limit fetches days that are wanted right after it.
        self._single_days: dict[tuple[str, date], list[Record]] = {}

    def forecast(self, city: str, days: int) -> list[Record]:
        return self._ask("forecast", city, days=days)

    def history(self, place: Place, first: date, last: date) -> Iterator[Record]:
        while first <= last:
            records = self._from_day(place.city, first, min(last, first + (self._range_days - 1) * DAY))
            yield from (record | {"provisional": False} for record in records)
            # A range may be cut short without a word, so go on from what came.
            first = max([first, *(day for day in map(day_of, records) if day <= last)]) + DAY

    def _from_day(self, city: str, first: date, last: date) -> list[Record]:
        if first == last and (city, first) not in self._single_days:
            self._single_days[city, first] = self._ask("history", city, dt=str(first))
        if (city, first) in self._single_days:
            return self._single_days[city, first]
        try:
            return self._ask("history", city, dt=str(first), end_dt=str(last))
        except (OutsidePlan, HttpError) as error:
            if isinstance(error, HttpError) and error.status not in (400, 403):
                raise
        # Only the dearer plans have ranges. If the day alone is given, it was the range that was refused.
        records = self._from_day(city, first, first)
        self._range_days = 1
        return records

    def _ask(self, endpoint: str, city: str, **query: object) -> list[Record]:
        query |= {"key": self._key, "q": f"{city}, {COUNTRY}"}
        try:
            answer = self._http.get(f"{self._url}/v1/{endpoint}.json", query).json
        except HttpError as error:
            _raise_known_error(error.body)
            raise
        _raise_known_error(answer)
        found = answer["location"]
        place = Place(city, *(found.get(name) for name in ("name", "region", "country", "lat", "lon", "tz_id")))
        return [asdict(place) | self._record(day) for day in answer["forecast"]["forecastday"]]

    def _record(self, day: Record) -> Record:
        figures, astro = day.get("day") or {}, day.get("astro") or {}
        condition = figures.get("condition") or {}
        # A field that the service drops is left out, so that the gate sees the drift.
        return {
            "date": day["date"],
            "provider": self.name,
            "condition_code": condition.get("code"),
            "weather_condition": condition.get("text"),
            **{ours: figures[theirs] for ours, theirs in _FIGURES.items() if theirs in figures},
            **{name: astro[name] for name in _ASTRO if name in astro},
        }


def _raise_known_error(body: Any) -> None:
    match body:
        case {"error": {"code": int(code)}} if code in _ERRORS:
            kind, problem, advice = _ERRORS[code]
            raise kind(f"WeatherAPI.com {problem} (code {code})", advice)
