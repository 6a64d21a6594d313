import sqlite3
from datetime import UTC, datetime, timedelta

import pytest

from datasets.subscribers import sample
from tests.support.exports import exported
from tests.support.harness import CHECKOUT, Project, counts, real_data

SOURCE = "datasets/subscribers/sample.db"
FIGURES = """
    SELECT count(*), count(CASE WHEN career_path_name = 'not started' THEN 1 END),
           (SELECT count(*) FROM incomplete_subscribers), (SELECT count(*) FROM jobs) FROM subscribers
"""


@pytest.fixture
def school(tmp_path, database):
    project = Project(tmp_path / "school", database, ["subscribers"])
    project.source = project.root / SOURCE
    return project


def edit(school, uuid, assignment):
    school.sql(f"UPDATE cademycode_students SET {assignment} WHERE uuid = {uuid}")


def exported_subscribers(school):
    """How many the file has, once it is seen to have their joins and nothing personal."""
    with exported(school) as copy:
        assert sorted(key.other_table for key in copy["students"].foreign_keys) == ["career_paths", "jobs"]
        everyone = "SELECT name, email FROM students UNION ALL SELECT name, email FROM incomplete_subscribers"
        personal = {value.encode() for row in school.query(everyone) for value in row}
        # A search for each would take seconds.
        starts = {copy.content[n : n + 6] for n in range(len(copy.content))}
        assert personal and [v for v in personal if (v[:6] in starts or len(v) < 6) and v in copy.content] == []
        assert {"dob", "age", "age_group"}.intersection(copy.report["left_out"]["subscribers"]) == {"dob", "age"}
        return copy["subscribers"].count


def test_the_sample_is_what_its_generator_makes(tmp_path):
    sample.write(tmp_path / "new.db")
    dumps = [
        list(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True).iterdump())
        for path in (tmp_path / "new.db", CHECKOUT / SOURCE)
    ]
    assert dumps[0] == dumps[1]


def test_the_sample_is_cleaned(school):
    record = school.run()
    assert counts(record, "jobs") == {"read": 11, "inserted": 8, "duplicate": 3}
    students = list(sample.students(300))
    complete = [row for row in students if row[5] and row[6]]
    assert school.query(FIGURES) == [(len(complete), sum(row[7] is None for row in complete), 300 - len(complete), 8)]
    assert school.query("SELECT DISTINCT length(zip_code) FROM subscribers") == [(5,)]
    assert school.value("SELECT count(*) FROM subscribers WHERE zip_code LIKE '0%' AND street LIKE '%, Apt 4'") > 0
    assert school.query(
        "SELECT DISTINCT time_spent_hrs, hours_to_complete FROM subscribers WHERE career_path_name = 'not started'"
    ) == [(0, 0)]
    job = int(float(students[0][5]))
    assert school.query("SELECT job_id, num_course_taken, reason FROM incomplete_subscribers WHERE uuid = 1") == [
        (job, None, "num_course_taken is missing")
    ]
    assert exported_subscribers(school) == len(complete)


def test_age_turns_on_the_birthday(school):
    today = datetime.now(UTC).date()
    edit(school, 2, f"dob = '{today.replace(year=today.year - 40)}'")
    edit(school, 3, f"dob = '{today.replace(year=today.year - 40) + timedelta(days=1)}'")
    school.run()
    assert school.query("SELECT age, age_group FROM subscribers WHERE uuid IN (2, 3) ORDER BY uuid") == [
        (40, 40),
        (39, 30),
    ]


def test_edits_at_the_source_arrive_and_each_bad_student_is_set_aside_alone(school):
    school.run()
    edit(school, 1, "num_course_taken = '3.0'")
    edit(school, 2, "name = 'Renamed'")
    school.sql("DELETE FROM cademycode_students WHERE uuid = 3")
    expected = {
        4: ("job_id = '99.0'", "job_id 99 is not in jobs"),
        5: ("contact_info = '{\"email\": '", "contact_info is not valid contact JSON"),
        6: ("dob = '1990-02-30'", "dob is not a valid date"),
        7: ("dob = '2190-02-03'", 'dob breaks the rule "born between 1900 and 2020"'),
        8: (
            'contact_info = \'{"email": "a@b.example", "mailing_address": "nowhere"}\'',
            "mailing_address is not street, city, state, ZIP code",
        ),
        9: (
            "current_career_path_id = NULL, time_spent_hrs = '2.5'",
            "time_spent_hrs is given, but the career path is missing",
        ),
        10: ("contact_info = NULL", "email is missing; zip_code is missing"),
    }
    for uuid, (assignment, _) in expected.items():
        edit(school, uuid, assignment)
    figures = counts(school.run(), "students")
    assert (figures["inserted"], figures["updated"], figures["deleted"]) == (1, 1, 1)
    assert dict(school.query("SELECT uuid, reason FROM incomplete_subscribers WHERE uuid <= 10")) == {
        uuid: reason for uuid, (_, reason) in expected.items()
    }
    assert "1990" not in school.log and "2190" not in school.log


def test_the_real_databases(school):
    school.copy_in(real_data("subscribers/cademycode.db"), SOURCE)
    assert school.run().version == 1
    assert school.query(FIGURES) == [(4744, 451, 256, 10)]
    school.run("unchanged")
    school.copy_in(real_data("subscribers/cademycode_updated.db"), SOURCE)
    assert counts(school.run(), "students") == {"read": 6000, "inserted": 976, "unchanged": 4744, "quarantined": 280}
    assert school.query(FIGURES) == [(5720, 466, 280, 10)]
    assert exported_subscribers(school) == 5720
    assert school.query("SELECT DISTINCT length(zip_code) FROM subscribers") == [(5,)]


@pytest.mark.parametrize("data", ["real", "invented"])
def test_after_a_move_to_postgres_a_run_is_unchanged_and_a_rollback_goes_back(tmp_path, postgres, data):
    school, sizes = Project(tmp_path / "school", examples=["subscribers"]), []
    for name, students in (("cademycode", 100), ("cademycode_updated", 120)):
        if data == "real":
            school.copy_in(real_data(f"subscribers/{name}.db"), SOURCE)
        else:
            (school.root / SOURCE).unlink()
            sample.write(school.root / SOURCE, students)
        school.run()
        sizes.append(school.value("SELECT count(*) FROM subscribers"))
    assert sizes == [4744, 5720] if data == "real" else sizes[0] < sizes[1]
    changelog = school.changelog
    school.cli("copy", "subscribers", "--to", postgres)
    school.database = postgres
    school.configure()
    assert (school.run("unchanged", full=data == "invented").run, school.changelog) == (3, changelog)
    assert school.value("SELECT count(*) FROM subscribers") == sizes[1]
    school.cli("rollback", "subscribers", "--to", 1)
    assert school.value("SELECT count(*) FROM subscribers") == sizes[0]
