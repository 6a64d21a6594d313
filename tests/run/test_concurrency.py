"""Runs beside runs, and readers beside promotions."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.conftest import PEOPLE
from tests.support.crashes import PROCESSES
from tests.support.harness import Project


def test_of_two_runs_at_once_one_works_and_the_other_exits_5(people):
    people.sql("DELETE FROM people WHERE id = 1")
    rivals = []

    def start_another(activity):
        if activity in ("opening db", "promoting"):
            rivals.append(people.process("run").returncode)

    assert people.run(progress=start_another).version == 2
    assert rivals == [5, 5]


def promote_many(project, times, barrier):
    for turn in range(times):
        project.fill(project.dataset, "id, name", [(0, f"turn {turn}"), (turn + 1, None)])
        barrier.wait(60)
        project.run()


def test_two_datasets_at_once_lose_nothing_from_the_changelog_or_the_log(project):
    barrier, processes = PROCESSES.Barrier(2), []
    for name in ("left", "right"):
        project.dataset, project.source = name, project.root / f"{name}.db"
        project.define({"url": f"sqlite:///{name}.db"}, **{name: PEOPLE})
        processes.append(PROCESSES.Process(target=promote_many, args=(project, 8, barrier)))
        processes[-1].start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    for name in ("left", "right"):
        for turn in range(1, 9):
            assert f"## {name}, version {turn}\n" in project.changelog
            assert f"{name} run {turn}: PROMOTED" in project.log


def promote_rounds(project: Project, rounds):
    for turn in rounds:
        for table in ("a", "b"):
            project.fill(table, "id, turn", [(n, turn) for n in range(300)])
        project.run()


def test_readers_see_no_error_and_no_half_version(project):
    table = {"columns": {"id": "integer", "turn": "integer"}}
    project.define(a=table, b=table)
    promote_rounds(project, [1])
    done = threading.Event()

    def read():
        versions = set()
        while not done.is_set():
            rows = project.query(
                "SELECT turn, count(*), (SELECT max(version) FROM _versions)"
                " FROM (SELECT turn FROM a UNION ALL SELECT turn FROM b) AS t GROUP BY turn"
            )
            assert rows == [(rows[0][0], 600, rows[0][0])]
            versions.add(rows[0][0])
        return versions

    with ThreadPoolExecutor() as readers:
        seen = [readers.submit(read) for _ in range(2)]
        writer = PROCESSES.Process(target=promote_rounds, args=(project, range(2, 12)))
        writer.start()
        writer.join()
        done.set()
    assert writer.exitcode == 0 and all(len(reader.result()) > 3 for reader in seen)
