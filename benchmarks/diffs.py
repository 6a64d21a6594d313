"""What a page of a diff costs in the console when 1,000,000 rows have changed: python -m benchmarks.diffs"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from math import ceil

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet

from pipeline.console.page import PAGE_ROWS
from tests.support.console import serving
from tests.support.harness import Project
from tests.support.postgres_server import throwaway_postgres

LIMIT_SECONDS = 1
COLUMNS = {"id": "integer", "town": "text", "coupon": "text", "amount": "integer", "weight": "float"}
SHOP = "/datasets/shop"


def write_orders(project, ids, coupon, raised=()):
    table = {
        "id": ids,
        "town": pa.array([f"town {number}" for number in range(500)]).take(ids % 500),
        "coupon": pa.repeat(coupon, len(ids)),
        "amount": ids % 977 + 5000 * np.isin(ids, raised),
        "weight": ids % 89 / 8,
    }
    pyarrow.parquet.write_table(pa.table(table), project.root / "orders.parquet")


def stage_change(project, rows):
    """Of the changed rows, a tenth is removed and a tenth added. The rest get a new coupon, and two a new amount."""
    tenth, ids = rows // 10, np.arange(rows)
    source = {"type": "file", "path": "orders.parquet"}
    project.define(source, {"checks": {"learned": "off"}, "approval": "always"}, orders={"columns": COLUMNS})
    write_orders(project, ids[ids % 10 != 3], "SPRING")
    project.json("run", code=4)
    project.json("approve", "shop")
    write_orders(project, ids[ids % 10 != 7], "SUMMER", raised=[tenth * 5, tenth * 9])
    counts = project.json("run", code=4)[0]["tables"]["orders"]
    assert counts["inserted"] + counts["updated"] + counts["deleted"] == rows
    return {"added": counts["inserted"], "updated": counts["updated"], "removed": counts["deleted"]}


def publish_small_change(project):
    orders = pyarrow.parquet.read_table(path := project.root / "orders.parquet")
    coupons = pa.array(["AUTUMN", *orders["coupon"][1:].to_pylist()])
    pyarrow.parquet.write_table(orders.drop("coupon").append_column("coupon", coupons), path)
    project.json("run", code=4)
    project.json("approve", "shop")


def pages(compared, totals, rows):
    """Each with its address, and words that show it to be the right one."""
    address = f"{SHOP}/diff?{compared}"
    yield "overview", address, f"{totals['updated']:,} updated"
    for change, total in totals.items():
        last = ceil(total / PAGE_ROWS)
        for name, page in {"first": 1, "middle": ceil(last / 2), "last": last}.items():
            words = f"rows {(page - 1) * PAGE_ROWS + 1:,} to {min(page * PAGE_ROWS, total):,} of {total:,}"
            yield f"{change}, {name} page", f"{address}&table=orders&change={change}&page={page}", words
    yield "the rare column", f"{address}&table=orders&column=amount", "rows 1 to 2 of 2"
    yield "search by key", f"{address}&key={rows - 1}", "1 updated"


def servers(project):
    """The console's process, and that of any database."""
    found = [child for child in psutil.Process().children() if "serve" in child.cmdline()]
    if project.database != "sqlite":
        with project.connect() as connection:
            found.append(psutil.Process(connection.info.backend_pid).parent())
    return found


def processor_seconds(processes):
    """With their children's, living or not. Unlike the clock, this hardly counts what else the machine is doing."""
    total = 0
    for process in (one for parent in processes for one in (parent, *parent.children())):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def measure(console, processes, compared, totals, rows):
    """Each page is asked for once, as a steward would."""
    costs = {}
    for name, address, words in pages(compared, totals, rows):
        spent, began = processor_seconds(processes), time.perf_counter()
        assert words in console.get(address), name
        seconds = time.perf_counter() - began
        time.sleep(0.3)  # Until the connection's process has ended, and is counted once.
        costs[name] = seconds, processor_seconds(processes) - spent
    return costs


def measure_store(project, rows):
    totals = stage_change(project, rows)
    with serving(project.root) as console:
        console.get("/")
        timed = partial(measure, console, servers(project), totals=totals, rows=rows)
        results = {"held run": timed("run=2")}
        project.json("approve", "shop", 2)
        results |= {"one version": timed("from=1&to=2"), "backward": timed("from=2&to=1")}
        # No run has counted the changes of several versions together.
        publish_small_change(project)
        results["two versions"] = timed("from=1&to=3")
    print(f"  {'seconds (processor)':<22}" + "".join(f"{title:>14}" for title in results))
    for name in results["held run"]:
        print(
            f"  {name:<22}" + "".join("{:7.2f} ({:.2f})".format(*costs[name]) for costs in results.values()), flush=True
        )
    return max(seconds for costs in results.values() for seconds, _ in costs.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "postgres"], action="append")
    parser.add_argument("--rows", type=int, default=1_000_000, help="a multiple of 10")
    arguments, slowest = parser.parse_args(), 0
    for name in [name for name in os.environ if name.startswith(("LOCKGATE_", "PG"))]:
        del os.environ[name]  # They could name a real database.
    for store in arguments.store or ["sqlite", "postgres"]:
        with ExitStack() as resources:
            folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="lockgate-diffs-"))
            # With Postgres' own defaults, since the tests' settings turn off fsync.
            server = resources.enter_context(throwaway_postgres([])) if store == "postgres" else None
            project = Project(folder, resources.enter_context(server.database()) if server else "sqlite")
            print(f"{store}: {arguments.rows:,} changed rows", flush=True)
            slowest = max(slowest, measure_store(project, arguments.rows))
    if slowest > LIMIT_SECONDS:
        sys.exit(f"A page took {slowest:.2f} s, which is over the limit of {LIMIT_SECONDS} s.")


if __name__ == "__main__":
    main()
