import csv
import gzip
import json
import re
from datetime import UTC, date, datetime, timedelta

import pytest

from datasets.sfpd import sample
from tests.support.harness import Project, counts, found, real_data
from tests.support.socrata_service import PATH, Socrata, error
from tests.support.web import Reply

# Still the 19th in San Francisco.
NOW = datetime(2025, 3, 20, 2, tzinfo=UTC)
DAY = timedelta(days=1)
STAR = (
    "fact_incident",
    "incident_category",
    "dim_time",
    "dim_location",
    "dim_district",
    "dim_resolution",
    "dim_category",
)
PORTAL_TIME = "%Y/%m/%d %I:%M:%S %p"
TIMES = ("incident_datetime", "report_datetime")


class Mart(Project):
    def load(self, path):
        return self.json("run", "sfpd", "--source", f"sfpd={path}")[0]

    def backfill(self, since, until, code=0):
        return self.json("run", "--since", since, "--until", until, "--now", NOW.isoformat(), code=code)[0]

    def size(self, relation):
        return self.value(f"SELECT count(*) FROM {relation}")

    def incidents(self, table="fact_incident"):
        return [row[0] for row in self.query(f"SELECT DISTINCT incident_id FROM {table} ORDER BY 1")]

    def exported(self, relation):
        self.cli("export", "sfpd", relation, "-o", self.root / "export.csv")
        return sorted(csv.DictReader(self.read("export.csv").splitlines()), key=lambda row: [*row.values()])

    def page_by(self, rows):
        name = "datasets/sfpd/dataset.yml"
        self.write(name, re.sub(r"page_rows: \d+", f"page_rows: {rows}", self.read(name)))


@pytest.fixture(autouse=True)
def service(site, monkeypatch):
    """In every test, so that none can reach the real service."""
    monkeypatch.setenv("SFPD_URL", site.url + PATH)
    monkeypatch.delenv("SFPD_APP_TOKEN", raising=False)
    site.answer = Socrata()
    return site.answer


@pytest.fixture
def mart(tmp_path, database):
    return Mart(tmp_path / "mart", database, ["sfpd"])


@pytest.fixture
def client(tmp_path):
    """For what does not depend on the store."""
    return Mart(tmp_path / "client", "sqlite", ["sfpd"])


def report(number, reported="2025-03-18T12:00", code="06244", **fields):
    return {
        "row_id": f"{number}{code}",
        "incident_id": str(number),
        "incident_number": f"{number:09}",
        "incident_datetime": f"{reported}:00.000",
        "report_datetime": f"{reported}:00.000",
        "report_type_code": "II",
        "report_type_description": "Initial",
        "incident_code": code,
        "incident_category": "Theft",
        "incident_subcategory": "Petty",
        "incident_description": f"Offence {code}",
        "resolution": "Open or Active",
        "police_district": "Park",
    } | fields


def one_a_day(first, last, number=100):
    days = (date.fromisoformat(last) - date.fromisoformat(first)).days + 1
    return [report(number + n, f"{date.fromisoformat(first) + n * DAY}T12:00") for n in range(days)]


def windows(site):
    """The ranges that were counted since the last call."""
    asked = [request.query["$where"] for request in site.requests if "count" in request.query["$select"]]
    site.requests.clear()
    return [tuple(re.findall(r"'([\d-]+)T00:00:00'", where)) for where in asked]


