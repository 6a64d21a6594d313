"""The long runs. Usage: python -m tests.soak kills [KILLS] [SEED], or python -m tests.soak folders [EXAMPLES] [SEED]"""

import sys
import tempfile
import time
from pathlib import Path

from tests.run.test_folder_machine import Folder
from tests.support.crashes import Twins
from tests.support.machines import explore
from tests.support.postgres_server import throwaway_postgres

EXAMPLES_IN_A_ROUND = 250


def kill(name, database, kills=500, seed=1):
    with tempfile.TemporaryDirectory() as folder:
        left = Twins(Path(folder), database, rows=1000).soak(kills, seed)
    print(f"{name}: of {kills} kills, {left['old']} left the old version and {left['new']} the new; all recovered")


def kills(*arguments):
    kill("SQLite", "sqlite", *arguments)
    with throwaway_postgres(settings=()) as server, server.database() as url:
        kill("Postgres", url, *arguments)


def folders(examples=5000, first_seed=1):
    """Each round has its own seed, so a failure can be repeated without the rounds before it."""
    for seed, done in enumerate(range(0, examples, EXAMPLES_IN_A_ROUND), first_seed):
        count = min(EXAMPLES_IN_A_ROUND, examples - done)
        explore(Folder, None, count, seed)
        print(f"SQLite, seed {seed}: {count} examples kept the promises", flush=True)


if __name__ == "__main__":
    began = time.monotonic()
    {"kills": kills, "folders": folders}[sys.argv[1]](*map(int, sys.argv[2:]))
    print(f"That took {(time.monotonic() - began) / 60:.1f} minutes.")
