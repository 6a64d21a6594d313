"""Invents a small transit network, and answers for it in the shape of the MBTA's API.

Only the area is real. An answer depends on nothing but its arguments, so any moment can be asked for in any order.
"""

import math
import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

if TYPE_CHECKING:
    from pipeline.setup.demo import Demo

Resource = dict[str, Any]

SEED = 11
CENTRE = (42.355, -71.06)
METRES_PER_DEGREE = 111_200
ZONE = ZoneInfo("America/New_York")
STOPS_PER_ROUTE = 9
# A vehicle stands at each stop and then drives to the next, which together make a leg.
DWELL_SECONDS, LEG_SECONDS = 45, 150
REPORT_SECONDS = 10
# The vehicles on this route are quarantined, since no list of routes has it.
UNKNOWN_ROUTE = "Shuttle-Generic"

TOWNS = ["Lockport Mills", "Weirfield", "Upper Pound", "Quayside"]
STREETS = ["Towpath", "Sluice", "Basin", "Bargeman's", "Millrace", "Capstan", "Gantry", "Ferrule", "Windlass", "Keel"]
# By route type: description and fare class.
SERVICES = {
    0: ("Rapid Transit", "Rapid Transit"),
    1: ("Rapid Transit", "Rapid Transit"),
    2: ("Regional Rail", "Commuter Rail"),
    3: ("Local Bus", "Local Bus"),
}


@dataclass(frozen=True)
class Route:
    id: str
    kind: int
    color: str
    line: str | None
    ends: tuple[str, str]
    vehicles: int
    listed: bool = True


ROUTES = [
    Route("Amber", 1, "E08A00", "Amber", ("Heron Point", "Tannery Square"), 6),
    Route("Teal-A", 0, "008080", "Teal", ("Osier Park", "Cooper's Yard"), 5),
    Route("Teal-B", 0, "008080", "Teal", ("Alder Hill", "Cooper's Yard"), 5),
    Route("CR-Drydock", 2, "603090", "Drydock", ("Drydock", "Grand Basin"), 3),
    Route("12", 3, "F2C230", "12", ("Ropewalk", "Grand Basin"), 7),
    Route("27E", 3, "F2C230", "27", ("Saltmarsh", "Tannery Square"), 6),
    Route("603", 3, "004590", None, ("Kiln Corner", "Heron Point"), 4),
    Route("Shuttle-AmberNorth", 3, "F2C230", "Amber", ("Heron Point", "Ropewalk"), 2, listed=False),
]


def environment(origin: str) -> dict[str, str]:
    """The variables that point the dataset at `origin`. A real key has no business there."""
    return {"MBTA_URL": origin, "MBTA_API_KEY": ""}


def answer(path: str, query: dict[str, str], now: datetime, origin: str) -> object | None:
    """The JSON body that the service would give at `now`, or None for a 404."""
    match path.strip("/"):
        case "lines":
            records = lines()
        case "routes":
            records = routes(unlisted=query.get("filter[listed_route]") == "false")
        case "stops":
            records = stops()
        case "vehicles":
            records = vehicles(now)
        case _:
            return None
    return document(records, f"{origin}/{path.strip('/')}", query)


def document(records: list[Resource], url: str, query: dict[str, str]) -> Resource:
    """The envelope, with one page of the records if the query asks for pages."""
    body: Resource = {"data": records, "jsonapi": {"version": "1.0"}}
    if limit := int(query.get("page[limit]", 0)):
        offset, last = int(query.get("page[offset]", 0)), max(len(records) - 1, 0) // limit * limit
        starts = {"first": 0, "prev": offset - limit, "next": offset + limit, "last": last}
        body["data"] = records[offset : offset + limit]
        body["links"] = {
            name: f"{url}?{urlencode(query | {'page[offset]': start})}"
            for name, start in starts.items()
            if 0 <= start < max(len(records), 1)
        }
    return body


def lines() -> list[Resource]:
    members = {route.line: route for route in reversed(ROUTES) if route.line}
    return [
        _resource("line", f"line-{line}", _signage(route) | {"long_name": f"{line} Line"})
        for line, route in members.items()
    ]


