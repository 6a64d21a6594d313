"""Review, approve, reject and roll back."""

import csv
import getpass

import pytest

from tests.conftest import PEOPLE
from tests.support.harness import Project, counts, found, real_data


@pytest.fixture
def halved(people):
    people.sql(
        "DELETE FROM people WHERE id > 50; UPDATE people SET name = 'new' WHERE id = 1;"
        "INSERT INTO people VALUES (101, 'late'), (102, NULL)"
    )
    people.run("held")
    return people


def test_a_held_run_can_be_reviewed_cell_by_cell(halved):
    assert "lockgate approve shop 2" in halved.cli("status", code=4).output
    changes = halved.json("diff", "shop", "-n", 1)["tables"]["people"]
    assert changes == {
        "added": 1,
        "updated": 1,
        "removed": 50,
        "columns": {"name": 1},
        "rows": [
            {"change": "updated", "key": {"id": 1}, "before": {"name": "person 1"}, "after": {"name": "new"}},
            {"change": "removed", "key": {"id": 51}, "before": {"name": "person 51"}, "after": {}},
            {"change": "added", "key": {"id": 101}, "before": {}, "after": {"name": "late"}},
        ],
    }
    text = halved.cli("diff", "shop").output
    assert '~ id 1: name "person 1" -> "new"' in text and "- and 45 more" in text
    assert (halved.json("quarantine", "shop")["total"], halved.json("quarantine", "shop", "--run", 2)["total"]) == (
        0,
        1,
    )
    halved.cli("approve", "shop")
    assert halved.json("diff", "shop", "--from", 1, "-n", 1)["tables"]["people"] == changes
    backwards = halved.json("diff", "shop", "--from", 2, "--to", 1)["tables"]["people"]
    assert (backwards["added"], backwards["updated"], backwards["removed"]) == (50, 1, 1)


def test_diff_and_quarantine_mask_sensitive_values_unless_asked(people, tmp_path):
    people.define(people={"columns": {"id": "integer", "name": {"type": "text", "required": True, "sensitive": True}}})
    people.sql("UPDATE people SET name = 'Secret' WHERE id = 1; INSERT INTO people VALUES ('x', 'Secret')")
    people.run()
    for command in (["diff", "shop", "--to", 2], ["quarantine", "shop"]):
        assert "Secret" not in people.cli(*command, "--json").output
        assert "Secret" in people.cli(*command, "--reveal").output
    for option, shown in (([], False), (["--reveal"], True)):
        people.cli("quarantine", "shop", "-o", tmp_path / "q.csv", *option)
        assert ("Secret" in (tmp_path / "q.csv").read_text()) == shown


def test_quarantine_groups_filters_and_exports(project, tmp_path):
    project.define(people={"columns": PEOPLE["columns"] | {"age": "integer"}})
    project.fill("people", "id, name, age", [(1, "a", 1), (10, None, 1), (9, None, "x"), (4, "d", "y"), (5, None, 1)])
    project.run()
    listing = project.json("quarantine", "shop")
    assert [(group["reason"], group["rows"]) for group in listing["reasons"]] == [
        ("name is missing", 3),
        ("age is not a whole number", 2),
    ]
    assert [row["key"]["id"] for row in listing["rows"]] == [4, 5, 9, 10]
    project.cli("quarantine", "shop", "people", "--reason", "whole number", "-o", tmp_path / "bad.csv")
    rows = list(csv.DictReader((tmp_path / "bad.csv").open()))
    assert [(row["id"], row["_record"]) for row in rows] == [
        ("4", '{"age":"y","id":"4","name":"d"}'),
        ("9", '{"age":"x","id":"9"}'),
    ]


def test_approval_is_recorded_with_who_when_and_why(halved):
    assert halved.json("approve", "shop", "--note", "asked <b>sales</b>")["version"] == 2
    assert len(halved.rows("people")) == 51
    assert halved.query("SELECT approved_by, note FROM _versions WHERE version = 2") == [
        (getpass.getuser(), "asked <b>sales</b>")
    ]
    assert f"Approved by {getpass.getuser()} at 20" in halved.changelog and r"asked \<b\>sales" in halved.changelog
    halved.cli("status")
    assert "not held" in halved.cli("approve", "shop", code=2).output


