import getpass
import json
from datetime import timedelta

import pytest

from datasets.bikeshare import sample
from tests.support.gbfs_service import Service
from tests.support.harness import Project, counts, found, real_data
from tests.support.web import Reply

TABLES = ("system_regions", "station_information", "station_status", "listed_stations")
VIEWS = ("current_station_status", "load_metadata", "station_history")


class Bikes(Project):
    def __init__(self, root, database, service):
        super().__init__(root, database, ["bikeshare"])
        self.service = service

    def poll(self, expect="promoted", **later):
        self.service.wait(**later)
        return self.run(expect, now=self.service.now)

    def count(self, table):
        return self.value(f"SELECT count(*) FROM {table}")

    def current(self):
        return dict(self.query("SELECT station_id, num_bikes_available FROM current_station_status"))


@pytest.fixture
def service(site, monkeypatch):
    monkeypatch.setenv("GBFS_URL", sample.environment(site.url)["GBFS_URL"])
    return Service(site)


@pytest.fixture
def bikes(tmp_path, database, service):
    return Bikes(tmp_path / "bikes", database, service)


@pytest.fixture
def local_bikes(tmp_path, service):
    """For what does not depend on the store."""
    return Bikes(tmp_path / "local bikes", "sqlite", service)


def shown(service):
    return {station["station_id"]: station["num_bikes_available"] for station in service.stations()}


def hold_still(service):
    """Only the feed's time and the stations' `last_reported` move on."""
    stations = service.stations()

    def edit(document):
        document["data"]["stations"] = [row | {"last_reported": document["last_updated"]} for row in stations]

    service.edits["station_status"] = edit


def test_the_sample_answers_where_its_environment_points(service):
    origin = "http://127.0.0.1:1/demo"
    feeds = sample.answer(sample.environment(origin)["GBFS_URL"].removeprefix(origin), {}, service.now, origin)
    paths = [feed["url"].removeprefix(origin) for feed in feeds["data"]["en"]["feeds"]]
    assert paths and all(sample.answer(path, {}, service.now, origin)["data"] for path in paths)
    assert sample.answer("/gbfs/free_bike_status.json", {}, service.now, origin) is None


def test_every_version_of_gbfs_gives_the_same_rows_on_both_stores(tmp_path, postgres, service):
    start, results = service.now, []
    for number, (version, database) in enumerate([("1.1", "sqlite"), ("2.3", "sqlite"), ("3.0", postgres)]):
        service.system, service.now = sample.System(30, version), start
        bikes = Bikes(tmp_path / str(number), database, service)
        assert found(bikes.poll()) == found(bikes.poll(minutes=5)) == []
        for view in VIEWS:
            bikes.cli("export", "bikeshare", view, "-o", bikes.root / f"{view}.csv")
        results.append((bikes.contents(), [sorted(bikes.read(f"{view}.csv").splitlines()) for view in VIEWS]))
        assert bikes.value("SELECT max(num_ebikes_available) FROM station_status") > 0
    assert results[0] == results[1] == results[2]
    assert len(results[0][0]["station_status"]) > 30


@pytest.mark.parametrize("failure", [Reply(status=500), b"{", {"data": {"other": 1}}])
def test_an_optional_feed_that_fails_costs_no_poll(local_bikes, service, failure):
    service.system = sample.System(30, "3.0")
    service.instead = {"vehicle_types": failure, "system_regions": failure}
    said = " ".join(finding.message for finding in local_bikes.poll().findings if finding.severity == "warn")
    assert "vehicle_types cannot be read" in said and "system_regions cannot be read" in said
    assert local_bikes.current() and local_bikes.value("SELECT max(num_ebikes_available) FROM station_status") is None

    service.instead = {}
    local_bikes.poll(minutes=5)
    assert local_bikes.value("SELECT max(num_ebikes_available) FROM station_status") > 0
    service.instead = {"vehicle_types": failure}
    local_bikes.poll(hours=2)
    assert local_bikes.value("SELECT count(*) FROM current_station_status WHERE num_ebikes_available IS NULL") == 0


