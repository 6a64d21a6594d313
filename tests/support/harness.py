"""A scratch workspace with a real source database, driven as a user would drive it."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from datetime import datetime
from pathlib import Path

import psycopg
import pytest
import sqlite_utils
from click.testing import CliRunner
from ruamel.yaml import YAML

from pipeline import store
from pipeline.cli import main
from pipeline.definition.workspace import Workspace
from pipeline.run import commands
from pipeline.run.options import Options
from pipeline.setup.scaffold import init
from pipeline.store.production import Production
from pipeline.store.shapes import QUARANTINE
from tests.support.postgres_server import postgres_programs

CHECKOUT = Path(__file__).resolve().parents[2]
REAL_DATA = CHECKOUT.parent / "shared" / "data"


def real_data(name):
    if not (REAL_DATA / name).exists():
        pytest.skip(f"the recorded input {name} is not beside the checkout")
    return REAL_DATA / name


def require(found, what):
    """Skips without a program that the test needs, except in CI, which must have it."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def programs_with_lockgate(parent):
    """A folder for PATH. Its `lockgate` is the one on PYTHONPATH, whichever is installed."""
    folder = parent / "programs"
    folder.mkdir()
    (folder / "lockgate").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m pipeline "$@"\n')
    (folder / "lockgate").chmod(0o755)
    return folder


class Project:
    def __init__(self, root, database="sqlite", examples=()):
        self.root, self.database = Path(root), database
        self.dataset = examples[0] if examples else "shop"
        self.source = self.root / "source.db"
        init(self.root, examples)
        self.configure()

    def configure(self, **settings):
        self.write("lockgate.yml", {"datasets": [self.dataset], "database": self.database} | settings)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(textwrap.dedent(content), encoding="utf-8")
        elif name.endswith(".json"):
            path.write_text(json.dumps(content))
        else:
            yaml = YAML(typ="safe")
            yaml.sort_base_mapping_type_on_output = False
            yaml.dump(json.loads(json.dumps(content)), path)

    def read(self, name):
        path = self.root / name
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def define(self, source=None, settings=None, **tables):
        """Each table mirrors the source table of its name, by `id`, unless it says otherwise."""
        source = source or {}
        usual = {"write": "mirror", "key": ["id"]}
        self.write(
            f"datasets/{self.dataset}/dataset.yml",
            {
                "sources": {
                    "db": source if "type" in source else {"type": "sql", "url": "sqlite:///source.db"} | source
                },
                "tables": {
                    name: (
                        {}
                        if "model" in table
                        else {"from": f"db.{name}" if source.get("type", "sql") == "sql" else "db"}
                    )
                    | usual
                    | table
                    for name, table in tables.items()
                },
            }
            | (settings or {}),
        )

    def suite(self, table, *expectations):
        entries = [
            {"type": f"expect_{kind}", "kwargs": arguments} | (more[0] if more else {})
            for kind, arguments, *more in expectations
        ]
        self.write(f"expectations/{self.dataset}/{table}.json", {"name": table, "expectations": entries})

    def sql(self, script):
        """Change the source."""
        with sqlite_utils.Database(self.source) as source:
            source.executescript(script)

    def fill(self, table, columns, rows):
        """Replace a source table. Its columns have no type, so values stay as they are given."""
        with closing(sqlite3.connect(self.source)) as connection, connection:
            connection.execute(f"DROP TABLE IF EXISTS {table}")
            connection.execute(f"CREATE TABLE {table} ({columns})")
            rows = list(rows)
            if rows:
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    @property
    def workspace(self):
        return Workspace.open(self.root)

    def _do(self, command, expect, now=None, progress=lambda activity: None, **options):
        clock = datetime.fromisoformat(now) if isinstance(now, str) else now
        record = command(self.workspace, self.dataset, Options(now=clock, on_progress=progress, **options))
        if expect:
            assert record.outcome == expect, (record.findings, self.read("logs/tracebacks.log"))
        assert all(counts.balanced for counts in record.tables.values())
        return record

    def run(self, expect="promoted", **options):
        return self._do(commands.run, expect, **options)

    def stage(self, expect="staged", **options):
        return self._do(commands.stage, expect, **options)

    def promote(self, expect="promoted"):
        return self._do(commands.promote, expect)

    def cli(self, *arguments, code=0):
        result = CliRunner().invoke(main, ["-C", str(self.root), *map(str, arguments)], catch_exceptions=False)
        assert code is None or result.exit_code == code, result.output
        return result

    def json(self, *arguments, code=0):
        return json.loads(self.cli(*arguments, "--json", code=code).stdout)

    def process(self, *arguments, python=(), **options):
        command = [sys.executable, *python, "-m", "pipeline", "-C", str(self.root), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=CHECKOUT, timeout=200, **options)

    def connect(self):
        """An analyst's own connection to production."""
        if self.database != "sqlite":
            return psycopg.connect(self.database, autocommit=True, options=f"-c search_path={self.dataset}")
        return closing(sqlite3.connect(self.root / "prod" / f"{self.dataset}.db", isolation_level=None))

    def back_up(self):
        """Returns a function that puts production back, and leaves staging as it is."""
        if self.database == "sqlite":
            copy = sqlite3.connect(":memory:")
            with self.connect() as production:
                production.backup(copy)

            def restore():
                with self.connect() as production:
                    copy.backup(production)

            return restore
        command = [
            postgres_programs() / "pg_dump",
            "--no-owner",
            "--inserts",
            f"--schema={self.dataset}",
            self.database,
        ]
        dump = re.sub(r"(?m)^\\.*", "", subprocess.check_output(command, text=True))
        return lambda: self.query(f"DROP SCHEMA {self.dataset} CASCADE; {dump}")

    def query(self, sql):
        with self.connect() as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def value(self, sql):
        return self.query(sql)[0][0]

    def rows(self, table):
        """A published table in key order, in a form that is the same on both stores."""
        with store.reading(self.workspace, self.dataset) as db:
            shape = (Production(db).contract().tables | {QUARANTINE.name: QUARANTINE}).get(table)
            return _published(db, shape) if shape else []

    def reasons(self):
        return sorted(reason for (reason,) in self.query("SELECT reasons FROM _quarantine"))

    def contents(self):
        """Everything that analysts can see."""
        with store.reading(self.workspace, self.dataset) as db:
            production = Production(db)
            version = production.state().version
            tables = {name: _published(db, shape) for name, shape in production.contract().tables.items()}
            entries = _published(db, QUARANTINE) if version else []
        return {"version": version, "quarantine": sorted((row[1], row[3], row[5], row[6]) for row in entries)} | tables

    @property
    def log(self):
        return self.read("logs/errors.log")

    @property
    def changelog(self):
        return self.read("changelog.md")

    def copy_in(self, path, name):
        shutil.copyfile(path, self.root / name)


def _published(db, shape):
    return [tuple(row.values()) for row in db.read_whole(shape, db.published(shape.name))]


def counts(record, table):
    """Only the figures that are not zero."""
    return record.tables[table].model_dump(exclude_defaults=True)


def found(record, *severities):
    return [(f.check, f.severity) for f in record.findings if not severities or f.severity in severities]