def test_the_window_is_in_pacific_days_and_brings_late_reports_and_drops_removed_ones(mart, service, site):
    first, last = report(1, "2025-02-06T00:00"), report(2, "2025-03-19T23:59")
    removed = [report(3), report(3, code="04134", incident_category="Assault")]
    service.rows = [first, last, *removed, report(4), report(5, "2025-02-05T23:59"), report(6, "2025-03-20T00:00")]
    mart.run(now=NOW)
    assert (windows(site), mart.incidents()) == ([("2025-02-06", "2025-03-20")], [1, 2, 3, 4])
    dimensions = {name: set(mart.rows(name)) for name in STAR[2:]}

    service.rows = [report(4), report(7, "2025-03-01T08:00", police_district="Bayview", incident_category="Arson")]
    record = mart.run(now=NOW)
    assert mart.incidents() == mart.incidents("incident_category") == [4, 7]
    assert counts(record, "fact_incident") == {"read": 1, "inserted": 1, "deleted": 3}
    assert [name for name, rows in dimensions.items() if not rows <= set(mart.rows(name))] == []


def test_a_changed_resolution_is_listed_until_its_report_is_removed(mart, service):
    service.rows = [report(1), report(2), report(3), report(4)]
    mart.run(now=NOW)
    arrest = {"resolution": "Cite or Arrest Adult"}
    service.rows = [report(1, **arrest), report(2, **arrest), report(3, police_district="Bayview"), report(4)]
    mart.run(now=NOW + DAY)
    service.rows = [report(1, resolution="Unfounded"), *service.rows[2:]]
    mart.run(now=NOW + 2 * DAY)
    assert [list(row.values()) for row in mart.exported("resolution_changes")] == [
        ["1", "000000001", "2025-03-21T02:00:00Z", "Open or Active", "Cite or Arrest Adult"],
        ["1", "000000001", "2025-03-22T02:00:00Z", "Cite or Arrest Adult", "Unfounded"],
    ]


def test_a_window_that_comes_back_nearly_empty_is_held(mart, service):
    service.rows = one_a_day("2025-02-10", "2025-03-18")
    mart.run(now=NOW)
    before = mart.contents()
    del service.rows[:-2]
    assert found(mart.run("held", now=NOW)) == [("deletion_limit", "hold")]
    assert mart.contents() == before


def test_missed_days_are_caught_up_in_steps(client, service, site):
    service.rows = one_a_day("2024-11-01", "2025-03-18")
    client.run(now=NOW - 100 * DAY)
    service.rows.append(report(1, "2024-11-05T09:00"))
    client.run(now=NOW)
    assert client.size("fact_incident") == len(service.rows)
    assert max(date.fromisoformat(end) - date.fromisoformat(start) for start, end in windows(site)) == 63 * DAY


def test_older_days_are_reconciled_in_rotation_and_only_where_loaded(client, service, site):
    service.rows = one_a_day("2019-01-01", "2019-12-31") + one_a_day("2025-01-01", "2025-03-30", 1000)
    client.backfill("2019-03-01", "2019-04-01")
    service.rows = [row for row in service.rows if row["report_datetime"][:10] != "2019-03-28"]
    assert "--since 2019-03-31 --until 2025-02-06" in client.run(now=NOW).findings[0].message
    later = [client.run(now=NOW + days * DAY) for days in range(1, 8)]
    assert [span for span in windows(site)[1:] if span[1] < "2025-03"][:5] == [
        ("2019-03-01", "2019-03-22"),
        ("2019-03-22", "2019-04-01"),
        ("2025-02-06", "2025-02-08"),
        ("2019-03-01", "2019-03-22"),
        ("2019-03-22", "2019-04-01"),
    ]
    assert client.size("crimes WHERE report_date < '2025-01-01'") == 30
    assert [finding for record in later for finding in record.findings] == []


def test_a_backfill_resumes_and_full_reads_all_that_is_loaded_again(client, service, site):
    service.rows = one_a_day("2024-10-01", "2025-03-18")
    service.interfere = lambda query: error(500, "internal") if ">= '2024-12" in query["$where"] else None
    assert client.backfill("2024-10-01", "2030-01-01", code=1)["version"] == 1
    service.interfere = lambda query: None
    site.requests.clear()
    client.backfill("2024-10-01", "2030-01-01")
    assert (windows(site), client.size("crimes")) == ([("2024-12-31", "2025-03-20")], len(service.rows))
    del service.rows[::40]
    client.run(now=NOW, full=True)
    assert client.incidents() == [int(row["incident_id"]) for row in service.rows]
    assert "only from 2018-01-01" in client.backfill("2016-01-01", "2017-01-01", code=1)["findings"][0]["message"]


