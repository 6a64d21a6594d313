"""Open-Meteo: a geocoder, a forecast, and an archive that lags some days behind."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import date, datetime, timedelta, timezone
from importlib.util import find_spec
from zoneinfo import ZoneInfo

from pipeline.sources.feed import Failure, Feed

from .service import COUNTRY, COUNTRY_CODE, DAY, Place, Record, UnknownPlace, day_of, days_between, origin, whole_number

# Each daily variable, with the unit that it must come in.
_ARCHIVE = {
    "temperature_2m_max": "°C",
    "temperature_2m_min": "°C",
    "temperature_2m_mean": "°C",
    "wind_speed_10m_max": "km/h",
    "precipitation_sum": "mm",
    "relative_humidity_2m_mean": "%",
    "weather_code": "wmo code",
    "sunrise": "iso8601",
    "sunset": "iso8601",
}
_FORECAST = _ARCHIVE | {"visibility_mean": "m", "uv_index_max": ""}
# A day that lacks one of these has not been computed yet.
_ESSENTIAL = ("temperature_2m_max", "temperature_2m_min", "wind_speed_10m_max", "precipitation_sum", "weather_code")
_MOST_PAST_DAYS = 92
_MOST_FORECAST_DAYS = 16
_WORDS = {
    "Clear": (0,),
    "Mainly clear": (1,),
    "Partly cloudy": (2,),
    "Overcast": (3,),
    "Fog": (45, 48),
    "Drizzle": (51, 53, 55),
    "Freezing drizzle": (56, 57),
    "Light rain": (61,),
    "Moderate rain": (63,),
    "Heavy rain": (65,),
    "Freezing rain": (66, 67),
    "Snow": (71, 73, 75, 77, 85, 86),
    "Rain showers": (80, 81, 82),
    "Thunderstorm": (95,),
    "Thunderstorm with hail": (96, 99),
}
_CONDITIONS = {code: words for words, codes in _WORDS.items() for code in codes}


class OpenMeteo:
    name = "openmeteo"

    def __init__(self, feed: Feed) -> None:
        if not find_spec("ephem"):
            raise Failure(
                "Open-Meteo gives no moon, and the library that computes it is not installed",
                "Install Lockgate's extra named weather, or run `pip install ephem`.",
            )
        self._http, self._now = feed.http, feed.now
        self._forecast_url = f"{origin(feed, 'openmeteo_url')}/v1/forecast"
        self._archive_url = f"{origin(feed, 'openmeteo_archive_url')}/v1/archive"
        self._search_url = f"{origin(feed, 'openmeteo_geocoding_url')}/v1/search"
        self._lag = whole_number(feed, "openmeteo_lag_days", least=0) * DAY

    def forecast(self, city: str, days: int) -> list[Record]:
        days = min(days, _MOST_FORECAST_DAYS)
        return self._ask(self._forecast_url, self._locate(city), _FORECAST, forecast_days=days)

    def history(self, place: Place, first: date, last: date) -> Iterator[Record]:
        today, found = place.today(self._now), {}
        if first <= (end := min(last, today - self._lag)):
            archived = self._ask(self._archive_url, place, _ARCHIVE, start_date=str(first), end_date=str(end))
            found = {day_of(record): record | {"provisional": False} for record in archived}
        within_reach = days_between(max(first, today - _MOST_PAST_DAYS * DAY), last)
        if lacking := [day for day in within_reach if day not in found]:
            past = self._ask(self._forecast_url, place, _FORECAST, past_days=(today - lacking[0]).days, forecast_days=1)
            found |= {day_of(record): record | {"provisional": True} for record in past if day_of(record) in lacking}
        return (found[day] for day in sorted(found))

    def _locate(self, city: str) -> Place:
        # With no match there is no `results`, and a match leaves out its empty fields.
        matches = self._http.get(self._search_url, {"name": city, "countryCode": COUNTRY_CODE}).json.get("results")
        if not matches:
            raise UnknownPlace(f"Open-Meteo knows no place called {city}")
        best = max(
            matches, key=lambda m: (m.get("country_code") == COUNTRY_CODE, m["name"] == city, m.get("population", 0))
        )
        country = COUNTRY if best.get("country_code") == COUNTRY_CODE else best.get("country")
        return Place(
            city, best["name"], best.get("admin1"), country, best["latitude"], best["longitude"], best["timezone"]
        )

    def _ask(self, url: str, place: Place, units: dict[str, str], **query: object) -> list[Record]:
        # Without a timezone, the days would be those of Greenwich.
        query |= {"latitude": place.latitude, "longitude": place.longitude, "timezone": place.timezone}
        answer = self._http.get(url, query | {"daily": ",".join(units)}).json
        for name, unit in units.items():
            if unit and (given := answer["daily_units"].get(name)) != unit:
                raise Failure(
                    f"Open-Meteo gives {name} in {given or 'no unit'}, and not in {unit}",
                    "The service has changed what it sends. Ask the dataset's author to look.",
                )
        daily, offset = answer["daily"], timezone(timedelta(seconds=answer["utc_offset_seconds"]))
        days = (dict(zip(daily, values, strict=True)) for values in zip(*daily.values(), strict=True))
        return [self._record(place, day, offset) for day in days if all(day[name] is not None for name in _ESSENTIAL)]

    def _record(self, place: Place, day: Record, offset: timezone) -> Record:
        from .moon import moon_on

        def on_local_clock(time: str | None) -> str | None:
            # One offset covers the whole answer, whatever daylight saving does within it.
            moment = datetime.fromisoformat(time).replace(tzinfo=offset) if time else None
            return f"{moment.astimezone(ZoneInfo(place.timezone)):%H:%M}" if moment else None

        metres = day.get("visibility_mean")
        return {
            **asdict(place),
            "date": day["time"],
            "provider": self.name,
            "max_temp_c": day["temperature_2m_max"],
            "min_temp_c": day["temperature_2m_min"],
            "avg_temp_c": day["temperature_2m_mean"],
            "max_wind_kph": day["wind_speed_10m_max"],
            "rain_mm": day["precipitation_sum"],
            "visibility_km": None if metres is None else round(metres / 1000, 1),
            "humidity": day["relative_humidity_2m_mean"],
            "uv": day.get("uv_index_max"),
            "condition_code": day["weather_code"],
            "weather_condition": _CONDITIONS.get(day["weather_code"]),
            "sunrise": on_local_clock(day["sunrise"]),
            "sunset": on_local_clock(day["sunset"]),
            **moon_on(date.fromisoformat(day["time"]), place),
        }
