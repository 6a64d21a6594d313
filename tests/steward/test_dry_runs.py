"""A dry run tells what a run would do, and leaves everything as it was."""

import os
import signal
import subprocess
from datetime import datetime

import pytest

from pipeline import api
from pipeline.run.options import Options
from pipeline.steward.dry_run import dry_run
from tests.conftest import PEOPLE
from tests.stored.loading import load_dump
from tests.support.harness import CHECKOUT, counts, found

WITH_TOWN = {"columns": PEOPLE["columns"] | {"town": {"type": "text", "optional": True}}}
OBJECTS = """
SELECT nspname, relname, relkind, relacl, obj_description(c.oid, 'pg_class') FROM pg_namespace AS n
LEFT JOIN pg_class AS c ON n.oid = relnamespace
WHERE nspname !~ '^(pg_catalog|pg_toast|information_schema)$' ORDER BY 1, 2
"""


def everything(project):
    """Each file with its time, and each object of the database with its rows and who wrote them."""
    files = {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in project.root.rglob("*")}
    if project.database == "sqlite":
        return files
    with project.connect() as db:
        objects = db.execute(OBJECTS).fetchall()
        tables = [f'{schema}."{name}"' for schema, name, kind, *_ in objects if kind == "r"]
        return (
            files,
            objects,
            [db.execute(f"SELECT xmin, xmax, CAST(t AS text) FROM {table} AS t").fetchall() for table in tables],
        )


def dry(project, expect, meanwhile=lambda activity: None):
    result = dry_run(project.workspace, "shop", Options(on_progress=meanwhile))
    assert result.outcome == expect, (result.findings, result.traceback)
    return result


def traceless(project, expect):
    before = everything(project)
    result = dry(project, expect)
    assert everything(project) == before
    return result


def once(action):
    """For when the run has begun, and has not yet compared a row."""
    pending = [action]
    return lambda activity: pending and pending.pop()()


def test_it_finds_and_changes_what_the_run_then_does(people):
    people.cli("correct", "shop", "people", 5, "--set", "name=Eve")
    people.sql("UPDATE people SET name = 'Ada' WHERE id = 1; UPDATE people SET name = NULL WHERE id = 2")
    people.sql("DELETE FROM people WHERE id = 3")
    result, record = traceless(people, "staged"), people.stage()
    assert (result.tables, result.findings, result.checks) == (record.tables, record.findings, record.checks)
    assert result.diff.tables == api.diff("shop", workspace=people.root).tables
    assert (result.run, record.run, result.diff.tables["people"].updated) == (None, 3, 1)


def test_a_change_that_blocks_exits_3_and_nobody_hears_of_it(people, hook):
    people.configure(notify=[hook.address])
    people.suite(
        "people",
        ("column_values_to_be_unique", {"column": "name"}),
        ("column_max_to_be_between", {"column": "id", "max_value": 100}),
    )
    people.sql("UPDATE people SET name = 'person 2' WHERE id = 1")
    before = everything(people)
    printed = people.cli("run", "--dry-run", code=3).output
    assert "shop dry run: would be blocked" in printed and 'name "person 1" -> "person 2"' in printed
    (result,) = people.json("run", "--dry-run", code=3)
    assert (result["dry_run"], result["diff"]["tables"]["people"]["updated"]) == (True, 1)
    assert [finding["rows"] for finding in result["findings"]] == [2]
    assert everything(people) == before and not hook.requests
    people.cli("status")


def test_before_the_first_run_it_makes_no_production(project):
    project.write("datasets/shop/versions.sql", "SELECT count(*) AS n FROM {{ ref('_versions') }} AS v")
    project.define(settings={"views": {"versions": "versions.sql"}}, runs=PEOPLE)
    project.fill("runs", "id, name", [(1, "Ada")])
    assert traceless(project, "staged").diff.tables["runs"].added == 1
    if project.database != "sqlite":
        project.query("CREATE SCHEMA shop")
    project.query("CREATE TABLE runs (mine integer)")
    assert found(traceless(project, "blocked")) == [("analysts_objects", "block")]


def test_an_older_format_is_tried_but_not_migrated(project):
    load_dump(project, 1)
    before = everything(project)
    result = api.dry_run("shop", workspace=project.root, now=(now := datetime.fromisoformat("2025-01-05T00:00Z")))
    assert everything(project) == before
    record = project.stage(now=now)
    assert (result.outcome, result.tables, result.findings) == (record.outcome, record.tables, record.findings)


