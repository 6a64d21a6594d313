"""Reading, bounding and erasing the past."""

import json
import re
from datetime import datetime

import pytest

from pipeline import store
from pipeline.store import history, production
from tests.conftest import PEOPLE
from tests.support.harness import CHECKOUT, found


def exported(project, table, version):
    project.cli("export", "shop", table, "--as-of", version, "-o", project.root / "out.jsonl")
    return [tuple(json.loads(line).values()) for line in project.read("out.jsonl").splitlines()]


def test_the_documented_query_and_export_read_any_version(project):
    project.define(orders={"columns": {"id": "integer", "total": "integer"}})
    versions = [[(1, 10), (2, 20)], [(1, 11), (3, 30)], [(1, 10), (2, 21)]]
    for rows in versions:
        project.fill("orders", "id, total", rows)
        project.run()
    (pattern,) = re.findall(r"```sql\n(.*?)```", (CHECKOUT / "docs/analysts.md").read_text(), re.DOTALL)
    for number, rows in enumerate(versions, 1):
        assert sorted(project.query(pattern.replace("1", str(number)))) == exported(project, "orders", number) == rows


def test_as_of_takes_a_time_or_the_end_of_a_day(project):
    project.define(people=PEOPLE)
    for name, now in [("A", "2025-03-01T06:00Z"), ("B", "2025-03-01T23:59:59Z"), ("C", "2025-03-02T00:00Z")]:
        project.fill("people", "id, name", [(1, name)])
        project.run(now=now)
    times = {"2025-03-01 06:00": "A", "2025-03-02T00:59:58+01:00": "A", "2025-03-01": "B", "2025-03-02T00:00Z": "C"}
    assert {when: exported(project, "people", when)[0][1] for when in times} == times
    for when, refusal in [("2025-02-28", "first is from 2025-03-01 06:00:00 UTC"), ("1/3/25", "no version, date or")]:
        assert refusal in project.cli("export", "shop", "people", "--as-of", when, "-o", "x.csv", code=2).output


def test_retain_counts_versions_per_table_and_spares_published_rows_and_open_entries(project):
    project.define(settings={"retain": {"versions": 3}}, slow=PEOPLE, fast=PEOPLE)
    for turn in range(1, 15):
        project.fill("slow", "id, name", [(1, "old" if turn == 1 else "new"), (2, None)])
        project.fill("fast", "id, name", [(1, f"turn {turn}"), (2, "steady"), (100 + turn, None)])
        project.run()
    assert exported(project, "fast", 12) == [(1, "turn 12"), (2, "steady")]
    assert exported(project, "slow", 1) == [(1, "old")]
    assert "The oldest is 12" in project.cli("export", "shop", "fast", "--as-of", 11, "-o", "x.csv", code=2).output
    assert "no longer retained" in project.cli("rollback", "shop", "--to", 11, code=2).output
    assert [
        project.value(f"SELECT count(*) FROM {t}") for t in ("_history_fast", "_history__quarantine", "_quarantine")
    ] == [2, 2, 2]
    assert len(project.json("log", "-n", 99)) == 10 and project.changelog.count("## shop") == 14
    project.cli("rollback", "shop", "--to", 12)


def test_by_default_a_version_stays_for_90_days_after_it_was_replaced(project, monkeypatch):
    def run_on(day, name):
        for module in (history, production):
            monkeypatch.setattr(module, "utc_now", lambda: datetime.fromisoformat(f"{day}T00:00Z"))
        project.fill("people", "id, name", [(1, name)])
        project.run()

    project.define(people=PEOPLE)
    for name, day in (("a", "2020-01-01"), ("b", "2024-01-01"), ("c", "2024-03-30")):
        run_on(day, name)
    assert exported(project, "people", 1) == [(1, "a")]
    run_on("2024-04-01", "d")
    assert project.query("SELECT name FROM _history_people ORDER BY 1") == [("b",), ("c",)]


