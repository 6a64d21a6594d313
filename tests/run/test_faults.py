"""Ways in which loaders are known to lose data quietly."""

import time

import pytest

from tests.conftest import PEOPLE
from tests.support.harness import counts, found


def load(project, kind, values, **settings):
    project.define(t={"columns": {"id": "integer", "v": kind}} | settings)
    project.fill("t", "id, v", enumerate(values))
    project.run()
    return [value for _, value in project.rows("t")]


def test_leading_zeros_stay(project):
    assert load(project, "text", ["0042", "42"]) == ["0042", "42"]


def test_large_integers_beside_a_null_stay_exact(project):
    values = [9007199254740993, 9007199254740992, None]
    assert load(project, "integer", values) == values


def test_floats_and_decimals_come_back_as_they_went_in(project):
    values = [0.1 + 0.2, 5e-324, 1.7976931348623157e308, -1e-7]
    assert load(project, "float", values) == values
    assert counts(project.run("unchanged", full=True), "t") == {"read": 4, "unchanged": 4}


def test_decimals_compare_as_numbers(project):
    assert load(project, "decimal", ["9.50", "10.25", "0.000001", "123456789012345"]) == [
        "9.5",
        "10.25",
        "0.000001",
        "123456789012345",
    ]
    assert project.value("SELECT count(*) FROM t WHERE v > 10") == 2


@pytest.mark.parametrize("database", ["sqlite"])
def test_words_are_not_read_as_missing_unless_the_contract_says_so(project):
    words = ["NA", "n/a", "null", "None"]
    assert load(project, "text", [*words, ""]) == [*words, None]
    assert load(project, "text", words, null_markers=["NA"]) == [None, *words[1:]]


def test_offsets_are_kept_whatever_the_machines_zone(project, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "America/Los_Angeles")
            time.tzset()
            loaded = load(project, "timestamp", ["2025-10-26T02:30:00+02:00", "2025-10-26T02:30:00+01:00"])
    finally:
        time.tzset()
    assert loaded == ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"]


def test_a_null_in_a_key_is_quarantined_once(project):
    project.define(t={"key": ["region", "n"], "write": "merge", "columns": {"region": "text", "n": "integer"}})
    project.fill("t", "region, n", [("north", None), ("north", None), ("south", 1)])
    assert counts(project.run(), "t") == {"read": 3, "inserted": 1, "duplicate": 1, "quarantined": 1}
    project.run("unchanged", full=True)
    assert (project.rows("t"), project.reasons()) == ([("south", 1)], ["n is missing"])


@pytest.mark.parametrize(("settings", "expected"), [({}, []), ({"latest_by": "at"}, [(5, "paid", 2)])])
def test_one_key_twice_in_different_chunks(project, settings, expected):
    project.configure(chunk_rows=1)
    project.define(t={"columns": {"id": "integer", "plan": "text", "at": "integer"}} | settings)
    project.fill("t", "id, plan, at", [(5, "paid", 2), (6, "trial", 1), (5, "trial", 1)])
    project.run()
    project.run("unchanged", full=True)
    assert project.rows("t") == [*expected, (6, "trial", 1)]
    assert len(project.reasons()) == (0 if expected else 2)


@pytest.mark.parametrize("write", ["merge", "mirror"])
def test_an_emptied_source_leaves_the_rows_and_does_not_exit_0(people, write):
    people.define(people=PEOPLE | {"write": write})
    people.sql("DELETE FROM people")
    people.cli("run", code=4)
    assert len(people.rows("people")) == 100


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_source_that_was_cut_short_leaves_the_rows(people):
    people.source.write_bytes(people.source.read_bytes()[:5000])
    people.run("error")
    assert len(people.rows("people")) == 100


def test_names_that_would_collide_are_kept_apart_or_refused_together(project):
    project.fill("t", 'id, "unit-cost", "unit cost"', [(1, "a", "b")])
    project.define(
        t={
            "columns": {
                "id": "integer",
                "Code": {"type": "text", "from": "unit-cost"},
                "code": {"type": "text", "from": "unit cost"},
            }
        }
    )
    assert "Code and code differ only in case" in project.cli("run", code=2).output
    project.define(
        t={"columns": {"id": "integer", "unit-cost": "text", "unit_cost": {"type": "text", "from": "unit cost"}}}
    )
    project.run()
    assert project.rows("t") == [(1, "a", "b")]


@pytest.mark.parametrize(
    "rule", [("column_values_to_be_between", {"min_value": 0}), ("column_values_to_be_unique", {})]
)
def test_a_rule_with_nothing_to_check_says_so(project, rule):
    project.suite("t", (rule[0], rule[1] | {"column": "v"}))
    load(project, "integer", [None, None])
    assert "0 values of v were checked" in project.log


@pytest.mark.parametrize("database", ["sqlite"])
def test_an_empty_suite_is_a_definition_error(people):
    people.suite("people")
    assert "has no expectations" in people.cli("run", code=2).output


def test_a_rule_that_crashes_is_an_error_and_quarantines_nothing(people):
    before = people.contents()
    people.suite(
        "people",
        ("column_values_to_be_between", {"column": "name", "min_value": 1}),
        ("column_values_to_not_be_null", {"column": "name"}),
    )
    (finding,) = people.run("error").findings
    assert "be_between on name" in finding.message and "crashed" in finding.message
    assert "not_be_null" not in finding.message
    assert people.contents() == before


@pytest.mark.parametrize(
    ("source", "check"), [({}, "expectation"), ({"cursor": "id", "lookback": 0}, "published_rows")]
)
def test_a_tightened_rule_is_applied_to_published_rows(people, source, check):
    people.define(source, people=PEOPLE)
    people.run("unchanged")
    people.suite("people", ("column_values_to_not_be_in_set", {"column": "name", "value_set": ["person 7"]}))
    record = people.run(None)
    assert record.exit_code == 0 and check in dict(found(record))
    assert 'id 7: name is "person 7"' in people.log
