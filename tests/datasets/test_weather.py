"""The weather dataset, through HTTP on loopback."""

import json
import sys
from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

import pytest

from datasets.weather import sample
from datasets.weather.moon import moon_on
from datasets.weather.service import Place
from tests.support.harness import Project, counts, found, real_data
from tests.support.weather_service import KEY, Services, error
from tests.support.web import Reply, Waits

# It is the 22nd in every city.
NOW = datetime.fromisoformat("2024-01-22T02:00Z")
# For what the sources decide, which does not depend on the store.
one_store = pytest.mark.parametrize("database", ["sqlite"])


class Weather(Project):
    def __init__(self, root, database, site, monkeypatch):
        super().__init__(root, database, ["weather"])
        self.site, self.monkeypatch = site, monkeypatch
        self.services = site.answer = Services(NOW)
        self.set(**sample.environment(site.url) | {"WEATHER_HISTORY_DAYS": 3})

    def set(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, str(value))

    def run(self, expect="promoted", *, days_later=0, **options):
        self.services.now += timedelta(days_later)
        self.site.requests.clear()
        return super().run(expect, now=self.services.now, **options)

    def asked(self, path):
        return [request.query for request in self.site.requests if request.path == path]

    def texts(self, sql):
        return [tuple(str(v) if isinstance(v, date) else v for v in row) for row in self.query(sql)]

    def spans(self, table="raw_historic", where="1 = 1"):
        """The distinct first day, last day and number of days of the cities."""
        return set(self.texts(f"SELECT min(date), max(date), count(*) FROM {table} WHERE {where} GROUP BY city"))


@pytest.fixture
def weather(tmp_path, database, site, monkeypatch):
    return Weather(tmp_path / "weather", database, site, monkeypatch)


def recording(name):
    return json.loads(real_data(f"weather/{name}.json").read_text(encoding="utf-8-sig"))


def warnings(record):
    return " ".join(finding.message for finding in record.findings if finding.severity == "warn")


def test_a_year_is_the_same_on_both_stores_and_the_monthly_ranks_are_exact(tmp_path, postgres, site, monkeypatch):
    contents = []
    for name, database in {"a": "sqlite", "b": postgres}.items():
        weather = Weather(tmp_path / name, database, site, monkeypatch)
        weather.set(**sample.environment(site.url))
        record = weather.run()
        assert (record.version, found(record), weather.spans()) == (2, [], {("2023-01-22", "2024-01-21", 365)})
        assert counts(weather.run(days_later=1), "raw_historic") == {"read": 10, "inserted": 10}
        contents.append(weather.contents())
    assert contents[0] == contents[1]
    assert [name for name, rows in contents[0].items() if not rows] == ["quarantine", "refused_days"]

    highs = defaultdict(list)
    for month, city, high in weather.query("SELECT year_month, city, max_temp_c FROM staging_historic_and_forecast"):
        highs[month, city].append(Decimal(str(high)))
    means = {key: (sum(days) / len(days)).quantize(Decimal("0.01"), ROUND_HALF_UP) for key, days in highs.items()}
    assert set(
        weather.query("SELECT year_month, city, max_temp_c, max_temp_rank FROM serving_rank_city_metrics_by_month")
    ) == {
        (month, city, float(mean), 1 + sum(m == month and other > mean for (m, _), other in means.items()))
        for (month, city), mean in means.items()
    }
    assert weather.query(
        "SELECT DISTINCT year, days, sunny_days + cloudy_days + rainy_days + thunder_days + other_days"
        " FROM serving_weather_condition_count_by_years ORDER BY year"
    ) == [(2023, 344, 344), (2024, 29, 29)]


