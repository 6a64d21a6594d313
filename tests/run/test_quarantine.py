"""Bad rows: how they are set aside, and how they come back."""

import json

import pytest

from tests.conftest import PEOPLE
from tests.support.harness import counts, found

TEAMS = {"columns": {"id": "integer"}}
MEMBERS = {"columns": {"id": "integer", "team": {"type": "integer", "references": "teams.id"}}}


@pytest.fixture
def club(project):
    project.define(members=MEMBERS, teams=TEAMS)
    project.fill("teams", "id", [(1,), (2,)])
    project.fill("members", "id, team", [(1, 1), (2, 2), (3, 9), (4, None)])
    project.run()
    return project


def test_a_bad_row_keeps_its_record_and_every_reason(project):
    project.define(people={"columns": PEOPLE["columns"] | {"age": "integer"}})
    project.fill("people", "id, name, age", [(1, "a", 1), (2, None, "old")])
    project.run()
    assert project.reasons() == ['name is missing; age "old" is not a whole number']
    assert json.loads(project.value("SELECT record FROM _quarantine")) == {"id": "2", "age": "old"}


def test_a_published_row_stays_as_it_was_while_its_key_is_quarantined(people):
    people.sql("UPDATE people SET name = NULL WHERE id = 1")
    assert counts(people.run(), "people") == {"read": 100, "unchanged": 99, "quarantined": 1}
    assert people.rows("people")[0] == (1, "person 1")
    people.sql("UPDATE people SET name = 'mended' WHERE id = 1")
    people.run()
    assert (people.rows("people")[0], people.reasons()) == ((1, "mended"), [])
    assert "Left quarantine in people: 1 row" in people.changelog


def test_a_known_bad_row_is_counted_but_not_reported_again(people):
    people.sql("INSERT INTO people VALUES (101, NULL)")
    assert found(people.run()) == [("required", "quarantine")]
    people.sql("INSERT INTO people VALUES (102, 'fine')")
    record = people.run()
    assert (found(record), counts(record, "people")["quarantined"]) == ([], 1)
    assert people.log.count("name is missing") == 1


def test_an_entry_goes_when_the_source_removes_its_record(people):
    people.sql("INSERT INTO people VALUES (101, NULL)")
    people.run()
    people.sql("DELETE FROM people WHERE id = 101")
    people.run()
    assert people.reasons() == []


def test_an_unknown_parent_is_named_and_a_null_one_is_allowed(club):
    assert club.rows("members") == [(1, 1), (2, 2), (4, None)]
    assert "team 9 is not in teams (1 row)" in club.log


def test_a_row_is_replayed_when_its_parent_arrives_from_another_source(project):
    sources = {
        "db": {"type": "sql", "url": "sqlite:///source.db"},
        "slow": {"type": "sql", "url": "sqlite:///source.db", "every": "1w"},
    }
    project.define(settings={"sources": sources}, teams=TEAMS, members=MEMBERS | {"from": "slow.members"})
    project.fill("teams", "id", [(1,)])
    project.fill("members", "id, team", [(1, 1), (2, 8), (3, 9)])
    project.run()
    project.sql("INSERT INTO teams VALUES (9)")
    assert counts(project.run(), "members") == {"read": 1, "inserted": 1}
    assert (project.rows("members"), project.reasons()) == ([(1, 1), (3, 9)], ["team 8 is not in teams"])


def test_a_parent_that_is_still_referenced_is_kept_until_it_is_not(club):
    club.sql("DELETE FROM teams WHERE id = 2")
    assert found(club.run("unchanged")) == [("still_referenced", "warn")]
    assert club.rows("teams") == [(1,), (2,)]
    club.sql("DELETE FROM members WHERE id = 2")
    assert counts(club.run(), "teams")["deleted"] == 1


@pytest.mark.parametrize("chunk_rows", [1, 1000])
def test_a_bad_row_gains_its_reason_in_the_run_that_deletes_its_parent(project, chunk_rows):
    project.define(teams=TEAMS, members={"columns": MEMBERS["columns"] | {"score": "integer"}})
    project.configure(chunk_rows=chunk_rows)
    project.fill("teams", "id", [(1,), (2,)])
    project.fill("members", "id, team, score", [(1, 1, 0), (2, 2, "old")])
    project.run()
    project.sql("DELETE FROM teams WHERE id = 2")
    project.sql("INSERT INTO members VALUES (3, 2, 'new')")
    project.run()
    assert sorted(project.reasons()) == [
        f'score "{score}" is not a whole number; team 2 is not in teams' for score in ("new", "old")
    ]
    project.run("unchanged", full=True)
    project.sql("INSERT INTO teams VALUES (2)")
    assert counts(project.run(), "members")["read"] == 3
    assert sorted(project.reasons()) == [f'score "{score}" is not a whole number' for score in ("new", "old")]


