"""The DAGs, in a real Airflow that has none of Lockgate's dependencies."""

import json
import shutil
import subprocess
import sys
import textwrap
from datetime import UTC, datetime

from tests.conftest import PEOPLE
from tests.support.airflow_server import Airflow
from tests.support.harness import CHECKOUT, Project
from tests.support.postgres_server import PASSWORD
from tests.support.web import Reply

TOKEN = "t0ken-of-the-source"
IN_THREE_STEPS = """
    from pipeline.sources.feed import Records

    def pull(feed):
        step = feed.cursor["step"] = feed.cursor.get("step", 0) + 1
        yield Records([{"id": step, "name": "a"}])
        feed.more = step < 3
"""
# A worker reads this file anew for each task, so each kind of task gets a copy of the workspace to itself.
DAG_FILE = """
import os
from datetime import timedelta
from airflow.sdk import get_parsing_context
from pipeline.airflow.dags import dags

copy = os.path.join(os.environ["COPIES"], get_parsing_context().task_id or "parsing")
globals().update(dags(copy, os.environ["LOCKGATE_PYTHON"], prefix="", retries=1, retry_delay=timedelta(0)))
"""


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_the_scheduler_promotes_what_passes_and_retries_only_errors(tmp_path, postgres, site):
    # The package may be installed from another checkout.
    python = script(tmp_path / "python", f'PYTHONPATH="{CHECKOUT}" exec "{sys.executable}" "$@"')
    airflow = Airflow(tmp_path / "airflow", COPIES=tmp_path, LOCKGATE_PYTHON=python, SHOP_TOKEN=TOKEN)
    (airflow.home / "dags/lockgate.py").write_text(DAG_FILE)
    # Half a day away, so that it does not come round during the test.
    schedule = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
    answers = [Reply(status=500), [{"id": 1, "name": "a"}]]
    site.answer = lambda request: answers.pop(0)

    project = Project(tmp_path / "parsing", postgres)
    project.fill("people", "id, name", [(1, "a")])
    project.write("datasets/behind/source.py", IN_THREE_STEPS)
    project.write("datasets/broken/dataset.yml", f'sources: {{db: "{TOKEN}"]')
    definitions = {
        "flaky": ({"type": "http", "url": site.url + "/?token=${SHOP_TOKEN}", "retries": 0}, {}, PEOPLE),
        "behind": ({"type": "python", "function": "source.pull"}, {}, PEOPLE | {"write": "merge"}),
        "blocked": (None, {}, {"columns": {"id": "integer", "absent": "text"}}),
        "held": (None, {"approval": "always"}, PEOPLE),
        "disabled": (None, {}, PEOPLE),
    }
    for project.dataset, (source, settings, table) in definitions.items():
        project.define(source, settings | {"schedule": schedule}, people=table)
    project.configure(datasets=["flaky", "behind", "blocked", "held", "broken"])
    for task in ("stage", "promote", "catch_up"):
        shutil.copytree(project.root, tmp_path / task)
    (tmp_path / "promote/source.db").unlink()

    # The broken one is hourly, so it may get a second run.
    first_runs = "dag_run.id IN (SELECT min(id) FROM dag_run GROUP BY dag_id)"
    with airflow.running():
        ended = f"SELECT dag_id, state FROM dag_run WHERE {first_runs} AND state IN ('success', 'failed')"
        airflow.wait_until(lambda: len(airflow.query(ended)) == 5)

    assert {dag for dag, state in airflow.query(ended) if state == "success"} == {"flaky", "behind"}
    tasks = airflow.query(
        "SELECT dag_id, task_id, t.state, try_number FROM task_instance t JOIN dag_run USING (dag_id, run_id) "
        f"WHERE {first_runs} AND t.state != 'upstream_failed'"
    )
    assert sorted(tasks) == [
        ("behind", "catch_up", "success", 1),
        ("behind", "promote", "success", 1),
        ("behind", "stage", "success", 1),
        ("blocked", "stage", "failed", 1),
        ("broken", "stage", "failed", 1),
        ("flaky", "catch_up", "skipped", 1),
        ("flaky", "promote", "success", 1),
        ("flaky", "stage", "success", 2),
        ("held", "stage", "failed", 1),
    ]
    for project.dataset, published in {"flaky": 1, "behind": 3, "blocked": 0, "held": 0}.items():
        assert len(project.rows("people")) == published
    assert "flaky, version 1" in (tmp_path / "promote/changelog.md").read_text()
    assert "flaky" in (tmp_path / "stage/logs/errors.log").read_text()
    assert "The run is blocked" in airflow.log("blocked") and "absent" in airflow.log("blocked")
    assert "The run is held" in airflow.log("held")
    assert "datasets/broken/dataset.yml, line 1" in airflow.log("broken")

    assert airflow.query("SELECT count(*) FROM dag_run WHERE dag_id != 'broken'") == [(4,)]
    assert airflow.query("SELECT DISTINCT timetable_summary, max_active_runs FROM dag WHERE dag_id != 'broken'") == [
        (schedule, 1)
    ]
    assert {json.loads(str(value)) for (value,) in airflow.query("SELECT value FROM xcom")} == {True, False}
    stored = "".join(data for (data,) in airflow.query("SELECT data FROM serialized_dag")) + airflow.log()
    assert schedule in stored and TOKEN not in stored and PASSWORD not in stored