def test_the_rules_at_their_bounds(weather):
    usual = {"maxtemp_c": 20, "mintemp_c": 12, "maxwind_kph": 30, "avghumidity": 70, "totalprecip_mm": 0}
    # Code, figures and moon, and then the type, werewolf, picnics, indoors, sailing, happy and moonbathing.
    cases = {
        "Adelaide": (1000, {"maxtemp_c": 30, "mintemp_c": 10}, ("full moon ", "80"), "sunny yes yes no no no yes"),
        "Brisbane": (1000, {"maxtemp_c": 30.1, "maxwind_kph": 9}, ("New Moon", 79), "sunny no no no yes no no"),
        "Canberra": (1003, {"maxwind_kph": 23, "avghumidity": 30}, ("Full Moon", 99), "cloudy no yes yes yes yes yes"),
        "Gold Coast": (1006, {"maxtemp_c": 25, "avghumidity": 60.0}, None, "cloudy no maybe yes no yes no"),
        "Melbourne": (1009, {"mintemp_c": 9.9, "maxwind_kph": 8.9}, None, "cloudy no no yes no no no"),
        "Newcastle": (1246, {"maxtemp_c": 25.1, "avghumidity": 45}, None, "rainy no no yes no no no"),
        "Perth": (1087, {"maxtemp_c": 30, "maxwind_kph": 23.1}, None, "thunder no no yes no no no"),
        "Sunshine Coast": (1135, {"avghumidity": 61}, None, "other no no yes no no no"),
        "Sydney": (4242, {"avghumidity": None}, None, "other no no yes no no no"),
        "Wollongong": (1063, {"avghumidity": 29}, None, "rainy no no yes no no no"),
    }

    def edit(city, day):
        code, figures, moon, _ = cases[city]
        day["day"] |= usual | figures | {"condition": {"code": code, "text": "Sunny"}}
        day["astro"] |= dict(zip(("moon_phase", "moon_illumination"), moon or ("Third Quarter", 50), strict=True))
        day["astro"] |= {"sunrise": "06:42 AM", "sunset": "07:05 PM", "moonrise": "No moonrise", "moonset": "12:10 AM"}

    weather.services.edit = edit
    assert found(weather.run()) == []
    assert {
        city: " ".join(answers)
        for city, *answers in weather.query(
            "SELECT city, weather_type, werewolf, picnics, indoor_activity, sailing, happy, moonbathing"
            " FROM serving_activities WHERE date = '2024-01-22' AND day_duration = 743"
        )
    } == {city: case[-1] for city, case in cases.items()}
    assert weather.query(
        "SELECT DISTINCT sunset, moonrise, moonset, moon_phase FROM raw_historic WHERE city = 'Perth'"
    ) == [("19:05", None, "00:10", "Last Quarter")]
    ranks = weather.query("SELECT max_temp_rank FROM serving_rank_city_metrics_by_day WHERE day = '2024-01-22'")
    assert sorted(rank for (rank,) in ranks) == [1, 2, 2, 4, 5, 6, 6, 6, 6, 6]


@one_store
def test_a_moon_that_does_not_rise_or_set_is_no_value(weather):
    def edit(city, day):
        day["astro"] |= {"moonrise": "Does not rise today", "moonset": "Does not set today"}

    weather.services.edit = edit
    assert found(weather.run()) == []
    assert weather.spans(where="moonrise IS NULL AND moonset IS NULL") == {("2024-01-19", "2024-01-21", 3)}


def test_a_past_day_that_is_set_aside_is_a_gap(weather):
    def edit(city, day):
        if (city, day["date"]) == ("Perth", "2024-01-20"):
            day["astro"]["sunrise"] = "early"

    weather.services.edit = edit
    weather.run()
    ((*day, reason),) = weather.texts("SELECT city, date, reason FROM history_gaps")
    assert day == ["Perth", "2024-01-20"] and "sunrise is not a time of day" in reason


@one_store
def test_a_namesake_within_the_country_is_set_aside_and_its_history_comes_later(weather, site):
    def tasmanian(request):
        answer = weather.services(request)
        if request.path == "/v1/history.json" and request.query["q"].startswith("Perth"):
            answer["location"] |= {"region": "Tasmania", "lat": -41.57, "lon": 147.17}
        return answer

    site.answer = tasmanian
    weather.run()
    assert weather.spans(where="city = 'Perth'") == set()
    assert weather.reasons() == ["the answer is for another place of that name"]
    site.answer = weather.services
    weather.run()
    assert weather.spans() == {("2024-01-19", "2024-01-21", 3)}


