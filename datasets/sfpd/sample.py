"""Invents incident reports, and answers for them as the service would. Streets and events are all made up.

A day's reports depend only on the day and on `per_day`, so any range can be had on demand.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from itertools import accumulate
from random import Random
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

if TYPE_CHECKING:
    from pipeline.setup.demo import Demo

Row = dict[str, Any]

PACIFIC = ZoneInfo("America/Los_Angeles")
FIRST_DAY = date(2018, 1, 1)
# New cases on an average day. The real dataset has about 260, which make 360 rows.
PER_DAY = 20
_MOST_PER_DAY = 2500
_RESOURCE = "resource/wg3w-h783"
_OPEN, _ARREST = "Open or Active", "Cite or Arrest Adult"

_BY_HOUR = list(accumulate((5, 3, 2, 2, 1, 1, 2, 3, 5, 5, 6, 6, 8, 6, 6, 7, 7, 8, 8, 7, 6, 5, 5, 4)))
_BY_WEEKDAY = (0.98, 0.96, 1.02, 1.0, 1.12, 1.03, 0.89)
# Weight, the chance of an arrest, code, category, subcategory and description.
_KINDS = (
    (170, 0.01, "06244", "Larceny Theft", "Larceny - From Vehicle", "Theft from a locked vehicle"),
    (30, 0.01, "06224", "Larceny Theft", "Larceny - From Vehicle", "Theft from an unlocked vehicle"),
    (80, 0.04, "06374", "Larceny Theft", "Larceny Theft - Other", "Theft of other property"),
    (35, 0.25, "06363", "Larceny Theft", "Larceny Theft - Shoplifting", "Shoplifting"),
    (12, 0.02, "06313", "Larceny Theft", "Larceny Theft - Bicycle", "Theft of a bicycle"),
    (70, 0.08, "28150", "Malicious Mischief", "Vandalism", "Damage to property"),
    (42, 0.25, "04134", "Assault", "Simple Assault", "Battery"),
    (22, 0.35, "04013", "Assault", "Aggravated Assault", "Assault with a weapon"),
    (60, 0.03, "07021", "Motor Vehicle Theft", "Motor Vehicle Theft", "Stolen car"),
    (55, 0.02, "64070", "Non-Criminal", "Non-Criminal", "Aid given"),
    (32, 0.08, "05073", "Burglary", "Burglary - Residential", "Burglary of a home"),
    (20, 0.12, "05153", "Burglary", "Burglary - Commercial", "Burglary of a shop"),
    (32, 0.04, "09320", "Fraud", "Fraud", "Use of a stolen card"),
    (30, 0.00, "71000", "Lost Property", "Lost Property", "Lost property"),
    (28, 0.95, "63010", "Warrant", "Warrant", "Arrest on a warrant"),
    (26, 0.90, "16710", "Drug Offense", "Drug Violation", "Possession of drugs"),
    (22, 0.15, "03074", "Robbery", "Robbery - Street", "Robbery with force"),
    (18, 0.02, "74000", "Missing Person", "Missing Adult", "Missing adult"),
    (14, 0.30, "19057", "Disorderly Conduct", "Intimidation", "Threats"),
    (3, 0.15, "26030", "Arson", "Arson", "Arson"),
    (2, 0.40, "07060", None, None, "Vehicle seized"),
)
_KIND_WEIGHTS = list(accumulate(kind[0] for kind in _KINDS))
# District, neighborhood, latitude, longitude, weight, and reach in degrees.
_CENTRES = (
    ("Tenderloin", "Tenderloin", 37.784, -122.414, 14, 0.004),
    ("Central", "North Beach", 37.797, -122.408, 11, 0.006),
    ("Southern", "South of Market", 37.777, -122.403, 10, 0.007),
    ("Mission", "Mission", 37.760, -122.418, 8, 0.008),
    ("Northern", "Western Addition", 37.786, -122.431, 6, 0.009),
    ("Park", "Haight Ashbury", 37.769, -122.446, 3, 0.007),
    ("Bayview", "Bayview Hunters Point", 37.733, -122.391, 3, 0.009),
    ("Ingleside", "Excelsior", 37.723, -122.436, 2, 0.012),
    ("Richmond", "Outer Richmond", 37.780, -122.480, 2, 0.010),
    ("Taraval", "Sunset/Parkside", 37.748, -122.487, 1.5, 0.014),
)
_TREES = ("ALDER", "BIRCH", "CEDAR", "DOGWOOD", "ELM", "FIR", "GINKGO", "HAZEL", "JUNIPER", "LARCH", "MAPLE", "OLIVE")
_WAYS = ("ST", "WAY", "LN", "BLVD")


@dataclass(frozen=True)
class _Report:
    rows: list[Row]
    # The day from whose refresh the service shows it, and that from whose refresh it no longer does.
    approved: date
    sealed: date


def environment(origin: str, per_day: int = PER_DAY) -> dict[str, str]:
    """The variables that point the dataset at a server of `answer`."""
    return {"SFPD_URL": f"{origin}/{per_day}-a-day/{_RESOURCE}", "SFPD_APP_TOKEN": ""}


def answer(path: str, query: dict[str, str], now: datetime, origin: str) -> object | None:
    """The JSON body that the service would give at `now`, or None for a 404. It knows the SoQL that source.py sends."""
    if not (route := re.fullmatch(rf"(?:(\d+)-a-day/)?{_RESOURCE}\.json", path.strip("/"))):
        return None
    bounds = dict(re.findall(r"report_datetime (>=|<) '([\d-]{10})T00:00:00'", query.get("$where", "")))
    start, end = date.fromisoformat(bounds.get(">=", str(FIRST_DAY))), date.fromisoformat(bounds.get("<", "9999-01-01"))
    found = list(rows(start, end, now, int(route[1] or PER_DAY)))
    if (select := query.get("$select", "*")).startswith("count(*)"):
        return [{select.partition(" AS ")[2] or "count": str(len(found))}]
    offset = int(query.get("$offset", 0))
    page, wanted = found[offset : offset + int(query.get("$limit", 1000))], set(select.split(","))
    return [{name: value for name, value in row.items() if name in wanted or "*" in wanted} for row in page]


def rows(start: date, end: date, now: datetime, per_day: int = PER_DAY) -> Iterator[Row]:
    """What the service has at `now` of the reports made from `start` until before `end`, by report time and row_id."""
    if per_day > _MOST_PER_DAY:
        raise ValueError(f"There are ids for no more than {_MOST_PER_DAY} cases a day.")
    refreshed = (now.astimezone(PACIFIC) - timedelta(hours=10)).date()
    for number in range(max(start, FIRST_DAY).toordinal(), min(end, refreshed).toordinal()):
        for report in _reports(date.fromordinal(number), per_day):
            if report.approved <= refreshed < report.sealed:
                yield from map(dict, report.rows)


@lru_cache(128)
def _reports(day: date, per_day: int) -> list[_Report]:
    random, cases = Random(f"reports {day}"), _cases_on(day, per_day)
    reports = []
    for number in range(cases + round(cases * random.uniform(0.1, 0.2))):
        if number < cases:
            facts, kinds = _case(day, number)
        else:
            earlier = day - timedelta(days=1 + int(random.expovariate(1 / 12)))
            facts, kinds = _case(earlier, random.randrange(_cases_on(earlier, per_day)))
            facts |= _supplement(facts, day, random)
        incident_id = str(1_000_000 + (day - FIRST_DAY).days * 4000 + number)
        delay = 1 if random.random() < 0.85 else 2 + int(random.expovariate(1 / 4))
        sealed = day + timedelta(days=random.randint(5, 900)) if random.random() < 0.002 else date.max
        made = [
            facts | kind | {"incident_id": incident_id, "row_id": incident_id + kind["incident_code"]} for kind in kinds
        ]
        present = [{name: value for name, value in row.items() if value is not None} for row in made]
        reports.append(_Report(present, day + timedelta(days=delay), sealed))
    return sorted(reports, key=lambda report: (report.rows[0]["report_datetime"], report.rows[0]["row_id"]))


def _cases_on(day: date, per_day: int) -> int:
    season = 1 + 0.08 * math.sin((day.timetuple().tm_yday - 120) / 58.1)
    years = 1 + 0.1 * math.cos((day - FIRST_DAY).days / 330)
    return max(1, round(per_day * _BY_WEEKDAY[day.weekday()] * season * years * Random(str(day)).uniform(0.9, 1.1)))


def _case(day: date, number: int) -> tuple[Row, list[Row]]:
    """What the rows of a case's initial report share, and what each has of its own."""
    random = Random(day.toordinal() * 10_000 + number)
    kinds = random.choices(_KINDS, cum_weights=_KIND_WEIGHTS, k=random.choices((1, 2, 3), (82, 14, 4))[0])
    _, arrests, code, category, *_ = kinds[0]
    reported = _moment(day, random)
    happened = reported - timedelta(minutes=random.randint(0, 50))
    if random.random() < 0.35:
        happened = _moment(day - timedelta(days=1 + int(random.expovariate(1 / 3))), random)
    online = category in ("Larceny Theft", "Lost Property") and random.random() < 0.55
    vehicle = code == "07021"
    facts = {
        "incident_datetime": happened.isoformat(timespec="milliseconds"),
        "incident_date": f"{happened.date()}T00:00:00.000",
        "incident_time": f"{happened.hour:02}:{happened.minute:02}",
        "incident_year": str(happened.year),
        "incident_day_of_week": happened.strftime("%A"),
        "report_datetime": reported.isoformat(timespec="milliseconds"),
        "incident_number": f"{day:%y%j}{number:04}",
        "cad_number": None if online else f"{day:%y%j}{random.randrange(10_000):04}",
        "report_type_code": "VI" if vehicle else "II",
        "report_type_description": "Vehicle Initial" if vehicle else "Coplogic Initial" if online else "Initial",
        "filed_online": online or None,
        "resolution": _ARREST if not online and random.random() < arrests else _OPEN,
    }
    places, weights = _places()
    place = random.choices(places, cum_weights=weights)[0]
    if random.random() < 0.055:
        place = {"police_district": "Out of SF" if random.random() < 0.4 else place["police_district"]}
    names = ("incident_code", "incident_category", "incident_subcategory", "incident_description")
    own = sorted({kind[2:] for kind in kinds}, key=lambda kind: kind[0])
    return facts | place, [dict(zip(names, kind, strict=True)) for kind in own]


