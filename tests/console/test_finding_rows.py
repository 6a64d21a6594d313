"""A steward finds one row among many, in headless Chromium."""

import csv

import pytest

from datasets.subscribers import sample
from tests.datasets.test_subscribers import SOURCE
from tests.support.harness import Project, real_data


@pytest.fixture(params=["invented", "real"])
def school(request, tmp_path, database):
    """Its last run is held, for it would remove 562 students."""
    project = Project(tmp_path / "school", database, ["subscribers"])
    project.source = project.root / SOURCE
    if request.param == "real":
        project.copy_in(real_data("subscribers/cademycode.db"), SOURCE)
    else:
        project.source.unlink()
        sample.write(project.source, 1000)
    project.run()
    project.gone = [uuid for (uuid,) in project.query("SELECT uuid FROM students ORDER BY uuid")][-562:]
    project.sql(f"DELETE FROM cademycode_students WHERE uuid IN {tuple(project.gone)}")
    project.run("held")
    return project


def test_a_set_aside_student_is_found_by_key_and_the_last_of_562_removals_by_paging(school, visit):
    uuid, reason = school.query("SELECT uuid, reason FROM incomplete_subscribers ORDER BY uuid DESC")[0]
    page = visit(school)
    page.goto("datasets/subscribers/quarantine")
    page.get_by_label("Key").fill(str(uuid))
    page.get_by_role("button", name="Search").click()
    page.get_by_text("Rows 1 to 1 of 1").wait_for()
    assert page.locator(".entries tbody td").all_inner_texts()[:3] == [f"Correct {reason}", str(uuid), "***"]

    page.goto("datasets/subscribers/runs/2")
    page.get_by_role("link", name="See all 562 removed").click()
    page.get_by_role("link", name="Next").click()
    page.get_by_text("rows 51 to 100 of 562").wait_for()
    page.get_by_role("link", name="Last").click()
    page.get_by_text("rows 551 to 562 of 562").wait_for()
    assert page.locator("table.removed tbody th").all_inner_texts() == list(map(str, school.gone[550:]))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        rows = [(int(row["uuid"]), row["email"]) for row in csv.DictReader(file)]
    assert rows == [(uuid, "***") for uuid in school.gone]
