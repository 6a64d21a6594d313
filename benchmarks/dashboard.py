"""What a change of filter costs on the sfpd dashboard with 900,000 incidents: python -m benchmarks.dashboard"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime

from datasets.sfpd import sample
from tests.support.console import chromium, drawn, serving
from tests.support.harness import Project
from tests.support.postgres_server import throwaway_postgres
from tests.support.web import serve

NOW = datetime(2026, 3, 1, 20, tzinfo=UTC)
# From 2018 until NOW, this makes just over 900,000 incidents.
CASES_A_DAY = 263
LIMIT_SECONDS = 1
REPEATS = 5
FILTERS = {
    "none": "",
    "year": "year=2024",
    "month of every year": "month=7",
    "weekday": "weekday=5",
    "year and month": "year=2024&month=7",
    "date": "date=2024-07-04",
    "category": "category=Larceny+Theft",
}
PAGE = "/datasets/sfpd/dashboard"


def load(project, cases_a_day):
    """Through the engine, as a user's backfill would."""
    with serve(lambda request: sample.answer(request.path, request.query, NOW, "")) as site:
        os.environ.update(sample.environment(site.url, cases_a_day))
        project.json("run", "--since", sample.FIRST_DAY, "--now", NOW.isoformat())


def timed(work):
    seconds = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return seconds


def measure(project):
    """Prints a row for each filter, and returns the server's slowest answer."""
    print(f"{project.value('SELECT count(*) FROM fact_incident'):,} incidents")
    print(f"  {'filter':<20} {'answer':>8} {'slowest':>8} {'drawn':>8}")
    slowest = 0
    with serving(project.root) as console, ExitStack() as resources:
        console.get(PAGE)
        page = resources.enter_context(chromium()).new_page() if shutil.which("chromium") else None
        if page:
            page.goto(console.address)
            page.goto(console.origin + console.home + PAGE)
            drawn(page)
        for name, query in FILTERS.items():
            path = f"{PAGE}?{query}"
            answers = timed(lambda path=path: console.get(path))
            slowest = max(slowest, *answers)
            row = f"  {name:<20} {statistics.median(answers):7.2f}s {max(answers):7.2f}s"
            if page:
                # `show` is what the filters call. It fetches the page, and returns once the last chart is drawn.
                whole = timed(lambda path=path: page.evaluate("path => show(path)", console.home + path))
                assert page.locator(".chart .plot-container").count(), f"no chart is drawn for {name}"
                row += f" {statistics.median(whole):7.2f}s"
            print(row, flush=True)
    return slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "postgres"], action="append")
    parser.add_argument("--cases-a-day", type=int, default=CASES_A_DAY)
    arguments, slowest = parser.parse_args(), 0
    for name in [name for name in os.environ if name.startswith(("LOCKGATE_", "PG"))]:
        del os.environ[name]  # They could name a real database.
    for store in arguments.store or ["sqlite", "postgres"]:
        with ExitStack() as resources:
            folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="lockgate-dashboard-"))
            # With Postgres' own defaults, since the tests' settings turn off fsync.
            server = resources.enter_context(throwaway_postgres([])) if store == "postgres" else None
            project = Project(folder, resources.enter_context(server.database()) if server else "sqlite", ["sfpd"])
            print(f"{store}: ", end="", flush=True)
            load(project, arguments.cases_a_day)
            slowest = max(slowest, measure(project))
    if slowest > LIMIT_SECONDS:
        sys.exit(f"An answer took {slowest:.2f} s, which is over the limit of {LIMIT_SECONDS} s.")


if __name__ == "__main__":
    main()