def test_a_run_that_was_reviewed_can_be_approved_however_many_follow(halved):
    for run in range(3, 10):
        halved.sql(f"UPDATE people SET name = 'as of run {run}' WHERE id = 1")
        halved.run("held")
        if run == 4:
            assert "as of run 4" in halved.cli("diff", "shop").output
    assert "Review run 9" in halved.cli("approve", "shop", 5, code=2).output
    assert "Name the one that you reviewed" in halved.cli("approve", "shop", code=2).output
    assert halved.json("approve", "shop", 4)["run"] == 4
    assert halved.rows("people")[0] == (1, "as of run 4")


def test_the_run_that_was_first_held_can_be_approved_however_many_follow(halved):
    halved.sql("UPDATE people SET name = 'unseen' WHERE id = 1")
    for _ in range(5):
        halved.run("held")
    halved.cli("approve", "shop", 2)
    assert halved.rows("people")[0] == (1, "new")


def test_an_approval_is_spent_even_if_production_is_restored_from_a_backup(halved):
    restore = halved.back_up()
    halved.cli("approve", "shop")
    restore()
    assert len(halved.rows("people")) == 100
    halved.run("held")


def test_approval_publishes_what_was_read_and_not_a_later_run_held_for_other_rows(halved):
    halved.sql("DELETE FROM people WHERE id > 10")
    halved.run("held")
    assert halved.json("approve", "shop", 2)["run"] == 2
    assert len(halved.rows("people")) == 51
    assert halved.promote("unchanged").version == 2 and halved.json("status", code=4)[0]["condition"] == "due"
    halved.run("held")


def test_a_held_run_survives_a_source_that_is_down(halved):
    halved.source.unlink()
    halved.run("error")
    assert halved.json("status", code=1)[0]["held_run"] == 2
    assert halved.json("approve", "shop")["run"] == 2


def test_a_held_run_lapses_when_the_source_is_restored(halved):
    halved.fill("people", "id INTEGER, name TEXT", [(n, f"person {n}") for n in range(1, 101)])
    halved.run("unchanged")
    assert "no longer waiting" in halved.cli("approve", "shop", 2, code=2).output


def test_an_approval_whose_promotion_fails_is_not_kept_and_can_be_given_again(halved):
    halved.query("CREATE UNIQUE INDEX mine ON people ((CASE WHEN id = 101 THEN 2 ELSE id END))")
    halved.cli("approve", "shop", "--note", "first", code=1)
    halved.query("DROP INDEX mine")
    halved.promote("error")
    assert halved.run("held").decision is None
    assert halved.json("approve", "shop", 2, "--note", "second")["decision"]["note"] == "second"


@pytest.mark.parametrize(("edit", "outcome"), [("(101, 'new')", "staged"), ("(NULL, NULL)", "blocked")])
def test_a_staged_or_blocked_run_can_be_rejected(people, edit, outcome):
    people.sql(f"INSERT INTO people VALUES {edit}")
    people.stage(outcome)
    assert people.json("reject", "shop")["outcome"] == "rejected"
    assert people.promote("unchanged").version == 1


def test_a_blocked_run_cannot_be_approved(people):
    people.sql("DELETE FROM people WHERE id > 50; INSERT INTO people VALUES (NULL, NULL)")
    people.run("blocked")
    assert "cannot be approved" in people.cli("approve", "shop", code=3).output
    assert len(people.rows("people")) == 100


def test_reject_discards_the_run_and_its_repeats(halved):
    halved.run("held")
    assert halved.json("reject", "shop", 2, "--note", "bad export")["outcome"] == "rejected"
    assert "bad export" in halved.log
    halved.cli("status")
    halved.cli("approve", "shop", 3, code=2)
    halved.cli("diff", "shop", code=2)
    assert len(halved.rows("people")) == 100


