"""What a warm poll of the bikeshare dataset costs: python -m benchmarks.polling"""

import argparse
import json
import os
import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from datasets.bikeshare import sample
from pipeline import store
from pipeline.store.production import Production
from pipeline.store.sql_text import literal, names
from pipeline.values import timestamp_text
from tests.support.gbfs_service import Service
from tests.support.harness import Project
from tests.support.postgres_server import throwaway_postgres
from tests.support.web import serve

STATIONS = 1811
MEMORY_STATIONS = 100
WARM_UP = 3


@contextmanager
def workspaces(kind, number):
    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="lockgate-polling-")))
        # With Postgres' own defaults, since the tests' settings turn off fsync.
        server = resources.enter_context(throwaway_postgres([])) if kind == "postgres" else None
        databases = [resources.enter_context(server.database()) if server else "sqlite" for _ in range(number)]
        yield [Project(folder / str(n), database, ["bikeshare"]) for n, database in enumerate(databases)]


def advance(service):
    """Renders the next status beforehand, so that inventing it is not timed."""
    service.wait(minutes=1)
    service.instead["station_status"] = json.dumps(service.document("station_status")).encode()
    service.asked()


def poll(project, service):
    """The seconds that it took, and the status rows that it kept."""
    began = time.perf_counter()
    record = project.run(None, now=service.now, paced=True)
    seconds = time.perf_counter() - began
    assert record.outcome in ("promoted", "unchanged") and record.tables["station_status"].read, record
    return seconds, record.tables["station_status"].inserted


def add_history(project, rows, before):
    """Copies the first poll to earlier times, oldest first, and tells the pipeline's state of the new rows."""
    with store.connect(project.workspace, project.dataset, write=True, wait=0) as db:
        production, table = Production(db), db.published("station_status")
        state, shape = production.state(), production.contract().tables["station_status"]
        status = state.tables[shape.name]
        copies, copied = -(-rows // status.rows), names([*shape.compared, "station_id", "_version"])
        if project.database == "sqlite":
            db.query("PRAGMA cache_size = -100000")
        with db.transaction():
            db.guard(shape, on=False)
            db.execute(f"CREATE TEMP TABLE first_poll AS SELECT * FROM {table}")
            for copy in range(1, copies):
                at = db.cast(literal(timestamp_text(before - timedelta(minutes=10 * (copies - copy)))), "timestamp")
                db.execute(
                    f"INSERT INTO {table} (status_id, last_updated, {copied})"
                    f" SELECT status_id + {copy * status.rows}, {at}, {copied} FROM first_poll"
                )
            db.guard(shape, on=True)
            status.rows *= copies
            status.nulls = {name: nulls * copies for name, nulls in status.nulls.items()}
            state.surrogates[shape.name] = status.rows
            production.save_state(state)
    if project.database != "sqlite":
        project.query("VACUUM ANALYZE station_status")  # Or autovacuum would do it while the polls are timed.
    assert project.value("SELECT count(*) FROM station_status") == status.rows
    return status.rows


def read_current(project):
    began = time.perf_counter()
    assert len(project.query("SELECT * FROM current_station_status")) == STATIONS
    return time.perf_counter() - began


def measure_time(kind, service, rows, polls):
    service.system = sample.System(STATIONS)
    with workspaces(kind, 2) as projects:
        advance(service)
        for project in projects:
            poll(project, service)
        stored = add_history(projects[1], rows, service.now)
        timings, views, kept = ([], []), ([], []), ([], [])
        for number in range(-WARM_UP, polls):
            advance(service)
            # Both get the same poll, and take turns to go first, so that noise hits them alike.
            for side in (number % 2, 1 - number % 2):
                seconds, inserted = poll(projects[side], service)
                if number >= 0:
                    timings[side].append(seconds)
                    kept[side].append(inserted)
                    views[side].append(read_current(projects[side]))
    assert kept[0] == kept[1]
    median = statistics.median
    print(f"{kind}: {polls} polls of {STATIONS:,} stations, each keeping about {median(kept[0]):.0f} rows")
    for label, seconds, view in zip(("no history", f"{stored:,} rows"), timings, views, strict=True):
        print(f"  {label}: median {median(seconds):.3f} s, slowest {max(seconds):.3f} s; view {median(view):.3f} s")
    print(f"  ratio of medians: {median(timings[1]) / median(timings[0]):.2f}")


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure_memory(kind, service, polls):
    service.system = sample.System(MEMORY_STATIONS)
    print(f"{kind}: resident memory over {polls:,} polls of {MEMORY_STATIONS} stations")
    with workspaces(kind, 1) as (project,):
        for number in range(1, polls + 1):
            advance(service)
            poll(project, service)
            if number == 1 or number % max(polls // 10, 1) == 0:
                print(f"  after {number:,}: {resident_megabytes():.1f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "postgres"], help="by default, both")
    parser.add_argument("--rows", type=int, default=10_000_000, help="status rows of history")
    parser.add_argument("--polls", type=int, default=30, help="timed polls; 0 leaves the timing out")
    parser.add_argument("--memory-polls", type=int, default=2000, help="0 leaves the memory out")
    options = parser.parse_args()
    stores = [options.store] if options.store else ["sqlite", "postgres"]
    os.environ.pop("LOCKGATE_DATABASE", None)  # It would point the benchmark at a real database.
    with serve(None) as site:
        os.environ.update(sample.environment(site.url))
        # Memory first, because what the large feed leaves free would hide growth.
        for kind in stores if options.memory_polls else ():
            measure_memory(kind, Service(site), options.memory_polls)
        for kind in stores if options.polls else ():
            measure_time(kind, Service(site), options.rows, options.polls)


if __name__ == "__main__":
    main()
