"""Real processes that are killed in mid-run, compared with a twin that nothing disturbs."""

import atexit
import functools
import itertools
import multiprocessing
import os
import random
import signal
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pipeline.definition.workspace import Workspace
from pipeline.report import logs
from pipeline.run import commands
from pipeline.run.options import Options
from pipeline.store.postgres.postgres_database import Postgres
from pipeline.store.sqlite.sqlite_database import Sqlite
from tests.support.harness import Project

# Each child is forked from a process that has done the slow imports, so its time goes into the run itself.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "tests.support.crashes",
        "pipeline.run.intake",
        "pipeline.sources.files",
        "pipeline.sources.http",
        "pipeline.sources.python",
        "pipeline.sources.sql.sql_columns",
        "pipeline.sources.sql.sql_pull",
        "pipeline.store.postgres.binary_copy",
        "pipeline.store.source.source_scan",
        "pipeline.store.sqlite.bulk_insert",
        "sqlalchemy.dialects.sqlite",
    ]
)


def die_before_step(step):
    """A step is anything that writes: a statement, a bulk load, a log entry or the changelog."""
    steps = itertools.count(1)

    def guard(owner, name):
        original = getattr(owner, name)

        def guarded(*arguments, **options):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*arguments, **options)

        setattr(owner, name, guarded)

    for store in (Sqlite, Postgres):
        for name in ("execute", "execute_many", "load", "drop_change_set", "close"):
            guard(store, name)
    guard(logs, "_append")
    guard(Path, "replace")


def run_in_child(root, dataset, now, step=None, started=None):
    workspace = Workspace.open(root)
    if step:
        die_before_step(step)
    if started:
        started.send(True)
    raise SystemExit(commands.run(workspace, dataset, Options(now=now)).exit_code)


def club(folder, database="sqlite"):
    project = Project(folder, database)
    members = {"id": "integer", "team": {"type": "integer", "references": "teams.id"}, "round": "integer"}
    project.define(
        settings={"checks": {"deletion_limit": "off", "quarantine_limit": "off"}},
        teams={"columns": {"id": "integer", "round": "integer"}},
        members={"columns": members},
    )
    return project


def change_source(project, rows, turn):
    """Every round inserts, updates, deletes, quarantines and releases something."""
    project.fill("teams", "id, round", [(n, turn) for n in range(3)])
    members = [(n, 9 if n == 5 + turn % 2 else n % 3, turn * (n % 2)) for n in range(rows) if n != turn % 2]
    project.fill("members", "id, team, round", members)


def time_of(turn):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=turn)


class Snapshot(NamedTuple):
    contents: dict
    changelog: str = ""
    history: list = []

    @classmethod
    def of(cls, project, turn):
        replaced = f"SELECT id, team, round, _version, _until FROM _history_members WHERE _until >= {turn - 1}"
        return cls(project.contents(), project.changelog, project.query(f"{replaced} ORDER BY 1, 4"))


class Undisturbed:
    """The twin that nothing disturbs. Its rounds are the same in every test, so each is run once."""

    def __init__(self, rows):
        self._folder = tempfile.TemporaryDirectory()
        atexit.register(self._folder.cleanup)
        self._project, self._rows = club(self._folder.name), rows
        self._snapshots = [Snapshot(self._project.contents())]

    def after(self, turn):
        for next_turn in range(len(self._snapshots), turn + 1):
            change_source(self._project, self._rows, next_turn)
            self._project.run(now=time_of(next_turn))
            self._snapshots.append(Snapshot.of(self._project, next_turn))
        return self._snapshots[turn]


shared_twin = functools.cache(Undisturbed)


class Twins:
    """Each round changes the source, disturbs one twin's run, and then compares the two."""

    def __init__(self, folder, database, rows=30):
        self.victim, self.twin = club(folder / "victim", database), shared_twin(rows)
        self.rows, self.round, self.seconds = rows, 0, 0.5
        self.endings = {"old": 0, "new": 0}

    @property
    def now(self):
        return time_of(self.round)

    def play(self, disturb):
        """Returns what `disturb` returns."""
        self.round = turn = self.round + 1
        change_source(self.victim, self.rows, turn)
        old, new = self.twin.after(turn - 1).contents, self.twin.after(turn).contents

        result = disturb()
        left = self.victim.contents()
        assert left in (old, new), f"round {turn} left half a version"
        self.endings["new" if left == new else "old"] += 1
        self.victim.run("unchanged" if left == new else "promoted", now=self.now)
        assert Snapshot.of(self.victim, turn) == self.twin.after(turn)
        assert "running" not in [record["outcome"] for record in self.victim.json("log", "-n", 3)]
        return result

    def child(self, **options):
        process = PROCESSES.Process(target=run_in_child, args=(self.victim.root, "shop", self.now), kwargs=options)
        process.start()
        return process

    def kill_at_step(self, step):
        """Returns whether the run got as far as that step."""
        process = self.child(step=step)
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        return process.exitcode != 0

    def kill_at_random(self, chance):
        """Returns whether the signal came before the run's end."""
        receiver, sender = PROCESSES.Pipe(duplex=False)
        process = self.child(started=sender)
        receiver.recv()
        began, delay = time.monotonic(), chance.uniform(0, self.seconds)
        process.join(delay)
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        # Keep the range of delays a little longer than a run, so that its end is hit too.
        self.seconds = (time.monotonic() - began) * 1.1 if process.exitcode == 0 else self.seconds * 1.01
        return process.exitcode != 0

    def soak(self, kills, seed):
        chance = random.Random(seed)
        landed = {"old": 0, "new": 0}
        while sum(landed.values()) < kills:
            before = self.endings["new"]
            if self.play(lambda: self.kill_at_random(chance)):
                landed["new" if self.endings["new"] > before else "old"] += 1
        return landed
