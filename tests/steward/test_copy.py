"""`copy` takes a dataset and its past from store to store, whole and exact, or not at all."""

import json
import os
import shutil
import signal
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pytest

from pipeline import api, store
from pipeline.setup.doctor import doctor
from pipeline.steward.copying.table_copy import TableCopy
from pipeline.store.production import Production
from pipeline.store.sqlite import sqlite_database
from tests.stored.loading import load_dump
from tests.support.crashes import PROCESSES
from tests.support.harness import Project, counts, found
from tests.support.postgres_server import PASSWORD

KINDS = {
    "id": "integer",
    "at": "timestamp",
    "note": "text",
    "big": "integer",
    "ratio": "float",
    "price": "decimal",
    "paid": "boolean",
    "day": "date",
    "local": "local_timestamp",
    "extra": "json",
}
ODD = [
    (
        1,
        "0001-01-01T00:00:00Z",
        '\\.\r\n"\t,é😀',
        2**63 - 1,
        5e-324,
        "-0.000000000000001",
        1,
        "9999-12-31",
        None,
        "[1.50]",
    ),
    (
        2,
        "2025-03-01T06:00:00.000001Z",
        "NULL",
        -(2**63),
        0.1 + 0.2,
        "999999999999999",
        0,
        None,
        "1969-12-31 23:59",
        '"x"',
    ),
    (3, "2025-03-01T06:00:00Z", None, None, 1.7e308, None, None, None, None, '{"bb": 1e30, "a": {"é": null}, "c": 1}'),
]
BAD = (4, "2025-03-02T00:00:00Z", "bad", "many", 2.0, "1.5", 1, None, None, '{"b": 1, "aa": 2}')


def use(project, database):
    project.database = database
    project.configure()


def everything(project):
    """Each table that the database has, found without the list by which the copy goes."""
    with store.reading(project.workspace, "shop") as db:
        if project.database == "sqlite":
            sql = "SELECT '{0}.\"' || name || '\"' FROM {0}.sqlite_master WHERE type = 'table'"
            tables = db.query(f"{sql.format('main')} UNION ALL {sql.format('journal')}")
        else:
            tables = db.query(
                "SELECT '\"' || schemaname || '\".\"' || tablename || '\"' FROM pg_tables WHERE schemaname LIKE 'shop%'"
            )
        rows = {name.split('"')[-2]: sorted(db.query(f"SELECT * FROM {name}"), key=repr) for (name,) in tables}
        for name in rows.keys() & {"pulls", "_corrections"}:  # The spelling of their JSON does not count.
            rows[name] = [[json.loads(v) if str(v)[:1] in ("{", "[") else v for v in row] for row in rows[name]]
        state = Production(db).state().model_copy(update={"revision": 0})
        return rows | {"_state": (state, Production(db).contract())}


def is_sound(project):
    return next(one for one in doctor(project.workspace, ["shop"]) if one.subject == "production").result == "ok"


def test_there_and_back_every_table_is_as_it_was_and_runs_go_on_in_both_stores(local, postgres, tmp_path):
    def define(**more):
        local.define(
            settings={
                "views": {"days": {"sql": "days.sql"}},
                "checks": {"contract_change": "warn", "column_added": "off"},
            },
            sales={"key": ["id", "at"], "columns": KINDS | more},
            log={"from": "db.sales", "write": "append", "surrogate": "number", "columns": {"id": "integer"}},
        )

    local.write("datasets/shop/days.sql", "SELECT id, {{ year('at') }} AS year FROM {{ ref('sales') }}")
    define(gone={"type": "text", "from": "note"})
    local.fill("sales", ", ".join(KINDS), [*ODD, BAD, (5, *ODD[2][1:])])
    local.run()
    define()
    local.fill("sales", ", ".join(KINDS), [*ODD, BAD])
    local.run()
    local.cli("forget", "shop", "sales", 5, ODD[2][1])
    local.cli("correct", "shop", "sales", 2, ODD[1][1], "--set", "note=mended")
    with store.connect(local.workspace, "shop", write=True) as db, db.transaction():
        for place in (db.published("_of_a_later_feature"), db.journal("also_later")):
            db.create_plain_table(place, {"name": "text", "at": "timestamp"}, "name")
            db.insert(place, {"name": "kept", "at": "2025-01-01 00:00:00"})
    before, contents = everything(local), local.contents()
    local.query("CREATE VIEW mine AS SELECT id FROM sales")

    said = local.cli("copy", "shop", "--to", postgres).output
    assert "Not copied, as Lockgate did not make them: view mine." in said
    assert "set database in lockgate.yml to that URL" in said and PASSWORD not in said
    use(local, postgres)
    assert local.contents() | {"quarantine": None} == contents | {"quarantine": None}
    assert local.query("SELECT year FROM days ORDER BY id") == [(1,), (2025,), (2025,)]
    api.copy("shop", to=tmp_path / "backup", workspace=local.root)
    assert (found(local.run("unchanged", full=True), "warn"), is_sound(local)) == ([], True)
    local.fill("sales", ", ".join(KINDS), [*ODD, (*BAD[:3], 7, *BAD[4:]), (5, *ODD[2][1:])])
    assert (counts(local.run(), "sales"), local.reasons()) == (
        {"read": 5, "inserted": 1, "unchanged": 3, "filtered": 1},
        [],
    )

    use(local, "sqlite")
    assert "overwrites nothing" in local.cli("copy", "shop", "--from", tmp_path / "backup", code=2).output
    for folder in ("prod", "staging"):
        shutil.rmtree(local.root / folder)
    local.cli("copy", "shop", "--from", tmp_path / "backup")
    after = everything(local)
    assert {name for name in before | after if before.get(name) != after.get(name)} == set()
    local.fill("sales", ", ".join(KINDS), [*ODD, BAD])
    assert (local.run("unchanged", full=True).run, is_sound(local)) == (5, True)


