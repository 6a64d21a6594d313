"""`history()` in views, models and tests, and `retain` for one table."""

import json
from datetime import timedelta

import pytest

from pipeline.store import production, retention
from pipeline.testing import run_table
from pipeline.values import utc_now
from tests.support.harness import found

COLUMNS = {"id": "integer", "name": "text"}
MODEL = {"columns": COLUMNS | {"version": "integer", "valid_from": "timestamp", "valid_to": "timestamp"}}
QUERY = "SELECT id, name, _version AS version, valid_from, valid_to FROM {{ history('people') }}"


def define(project, people=(), model=(), **settings):
    """The same query as a model and as a view, which hides the table's name behind its own WITH."""
    project.write("datasets/shop/model.sql", QUERY)
    project.write("datasets/shop/view.sql", f"WITH people AS ({QUERY}) SELECT * FROM people")
    project.define(
        settings={"views": {"seen": "view.sql"}, "checks": {"after_rollback": "off", "contract_change": "off"}}
        | settings,
        people={"columns": COLUMNS, **dict(people)},
        built={"model": "model.sql", "key": ["id", "version"], **MODEL, **dict(model)},
    )


def day(number):
    return number and f"2025-03-{number:02}T00:00:00Z"


def load(project, number, *rows, expect="promoted"):
    project.fill("people", "id, name", rows)
    return project.run(expect, now=day(number))


def exported(project, name, *options):
    project.cli("export", "shop", name, *options, "-o", project.root / "out.jsonl")
    rows = [tuple(json.loads(line).values()) for line in project.read("out.jsonl").splitlines()]
    return sorted(rows, key=lambda row: (row[0], row[2:3]))


def versions(project):
    """Which the model, built before the promotion, must have just as the view does after it."""
    rows = exported(project, "seen")
    assert rows == exported(project, "built")
    return rows


def dated(*rows):
    return [(key, name, version, day(start), day(end)) for key, name, version, start, end in rows]


def test_each_version_of_a_row_has_its_times_through_deletions_corrections_and_rollbacks(project):
    define(project, model={"per": "id"})
    load(project, 1, (1, "Ann"), (2, "Bo"))
    load(project, 2, (1, "Anna"))
    load(project, 2, (1, "Anne"))
    load(project, 4, (1, "Anne"), (2, "Bo"))
    ann = [(1, "Ann", 1, 1, 2), (1, "Anna", 2, 2, 2), (1, "Anne", 3, 2, None)]
    assert versions(project) == dated(*ann, (2, "Bo", 1, 1, 2), (2, "Bo", 4, 4, None))
    assert exported(project, "seen", "--as-of", "2025-03-03") == dated(*ann, (2, "Bo", 1, 1, 2))
    project.run("unchanged", now=day(5), full=True)

    project.cli("correct", "shop", "people", "2", "--set", "name=Bob", "--note", "By phone.")
    assert [row[1] for row in versions(project)][3:] == ["Bo", "Bo", "Bob"]
    project.cli("rollback", "shop", "--to", 4)
    project.run()
    assert [(row[1], row[4] is None) for row in versions(project)][-2:] == [("Bob", False), ("Bo", True)]
    project.run("unchanged")


def test_a_version_that_is_approved_later_is_listed_under_the_time_that_the_model_has(project, monkeypatch):
    define(project, approval="always")
    project.fill("people", "id, name", [(1, "Ann")])
    started, held = utc_now() - timedelta(days=3), []
    for hours in (0, 1):
        monkeypatch.setattr("pipeline.run.options.utc_now", lambda hours=hours: started + timedelta(hours=hours))
        held.append(project.run("held"))
    assert held[0].holds == held[1].holds
    monkeypatch.undo()
    project.cli("approve", "shop", held[0].run, "--note", "Seen.")
    assert versions(project) == [(1, "Ann", 1, f"{started:%FT%TZ}", None)]


