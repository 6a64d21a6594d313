"""Kills runs at random moments on each store. Usage: python -m tests.soak [KILLS] [SEED]"""

import sys
import tempfile
import time
from pathlib import Path

from tests.crashes import Twins
from tests.postgres_server import throwaway_postgres


def soak(name, database, kills=500, seed=1):
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        left = Twins(Path(folder), database, rows=1000).soak(kills, seed)
    minutes = (time.monotonic() - began) / 60
    print(
        f"{name}: {kills} kills in {minutes:.1f} min; {left['old']} left the old version and {left['new']} the new;"
        " all recovered"
    )


if __name__ == "__main__":
    arguments = [int(argument) for argument in sys.argv[1:]]
    soak("SQLite", "sqlite", *arguments)
    with throwaway_postgres(settings=()) as server, server.database() as url:
        soak("Postgres", url, *arguments)