@one_store
def test_open_meteo_gets_the_minute_that_it_asks_for(weather, site):
    reason = "Minutely API request limit exceeded. Please try again in one minute."
    refusals = [Reply({"error": True, "reason": reason}, 429)]
    site.answer = lambda request: (
        refusals.pop() if refusals and request.path == "/v1/archive" else weather.services(request)
    )
    weather.set(WEATHER_PROVIDER="openmeteo", WEATHER_HISTORY_DAYS=8)
    weather.run(stop=(waits := Waits()))
    assert waits.seconds == [60]


def test_expired_days_hold_nothing_and_history_wins(weather):
    weather.run()
    record = weather.run(days_later=9)
    assert (counts(record, "raw_forecast")["deleted"], found(record)) == (70, [])
    assert weather.asked(sample.CITIES_PATH) == []
    assert weather.spans("serving_activities") == {("2024-01-19", "2024-02-06", 19)}

    # A forecast that was cached before midnight starts with a day that is already history.
    weather.services.forecasts["Perth"] = [sample.forecastday(sample.CITIES["Perth"], date(2024, 1, 30), ahead=5)]
    assert "Only 1 of 7 days came for Perth" in warnings(weather.run())
    day = "WHERE city = 'Perth' AND date = '2024-01-30'"
    past, forecast = (weather.value(f"SELECT max_temp_c FROM raw_{name} {day}") for name in ("historic", "forecast"))
    both = weather.query(f"SELECT max_temp_c, from_table FROM staging_historic_and_forecast {day}")
    assert past != forecast and both == [(past, "historic")]

    weather.services.forecast_days, weather.services.forecasts = 0, {}
    assert found(weather.run("held"), "hold") == [("empty_pull", "hold")]


def test_no_day_is_skipped_after_a_run_that_fails_midway(weather):
    weather.set(WEATHER_HISTORY_DAYS=60, WEATHER_STEP_DAYS=30)
    weather.services.calls_left = 25
    activities = []
    weather.run("error", progress=activities.append)
    assert "history: Perth from 2023-11-23, 60 days to go" in activities
    assert "this month's calls are spent" in weather.log
    assert weather.spans() == {("2023-11-23", "2023-12-22", 30)}

    weather.services.calls_left = 1000
    weather.run(days_later=2)
    assert min(query["dt"] for query in weather.asked("/v1/history.json")) == "2023-12-23"
    assert (weather.spans(), weather.value("SELECT count(*) FROM raw_historic")) == (
        {("2023-11-23", "2024-01-23", 62)},
        620,
    )


@one_store
def test_yesterday_is_each_citys_own_and_cursors_move_only_with_a_promotion(weather):
    # Past midnight in Sydney and Adelaide, and not yet in Brisbane or Perth.
    weather.services.now = datetime.fromisoformat("2024-01-22T13:45Z")
    weather.run()
    newest = dict(weather.query("SELECT city, max(date) FROM raw_historic GROUP BY city"))
    assert [newest[city][-2:] for city in ("Sydney", "Adelaide", "Brisbane", "Perth")] == ["22", "22", "21", "21"]
    weather.run("unchanged")
    weather.services.now += timedelta(3)
    weather.stage(now=weather.services.now)
    assert counts(weather.run(days_later=1), "raw_historic") == {"read": 40, "inserted": 40}


