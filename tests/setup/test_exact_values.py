"""What `add` defines publishes each value as the source has it."""

import json

import psycopg
import pyarrow as pa
import pytest

from tests.setup.test_add import add
from tests.sources.test_files import parquet
from tests.support.harness import found


def types(table):
    return {name: column["type"] for name, column in table["columns"].items()}


@pytest.mark.parametrize("declared", ["text", ""])
def test_a_databases_text_stays_text_where_a_cast_would_change_its_spelling(project, declared):
    rows = [(1, "1.10", "17", "17", "Y", '{"b": 1, "a": 2}'), (2, "1.1", "NA", "18", "N", "[]")]
    columns = ", ".join(f"{name} {declared}" for name in ("release", "lot", "shelf", "flag", "extra"))
    project.fill("parts", f"id integer PRIMARY KEY, {columns}", rows)
    assert add(project, "source.db")["parts"]["undecided"] == []
    assert found(project.run()) == []
    assert project.rows("parts") == [(*row[:3], int(row[3]), *row[4:]) for row in rows]


def test_real_numbers_in_a_sqlite_column_without_a_type_are_numbers(local):
    local.fill("parts", "id integer PRIMARY KEY, mass", [(1, 2.0), (2, 1.5)])
    assert types(add(local, "source.db")["parts"])["mass"] == "decimal"


RELEASES = """[
    {"id": 1, "release": "1.10", "mass": 1.10, "day": "2026-03-04", "tags": ["b", {"z": 1, "a": 2.50}]},
    {"id": 2, "release": "1.1", "mass": 2, "day": "2026-03-05", "tags": []}
]"""


def test_json_strings_keep_their_spelling_and_json_numbers_are_numbers(project, site):
    project.write("o.json", RELEASES)
    site.answer = lambda request: json.loads(RELEASES)
    expected = {"id": "integer", "release": "text", "mass": "decimal", "day": "date", "tags": "json"}
    assert types(project.json("add", "web", "--from", site.url)["tables"]["web"]) == expected
    assert types(add(project, "o.json")["shop"]) == expected
    project.run()
    assert [row[1] for row in project.rows("shop")] == ["1.10", "1.1"]


@pytest.mark.parametrize("large", ["9007199254740993", "9,007,199,254,740,993", "900719925474099.37"])
def test_a_number_that_no_float_holds_stays_exact_beside_a_fraction(project, large):
    project.write("o.csv", f'id,reading\n1,"{large}"\n2,1.5\n')
    add(project, "o.csv")
    project.run()
    assert project.rows("shop") == [(1, large), (2, "1.5")]


def test_a_float_column_sets_aside_a_whole_number_that_it_would_change(project):
    project.define(t={"columns": {"id": "integer", "v": "float"}})
    project.fill("t", "id, v", [(1, 2**53), (2, 10**22 * 1.0), (3, 2**53 + 1)])
    project.run()
    assert project.rows("t") == [(1, 2.0**53), (2, 1e22)]
    assert project.reasons() == ['v "9007199254740993" has more digits than a float keeps']


def test_empty_text_in_a_not_null_column_is_published_now_and_when_it_first_appears(project):
    columns = "id integer PRIMARY KEY, a text NOT NULL, b text NOT NULL, c text"
    project.fill("t", columns, [(1, "", "x", None), (2, "x", "x", "")])
    add(project, "source.db")
    assert found(project.run()) == []
    project.sql("INSERT INTO t VALUES (3, 'x', '', 'x')")
    assert found(project.run()) == []
    assert project.rows("t") == [(1, "", "x", None), (2, "x", "x", ""), (3, "x", "", "x")]


NOTES = [{"note": ""}, {"note": "x"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [("o.json", json.dumps(NOTES).encode()), ("o.parquet", parquet(pa.Table.from_pylist(NOTES)))],
    ids=["json", "parquet"],
)
def test_a_record_of_empty_text_alone_is_a_row(project, name, content):
    (project.root / name).write_bytes(content)
    add(project, name)
    assert found(project.run()) == []
    assert project.query("SELECT note FROM shop ORDER BY note") == [("",), ("x",)]


def test_empty_text_is_no_value_unless_the_column_or_its_table_keeps_it(project):
    project.fill("t", "id, a, b", [(1, "", "")])
    project.define(t={"columns": {"id": "integer", "a": "text", "b": {"type": "text", "keep_empty": True}}})
    project.run()
    assert project.rows("t") == [(1, None, "")]
    columns = {"id": "integer", "a": "text", "b": {"type": "text", "keep_empty": False}}
    project.define(t={"columns": columns, "keep_empty": True})
    project.run()
    assert project.rows("t") == [(1, "", None)]


def test_each_of_postgres_kinds_of_time_keeps_its_kind_even_without_values(local, postgres):
    with psycopg.connect(postgres, autocommit=True) as source:
        source.execute("""
            CREATE SCHEMA pipeline;
            CREATE TABLE t (id int PRIMARY KEY, a timestamp, b timestamptz, c timestamp, d timestamptz);
            INSERT INTO t VALUES (1, '2026-03-29 02:30', '2026-03-29 02:30+02', NULL, NULL);
        """)
    assert list(types(add(local, postgres)["t"]).values())[1:] == ["local_timestamp", "timestamp"] * 2
    local.run()
    assert local.rows("t") == [(1, "2026-03-29T02:30:00", "2026-03-29T00:30:00Z", None, None)]


def test_each_of_parquets_kinds_of_time_keeps_its_kind_even_without_values(local):
    times = {"a": pa.nulls(1, pa.timestamp("us")), "b": pa.nulls(1, pa.timestamp("us", "UTC"))}
    (local.root / "o.parquet").write_bytes(parquet(pa.table({"id": [1]} | times)))
    assert types(add(local, "o.parquet")["shop"]) == {"id": "integer", "a": "local_timestamp", "b": "timestamp"}


def test_times_finer_than_a_microsecond_stay_apart(local):
    times = ["2026-01-01T10:00:00.000000001Z", "2026-01-01T10:00:00.000000002Z"]
    local.write("o.csv", "id,at,round\n" + "".join(f"{n},{at},{at[:-2]}0Z\n" for n, at in enumerate(times)))
    assert types(add(local, "o.csv")["shop"]) == {"id": "integer", "at": "text", "round": "timestamp"}
    local.run()
    assert [row[1] for row in local.rows("shop")] == times
