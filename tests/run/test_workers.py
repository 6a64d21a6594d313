"""Wherever the chunks are cleaned, and whichever are skipped, the rows are the same."""

import json
import os
import random
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from distributed import Client

from pipeline.run import known_records, workers
from tests.conftest import PEOPLE
from tests.support.harness import CHECKOUT, Project, counts, found
from tests.support.postgres_server import free_port

# It notes which process cleaned each record, and the first to meet record 55 dies if it is told to.
CLEAN = """
    import os, pathlib, signal

    def people(frame):
        notes = pathlib.Path({notes!r})
        with (notes / str(os.getpid())).open("a") as file:
            print(*frame["id"], file=file)
        if "55" in set(frame["id"]) and (notes.parent / "die").exists():
            (notes.parent / "die").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        print("chatter")
        return frame.assign(name=frame["name"].str.upper())
"""


class Job(Project):
    def __init__(self, root, database="sqlite", rows=100, **settings):
        super().__init__(root / "workspace", database)
        self.notes = root / "notes"
        self.notes.mkdir()
        self.configure(**{"chunk_rows": 10} | settings)
        self.define(people=PEOPLE | {"expects": ["id", "name"], "clean": "clean.people"})
        self.write("datasets/shop/clean.py", CLEAN.format(notes=str(self.notes)))
        self.suite(
            "people",
            ("column_values_to_be_between", {"column": "id", "min_value": 2}),
            ("column_values_to_be_unique", {"column": "name"}),
        )
        self.fill("people", "id, name", [(n, f"person {n}" if n != 7 else None) for n in range(1, rows + 1)])

    def cleaned(self):
        """The records cleaned since the last call, by process."""
        found = {int(path.name): list(map(int, path.read_text().split())) for path in self.notes.iterdir()}
        for path in self.notes.iterdir():
            path.unlink()
        return found


@pytest.fixture
def expected(tmp_path):
    job = Job(tmp_path / "alone", workers=2)
    job.run()
    assert list(job.cleaned()) == [os.getpid()], "a small run must not pay for a pool"
    return job.contents()


def test_local_processes_give_the_same_rows_and_one_that_dies_is_an_error(tmp_path, database, expected, monkeypatch):
    monkeypatch.setattr(workers, "WORTH_A_POOL", 20)
    job = Job(tmp_path, database, workers=2)
    (tmp_path / "die").touch()
    assert "worker process died" in job.run("error").findings[0].message
    job.run()
    assert job.contents() == expected and os.getpid() not in job.cleaned()


def test_a_script_without_a_main_guard_can_use_a_pool_and_its_output_stays_its_own(tmp_path):
    job = Job(tmp_path, rows=workers.WORTH_A_POOL, chunk_rows=20_000, workers=2)
    (tmp_path / "script.py").write_text(
        f"from pipeline import api\nprint(api.run('shop', workspace={str(job.root)!r}).model_dump_json())"
    )
    script = subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": str(CHECKOUT)}
    )
    assert json.loads(script.communicate()[0])["tables"]["people"]["inserted"] == workers.WORTH_A_POOL - 2
    cleaners = job.cleaned()
    assert script.pid not in cleaners and not any(map(psutil.pid_exists, cleaners))