def test_a_tolerant_reference_publishes_the_row_and_warns_once(project):
    team = {"type": "integer", "references": {"to": "teams.id", "severity": "warn"}}
    project.define(teams=TEAMS, members={"columns": {"id": "integer", "team": team}})
    project.fill("teams", "id", [(1,)])
    project.fill("members", "id, team", [(1, 9)])
    assert found(project.run()) == [("reference", "warn")]
    assert project.rows("members") == [(1, 9)]
    assert found(project.run("unchanged", full=True)) == []


def test_a_bad_row_takes_its_descendants_with_it(project):
    project.define(staff={"columns": PEOPLE["columns"] | {"boss": {"type": "integer", "references": "staff.id"}}})
    project.fill("staff", "id, name, boss", [(4, "d", 3), (3, "c", 2), (2, None, 1), (1, "a", None), (5, "e", 1)])
    project.run()
    assert [row[0] for row in project.rows("staff")] == [1, 5]
    assert project.reasons() == ["boss 2 is not in staff", "boss 3 is not in staff", "name is missing"]


def test_a_good_and_a_bad_row_with_one_key_conflict(people):
    people.sql("INSERT INTO people VALUES (101, 'a'), (101, NULL)")
    assert counts(people.run(), "people")["quarantined"] == 2
    assert len(people.rows("people")) == 100


def test_a_row_check_can_be_set_to_stop_the_run_with_a_tolerance(people):
    people.define(people=PEOPLE | {"checks": {"required": {"severity": "block", "rows": 1}}})
    people.sql("INSERT INTO people VALUES (101, NULL)")
    people.run()
    people.sql("INSERT INTO people VALUES (102, NULL), (103, NULL)")
    assert found(people.run("blocked"), "block") == [("required", "block")]


def test_sensitive_values_reach_no_report(project):
    secret = {"type": "integer", "sensitive": True}
    project.define(
        teams=TEAMS, people={"columns": {"id": secret, "pin": secret, "team": secret | {"references": "teams.id"}}}
    )
    project.suite(
        "people",
        ("column_values_to_be_between", {"column": "pin", "max_value": 9}),
        ("column_values_to_be_between", {"column": "team", "max_value": 8}, {"severity": "warning"}),
        ("column_max_to_be_between", {"column": "team", "max_value": 9}, {"severity": "warning"}),
    )
    project.fill("teams", "id", [(987654,)])
    project.fill(
        "people", "id, pin, team", [(1, 1, 987654), (987651, "x987652", None), (2, 987653, None), (3, 1, 987655)]
    )
    result = project.cli("run", "--json")
    assert len(json.loads(result.stdout)[0]["findings"]) == 5
    for text in (result.output, project.log, project.changelog, project.cli("show", "shop").output, *project.reasons()):
        assert "98765" not in text


def test_a_record_that_cleaning_cannot_split_keeps_its_published_rows(project):
    project.write("datasets/shop/clean.py", "def split(f): return f.assign(n=f['list'].str.split(',')).explode('n')")
    project.define(
        t={
            "expects": ["id", "list"],
            "clean": "clean.split",
            "key": ["id", "n"],
            "columns": {"id": "integer", "n": "integer"},
        }
    )
    project.fill("t", "id, list", [(1, "1,2"), (2, "3,4")])
    project.run()
    project.fill("t", "id, list", [(1, "1;2"), (2, "3")])
    project.run()
    assert project.rows("t") == [(1, 1), (1, 2), (2, 3)]


def test_a_cell_that_is_not_utf8_costs_only_its_row(people):
    people.sql("UPDATE people SET name = CAST(x'4a6f73e9' AS text) WHERE id = 7")
    (finding,) = people.run().findings
    assert finding.examples[0].key == {"id": 7} and "not UTF-8" in finding.message


def test_a_row_without_a_key_is_named_by_its_place(people):
    people.sql("INSERT INTO people VALUES (NULL, 'lost')")
    people.run()
    assert "id empty (row 101 of the pull)" in people.log