def test_a_changed_contract_is_held_or_blocked_as_in_a_run(people):
    people.define(people={"columns": {"id": "text", "name": "text"}})
    assert ("contract_change", "hold") in found(traceless(people, "held"))
    people.query("CREATE VIEW names AS SELECT name FROM people")
    people.define(people={"columns": {"id": "integer"}})
    assert ("analysts_objects", "block") in found(traceless(people, "blocked"))


def test_it_foresees_that_a_view_s_lost_column_would_be_refused(people):
    people.write("datasets/shop/names.sql", "SELECT id, name FROM {{ ref('people') }}")
    people.define(settings={"views": {"names": "names.sql"}}, people=PEOPLE)
    people.run()
    people.query("CREATE VIEW mine AS SELECT name FROM names")
    people.write("datasets/shop/names.sql", "SELECT id FROM {{ ref('people') }}")
    assert found(traceless(people, "blocked")) == found(people.run("blocked"))


def test_every_failure_is_told_and_none_is_logged(people):
    people.write("datasets/shop/clean.py", "def crash(frame):\n    return 1 / 0")
    people.write("datasets/shop/wrong.sql", "SELECT nmae AS id FROM {{ ref('people') }} AS p")
    model = {"model": "wrong.sql", "columns": {"id": "text"}}
    people.define(
        people=PEOPLE,
        copy=PEOPLE | {"from": "db.people", "clean": "clean.crash", "expects": ["id", "name"]},
        one=model,
        two=model,
    )
    result = traceless(people, "error")
    assert (result.exit_code, result.diff) == (2, None)
    assert "clean.py, line 2" in result.findings[0].message and "nmae" in result.findings[1].message


def test_saved_pulls_are_loaded_and_go_on_waiting(project, site):
    source = {"type": "http", "url": site.url, "live": True}
    project.define(source, {"approval": "always"}, people=PEOPLE | {"write": "merge"})
    site.answer = lambda request: [{"id": len(site.requests), "name": "Ada"}]
    project.run("held")
    assert counts(traceless(project, "held"), "people")["inserted"] == 2
    project.cli("approve", "shop")
    assert project.rows("people") == [(1, "Ada")]


def test_a_saved_file_is_loaded_and_a_new_one_stays_new(project):
    project.define({"type": "file", "path": "inbox/*.csv"}, {"approval": "always"}, people=PEOPLE | {"write": "merge"})
    project.write("inbox/1.csv", "id,name\n1,Ada\n")
    project.run("held")
    (project.root / "inbox/1.csv").unlink()
    project.write("inbox/2.csv", "id,name\n2,Bo\n")
    assert traceless(project, "held").diff.tables["people"].added == 2


def test_a_column_stays_masked_although_the_change_unmarks_it(project):
    project.configure(chunk_rows=2)  # So that there is a cache of known records.
    project.define(people={"columns": {"id": "integer", "name": {"type": "text", "sensitive": True}}})
    project.fill("people", "id, name", [(n, f"secret {n}") for n in range(5)])
    project.run()
    project.define(settings={"checks": {"all": "warn"}}, people={"columns": {"id": "integer", "name": "text"}})
    project.write("datasets/shop/tests/all.sql", "SELECT id, lower(name) AS who FROM {{ ref('people') }}")
    project.sql("UPDATE people SET name = 'secret too' WHERE id = 1; INSERT INTO people VALUES (NULL, 'secret')")
    result = traceless(project, "staged")
    assert result.diff.tables["people"].updated == 1 and "secret" not in result.model_dump_json()


def test_a_column_stays_masked_although_the_change_renames_it_and_passes_it_on(project):
    project.define(people={"columns": {"id": "integer", "name": {"type": "text", "sensitive": True}}})
    project.fill("people", "id, name", [(1, "secret 1"), (2, "secret 2")])
    project.run()
    who = {"type": "text", "from": "name"}
    project.write("datasets/shop/m.sql", "SELECT id, upper(who) AS loud FROM {{ ref('people') }}")
    model = {"model": "m.sql", "columns": {"id": "integer", "loud": "text"}}
    project.write("datasets/shop/tests/all.sql", "SELECT who FROM {{ ref('people') }}")
    for column in (who, who | {"one_of": ["secret 1"]}, who | {"type": "integer"}, who | {"unique": True}):
        project.define(people={"columns": {"id": "integer", "who": column}}, m=model)
        result = dry_run(project.workspace, "shop", Options())
        assert result.findings and "secret 2" not in result.model_dump_json().lower()
    project.write(
        "datasets/shop/m.sql", "SELECT id, CAST(CAST(who AS integer) AS text) AS loud FROM {{ ref('people') }}"
    )
    assert "secret" not in dry_run(project.workspace, "shop", Options()).model_dump_json()