def test_status_is_kept_only_when_a_count_or_flag_changes(bikes, service):
    hold_still(service)
    bikes.poll()
    assert counts(bikes.poll("unchanged", hours=4), "station_status") == {"read": 60, "unchanged": 60}
    counted = ("bikes_available", "ebikes_available", "bikes_disabled", "docks_available", "docks_disabled")
    changes = {f"num_{name}": 99 for name in counted} | {f"is_{n}": 0 for n in ("installed", "renting", "returning")}
    for index, (field, value) in enumerate(changes.items()):
        service.edit_station("station_status", index, **{field: value})
    service.edit_station("station_status", 20, vendor_field={"new": 1})
    record = bikes.poll(minutes=1)
    assert (counts(record, "station_status"), found(record)) == ({"read": 60, "inserted": 8, "unchanged": 52}, [])
    assert bikes.query("SELECT min(status_id), max(status_id), count(*) FROM station_status") == [(1, 68, 68)]
    assert bikes.current() == shown(service)


def test_stations_are_pulled_twice_a_day_and_audited(bikes, service):
    bikes.poll()
    old_name = service.stations("station_information")[0]["name"]
    second = service.stations("station_information")[1]
    service.system = sample.System(59)
    service.edit_station("station_information", 0, name="Renamed")
    service.edit_station(
        "station_information", 1, name=f" {second['name'].replace(' ', '  ')} ", rental_methods=["CREDITCARD", "KEY"]
    )
    service.asked()
    bikes.poll(hours=11)
    assert "station_information" not in service.asked()
    assert counts(bikes.poll(hours=1), "station_information") == {"read": 59, "updated": 1, "unchanged": 58}
    assert bikes.query(
        "SELECT transtype, s.load_id, count(*), modified_by, stations_inserted, stations_updated, regions_inserted"
        " FROM station_information AS s JOIN load_metadata AS m ON m.load_id = s.load_id"
        " AND m.loaded_at = s.row_modified_tstmp GROUP BY 1, 2, 4, 5, 6, 7 ORDER BY 1"
    ) == [("I", 1, 59, getpass.getuser(), 60, 0, 4), ("U", 3, 1, getpass.getuser(), 0, 1, 0)]
    assert bikes.query("SELECT name, rental_methods FROM _history_station_information") == [
        (old_name, "creditcard,key")
    ]
    named = "SELECT DISTINCT h.name FROM station_status AS s JOIN station_history AS h ON h.station_id = s.station_id"
    then = "s.last_updated >= h.valid_from AND (s.last_updated < h.valid_to OR h.valid_to IS NULL)"
    assert bikes.query(f"{named} WHERE {then} AND s.status_id = 1") == [(old_name,)]
    assert bikes.query("SELECT name FROM station_history WHERE load_id = 3 AND valid_to IS NULL") == [("Renamed",)]
    assert bikes.value("SELECT sum(status_inserted) FROM load_metadata") == bikes.count("station_status")


def test_a_feed_that_shrinks_is_not_held_and_loses_no_history(bikes, service):
    bikes.poll()
    service.system = sample.System(25)
    assert found(bikes.poll(minutes=10)) == [("deletion_limit", "warn")]
    assert bikes.current() == shown(service)
    assert bikes.value("SELECT count(DISTINCT station_id) FROM station_status") == 60
    service.system = sample.System(60)
    bikes.poll(minutes=10)
    assert bikes.current() == shown(service)


def test_new_stations_wait_in_quarantine_without_filling_it(bikes, service):
    bikes.poll()
    service.system = sample.System(100)
    hold_still(service)
    assert counts(bikes.poll(minutes=1), "station_status")["quarantined"] == 40
    bikes.poll("unchanged", minutes=1)
    first = service.stations()[99]["num_bikes_available"]
    # As a backlog of several polls, and then poll by poll.
    for number in (77, 77, first, first):
        service.edit_station("station_status", 99, num_bikes_available=number)
        service.wait(minutes=1)
        bikes.stage(now=service.now)
    bikes.promote()
    for number, outcome in ((first, "unchanged"), (77, "promoted"), (77, "unchanged")):
        service.edit_station("station_status", 99, num_bikes_available=number)
        bikes.poll(outcome, minutes=1)
    assert (bikes.count("_quarantine"), len(bikes.current())) == (43, 60)

    bikes.poll(hours=12)
    assert (bikes.count("_quarantine"), bikes.current()) == (0, shown(service))
    history = "SELECT num_bikes_available FROM station_status WHERE station_id = 'station-0100' ORDER BY last_updated"
    assert bikes.query(history) == [(first,), (77,), (first,), (77,)]