def routes(unlisted: bool) -> list[Resource]:
    return [
        _resource(
            "route",
            route.id,
            _signage(route)
            | {
                "description": SERVICES[route.kind][0] if route.listed else "Rail Replacement Bus",
                "direction_destinations": list(route.ends),
                "direction_names": ["South", "North"] if route.kind == 1 else ["Outbound", "Inbound"],
                "fare_class": SERVICES[route.kind][1] if route.listed else "Free",
                "listed_route": route.listed,
                "type": route.kind,
            },
            agency=_link("agency", "1"),
            line=_link("line", route.line and f"line-{route.line}"),
        )
        for route in ROUTES
        if route.listed or unlisted
    ]


def stops() -> list[Resource]:
    found = []
    for route in ROUTES:
        chance = random.Random(f"{SEED} streets {route.id}")
        along, *crossings = chance.sample(STREETS, STOPS_PER_ROUTE + 1)
        for number, (latitude, longitude) in enumerate(_course(route)):
            stop, cross = _stop_id(route, number), crossings[number]
            town = TOWNS[2 * (latitude > CENTRE[0]) + (longitude > CENTRE[1])]
            place = {"latitude": latitude, "longitude": longitude, "municipality": town}
            if route.kind == 3:
                streets = {"on_street": f"{along} Avenue", "at_street": f"{cross} Street"}
                name = f"{along} Ave @ {cross} St"
                found.append(_stop(stop, place | streets | {"name": name, "vehicle_type": 3}, zone="LocalBus"))
                continue
            name = {0: route.ends[1], STOPS_PER_ROUTE - 1: route.ends[0]}.get(number, f"{along}/{cross}")
            station, platform = f"place-{stop}", {"name": name, "platform_name": route.id, "vehicle_type": route.kind}
            found += [
                _stop(station, place | {"name": name, "location_type": 1, "address": f"1 {cross} Street, {town}"}),
                _stop(stop, place | platform, station, "RapidTransit"),
                _stop(f"node-{stop}-lobby", {"name": name, "location_type": 3, "municipality": town}, station),
            ]
    return found


def vehicles(now: datetime) -> list[Resource]:
    second = int(now.timestamp())
    found = []
    for place, route in enumerate(ROUTES):
        for number in range(route.vehicles):
            # The last vehicle of every third route has a bad radio, and is heard seldom and late.
            silent = place % 3 == 0 and number == route.vehicles - 1
            heard, interval = (second - 720, 1800) if silent else (second, REPORT_SECONDS)
            found.append(_vehicle(route, number, f"{place:02}{number:02}", heard, interval))
    for number in range(2):
        shuttle = _vehicle(ROUTES[4], number, f"90{number:02}", second - 70, REPORT_SECONDS)
        shuttle["attributes"] |= {"direction_id": None, "current_stop_sequence": None}
        shuttle["relationships"] |= {"route": _link("route", UNKNOWN_ROUTE), "stop": _link("stop", None)}
        found.append(shuttle)
    return found


