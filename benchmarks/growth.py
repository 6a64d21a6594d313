"""How a run's cost grows with the data. Usage: python -m benchmarks.growth subscribers|sfpd"""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.processes import best, lockgate
from datasets.sfpd import sample as reports
from datasets.subscribers import sample
from tests.support.harness import Project
from tests.support.web import serve

COPY = """
    INSERT INTO cademycode_students SELECT uuid + (SELECT max(uuid) FROM cademycode_students), name, dob, sex,
        contact_info, job_id, num_course_taken, current_career_path_id, time_spent_hrs
    FROM cademycode_students WHERE uuid <= 100000
"""


def enrol(project, count, seed):
    """Students that are really new, since the learned checks hold a pull of copies."""
    with closing(sqlite3.connect(project.source)) as source, source:
        (last,) = source.execute("SELECT max(uuid) FROM cademycode_students").fetchone()
        rows = [(last + uuid, *rest) for uuid, *rest in sample.students(count, seed)]
        source.executemany(f"INSERT INTO cademycode_students VALUES ({', '.join('?' * len(rows[0]))})", rows)


def subscribers(folder):
    """First loads of three sizes, each followed by a whole pull with 1% changed, and by pulls of 1,000 new rows."""
    for count in (100_000, 1_000_000, 10_000_000):
        project = Project(folder / str(count), examples=["subscribers"])
        file = "datasets/subscribers/dataset.yml"
        project.write(file, project.read(file).replace("datasets/subscribers/sample.db", "source.db"))
        sample.write(project.source, 100_000)
        project.sql("CREATE UNIQUE INDEX by_uuid ON cademycode_students (uuid)")
        for _ in range(count // 100_000 - 1):
            project.sql(COPY)
        first = lockgate(project)
        project.sql("UPDATE cademycode_students SET name = name || ' Jr' WHERE uuid % 100 = 0")
        changed, pulls = lockgate(project), []
        project.write(file, project.read(file).replace('source.db"', 'source.db", cursor: {cademycode_students: uuid}'))
        lockgate(project)
        for seed in range(3):
            enrol(project, 1000, seed)
            pulls.append(lockgate(project))
        stored = project.value("SELECT (SELECT count(*) FROM students) + (SELECT count(*) FROM _quarantine)")
        assert stored == count + 3000
        print(f"{count:,} rows: first load {first}; 1% changed {changed}; 1,000 new rows by cursor {best(pulls)}")


def sfpd(folder):
    """A backfill of about 1.1 million rows, and then daily runs. The invented service's own time is taken off."""
    now, serving = datetime(2026, 1, 1, 20, tzinfo=UTC), [0.0]

    def answer(request):
        began = time.monotonic()
        body = reports.answer(request.path, request.query, now, site.url)
        serving[0] += time.monotonic() - began
        return body

    def run(*arguments):
        serving[0] = 0
        return lockgate(project, "--now", now.isoformat(), *arguments).seconds - serving[0]

    with serve(answer) as site:
        project = Project(folder, examples=["sfpd"])
        project.write(
            ".env", "".join(f"{name}={value}\n" for name, value in reports.environment(site.url, 270).items())
        )
        assert project.workspace.environment["SFPD_URL"].startswith(site.url), "unset SFPD_URL first"
        first, daily = run("--since", "2018-01-01"), []
        for _ in range(3):
            now += timedelta(days=1)
            daily.append(run())
    print(
        f"{project.value('SELECT count(*) FROM crimes'):,} rows: first load {first:.1f} s; daily run {min(daily):.1f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"subscribers": subscribers, "sfpd": sfpd}[sys.argv[1]](Path(name))
