"""A DAG for each enabled dataset. It imports only what Airflow brings, and never reads a secret."""

import os
import re
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from pipeline.definition.cron import check_cron
from pipeline.exit_codes import BLOCKED, HELD, INVALID

# Trying again cannot change these.
_FINAL = {
    INVALID: "A definition or setting is wrong. Correct it.",
    BLOCKED: "The run is blocked: a check failed.",
    HELD: "The run is held. A steward decides with `lockgate approve` or `lockgate reject`.",
}
_DEFAULTS = {"retries": 3, "retry_delay": timedelta(minutes=2)}
# Without a schedule, a dataset whose own cannot be read would go stale with no failure to show for it.
_WHILE_BROKEN = "0 * * * *"


class _Task(BaseOperator):
    """Runs a command in Lockgate's own environment, and turns its exit code into the task's state."""

    def __init__(self, *, workspace: Path, python: str, dataset: str, **options: Any) -> None:
        super().__init__(**options)
        self.workspace, self.python, self.dataset = workspace, python, dataset
        self._process: subprocess.Popen[str] | None = None

    def lockgate(self, *arguments: str) -> None:
        command = [self.python, "-P", "-u", "-m", "pipeline.airflow.task", str(self.workspace), *arguments]
        # Airflow's packages must not shadow Lockgate's, and its keys are no business of a cleaning function.
        environment = {
            name: value for name, value in os.environ.items() if name != "PYTHONPATH" and not name.startswith("AIRFLOW")
        }
        try:
            self._process = subprocess.Popen(
                [*command, "--", self.dataset],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        except (FileNotFoundError, PermissionError) as error:
            raise AirflowFailException(f"Lockgate's Python, {self.python}, cannot start: {error.strerror}.") from None
        with self._process as process:
            try:
                for line in process.stdout or ():
                    self.log.info("%s", line.rstrip())
            except BaseException:
                # After a timeout, a run left behind would keep the lock from the next try.
                process.kill()
                raise
        if process.returncode in _FINAL:
            raise AirflowFailException(_FINAL[process.returncode])
        if process.returncode:
            raise AirflowException(f"Lockgate could not finish (exit code {process.returncode}).")

    def on_kill(self) -> None:
        if self._process:
            self._process.kill()


class Stage(_Task):
    def __init__(self, *, problem: str | None, **options: Any) -> None:
        super().__init__(**options)
        self.problem = problem

    def execute(self, context: Any) -> bool:
        """Returns whether a source has more."""
        with tempfile.TemporaryDirectory() as folder:
            unfinished = Path(folder, "unfinished")
            # Even with a known problem, since Lockgate explains it better and tells the steward.
            self.lockgate("stage", "--unfinished", str(unfinished))
            if self.problem:
                raise AirflowFailException(self.problem)
            return bool(unfinished.read_text())


class Promote(_Task):
    def execute(self, context: Any) -> None:
        self.lockgate("promote")


class CatchUp(_Task):
    """A source that is far behind comes in steps, each checked and promoted by itself."""

    def execute(self, context: Any) -> None:
        if not context["ti"].xcom_pull(task_ids="stage"):
            raise AirflowSkipException("No source has more.")
        self.lockgate("run")


def dags(
    workspace: Path | str, python: Path | str = sys.executable, prefix: str = "lockgate_", **task_options: Any
) -> dict[str, DAG]:
    """The DAGs by id. `python` has Lockgate installed, and `task_options` are Airflow's `default_args`."""
    root = Path(workspace).absolute()
    names = _read(root, "lockgate.yml").get("datasets", [])
    if not isinstance(names, list):
        raise ValueError("lockgate.yml: datasets should be a list.")
    made = (_dag(root, str(python), prefix, str(name), _DEFAULTS | task_options) for name in names)
    return {dag.dag_id: dag for dag in made}


def _dag(root: Path, python: str, prefix: str, name: str, task_options: dict[str, Any]) -> DAG:
    file, problem = f"datasets/{name}/dataset.yml", None
    try:
        settings = _read(root, file)
        description, schedule = str(settings.get("description", "")), _schedule(file, settings.get("schedule"))
    except ValueError as error:
        problem = description = str(error)
        schedule = _WHILE_BROKEN
    with DAG(
        prefix + re.sub(r"\W", "_", name),
        description=description,
        schedule=schedule,
        # It also makes UTC the schedule's zone.
        start_date=datetime(2025, 1, 1, tzinfo=UTC),
        # Cursors, not Airflow's intervals, decide what a run reads.
        catchup=False,
        max_active_runs=1,
        default_args=task_options,
        tags={"lockgate", "broken"} if problem else {"lockgate"},
    ) as dag:
        common: dict[str, Any] = {"workspace": root, "python": python, "dataset": name}
        stage = Stage(task_id="stage", problem=problem, **common)
        stage >> Promote(task_id="promote", **common) >> CatchUp(task_id="catch_up", **common)
    return dag


def _read(root: Path, file: str) -> dict[str, Any]:
    try:
        # All as text: this parser's older YAML would take a dataset named `no` for false.
        settings = yaml.load((root / file).read_bytes(), yaml.BaseLoader) or {}
    except OSError as error:
        raise ValueError(f"{root / file} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which could hold a secret.
        mark = getattr(error, "problem_mark", None)
        place = f"{file}, line {mark.line + 1}" if mark else file
        raise ValueError(f"{place}: this is not valid YAML.") from None
    if not isinstance(settings, dict):
        raise ValueError(f"{file} should be a mapping of settings.")
    return settings


def _schedule(file: str, expression: object) -> str | None:
    if expression in (None, "", "null", "~"):
        return None
    try:
        # Airflow would find out only later, and might then drop the other DAGs of the file too.
        return check_cron(str(expression))
    except ValueError as error:
        raise ValueError(f"{file}: schedule: {error}.") from None
