import csv
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from datasets.mbta import sample
from tests.support.harness import Project, counts, found, real_data
from tests.support.mbta_service import KEY, START, Service, error, recorded
from tests.support.web import serve

HISTORY = "vehicles_data_history"
BRIDGES = ("direction_names_routes", "destinations_routes")


class Transit(Project):
    def poll(self, seconds=0, expect="promoted", vehicles=None):
        """A run so many seconds after START, at which the feed has `vehicles` or else the invented ones."""
        self.service.now = START + timedelta(seconds=seconds)
        self.service.records.pop("vehicles", None)
        if vehicles is not None:
            self.service.records["vehicles"] = vehicles
        return self.run(expect, now=self.service.now)

    def size(self, relation):
        return self.value(f"SELECT count(*) FROM {relation}")

    def exported(self, relation):
        self.cli("export", "mbta", relation, "-o", self.root / "export.csv")
        return list(csv.DictReader(self.read("export.csv").splitlines()))


@pytest.fixture
def site(monkeypatch):
    with serve(Service()) as running:
        for name, value in sample.environment(running.url).items():
            monkeypatch.setenv(name, value)
        yield running


def transit(root, database, site):
    project = Transit(root, database, ["mbta"])
    project.service = site.answer
    return project


@pytest.fixture
def mbta(tmp_path, database, site):
    return transit(tmp_path / "transit", database, site)


@pytest.fixture
def client(tmp_path, site):
    """For what does not depend on the store."""
    return transit(tmp_path / "client", "sqlite", site)


def position(vehicle, seconds, route="12", stop="1400", status="STOPPED_AT", **attributes):
    record = sample.vehicles(START)[0]
    record["attributes"] |= {"updated_at": (START + timedelta(seconds=seconds)).isoformat(), "current_status": status}
    record["attributes"] |= attributes
    for name, value in {"route": route, "stop": stop}.items():
        record["relationships"][name] = {"data": value and {"id": value, "type": name}}
    return record | {"id": vehicle}


def route_of(vehicle):
    return vehicle["relationships"]["route"]["data"]["id"]


def test_the_september_2025_recordings(mbta):
    folder = real_data("mbta")
    september = folder / "2025-09"
    mbta.service.records = {
        "lines": recorded(september / "lines.json"),
        "routes": recorded(september / "routes.json"),
        "stops": recorded(september / "stops-non-bus.derived.json", folder / "2025-12/stops-page1.json"),
    }
    for path in sorted(september.glob("vehicles-*.json")):
        mbta.service.records["vehicles"] = recorded(path)
        mbta.run("promoted", now=datetime.strptime(path.stem, "vehicles-%Y%m%dT%H%M%S%z"))

    assert [mbta.size(table) for table in ("lines", "routes", "stops", *BRIDGES)] == [142, 178, 7773, 356, 356]
    assert mbta.size(HISTORY) == mbta.size("vehicle_history_flat") == 2043
    assert Counter("route" if "is not in routes" in reason else reason for reason in mbta.reasons()) == {
        "route": 97,
        "its key is already published with other content": 1,
    }
    assert mbta.log.count('route_id "Shuttle-Generic" is not in routes (16 rows)') == 1
    newest = {row[0]: row[1] for row in mbta.rows(HISTORY)}
    assert {row[0]: row[1] for row in mbta.rows("vehicles_data")} == newest


def test_the_older_shapes_of_routes_and_vehicles_load(client):
    folder = real_data("mbta")
    client.service.records = {
        "routes": recorded(folder / "2019-06/routes.json"),
        "vehicles": recorded(folder / "2022-02/vehicles-include-trip.json"),
    }
    client.run(now="2022-02-11T15:02:00Z")
    assert [client.size(table) for table in ("routes", *BRIDGES, HISTORY, "_quarantine")] == [197, 394, 394, 7, 0]
    assert client.size("routes WHERE line_id IS NULL") == 2


def test_both_stores_hold_the_same_normalised_rows(tmp_path, postgres, site):
    routes = site.answer.records["routes"] = sample.routes(unlisted=True)
    routes[0]["attributes"] |= {"direction_destinations": [None, "étang"], "color": "f2c230"}
    routes[1]["attributes"] |= {"direction_names": None, "direction_destinations": ["", "Zoo"]}
    stores = [transit(tmp_path / "a", "sqlite", site), transit(tmp_path / "b", postgres, site)]
    present = (datetime.now(UTC) - START).total_seconds() // 1
    for seconds in (present - 30, present):
        for mbta in stores:
            mbta.poll(seconds)

    assert stores[0].contents() == stores[1].contents()
    for view in ("vehicle_history_flat", "vehicles_in_transit", "time_at_stops"):
        first, second = (sorted(tuple(row.values()) for row in mbta.exported(view)) for mbta in stores)
        assert first and first == second
    assert [mbta.size(bridge) for bridge in BRIDGES] == [2 * len(routes)] * 2
    assert mbta.query(
        "SELECT route_id, direction_id, direction_name, destination FROM direction_names_routes"
        " JOIN destinations_routes USING (route_id, direction_id)"
        " LEFT JOIN direction_names USING (direction_name_id) LEFT JOIN destinations USING (destination_id)"
        " WHERE route_id IN ('Amber', 'Teal-A') ORDER BY 1, 2"
    ) == [
        ("Amber", 0, "South", None),
        ("Amber", 1, "North", "étang"),
        ("Teal-A", 0, None, None),
        ("Teal-A", 1, None, "Zoo"),
    ]
    assert mbta.value("SELECT color FROM routes JOIN colors USING (color_id) WHERE route_id = 'Amber'") == "F2C230"
    assert sorted(
        mbta.query(
            "SELECT stop_id, municipality, o.street, a.street FROM stops JOIN municipalities USING (municipality_id)"
            " LEFT JOIN streets AS o ON o.street_id = on_street_id LEFT JOIN streets AS a ON a.street_id = at_street_id"
        )
    ) == sorted(
        (stop["id"], *map(stop["attributes"].get, ("municipality", "on_street", "at_street")))
        for stop in sample.stops()
    )