def test_history_goes_on_when_columns_are_added_dropped_or_retyped(project):
    project.fill("people", "id, name, age", [(1, "7", 3), (2, "x", 4)])
    define(project, {"columns": COLUMNS | {"age": "integer"}})
    project.run(now=day(1))
    define(project)
    load(project, 2, (1, "7"), (2, "8"))
    assert versions(project) == dated((1, "7", 1, 1, 2), (1, "7", 2, 2, None), (2, "x", 1, 1, 2), (2, "8", 2, 2, None))

    project.fill("people", "id, name, town", [(1, "7", "Ulm"), (2, "8", None)])
    define(project, {"columns": COLUMNS | {"name": "integer", "town": "text"}})
    held = project.run("held", now=day(3))
    assert [finding.message for finding in held.findings] == [
        "history() cannot give 1 earlier value of name as integer."
    ]
    project.cli("approve", "shop", held.run, "--note", "It was no number.")
    assert [row[1:3] for row in exported(project, "seen")] == [(7, 1), (7, 2), (7, 3), (None, 1), (8, 2), (8, 3)]
    assert [row[1] for row in exported(project, "built")] == ["7", "7", "7", None, "8", "8"]
    assert exported(project, "seen", "--as-of", 1) == dated((1, "7", 1, 1, None), (2, "x", 1, 1, None))
    assert "seen" in project.json("export", "shop", "-o", project.root / "copy.db", "--as-of", 1)["tables"]
    project.run("unchanged")


RETYPED = [
    ("date", "text", "2025-03-01"),
    ("date", "local_timestamp", "2025-03-01"),
    ("timestamp", "text", "2025-03-01T05:00:00.500000Z"),
    ("local_timestamp", "text", "2025-03-01T06:00:00"),
    ("decimal", "text", "150"),
    ("decimal", "text", "-1.5"),
    ("boolean", "text", "false"),
    ("integer", "boolean", "1"),
    ("text", "boolean", "Yes"),
    ("text", "decimal", "-12.50"),
    ("text", "float", "0.125"),
    ("text", "date", "2024-02-29"),
]


def test_an_earlier_value_is_retyped_as_the_run_retypes_it(project):
    names = [f"c{number}" for number in range(len(RETYPED))]
    project.write("datasets/shop/view.sql", f"SELECT {', '.join(names)} FROM {{{{ history('t') }}}}")
    project.fill("t", ", ".join(["id", *names]), [(1, *(value for _, _, value in RETYPED))])
    for side in (0, 1):
        columns = {name: change[side] for name, change in zip(names, RETYPED, strict=True)}
        settings = {"views": {"seen": "view.sql"}, "checks": {"contract_change": "off"}}
        project.define(settings=settings, t={"columns": {"id": "integer"} | columns})
        project.run()
    before_and_after = project.query("SELECT * FROM seen")
    assert len(before_and_after) == 2 and len(set(before_and_after)) == 1


def test_history_begins_again_under_another_key(local):
    define(local)
    load(local, 1, (1, "Ann"))
    load(local, 2, (1, "Anna"))
    define(local, {"key": ["name"]})
    load(local, 3, (1, "Anna"))
    assert versions(local) == dated((1, "Anna", 3, 3, None))
    assert exported(local, "seen", "--as-of", 2) == dated((1, "Ann", 1, 1, 2), (1, "Anna", 2, 2, None))


def test_pruning_leaves_the_times_of_what_is_kept_and_changes_no_view(project):
    project.fill("people", "id, name, age", [(1, "v1", 3), (2, "Bo", 4)])
    define(project, {"columns": COLUMNS | {"age": "integer"}})
    project.run(now=day(1))
    define(project, {"retain": {"versions": 2}})
    for number in range(2, 6):
        load(project, number, (1, f"v{number}"), (2, "Bo"))
    assert exported(project, "seen") == dated((1, "v4", 4, 4, 5), (1, "v5", 5, 5, None), (2, "Bo", 2, 2, None))
    project.run("unchanged")
    refusal = project.cli("export", "shop", "seen", "--as-of", "2025-03-03", "-o", "x.csv", code=2).output
    assert "Version 3 of people is no longer retained. The oldest is 4, from 2025-03-04 00:00:00 UTC." in refusal


