"""A pull is compared with the usual figures, and every check's result is kept."""

import pytest

from pipeline import store
from tests.conftest import PEOPLE
from tests.support.harness import found


@pytest.fixture
def steady(people):
    for _ in range(4):
        people.run("unchanged")
    return people


def test_a_sudden_rise_in_missing_values_is_held_with_the_usual_figure(local):
    local.define(t={"write": "merge", "columns": {"id": "integer", "v": "integer"}})
    for turn, nulls in enumerate([5, 9, 7, 11, 6, 10, 95]):
        local.fill("t", "id, v", [(turn * 100 + n, None if n < nulls else n) for n in range(100)])
        messages = [finding.message for finding in local.run("held" if nulls == 95 else "promoted").findings]
    assert messages == ["v is empty in 95.0% of the new rows, where 8.0% is usual. Has the source stopped filling it?"]


def test_a_collapse_in_volume_is_held_and_can_be_made_to_warn(steady):
    steady.define(people=PEOPLE | {"write": "merge"})
    steady.sql("DELETE FROM people WHERE id > 40; UPDATE people SET name = 'x' WHERE id = 1")
    assert found(steady.run("held")) == [("volume", "hold")]
    assert "The pull brought 40 rows, where 100 are usual." in steady.log
    steady.define(people=PEOPLE | {"write": "merge", "checks": {"volume": "warn"}})
    assert found(steady.run()) == [("volume", "warn")]


def test_check_results_are_a_table_passes_included(steady):
    steady.sql("INSERT INTO people VALUES (101, NULL); UPDATE people SET name = 'x' WHERE id = 1")
    steady.run()
    with store.reading(steady.workspace, "shop") as db:
        results = db.query(f"SELECT check_name, checked, failed, result FROM {db.journal('checks')} WHERE run = 6")
    assert {("required", 101, 1, "quarantine"), ("cast", 101, 0, "pass"), ("volume", 101, 0, "pass")} <= set(results)
