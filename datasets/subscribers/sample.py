"""Invents a subscriber database with the tables and the mess of the real one.

    python sample.py FILE [STUDENTS]

A larger database starts with the students of a smaller one, so it can stand for an update.
"""

import json
import random
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.setup.demo import Demo

SCHEMA = """
CREATE TABLE cademycode_students (
    uuid INTEGER, name VARCHAR, dob VARCHAR, sex TEXT, contact_info JSON,
    job_id VARCHAR, num_course_taken VARCHAR, current_career_path_id VARCHAR, time_spent_hrs VARCHAR
);
CREATE TABLE cademycode_courses (career_path_id BIGINT, career_path_name TEXT, hours_to_complete BIGINT);
CREATE TABLE cademycode_student_jobs (job_id BIGINT, job_category TEXT, avg_salary BIGINT);
"""
JOBS = [
    (0, "other", 58000),
    (1, "retail", 39000),
    (2, "logistics", 52000),
    (3, "public service", 64000),
    (4, "nursing", 83000),
    (5, "accounting", 91000),
    (6, "hospitality", 35000),
    (7, "research", 97000),
]
PATHS = [
    (1, "web basics", 14),
    (2, "databases", 22),
    (3, "statistics", 30),
    (4, "game programming", 28),
    (5, "cloud operations", 24),
    (6, "product design", 16),
]
GIVEN = ["Ada", "Bashir", "Chloé", "Dmitri", "Esi", "Farah", "Goran", "Hana", "Imre", "Jun", "Keanu", "Lucía"]
FAMILY = ["Aldergrove", "Brightwater", "Copperfield", "D'Arrow", "Eastmere", "Fernhollow", "Grünwald", "van Holt"]
STREETS = ["Lock Lane", "Weir Road", "Towpath Walk", "Sluice Street", "Basin Court, Apt 4", "Barge Row"]
TOWNS = [("Upper Pound", "Vermont", 5), ("Millrace", "Maine", 4), ("Quayside", "Ohio", 44), ("Drydock", "Oregon", 97)]


def students(count: int, seed: int = 7) -> Iterator[tuple[object, ...]]:
    chance = random.Random(seed)
    for uuid in range(1, count + 1):
        given, family = chance.choice(GIVEN), chance.choice(FAMILY)
        town, state, zip_start = chance.choice(TOWNS)
        # As a number, so that leading zeros are lost.
        zip_code = zip_start * 1000 + chance.randrange(1000)
        contact = {
            "mailing_address": f"{chance.randint(1, 999)} {chance.choice(STREETS)}, {town}, {state}, {zip_code}",
            "email": f"student{uuid}@example.org",
        }
        started = chance.random() > 0.09
        yield (
            uuid,
            f"{given} {family}",
            (date(1945, 1, 1) + timedelta(days=chance.randrange(21_900))).isoformat(),
            chance.choice("MFN"),
            json.dumps(contact),
            f"{chance.choice(JOBS)[0]}.0" if chance.random() > 0.01 else None,
            f"{chance.randrange(16)}.0" if chance.random() > 0.04 else None,
            f"{chance.choice(PATHS)[0]}.0" if started else None,
            str(round(chance.uniform(0, 35), 2)) if started else None,
        )


def write(path: Path, count: int = 300) -> None:
    """The file must not exist yet."""
    path.touch(exist_ok=False)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        database.executemany("INSERT INTO cademycode_student_jobs VALUES (?, ?, ?)", JOBS + JOBS[2:5])
        database.executemany("INSERT INTO cademycode_courses VALUES (?, ?, ?)", PATHS)
        database.executemany("INSERT INTO cademycode_students VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", students(count))


def play(demo: "Demo") -> None:
    """Two months of weekly exports, and then one that broke off halfway."""
    source = demo.folder / "sample.db"
    for week in range(9):
        source.unlink()
        write(source, count := 2000 + 130 * week)
        with closing(sqlite3.connect(source)) as database, database:
            # Over time some students are completed, some change jobs, and a few leave.
            change = "UPDATE cademycode_students SET {} WHERE uuid % {} < ?"
            database.execute(change.format("num_course_taken = coalesce(num_course_taken, '1.0')", 40), (week,))
            database.execute(change.format("job_id = '7.0'", 300), (week,))
            database.execute("DELETE FROM cademycode_students WHERE uuid % 700 BETWEEN 100 AND 99 + ?", (week,))
            if week == 8:
                database.execute("DELETE FROM cademycode_students WHERE uuid > ?", (count // 2,))
        demo.run(timedelta(weeks=8 - week), ends="held" if week == 8 else None)


if __name__ == "__main__":
    if len(sys.argv) < 2 or Path(sys.argv[1]).exists():
        sys.exit("Usage: python sample.py NEW_FILE [STUDENTS]")
    write(Path(sys.argv[1]), *map(int, sys.argv[2:]))
