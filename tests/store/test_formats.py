"""What an earlier Lockgate stored opens whole, whichever command comes first."""

import json
import shutil

import pytest

from pipeline import store
from pipeline.places import Place
from pipeline.run import sealing
from pipeline.store.formats import current_format
from pipeline.store.ownership import INVENTORY
from tests.conftest import PEOPLE
from tests.stored.freeze import DUMPS, define
from tests.stored.loading import back_to_format_1, load_dump
from tests.support.console import serving
from tests.support.exports import exported
from tests.support.harness import Project, counts, found


@pytest.fixture
def old(project):
    load_dump(project, 1)
    return project


def stored_format(project):
    return int(project.value("SELECT value FROM _state WHERE name = 'format'"))


@pytest.mark.parametrize("number", range(1, current_format() + 1))
def test_what_each_format_stored_opens_whole(project, number):
    load_dump(project, number)
    record = project.run(now="2025-01-05T00:00Z")
    assert (record.run, record.version, record.findings, record.tables["people"].changed) == (5, 4, [], 0)
    assert project.rows("visits") == [(day, f"2025-01-0{day}T00:00:00Z", 1) for day in range(1, 6)]
    assert project.reasons() == ["name is missing"] and "No notes." in project.changelog
    assert len(project.json("log")) == 5
    project.cli("export", "shop", "people", "--as-of", 1, "-o", project.root / "old.jsonl")
    assert json.loads(project.read("old.jsonl")) == {"id": 1, "name": "first", "note": "kept"}
    project.cli("rollback", "shop", "--to", 1)
    assert project.rows("people") == [(1, "first")]


@pytest.mark.parametrize(
    ("command", "words"), [(["status", "--json"], '"version": 3'), (["log"], "promoted"), (["doctor"], "at version 3")]
)
def test_a_command_that_only_reads_may_come_first(old, command, words):
    assert words in old.cli(*command, code=None).output
    assert stored_format(old) == current_format()


def test_an_export_may_come_first(old):
    assert old.json("export", "shop", "people", "--as-of", 1, "-o", old.root / "old.csv")["rows"] == 1
    with exported(old, "--as-of", 1) as copy:
        assert copy.all("people") == [(1, "first", "kept")]


def test_the_console_may_come_first(local):
    load_dump(local, 1)
    with serving(local.root) as console:
        assert "shop" in console.get("/")
    assert stored_format(local) == current_format()


def test_the_migration_records_what_format_1_made_and_nothing_else(old):
    with store.reading_changelog(old.workspace, "shop") as db:
        made = {row for row in db.names_in_production() if not row[1].endswith("_pkey") and "auto" not in row[1]}
    old.query("CREATE TABLE _payroll (n integer)")
    old.query("CREATE INDEX _index_mine ON people (name)")
    if old.database != "sqlite":
        old.query("CREATE TABLE shop_staging.r4_budget (n integer)")
    assert found(old.run(now="2025-01-05T00:00Z")) == []
    recorded = set(old.query(f"SELECT kind, name FROM {INVENTORY}"))
    assert made <= recorded and not {"_payroll", "_index_mine"} & {name for _, name in recorded}
    assert old.database == "sqlite" or old.query("SELECT * FROM shop_staging.r4_budget") == []


def test_production_is_migrated_without_its_journal(old):
    if old.database == "sqlite":
        shutil.rmtree(old.root / "staging/shop")
    else:
        old.query("DROP SCHEMA shop_staging CASCADE")
    assert old.json("status", code=None)[0]["version"] == 3
    assert old.run().version == 4


def test_a_restored_production_is_migrated_beside_a_newer_journal(people):
    back_to_format_1(people)
    assert people.run("unchanged").run == 2 and stored_format(people) == current_format()


def test_an_older_journal_is_migrated_beside_a_newer_production(old):
    if old.database == "sqlite":
        (old.root / "prod/shop.db").unlink()
    else:
        old.query("DROP SCHEMA shop CASCADE")
    assert old.run().run == 5 and len(old.json("log")) == 5


def test_the_changelog_has_a_dataset_that_is_not_yet_migrated(old):
    old.dataset = "other"
    old.define(people=PEOPLE | {"expects": ["id", "name", "note"]})
    assert "changelog" not in dict(found(old.run()))
    old.dataset = "shop"
    assert "## shop, version 3" in old.changelog and stored_format(old) == 1