def test_history_has_each_position_once_and_refuses_edits(mbta):
    records = [mbta.poll(seconds) for seconds in (0, 5)]
    served = {
        (vehicle["id"], vehicle["attributes"]["updated_at"])
        for seconds in (0, 5)
        for vehicle in sample.vehicles(START + timedelta(seconds=seconds))
        if route_of(vehicle) != sample.UNKNOWN_ROUTE
    }
    assert mbta.size(HISTORY) == len(served)
    assert mbta.size("vehicles_data") == len(dict(served))
    second = counts(records[1], HISTORY)
    assert second["unchanged"] and counts(records[1], "vehicles_data")["read"] == second["inserted"]
    assert found(records[0]) == [("reference", "quarantine"), ("incomplete_totals", "warn")]
    assert mbta.log.count('route_id "Shuttle-Generic" is not in routes') == 1
    for statement in (f"DELETE FROM {HISTORY}", f"UPDATE {HISTORY} SET label = 'x'"):
        with pytest.raises(Exception, match="append"):
            mbta.query(statement)


def test_positions_wait_for_their_route_and_outlive_it(mbta):
    shuttles = [position(f"s{n}", 0, "Night", None, direction_id=None) for n in range(40)]
    mbta.poll(0, vehicles=shuttles)
    assert 'route_id "Night" is not in routes (40 rows)' in mbta.log
    record = mbta.poll(10, vehicles=[position("s0", 10, stop="new"), position("s1", 10, None, None, None)])
    assert found(record) == [("reference", "warn")]

    mbta.service.records["routes"] = [sample.routes(unlisted=True)[0] | {"id": "Night"}]
    mbta.poll(7 * 3600, vehicles=[])
    assert [mbta.size(name) for name in (HISTORY, "vehicle_history_flat", "_quarantine")] == [42, 42, 0]
    # The positions that were released are older than these two, and route 12 is no longer served.
    assert mbta.query(
        "SELECT vehicle_id, route_id FROM vehicles_data WHERE vehicle_id IN ('s0', 's1', 's2') ORDER BY 1"
    ) == [("s0", "12"), ("s1", None), ("s2", "Night")]
    assert mbta.size("routes") == len(sample.ROUTES) + 1


def test_the_views_tell_who_stands_moves_and_is_silent(mbta):
    track = [
        (0, "1400", "STOPPED_AT"),
        (25, "1400", "STOPPED_AT"),
        (40, "1401", "IN_TRANSIT_TO"),
        (90, "1401", "STOPPED_AT"),
        (100, "1400", "STOPPED_AT"),
        (130, "1400", "STOPPED_AT"),
        (4000, "1400", "STOPPED_AT"),
    ]
    present = (datetime.now(UTC) - START).total_seconds() // 1
    mbta.poll(
        present,
        vehicles=[
            *(position("bus", seconds, stop=stop, status=status) for seconds, stop, status in track),
            position("moving", present, status="IN_TRANSIT_TO"),
            position("arriving", present - 60, status="INCOMING_AT"),
            position("lost", present - 1800, status="IN_TRANSIT_TO"),
            position("wrong clock", present + 7200, status=None),
        ],
    )
    assert [
        (visit["stop_id"], int(visit["seconds_stopped"]), int(visit["positions"]), visit["left_by"][11:19])
        for visit in sorted(mbta.exported("time_at_stops"), key=lambda visit: visit["first_seen_at"])
    ] == [("1400", 25, 2, "14:00:40"), ("1401", 0, 1, "14:01:40"), ("1400", 30, 2, ""), ("1400", 0, 1, "")]
    assert mbta.query("SELECT vehicle_id FROM vehicles_in_transit ORDER BY 1") == [("arriving",), ("moving",)]
    assert mbta.query("SELECT vehicle_id FROM stale_vehicles ORDER BY 1") == [("bus",), ("lost",)]
    assert mbta.value("SELECT minutes_silent FROM stale_vehicles WHERE vehicle_id = 'lost'") == 30


