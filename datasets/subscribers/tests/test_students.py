"""Run these with `pytest datasets`."""

import json
from pathlib import Path

from pipeline.testing import run_table

WORKSPACE = Path(__file__).parents[3]


def student(uuid: int, address: str = "1 Elm St, Salem, Oregon, 97301", **fields: object) -> dict[str, object]:
    contact = json.dumps({"email": "ada@example.org", "mailing_address": address})
    usual = {"name": "Ada", "dob": "1990-05-17", "contact_info": contact, "job_id": 1, "num_course_taken": 3}
    return {"uuid": uuid} | usual | fields


def test_an_address_is_split_and_its_zip_code_gets_its_zero_back() -> None:
    record = student(1, "5 Main St, Apt 4, Boston, Massachusetts, 2134")
    (row,) = run_table("subscribers", "students", [record], workspace=WORKSPACE).published
    assert (row["street"], row["city"], row["zip_code"]) == ("5 Main St, Apt 4", "Boston", "02134")


def test_hours_without_a_career_path_are_set_aside() -> None:
    result = run_table("subscribers", "students", [student(1), student(2, time_spent_hrs=4.5)], workspace=WORKSPACE)
    assert [(row["uuid"], row["time_spent_hrs"]) for row in result.published] == [(1, 0)]
    assert [row.reasons for row in result.set_aside] == [["time_spent_hrs is given, but the career path is missing"]]


def test_a_student_without_a_career_path_has_not_started() -> None:
    given = {"students": [{"uuid": 1, "job_id": 7}], "jobs": [{"job_id": 7}]}
    (row,) = run_table("subscribers", "subscribers", given=given, workspace=WORKSPACE).published
    assert (row["career_path_name"], row["hours_to_complete"]) == ("not started", 0)