def test_the_example_file_survives_broken_datasets_and_each_exit_code_has_its_effect(tmp_path, local):
    python = script(tmp_path / "python", 'test -z "$AIRFLOW_HOME" || exit 9; exit "$CODE"')
    airflow = Airflow(tmp_path / "airflow", LOCKGATE_WORKSPACE=local.root, LOCKGATE_PYTHON=python)
    files = {"no": "schedule: 0 6 * * *", "manual": "description: x", "never": "schedule: 0 6 31 2 *", "list": "[]a"}
    files |= {"daily": "schedule: '@daily'", "seconds": "schedule: 0 6 * * * 30"}
    for name, text in files.items():
        local.write(f"datasets/{name}/dataset.yml", text)
    local.write("lockgate.yml", f"datasets: [{', '.join(files)}, not there]")
    program = """
        import json, os, runpy, sys
        dags = {name: dag for name, dag in runpy.run_path(sys.argv[1]).items() if name.startswith("lockgate_")}

        def effect(dag, task, code):
            os.environ["CODE"] = str(code)
            try:
                dags[dag].get_task(task).execute({})
            except Exception as error:
                return type(error).__name__

        effects = [effect("lockgate_no", "promote", code) for code in (0, 1, 5, 137, 2, 3, 4)]
        os.remove(os.environ["LOCKGATE_PYTHON"])
        effects.append(effect("lockgate_no", "stage", 0))
        print(json.dumps([{name: [dag.schedule, "broken" in dag.tags] for name, dag in dags.items()}, effects]))
    """
    output = airflow.python("-c", textwrap.dedent(program), CHECKOUT / "docs/examples/lockgate_dags.py")
    dags, effects = json.loads(output.splitlines()[-1])
    assert dags == {"lockgate_no": ["0 6 * * *", False], "lockgate_manual": [None, False]} | {
        f"lockgate_{name}": ["0 * * * *", True] for name in ("never", "list", "seconds", "not_there")
    } | {"lockgate_daily": ["@daily", False]}
    assert effects == [None, *["AirflowException"] * 3, *["AirflowFailException"] * 4]


def test_a_task_that_times_out_leaves_no_run_behind(tmp_path):
    # It interrupts the task as Airflow's execution_timeout does.
    python = script(tmp_path / "python", "sleep 0.2; kill -ALRM $PPID; exec sleep 600")
    program = """
        import signal, sys
        from airflow.sdk.exceptions import AirflowTaskTimeout
        from pipeline.airflow.dags import Promote

        def expire(*_):
            raise AirflowTaskTimeout

        signal.signal(signal.SIGALRM, expire)
        task = Promote(task_id="promote", workspace=".", python=sys.argv[1], dataset="shop")
        try:
            task.execute({})
        except AirflowTaskTimeout:
            print(task._process.poll())
    """
    assert Airflow(tmp_path / "airflow").python("-c", textwrap.dedent(program), python).splitlines()[-1] == "-9"


def test_a_task_refuses_sqlite(local):
    local.define(people=PEOPLE)
    local.fill("people", "id, name", [(1, "a")])
    command = [sys.executable, "-m", "pipeline.airflow.task", local.root, "stage", "shop"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert result.returncode == 2 and "Airflow needs Postgres" in result.stderr
    assert list(local.root.glob("staging/*")) == []
