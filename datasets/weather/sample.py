"""Invents the answers of CountriesNow and WeatherAPI.com. The places are real, and every figure is made up.

Serve `answer` over HTTP, and point the dataset at it with `environment`. A city's day is the same whenever it is asked
for, and a forecast strays further from it the further ahead it looks.
"""

import math
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

if TYPE_CHECKING:
    from pipeline.setup.demo import Demo

SEED = 11
CITIES_PATH = "/api/v0.1/countries/population/cities/filter/q"


@dataclass(frozen=True)
class City:
    name: str
    region: str
    latitude: float
    longitude: float
    zone: str
    population: int
    # The mean daily high, and how far the seasons move it.
    warmth: float
    swing: float
    # The chance of rain in midsummer and in midwinter.
    wet: tuple[float, float]
    twin: str = "Greater {}"


_NSW, _QLD = "New South Wales", "Queensland"
CITIES = {
    city.name: city
    for city in (
        City("Sydney", _NSW, -33.9, 151.2, "Australia/Sydney", 5_100_000, 22.5, 4.5, (0.33, 0.27)),
        City("Melbourne", "Victoria", -37.8, 145.0, "Australia/Melbourne", 4_900_000, 20, 6.5, (0.2, 0.42)),
        City("Brisbane", _QLD, -27.5, 153.0, "Australia/Brisbane", 2_500_000, 26, 4, (0.42, 0.14)),
        City("Perth", "Western Australia", -32.0, 115.9, "Australia/Perth", 2_100_000, 25, 6.5, (0.05, 0.5)),
        City("Adelaide", "South Australia", -34.9, 138.6, "Australia/Adelaide", 1_400_000, 22, 7, (0.1, 0.44)),
        City("Gold Coast", _QLD, -28.0, 153.4, "Australia/Brisbane", 700_000, 25, 3.5, (0.45, 0.2), "{}-Tweed Heads"),
        City("Newcastle", _NSW, -32.9, 151.8, "Australia/Sydney", 510_000, 22, 4.5, (0.3, 0.3), "{}-Maitland"),
        City("Canberra", "ACT", -35.3, 149.1, "Australia/Sydney", 480_000, 20, 8.5, (0.2, 0.2), "{}-Queanbeyan"),
        City("Sunshine Coast", _QLD, -26.7, 153.1, "Australia/Brisbane", 360_000, 25.5, 3.5, (0.48, 0.22), ""),
        City("Wollongong", _NSW, -34.4, 150.9, "Australia/Sydney", 310_000, 21.5, 4, (0.36, 0.27)),
        City("Hobart", "Tasmania", -42.9, 147.3, "Australia/Hobart", 240_000, 17, 5, (0.27, 0.4)),
        City("Darwin", "Northern Territory", -12.5, 130.8, "Australia/Darwin", 140_000, 32, 1, (0.7, 0.02)),
    )
}
_CONDITIONS = {
    1000: "Sunny",
    1003: "Partly Cloudy ",
    1006: "Cloudy",
    1009: "Overcast",
    1030: "Mist",
    1063: "Patchy rain nearby",
    1183: "Light rain",
    1189: "Moderate rain",
    1195: "Heavy rain",
    1276: "Moderate or heavy rain with thunder",
}
_QUARTERS = ("New Moon", "First Quarter", "Full Moon", "Third Quarter")
_AFTER_QUARTER = ("Waxing Crescent", "Waxing Gibbous", "Waning Gibbous", "Waning Crescent")
_NEW_MOON, _LUNATION = datetime(2000, 1, 6, 18, tzinfo=UTC), timedelta(days=29.530589)


def environment(origin: str) -> dict[str, str]:
    """The variables that point the dataset at a server of `answer`, and at nothing else."""
    services = ("COUNTRIESNOW", "WEATHERAPI", "OPENMETEO", "OPENMETEO_ARCHIVE", "OPENMETEO_GEOCODING")
    return {f"{service}_URL": origin for service in services} | {
        "WEATHER_PROVIDER": "weatherapi",
        "WEATHERAPI_KEY": "made-up-0123456789abcdef",
        "WEATHERAPI_RANGE_DAYS": "30",
        "OPENMETEO_LAG_DAYS": "5",
        "WEATHER_FORECAST_DAYS": "7",
        "WEATHER_HISTORY_DAYS": "365",
        "WEATHER_STEP_DAYS": "180",
    }


def answer(path: str, query: dict[str, str], now: datetime, origin: str) -> object | None:
    """The JSON body for a request at the time `now`, or None for a 404."""
    if path == CITIES_PATH:
        return _populations(query)
    if path not in ("/v1/forecast.json", "/v1/history.json"):
        return None
    if not (city := CITIES.get(query.get("q", "").partition(",")[0].strip().title())):
        return {"error": {"code": 1006, "message": "No such place."}}
    today = now.astimezone(ZoneInfo(city.zone)).date()
    if path == "/v1/forecast.json":
        first, length = today, min(int(query.get("days", 1)), 14)
    else:
        first = date.fromisoformat(query["dt"])
        length = min((min(date.fromisoformat(query.get("end_dt", query["dt"])), today) - first).days + 1, 30)
    days = (first + timedelta(n) for n in range(length))
    return {
        "location": {
            "name": city.name,
            "region": city.region,
            "country": "Australia",
            "lat": city.latitude,
            "lon": city.longitude,
            "tz_id": city.zone,
        },
        "forecast": {"forecastday": [forecastday(city, day, max(0, (day - today).days + 1)) for day in days]},
    }


