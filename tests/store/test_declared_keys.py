"""Tools see the joins that the gate guarantees, and only while they are true."""

import sqlite3

import pytest
import sqlalchemy

from tests.stored.loading import load_dump
from tests.support.harness import found

TOWNS = {"columns": {"id": "integer", "name": "text"}}


def define(project, references="towns.id", settings=None, towns=None, **people):
    town = {"type": "integer"} | ({"references": references} if references else {})
    columns = {"id": "integer", "town": town} | people.pop("more", {})
    settings = {"checks": {"deletion_limit": "off", "contract_change": "off"} | (settings or {})}
    people = {"expects": ["id", "town", "note"], "columns": columns} | people
    project.define(settings=settings, towns=TOWNS | (towns or {}), people=people)


def fill(project, towns=(1, 2), people=((1, 1), (2, None))):
    project.fill("towns", "id, name", [(town, "a") for town in towns])
    project.fill("people", "id, town, note", [(*person, "7") for person in people])


def declared(project, table="people"):
    """As SQLAlchemy reflects them."""
    assert project.query("PRAGMA foreign_key_check") == [] and project.value("PRAGMA integrity_check") == "ok"
    engine = sqlalchemy.create_engine(f"sqlite:///{project.root}/prod/shop.db", poolclass=sqlalchemy.NullPool)
    keys = sqlalchemy.inspect(engine).get_foreign_keys(table)
    return sorted((key["constrained_columns"], key["referred_table"], key["referred_columns"]) for key in keys)


TO_TOWNS = [(["town"], "towns", ["id"])]


def test_references_of_every_kind_are_foreign_keys(local):
    local.fill("stores", "land, no, boss", [("de", 1, 1)])
    local.fill("staff", "id, no, land, boss", [(1, 1, "de", None), (2, 1, "de", 1)])
    local.write("datasets/shop/m.sql", "SELECT id, number AS member FROM {{ ref('staff') }}")
    boss = {"type": "integer", "references": "staff.id"}
    local.define(
        stores={"key": ["land", "no"], "columns": {"land": "text", "no": "integer", "boss": boss}},
        staff={
            "surrogate": "number",
            "references": [{"columns": ["no", "land"], "to": "stores"}],
            "columns": {"id": "integer", "no": "integer", "land": "text", "boss": boss},
        },
        badges={
            "model": "m.sql",
            "write": "append",
            "columns": {"id": "integer", "member": {"type": "integer", "references": "staff.number"}},
        },
    )
    local.run()
    assert declared(local, "stores") == [(["boss"], "staff", ["id"])]
    assert declared(local, "staff") == [(["boss"], "staff", ["id"]), (["no", "land"], "stores", ["no", "land"])]
    assert declared(local, "badges") == [(["member"], "staff", ["number"])]
    assert declared(local, "_history_staff") == []


@pytest.mark.parametrize(
    "lowered", [{"references": {"to": "towns.id", "severity": "warn"}}, {"settings": {"reference": "off"}}]
)
def test_a_reference_whose_check_is_lowered_is_none_and_that_makes_no_version(local, lowered):
    define(local)
    fill(local)
    local.run()
    define(local, **lowered)
    local.run("unchanged")
    assert declared(local) == []
    define(local)
    local.run("unchanged")
    assert declared(local) == TO_TOWNS
    define(local, **lowered)
    fill(local, people=[(1, 9)])
    local.run()
    assert declared(local) == []


def test_a_reference_added_later_waits_for_its_old_orphans_and_a_rollback_withdraws_it(local):
    define(local, None, write="merge")
    fill(local, people=[(1, 1), (2, 3)])
    local.run()
    define(local, write="merge")
    fill(local, people=[(1, 1)])
    local.run()
    assert declared(local) == []
    fill(local, people=[(2, 2)])
    local.run()
    assert declared(local) == TO_TOWNS
    local.cli("rollback", "shop", "--to", 1)
    assert declared(local) == []
    local.cli("rollback", "shop", "--to", 3)
    assert declared(local) == TO_TOWNS
    define(local, None, settings={"after_rollback": "off"}, write="merge")
    local.run()
    assert declared(local) == []


def test_a_rollback_to_the_child_of_a_forgotten_parent_withdraws_it(local):
    define(local)
    fill(local, people=[(1, 2)])
    local.run()
    fill(local, towns=[1], people=[(1, 1)])
    local.run()
    local.cli("forget", "shop", "towns", 2)
    assert declared(local) == TO_TOWNS
    local.cli("rollback", "shop", "--to", 1)
    assert declared(local) == []


def test_a_foreign_key_outlasts_columns_that_are_added_retyped_and_dropped(local):
    fill(local)
    for more in ({}, {"note": "text"}, {"note": "integer"}, {}):
        define(local, more=more)
        local.run()
        assert declared(local) == TO_TOWNS


def test_format_1_gets_its_foreign_keys_and_keeps_analysts_objects_and_its_version(local):
    load_dump(local, 1)
    local.query("CREATE INDEX mine ON visits (person, at)")
    local.query("CREATE TRIGGER told AFTER INSERT ON visits BEGIN SELECT 1; END")
    local.query("CREATE VIEW seen AS SELECT person FROM visits")
    with local.connect() as analyst:
        analyst.execute("SELECT * FROM seen").fetchall()
        assert local.json("status", code=None)[0]["version"] == 3
        assert analyst.execute("SELECT count(*) FROM pragma_foreign_key_list('visits'), seen").fetchone() == (3,)
    assert declared(local, "visits") == [(["person"], "people", ["id"])]
    assert local.value("SELECT count(*) FROM sqlite_master WHERE name IN ('mine', 'told', 'seen')") == 3
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        local.query("DELETE FROM visits")


def test_an_analysts_foreign_key_is_never_broken_in_silence(project):
    define(project)
    fill(project)
    project.run()
    project.query("CREATE TABLE notes (town bigint REFERENCES towns DEFERRABLE INITIALLY DEFERRED)")
    project.query("INSERT INTO notes VALUES (2)")
    define(project, None, towns={"key": ["id", "name"]})
    assert "the foreign key of notes" in project.run("blocked").findings[0].message
    define(project)
    fill(project, towns=[1])
    if project.database == "sqlite":
        assert found(project.run()) == [("analysts_rows", "warn")] and "notes, has 1 row" in project.log
        project.cli("rollback", "shop", "--to", 1)
        assert "notes, has 1 row" in project.cli("rollback", "shop", "--to", 2).output
    else:
        assert "shop.notes, through its foreign key notes_town_fkey" in project.run("blocked").findings[-1].message
        assert project.value("SELECT col_description('people'::regclass, 2)") == "Refers to towns.id."
    assert project.query("SELECT * FROM notes") == [(2,)]


def test_a_run_says_once_that_older_orphans_keep_a_reference_from_being_declared(project):
    project.fill("t", "id, parent", [(1, 2)])
    for parent in ("integer", {"type": "integer", "references": "t.id"}):
        project.define(t={"write": "merge", "columns": {"id": "integer", "parent": parent}})
        record = project.run()
        project.fill("t", "id, parent", [(3, None)])
    assert [(finding.check, finding.severity) for finding in record.findings] == [("older_orphans", "warn")]
    project.fill("t", "id, parent", [(4, 3)])
    assert project.run().findings == []