@one_store
@pytest.mark.parametrize(("days", "ranges", "calls"), [(1, "refused", 40), (7, "ignored", 110)])
def test_a_cheap_plan_leaves_recorded_gaps_and_spends_few_calls(weather, days, ranges, calls):
    weather.set(WEATHER_HISTORY_DAYS=365)
    weather.services.forecast_days, weather.services.history_days, weather.services.ranges = 3, days, ranges
    said = warnings(weather.run())
    assert "Only 3 of 7 days came for every city" in said and f"would not give {3650 - days * 10:,}" in said
    assert len(weather.asked("/v1/history.json")) <= calls
    assert weather.spans() == {(f"2024-01-{22 - days}", "2024-01-21", days)}
    assert weather.spans("history_gaps") == {("2023-01-22", f"2024-01-{21 - days}", 365 - days)}
    assert "would not give" not in warnings(weather.run(days_later=1))
    assert len(weather.asked("/v1/history.json")) == 10


@one_store
def test_a_full_run_fills_the_gaps_that_a_better_plan_allows(weather):
    weather.services.history_days = 0
    weather.run()
    assert weather.spans("history_gaps") == {("2024-01-19", "2024-01-21", 3)}
    weather.services.history_days = 2
    weather.run(full=True)
    assert weather.spans("history_gaps") == {("2024-01-19", "2024-01-19", 1)}
    assert weather.spans() == {("2024-01-20", "2024-01-21", 2)}


@one_store
def test_an_absent_day_is_awaited_while_it_is_recent_and_is_a_gap_otherwise(weather):
    weather.set(WEATHER_HISTORY_DAYS=20)
    weather.services.edit = lambda city, day: city != "Perth" or day["date"] not in ("2024-01-05", "2024-01-19")
    weather.run()
    weather.services.edit = lambda city, day: None
    weather.run(days_later=1)
    assert weather.spans(where="city = 'Perth'") == {("2024-01-02", "2024-01-22", 20)}
    assert weather.query("SELECT city, date, reason FROM history_gaps") == [
        ("Perth", "2024-01-05", "the provider has no figures")
    ]


def test_a_place_abroad_is_quarantined_and_its_history_comes_later(weather):
    weather.set(WEATHER_HISTORY_DAYS=30)
    weather.services.abroad = {("Newcastle", "forecast"), ("Perth", "history")}
    weather.services.unknown = {"Gold Coast"}
    said = warnings(weather.run())
    assert "no place called Gold Coast" in said and "history of Gold Coast, Newcastle waits" in said
    assert weather.reasons() == ["the answer is for a place outside Australia"] * 8
    assert weather.query("SELECT count(DISTINCT city), max(country) FROM raw_historic") == [(7, "Australia")]

    weather.services.abroad = weather.services.unknown = set()
    assert (found(weather.run(days_later=1)), weather.reasons()) == ([], [])
    assert weather.spans(where="city = 'Perth'") == {("2023-12-23", "2024-01-22", 31)}
    assert weather.spans(where="city = 'Newcastle'") == {("2023-12-24", "2024-01-22", 30)}


@one_store
def test_impossible_days_are_set_aside_and_a_dropped_field_blocks(weather):
    faults = {
        "Perth": ("day", {"maxtemp_c": 20, "mintemp_c": 21}),
        "Sydney": ("day", {"totalprecip_mm": -1}),
        "Adelaide": ("astro", {"sunset": "dusk"}),
    }

    def edit(city, day):
        if city in faults and day["date"] == "2024-01-23":
            day[faults[city][0]] |= faults[city][1]

    weather.services.edit = edit
    weather.run()
    assert weather.reasons() == [
        'max_temp_c 20.0 breaks the rule "the high is not below the low"',
        'rain_mm -1.0 breaks the rule "not negative"',
        "sunset is not a time of day",
    ]
    weather.services.edit = lambda city, day: [day["day"].pop("avghumidity")]
    assert found(weather.run("blocked"), "block") == [("column_missing", "block")]


@one_store
def test_a_city_that_leaves_the_ten_takes_its_forecast_along_and_its_past_still_joins(weather):
    weather.run()
    listed = sample.answer(sample.CITIES_PATH, {"limit": "30", "order": "dsc"}, NOW, "")["data"]
    weather.services.populations = [entry for entry in listed if "Perth" not in entry["city"]]
    assert "still_referenced" not in dict(found(weather.run(full=True)))
    tables = ("cities", "staging_forecast", "known_cities", "serving_activities")
    assert [weather.value(f"SELECT count(*) FROM {t} WHERE city = 'Perth'") for t in tables] == [0, 0, 1, 3]
    unjoined = "SELECT table_name FROM _dictionary WHERE column_name = 'city' AND refers_to NOT LIKE '%cities.city%'"
    assert sorted(weather.query(unjoined)) == [("cities",), ("history_gaps",), ("known_cities",)]