def test_a_sensitive_field_stays_masked_wherever_the_change_sends_it(local):
    secret, moved = {"type": "text", "sensitive": True}, {"type": "text", "from": "name"}
    local.write("datasets/shop/m.sql", "SELECT town AS id FROM {{ ref('people') }}")
    local.write("datasets/shop/clean.py", "def same(frame):\n    return frame\n")

    def define(table=None, **columns):
        people = {"columns": {"id": "text", "town": "text"} | columns} | (table or {})
        local.define(people=people, m={"model": "m.sql", "columns": {"id": "text"}})

    define(name=secret)
    local.fill("people", "id, name, town", [("a", "secret 1", "Leeds"), ("b", "secret 2", "York")])
    local.run()
    for change in (
        {"name": secret | {"from": "town"}, "who": moved},
        {"id": moved},
        {"town": moved},
        {"table": {"clean": "clean.same", "expects": ["id", "name", "town"]}, "who": moved},
    ):
        define(**change)
        result = dry_run(local.workspace, "shop", Options())
        assert result.diff.tables and "secret" not in result.model_dump_json()


def test_a_column_that_cleaning_makes_from_a_sensitive_one_does_not_hide_the_others(local):
    local.write("datasets/shop/clean.py", "def loud(frame):\n    return frame.assign(loud=frame['name'].str.upper())\n")
    columns = {"id": "integer", "name": {"type": "text", "sensitive": True}, "loud": "text", "town": "text"}
    local.define(people={"clean": "clean.loud", "expects": ["id", "name", "town"], "columns": columns})
    local.fill("people", "id, name, town", [(1, "secret 1", "Leeds"), (2, "secret 2", "York")])
    local.run()
    local.sql("UPDATE people SET name = 'secret 3', town = 'Hull' WHERE id = 1")
    result = dry_run(local.workspace, "shop", Options())
    assert not result.notes and "Hull" in result.model_dump_json() and "secret" not in result.model_dump_json().lower()


def test_a_real_run_promotes_meanwhile_and_the_dry_one_sees_one_version(people):
    people.sql("UPDATE people SET name = 'Ada' WHERE id = 1")
    ended = []
    result = dry(people, "staged", once(lambda: ended.append(people.process("run").returncode)))
    assert (ended, people.contents()["version"], result.version) == ([0], 2, 1)
    assert result.diff.tables["people"].rows[0].before == {"name": "person 1"}


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_it_gives_way_to_a_run_that_alters_a_table(people):
    def alter():
        people.define(people=WITH_TOWN)
        people.run()

    assert dry(people, "busy", once(alter)).exit_code == 5
    assert people.contents()["version"] == 2


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_role_that_may_only_read_production_can_do_it(people, server, monkeypatch):
    people.configure(readers="analyst")
    people.run()
    name = people.database.rpartition("/")[2]
    server.admin(f"REVOKE CREATE ON DATABASE {name} FROM analyst")
    monkeypatch.setenv("LOCKGATE_DATABASE", server.url(name, "analyst"))
    people.sql("UPDATE people SET name = 'Ada' WHERE id = 1")
    result = traceless(people, "staged")
    assert result.diff.tables["people"].updated == 1 and "may not read staging" in result.notes[0]


def test_it_needs_no_right_to_write_to_the_workspace(local):
    local.define(people=PEOPLE)
    local.fill("people", "id, name", [(1, "Ada")])
    local.run()
    local.sql("UPDATE people SET name = 'Bo'")
    for path in (local.root, *local.root.rglob("*")):
        path.chmod(0o555)
    # Without these two, root too must keep to permissions.
    as_anyone = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    script = [*as_anyone, local.root / "bin/run_pipeline.sh", "--dry-run"]
    ended = subprocess.run(script, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(CHECKOUT)})
    for path in (local.root, *local.root.rglob("*")):
        path.chmod(0o755)
    assert ended.returncode == 0 and '"Ada" -> "Bo"' in ended.stdout, ended


def test_a_kill_leaves_nothing_not_even_scratch(people, tmp_path):
    people.write("datasets/shop/feed.py", "import os\ndef die(feed):\n    os.kill(os.getpid(), 9)")
    sources = {"db": {"type": "sql", "url": "sqlite:///source.db"}, "last": {"type": "python", "function": "feed.die"}}
    people.define(settings={"sources": sources}, people=WITH_TOWN, other=PEOPLE | {"from": "last"})
    (scratch := tmp_path / "scratch").mkdir()
    before = everything(people)
    assert people.process("run", "--dry-run", env=os.environ | {"TMPDIR": str(scratch)}).returncode == -signal.SIGKILL
    # The shell that removes the folder has shared the process's output, so it too has ended.
    assert everything(people) == before and not list(scratch.iterdir())