def test_paging_survives_ties_throttling_and_not_ready(client, service, site, monkeypatch):
    monkeypatch.setenv("SFPD_APP_TOKEN", "t0ken-of-the-test")
    client.page_by(7)
    service.rows = [report(number) for number in range(1, 26)]
    faults = [None, Reply([], 202), None, error(429, "throttled")]
    service.interfere = lambda query: faults.pop(0) if faults else None
    assert counts(client.run(now=NOW), "crimes") == {"read": 25, "inserted": 25}
    assert {request.headers["x-app-token"] for request in site.requests} == {"t0ken-of-the-test"}
    assert "t0ken" not in str([request.query for request in site.requests])


def test_rows_that_move_between_pages_are_read_again_although_the_count_holds(client, service):
    client.page_by(4)
    service.rows = [report(number) for number in range(10, 20)]

    def replace_the_first(query):
        if query.get("$offset", "0") != "0":
            service.rows[0] = report(20)

    service.interfere = replace_the_first
    client.run(now=NOW)
    assert client.incidents() == list(range(11, 21))


def test_a_count_that_disagrees_is_tried_again_and_then_an_error(client, service):
    service.rows = [report(1), report(2)]
    wrong = [[{"n": "3"}]] * 5
    service.interfere = lambda query: wrong.pop() if wrong and "count" in query["$select"] else None
    client.run("error", now=NOW)
    assert "it counts 3 rows, but sent 2" in client.log and client.rows("crimes") == []
    client.run(now=NOW)
    assert client.incidents() == [1, 2]


def test_a_column_that_the_service_drops_is_an_error_and_not_missing_values(client, service):
    service.rows, service.dropped = [report(1)], {"latitude"}
    client.run("error", now=NOW)
    assert "no-such-column" in client.log


def test_the_apis_and_the_portals_forms_give_the_same_rows(client, service, tmp_path):
    service.rows = list(sample.rows(date(2025, 3, 5), date(2025, 3, 19), NOW))
    client.run(now=NOW)

    def as_portal(row):
        row = row | {name: datetime.fromisoformat(row[name]).strftime(PORTAL_TIME) for name in TIMES}
        row |= {"incident_code": int(row["incident_code"]), "Data Loaded At": "lately"}
        if "point" in row:
            row |= {"point": f"({row.pop('latitude')}, {row.pop('longitude')})", "cnn": float(row["cnn"])}
            row |= {"latitude": "", "longitude": ""}
        return {name.replace("_", " ").title(): value for name, value in row.items()}

    download = [as_portal(row) for row in service.rows]
    with gzip.open(tmp_path / "portal.csv.gz", "wt", newline="") as file:
        writer = csv.DictWriter(file, sorted({name for row in download for name in row}))
        writer.writeheader()
        writer.writerows(download)
    (tmp_path / "api.json").write_text(
        json.dumps([row | {"latitude": None, "longitude": None} for row in service.rows])
    )
    for name in ("portal.csv.gz", "api.json"):
        record = client.load(tmp_path / name)
        assert (record["outcome"], record["tables"]["crimes"]["unchanged"]) == ("unchanged", len(service.rows))


