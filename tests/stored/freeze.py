"""Dumps a small store in the present format. Run `python -m tests.stored.freeze` once for each new format.

The dumps of earlier formats never change: every later Lockgate must open them.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import sqlite_utils

from pipeline.store.formats import current_format
from tests.support.harness import Project
from tests.support.postgres_server import postgres_programs, throwaway_postgres

DUMPS = Path(__file__).parent
SQLITE_FILES = {"production": "prod/shop.db", "journal": "staging/shop/runs.db"}
POLL = """
    from pipeline.sources.feed import Records

    def pull(feed):
        yield Records([{"at": feed.now.isoformat(), "person": 1}])
"""


def define(project, **more_columns):
    sources = {
        "db": {"type": "sql", "url": "sqlite:///source.db"},
        "feed": {"type": "python", "function": "poll.pull", "live": True},
    }
    columns = {"id": "integer", "name": {"type": "text", "required": True}} | more_columns
    visits = {"at": "timestamp", "person": {"type": "integer", "references": "people.id"}}
    project.write("datasets/shop/poll.py", POLL)
    project.define(
        settings={"sources": sources, "retain": {"age": "5200w"}},
        people={"expects": ["id", "name", "note"], "columns": columns},
        visits={"from": "feed", "write": "append", "key": "at", "surrogate": "number", "columns": visits},
    )


def live_a_little(project):
    """It ends with history, an archive, quarantine, surrogates and a saved pull."""
    define(project, note="text")
    for day, name in ((1, "first"), (2, "second")):
        project.fill("people", "id, name, note", [(1, name, "kept"), (2, None, "")])
        project.run(now=f"2025-01-0{day}T00:00Z")
    define(project)
    project.run("held", now="2025-01-03T00:00Z")
    project.cli("approve", "shop", "--note", "No notes.")
    project.stage(now="2025-01-04T00:00Z")


if __name__ == "__main__":
    os.environ["LOGNAME"] = "steward"
    with tempfile.TemporaryDirectory() as folder, throwaway_postgres() as server, server.database() as url:
        live_a_little(local := Project(Path(folder, "sqlite")))
        for part, file in SQLITE_FILES.items():
            with (
                sqlite_utils.Database(local.root / file) as database,
                (DUMPS / f"{current_format()}-{part}.sql").open("x") as dump,
            ):
                print(*database.iterdump(), sep="\n", file=dump)
        live_a_little(Project(Path(folder, "postgres"), url))
        command = [postgres_programs() / "pg_dump", "--inserts", "--no-owner", "--exclude-table=*.r[0-9]*", url]
        lines = subprocess.check_output(command, text=True).splitlines()
        with (DUMPS / f"{current_format()}-postgres.sql").open("x") as dump:
            print(*(line for line in lines if line and not line.startswith(("--", "\\"))), sep="\n", file=dump)