@one_store
def test_twins_are_merged_and_a_failing_city_list_leaves_the_cities(weather):
    weather.run()
    cities = weather.query("SELECT city, population, listed_as FROM cities ORDER BY population DESC")
    assert [city[:2] for city in cities] == [(city.name, city.population) for city in sample.CITIES.values()][:10]
    assert cities[7][2] == "Canberra-Queanbeyan"
    weather.services.populations = []
    assert "The cities stay as they were" in warnings(weather.run(days_later=31))
    weather.services.populations = sample.answer(sample.CITIES_PATH, {"limit": "9"}, NOW, "")["data"]
    weather.run("blocked", full=True)
    assert "ten cities" in weather.log and len(weather.rows("cities")) == 10


@one_store
@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"WEATHERAPI_KEY": ""}, "WEATHERAPI_KEY is not set"),
        ({"WEATHERAPI_KEY": "mistyped"}, "does not know the key"),
        ({"WEATHER_PROVIDER": "bom"}, "Set it to weatherapi or openmeteo"),
        ({"WEATHER_FORECAST_DAYS": "a week"}, "WEATHER_FORECAST_DAYS is 'a week'"),
        ({"WEATHER_PROVIDER": "openmeteo"}, "pip install ephem"),
    ],
)
def test_a_wrong_setting_is_named(weather, monkeypatch, variables, words):
    monkeypatch.setitem(sys.modules, "ephem", None)
    weather.set(**variables)
    (finding,) = weather.run("error").findings
    assert words in f"{finding.message} {finding.advice}"


@one_store
def test_the_key_is_written_nowhere(weather):
    def run(code):
        return weather.cli("run", "--now", NOW.isoformat(), code=code).output

    output = run(0)
    for reply in (error(400, 1005, f"Bad URL for {KEY}"), Reply(status=503), {"odd": KEY}):
        weather.site.answer = lambda request, reply=reply: reply
        output += run(1)
    assert weather.site.requests[-1].query["key"] == KEY and "Bad URL for ***" in weather.log
    files = [path for path in weather.root.rglob("*") if path.is_file() and path.name != "sample.py"]
    assert KEY not in output and [path for path in files if KEY.encode() in path.read_bytes()] == []


def test_open_meteo_fills_the_archives_lag_and_later_replaces_those_days(weather):
    weather.set(WEATHER_PROVIDER="openmeteo", WEATHERAPI_KEY="", WEATHER_HISTORY_DAYS=12)
    weather.services.unknown, weather.services.archive_lag = {"Wollongong"}, 6
    assert "no place called Wollongong" in warnings(weather.run())
    assert weather.spans(where="provisional") == {("2024-01-17", "2024-01-21", 5)}
    assert weather.spans("serving_activities") == {("2024-01-10", "2024-01-28", 19)}
    assert weather.query("SELECT DISTINCT region FROM raw_historic WHERE city = 'Perth'") == [("Western Australia",)]
    assert weather.texts("SELECT DISTINCT date FROM raw_forecast WHERE moon_phase = 'Full Moon'") == [("2024-01-26",)]

    weather.run(days_later=2)
    assert weather.spans(where="provisional") == {("2024-01-19", "2024-01-23", 5)}
    true = sample.forecastday(sample.CITIES["Adelaide"], date(2024, 1, 18))
    assert weather.query(
        "SELECT max_temp_c, sunrise || ' AM', uv FROM raw_historic WHERE city = 'Adelaide' AND date = '2024-01-18'"
    ) == [(true["day"]["maxtemp_c"], true["astro"]["sunrise"], None)]
    kinds = set(weather.query("SELECT weather_condition, weather_type FROM staging_historic"))
    assert kinds >= {("Clear", "sunny"), ("Overcast", "cloudy"), ("Drizzle", "rainy"), ("Thunderstorm", "thunder")}

    weather.services.units = {"temperature_2m_max": "°F"}
    weather.run("error")
    assert "temperature_2m_max in °F, and not in °C" in weather.log