def everything_stored(project):
    if project.database == "sqlite":
        files = [
            path for folder in ("prod", "staging") for path in (project.root / folder).rglob("*") if path.is_file()
        ]
        return b"".join(path.read_bytes() for path in files).decode("latin-1")
    tables = project.query("SELECT schemaname, tablename FROM pg_tables WHERE schemaname LIKE 'shop%'")
    return str([project.query(f'SELECT t::text FROM {schema}."{name}" t') for schema, name in tables])


def test_forget_erases_a_record_from_history_archives_quarantine_and_staging(project):
    columns = PEOPLE["columns"] | {"age": "integer", "note": "text"}
    project.define(people={"columns": columns})
    for age in (30, 31, "Zebediah's secret"):
        project.fill("people", "id, name, age, note", [(1, "Zebediah", age, ""), (2, "Other", len(str(age)), "")])
        project.run()
    del columns["note"]
    project.define(people={"columns": columns, "expects": ["id", "name", "age", "note"]})
    project.run("held")
    project.cli("approve", "shop")
    assert "still published" in project.cli("forget", "shop", "people", 1, code=3).output
    project.sql("DELETE FROM people WHERE id = 1")
    project.run()
    assert "Zebediah" in everything_stored(project)

    project.cli("forget", "shop", "people", 1, "--note", "request 77")
    assert "Zebediah" not in everything_stored(project)
    assert "One record of people was erased" in project.changelog and "request 77" in project.changelog
    assert exported(project, "people", 1) == [(2, "Other", 2, None)]
    assert "no such record" in project.cli("forget", "shop", "people", 1, code=2).output
    project.cli("rollback", "shop", "--to", 3)
    assert (project.rows("people"), project.reasons()) == ([(2, "Other", 17)], [])


def test_forget_also_removes_the_published_row_of_a_table_that_never_deletes(project):
    project.define(
        teams=PEOPLE | {"write": "merge"},
        members={
            "write": "merge",
            "key": ["team", "day"],
            "columns": {"team": {"type": "integer", "references": "teams.id"}, "day": "date"},
        },
    )
    project.fill("teams", "id, name", [(1, "Zebediah"), (2, "b")])
    project.fill("members", "team, day", [(1, "2025-01-01"), (2, "2025-01-01")])
    project.run()
    assert "still refer" in project.cli("forget", "shop", "teams", 1, code=3).output
    assert "Give 2 values" in project.cli("forget", "shop", "members", 1, code=2).output
    project.cli("forget", "shop", "members", 1, "2025-01-01")
    project.cli("forget", "shop", "teams", 1)
    assert project.rows("teams") == [(2, "b")] and "Zebediah" not in everything_stored(project)


@pytest.fixture
def steady(people):
    for _ in range(4):
        people.run("unchanged")
    return people


def test_a_sudden_rise_in_missing_values_is_held_with_the_usual_figure(project):
    project.define(t={"write": "merge", "columns": {"id": "integer", "v": "integer"}})
    for turn, nulls in enumerate([5, 9, 7, 11, 6, 10, 95]):
        project.fill("t", "id, v", [(turn * 100 + n, None if n < nulls else n) for n in range(100)])
        messages = [finding.message for finding in project.run("held" if nulls == 95 else "promoted").findings]
    assert messages == ["v is empty in 95.0% of the new rows, where 8.0% is usual. Has the source stopped filling it?"]


def test_a_collapse_in_volume_is_held_and_can_be_made_to_warn(steady):
    steady.define(people=PEOPLE | {"write": "merge"})
    steady.sql("DELETE FROM people WHERE id > 40; UPDATE people SET name = 'x' WHERE id = 1")
    assert found(steady.run("held")) == [("volume", "hold")]
    assert "The pull brought 40 rows, where 100 are usual." in steady.log
    steady.define(people=PEOPLE | {"write": "merge", "checks": {"volume": "warn"}})
    assert found(steady.run()) == [("volume", "warn")]


