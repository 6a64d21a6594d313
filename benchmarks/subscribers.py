"""The subscriber job, side by side with dlt and a pandas script.

Usage: python -m benchmarks.subscribers PEERS_PYTHON [STUDENTS] [REPEATS]
"""

import hashlib
import shutil
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg

from benchmarks.peers.job import COLUMNS
from benchmarks.processes import best, lockgate, measure
from datasets.subscribers import sample
from tests.support.harness import Project
from tests.support.postgres_server import throwaway_postgres

PEERS = Path(__file__).parent / "peers"
SOURCE = "datasets/subscribers/sample.db"


def students(location, schema="main"):
    """A digest of the rows, by which the sides are compared."""
    is_file = isinstance(location, Path)
    with closing(sqlite3.connect(location) if is_file else psycopg.connect(location)) as database:
        rows = database.execute(f"SELECT {', '.join(COLUMNS)} FROM {schema}.students ORDER BY uuid")
        digest = hashlib.sha256()
        for row in rows:
            digest.update("|".join(map(str, row)).encode())
    return digest.hexdigest()


def one_round(folder, store, url, peers, first, edited):
    """Each side's cost, by case."""
    project, costs = Project(folder / "lockgate", url or "sqlite", ["subscribers"]), {}

    def ours(source):
        shutil.copyfile(source, project.root / SOURCE)
        cost = lockgate(project)
        return cost, students(url, "subscribers") if url else students(project.root / "prod/subscribers.db")

    def dlt(source, disposition):
        file = folder / f"{disposition}.db"
        cost = measure(
            peers, PEERS / "with_dlt.py", source, url or f"sqlite:///{file}", disposition, folder / disposition
        )
        return cost, students(url, disposition) if url else students(file)

    def pandas(source):
        return measure(peers, PEERS / "with_pandas.py", source, folder / "script.db"), students(folder / "script.db")

    def case(title, **sides):
        assert len({rows for _, rows in sides.values()}) == 1, f"the sides differ in {title}"
        costs.update({(f"{store}, {title}", side): cost for side, (cost, _) in sides.items()})

    case("first load", lockgate=ours(first), dlt=dlt(first, "append"), **({} if url else {"script": pandas(first)}))
    costs[f"{store}, nothing changed", "lockgate"] = lockgate(project)
    dlt(first, "merge")
    case("1% changed", lockgate=ours(edited), dlt=dlt(edited, "merge"))
    return costs


def main(peers, count=1_000_000, repeats=2):
    costs = defaultdict(list)
    with tempfile.TemporaryDirectory() as name, throwaway_postgres(settings=()) as server:
        first, edited, small = (Path(name, f"{file}.db") for file in ("first", "edited", "small"))
        sample.write(first, count)
        sample.write(small, 5000)
        shutil.copyfile(first, edited)
        with closing(sqlite3.connect(edited)) as database, database:
            database.execute("UPDATE cademycode_students SET name = name || ' Jr' WHERE uuid % 100 = 0")
        for _ in range(repeats):
            for store in ("SQLite", "Postgres"):
                with ExitStack() as scratch:
                    folder = Path(scratch.enter_context(tempfile.TemporaryDirectory(dir=name)))
                    url = scratch.enter_context(server.database()) if store == "Postgres" else None
                    for title, cost in one_round(folder, store, url, peers, first, edited).items():
                        costs[title].append(cost)
            costs["5,000 rows", "script"].append(measure(peers, PEERS / "with_pandas.py", small, Path(name, "out.db")))
        began = time.monotonic()
        with first.open("rb") as file:
            hashlib.file_digest(file, "sha256")
        print(f"hashing the source: {time.monotonic() - began:.2f} s")
    for (title, side), found in costs.items():
        print(f"{title}: {side} {best(found)}  (slowest {max(cost.seconds for cost in found):.2f} s)")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