@pytest.mark.parametrize("table", [{"key": []}, {"write": "append"}], ids=["keyless", "append"])
def test_any_kind_of_table_has_a_history_that_a_test_can_read(project, table):
    define(project, table)
    project.write("datasets/shop/tests/new.sql", "SELECT id FROM {{ history('people') }} WHERE name = 'Bad'")
    load(project, 1, (1, "Ann"))
    assert found(load(project, 2, (1, "Ann"), (2, "Bad"), expect="blocked"), "block") == [("sql_test", "block")]
    load(project, 3, (1, "Ann"), (2, "Bo"))
    assert versions(project) == dated((1, "Ann", 1, 1, None), (2, "Bo", 2, 3, None))


@pytest.mark.parametrize("write", ["mirror", "merge"])
def test_a_model_on_history_inherits_sensitive_marks_and_loses_a_forgotten_record(project, write):
    people = {"write": write, "columns": COLUMNS | {"name": {"type": "text", "sensitive": True}}}
    define(project, people, {"write": write})
    load(project, 1, (1, "Ann Early"), (2, "Bo"))
    load(project, 2, (1, "Ann Later"), (2, "Bob"))
    if write == "mirror":
        load(project, 3, (2, "Bob"))
    marked = project.query("SELECT column_name FROM _dictionary WHERE table_name = 'built' AND sensitive")
    assert marked == [("name",)]
    project.cli("forget", "shop", "people", 1, "--note", "Asked.")
    assert versions(project) == dated((2, "Bo", 1, 1, 2), (2, "Bob", 2, 2, None))
    assert project.query("SELECT id FROM _history_built") == [(2,)]


def test_mistakes_are_told_with_their_line(local):
    define(local, {"columns": COLUMNS | {"Valid_From": "date"}})
    said = local.cli("run", code=2).output
    assert "view.sql, line 1: history() adds a column valid_from, and people has one of its own." in said
    define(local)
    local.write("datasets/shop/model.sql", "SELECT *\nFROM {{ history('seen') }}")
    assert "model.sql, line 2: seen has no history." in local.cli("run", code=2).output
    define(local, {"retain": "30d"})
    assert "tables.people.retain: write forever, or limits such as" in local.cli("run", code=2).output


def test_dry_runs_doctor_adopt_and_unit_tests_know_history(project):
    define(project, model={"columns": None})
    project.fill("people", "id, name", [(1, "Ann")])
    project.cli("adopt", "shop", "--yes")
    assert "valid_to: timestamp" in project.read("datasets/shop/dataset.yml")
    project.cli("doctor")
    load(project, 1, (1, "Ann"))
    project.fill("people", "id, name", [(1, "Anna")])
    assert "built: 2 read; 1 added, 1 updated" in project.cli("run", "--dry-run").output
    given = {"people": [{"id": 1, "name": "Ann"}]}
    for name in ("seen", "built"):
        (row,) = run_table("shop", name, given=given, workspace=project.root, database=project.database).published
        assert row["valid_from"] and (row["name"], row["valid_to"]) == ("Ann", None)


def test_a_table_keeps_its_history_as_long_as_it_says_and_no_setting_brings_any_back(project, monkeypatch):
    def run_on(days, slow, fast):
        for module in (retention, production):
            monkeypatch.setattr(module, "utc_now", lambda: utc_now() + timedelta(days=days))
        project.define(slow={"columns": COLUMNS, "retain": slow}, fast={"columns": COLUMNS, "retain": fast})
        for table in ("slow", "fast"):
            project.fill(table, "id, name", [(1, f"day {days}")])
        project.run()

    for days in (0, 1, 200, 201):
        run_on(days, "forever", None)
    run_on(202, {"age": "300d"}, "forever")
    assert exported(project, "slow", "--as-of", 1) == [(1, "day 0")]
    assert project.json("diff", "shop", "--from", 1, "--to", 5, "--table", "slow")["tables"]["slow"]
    for refused in (
        ["export", "shop", "fast", "--as-of", 1, "-o", "x.csv"],
        ["diff", "shop", "--from", 1, "--to", 5],
        ["rollback", "shop", "--to", 1],
    ):
        assert "Version 1 of fast is no longer retained" in project.cli(*refused, code=2).output
    run_on(400, {"age": "300d"}, "forever")
    assert project.query("SELECT min(_version) FROM _history_slow") == [(2,)]