@pytest.mark.parametrize("etags", [False, True])
def test_a_frozen_feed_fails_freshness(bikes, service, etags):
    service.frozen_at, service.etags = service.now, etags
    bikes.poll()
    assert found(bikes.poll("unchanged", minutes=20)) == [("freshness", "warn")]
    assert found(bikes.poll("blocked", hours=3)) == [("freshness", "block")]
    service.frozen_at = None
    assert found(bikes.poll(minutes=1)) == []
    assert bikes.current() == shown(service)


def test_watch_polls_at_the_ttl_with_one_request(local_bikes, service):
    service.system, service.etags, service.frozen_at = sample.System(5, ttl=60), True, service.now
    local_bikes.poll()
    service.asked()
    for seconds, requests in ((30, []), (30, ["station_status"]), (30, []), (30, ["station_status"])):
        service.wait(seconds=seconds)
        local_bikes.run("unchanged", now=service.now, paced=True)
        assert service.asked() == requests


def test_polling_follows_a_moved_feed_and_outlasts_discovery(local_bikes, service):
    local_bikes.poll()
    service.instead["gbfs"] = Reply(status=503)
    assert found(local_bikes.poll(hours=2)) == [("source", "warn")]

    def move(document):
        document["data"]["en"]["feeds"][-1]["url"] = f"{service.url}/moved.json?key=hush"

    service.wait(minutes=10)
    service.edits["gbfs"], service.instead = move, {"station_status": None, "moved": service.document("station_status")}
    assert found(local_bikes.poll()) == []
    assert local_bikes.current() == shown(service)
    assert "hush" not in str(local_bikes.query("SELECT * FROM _state"))


@pytest.mark.parametrize("regions", [None, {"data": {}}])
def test_regions_are_optional_and_an_unknown_one_warns(local_bikes, service, regions):
    service.instead["system_regions"] = regions
    assert found(local_bikes.poll()) == [("reference", "warn")]
    assert (local_bikes.count("system_regions"), len(local_bikes.current())) == (0, 60)


def test_odd_values_are_read_and_bad_ones_set_aside(local_bikes, service):
    names = [{"text": "Quai", "language": "fr"}, {"text": "Quay ", "language": "en-GB"}]
    for index, fields in enumerate([{"name": names}, {"name": "[1]"}, {"lat": 91}]):
        service.edit_station("station_information", index, **fields)
    oddities = {
        0: {"last_reported": 86400, "num_bikes_available_types": [{"mechanical": 1}, {"ebike": 31}]},
        1: {"last_reported": 1748865600_000, "num_bikes_available_types": {"electric": 32}},
        3: {"num_bikes_available": -1},
        4: {"num_bikes_available_types": {"ebike": "some"}},
    }
    for index, fields in oddities.items():
        service.edit_station("station_status", index, **fields)
    local_bikes.poll()
    assert local_bikes.query(
        "SELECT name, last_reported, num_ebikes_available FROM station_status JOIN station_information"
        " USING (station_id) ORDER BY station_id LIMIT 2"
    ) == [("Quay", None, 31), ("[1]", "2025-06-02 12:00:00", 32)]
    assert [reason.split()[0] for reason in local_bikes.reasons()] == [
        "lat",
        "num_bikes_available",
        "num_ebikes_available",
        "station_id",
    ]


@pytest.mark.parametrize(
    ("feed", "body", "message"),
    [
        ("gbfs", {"data": {"feeds": [{"name": "vehicle_status", "url": "vehicles.json"}]}}, "seems to be dockless"),
        ("gbfs", {"data": {"stations": []}}, "does not lead to a list of feeds"),
        ("station_status", {"last_updated": 1, "data": {}}, "no list of stations"),
        ("station_status", {"data": {"stations": []}}, "when it was last updated"),
        ("station_information", b'{"data": {"stations": [{"station_id": "1"}, {"sta', "cut off"),
    ],
)
def test_what_is_no_docked_system_is_an_error_that_says_why(local_bikes, service, feed, body, message):
    service.instead[feed] = body
    record = local_bikes.poll("error")
    assert message in record.findings[0].message
    assert local_bikes.contents()["version"] == 0