def test_a_dataset_can_ask_for_approval_of_every_change(people):
    people.define(settings={"approval": "always"}, people=PEOPLE)
    people.run("unchanged")
    for name in ("read", "unread"):
        people.sql(f"UPDATE people SET name = '{name}' WHERE id = 1")
        assert found(people.run("held")) == [("approval", "hold")]
    people.cli("approve", "shop", 3)
    assert people.rows("people")[0] == (1, "read")


def test_rollback_restores_rows_and_quarantine_and_holds_the_next_change(people):
    people.sql("INSERT INTO people VALUES (101, NULL)")
    people.run()
    second = people.contents()
    people.sql(
        "DELETE FROM people WHERE id = 1; UPDATE people SET name = 'x' WHERE id IN (2, 101); INSERT INTO people"
        " VALUES (102, NULL)"
    )
    people.run()
    third = people.contents()
    people.cli("rollback", "shop", "--to", 2, "--note", "bad day")
    assert people.contents() == second | {"version": 4}
    assert "Rolled back to version 2." in people.changelog and "bad day" in people.changelog
    assert found(people.run("held"), "hold") == found(people.run("held"), "hold") == [("after_rollback", "hold")]
    people.cli("rollback", "shop", "--to", 3)
    assert people.contents() == third | {"version": 5}
    people.run("unchanged")
    people.sql("DELETE FROM people WHERE id = 3")
    people.run("held")
    people.cli("approve", "shop")
    people.sql("DELETE FROM people WHERE id = 4")
    people.run()


def test_rollback_restores_the_cursor_and_needs_no_working_definition(project):
    project.define({"cursor": "id", "lookback": 0}, t={"write": "merge", "columns": {"id": "integer"}})
    project.fill("t", "id", [(1,)])
    project.run()
    project.fill("t", "id", [(1,), (2,), (3,)])
    project.run()
    definition = project.read("datasets/shop/dataset.yml")
    project.write("datasets/shop/dataset.yml", "broken: [")
    for version, words in ((2, "already at version 2"), (3, "has no version 3")):
        assert words in project.cli("rollback", "shop", "--to", version, code=2).output
    project.cli("rollback", "shop", "--to", 1)
    project.write("datasets/shop/dataset.yml", definition)
    assert counts(project.run("held"), "t")["inserted"] == 2


def test_the_loop_on_the_real_subscribers(tmp_path, database):
    school = Project(tmp_path / "school", database, ["subscribers"])
    school.source = school.root / "datasets/subscribers/sample.db"
    school.copy_in(real_data("subscribers/cademycode.db"), school.source)
    school.run()
    first = school.contents()
    school.sql("DELETE FROM cademycode_students WHERE uuid % 2 = 0")
    school.run("held")
    school.run("held")
    assert school.contents() == first
    school.cli("approve", "subscribers")
    half = school.rows("students")
    assert half == [row for row in first["students"] if row[0] % 2]
    school.cli("rollback", "subscribers", "--to", 1)
    assert school.contents() == first | {"version": 3}
    school.run("held")
    for name in ("students", "subscribers"):
        school.cli("export", "subscribers", name, "--as-of", 2, "-o", tmp_path / "half.csv")
        assert sorted(int(row["uuid"]) for row in csv.DictReader((tmp_path / "half.csv").open())) == [
            row[0] for row in half
        ]


def test_an_approval_that_is_refused_does_not_stand(halved):
    halved.define(people=PEOPLE | {"null_markers": ["-"]})
    halved.cli("approve", "shop", code=3)
    halved.run("held")


def test_a_column_that_is_marked_sensitive_later_is_hidden_at_once(local):
    local.define(t={"columns": {"id": "integer", "born": "date"}})
    local.fill("t", "id, born", [(1, "2000-01-01"), (2, "31 Febtober")])
    local.run()
    local.define(t={"columns": {"id": "integer", "born": {"type": "date", "sensitive": True}}})
    for command in ("quarantine", "show", "log"):
        assert "Febtober" not in local.cli(command, "shop", "--json").output
