"""CountriesNow, WeatherAPI.com and Open-Meteo in one, with invented figures and the real services' habits."""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from datasets.weather import sample
from tests.support.web import Reply

KEY = sample.environment("")["WEATHERAPI_KEY"]
ABROAD = {"name": "Namesake", "region": "", "country": "Canada", "lat": 47.0, "lon": -65.6, "tz_id": "America/Moncton"}
WMO = {1000: 0, 1003: 2, 1006: 3, 1009: 3, 1030: 45, 1063: 51, 1183: 61, 1189: 63, 1195: 65, 1276: 95}
# Open-Meteo's daily variables: the unit, and the same figure's name at WeatherAPI.com.
VARIABLES = {
    "temperature_2m_max": ("°C", "maxtemp_c"),
    "temperature_2m_min": ("°C", "mintemp_c"),
    "temperature_2m_mean": ("°C", "avgtemp_c"),
    "wind_speed_10m_max": ("km/h", "maxwind_kph"),
    "precipitation_sum": ("mm", "totalprecip_mm"),
    "relative_humidity_2m_mean": ("%", "avghumidity"),
    "weather_code": ("wmo code", None),
    "sunrise": ("iso8601", None),
    "sunset": ("iso8601", None),
    "uv_index_max": ("", "uv"),
    "visibility_mean": ("m", None),
}


def error(status, code, message="The wording varies."):
    return Reply({"error": {"code": code, "message": message}}, status)


class Services:
    def __init__(self, now):
        self.now = now
        # The plan. Without ranges, `end_dt` is "refused" or "ignored".
        self.forecast_days, self.history_days, self.ranges = 14, 365, "given"
        self.calls_left = float("inf")
        # Cities that are not found, and pairs of city and endpoint that are found abroad.
        self.unknown, self.abroad = set(), set()
        # In place of the invented ones: CountriesNow's entries, and a city's forecast days.
        self.populations, self.forecasts = None, {}
        # May change one of WeatherAPI.com's days in place, and withholds it by returning False.
        self.edit = lambda city, day: None
        self.archive_lag, self.units = 5, {}

    def __call__(self, request):
        routes = {
            sample.CITIES_PATH: self.countriesnow,
            "/v1/forecast.json": self.weatherapi,
            "/v1/history.json": self.weatherapi,
            "/v1/search": self.geocoder,
            "/v1/forecast": self.openmeteo,
            "/v1/archive": self.openmeteo,
        }
        return routes[request.path](request.path, request.query) if request.path in routes else Reply(status=404)

    def countriesnow(self, path, query):
        entries = sample.answer(path, {}, self.now, "")["data"] if self.populations is None else self.populations
        entries = [entry for entry in entries if query["country"].lower() in entry["country"].lower()]
        entries.sort(key=lambda entry: float(entry["populationCounts"][0]["value"]), reverse=query["order"] == "dsc")
        if not entries:
            return Reply({"error": True, "msg": "nothing matches"}, 404)
        return {"error": False, "msg": "", "data": entries[: int(query["limit"])]}

    def weatherapi(self, path, query):
        if query.get("key") != KEY:
            return error(401, 2006 if query.get("key") else 1002)
        self.calls_left -= 1
        if self.calls_left < 0:
            return error(403, 2007)
        name, _, country = query["q"].partition(", ")
        if name in self.unknown:
            return error(400, 1006)
        # A real city that the sample lacks borrows another's weather.
        city = sample.CITIES.get(name, sample.CITIES["Sydney"])
        query, endpoint = query | {"q": city.name}, path.removeprefix("/v1/").removesuffix(".json")
        if endpoint == "forecast":
            query["days"] = min(int(query["days"]), self.forecast_days)
        else:
            first = date.fromisoformat(query["dt"])
            if (self.now.astimezone(ZoneInfo(city.zone)).date() - first).days > self.history_days:
                return error(400, 1008)
            if "end_dt" in query and self.ranges == "refused":
                return error(403, 2009)
            if self.ranges == "ignored":
                query.pop("end_dt", None)
        body = sample.answer(path, query, self.now, "")
        if (name, endpoint) in self.abroad or (name == "Newcastle" and not country):
            body["location"] = ABROAD
        days = (endpoint == "forecast" and self.forecasts.get(name)) or body["forecast"]["forecastday"]
        body["forecast"]["forecastday"] = [day for day in days if self.edit(name, day) is not False]
        return body

    def geocoder(self, path, query):
        if query["name"] in self.unknown:
            return {"generationtime_ms": 0.1}
        city = sample.CITIES[query["name"]]
        hamlet = {"name": city.name, "latitude": -41.6, "longitude": 147.2, "timezone": "Australia/Hobart"}
        real = hamlet | {"latitude": city.latitude, "longitude": city.longitude, "timezone": city.zone}
        results = [
            hamlet | {"country_code": "CA", "country": "Canada", "population": 9_000_000},
            hamlet | {"country_code": "AU"},
            real | {"country_code": "AU", "country": "Australia", "admin1": city.region, "population": city.population},
        ]
        return {"results": [r for r in results if query.get("countryCode") in (None, r["country_code"])]}

    def openmeteo(self, path, query):
        city = next(city for city in sample.CITIES.values() if city.latitude == float(query["latitude"]))
        local = self.now.astimezone(ZoneInfo(query.get("timezone", "GMT")))
        today, names, archive = local.date(), query["daily"].split(","), path == "/v1/archive"
        if archive:
            first, last = date.fromisoformat(query["start_date"]), date.fromisoformat(query["end_date"])
            bad = {"uv_index_max", "visibility_mean"} & set(names) or not first <= last <= today
        else:
            past, coming = int(query.get("past_days", 0)), int(query.get("forecast_days", 7))
            first, last, bad = today - timedelta(past), today + timedelta(coming - 1), past > 92 or coming > 16
        if bad or set(names) - VARIABLES.keys():
            return Reply({"error": True, "reason": "bad parameters"}, 400)

        # One offset for the whole answer, and it is not summer's.
        offset = local.utcoffset() - local.dst()

        def value(day, name):
            invented = sample.forecastday(city, day, ahead=0 if archive else 1)
            if name in ("sunrise", "sunset"):
                clock = datetime.strptime(invented["astro"][name], "%I:%M %p").replace(tzinfo=UTC).time()
                moment = datetime.combine(day, clock, ZoneInfo(city.zone))
                return f"{moment.astimezone(timezone(offset)):%Y-%m-%dT%H:%M}"
            if archive and (today - day).days < self.archive_lag:
                return None
            figures = invented["day"]
            special = {
                "weather_code": WMO[figures["condition"]["code"]],
                "visibility_mean": figures["avgvis_km"] * 1000,
            }
            return special[name] if name in special else figures[VARIABLES[name][1]]

        days = [first + timedelta(n) for n in range((last - first).days + 1)]
        return {
            "utc_offset_seconds": int(offset.total_seconds()),
            "daily_units": {name: VARIABLES[name][0] for name in names} | self.units,
            "daily": {"time": list(map(str, days))} | {name: [value(day, name) for day in days] for name in names},
        }
