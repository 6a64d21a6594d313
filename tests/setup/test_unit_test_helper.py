"""`pipeline.testing` takes rows through the engine, and through nothing else of a workspace."""

from datetime import date
from functools import partial

import pytest

from pipeline.testing import Failure, SetAside, run_table
from tests.support.harness import CHECKOUT, Project

ORDERS = {"id": "integer", "person": {"type": "integer", "references": "people.id"}, "total": "decimal", "day": "date"}


@pytest.fixture
def run(people):
    people.write(
        "datasets/shop/sums.sql", "SELECT person AS id, sum(total) AS total FROM {{ ref('orders') }} GROUP BY 1"
    )
    people.write("datasets/shop/big.sql", "SELECT nullif(id, 13) AS id FROM {{ ref('sums') }} WHERE total > 5")
    people.define(
        {"type": "file", "path": "missing.csv", "decimal": ",", "day_first": True},
        people={"columns": {"id": "integer", "name": {"type": "text", "required": True}}},
        orders={"columns": ORDERS},
        sums={"model": "sums.sql", "columns": {"id": "integer", "total": "decimal"}},
        big={"model": "big.sql", "columns": {"id": "integer"}},
    )
    return partial(run_table, "shop", workspace=people.root, database=people.database)


def test_records_are_read_as_their_source_s_and_production_plays_no_part(run):
    rows = [{"id": 1, "person": 2, "total": "1.234,5", "day": "03/04/2025"}, {"id": 2, "total": "much"}]
    result = run("orders", rows)
    assert result.published == [{"id": 1, "person": 2, "total": "1234.5", "day": "2025-04-03"}]
    assert [(row.values["total"], len(row.reasons)) for row in result.set_aside] == [("much", 1)]
    orphaned = run("orders", rows[:1], given={"people": [{"id": 1}]})
    assert orphaned.set_aside == [SetAside(result.published[0], ["person 2 is not in people"])]


def test_a_model_is_built_through_those_that_are_not_given(run):
    orders = [{"id": n, "person": n // 2, "total": 3.5, "day": date(2025, 1, 1)} for n in (1, 2, 3)]
    assert run("sums", given={"orders": orders}).published == [{"id": 0, "total": "3.5"}, {"id": 1, "total": "7"}]
    assert run("big", given={"orders": orders}).published == [{"id": 1}]
    assert run("big", given={"sums": [{"id": 9, "total": 6}]}).published == [{"id": 9}]


def test_what_would_stop_a_run_or_spoil_the_test_raises(run):
    for table, given, words in (
        ("big", {"sums": [{"id": 13, "total": 6}]}, "id is missing"),
        ("big", {"sums": [{"id": 1, "total": "much"}]}, "much"),
        ("big", {"sums": [{"id": 1, "totl": 6}]}, "Did you mean total"),
        ("bgi", {}, "no table or view bgi"),
    ):
        with pytest.raises(Failure, match=words):
            run(table, given=given)


def test_init_copies_the_example_s_tests(tmp_path):
    name = "datasets/subscribers/tests/test_students.py"
    assert Project(tmp_path, examples=["subscribers"]).read(name) == (CHECKOUT / name).read_text()


def test_a_given_parent_counts_although_it_refers_back(local):
    local.define(
        staff={"columns": {"id": "integer", "store": {"type": "integer", "references": "stores.id"}}},
        stores={"columns": {"id": "integer", "manager": {"type": "integer", "references": "staff.id"}}},
    )
    for table, column, parent in (("staff", "store", "stores"), ("stores", "manager", "staff")):
        rows = [{"id": 1, column: 1}, {"id": 2, column: 2}]
        assert run_table("shop", table, rows, given={parent: [{"id": 1}]}, workspace=local.root).published == rows[:1]