def test_clock_changes_lose_no_report_and_bad_values_are_set_aside(mart, service):
    service.rows = [
        report(1, "2025-03-09T02:30"),
        report(2, "2025-03-09T23:30", incident_datetime="2024-11-03T01:30:00.000"),
        report(3, incident_datetime="18/03/2025"),
        report(4, latitude="north", longitude="-122.4"),
        report(5, row_id="1.25E+11"),
    ]
    mart.run(now=NOW)
    assert [row[6:10] for row in mart.rows("fact_incident")] == [
        ("2025-03-09T10:00:00Z", "2025-03-09T10:00:00Z", 2025030902, 2025030902),
        ("2024-11-03T08:30:00Z", "2025-03-10T06:30:00Z", 2024110301, 2025030923),
    ]
    assert mart.rows("dim_time")[-1] == (2025030923, "2025-03-09", 2025, 3, 9, 7, "Sunday", 23)
    assert [reason.split()[0] for reason in mart.reasons()] == ["incident_datetime", "latitude", "row_id"]


def test_unknown_members_keep_incidents_and_a_moved_intersection_blocks_nothing(mart, service):
    place = {"cnn": "1", "intersection": "A \\ B", "latitude": "37.75", "longitude": "-122.4"}
    service.rows = [
        report(1, incident_category=None, incident_subcategory=None, police_district=None),
        report(2, code="00001", **place),
        report(2, code="00002", **place | {"latitude": "37.76"}),
        report(3, code="00002", **place | {"latitude": "37.76"}),
    ]
    mart.run(now=NOW)
    assert mart.query(
        "SELECT incident_id, intersection, latitude, district, category FROM fact_incident"
        " JOIN dim_location USING (location_id) JOIN dim_district USING (district_id)"
        " JOIN incident_category USING (incident_id) JOIN dim_category USING (category_id) ORDER BY 1"
    ) == [
        (1, "unknown", None, "unknown", "unknown"),
        (2, "A \\ B", pytest.approx(37.75), "Park", "Theft"),
        (3, "A \\ B", pytest.approx(37.76), "Park", "Theft"),
    ]
    assert mart.query("SELECT description, incidents FROM incident_codes WHERE incident_code = '00002'") == [
        ("Offence 00002", 2)
    ]


def test_a_case_has_its_latest_resolution_and_the_time_until_that_began(mart, service):
    opened, arrest = "Open or Active", "Cite or Arrest Adult"
    stories = {"1": [opened, "Unfounded", arrest, arrest], "2": [arrest, opened], "3": [arrest]}
    service.rows = [
        report(
            int(f"{case}{9 - day}"),
            f"2025-03-1{day}T12:00",
            incident_number=case,
            resolution=resolution,
            report_type_code="IS" if day else "II",
        )
        for case, story in stories.items()
        for day, resolution in enumerate(story)
    ]
    mart.run(now=NOW)
    assert mart.query(
        "SELECT reports, supplements, resolution, days_to_resolution FROM cases ORDER BY incident_number"
    ) == [(4, 3, arrest, 2), (2, 1, opened, None), (1, 0, arrest, 0)]


def test_forgetting_a_sealed_report_leaves_nothing_of_it_in_any_history(mart, service):
    # By the real clock, which `forget` goes by, or the history would simply have expired.
    lately = f"{datetime.now(UTC) - 2 * DAY:%Y-%m-%d}T12:00"
    sealed = [report(1, lately), report(1, lately, code="04134", incident_category="Assault")]
    service.rows = [*sealed, report(2, lately), report(3, lately)]
    mart.run()
    service.rows = [report(3, lately)]
    mart.run()
    histories = [f"_history_{name}" for name in ("crimes", "fact_incident", "incident_category")]
    assert [mart.incidents(name) for name in histories] == [[1, 2]] * 3
    for row in sealed:
        mart.cli("forget", "sfpd", "crimes", row["row_id"], "--note", "Sealed.")
    assert [mart.incidents(name) for name in histories] == [[2]] * 3


