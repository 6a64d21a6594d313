"""The changelog names the columns that a version changed."""

import re

import pytest

from pipeline.records import Counts
from pipeline.report.changelog import facts
from pipeline.run import reporting
from pipeline.store.state import Summary
from pipeline.store.table_changes import TableChanges
from tests.support.console import serving

CASES = {"columns": {"id": "integer", "state": "text", "street": "text", "fee": "decimal"}}
EDITS = "UPDATE cases SET state = 'closed' WHERE id < 4; UPDATE cases SET street = NULL WHERE id IN (3, 4)"
EDITED = "cases: 5 updated (state 4, street 2)"


def told(project):
    return re.findall(r"(?m)^- (\w+: [\d,]+ updated .*)", project.changelog)


@pytest.fixture
def cases(project):
    project.define(cases=CASES)
    project.fill("cases", "id, state, street, fee", [(n, "open", f"{n} Weir Road", "1.5") for n in range(100)])
    project.run()
    return project


def test_the_counts_are_those_of_the_diff_and_leave_out_rows_that_come_or_go(cases):
    cases.sql(f"{EDITS}; DELETE FROM cases WHERE id = 9; INSERT INTO cases VALUES (100, 'open', 'Quay', 2)")
    cases.sql("UPDATE cases SET fee = '1.50'")
    cases.run()
    assert told(cases) == [EDITED] and "closed" not in cases.changelog
    assert cases.json("diff", "shop", "--from", 1)["tables"]["cases"]["columns"] == {"state": 4, "street": 2}
    with serving(cases.root) as console:
        assert EDITED in console.get("/datasets/shop/changelog")


def test_an_approved_run_a_model_and_a_rollback_name_their_columns(cases):
    cases.write("datasets/shop/states.sql", "SELECT id, state, fee FROM {{ ref('cases') }} AS c")
    states = {"model": "states.sql", "columns": {"id": "integer", "state": "text", "fee": "decimal"}}
    cases.define(cases=CASES, states=states, settings={"approval": "always"})
    cases.cli("approve", "shop", cases.run("held").run)
    cases.sql(EDITS)
    cases.cli("approve", "shop", cases.run("held").run)
    assert told(cases) == [EDITED, "states: 4 updated (state 4)"]
    cases.cli("rollback", "shop", "--to", 2)
    assert told(cases) == [EDITED, "states: 4 updated (state 4)"] * 2


def test_the_columns_survive_an_end_between_the_promotion_and_the_changelog(cases, monkeypatch):
    cases.sql(EDITS)
    with monkeypatch.context() as patch:
        patch.setattr(reporting, "write_changelog", lambda workspace: None)
        cases.run()
    assert told(cases) == []
    cases.run("unchanged")
    assert told(cases) == [EDITED]


def test_a_run_that_updates_nothing_counts_nothing(cases, monkeypatch):
    monkeypatch.delattr(TableChanges, "updates_by_column")
    cases.sql("INSERT INTO cases VALUES (100, 'open', '100 Weir Road', 1.5)")
    cases.run()
    assert told(cases) == []


def test_of_two_hundred_columns_the_eight_with_most_changes_are_named(project):
    names = [f"c{n}" for n in range(200)]
    project.define(wide={"columns": dict.fromkeys(["id", *names], "integer")})
    project.fill("wide", ", ".join(["id", *names]), [(n, *[1] * 200) for n in range(50)])
    project.run()
    project.sql(f"UPDATE wide SET {', '.join(f'{name} = 2' for name in names)} WHERE id = 0")
    project.sql("UPDATE wide SET c199 = 2 WHERE id = 1")
    project.run()
    assert told(project) == ["wide: 2 updated (c199 2, c0 1, c1 1, c2 1, c3 1, c4 1, c5 1, c6 1, and 192 more columns)"]


def test_versions_that_share_an_entry_add_up_unless_the_first_was_never_counted():
    uncounted = Summary(tables={"cases": Counts(updated=3)})
    counted = Summary(tables={"cases": Counts(updated=2)}, columns={"cases": {"state": 2, "fee": 1}})
    assert facts(counted.followed_by(counted)) == ["cases: 4 updated (state 4, fee 2)"]
    assert facts(uncounted.followed_by(counted).followed_by(counted)) == []
