"""Times each command that touches rows, beside dlt where it has the job: python -m benchmarks.commands --help"""

import argparse
import compileall
import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import astuple
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import psycopg
from ruamel.yaml import YAML

from benchmarks import inputs
from benchmarks.inputs import TABLE
from benchmarks.processes import Cost, best, measure
from tests.support.harness import CHECKOUT, Project
from tests.support.postgres_server import throwaway_postgres
from tests.support.web import Reply, serve

PEER = Path(__file__).parent / "peers" / "load_with_dlt.py"
# The forms of a source for each store, with the share of a large table's rows that each gets.
FORMS = {
    "sqlite": {"csv": 1, "parquet": 1, "jsonl": 1, "xlsx": 1 / 6, "sqlite": 1, "http": 1 / 3, "tokens": 1 / 3},
    "postgres": {"csv": 1, "postgres": 1},
}
EXPORTS = ("export-csv", "export-jsonl", "export-parquet", "share-db", "share-folder")
LATER_COMMANDS = ("changed", "diff", *EXPORTS, "model", "rollback")
BUILT_ON = ("add", "run", "changed", "model")
PAGE_ROWS = 1000


class Job(NamedTuple):
    shape: str
    size: str
    form: str
    store: str

    @property
    def commands(self):
        return ("add", "run", *(LATER_COMMANDS if (self.size, self.form) == ("large", "csv") else ()))

    def case(self, command):
        return f"{self.shape} {self.size} {self.form}-to-{self.store} {command}"


def all_jobs(shapes):
    for shape in shapes:
        for store, forms in FORMS.items():
            yield from (Job(shape, "large", form, store) for form in forms)
            yield Job(shape, "small", "csv", store)


class Bench:
    """What the jobs share: their inputs, a Postgres server and dlt's times."""

    def __init__(self, options, resources):
        self.options, self.resources = options, resources
        self.folder = options.keep or Path(resources.enter_context(tempfile.TemporaryDirectory()))
        self.folder.mkdir(parents=True, exist_ok=True)
        self._times = self.folder / "dlt.json"
        self.whole = cache(self._whole)

    @cached_property
    def server(self):
        # With Postgres' own defaults, since the tests' settings turn off fsync.
        return self.resources.enter_context(throwaway_postgres([]))

    def _whole(self, shape):
        if self.options.file:
            return inputs.read(self.options.file)
        return inputs.invent(shape, int(inputs.LARGE[shape] * self.options.scale))

    def table(self, job):
        whole = self.whole(job.shape)
        return whole[: inputs.SMALL if job.size == "small" else int(len(whole) * FORMS[job.store][job.form])]

    def file(self, name, table):
        if not (path := self.folder / f"{len(table)}-{name}").exists():
            inputs.write(table, draft := path.with_stem(f"draft-{os.getpid()}"))
            draft.rename(path)
        return path

    def dlt(self, case, load):
        known = json.loads(self._times.read_text()) if self._times.exists() else {}
        if case not in known and self.options.dlt:
            known[case] = astuple(best(load() for _ in range(self.options.repeats)))
            self._times.write_text(json.dumps(known, indent=1))
        return Cost(*known[case]) if case in known else None