def test_the_sample_runs_cleanly_and_gives_the_same_tables_on_both_stores(tmp_path, postgres, site, monkeypatch):
    for name, value in sample.environment(site.url, per_day=8).items():
        monkeypatch.setenv(name, value)
    marts = [Mart(tmp_path / name, url, ["sfpd"]) for name, url in {"a": "sqlite", "b": postgres}.items()]
    for now in (NOW, NOW + 9 * DAY):
        site.answer = lambda request, now=now: sample.answer(request.path, request.query, now, site.url)
        assert [found(mart.run(now=now)) for mart in marts] == [[], []]
    one, other = marts
    assert one.size("crimes") == len(list(sample.rows(date(2025, 2, 6), date.max, now, per_day=8))) > 400
    assert one.contents() == other.contents() and set(one.contents()) >= set(STAR)
    for view in ("cases", "incident_codes"):
        assert one.exported(view) == other.exported(view) != []
    assert sample.answer("/resource/other.json", {}, NOW, site.url) is None


def test_a_download_without_the_report_type_loads(mart):
    row = {name: value for name, value in report(7).items() if not name.startswith("report_type")}
    mart.write("download.csv", f"{','.join(row)}\n{','.join(row.values())}\n")
    assert mart.load(mart.root / "download.csv")["outcome"] == "promoted"
    assert mart.query("SELECT incident_id, report_type_code FROM fact_incident") == [(7, None)]
    assert mart.query("SELECT reports, supplements FROM cases") == [(1, None)]


def test_the_real_december_gives_the_known_figures_from_a_file_and_from_a_server(tmp_path, postgres, service):
    path = real_data("sfpd/portal-2018-12.csv.gz")
    loaded, served = Mart(tmp_path / "a", "sqlite", ["sfpd"]), Mart(tmp_path / "b", postgres, ["sfpd"])
    assert [loaded.load(path)["outcome"] for _ in range(2)] == ["promoted", "unchanged"]
    with gzip.open(path, "rt", newline="") as file:
        for record in csv.DictReader(file):
            row = {name.lower().replace(" ", "_"): value for name, value in record.items() if value}
            row |= {name: f"{datetime.strptime(row[name], PORTAL_TIME).isoformat()}.000" for name in TIMES}  # noqa: DTZ007
            service.rows.append(row | {"filed_online": "filed_online" in row or None})
    served.backfill("2018-12-01", "2019-03-01")

    assert loaded.contents() == served.contents()
    assert [loaded.size(name) for name in ("crimes", "fact_incident", "incident_category")] == [11_884, 9_749, 11_669]
    assert (
        loaded.size("fact_incident JOIN dim_resolution USING (resolution_id) WHERE resolution = 'Open or Active'")
        == 8_174
    )
    top = "SELECT {}, count(DISTINCT incident_id) FROM {} GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
    assert loaded.query(top.format("category", "incident_category JOIN dim_category USING (category_id)")) == [
        ("Larceny Theft", 3_899)
    ]
    assert loaded.query(top.format("date", "fact_incident JOIN dim_time ON time_id = incident_time_id")) == [
        ("2018-12-19", 374)
    ]
    quick = "incident_category JOIN dim_category USING (category_id) WHERE counts_for_category"
    assert loaded.size(f"{quick} AND category = 'Larceny Theft'") == 3_899
    assert loaded.size("incident_category JOIN fact_incident USING (incident_id, incident_time_id)") == 11_669
    assert loaded.size("cases") == served.size("cases") == 8_766


@pytest.mark.parametrize(("name", "incidents"), [("api-2024-04.csv", 993), ("api-2019-11.json", 984)])
def test_real_answers_of_the_api_load_whole(client, name, incidents):
    client.load(real_data(f"sfpd/{name}"))
    assert (client.size("crimes"), client.size("fact_incident"), client.reasons()) == (1000, incidents, [])


def test_real_rows_that_pandas_has_saved_again_change_nothing(client):
    client.load(real_data("sfpd/api-2024-04.csv"))
    crimes = client.load(real_data("sfpd/api-2024-02-pandas.csv"))["tables"]["crimes"]
    assert (crimes["inserted"], crimes["unchanged"]) == (964, 36)