def _vehicle(route: Route, number: int, label: str, second: int, interval: int) -> Resource:
    # All that follows comes from the time of the report, so a report that is served twice is the same twice.
    reported = second - (second - random.Random(f"{SEED} radio {label}").randrange(interval)) % interval
    legs = STOPS_PER_ROUTE - 1
    head_start = 2 * legs * LEG_SECONDS * number // route.vehicles + 37 * ROUTES.index(route)
    trip, into_trip = divmod(reported + head_start, legs * LEG_SECONDS)
    leg, into_leg = divmod(into_trip, LEG_SECONDS)
    direction = trip % 2
    here, there = (legs - leg, legs - leg - 1) if direction else (leg, leg + 1)
    start, end = _course(route)[here], _course(route)[there]
    north, east = end[0] - start[0], (end[1] - start[1]) * math.cos(math.radians(CENTRE[0]))

    chance = random.Random(f"{SEED} {label} {trip} {leg}")
    dwell = DWELL_SECONDS + chance.randint(-20, 20)
    stopped, done = into_leg < dwell, max(0, into_leg - dwell) / (LEG_SECONDS - dwell)
    speed = round(math.hypot(north, east) * METRES_PER_DEGREE / (LEG_SECONDS - dwell), 1)
    occupancy = chance.choice(["MANY_SEATS_AVAILABLE", "MANY_SEATS_AVAILABLE", "FEW_SEATS_AVAILABLE", "FULL"])
    cars = [{"label": f"{label}{car}", "occupancy_status": occupancy, "occupancy_percentage": None} for car in "AB"]
    return _resource(
        "vehicle",
        f"y{label}" if route.kind == 3 else f"{route.id[0]}-{label}",
        {
            "bearing": round(math.degrees(math.atan2(east, north))) % 360,
            "carriages": cars if route.kind < 2 else [],
            "current_status": "STOPPED_AT" if stopped else "INCOMING_AT" if done > 0.8 else "IN_TRANSIT_TO",
            "current_stop_sequence": leg + (1 if stopped else 2),
            "direction_id": direction,
            "label": label,
            "latitude": round(start[0] + (end[0] - start[0]) * done, 6),
            "longitude": round(start[1] + (end[1] - start[1]) * done, 6),
            "occupancy_status": occupancy if route.kind == 3 else None,
            "revenue": "REVENUE",
            "speed": None if stopped or route.kind in (1, 3) else speed,
            "updated_at": datetime.fromtimestamp(reported, ZONE).isoformat(),
        },
        route=_link("route", route.id),
        stop=_link("stop", _stop_id(route, here if stopped else there)),
        trip=_link("trip", f"{label}{trip % 1000:03}"),
    )


@cache
def _course(route: Route) -> tuple[tuple[float, float], ...]:
    """The places of a route's stops, which wander outwards from the centre and away from the harbour."""
    chance = random.Random(f"{SEED} course {route.id}")
    heading, (latitude, longitude) = 185 + 24 * ROUTES.index(route), CENTRE
    places = []
    for _ in range(STOPS_PER_ROUTE):
        angle = math.radians(heading + chance.uniform(-25, 25))
        step = chance.uniform(0.8, 1.2) * {1: 900, 2: 1500}.get(route.kind, 550) / METRES_PER_DEGREE
        latitude += step * math.cos(angle)
        longitude += step * math.sin(angle) / math.cos(math.radians(CENTRE[0]))
        places.append((round(latitude, 6), round(longitude, 6)))
    return tuple(places)


def _signage(route: Route) -> Resource:
    return {
        "color": route.color,
        "long_name": " - ".join(route.ends),
        "short_name": route.id if route.kind == 3 and route.listed else "",
        "sort_order": 10_000 + 10 * ROUTES.index(route),
        "text_color": "000000" if route.color == "F2C230" else "FFFFFF",
    }


def _stop_id(route: Route, number: int) -> str:
    return str(1000 + 100 * ROUTES.index(route) + number)


def _stop(name: str, attributes: Resource, station: str | None = None, zone: str | None = None) -> Resource:
    empty = ("address", "at_street", "description", "latitude", "longitude", "on_street", "platform_code")
    usual = dict.fromkeys((*empty, "platform_name", "vehicle_type")) | {"location_type": 0, "wheelchair_boarding": 1}
    return _resource(
        "stop",
        name,
        usual | attributes,
        facilities={"links": {"related": f"/facilities/?filter[stop]={name}"}},
        parent_station=_link("stop", station),
        zone=_link("zone", zone),
    )


def _link(kind: str, name: str | None) -> Resource:
    return {"data": {"id": name, "type": kind} if name else None}


def _resource(kind: str, name: str, attributes: Resource, **relationships: Resource) -> Resource:
    resource = {"attributes": attributes, "id": name, "links": {"self": f"/{kind}s/{name}"}, "type": kind}
    return resource | ({"relationships": relationships} if relationships else {})


def play(demo: "Demo") -> None:
    """A quarter of an hour of polls, and then one for which the service has renamed a field."""
    for poll in range(24, 0, -1):
        demo.run(timedelta(seconds=40 * poll))
    renamed = {"latitude": "lat"}

    def rename(answer: Any) -> Any:
        for record in answer["data"]:
            record["attributes"] = {renamed.get(name, name): value for name, value in record["attributes"].items()}
        return answer

    demo.run(timedelta(), mishap=rename, ends="blocked")
