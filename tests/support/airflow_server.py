"""A real Airflow on loopback, from the environment that `.ci/run` makes for it."""

import os
import signal
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx

from tests.support.harness import CHECKOUT, require
from tests.support.postgres_server import free_port

PYTHON = CHECKOUT / ".venv-airflow/bin/python"
# In one process, since importing Airflow takes longer than either command.
PREPARE = """
import sys
from airflow.__main__ import main

for sys.argv[1:] in (["db", "migrate"], ["dags", "reserialize"]):
    main()
"""


class Airflow:
    def __init__(self, home, **variables):
        require(PYTHON.exists(), "Airflow (see docs/scaling.md)")
        self.home, self.port, self._services = home, free_port(), []
        (home / "dags").mkdir(parents=True)
        settings = {
            "CORE__LOAD_EXAMPLES": "False",
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "CORE__PARALLELISM": "2",
            "CORE__DAGBAG_IMPORT_TIMEOUT": "120",
            "CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{self.port}/execution/",
            "API__BASE_URL": f"http://127.0.0.1:{self.port}",
            "API_AUTH__JWT_SECRET": os.urandom(64).hex(),
            "METRICS__STATSD_ON": "False",
            "METRICS__OTEL_ON": "False",
            "TRACES__OTEL_ON": "False",
            "SENTRY__SENTRY_ON": "False",
        }
        # Nothing is inherited, so a developer's own Airflow stays out of it.
        self.environment = (
            {"PATH": f"{PYTHON.parent}:{os.defpath}", "HOME": str(home), "AIRFLOW_HOME": str(home)}
            # The package may be installed from another checkout.
            | {"PYTHONPATH": str(CHECKOUT)}
            | {f"AIRFLOW__{name}": value for name, value in settings.items()}
            | {name: str(value) for name, value in variables.items()}
        )

    def python(self, *arguments):
        result = subprocess.run(
            [PYTHON, *arguments], env=self.environment, cwd=self.home, capture_output=True, text=True, timeout=200
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def query(self, sql):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=30)) as connection:
            return connection.execute(sql).fetchall()

    def log(self, dag="*", task="*"):
        return "".join(path.read_text() for path in self.home.glob(f"logs/dag_id={dag}/*/task_id={task}/*.log"))

    def wait_until(self, condition):
        deadline = time.monotonic() + 240
        while not condition():
            alive = all(service.poll() is None for service in self._services)
            assert alive and time.monotonic() < deadline, (self.home / "services.log").read_text()[-5000:]
            time.sleep(0.3)

    @contextmanager
    def running(self):
        self.python("-c", PREPARE)
        with ExitStack() as stack:
            stack.enter_context(
                self._service("api-server", "--apps", "execution", "--host", "127.0.0.1", "--port", str(self.port))
            )
            self.wait_until(self._answers)
            stack.enter_context(self._service("scheduler", "--skip-serve-logs"))
            yield

    def _answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/execution/health", trust_env=False).is_success

    @contextmanager
    def _service(self, *arguments):
        with (self.home / "services.log").open("a") as log:
            command = [PYTHON, "-m", "airflow", *arguments]
            process = subprocess.Popen(
                command, env=self.environment, cwd=self.home, stdout=log, stderr=log, start_new_session=True
            )
        self._services.append(process)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
