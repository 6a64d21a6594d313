"""`doctor` notices what was done to production by hand, and `run --full` repairs it."""

import pytest

from pipeline.setup.doctor import doctor
from tests.support.harness import counts, found

COLUMNS = {"id": "integer", "name": "text", "born": "date"}
PEOPLE = [(1, "Ada", "1990-01-02"), (2, "Bo", None), (3, "Cy", "1985-05-06")]


@pytest.fixture
def shop(project):
    project.define(
        settings={"views": {"named": {"sql": "named.sql"}}},
        people={"columns": COLUMNS, "indexes": [["name"]]},
        kept={"from": "db.people", "write": "merge", "columns": COLUMNS, "surrogate": "number"},
        total={"model": "total.sql", "columns": {"id": "integer", "n": "integer"}},
    )
    project.write("datasets/shop/total.sql", "SELECT 1 AS id, count(*) AS n FROM {{ ref('people') }}")
    twice = "SELECT id, name FROM {{ ref('people') }} WHERE id IN (SELECT id FROM {{ ref('people') }}) -- all"
    project.write("datasets/shop/named.sql", twice)
    project.fill("people", "id, name, born", PEOPLE)
    project.run()
    return project


def diagnosis(project):
    """Empty if production is as it was published."""
    said = next(one for one in doctor(project.workspace, ["shop"]) if one.subject == "production")
    return said.message if said.exit_code else ""


def edit(project, *statements):
    for statement in statements:
        project.query(statement + " CASCADE" * (project.database != "sqlite" and "DROP" in statement))


def test_each_kind_of_edit_is_noticed_and_repaired(shop):
    def visible():
        return shop.rows("people"), shop.rows("total"), sorted(shop.query("SELECT * FROM named"))

    published, rows = visible(), shop.json("status")[0]["rows"]
    for statements, faults in [
        (
            ["UPDATE people SET name = 'Al' WHERE id = 1", "UPDATE total SET n = 9"],
            ["people has had rows", "total has had rows"],
        ),
        (
            ["DELETE FROM people WHERE id < 3", "INSERT INTO people (id) VALUES (7)"],
            ["people has 2 rows, where Lockgate published 3"],
        ),
        (["DROP VIEW named", "CREATE VIEW named AS SELECT id, name FROM people WHERE id > 1"], ["named has another"]),
        (["ALTER TABLE people DROP COLUMN born", "ALTER TABLE total ADD x integer"], ["lost the column born", "n x"]),
        (
            [
                *("DROP VIEW named", "DROP TABLE people", "DROP TABLE _history_people", "DROP TABLE total"),
                *("CREATE TABLE total (id text, n real)", "INSERT INTO total VALUES ('1', 5), ('1', 6)"),
            ],
            ["people is gone, and has lost its history", "named is gone", "_version, and has another type in id"],
        ),
    ]:
        edit(shop, *statements)
        said = diagnosis(shop)
        assert all(fault in said for fault in faults), said
        assert set(found(shop.run(full=True))) == {("hand_edit", "warn")}
        assert (visible(), shop.json("status")[0]["rows"], diagnosis(shop)) == (published, rows, "")
    assert "Repaired after edits by hand: people, total." in shop.changelog
    assert found(shop.run("unchanged", full=True)) == []


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_repair_says_what_it_cannot_put_right_and_a_rollback_that_it_brings_the_edits_back(shop):
    shop.fill("people", "id, name, born", PEOPLE[:1])
    shop.run()
    edit(shop, "UPDATE kept SET name = 'wrong'", "DELETE FROM kept WHERE id = 3", "INSERT INTO kept (id) VALUES (8)")
    assert "lockgate run shop --full" in shop.run("unchanged").findings[0].message
    record = shop.run(full=True)
    assert counts(record, "kept") == {"read": 1, "updated": 1, "deleted": 1}
    assert record.findings[0].message.endswith(
        "in part. Left as found, edits included, as the source did not give them: 1 row."
        " A row that was removed stays lost if the source no longer has it."
    )
    assert (shop.query("SELECT name FROM kept ORDER BY id"), diagnosis(shop)) == ([("Ada",), ("wrong",)], "")
    assert "may bring back what was edited by hand" in shop.cli("rollback", "shop", "--to", 2).output
    assert "kept has had rows" in diagnosis(shop)