def test_the_real_cities_and_forecast(weather):
    weather.services.populations = recording("countriesnow-australia.RECONSTRUCTED")["data"]
    weather.services.forecasts["Sydney"] = recording("weatherapi-forecast-nairobi-7d")["forecast"]["forecastday"]
    weather.services.history_days = 0
    weather.run()
    cities = weather.query("SELECT city, population FROM cities ORDER BY population DESC")
    assert cities[0] == ("Sydney", 4_672_619)
    assert ", ".join(city for city, _ in cities[1:]) == (
        "Melbourne, Brisbane, Perth, Adelaide, Gold Coast, Newcastle, Canberra, Central Coast, Sunshine Coast"
    )
    assert weather.texts(
        "SELECT date, picnics, sailing, moonbathing FROM serving_activities WHERE city = 'Sydney' ORDER BY date"
    ) == [(f"2024-01-{day}", "yes" if day in (23, 24) else "no", "yes", "yes") for day in range(22, 29)]
    for period in ("month", "years"):
        table = f"serving_weather_condition_count_by_{period}"
        assert weather.query(f"SELECT sunny_days, rainy_days, days FROM {table} WHERE city = 'Sydney'") == [(2, 5, 7)]


@one_store
def test_the_other_recorded_answers_load_and_every_listed_code_has_the_type_of_its_words(weather):
    names = {
        "Perth": "forecast-karnilbinia-au-6d",
        "Sydney": "forecast-denver-no-moonrise",
        "Adelaide": "forecast-denver-asked-6-got-3",
        "Brisbane": "history-rowardennan-1d",
        "Canberra": "history-nairobi-11d",
    }
    weather.services.forecasts = {c: recording(f"weatherapi-{n}")["forecast"]["forecastday"] for c, n in names.items()}
    cairo = recording("weatherapi-forecast-asked-denver-got-cairo")
    weather.site.answer = lambda r: cairo if r.query.get("q", "").startswith("Melbourne") else weather.services(r)
    assert counts(weather.run(), "raw_forecast") == {"read": 56, "inserted": 55, "quarantined": 1}
    assert weather.reasons() == ["the answer is for a place outside Australia"]

    types = dict(weather.rows("conditions"))
    words = {"thunder": "thunder", "rain": "rainy", "drizzle": "rainy", "cloudy": "cloudy", "overcast": "cloudy"}
    for condition in recording("weatherapi-conditions"):
        expected = [kind for word, kind in (words | {"sunny": "sunny"}).items() if word in condition["day"].lower()]
        assert types.get(condition["code"]) == next(iter(expected), None), condition


def test_the_computed_moon_is_close_to_the_recorded_one():
    def minutes(text, form):
        clock = datetime.strptime(f"{text} Z", f"{form} %z")
        return clock.hour * 60 + clock.minute

    nairobi = Place("Nairobi", None, None, "Kenya", -1.28, 36.82, "Africa/Nairobi")
    for name in ("forecast-nairobi-7d", "history-nairobi-11d"):
        for day in recording(f"weatherapi-{name}")["forecast"]["forecastday"]:
            ours, theirs = moon_on(date.fromisoformat(day["date"]), nairobi), day["astro"]
            assert ours["moon_phase"] == theirs["moon_phase"]
            assert abs(ours["moon_illumination"] - theirs["moon_illumination"]) <= 6
            for event in ("moonrise", "moonset"):
                if theirs[event].startswith("No"):
                    assert ours[event] is None
                else:
                    assert abs(minutes(ours[event], "%H:%M") - minutes(theirs[event], "%I:%M %p")) <= 5
