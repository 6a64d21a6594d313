import csv

import pytest

from tests.datasets.test_subscribers import SOURCE, edit
from tests.steward.test_correcting_stopped_runs import GOOD, blocked
from tests.steward.test_corrections import in_force, towns
from tests.support.harness import Project, found, real_data

COURSES = "SELECT num_course_taken FROM subscribers WHERE uuid = {}"


@pytest.mark.parametrize("data", ["invented", "real"])
def test_a_student_gets_her_course_count_until_the_source_has_one(visit, tmp_path, database, data):
    school = Project(tmp_path / "school", database, ["subscribers"])
    school.source = school.root / SOURCE
    if data == "real":
        school.copy_in(real_data("subscribers/cademycode.db"), SOURCE)
    school.run()
    uuid = school.value("SELECT min(uuid) FROM incomplete_subscribers WHERE reason = 'num_course_taken is missing'")
    email = school.value(f"SELECT email FROM incomplete_subscribers WHERE uuid = {uuid}")

    page = visit(school)
    page.goto("datasets/subscribers/quarantine")
    page.get_by_label("Key").fill(str(uuid))
    page.get_by_role("button", name="Search").click()
    page.wait_for_url("**key=*")
    page.get_by_role("link", name="Correct", exact=True).click()
    page.get_by_label("New num_course_taken").fill("7")
    assert email not in page.content()
    page.get_by_label("Note").first.fill("Counted from her certificates.")
    page.get_by_role("button", name="Correct and publish").click()
    page.wait_for_url("**/runs/2")
    page.get_by_role("link", name="Changelog").click()
    page.wait_for_url("**/changelog")
    assert "Counted from her certificates." in page.inner_text("main")
    assert "Counted from her certificates." in school.changelog
    assert school.query(COURSES.format(uuid)) == [(7,)]

    if data == "real":
        school.copy_in(real_data("subscribers/cademycode_updated.db"), SOURCE)
    else:
        edit(school, uuid, "name = 'Renamed'")
    assert found(school.run(), "warn") == []
    assert school.query(COURSES.format(uuid)) == [(7,)]
    edit(school, uuid, "num_course_taken = '9.0'")
    assert found(school.run(), "warn") == [("source_wins", "warn")]
    assert school.query(COURSES.format(uuid)) == [(9,)]
    assert "The source wins in 1 row" in school.changelog


def test_a_steward_replaces_dismisses_hands_back_and_withdraws(visit, project):
    towns(project, [(1, "<b>Ohoi</b>", 5), (2, "Utah", None), (3, "Test", 1)]).run()
    page = visit(project)

    def press(button, run):
        page.get_by_role("button", name=button).click()
        page.wait_for_url(f"**/runs/{run}")
        page.goto("datasets/shop/corrections")

    page.goto("datasets/shop/corrections")
    page.get_by_label("Column").select_option("towns.state")
    page.get_by_label("Wrong value").fill("<b>Ohoi</b>")
    page.get_by_label("Right value").fill("Ohio")
    press("Replace and publish", 2)
    assert "<b>Ohoi</b> → Ohio" in page.inner_text("table")

    page.get_by_label("towns: id").fill("3")
    page.get_by_role("button", name="Find").click()
    press("Dismiss for good", 3)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download quarantine").click()
    header, line = csv.reader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    line[header.index("size")] = "6"
    with (path := project.root / "edited.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, line])
    page.locator("[type=file]").set_input_files(path)
    press("Check and publish", 4)
    assert project.rows("towns") == [(1, "Ohio", 5), (2, "Utah", 6)]

    page.get_by_label("Choose correction 2").check()
    press("Withdraw the chosen ones", 5)
    assert [number for number, *_ in in_force(project)] == [3, 1]

    address = page.url + "/row?table=towns&key=1"
    refused = page.request.post(
        address, form={"value size": "many"}, headers={"Origin": "/".join(address.split("/")[:3])}
    )
    assert refused.status == 400 and "is not a whole number" in refused.text() and 'value="many"' in refused.text()


def test_a_row_that_blocks_a_run_can_be_corrected(visit, project):
    blocked(project, [*GOOD, (3, "A", 7)])
    page = visit(project)
    page.goto("datasets/shop/runs/2")
    page.get_by_role("link", name="See all the rows that break it").click()
    page.get_by_role("link", name="Correct them").click()
    page.get_by_label("orders: id").fill("3")
    page.get_by_role("button", name="Find").click()
    page.get_by_label("New invoice").fill("C")
    page.get_by_role("button", name="Correct and publish").click()
    page.wait_for_url("**/runs/3")
    project.run()
    assert project.rows("orders") == [*GOOD, (3, "C", 7)]