class Trial:
    """One job in a new workspace. Each command returns its cost, once it has checked the result."""

    def __init__(self, bench, job, scratch):
        self.bench, self.job, self.scratch, self.table = bench, job, scratch, bench.table(job)
        self.folder = Path(scratch.enter_context(tempfile.TemporaryDirectory()))
        self.url = self._database() if job.store == "postgres" else None
        self.project = Project(self.folder / "workspace", self.url or "sqlite")
        self.project.configure(datasets=[])
        self.project.dataset = TABLE
        self.source = self._offer()

    def _database(self):
        return self.scratch.enter_context(self.bench.server.database())

    def _offer(self):
        job, table = self.job, self.table
        if job.form == "postgres":
            url = self._database()
            self.bench.server.admin("GRANT CREATE ON SCHEMA public TO pipeline", database=url.rpartition("/")[2])
            inputs.fill_postgres(table, url)
            return url
        if job.form in ("http", "tokens"):
            pages = [inputs.as_json(table[n : n + PAGE_ROWS], lines=False) for n in range(0, len(table), PAGE_ROWS)]

            def answer(request):
                page = int(request.query.get("page", 0))
                link = {"Link": f'<{site.url}/{TABLE}?page={page + 1}>; rel="next"'} if page + 1 < len(pages) else {}
                return Reply(pages[page].encode(), headers={"Content-Type": "application/json"} | link)

            def answer_by_token(request):
                page = int(request.query.get("cursor", "t0")[1:])
                token = f"t{page + 1}" if page + 1 < len(pages) else ""
                body = f'{{"data": {pages[page]}, "next_cursor": "{token}"}}'
                return Reply(body.encode(), headers={"Content-Type": "application/json"})

            site = self.scratch.enter_context(serve(answer if job.form == "http" else answer_by_token))
            return f"{site.url}/{TABLE}"
        path = self.project.root / f"{TABLE}.{job.form}"
        shutil.copyfile(self.bench.file(f"{job.shape}.{job.form}", table), path)
        return path

    def _lockgate(self, *arguments):
        return measure(sys.executable, "-m", "pipeline", "-C", self.project.root, *arguments)

    def _require(self, found, what, wanted=None):
        if found != (wanted := len(self.table) if wanted is None else wanted):
            sys.exit(f"{self.job.case(what)}: {found:,} rows instead of {wanted:,}")

    def _count(self, rows):
        return self.project.value(f"SELECT count(*) FROM {rows}")

    def _edited_file(self):
        return self.bench.file(f"{self.job.shape}-edited.csv", inputs.edited(self.table))

    @cached_property
    def _definition(self):
        return YAML(typ="safe").load(self.project.read(f"datasets/{TABLE}/dataset.yml"))

    def add(self):
        return self._lockgate("add", TABLE, "--from", self.source)

    def run(self):
        cost = self._lockgate("run")
        self._require(self._count(TABLE), "run")
        return cost

    def changed(self):
        shutil.copyfile(self._edited_file(), self.source)
        cost = self._lockgate("run")
        self._require(self._count(TABLE), "changed")
        self._require(self._count("_versions"), "changed, in the ledger", 2)
        return cost

    def diff(self):
        """Of the first load, so that every row differs."""
        return self._lockgate("diff", TABLE, "--to", 1)

    def export(self, form):
        path = self.folder / f"export.{form}"
        cost = self._lockgate("export", TABLE, TABLE, "-o", path)
        self._require(path.read_bytes().count(b"\n") if form == "jsonl" else len(inputs.read(path)), "export")
        return cost

    def share(self, form):
        path = self.folder / ("copy.db" if form == "db" else "site")
        cost = self._lockgate("export", TABLE, "-o", path)
        if form == "folder":
            self._require(len(inputs.read(path / f"{TABLE}.csv")), "share-folder")
        else:
            with closing(sqlite3.connect(path)) as copy:
                self._require(copy.execute(f"SELECT count(*) FROM {TABLE}").fetchone()[0], "share-db")
        return cost

    def rollback(self):
        """It restores the changed rows, and removes all those of the model."""
        cost = self._lockgate("rollback", TABLE, "--to", 1)
        self._require(self._count(TABLE), "rollback")
        return cost

    def model(self):
        """A model that copies every row."""
        table = self._definition["tables"][TABLE]
        types = {name: kind if isinstance(kind, str) else kind["type"] for name, kind in table["columns"].items()}
        if not table.get("key"):
            return None
        self._definition["tables"]["copied"] = {"model": "copied.sql", "key": table["key"], "columns": types}
        self.project.write(f"datasets/{TABLE}/dataset.yml", self._definition)
        columns = ", ".join(f'"{name}"' for name in types)
        self.project.write(f"datasets/{TABLE}/copied.sql", f"SELECT {columns} FROM {{{{ ref('{TABLE}') }}}} AS r")
        cost = self._lockgate("run")
        self._require(self._count("copied"), "model")
        return cost

    def do(self, command):
        name, *arguments = command.split("-")
        return getattr(self, name)(*arguments)

    def beside(self, command):
        """What dlt takes for the same."""
        key = self._definition["tables"][TABLE].get("key", []) if command == "changed" else []
        if command != "run" and not key:
            return None

        def load():
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            url = self._database() if self.url else f"sqlite:///{folder}/peer.db"
            sources = [self.bench.file(f"{self.job.shape}.csv", self.table), self._edited_file()] if key else []
            for source in sources or [f"sqlite:///{self.source}" if self.job.form == "sqlite" else self.source]:
                cost = measure(self.bench.options.dlt, PEER, self.job.form, source, url, folder, *key)
            with closing(psycopg.connect(url) if self.url else sqlite3.connect(folder / "peer.db")) as database:
                schema = ("merged" if key else "appended") if self.url else "main"
                self._require(database.execute(f"SELECT count(*) FROM {schema}.{TABLE}").fetchone()[0], "with dlt")
            return cost

        return self.bench.dlt(f"{self.job.case(command)} {len(self.table)}", load)


def time_job(bench, job, wanted):
    """Prints a row for each wanted command. Those before it are run all the same, since it builds on them."""
    needed = [c for c in job.commands[: job.commands.index(wanted[-1]) + 1] if c in wanted or c in BUILT_ON]
    costs, peers = {command: [] for command in needed}, {}
    for _ in range(bench.options.repeats):
        with ExitStack() as scratch:
            trial = Trial(bench, job, scratch)
            for command in needed:
                costs[command] += filter(None, [trial.do(command)])
                if command in wanted and command not in peers:
                    peers[command] = trial.beside(command)
    first = best(costs["run"]).seconds if "run" in costs else None
    for command in filter(costs.get, wanted):
        ours, peer = best(costs[command]), peers[command]
        cells = [job.case(command), f"{len(trial.table):,}", ours, f"{ours.processor_seconds:.2f} s", peer or ""]
        cells.append(f"{ours.seconds / peer.seconds:.2f}" if peer else "")
        cells.append(f"{ours.seconds / first:.2f}" if first and command != "run" else "")
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="patterns that a case must all match, such as wide csv-to-sqlite run")
    parser.add_argument("--dlt", type=Path, metavar="PYTHON", help="the Python of an environment that has dlt")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the inputs and dlt's times for the next time")
    parser.add_argument("--file", type=Path, help="a CSV or Parquet file, in place of the invented tables")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows of the large tables")
    parser.add_argument("--repeats", type=int, default=1, help="take the best of so many")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("LOCKGATE_", "PG"))]:
        del os.environ[name]  # They could name a real database.
    compileall.compile_dir(CHECKOUT / "pipeline", quiet=1)  # As pip has done for dlt.
    print("| Case | Rows | Lockgate | Processor | dlt | Ratio to dlt | Ratio to first load |")
    print("| --- | ---: | --- | ---: | --- | ---: | ---: |")
    with ExitStack() as resources:
        bench = Bench(options, resources)
        for job in all_jobs([options.file.stem] if options.file else inputs.LARGE):
            if wanted := [c for c in job.commands if all(re.search(word, job.case(c)) for word in options.cases)]:
                time_job(bench, job, wanted)


if __name__ == "__main__":
    main()
