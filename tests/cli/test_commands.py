"""The command line, the log and the changelog."""

import json
import os
import pty
import subprocess
import sys
from itertools import product

import pytest
from click.testing import CliRunner

from pipeline.cli import main
from pipeline.report import logs
from tests.conftest import PEOPLE
from tests.support.harness import CHECKOUT

# For what does not depend on the store.
one_store = pytest.mark.parametrize("database", ["sqlite"])


@one_store
def test_json_is_one_document_even_if_cleaning_prints(people):
    people.define(people=PEOPLE | {"expects": ["id", "name"], "clean": "clean.people"})
    people.write("datasets/shop/clean.py", "def people(frame):\n    print('debugging')\n    return frame")
    people.sql("DELETE FROM people WHERE id = 1")
    (record,) = people.json("run")
    assert (record["dataset"], record["run"], record["outcome"], record["version"], record["findings"]) == (
        "shop",
        2,
        "promoted",
        2,
        [],
    )
    assert record["tables"] == {
        "people": {
            "read": 99,
            "inserted": 0,
            "updated": 0,
            "unchanged": 99,
            "duplicate": 0,
            "filtered": 0,
            "quarantined": 0,
            "deleted": 1,
        }
    }


@one_store
def test_of_several_datasets_each_runs_and_the_gravest_code_wins(people):
    people.dataset = "other"
    people.define(missing=PEOPLE)
    people.sql("DELETE FROM people")
    assert [record["outcome"] for record in people.json("run", "shop", "other", code=3)] == ["held", "blocked"]
    assert "Did you mean shop?" in people.cli("run", "shop", "shpo", code=2).output


def test_status_log_and_show_tell_of_a_held_run(people):
    assert "waiting      nothing" in people.cli("status").output
    people.sql("DELETE FROM people WHERE id > 50")
    people.run("held")
    (status,) = people.json("status", code=4)
    assert (status["version"], status["rows"], status["outcome"]) == (1, {"people": 100}, "held")
    assert [(record["run"], record["outcome"]) for record in people.json("log")] == [(2, "held"), (1, "promoted")]
    assert "50 of 100 rows (50.0%) would be removed" in people.cli("show", "shop").output
    assert people.json("show", "shop", 1)["tables"]["people"]["inserted"] == 100
    assert "no record of run 9" in people.json("show", "shop", 9, code=2)["error"]


def test_reading_commands_work_before_the_first_run_and_create_nothing(project):
    project.define(people=PEOPLE)
    assert "It has never run." in project.cli("status").output
    assert project.json("log") == []
    assert not list((project.root / "prod").iterdir()) + list((project.root / "staging").iterdir())
    assert "Nothing has been staged" in project.cli("promote", code=1).output


def test_outside_a_workspace_the_error_says_what_to_do(tmp_path):
    result = CliRunner().invoke(main, ["-C", str(tmp_path), "run"])
    assert result.exit_code == 2 and "lockgate init" in result.stderr


def test_init_overwrites_nothing(local, tmp_path):
    assert "already a workspace" in local.cli("init", ".", code=2).output
    (tmp_path / "changelog.md").write_text("mine")
    assert "already has changelog.md" in local.cli("init", tmp_path, code=2).output
    assert (tmp_path / "changelog.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "database"),
    [*product(["status", "log", "run"], ["sqlite", "postgres"]), ("--help", "sqlite")],
    indirect=["database"],
)
def test_quick_commands_and_an_idle_run_import_neither_pandas_nor_great_expectations(people, command):
    result = people.process(command, python=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "click" in imported
    assert not imported & {"pandas", "great_expectations"}


def test_progress_shows_on_a_terminal_only(local):
    local.define(people=PEOPLE)
    local.fill("people", "id, name", [(1, "a")])
    assert local.process("stage").stderr == ""
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "pipeline", "-C", local.root, "run", "--json"]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=terminal, cwd=CHECKOUT, env=os.environ | {"TERM": "xterm"}, timeout=60
    )
    assert b"shop: promoting" in os.read(screen, 100_000)
    assert json.loads(result.stdout)[0]["outcome"] == "promoted"


def test_the_changelog_is_newest_first_has_no_values_and_heals(project):
    project.define(people={"columns": {"id": "integer", "age": "integer"}})
    project.fill("people", "id, age", [(1, 1), (2, 2)])
    project.run()
    project.fill("people", "id, age", [(1, None), (2, 2), (3, "ancient")])
    project.run()
    text = project.changelog
    assert text.index("## shop, version 2") < text.index("| people | 0 | 1 | 0 |") < text.index("## shop, version 1")
    assert "Quarantined in people: age is not a whole number (1 row)" in text and "ancient" not in text
    assert "33.3% of all rows (up from 0.0%); 25.0% of published cells are empty (up from 0.0%)" in text
    (project.root / "changelog.md").unlink()
    project.run("unchanged")
    assert project.changelog == text


def test_a_repeated_problem_takes_one_line(people):
    people.sql("DELETE FROM people")
    people.run("held")
    first = people.log
    people.run("held")
    (line,) = people.log.removeprefix(first).strip().splitlines()
    assert "The source is empty" in line and "As in run 2" in line


@one_store
def test_a_value_cannot_forge_a_log_entry(project):
    project.define(people={"columns": {"id": "integer", "age": "integer"}})
    project.fill("people", "id, age", [(1, 1), (2, "x\n2030-01-01 all is well\x1b[2J\u2028")])
    project.run()
    assert "\x1b" not in project.log and not any(line.startswith("2030") for line in project.log.splitlines())


def test_logs_rotate(local, monkeypatch):
    monkeypatch.setattr(logs, "ROTATE_AT_BYTES", 500)
    local.define(people=PEOPLE)
    for _ in range(20):
        local.run("error")
    assert len(list((local.root / "logs").glob("errors.log*"))) == logs.OLD_LOGS_KEPT + 1
    assert "run 20" in local.log and len(local.log) <= 500
