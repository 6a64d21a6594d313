"""Runs that fail to come, or cannot write, show in `status` and are told once."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.conftest import PEOPLE
from tests.run.test_crashes import small_disk
from tests.support.console import overview
from tests.support.harness import Project

FRIDAY = datetime(2025, 1, 3, 6, 0, 1, tzinfo=UTC)


def loaded(project, when=FRIDAY, **settings):
    project.define(settings=settings, people=PEOPLE)
    project.fill("people", "id, name", [(1, "a")])
    project.run(now=when)
    return project


def condition(project, now):
    (status,) = project.json("status", "--now", now.isoformat(), code=None)
    assert status["exit_code"] == (status["condition"] == "overdue")
    return status["condition"]


@pytest.mark.parametrize(
    ("settings", "quiet", "late"),
    [
        ({}, timedelta(days=32), timedelta(days=36)),
        ({"overdue_after": "2h"}, timedelta(hours=1), timedelta(hours=3)),
        ({"schedule": "0 6 * * *"}, timedelta(hours=24.5), timedelta(hours=25.5)),
        ({"schedule": "0 6 * * mon-fri"}, timedelta(days=3), timedelta(days=3, hours=2)),
        ({"schedule": "* * * * *"}, timedelta(minutes=6), timedelta(minutes=15)),
        ({"schedule": "@daily", "overdue_after": "5h"}, timedelta(hours=22), timedelta(hours=24)),
        ({"schedule": "@yearly"}, timedelta(days=300), timedelta(days=365)),
    ],
)
def test_a_run_is_overdue_once_its_time_and_a_grace_have_passed(local, settings, quiet, late):
    loaded(local, **settings)
    assert [condition(local, FRIDAY + span) for span in (quiet, late)] == ["well", "overdue"]


def test_a_dataset_may_say_that_no_run_is_expected_and_that_voids_nothing_staged(local):
    loaded(local).sql("INSERT INTO people VALUES (2, 'b')")
    local.stage(now=FRIDAY)
    local.define(settings={"overdue_after": "off"}, people=PEOPLE)
    local.promote()
    assert condition(local, FRIDAY + timedelta(days=999)) == "well"


def test_a_quarterly_habit_is_learnt_but_one_outage_is_not(local):
    loaded(local).run("unchanged", now=FRIDAY + timedelta(days=91))
    assert condition(local, FRIDAY + timedelta(days=91 + 61)) == "overdue"
    local.run("unchanged", now=FRIDAY + timedelta(days=182))
    assert [condition(local, FRIDAY + timedelta(days=182 + days)) for days in (92, 120)] == ["well", "overdue"]


def test_a_schedule_that_never_started_shows(local):
    local.define(settings={"schedule": "@daily"}, people=PEOPLE)
    assert [condition(local, datetime.now(UTC) + timedelta(days=days)) for days in (0, 2)] == ["new", "overdue"]


def test_any_other_run_tells_once_of_61_days_without_one(project, hook):
    project.configure(notify=[hook.address])
    loaded(project, datetime.now(UTC) - timedelta(days=61, hours=1))
    assert "Nothing has run for 61 days" in project.cli("status", code=1).output
    assert "Nothing has run for 61 days" in overview(project.root) and hook.titles() == []
    project.dataset = "other"
    project.define(people=PEOPLE)
    for _ in range(2):
        project.cli("run", "other")
        assert hook.titles() == ["Lockgate: shop is overdue"]
    project.cli("status", "--notify", code=1)
    project.cli("run")
    project.cli("status", "--notify")
    assert hook.titles() == ["Lockgate: shop is overdue", "Lockgate: shop run 2 has recovered"]


def test_status_tells_once_when_asked_to(project, hook):
    loaded(project, schedule="@daily")
    assert "nobody to notify" in project.cli("status", "--notify", code=2).output
    project.configure(notify=[hook.address])
    for _ in range(2):
        assert "scheduled for 2025-01-04 00:00:00 UTC" in project.cli("status", "--notify", code=1).output
    assert hook.titles() == ["Lockgate: shop is overdue"]


def test_a_run_that_could_not_start_shows_until_one_does(people):
    people.configure(database="postgresql://${NOT_SET}/x")
    people.run("error")
    people.configure()
    assert "could not start" in people.cli("status", code=2).output
    people.run("unchanged")
    people.cli("status")


def test_a_read_only_disk_shows_and_is_told_once(hook, database, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with small_disk(8) as disk:
        project = Project(disk / "workspace", database)
        project.configure(notify=[hook.address])
        loaded(project, None).sql("INSERT INTO people VALUES (2, 'b')")
        subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        for _ in range(2):
            project.run("error")
            assert "read-only" in project.cli("status", code=1).output.lower()
        subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
        project.run()
        project.cli("status")
    assert [title.split()[-1] for title in hook.titles()] == ["error", "recovered"]