@contextmanager
def dask_cluster(folder):
    """A real scheduler and two workers, none of which starts in the workspace."""
    port = free_port()
    address, options = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    scheduler = ["distributed.cli.dask_scheduler", "--port", str(port), "--dashboard-address", "127.0.0.1:0"]
    worker = [
        "distributed.cli.dask_worker",
        address,
        "--nthreads",
        "2",
        "--no-nanny",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with ExitStack() as running:
        for command in (scheduler, worker, worker):
            process = subprocess.Popen(
                [sys.executable, "-m", *command, *options],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(CHECKOUT)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            running.callback(process.wait)
            running.callback(process.kill)
        client = running.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, 60)
        yield address, client


def test_a_dask_cluster_gives_the_same_rows_without_the_workspace_also_when_a_worker_is_killed(tmp_path, expected):
    with dask_cluster(tmp_path) as (address, client):
        pids = set(client.run(os.getpid).values())
        job = Job(tmp_path, workers=address)
        (tmp_path / "die").touch()

        def take_the_definitions_away(activity):
            if activity == "opening db":
                (job.root / "datasets/shop/clean.py").unlink()
                (job.root / "expectations/shop/people.json").unlink()

        job.run(progress=take_the_definitions_away)
        assert job.contents() == expected
        assert set(job.cleaned()) == pids and len(client.nthreads()) == 1


def test_known_records_are_not_cleaned_again_unless_another_has_their_key(tmp_path, database):
    job = Job(tmp_path, database)
    job.run()
    job.cleaned()
    job.sql(
        "UPDATE people SET name = 'new' WHERE id = 20; DELETE FROM people WHERE id IN (1, 30); INSERT INTO people"
        " VALUES (40, 'rival'), (50, 'person 50')"
    )
    record = job.run()
    assert sorted(job.cleaned()[os.getpid()]) == [20, 40, 40, 50, 50]
    assert counts(record, "people") == {
        "read": 100,
        "updated": 1,
        "unchanged": 95,
        "duplicate": 1,
        "quarantined": 3,
        "deleted": 1,
    }
    job.run("unchanged", full=True)
    assert len(job.cleaned()[os.getpid()]) == 100


def test_a_larger_pull_with_the_same_share_of_edits_makes_no_larger_chunks(local):
    local.configure(chunk_rows=10)
    local.define(t={"columns": {"id": "integer", "v": "integer"}})
    local.fill("t", "id INT, v INT", [(n, 1) for n in range(400)])
    local.run()
    local.sql("UPDATE t SET v = 2 WHERE id % 40 = 0")
    local.run(progress=(told := []).append)
    assert [int(text.split()[-3]) for text in told if "rows checked" in text] == [2, 4, 6, 8, 10]


def test_a_damaged_cache_only_costs_time(tmp_path):
    job = Job(tmp_path)
    job.run()
    (cache,) = job.root.glob("staging/shop/known-*")
    cache.write_bytes(cache.read_bytes()[:-50] + bytes(50))
    job.sql("DELETE FROM people WHERE id = 30")
    assert counts(job.run(), "people") == {"read": 99, "unchanged": 97, "quarantined": 2, "deleted": 1}


@pytest.mark.parametrize(
    ("settings", "from_folder"),
    [
        ({}, False),
        ({"latest_by": "v"}, False),
        ({"write": "merge"}, False),
        ({"write": "merge", "latest_by": "v"}, False),
        ({"write": "append"}, False),
        ({"key": []}, False),
        ({"key": [], "write": "append"}, False),
        ({"write": "merge", "latest_by": "v"}, True),
        ({"write": "append"}, True),
    ],
)
def test_skipping_known_records_gives_what_cleaning_them_all_gives(tmp_path, monkeypatch, settings, from_folder):
    monkeypatch.setattr(known_records, "_RECORDS_PER_SHARE", 3)
    chance, rows = random.Random(3), [(n, 1, 0, None) for n in range(8)]
    cached, plain = Project(tmp_path / "cached"), Project(tmp_path / "plain")
    boss = {"type": "integer"} | ({} if "key" in settings else {"references": "t.id"})
    columns = {"id": "integer", "v": "integer", "w": "integer", "boss": boss}
    for project, size in ((cached, 2), (plain, 1000)):
        project.configure(chunk_rows=size)
        project.define(
            *([{"type": "file", "path": "in/*.jsonl"}] if from_folder else []),
            settings={"checks": {"quarantine_limit": "off", "deletion_limit": "off"}},
            t={"columns": columns} | settings,
        )
    for number in range(40):
        new = (
            chance.randrange(10),
            chance.randrange(2),
            chance.choice([0, 0, "junk"]),
            chance.choice([None, None, 1, 9]),
        )
        rows += chance.choice([[new], [chance.choice(rows)], [], []])
        if len(rows) > 6 and chance.random() < 0.6:
            rows.pop(chance.randrange(len(rows)))
        ends = []
        for project in (cached, plain):
            for part in range(files := from_folder * (1 + number // 2 % 2)):
                lines = (json.dumps(dict(zip(columns, row, strict=True))) for row in rows[part::files])
                project.write(f"in/{number}-{part}.jsonl", "\n".join(lines) + "\n" * number)
            if not from_folder:
                project.fill("t", "id, v, w, boss", rows)
            record = project.run(None)
            assert record.outcome != "error", record.findings
            contents = project.contents()
            entries = sorted(entry[3] for entry in contents["quarantine"])
            ends.append((record.outcome, counts(record, "t"), contents.get("t"), entries))
        assert ends[0] == ends[1]
    assert list(cached.root.glob("staging/shop/known-*")) and not list(plain.root.glob("staging/shop/known-*"))


def test_a_drop_folders_next_file_is_cleaned_only_where_it_differs(project):
    project.configure(chunk_rows=5)
    columns = {"id": "integer", "v": {"type": "integer", "required": True}}
    project.define({"type": "file", "path": "in/*.csv"}, t={"write": "merge", "columns": columns})
    project.write("in/1.csv", "id,v\n" + "".join(f"{n},1\n" for n in range(20)) + "20,\n")
    project.run()
    project.write("in/2.csv", "id,v\n0,2\n" + "".join(f"{n},1\n" for n in range(1, 19)))
    record = project.run(progress=(told := []).append)
    assert counts(record, "t") == {"read": 19, "updated": 1, "unchanged": 18}
    assert [text.split()[-3] for text in told if "rows checked" in text] == ["1"]
    assert (len(project.rows("t")), len(project.contents()["quarantine"])) == (20, 1)


def test_each_of_several_files_is_judged_by_all_its_own_records_though_the_known_ones_are_skipped(local):
    local.configure(chunk_rows=5)
    columns = {"id": "integer", "v": {"type": "integer", "required": True}}
    checks = {"required": {"severity": "hold", "share": 0.08}}
    local.define({"type": "file", "path": "in/*.csv"}, t={"write": "merge", "columns": columns, "checks": checks})

    def run(outcome, bad):
        for name, ids in (("a", range(20)), ("b", range(20, 120))):
            local.write(f"in/{name}.csv", "id,v\n" + "".join(f"{n},{'' if n in bad else 1}\n" for n in ids))
        local.run(outcome, progress=(told := []).append)
        return [int(text.split()[-3]) for text in told if "rows checked" in text][-1]

    assert run("promoted", []) == 120
    assert run("promoted", [0, 20]) == 2
    assert run("held", [0, 1, 2, 21]) == 5


def test_a_few_long_records_are_worth_remembering(local):
    local.configure(chunk_rows=10)
    local.define(t={"columns": {"id": "integer", "body": "text"}})
    local.fill("t", "id, body", [(n, "word " * 400) for n in range(5)])
    local.run()
    assert list(local.root.glob("staging/shop/known-*"))


def test_a_row_stays_when_only_its_copy_leaves_the_source(tmp_path, database):
    job = Job(tmp_path, database)
    job.sql("INSERT INTO people VALUES (50, 'person 50')")
    job.run()
    job.sql("DELETE FROM people WHERE rowid = 101")
    job.run("unchanged")


def test_a_known_record_is_recalled_whatever_the_types_of_its_key(project):
    key = {"a": "text", "b": "date", "c": "timestamp", "d": "decimal", "e": "boolean", "f": "float"}
    project.configure(chunk_rows=2)
    project.define(t={"key": list(key), "columns": key | {"v": "integer"}})
    rows = [(f"é{n}", "0001-01-01", "9999-01-01T00:00:00.000001Z", "1.5", "yes", "0.25", 0) for n in range(5)]
    project.fill("t", "a, b, c, d, e, f, v", rows)
    project.run()
    project.fill("t", "a, b, c, d, e, f, v", [*rows[1:], (*rows[1][:3], "1.50", "true", ".25", 1)])
    assert counts(project.run(), "t") == {"read": 5, "unchanged": 3, "quarantined": 2, "deleted": 1}


@pytest.mark.parametrize("write", ["mirror", "merge", "append"])
@pytest.mark.parametrize(("check", "bad"), [("cast", (101, "junk")), ("null_rows", (None, None))])
def test_a_tolerated_share_is_of_all_the_rows_read_and_not_only_the_unknown_ones(local, write, check, bad):
    local.configure(chunk_rows=10)
    checks = {check: {"severity": "hold", "share": 0.05}}
    local.define(t={"write": write, "columns": {"id": "integer", "v": "integer"}, "checks": checks})
    rows = [(n, 1) for n in range(100)]
    local.fill("t", "id, v", rows)
    local.run()
    local.fill("t", "id, v", [*rows, (100, 1), bad])
    local.run("promoted")
    local.fill("t", "id, v", [*rows, *[(bad[0] and bad[0] + n, bad[1]) for n in range(10)]])
    assert found(local.run("held"), "hold") == [(check, "hold")]