@pytest.mark.parametrize(
    ("database", "kind", "value", "problem"),
    [
        ("postgres", "decimal", "0.12345678901234567891", "does not come back from SQLite as it was"),
        ("postgres", "float", "CAST('NaN' AS float)", "does not come back from SQLite as it was"),
        ("sqlite", "text", "'a' || char(0)", "has a NUL character"),
    ],
    indirect=["database"],
)
def test_a_value_that_the_other_store_cannot_keep_is_refused_by_name(project, postgres, kind, value, problem):
    project.define(
        people={"columns": {"id": "integer"}}, odd={"model": "odd.sql", "columns": {"id": "integer", "v": kind}}
    )
    project.write("datasets/shop/odd.sql", f"SELECT id, {value} AS v FROM {{{{ ref('people') }}}}")
    project.fill("people", "id", [(1,)])
    project.run()
    other = postgres if project.database == "sqlite" else "sqlite"
    said = project.cli("copy", "shop", "--to", other, code=3).output
    assert f"A value in odd.v {problem}" in said and ("`pg_dump --schema=shop " in said) == (other == "sqlite")
    use(project, other)
    assert project.contents()["version"] == 0


def test_a_view_that_sqlite_would_answer_wrongly_is_not_taken_there(tmp_path, postgres):
    shop = Project(tmp_path / "shop", postgres)
    shop.write("datasets/shop/days.sql", "SELECT last - first AS days FROM {{ ref('t') }}")
    columns = {"id": "integer", "first": "date", "last": "date"}
    shop.define(settings={"views": {"days": "days.sql"}}, t={"columns": columns})
    shop.fill("t", "id, first, last", [(1, "2025-01-01", "2025-01-31")])
    shop.run()
    said = shop.cli("copy", "shop", "--to", "sqlite").output
    assert "The view days is left for the next run" in said and "only the year" in said


def test_a_copy_within_sqlite_is_compared_too(local, tmp_path):
    local.define(prices={"columns": {"id": "integer", "price": "decimal"}})
    local.fill("prices", "id, price", [(1, "1")])
    local.run()
    with local.connect() as production:  # As format 1 kept a whole number that no float holds.
        production.executescript(
            "ALTER TABLE prices DROP price; ALTER TABLE prices ADD price DECIMAL;"
            " UPDATE prices SET price = 9007199254740993"
        )
    said = local.cli("copy", "shop", "--to", tmp_path / "backup", code=3).output
    assert "A value in prices.price does not come back" in said and "VACUUM INTO" in said