def test_a_run_with_nothing_new_warns_of_what_was_dropped(shop):
    edit(shop, "DROP VIEW named", "DROP TABLE total")
    assert [finding.message for finding in shop.run("unchanged").findings] == [
        f"{name} was dropped by hand. `lockgate run shop --full` repairs it." for name in ("named", "total")
    ]


def test_a_repair_changes_nothing_before_it_is_published_and_drops_no_values_unasked(shop):
    edit(shop, "ALTER TABLE kept RENAME COLUMN name TO called")
    assert found(shop.run("held", full=True), "hold") == [("hand_edit", "hold")]
    assert shop.value("SELECT min(called) FROM kept") == "Ada"
    shop.cli("diff", "shop")
    edit(shop, "UPDATE kept SET born = NULL")
    assert "edited by hand again" in shop.cli("approve", "shop", code=3).output
    shop.run("held", full=True)
    shop.cli("approve", "shop")
    assert (shop.query("SELECT name, number FROM kept WHERE id = 2"), diagnosis(shop)) == ([("Bo", 2)], "")


def test_a_row_that_was_added_to_an_append_table_goes_to_history_though_the_files_are_archived(project):
    project.define({"type": "file", "path": "in/*.csv"}, log={"write": "append", "columns": {"id": "integer"}})
    project.write("in/1.csv", "id\n1\n")
    project.run()
    (project.root / "in/1.csv").unlink()
    edit(project, "INSERT INTO log (id) VALUES (2)")
    project.run(full=True)
    assert (project.rows("log"), project.query("SELECT id FROM _history_log"), diagnosis(project)) == (
        [(1,)],
        [(2,)],
        "",
    )


def test_a_repair_does_not_give_up_the_rows_of_archived_files_unasked(local):
    local.define({"type": "file", "path": "in/*.csv"}, people={"write": "merge", "columns": {"id": "integer"}})
    local.write("in/1.csv", "id\n1\n2\n")
    local.write("in/2.csv", "id\n3\n")
    local.run()
    (local.root / "in/1.csv").rename(local.root / "archived.csv")
    edit(local, "DROP TABLE people")
    local.write("in/3.csv", "id\n3.0\n")
    assert "`lockgate doctor shop` says what to do" in local.run("error").findings[-1].advice
    assert "people would still lack at least 2 rows" in local.run("held", full=True).findings[-1].message
    (local.root / "archived.csv").rename(local.root / "in/1.csv")
    local.run(full=True)
    assert (local.rows("people"), diagnosis(local)) == ([(1,), (2,), (3,)], "")


def test_values_that_only_sqlite_lets_in_are_repaired(local):
    local.define(people={"key": ["name"], "columns": COLUMNS})
    local.fill("people", "id, name, born", PEOPLE)
    local.run()
    edit(local, "UPDATE people SET born = 'soon', id = 'x'", "INSERT INTO people (id) VALUES (9)")
    local.run(full=True)
    assert local.rows("people") == PEOPLE


def test_lockgates_own_work_and_the_databases_upkeep_raise_no_alarm(shop):
    shop.fill("people", "id, name, born", [*PEOPLE[:2], (4, "Di", "never")])
    shop.run()
    shop.cli("correct", "shop", "people", 1, "--set", "name=Ida")
    shop.cli("forget", "shop", "kept", 3)
    shop.cli("rollback", "shop", "--to", 1)
    edit(shop, "DELETE FROM people WHERE id = 99", "VACUUM")
    shop.back_up()()
    assert diagnosis(shop) == ""
    edit(shop, "UPDATE people SET name = 'after the restore'")
    assert "problem shop production: It was edited by hand." in shop.cli("doctor", code=1).output


@pytest.mark.parametrize("value", ["1.5", "'many'"])
def test_a_value_of_another_type_stops_an_export_and_is_not_cut_to_fit(local, value):
    local.define(t={"columns": {"id": "integer", "n": "integer"}})
    local.fill("t", "id, n", [(1, 1)])
    local.run()
    local.query(f"UPDATE t SET n = {value}")
    for *table, file in (("t", "t.csv"), ("copy.db",)):
        said = local.cli("export", "shop", *table, "-o", local.root / file, code=1).output
        assert "t has a value that is not of its column's type" in said and not (local.root / file).exists()