def test_check_results_are_a_table_passes_included(steady):
    steady.sql("INSERT INTO people VALUES (101, NULL); UPDATE people SET name = 'x' WHERE id = 1")
    steady.run()
    with store.reading(steady.workspace, "shop") as db:
        results = db.query(f"SELECT check_name, checked, failed, result FROM {db.journal('checks')} WHERE run = 6")
    assert {("required", 101, 1, "quarantine"), ("cast", 101, 0, "pass"), ("volume", 101, 0, "pass")} <= set(results)


def test_forget_reaches_a_record_that_is_only_staged_and_a_mistyped_key_discards_nothing(people):
    people.sql("INSERT INTO people VALUES (101, 'Zebediah')")
    people.stage()
    people.cli("forget", "shop", "people", 102, code=2)
    assert people.json("diff", "shop")["run"] == 2
    people.cli("forget", "shop", "people", 101)
    assert "Zebediah" not in everything_stored(people)


def test_forget_follows_a_record_through_a_retyped_key_a_new_key_and_a_dropped_table(project):
    project.fill("t", "id, uid, name", [("007", "A", "Zebediah"), ("8", "B", "Other")])
    for key, columns in (
        ("id", {"id": "text"}),
        ("id", {"id": "integer"}),
        ("id", {"id": "integer", "uid": "text"}),
        ("uid", {"id": "integer", "uid": "text"}),
    ):
        project.define(t={"key": key, "expects": ["id", "uid", "name"], "columns": columns | {"name": "text"}})
        if project.run(None).outcome == "held":
            project.cli("approve", "shop")
    project.define(
        u={"from": "db.t", "key": "uid", "write": "merge", "columns": {"id": "text", "uid": "text", "name": "text"}}
    )
    project.run("held")
    project.cli("approve", "shop")
    assert "dropped table t is still retained" in project.cli("forget", "shop", "u", "A").output
    project.cli("forget", "shop", "t", "A")
    assert "Zebediah" not in everything_stored(project) and exported(project, "t", 1) == [("8", "Other")]


def test_forget_finds_a_quarantined_record_whose_key_cannot_be_cast(people):
    people.sql("INSERT INTO people VALUES ('x3', 'Zebediah')")
    people.run()
    people.cli("forget", "shop", "people", "x3")
    assert "Zebediah" not in everything_stored(people) and people.json("status")[0]["quarantined"] == 0


def test_forget_reaches_derived_tables(project):
    models = {
        "copies": ("id, name", "changed", {"write": "merge", "columns": PEOPLE["columns"]}),
        "towns": ("town, min(name) AS first", "ref", {"key": "town", "columns": {"town": "text", "first": "text"}}),
        "renamed": ("id AS n, name AS who", "ref", {"key": "n", "columns": {"n": "integer", "who": "text"}}),
    }
    for name, (columns, reader, _) in models.items():
        ending = " GROUP BY town" if name == "towns" else ""
        project.write(f"datasets/shop/{name}.sql", f"SELECT {columns} FROM {{{{ {reader}('people') }}}} AS p{ending}")
    project.define(
        people={"columns": PEOPLE["columns"] | {"town": "text"}},
        **{name: table | {"model": f"{name}.sql"} for name, (_, _, table) in models.items()},
    )
    for rows in ([(1, "Zebediah", "x"), (2, "a", "y")], [(1, "Zebediah II", "x"), (2, "b", "y")], [(2, "b", "y")]):
        project.fill("people", "id, name, town", rows)
        project.run()
    project.cli("forget", "shop", "people", 1)
    assert "Zebediah" not in everything_stored(project)
    assert (exported(project, "copies", 1), exported(project, "towns", 1)) == ([(2, "a")], [("y", "a")])
    assert exported(project, "renamed", 1) == [(2, "a")]