@pytest.mark.parametrize(
    ("folder", "kept"), [("bay-wheels-1.0", [518, 99, 95]), ("boulder-bcycle-1.1", [45, 9])], ids=["bay", "boulder"]
)
def test_recorded_snapshots_keep_only_their_changes(bikes, service, folder, kept):
    service.replay(recorded := real_data(f"gbfs/{folder}"))
    inserted = []
    for path in sorted(recorded.glob("station_status-*.json")):
        service.show_status(path)
        record = bikes.poll(None)
        assert record.outcome in ("promoted", "unchanged") and found(record, "quarantine") == []
        inserted.append(record.tables["station_status"].inserted)
    assert [*inserted[: len(kept) - 1], sum(inserted[len(kept) - 1 :])] == kept
    assert bikes.count("station_status") == sum(kept)
    last = json.loads(path.read_bytes())["data"]["stations"]
    assert bikes.current() == {row["station_id"]: row["num_bikes_available"] for row in last}


@pytest.mark.parametrize(
    ("folder", "stations", "regions", "orphans"),
    [
        ("capital-bikeshare-1.0", 581, 10, 0),
        ("divvy-2.3", 1811, 1, 0),
        ("velib-1.0", 1439, 0, 0),
        ("beryl-manchester-2.2", 279, 8, 0),
        ("hubway-1.0", 195, 0, 0),
        ("madison-bcycle-1.1", 94, 14, 0),
        ("toronto-1.0", 691, 0, 5),
    ],
)
def test_recorded_systems_load_alike_on_both_stores(
    tmp_path, postgres, local_bikes, service, folder, stations, regions, orphans
):
    service.replay(recorded := real_data(f"gbfs/{folder}"))
    service.show_status(recorded / "station_status.json")
    other = Bikes(tmp_path / "other", postgres, service)
    for bikes in (local_bikes, other):
        # Hubway's stations name regions, and its regions feed was not recorded.
        assert found(bikes.poll(), "warn") == [("reference", "warn")] * folder.startswith("hubway")
        assert [bikes.count(table) for table in TABLES] == [regions, stations, stations, stations + orphans]
        assert len(bikes.current()) == stations
        assert ["is not in station_information" in reason for reason in bikes.reasons()] == [True] * orphans
    assert [local_bikes.rows(table) for table in TABLES] == [other.rows(table) for table in TABLES]


def test_a_recorded_cut_off_download_publishes_nothing_and_loses_no_poll(bikes, service):
    service.replay(recorded := real_data("gbfs/capital-bikeshare-1.0"))
    service.show_status(recorded / "station_status.json")
    whole = service.instead["station_information"]
    service.instead["station_information"] = (recorded / "station_information-20230601.truncated.txt").read_bytes()
    assert "cut off" in bikes.poll("error").findings[0].message
    assert bikes.contents() == {"version": 0, "quarantine": []}
    service.instead |= {"station_information": whole, "station_status": {"last_updated": 1, "data": {"stations": []}}}
    assert counts(bikes.poll(minutes=1), "station_status") == {"read": 581, "inserted": 581}


def test_two_recorded_years_update_only_the_stations_that_changed(local_bikes, service):
    service.replay(recorded := real_data("gbfs/capital-bikeshare-1.0"))
    service.show_status(recorded / "station_status.json")
    local_bikes.poll()
    service.instead["station_information"] = (recorded / "station_information-20220718T011610Z.json").read_bytes()
    record = local_bikes.run(now=service.now + timedelta(minutes=1), full=True)
    assert (record.tables["station_information"].inserted, local_bikes.count("station_information")) == (109, 690)
    # All 573 that stayed list their rental methods in the opposite order.
    assert record.tables["station_information"].unchanged > 573 / 2


def test_the_examples_of_gbfs_3_load_and_a_dockless_system_is_refused(local_bikes, service):
    service.replay(real_data("gbfs/getaround-stavanger-3.0"))
    assert "dockless" in local_bikes.poll("error").findings[0].message
    service.replay(recorded := real_data("gbfs/spec-examples-3.0"))
    service.show_status(recorded / "station_status.json")
    assert local_bikes.poll().tables["station_information"].inserted == 23
    assert len(local_bikes.current()) == 1
