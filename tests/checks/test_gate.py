"""Bad batches: what stops a run, and what the steward is told."""

import pytest

from tests.conftest import PEOPLE
from tests.support.harness import found


@pytest.mark.parametrize(
    ("change", "outcome", "check", "words"),
    [
        ("ALTER TABLE people ADD COLUMN city TEXT", "blocked", "column_added", "lockgate adopt shop"),
        ("ALTER TABLE people DROP COLUMN name", "blocked", "column_missing", "no longer has the column name"),
        ("ALTER TABLE people RENAME TO peoples", "blocked", "table_missing", "Did you mean peoples?"),
        (
            "ALTER TABLE people RENAME TO old; CREATE TABLE people (id TEXT, name TEXT); INSERT INTO people"
            " SELECT * FROM old",
            "blocked",
            "column_retyped",
            "id changed from integer to text",
        ),
        ("INSERT INTO people VALUES (NULL, ' ')", "blocked", "null_rows", "row 101 of the pull"),
        ("DELETE FROM people", "held", "empty_pull", "The source is empty"),
        ("DELETE FROM people WHERE id <= 21", "held", "deletion_limit", "21 of 100 rows (21.0%) would be removed"),
        ("UPDATE people SET name = NULL WHERE id <= 21", "held", "quarantine_limit", "21 of 21 new or changed rows"),
    ],
)
def test_a_bad_batch_leaves_production_alone_and_says_why(people, change, outcome, check, words):
    before = people.contents()
    people.sql(change)
    assert check in [name for name, _ in found(people.run(outcome), "block", "hold")]
    people.promote(outcome)
    assert people.contents() == before
    assert words in people.log
    assert "Production is unchanged and still at version 1." in people.log
    people.run(outcome)


@pytest.mark.parametrize(
    "change", ["DELETE FROM people WHERE id <= 20", "UPDATE people SET name = NULL WHERE id <= 20"]
)
def test_a_change_at_the_limit_goes_through(people, change):
    people.sql(change)
    people.run()


def test_many_bad_rows_among_many_more_good_ones_go_through(people):
    people.define(people=PEOPLE | {"checks": {"learned": "off"}})
    people.fill("people", "id INTEGER, name TEXT", [(n, None if n > 370 else "x") for n in range(1, 401)])
    people.run()


def test_a_pull_in_which_every_row_is_bad_is_held_however_small(project):
    project.define(people=PEOPLE)
    project.fill("people", "id, name", [(1, None)])
    project.run("held")


@pytest.mark.parametrize(
    ("content", "words"), [(None, "does not exist"), (b"", "is empty"), (b"junk" * 999, "not a database")]
)
@pytest.mark.parametrize("database", ["sqlite"])
def test_an_unreadable_source_is_an_error(people, content, words):
    before = people.contents()
    people.source.unlink() if content is None else people.source.write_bytes(content)
    assert people.run("error").exit_code == people.promote("error").exit_code == 1
    assert people.contents() == before
    assert words in people.log and "Traceback" not in people.log
    assert people.source.exists() == (content is not None)


def test_promote_refuses_an_earlier_change_set_once_a_later_run_has_failed(people):
    people.sql("DELETE FROM people WHERE id = 1")
    people.stage()
    people.source.unlink()
    people.stage("error")
    people.promote("error")
    assert len(people.rows("people")) == 100


def test_one_run_reports_all_its_problems(project):
    project.define(a=PEOPLE, b=PEOPLE, c=PEOPLE, d=PEOPLE)
    project.fill("a", "id", [(1,)])
    project.fill("b", "id, name, extra", [(1, "x", 1), (2, None, 1), (None, None, None)])
    project.fill("d", "id, name", [("one", "x"), (2, "y")])
    assert sorted((f.table, f.check) for f in project.run("blocked").findings) == [
        ("a", "column_missing"),
        ("b", "column_added"),
        ("b", "null_rows"),
        ("b", "required"),
        ("c", "table_missing"),
        ("d", "cast"),
    ]


def test_the_command_that_the_log_suggests_does_resolve_the_drift(people):
    people.fill("people", "id TEXT, city TEXT", [(n, "x") for n in range(1, 101)])
    assert ["`lockgate adopt shop`" in finding.advice for finding in people.run("blocked").findings] == [True] * 3
    people.cli("adopt", "shop", "--yes", "--rename", "name=city")
    people.run()
    assert people.rows("people")[0] == (1, "x")


def test_a_check_can_be_relaxed_for_a_dataset_and_tightened_for_a_table(people):
    people.sql("ALTER TABLE people ADD COLUMN city")
    people.define(settings={"checks": {"column_added": "warn"}}, people=PEOPLE)
    assert found(people.run("unchanged")) == [("column_added", "warn")]
    people.define(settings={"checks": {"column_added": "warn"}}, people=PEOPLE | {"checks": {"column_added": "block"}})
    people.run("blocked")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return frame.assign(x=1 / 0)", "datasets/shop/clean.py, line 2: ZeroDivisionError"),
        ("return frame.reset_index(drop=True)", "replaced the index"),
        ("return frame[['id']]", "did not return the column name"),
        ("frame['name'] = 'x'", "returned NoneType"),
    ],
)
@pytest.mark.parametrize("database", ["sqlite"])
def test_a_faulty_cleaning_function_is_an_error(people, body, words):
    people.define(people=PEOPLE | {"expects": ["id", "name"], "clean": "clean.people"})
    people.write("datasets/shop/clean.py", f"def people(frame):\n    {body}")
    assert people.run("error").exit_code == 1
    assert words in people.log and "Traceback" in people.read("logs/tracebacks.log")


def test_a_crash_does_not_quote_a_sensitive_value(people):
    columns = {"id": "integer", "name": {"type": "text", "sensitive": True}}
    people.define(people={"columns": columns, "expects": ["id", "name"], "clean": "clean.people"})
    people.write("datasets/shop/clean.py", "def people(frame):\n    return frame['name'].map(int)")
    people.run("error")
    assert "ValueError" in people.log and "person 1" not in people.log + people.read("logs/tracebacks.log")


def test_freshness_by_column_is_judged_on_unchanged_runs_too(project):
    freshness = {"column": "at", "warn_after": "1d", "block_after": "3d"}
    project.define(events={"columns": {"id": "integer", "at": "timestamp"}, "freshness": freshness})
    project.fill("events", "id, at", [(1, "2025-01-01T00:00:00Z"), (2, "2205-01-01T00:00:00Z")])
    assert found(project.run(now="2025-01-02T00:00Z")) == []
    assert found(project.run("unchanged", now="2025-01-02T00:01Z")) == [("freshness", "warn")]
    assert found(project.run("blocked", now="2025-01-04T00:01Z")) == [("freshness", "block")]
    project.sql("INSERT INTO events VALUES (3, '2025-01-04T00:00:00Z')")
    assert found(project.run(now="2025-01-04T00:02Z")) == []


def test_freshness_by_how_long_the_source_has_gone_unchanged(project):
    project.define(people=PEOPLE | {"freshness": {"block_after": "2d"}})
    project.fill("people", "id, name", [(1, "a")])
    project.run(now="2025-01-01T00:00Z")
    project.fill("people", "id, name", [(1, "a")])
    project.run("unchanged", now="2025-01-02T00:00Z")
    project.cli("status", "--now", "2025-01-04", code=3)
    project.run("blocked", now="2025-01-04T00:00Z")
    project.fill("people", "id, name", [(1, "b")])
    project.run(now="2025-01-05T00:00Z")