def test_a_held_file_waits_in_the_copy_and_is_held_again(project, server, tmp_path):
    columns = {"id": "integer"}
    project.define({"type": "file", "path": "in/*.csv"}, people={"write": "merge", "columns": columns})
    project.write("in/1.csv", "id\n1\n")
    project.run()
    project.write("in/2.csv", "id\nx\n")
    project.run("held")
    shutil.rmtree(project.root / "in")
    (project.root / "in").mkdir()
    with server.database() as url:
        project.configure(readers="analyst")
        copied = api.copy("shop", to=url, workspace=project.root)
        assert (copied.saved_files, copied.notes[0][:15]) == (1, "Run 2 was held,")
        assert "overwrites nothing" in project.cli("copy", "shop", "--to", url, code=2).output
        project.database = url.replace("pipeline:", "analyst:")
        assert project.query("SELECT id FROM people") == [(1,)]
        use(project, url)
        assert project.json("status", code=4)[0]["condition"] == "due"
        project.cli("approve", "shop", code=2)
        assert counts(project.run("held"), "people") == {"read": 1, "quarantined": 1}


def test_runs_that_came_too_early_are_in_the_way_only_if_something_would_be_lost(project, tmp_path):
    backed_up = Project(tmp_path / "old")
    for each in (backed_up, project):
        each.define({"type": "file", "path": "in/*.csv"}, people={"write": "merge", "columns": {"id": "integer"}})
        each.write("in/0.csv", "id\n")
    backed_up.write("in/1.csv", "id\n1\n")
    backed_up.run()
    restore = ("copy", "shop", "--from", backed_up.root)
    project.run("unchanged")
    assert "both ends" in project.cli("copy", "shop", "--to", project.database, code=2).output
    project.write("in/2.csv", "id\nx\n")
    project.run("held")
    assert "has 1 saved pull of shop" in project.cli(*restore, code=2).output
    (project.root / "in/2.csv").unlink()
    project.cli("reject", "shop")
    project.query("CREATE TABLE mine AS SELECT 1 AS n")
    if project.database == "sqlite":
        assert "already has table mine in prod/shop.db" in project.cli(*restore, code=2).output
        project.query("DROP TABLE mine")
    backed_up.query("ALTER TABLE people ADD x integer")
    project.cli(*restore, code=3)
    assert project.json("status", code=None)[0]["run"] == 2
    backed_up.query("ALTER TABLE people DROP x")
    project.cli(*restore)
    assert (project.run("unchanged").run, project.rows("people"), is_sound(project)) == (2, [(1,)], True)


@pytest.mark.starts_processes
def test_a_large_table_is_read_by_another_process_with_the_same_result(local, monkeypatch):
    local.define(sales={"columns": KINDS})
    local.fill("sales", ", ".join(KINDS), ODD)
    local.run()
    filling = (
        "WITH n(i) AS (SELECT -20000 UNION ALL SELECT i + 1 FROM n WHERE i < 0) INSERT INTO sales (id) SELECT i FROM n"
    )
    local.query(filling)
    local.query("UPDATE sales SET note = iif(id = 3, 'a' || char(0) || 'b', '') WHERE id IN (0, 3)")

    def read(db, order=None):
        shape = Production(db).contract().tables["sales"]
        return pa.concat_tables(db.read_plain(db.published("sales"), shape, order))

    with store.reading(local.workspace, "shop") as db:
        by_driver = [read(db), read(db, "id DESC")]
        monkeypatch.setattr(sqlite_database, "_CELLS_WORTH_A_PROCESS", 0)
        with patch.object(db, "batches", None):
            assert [read(db), read(db, "id DESC")] == by_driver
        local.run("held", full=True)
        local.cli("approve", "shop")
        assert local.value("SELECT count(*) FROM sales") == 3 and read(db) == by_driver[0]
    local.query(filling)
    for key, value in ((3, "1.5"), (3, "'x'"), (-20000, "1.5")):
        local.query(f"UPDATE sales SET big = iif(id = {key}, {value}, NULL)")
        with store.reading(local.workspace, "shop") as db, pytest.raises(ValueError, match="another type"):
            read(db)


def test_a_large_table_is_read_to_the_end_though_a_run_drops_it_meanwhile(local, monkeypatch):
    table, settings = {"from": "db.t", "columns": {"id": "integer"}}, {"checks": {"contract_change": "off"}}
    local.fill("t", "id", [(1,), (2,)])
    local.define(None, settings, kept=table, dropped=table)
    local.run()
    monkeypatch.setattr(sqlite_database, "_CELLS_WORTH_A_PROCESS", 0)
    with store.reading(local.workspace, "shop") as db:
        shape = Production(db).contract().tables["dropped"]
        local.define(None, settings, kept=table)
        local.run()
        assert pa.concat_tables(db.read_plain(db.published("dropped"), shape)).to_pydict() == {"id": [1, 2]}


