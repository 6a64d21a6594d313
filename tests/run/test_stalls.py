"""A run that makes no progress ends as an error, lets go of all that it has, and is reported."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest

from pipeline import api, watchdog
from pipeline.run import workers
from tests.conftest import PEOPLE
from tests.support.crashes import PROCESSES
from tests.support.harness import CHECKOUT, found

OWN_CODE = os.environ | {"PYTHONPATH": str(CHECKOUT)}
# Each goes on for as long as the file `hang` is there, so that no test leaves a thread behind.
HANGS = {
    "sleeping": "while HANG.exists(): time.sleep(0.05)",
    "looping": "while HANG.exists(): pass",
    "swallowing": "while HANG.exists(): stubbornly()",
}
CODE = """
import os, pathlib, re, time
from concurrent.futures import ThreadPoolExecutor
from pipeline.sources.feed import Records

HANG = pathlib.Path({hang!r})

def stubbornly():
    while HANG.exists():
        try:
            time.sleep(0.5)
        except BaseException:
            pass

def hang():
    HANG.with_name(f"pid-{{os.getpid()}}").touch()
    {how}

def people(frame):
    hang()
    return frame

def pull(feed):
    hang()
    yield Records([{{"id": 1, "name": "late"}}], complete=True)
"""


def write_code(project, how):
    hang = project.root / "hang"
    hang.touch()
    project.write("datasets/shop/code.py", CODE.format(hang=str(hang), how=how))
    return hang


def hanging_source(project, how, **settings):
    project.define({"type": "python", "function": "code.pull"}, people=PEOPLE)
    project.configure(**{"stalled_after": "2s"} | settings)
    return write_code(project, how)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start(project, *arguments):
    command = [sys.executable, "-m", "pipeline", "-C", project.root, *arguments]
    return subprocess.Popen(command, cwd=CHECKOUT, env=OWN_CODE, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("how", HANGS)
def test_a_cleaning_function_that_hangs_is_ended_and_never_writes_again(people, hook, how):
    people.configure(stalled_after="1s", notify=[hook.address])
    people.define(people=PEOPLE | {"expects": ["id", "name"], "clean": "code.people"})
    people.sql("UPDATE people SET name = 'new' WHERE id = 1")
    hang = write_code(people, HANGS[how])
    with ThreadPoolExecutor() as elsewhere:
        record = elsewhere.submit(api.run, "shop", workspace=people.root).result()
    assert (record.run, record.exit_code, found(record)) == (2, 1, [("stalled", "error")])
    assert "no progress for 1 second" in people.log and "datasets/shop/code.py, line" in people.log
    assert "no progress" in people.cli("status", code=1).output
    assert watchdog.has_left_work_behind() == (how == "swallowing")

    hang.unlink()
    wait_until(lambda: not watchdog.has_left_work_behind())
    assert people.json("show", "shop", 2)["outcome"] == "error" and people.rows("people")[0] == (1, "person 1")
    people.configure(notify=[hook.address])
    assert people.run().run == 3
    assert hook.titles() == ["Lockgate: shop run 2 ended as error", "Lockgate: shop run 3 has recovered"]


def test_a_worker_that_hangs_is_killed(local, monkeypatch):
    monkeypatch.setattr(workers, "WORTH_A_POOL", 1)
    local.configure(workers=1)
    local.define(people=PEOPLE | {"expects": ["id", "name"], "clean": "code.people"})
    local.fill("people", "id, name", [(1, "a")])
    write_code(local, "HANG.exists() and re.match('(a+)+$', 'a' * 99 + 'b')").unlink()
    local.run()
    next(local.root.glob("pid-*")).unlink()
    (local.root / "hang").touch()
    local.configure(workers=1, stalled_after="3s")
    assert found(local.run("error", full=True)) == [("stalled", "error")]
    (pid,) = (int(path.name[4:]) for path in local.root.glob("pid-*"))
    wait_until(lambda: not psutil.pid_exists(pid))


def test_a_lock_on_the_source_table_ends_the_run_and_its_query(people, server):
    with server.database() as url, psycopg.connect(url) as owner, psycopg.connect(url, autocommit=True) as observer:
        owner.execute("CREATE SCHEMA AUTHORIZATION CURRENT_USER")
        owner.execute("CREATE TABLE people AS SELECT n AS id, 'person ' || n AS name FROM generate_series(1, 101) AS n")
        owner.commit()
        people.define({"url": url.replace("postgresql:", "postgresql+psycopg:")}, people=PEOPLE)
        people.configure(stalled_after="2s")
        owner.execute("LOCK TABLE people")
        assert found(people.run("error")) == [("stalled", "error")]
        wait_until(lambda: not observer.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
        owner.commit()
        people.configure()
        people.run()


FOR_EVER = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) AS id FROM n"


def test_a_statement_that_never_ends_is_cancelled(people):
    people.configure(stalled_after="1s")
    people.write("datasets/shop/top.sql", FOR_EVER)
    people.define(people=PEOPLE, top={"model": "top.sql", "columns": {"id": "integer"}})
    record = people.run("error")
    assert (record.run, found(record, "error")) == (2, [("stalled", "error")])
    wait_until(lambda: not watchdog.has_left_work_behind())
    assert people.log.count("shop run 2") == 1
    people.configure()
    people.define(people=PEOPLE)
    people.run("unchanged")


def test_a_view_of_the_source_that_never_ends_is_cancelled(local):
    local.configure(stalled_after="2s")
    local.define(people=PEOPLE)
    local.sql(f"CREATE VIEW people AS SELECT id, 'a' AS name FROM ({FOR_EVER})")
    assert found(local.run("error")) == [("stalled", "error")]
    wait_until(lambda: not watchdog.has_left_work_behind())


@pytest.mark.parametrize(
    "body",
    [
        "for n in slowly(): yield Records([{'id': n, 'name': 'a'}])",
        "yield Records({'id': n, 'name': 'a'} for n in slowly())",
        "yield Records([{'id': n, 'name': 'a'} for n in slowly() if not feed.progress('paging')])",
    ],
)
def test_a_run_that_gets_on_may_take_longer_than_the_limit(local, body):
    code = "import time\nfrom pipeline.sources.feed import Records\ndef slowly():\n"
    code += "    for n in range(25):\n        time.sleep(0.1 * {slow})\n        yield n\ndef pull(feed):\n    "
    local.define({"type": "python", "function": "code.pull"}, people=PEOPLE | {"write": "merge"})
    local.write("datasets/shop/code.py", code.format(slow=0) + body)
    local.run()
    local.configure(stalled_after="2s")
    local.write("datasets/shop/code.py", code.format(slow=1) + body)
    assert local.run("unchanged").tables["people"].read == 25


def test_code_that_calls_exit_ends_only_the_run(local):
    hanging_source(local, "raise SystemExit(0)", stalled_after="1h")
    assert "called exit()" in api.run("shop", workspace=local.root).findings[0].message
    local.cli("status", code=1)


@pytest.mark.parametrize(
    "how", ["ThreadPoolExecutor().submit(stubbornly).result()", "re.match('(a+)+$', 'a' * 99 + 'b')"]
)
def test_the_wrapper_ends_whatever_a_source_is_stuck_in(local, hook, how):
    hanging_source(local, how, notify=[hook.address], stalled_after="3s")
    environment = OWN_CODE | {"LOCKGATE_PYTHON": sys.executable}
    result = subprocess.run([local.root / "bin/run_pipeline.sh"], env=environment, capture_output=True, timeout=120)
    assert result.returncode == 1 and "datasets/shop/code.py, line" in local.log
    assert hook.titles() == ["Lockgate: shop run 1 ended as error"]
    assert "no progress for 3 seconds" in json.loads(hook.requests[0].body)["message"]


def test_watch_outlives_a_run_that_will_not_stop(local, hook):
    hang = hanging_source(local, "stubbornly()", notify=[hook.address], stalled_after="3s")
    with start(local, "watch") as watch:
        try:
            wait_until(hook.titles)
            hang.unlink()
            wait_until(lambda: "recovered" in hook.titles()[-1])
        finally:
            watch.terminate()
    assert watch.returncode == 0 and local.rows("people") == [(1, "late")]


def running(project):
    process = start(project, "run")
    wait_until((project.root / f"pid-{process.pid}").exists)
    return process


def test_runs_that_are_killed_again_and_again_show_and_are_told_once(project, hook):
    hang = hanging_source(project, HANGS["sleeping"], notify=[hook.address], stalled_after="1h")
    for run in (1, 2, 3):
        with running(project) as process:
            project.cli("status", code=0 if run == 1 else 1)
            process.kill()
        wait_until(lambda: project.json("status", code=None)[0]["condition"] == "killed")
        assert f"Run {run}, started" in project.cli("status", code=1).output
    project.cli("status", "--notify", code=1)
    hang.unlink()
    project.run()
    assert hook.titles() == ["Lockgate: shop run 1 ended as error", "Lockgate: shop run 4 has recovered"]


def test_the_wrapper_tells_at_once_of_a_run_that_was_killed(local, hook):
    hanging_source(local, "os.kill(os.getpid(), 9)", notify=[hook.address], stalled_after="1h")
    result = subprocess.run([local.root / "bin/run_pipeline.sh"], env=OWN_CODE | {"LOCKGATE_PYTHON": sys.executable})
    assert result.returncode == 1 and hook.titles() == ["Lockgate: shop was killed"]


def run_until_promoting(project):
    project.run(progress=lambda activity: activity == "promoting" and os.kill(os.getpid(), signal.SIGKILL))


def test_a_run_that_is_killed_while_it_promotes_shows_and_can_still_be_promoted(people):
    people.sql("DELETE FROM people WHERE id = 1")
    process = PROCESSES.Process(target=run_until_promoting, args=(people,))
    process.start()
    process.join()
    wait_until(lambda: people.json("status", code=None)[0]["condition"] == "killed")
    assert people.promote().version == 2
    people.cli("status")


def test_a_frozen_process_that_keeps_the_lock_shows_and_the_runs_that_it_keeps_out_tell(project, hook):
    hanging_source(project, HANGS["sleeping"], notify=[hook.address], stalled_after="1h")
    with running(project) as process:
        try:
            process.send_signal(signal.SIGSTOP)
            project.run("busy")
            assert hook.titles() == []
            os.utime(project.root / "staging/shop.running", (0, time.time() - 7300))
            assert "no progress for 2 hours" in project.cli("status", code=1).output
            project.run("busy")
            project.run("busy")
            assert hook.titles() == ["Lockgate: shop is stuck"]
        finally:
            process.kill()
