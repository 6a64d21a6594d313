"""Times without a zone stay as they are written, wherever they go."""

import json
from datetime import datetime

import pyarrow.parquet
import pytest

from tests.setup.test_add import add
from tests.support.harness import counts, found

# Berlin's clocks skipped the first.
TIMES = ["2026-03-29T02:30:00", "2026-07-01T23:59:59.250000"]


def define(project, kind="local_timestamp", settings=None, **table):
    project.define(None, settings, t={"columns": {"id": "integer", "at": kind}} | table)


@pytest.fixture
def visits(project):
    project.fill("t", "id, at", enumerate(TIMES, 1))
    define(project)
    return project


def test_add_keeps_them_as_written_for_a_client_in_any_zone(project):
    project.write("o.csv", "id,at\n1,2026-03-29 02:30\n2,1 July 2026 11:59:59.25 PM\n")
    added = add(project, "o.csv")["shop"]
    assert (added["columns"]["at"], added["undecided"]) == ({"type": "local_timestamp"}, [])
    assert found(project.run()) == []
    with project.connect() as connection:
        if project.database != "sqlite":
            connection.execute("SET TimeZone = 'Asia/Tokyo'")
        seen = [str(at) for (at,) in connection.execute("SELECT at FROM shop ORDER BY id")]
    assert seen == [time.replace("T", " ") for time in TIMES]


@pytest.mark.parametrize(
    ("second", "options", "expected"),
    [
        ("2026-01-02 10:00", ["--timezone", "Europe/Berlin"], {"type": "timestamp", "timezone": "Europe/Berlin"}),
        ("2026-01-02T10:00Z", [], {"type": "timestamp", "timezone": "UTC"}),
    ],
)
def test_add_takes_times_as_moments_where_a_zone_is_given(local, second, options, expected):
    local.write("o.csv", f"id,at\n1,2026-01-01 10:00\n2,{second}\n")
    assert add(local, "o.csv", *options)["shop"]["columns"]["at"] == expected


def test_an_offset_is_never_just_dropped(visits):
    visits.sql("INSERT INTO t VALUES (3, '2026-01-01T10:00:00+05:00')")
    visits.run()
    assert "has a UTC offset" in visits.reasons()[0]
    define(visits, {"type": "local_timestamp", "timezone": "Europe/Berlin"})
    visits.run()
    assert visits.rows("t") == [*enumerate(TIMES, 1), (3, "2026-01-01T06:00:00")]


def test_one_can_be_a_key_and_shows_in_a_diff_as_written(visits):
    define(visits, key=["at"])
    visits.run()
    visits.sql("UPDATE t SET id = 7 WHERE id = 1")
    assert counts(visits.run(), "t") == {"read": 2, "updated": 1, "unchanged": 1}
    assert '"2026-03-29T02:30:00"' in json.dumps(visits.json("diff", "shop", "--from", 1, "--to", 2))


def test_suites_and_freshness_judge_them(visits):
    define(visits, freshness={"column": "at", "warn_after": "2d"})
    visits.suite(
        "t",
        ("column_values_to_be_between", {"column": "at", "min_value": "2026-03-29 02:30"}),
        ("column_values_to_not_be_in_set", {"column": "at", "value_set": ["2026-05-01 12:00"]}),
        ("column_max_to_be_between", {"column": "at", "min_value": "2026-07-01 23:59", "max_value": "2026-07-02"}),
    )
    visits.sql("INSERT INTO t VALUES (3, '2026-03-29 02:29'), (4, '2026-05-01 12:00')")
    assert set(found(visits.run(now="2026-07-03T00:00Z"))) == {("expectation", "quarantine")}
    assert visits.rows("t") == list(enumerate(TIMES, 1))
    assert ("freshness", "warn") in found(visits.run("unchanged", now="2026-07-05T00:00Z"))


def test_freshness_goes_by_the_columns_zone_where_one_is_stated(visits):
    kind = {"type": "local_timestamp", "timezone": "America/Los_Angeles"}
    define(visits, kind, freshness={"column": "at", "warn_after": "1h"})
    assert found(visits.run(now="2026-07-02T07:30Z")) == []
    assert found(visits.run("unchanged", now="2026-07-02T08:30Z")) == [("freshness", "warn")]


def test_models_macros_and_exports_keep_them(visits, tmp_path):
    visits.write("datasets/shop/m.sql", "SELECT id, at, {{ hour('at') }} AS hour FROM {{ ref('t') }} AS t")
    visits.write("datasets/shop/v.sql", "SELECT id, at AS seen FROM {{ ref('m') }} AS m")
    columns = {"id": "integer", "at": "local_timestamp"}
    model = {"model": "m.sql", "columns": columns | {"hour": "integer"}}
    visits.define(None, {"views": {"v": "v.sql"}}, t={"columns": columns}, m=model)
    visits.run()
    assert visits.rows("m") == [(1, TIMES[0], 2), (2, TIMES[1], 23)]
    for name in ("t", "v"):
        visits.cli("export", "shop", name, "-o", tmp_path / "o.csv")
        assert sorted((tmp_path / "o.csv").read_text().split()[1:]) == [f"1,{TIMES[0]}", f"2,{TIMES[1]}"]
        visits.cli("export", "shop", name, "-o", tmp_path / "o.parquet")
        exported = pyarrow.parquet.read_table(tmp_path / "o.parquet").column(1).to_pylist()
        assert sorted(exported) == [datetime.fromisoformat(time) for time in TIMES]


def test_published_times_change_type_only_by_a_stated_zone(visits):
    def approved():
        visits.cli("approve", "shop", visits.run("held").run, "--note", "retyped")
        return [at for _, at in visits.rows("t")]

    define(visits, {"type": "timestamp", "timezone": "UTC"})
    visits.run()
    define(visits)
    assert ("migration", "block") in found(visits.run("blocked"))
    define(visits, {"type": "local_timestamp", "timezone": "UTC"})
    assert approved() == TIMES
    define(visits, {"type": "timestamp", "timezone": "Asia/Tokyo"})
    assert approved() == ["2026-03-28T17:30:00Z", "2026-07-01T14:59:59.250000Z"]
