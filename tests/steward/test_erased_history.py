"""`forget` reaches earlier versions, earlier contracts and staging."""

from tests.conftest import PEOPLE
from tests.steward.test_history import everything_stored, exported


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
