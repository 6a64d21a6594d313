"""What promotion refuses, what it keeps, and the format number."""

from contextlib import contextmanager

import pytest

from pipeline import store
from pipeline.store import formats
from tests.conftest import PEOPLE


@pytest.fixture
def staged(people):
    people.sql("UPDATE people SET name = 'new' WHERE id = 1")
    people.stage()
    return people


@contextmanager
def change_set(project):
    with store.connect(project.workspace, "shop", write=True) as db:
        db.open_change_set(2)
        yield db


def assert_refused(project, words):
    before = project.contents()
    assert words in project.promote("blocked").findings[-1].message
    assert project.contents() == before and words in project.log
    project.run()
    assert project.rows("people")[0][:2] == (1, "new")


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE {rows} SET name = 'smuggled'",
        "INSERT INTO {rows} (id, name) VALUES (999, NULL)",
        "DELETE FROM {rows}",
        "ALTER TABLE {rows} RENAME COLUMN name TO other",
        "DROP TABLE {rows}",
        "UPDATE {manifest} SET manifest = replace(manifest, '100', '7')",
    ],
)
def test_promote_refuses_a_change_set_that_was_edited(staged, edit):
    with change_set(staged) as db:
        db.execute(edit.format(rows=db.staged("c_people"), manifest=db.staged("manifest")))
    assert_refused(staged, "altered after it was checked")


def test_reading_a_change_set_does_not_spoil_it(staged):
    with change_set(staged) as db:
        assert db.query(f"SELECT name FROM {db.staged('c_people')}") == [("new",)]
    staged.promote()


def test_promote_refuses_a_change_set_that_is_gone(staged):
    with change_set(staged) as db:
        db.drop_change_set(2)
    assert_refused(staged, "is gone")


def test_promote_refuses_a_stale_change_set(people):
    backup = people.value("SELECT value FROM _state WHERE name = 'state'")
    people.run("unchanged", full=True, now="2030-01-01T00:00Z")
    people.sql("UPDATE people SET name = 'new' WHERE id = 1")
    people.stage()
    people.query(f"UPDATE _state SET value = '{backup}' WHERE name = 'state'")
    assert_refused(people, "Production has changed")


@pytest.mark.parametrize(
    "redefine",
    [
        lambda project: project.define(people=PEOPLE | {"null_markers": ["-"]}),
        lambda project: project.suite("people", ("column_to_exist", {"column": "id"})),
        lambda project: project.write("datasets/shop/clean.py", "LIMIT = 1"),
    ],
    ids=["yaml", "suite", "code"],
)
def test_promote_refuses_a_change_set_checked_under_other_definitions(staged, redefine):
    redefine(staged)
    assert_refused(staged, "definitions have changed")


def test_a_promotion_that_fails_midway_publishes_nothing_and_can_be_repeated(people):
    before = people.contents()
    people.query("CREATE UNIQUE INDEX mine ON people (name)")
    people.sql("DELETE FROM people WHERE id = 1; INSERT INTO people VALUES (101, 'person 2'), (102, NULL)")
    people.run("error")
    assert people.contents() == before and people.value("SELECT count(*) FROM _history_people") == 0
    people.query("DROP INDEX mine")
    assert people.promote().version == 2


def test_analysts_keep_their_views_and_indexes(people):
    people.query("CREATE VIEW mine AS SELECT count(*) AS n FROM people")
    people.query("CREATE INDEX by_name ON people (name)")
    people.sql("DELETE FROM people WHERE id = 1")
    people.run()
    assert people.value("SELECT n FROM mine") == 99
    people.query("DROP INDEX by_name")


def test_a_newer_format_is_refused(people):
    people.query("UPDATE _state SET value = '99' WHERE name = 'format'")
    people.sql("DELETE FROM people WHERE id = 1")
    for command in ("run", "status", "log"):
        assert "is stored in format 99" in people.cli(command, code=1).output
    assert people.value("SELECT count(*) FROM people") == 100


def test_an_older_format_is_migrated_once_and_whole_or_not_at_all(people, monkeypatch):
    def add_table(db):
        db.execute(f"CREATE TABLE {db.published('_new')} (n integer)")

    before, old = people.contents(), formats.current_format()
    steps = [add_table, lambda db: db.execute("no such statement")]
    monkeypatch.setattr(formats, "MIGRATIONS", [*formats.MIGRATIONS, formats.Migration(steps, journal=[])])
    assert "could not be migrated" in people.cli("status", code=1).output
    people.run("error")
    assert people.value("SELECT value FROM _state WHERE name = 'format'") == str(old)
    steps.pop()
    people.run("unchanged")
    people.run("unchanged")
    assert (people.contents(), people.value("SELECT count(*) FROM _new")) == (before, 0)
