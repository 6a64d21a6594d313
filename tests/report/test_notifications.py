import json

import pytest

from tests.conftest import PEOPLE
from tests.support.console import overview
from tests.support.harness import found
from tests.support.postgres_server import free_port
from tests.support.web import Reply, serve


def test_each_problem_is_told_once_and_so_is_the_recovery(people, hook):
    people.configure(notify=[hook.address])
    people.run("unchanged")
    for limit in (50, 40):
        people.sql(f"DELETE FROM people WHERE id > {limit}")
        people.run("held")
    people.sql("ALTER TABLE people ADD x")
    people.run("blocked")
    people.promote("blocked")
    people.sql("ALTER TABLE people DROP x")
    people.run("held")
    people.cli("approve", "shop", 6)
    people.run("unchanged")
    assert hook.titles() == [
        f"Lockgate: shop run {story}"
        for story in ("3 ended as held", "5 ended as blocked", "6 ended as held", "6 has recovered")
    ]
    assert "50 of 100 rows" in json.loads(hook.requests[0].body)["message"]


def test_a_failed_notification_changes_no_outcome_and_only_it_is_tried_again(people, hook):
    with serve(lambda request: Reply(status=500)) as broken:
        people.configure(notify=[broken.url.replace("http", "json") + "/T0pSecretPath", hook.address, "nonsense"])
        people.sql("DELETE FROM people")
        record = people.run("held")
        assert (record.exit_code, found(record, "warn")) == (4, [("notification", "warn")])
        broken.answer, tries = lambda request: {}, len(broken.requests)
        people.run("held")
        people.run("held")
        assert (len(broken.requests), len(hook.requests)) == (tries + 1, 1)
    assert "Address 1 and 3" in people.log and "T0pSecret" not in people.log + people.read("logs/tracebacks.log")


def test_a_database_that_is_down_is_told_once_too(local, postgres, hook):
    local.define(people=PEOPLE)
    local.fill("people", "id, name", [(1, "a")])
    local.configure(notify=[hook.address], database=f"postgresql://nobody@127.0.0.1:{free_port()}/x")
    local.run("error")
    local.run("error")
    local.configure(notify=[hook.address], database=postgres)
    local.run()
    assert hook.titles() == ["Lockgate: shop ended as error", "Lockgate: shop run 1 has recovered"]


def test_a_rollback_is_no_recovery_and_after_a_rejection_only_other_rows_are_news(people, hook):
    people.configure(notify=[hook.address])
    people.sql("DELETE FROM people WHERE id = 1")
    people.run()
    people.sql("DELETE FROM people WHERE id > 60")
    people.run("held")
    people.cli("reject", "shop")
    people.run("held")
    people.sql("DELETE FROM people WHERE id > 3")
    people.run("held")
    people.cli("rollback", "shop", "--to", 1)
    assert hook.titles() == ["Lockgate: shop run 3 ended as held", "Lockgate: shop run 5 ended as held"]


def test_approving_an_earlier_run_does_not_hide_a_later_one_that_is_blocked(people, hook):
    people.configure(notify=[hook.address])
    people.sql("DELETE FROM people WHERE id > 50")
    people.run("held")
    people.sql("ALTER TABLE people ADD x")
    people.run("blocked")
    people.cli("approve", "shop", 2)
    (status,) = people.json("status", code=3)
    assert (status["version"], status["run"], status["outcome"], status["held_run"]) == (2, 3, "blocked", None)
    assert "1 dataset needs you" in overview(people.root)
    people.sql("ALTER TABLE people DROP x")
    people.run("unchanged")
    assert hook.titles() == [
        f"Lockgate: shop run {story}" for story in ("2 ended as held", "3 ended as blocked", "4 has recovered")
    ]


def test_a_run_is_due_once_a_held_one_is_overtaken_and_the_next_hold_is_news(people, hook):
    people.configure(notify=[hook.address])
    for limit in (50, 10):
        people.sql(f"DELETE FROM people WHERE id > {limit}")
        people.run("held")
    people.cli("approve", "shop", 2)
    (status,) = people.json("status", code=4)
    assert "A run is due" in status["waiting"] and (status["next"], status["held_run"]) == ("lockgate run shop", None)
    page = overview(people.root)
    assert "A run is due" in page and "Review run" not in page
    people.run("held")
    assert hook.titles() == ["Lockgate: shop run 2 ended as held", "Lockgate: shop run 4 ended as held"]


@pytest.mark.parametrize(
    "decision", [["rollback", "shop", "--to", 1], ["forget", "shop", "people", 1], ["reject", "shop", 3]]
)
def test_no_decision_of_a_steward_mends_the_source(people, hook, decision):
    people.configure(notify=[hook.address])
    people.sql("DELETE FROM people WHERE id = 1")
    people.run()
    people.sql("DELETE FROM people WHERE id > 50")
    people.run("held")
    people.source.unlink()
    people.run("error")
    people.cli(*decision)
    (status,) = people.json("status", code=1)
    assert (status["run"], status["outcome"]) == (4, "error")
    assert hook.titles() == ["Lockgate: shop run 3 ended as held", "Lockgate: shop run 4 ended as error"]


def test_rejecting_a_blocked_run_that_saved_nothing_leaves_its_cause(people):
    people.sql("ALTER TABLE people ADD x")
    people.run("blocked")
    people.cli("reject", "shop", 2)
    assert people.json("status", code=3)[0]["condition"] == "blocked"


def test_a_backfill_from_a_file_does_not_mend_the_source(project, hook):
    project.configure(notify=[hook.address])
    project.define(people=PEOPLE | {"write": "merge"})
    project.fill("people", "id, name", [(1, "a")])
    project.copy_in(project.source, "old.db")
    project.run()
    project.source.unlink()
    project.run("error")
    project.cli("run", "shop", "--source", f"db={project.root / 'old.db'}")
    assert project.json("status", code=1)[0]["run"] == 2
    assert hook.titles() == ["Lockgate: shop run 2 ended as error"]
