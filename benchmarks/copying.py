"""`copy` beside the first load, from and to each store. Usage: python -m benchmarks.copying [ROWS]"""

import sys
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.growth import COPY
from benchmarks.processes import lockgate, measure
from datasets.subscribers import sample
from tests.support.harness import Project
from tests.support.postgres_server import throwaway_postgres

_STEP = 100_000


def students(folder, rows):
    project = Project(folder, examples=["subscribers"])
    file = "datasets/subscribers/dataset.yml"
    project.write(file, project.read(file).replace("datasets/subscribers/sample.db", "source.db"))
    sample.write(project.source, _STEP)
    for _ in range(rows // _STEP - 1):
        project.sql(COPY)
    return project


def numbers(folder, rows):
    """A CSV file without cleaning or rules, whose first load is the quickest to match."""
    project = Project(folder)
    inputs.write(inputs.invent("numeric", rows), file := project.root / "records.csv")
    project.cli("add", project.dataset, "--from", file)
    return project


def show(what, cost):
    print(f"  {what:24}{cost}, {cost.processor_seconds:.1f} s of processor time")


def compare(project, server, folder):
    def copy(*places):
        return measure(sys.executable, "-m", "pipeline", "-C", project.root, "copy", project.dataset, *places)

    with server.database() as loaded, server.database() as copied:
        show("first load on SQLite", lockgate(project))
        show("Postgres from SQLite", copy("--to", copied))
        show("folder from SQLite", copy("--to", folder / "first"))
        project.database = loaded
        project.configure()
        show("first load on Postgres", lockgate(project))
        show("folder from Postgres", copy("--to", folder / "second"))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with throwaway_postgres([]) as postgres:
        for make in (students, numbers):
            with tempfile.TemporaryDirectory() as name:
                print(f"{count:,} {make.__name__}")
                compare(make(Path(name, "workspace"), count), postgres, Path(name))
