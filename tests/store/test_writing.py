"""Merge and mirror, history, and what counts as nothing new."""

import sqlite3
from contextlib import closing

import pytest

from tests.conftest import PEOPLE
from tests.support.harness import counts, found


def test_mirror_inserts_updates_and_deletes(people):
    people.sql(
        "UPDATE people SET name = 'new' WHERE id = 1; DELETE FROM people WHERE id = 2;"
        "INSERT INTO people VALUES (101, 'late')"
    )
    record = people.run()
    assert counts(record, "people") == {"read": 100, "inserted": 1, "updated": 1, "unchanged": 98, "deleted": 1}
    assert people.query("SELECT id, name FROM people WHERE _version = 2 ORDER BY id") == [(1, "new"), (101, "late")]
    assert people.query("SELECT id, name, _version, _until FROM _history_people ORDER BY id") == [
        (1, "person 1", 1, 2),
        (2, "person 2", 1, 2),
    ]
    assert people.query("SELECT version, inserted, updated, deleted FROM _changes ORDER BY 1") == [
        (1, 100, 0, 0),
        (2, 1, 1, 1),
    ]


def test_merge_never_deletes(people):
    people.define(people=PEOPLE | {"write": "merge"})
    people.sql("DELETE FROM people WHERE id > 1; UPDATE people SET name = 'only'")
    record = people.run("held")
    assert (found(record), counts(record, "people")) == ([("volume", "hold")], {"read": 1, "updated": 1})
    people.cli("approve", "shop")
    assert len(people.rows("people")) == 100


def test_an_unchanged_run_makes_no_version_and_no_entry(people):
    changelog = people.changelog
    assert counts(people.run("unchanged"), "people") == {}
    people.sql("UPDATE people SET name = 'x' WHERE id = 1; UPDATE people SET name = 'person 1' WHERE id = 1")
    assert counts(people.run("unchanged"), "people") == {"read": 100, "unchanged": 100}
    assert counts(people.run("unchanged"), "people") == {}
    assert (people.changelog, people.value("SELECT count(*) FROM _versions")) == (changelog, 1)


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_commit_that_is_still_in_the_sources_wal_file_is_noticed(people):
    with closing(sqlite3.connect(people.source, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        people.run("unchanged")
        before = people.source.stat().st_mtime_ns
        writer.execute("UPDATE people SET name = 'in the wal' WHERE id = 1")
        assert people.source.stat().st_mtime_ns == before
        assert counts(people.run(), "people")["updated"] == 1


@pytest.mark.parametrize("database", ["sqlite"])
def test_all_tables_are_read_from_one_snapshot(project):
    project.define(a={"columns": {"id": "integer"}}, b={"columns": {"id": "integer"}})
    project.sql(
        "PRAGMA journal_mode = WAL; CREATE TABLE a (id); CREATE TABLE b (id);"
        "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)"
    )

    def write_between_tables(activity):
        if activity == "a: 1 records read":
            project.sql("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)")

    project.run(progress=write_between_tables)
    assert project.rows("a") == project.rows("b") == [(1,)]
    project.run()
    assert project.rows("a") == project.rows("b") == [(1,), (2,)]


@pytest.mark.parametrize("database", ["sqlite"])
def test_the_source_is_left_untouched(people):
    before = people.source.read_bytes()
    people.run("unchanged", full=True)
    assert people.source.read_bytes() == before


def test_staging_alone_publishes_nothing(people):
    before = people.contents()
    people.sql("UPDATE people SET name = 'new' WHERE id = 1")
    people.stage()
    assert people.contents() == before
    assert people.promote().version == 2
    assert people.promote("unchanged").version == 2


@pytest.mark.parametrize("database", ["sqlite"])
def test_every_sets_the_least_time_between_pulls(project):
    project.define({"every": "1h"}, people=PEOPLE)
    project.fill("people", "id, name", [(1, "a")])
    project.run(now="2025-01-01T10:00Z")
    project.fill("people", "id, name", [(1, "b")])
    project.run("unchanged", now="2025-01-01T10:59Z")
    project.run(now="2025-01-01T11:00Z")


@pytest.mark.parametrize("database", ["sqlite"])
def test_edited_cleaning_code_reprocesses_an_unchanged_source(people):
    people.define(people=PEOPLE | {"expects": ["id", "name"], "clean": "clean.people"})
    people.write("datasets/shop/helpers.py", "def tidy(names): return names")
    people.write(
        "datasets/shop/clean.py", "from .helpers import tidy\ndef people(f): return f.assign(name=tidy(f['name']))"
    )
    people.run("unchanged")
    people.write("datasets/shop/helpers.py", "def tidy(names): return names.str.upper()")
    assert counts(people.run(), "people") == {"read": 100, "updated": 100}


def test_cleaning_may_drop_and_multiply_rows(project):
    project.write(
        "datasets/shop/clean.py",
        """
        def tags(frame):
            return frame[frame["id"] != "2"].assign(tag=lambda f: f["tags"].str.split(",")).explode("tag")
    """,
    )
    project.define(
        tags={
            "expects": ["id", "tags"],
            "clean": "clean.tags",
            "key": ["id", "tag"],
            "columns": {"id": "integer", "tag": "text"},
        }
    )
    project.fill("tags", "id, tags", [(1, "a,b,a"), (2, "c"), (3, "d,")])
    assert counts(project.run(), "tags") == {"read": 6, "inserted": 3, "duplicate": 1, "filtered": 1, "quarantined": 1}
    assert project.rows("tags") == [(1, "a"), (1, "b"), (3, "d")]


def test_awkward_names_and_values_stay_text(project):
    columns = {"id": "integer", "order": "text", 'a"b': "text", "Größe $1 %s :x": "integer"}
    project.define(things={"columns": columns})
    value = "'); DROP TABLE things; --\n\"\\N\t$1"
    project.fill("things", 'id, "order", "a""b", "Größe $1 %s :x"', [(1, value, "\\.", 3), (2, "x", "y", "bad")])
    project.run()
    assert project.rows("things") == [(1, value, "\\.", 3)]


def test_a_changed_view_is_tried_on_the_candidate_and_makes_a_version(people):
    people.define(settings={"views": {"few": "few.sql", "fewer": "fewer.sql"}}, people=PEOPLE)
    people.write("datasets/shop/fewer.sql", "SELECT id FROM {{ ref('few') }} AS f WHERE id < 3 -- the first two")
    people.write("datasets/shop/few.sql", "SELECT missing FROM {{ ref('people') }} AS p")
    record = people.run("error")
    assert record.exit_code == 2 and "datasets/shop/few.sql" in record.findings[0].message
    people.write("datasets/shop/few.sql", "SELECT id FROM {{ ref('people') }} AS p WHERE id < 10;")
    assert found(people.run()) == []
    assert people.value("SELECT count(*) FROM fewer") == 2
    people.write("datasets/shop/few.sql", "SELECT name, id FROM {{ ref('people') }} AS p WHERE id < 2")
    people.run()
    assert people.value("SELECT count(*) FROM fewer") == 1
    assert "View few is changed." in people.changelog