def test_a_reader_is_told_what_to_do_while_an_older_lockgate_holds_the_lock(old, monkeypatch):
    monkeypatch.setattr(store, "_MIGRATION_WAIT_SECONDS", 0)
    with store._open(old.workspace, "shop", write=True, wait=0):
        assert "Stop any older Lockgate" in " ".join(old.cli("log", code=1).output.split())
    assert stored_format(old) == 1


def test_on_postgres_a_reader_cannot_migrate_and_an_administrator_does_it_for_the_owner(tmp_path, postgres):
    owner, analyst, administrator = (
        Project(tmp_path / role, postgres.replace("pipeline:", f"{role}:"))
        for role in ("pipeline", "analyst", "postgres")
    )
    owner.define(people=PEOPLE)
    owner.fill("people", "id, name", [(1, "a")])
    owner.configure(readers="analyst")
    owner.run()
    back_to_format_1(owner)
    define(analyst)
    define(administrator)
    export = ["export", "shop", "people", "-o", tmp_path / "people.csv"]
    assert "as the user who does its runs" in " ".join(analyst.cli(*export, code=1).output.split())
    administrator.cli("log")
    assert analyst.json(*export)["rows"] == 1
    assert analyst.value(f"SELECT count(*) FROM {INVENTORY}") > 0
    owner.sql("INSERT INTO people VALUES (2, 'b')")
    owner.run()


def test_a_drop_folder_of_format_1_keeps_its_files_apart_and_can_be_rolled_back(local):
    """It loaded three files, one a version, and was then rolled back to the second."""
    with local.connect() as production:
        production.executescript((DUMPS / "1-folder.sql").read_text())
    table = {"write": "merge", "key": [], "columns": {"v": "integer"}}
    local.define({"type": "file", "path": "in/*.csv"}, {"retain": {"age": "5200w"}}, t=table)
    for name, lines in (("a", "1\n1\nnone\n"), ("b", "2\n3\n4\n"), ("c", "5\n")):
        local.write(f"in/{name}.csv", f"v\n{lines}")
    assert counts(local.run("held"), "t") == {"read": 1, "inserted": 1}
    local.cli("reject", "shop")
    local.cli("rollback", "shop", "--to", 3)
    assert counts(local.stage(None, full=True), "t") == {"read": 7, "unchanged": 6, "quarantined": 1}
    local.write("in/b.csv", "v\n2\n3\n6\n")
    assert counts(local.run("held"), "t") == {"read": 3, "inserted": 1, "unchanged": 2, "deleted": 1}


def test_a_run_that_was_held_under_format_1_can_still_be_approved(people, monkeypatch):
    """Its fingerprint was made of fewer settings, as if the definitions had changed since."""
    monkeypatch.setattr(sealing, "current_format", lambda: 1)
    monkeypatch.setattr(sealing, "fingerprint_of", lambda dataset: "of format 1")
    people.sql("DELETE FROM people WHERE id > 50")
    people.run("held")
    monkeypatch.undo()
    back_to_format_1(people)
    people.cli("approve", "shop", 2)
    assert len(people.rows("people")) == 50 and people.run("unchanged").version == 2


def test_an_old_entry_of_a_file_named_jsonl_may_have_been_read_as_csv(old):
    old.query("UPDATE _quarantine SET place = 'people.JSONL, line 3'")
    (entry,) = old.json("quarantine", "shop")["rows"]
    assert not Place.from_stored(entry["place"]).has_named_fields


def test_a_late_mark_covers_a_merge_model_whose_earlier_sql_format_1_did_not_note(local):
    def define(mail):
        model = {"model": "m.sql", "write": "merge", "key": ["label"], "columns": {"label": "text"}}
        local.define(people={"columns": {"id": "integer", "mail": mail, "town": "text"}}, m=model)

    local.fill("people", "id, mail, town", [(1, "a@zq7", "Ulm")])
    for column in ("mail", "town"):
        local.write("datasets/shop/m.sql", f"SELECT {column} AS label FROM {{{{ ref('people') }}}}")
        define("text")
        local.run()
    unknown = "'$.tables.m.sql', '$.tables.m.has_older_rows'"
    local.query(f"UPDATE _state SET value = json_remove(value, {unknown}) WHERE name = 'state'")
    local.query(f"UPDATE _progress SET progress = json_remove(progress, {unknown})")
    define({"type": "text", "sensitive": True})
    for outcome in ("promoted", "unchanged"):
        with exported(local) as copy:
            assert copy.report["left_out"]["m"] == ["label"] and b"zq7" not in copy.content
        local.run(outcome)
    assert ("a@zq7",) in local.rows("m")