def _populations(query: dict[str, str]) -> object | None:
    if query.get("country", "").lower() not in "australia":
        return None
    sizes = {city.twin.format(city.name): city.population for city in CITIES.values() if city.twin}
    for city in CITIES.values():
        sizes["CANBERRA" if city.name == "Canberra" else city.name] = round(city.population * (0.9 if city.twin else 1))
    names = sorted(sizes, key=lambda name: sizes[name], reverse=query.get("order") == "dsc")
    entries = [
        {
            "city": name,
            "country": "Australia",
            "populationCounts": [
                {"year": year, "value": str(round(sizes[name] * share)), "sex": "Both Sexes", "reliabilty": "Invented"}
                for year, share in (("2021", 1), ("2016", 0.93))
            ],
        }
        for name in names[: int(query.get("limit", len(names)))]
    ]
    return {"error": False, "msg": "invented figures", "data": entries}


def forecastday(city: City, day: date, ahead: int = 0) -> dict[str, Any]:
    """`ahead` is 0 for a past day, 1 for today's forecast, and so on."""
    chance = random.Random(f"{SEED} {city.name} {day}")
    error = random.Random(f"{SEED} {city.name} {day} {ahead}").gauss(0, 0.3 * ahead)
    summer = math.cos(math.tau * (day.timetuple().tm_yday - 20) / 365.25)
    # Warm and wet spells last some days, and travel east.
    spell = sum(math.sin(day.toordinal() / period - city.longitude / 9) for period in (1.3, 3.1)) / 2
    wet = city.wet[1] + (city.wet[0] - city.wet[1]) * (summer + 1) / 2
    if chance.random() + error / 20 < wet * (1 - 0.6 * spell):
        rain = 0.1 + chance.expovariate(1 / 7)
        code = 1063 if rain < 2 else 1183 if rain < 7 else 1189 if rain < 18 else 1195
        code = 1276 if chance.random() < 0.14 + 0.12 * summer else code
    else:
        rain, code = 0, chance.choices((1000, 1003, 1006, 1009, 1030), (52, 26, 10, 9, 3 - 2 * summer))[0]
    high = city.warmth + city.swing * (summer + 0.5 * spell) + chance.gauss(0, 1.2) - (2 if rain else 0) + error
    low = high - (3 + city.swing) * chance.uniform(0.8, 1.2) * (0.7 if rain else 1)
    return {
        "date": str(day),
        "date_epoch": int(datetime.combine(day, time(), UTC).timestamp()),
        "day": {
            "maxtemp_c": round(high, 1),
            "mintemp_c": round(low, 1),
            "avgtemp_c": round((high + low) / 2, 1),
            "maxwind_kph": round(5 + chance.gammavariate(5, 2 + abs(city.latitude) / 35) + rain / 3, 1),
            "totalprecip_mm": round(rain, 2),
            "avgvis_km": 4.0 if code == 1030 else round(max(5, 10 - rain / 6), 1),
            "avghumidity": round(min(98, 38 + 45 * wet + (18 if rain else 0) + chance.uniform(-8, 12))),
            "condition": {"text": _CONDITIONS[code], "code": code},
            "uv": round((7 + 4 * summer) * (1 if code == 1000 else 0.6), 1),
        },
        "astro": _astro(city, day),
        "hour": [],
    }


def _astro(city: City, day: date) -> dict[str, object]:
    """Rough, with a circular orbit for both Earth and moon."""
    zone = ZoneInfo(city.zone)
    noon = datetime.combine(day, time(12), UTC) - timedelta(hours=city.longitude / 15)
    declination = -0.409 * math.cos(math.tau * (day.timetuple().tm_yday + 10) / 365.25)
    half_day = timedelta(math.acos(-math.tan(math.radians(city.latitude)) * math.tan(declination)) / math.tau)
    midnight = datetime.combine(day, time(), zone)
    start, middle, end = ((midnight + timedelta(part) - _NEW_MOON) / _LUNATION % 1 for part in (0, 0.5, 1))

    def clock(moment: datetime) -> str:
        return f"{moment.astimezone(zone):%I:%M %p}"

    def moon(event: str, hours_from_transit: int) -> str:
        moment = (noon + timedelta(middle, hours=hours_from_transit)).astimezone(zone)
        # The moon is 49 minutes later each day, so once a month it misses one.
        return f"No {event}" if moment.time() < time(0, 49) else clock(moment)

    return {
        "sunrise": clock(noon - half_day),
        "sunset": clock(noon + half_day),
        "moonrise": moon("moonrise", -6),
        "moonset": moon("moonset", 6),
        "moon_phase": (_AFTER_QUARTER if int(start * 4) == int(end * 4) else _QUARTERS)[int(end * 4)],
        "moon_illumination": round(50 - 50 * math.cos(math.tau * middle)),
    }


def play(demo: "Demo") -> None:
    """A year of history, a week of mornings, and then one on which the service gives visibility in metres."""
    for days in range(7, 0, -1):
        demo.run(timedelta(days=days))

    def in_metres(answer: Any) -> Any:
        for day in answer.get("forecast", {}).get("forecastday", ()):
            day["day"]["avgvis_km"] *= 1000
        return answer

    demo.run(timedelta(), mishap=in_metres, ends="held")