def test_when_the_feed_has_stopped_its_vehicles_are_stale_and_not_in_transit(mbta):
    mbta.poll(vehicles=[position("moving", 0, status="IN_TRANSIT_TO")])
    assert (mbta.size("vehicles_in_transit"), mbta.size("stale_vehicles")) == (0, 1)


def test_a_position_dated_years_ahead_does_not_stay_the_latest(mbta):
    for minute, seconds in enumerate([0, 50 * 365 * 86400, 120]):
        mbta.service.records["vehicles"] = [position("bus", seconds, label=str(minute))]
        mbta.run(now=START + timedelta(minutes=minute))
    assert (mbta.size(HISTORY), mbta.query("SELECT label FROM vehicles_data")) == (3, [("2",)])


def test_the_dictionary_has_a_type_and_a_description_for_every_column(client):
    client.poll(0, vehicles=[])
    assert client.value("SELECT type FROM _dictionary WHERE column_name = 'seconds_stopped'") == "integer"
    assert client.query("SELECT table_name, column_name FROM _dictionary WHERE '' IN (type, description)") == []


def test_an_empty_or_frozen_feed_only_warns(client):
    client.poll(0, vehicles=[])
    frozen = [position("bus", 10, status="A_NEW_STATUS", a_new_field=1)]
    assert found(client.poll(10, vehicles=frozen)) == []
    assert client.query("SELECT status FROM vehicles_data JOIN statuses USING (status_id)") == [("A_NEW_STATUS",)]
    assert found(client.poll(3600, "unchanged", frozen)) == [("freshness", "warn")]
    assert client.service.answered[-1] == ("/vehicles", 304)
    assert found(client.poll(3610, "unchanged", [])) == [("freshness", "warn")]


def test_an_impossible_position_is_set_aside_and_many_hold_the_run(client):
    odd = [position("a", 0, latitude=0), position("b", 0, longitude=71), position("c", 0, direction_id=2)]
    client.poll(0, vehicles=[*odd, position("d", 0, latitude=None, longitude=None)])
    assert client.query(f"SELECT vehicle_id FROM {HISTORY}") == [("d",)]
    record = client.poll(10, "held", [position(f"v{n}", 10, updated_at="ten past") for n in range(30)])
    assert found(record, "hold") == [("cast", "hold")]


def test_the_network_is_pulled_rarely_conditionally_and_to_its_last_page(client, site):
    client.service.page_sizes["stops"] = 100
    client.poll(0)
    assert client.size("stops") == len(sample.stops()) > 100
    assert client.query("SELECT route_id FROM routes WHERE NOT listed") == [("Shuttle-AmberNorth",)]
    assert {(r.headers["mbta-version"], r.headers.get("x-api-key")) for r in site.requests} == {("2021-01-09", None)}

    client.service.answered.clear()
    client.poll(60)
    assert client.service.answered == [("/vehicles", 200)]
    client.poll(7 * 3600)
    assert {("/lines", 304), ("/routes", 304)} < set(client.service.answered)
    assert [request.query for request in site.requests if request.path == "/vehicles"] == [{}] * 3


def test_a_wrong_key_is_an_error_and_a_rate_limit_is_waited_out(client, site, monkeypatch):
    monkeypatch.setenv("MBTA_API_KEY", "a-key-that-was-mistyped")
    client.poll(0, "error")
    assert "403" in client.log and "mistyped" not in client.log

    monkeypatch.setenv("MBTA_API_KEY", KEY)
    client.poll(0)
    assert site.requests[-1].headers["x-api-key"] == KEY
    client.service.answered.clear()
    client.service.limit_for(0.6)
    client.poll(10)
    assert client.service.answered == [("/vehicles", 429), ("/vehicles", 200)]
    assert time.time() >= client.service.limited_until


def test_positions_polled_while_the_stops_are_down_are_not_lost(client):
    client.service.faults["stops"] = error(404, "not_found")
    for seconds in (0, 10):
        client.poll(seconds, "error", [position("bus", seconds)])
    client.service.faults.clear()
    client.poll(20, vehicles=[position("bus", 20)])
    assert (client.size(HISTORY), client.size("vehicles_data")) == (3, 1)


def test_the_invented_vehicles_move_dwell_and_fall_silent():
    polls = [sample.answer("/vehicles", {}, START + timedelta(seconds=s), "")["data"] for s in range(0, 300, 10)]
    places = [(poll[0]["attributes"]["latitude"], poll[0]["attributes"]["longitude"]) for poll in polls]
    assert len(set(places)) > 10 and max(Counter(places).values()) >= 3
    ages = [START - datetime.fromisoformat(vehicle["attributes"]["updated_at"]) for vehicle in polls[0]]
    assert min(ages) >= timedelta() and 0 < sum(age > timedelta(minutes=10) for age in ages) < 5
    listed = {route["id"] for route in sample.answer("/routes", {}, START, "")["data"]}
    assert set(map(route_of, polls[0])) - listed == {"Shuttle-AmberNorth", sample.UNKNOWN_ROUTE}
    assert sample.answer("/trains", {}, START, "") is None