def test_a_dataset_that_has_published_nothing_is_copied_though_there_are_masked_readers(local, postgres):
    local.define(people={"columns": {"id": "integer"}})
    local.fill("people", "id", [("x",)])
    local.run("held")
    local.database = postgres
    local.configure(masked_readers="analyst")
    local.cli("copy", "shop", "--from", "sqlite")
    local.fill("people", "id", [(1,)])
    assert (local.run().run, local.query("SELECT id FROM shop_masked.people")) == (2, [(1,)])


def copy_and_die(root, target, step):
    """Just after the first table of the journal is in, or just before production would be put in place."""

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    carry, move = TableCopy.carry, shutil.move
    if step == "rows":
        TableCopy.carry = lambda self: die() if self._table.is_of_journal else carry(self)
    shutil.move = lambda file, place: die() if file.name == "shop.db" else move(file, place)
    api.copy("shop", to=target, workspace=root)


def test_a_killed_copy_leaves_nothing_published_and_can_be_run_again(local, postgres, tmp_path):
    local.define(people={"columns": {"id": "integer"}})
    local.fill("people", "id", [(1,)])
    local.run()
    other = Project(tmp_path / "other")
    shutil.copytree(local.root / "datasets", other.root / "datasets", dirs_exist_ok=True)
    for database, target, steps in ((postgres, postgres, ["rows"]), ("sqlite", other.root, ["rows", "rename"])):
        use(other, database)
        for step in steps:
            child = PROCESSES.Process(target=copy_and_die, args=(local.root, target, step))
            child.start()
            child.join()
            assert (child.exitcode, other.contents()["version"]) == (-signal.SIGKILL, 0)
        local.cli("copy", "shop", "--to", target)
        assert other.contents() == local.contents()
    assert sorted(path.name for path in (other.root / "prod").iterdir()) == ["shop.db", "shop.db-shm", "shop.db-wal"]


def test_a_workspace_of_format_1_is_backed_up_privately_and_restored_to_the_other_store(project, postgres, tmp_path):
    load_dump(project, 1)
    project.cli("copy", "shop", "--to", backup := tmp_path / "backups" / "monday")
    assert {path.stat().st_mode & 0o077 for path in (backup, *backup.rglob("*"))} == {0}
    files, contents = {path: path.read_bytes() for path in backup.rglob("*.db*")}, project.contents()
    use(project, postgres if project.database == "sqlite" else "sqlite")
    project.cli("copy", "shop", "--from", backup)
    assert files == {path: path.read_bytes() for path in backup.rglob("*.db*")}
    assert (project.rows("people"), project.rows("visits"), is_sound(project)) == (
        contents["people"],
        contents["visits"],
        True,
    )
    assert (project.run(now="2025-01-05T00:00Z").run, len(project.rows("visits"))) == (5, 5)


def test_records_that_one_store_could_not_take_are_not_skipped_as_known_in_the_other(local, postgres):
    local.configure(chunk_rows=2)
    local.define(prices={"columns": {"id": "integer", "price": "decimal"}})
    local.fill("prices", "id, price", [(1, "1"), (2, "2"), (3, "0.12345678901234567891")])
    assert counts(local.run(), "prices")["quarantined"] == 1
    local.cli("copy", "shop", "--to", postgres)
    local.database = postgres
    local.configure(chunk_rows=2)
    local.sql("INSERT INTO prices VALUES (4, '4')")
    assert (counts(local.run(), "prices")["inserted"], local.reasons()) == (2, [])


def test_a_mistyped_place_makes_no_folder_and_shows_no_password(local, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    local.define(people={"columns": {"id": "integer"}})
    for place in ("postgresql:/me:hush@here/db", "host=here password=hush", "me:hush@here", "sqlite:///a.db", ""):
        assert local.cli("copy", "shop", "--to", place, code=2).output.startswith("Name a folder")
    for password in ("hu@127.0.0.1:1/sh", "hu/sh"):
        said = local.cli("copy", "shop", "--to", f"postgresql://127.0.0.1:{password}@127.0.0.1:1/db", code=2).output
        assert said.startswith("The database URL is malformed.")
    assert "is a file" in local.cli("copy", "shop", "--to", local.root / "lockgate.yml", code=2).output
    assert "There is nothing of shop in" in local.cli("copy", "shop", "--to", "backup", code=2).output
    assert list(Path().iterdir()) == [Path("work space")]
