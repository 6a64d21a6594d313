"""The wrapper, and what it takes to read production."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.conftest import PEOPLE
from tests.support.harness import CHECKOUT, Project, require


def from_cron(wrapper, *arguments, **environment):
    return subprocess.run(
        [wrapper, *arguments],
        cwd="/",
        # Whichever Lockgate is installed, this checkout's is under test.
        env={"PATH": "/usr/bin:/bin", "PYTHONPATH": str(CHECKOUT)} | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_the_wrapper_promotes_only_what_passed_and_works_from_cron(local, tmp_path):
    local.fill("people", "id, name", [(1, "a")])
    local.dataset = "broken"
    local.define(missing=PEOPLE)
    local.dataset = "shop"
    local.define(people=PEOPLE)
    (tmp_path / "link").symlink_to(local.root / "bin/run_pipeline.sh")
    result = from_cron(tmp_path / "link", "broken", "shop")
    assert (result.returncode, result.stderr) == (3, "")
    assert local.rows("people") == [(1, "a")] and "not promoted" not in result.stdout
    assert from_cron(tmp_path / "link").returncode == 0


def test_the_wrapper_fails_when_python_cannot_start(local):
    assert from_cron(local.root / "bin/run_pipeline.sh", LOCKGATE_PYTHON="/no/such/python").returncode == 1


def test_the_checkouts_wrapper_promotes_the_sample(tmp_path):
    copy = tmp_path / "a checkout"
    for name in ("bin", "datasets", "expectations", "pipeline"):
        # Tests that run meanwhile write bytecode, under names that are gone a moment later.
        shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "lockgate.yml", copy)
    result = from_cron(copy / "bin/run_pipeline.sh", LOCKGATE_PYTHON=sys.executable)
    assert result.returncode == 0, result.stderr
    assert "## subscribers, version 1" in (copy / "changelog.md").read_text()


def test_the_scripts_pass_shellcheck(local):
    shellcheck = require(shutil.which("shellcheck"), "shellcheck")
    scripts = [
        *CHECKOUT.glob("bin/*.sh"),
        *CHECKOUT.glob("pipeline/*.sh"),
        CHECKOUT / ".ci/run",
        local.root / "bin/run_pipeline.sh",
    ]
    result = subprocess.run([shellcheck, "-x", *scripts], cwd=CHECKOUT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


# It drops its rights after the imports, since the other user may be unable to read Python's own files.
READ_AS_NOBODY = """
import json, os, sqlite3, sys
os.setgid(65534); os.setuid(65534)
print(json.dumps(sqlite3.connect(sys.argv[1]).execute("SELECT count(*) FROM people").fetchone()[0]))
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_an_analyst_with_only_read_permission_can_query_during_and_after_a_run():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        project = Project(folder)

        def analyst():
            command = [sys.executable, "-c", READ_AS_NOBODY, project.root / "prod/shop.db"]
            return json.loads(subprocess.check_output(command))

        project.define(people=PEOPLE)
        project.fill("people", "id, name", [(1, "a")])
        project.run()
        assert analyst() == 1
        project.sql("INSERT INTO people VALUES (2, 'b')")
        seen = []
        project.run(progress=lambda activity: seen.append(analyst()))
        project.cli("status")
        assert (set(seen), analyst()) == ({1}, 2)


def test_a_copy_of_the_database_file_alone_is_complete(local, tmp_path):
    local.define(people=PEOPLE)
    local.fill("people", "id, name", [(1, "a")])
    local.run()
    copy = Project(tmp_path / "copy")
    copy.copy_in(local.root / "prod/shop.db", "prod/shop.db")
    assert copy.query("SELECT id FROM people") == [(1,)]