def _supplement(initial: Row, day: date, random: Random) -> Row:
    outcomes = (initial["resolution"], _ARREST, "Unfounded", "Exceptional Adult")
    return {
        "report_datetime": _moment(day, random).isoformat(timespec="milliseconds"),
        "report_type_code": initial["report_type_code"][0] + "S",
        "report_type_description": initial["report_type_description"].removesuffix(" Initial") + " Supplement",
        "resolution": random.choices(outcomes, (74, 20, 4, 2))[0],
    }


def _moment(day: date, random: Random) -> datetime:
    return datetime.combine(day, time(random.choices(range(24), cum_weights=_BY_HOUR)[0], random.randrange(60)))


@cache
def _places() -> tuple[list[Row], list[float]]:
    """A grid of intersections in roughly the city's outline, with cumulative weights."""
    random, places, weights = Random("places"), [], []
    for street, name in enumerate(f"{tree} {way}" for way in _WAYS for tree in _TREES):
        for avenue in range(54):
            latitude, longitude = 37.709 + street * 0.00205, -122.508 + avenue * 0.0025
            if not _is_built_up(latitude, longitude):
                continue
            away = [math.hypot(latitude - centre[2], (longitude - centre[3]) * 0.79) for centre in _CENTRES]
            nearest = away.index(min(away))
            busy = sum(c[4] * math.exp(-((d / c[5]) ** 2) / 2) for c, d in zip(_CENTRES, away, strict=True))
            weights.append((0.15 + busy) * random.lognormvariate(0, 0.6))
            places.append(
                {
                    "intersection": f"{name} \\ AVENUE {avenue + 1}",
                    "cnn": f"2{street:02}{avenue:02}000",
                    "police_district": _CENTRES[nearest][0],
                    "analysis_neighborhood": _CENTRES[nearest][1],
                    "supervisor_district": str(nearest + 1),
                    "latitude": f"{latitude:.5f}",
                    "longitude": f"{longitude:.5f}",
                    "point": {"type": "Point", "coordinates": [round(longitude, 5), round(latitude, 5)]},
                }
            )
    return places, list(accumulate(weights))


def _is_built_up(latitude: float, longitude: float) -> bool:
    bay = longitude > min(-122.385 + max(0, 37.745 - latitude) * 0.5, -122.388 - (latitude - 37.79))
    lake = latitude < 37.732 and longitude < -122.485
    park = 37.7655 < latitude < 37.773 and longitude < -122.454
    headland = latitude > 37.788 and longitude < -122.447
    return not (bay or lake or park or headland)


def play(demo: "Demo") -> None:
    """A backfill of two years, and then a week of daily runs."""
    demo.run(timedelta(days=7), backfill=timedelta(days=730))
    for days in range(6, -1, -1):
        demo.run(timedelta(days=days))
