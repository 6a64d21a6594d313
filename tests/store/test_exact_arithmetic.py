"""Models and tests compute with decimals on SQLite as they do on Postgres."""

import sqlite3
from contextlib import closing

import pytest

from pipeline.definition.loader import load_dataset
from pipeline.store.sqlite.exact_arithmetic import add_functions, respelt
from tests.support.harness import found

LINES = "FROM {{ ref('lines') }}"


def test_float_noise_is_neither_published_nor_taken_for_a_fault(project):
    project.write("datasets/shop/m.sql", f"SELECT 1 AS id, sum(price * n) - 100 AS due {LINES}")
    project.write("datasets/shop/tests/adds_up.sql", f"SELECT id, price * n AS due {LINES} WHERE price * n <> total")
    project.define(
        lines={"columns": {"id": "integer", "price": "decimal", "n": "integer", "total": "decimal"}},
        m={"model": "m.sql", "columns": {"id": "integer", "due": "decimal"}},
    )
    project.fill("lines", "id, price, n, total", [(1, "0.1", 3, "0.3"), (2, "33.3", 3, "99.9")])
    assert found(project.run()) == [] and project.rows("m") == [(1, "0.2")]
    project.sql("UPDATE lines SET total = '99.91' WHERE id = 2")
    (finding,) = project.run("blocked").findings
    assert (finding.rows, [row.values for row in finding.examples]) == (1, [{"id": 2, "due": 99.9}])


def test_a_sum_that_is_exactly_at_a_tests_limit_is_found(project):
    project.write("datasets/shop/tests/limit.sql", f"SELECT id {LINES} WHERE price + tax >= 0.8")
    project.define(lines={"columns": {"id": "integer", "price": "decimal", "tax": "decimal"}})
    project.fill("lines", "id, price, tax", [(1, "0.7", "0.1")])
    assert found(project.run("blocked")) == [("sql_test", "block")]


UNPAID = "SELECT o AS id " + LINES + " GROUP BY o HAVING SUM <> max(total)"
PAYMENTS = {"columns": {"id": "integer", "o": "integer", "amount": "decimal", "total": "decimal"}}
PAID_AND_UNPAID = [(1, 1, "0.1", "0.3"), (2, 1, "0.2", "0.3"), (3, 2, "0.5", "0.7")]


def test_a_model_compares_exact_sums(project):
    project.write("datasets/shop/m.sql", UNPAID.replace("SUM", "sum(amount)"))
    project.define(lines=PAYMENTS, m={"model": "m.sql", "columns": {"id": "integer"}})
    project.fill("lines", "id, o, amount, total", PAID_AND_UNPAID)
    assert found(project.run()) == [] and project.rows("m") == [(2,)]


def test_a_computed_decimal_is_exact_before_it_becomes_an_integer_or_a_text(local):
    local.write("datasets/shop/cents.sql", f"SELECT id, amount * 100 AS x {LINES}")
    local.write("datasets/shop/due.sql", f"SELECT id, total - 1000000 AS x {LINES}")
    local.define(
        lines=PAYMENTS,
        cents={"model": "cents.sql", "columns": {"id": "integer", "x": "integer"}},
        due={"model": "due.sql", "columns": {"id": "integer", "x": "text"}},
    )
    local.fill("lines", "id, o, amount, total", [(1, 1, "0.29", "1000000.03")])
    assert found(local.run()) == [] and (local.rows("cents"), local.rows("due")) == ([(1, 29)], [(1, "0.03")])


def test_a_remainder_keeps_its_fraction(project):
    project.write("datasets/shop/m.sql", f"SELECT id, total % 0.25 AS rest, -id % 2 AS odd {LINES}")
    model = {"model": "m.sql", "columns": {"id": "integer", "rest": "decimal", "odd": "integer"}}
    project.define(lines=PAYMENTS, m=model)
    project.fill("lines", "id, o, amount, total", PAID_AND_UNPAID[1:])
    assert found(project.run()) == [] and project.rows("m") == [(2, "0.05", 0), (3, "0.2", -1)]


def test_a_view_is_stopped_once_floats_would_give_it_a_wrong_row(local):
    local.write("datasets/shop/v.sql", UNPAID.replace("SUM", "sum(amount)"))
    local.define(lines=PAYMENTS, settings={"views": {"v": {"sql": "v.sql"}}})
    local.fill("lines", "id, o, amount, total", PAID_AND_UNPAID[2:])
    assert found(local.run()) == []
    local.fill("lines", "id, o, amount, total", PAID_AND_UNPAID)
    assert found(local.run("blocked")) == [("inexact_view", "block")]
    local.write("datasets/shop/v.sql", UNPAID.replace("SUM", "{{ round('sum(amount)', 2) }}"))
    assert found(local.run()) == [] and local.query("SELECT * FROM v") == [(2,)]


def test_noise_in_the_last_digits_of_a_view_is_no_finding_and_neither_is_chance(local):
    sums = "SELECT o, sum(amount) - max(total) AS due, sum(amount) AS paid"
    local.write("datasets/shop/v.sql", f"{sums} {LINES} GROUP BY o HAVING sum(amount) > 0")
    local.write("datasets/shop/lots.sql", f"SELECT id, random() AS lot {LINES} WHERE total - amount > 0")
    local.define(lines=PAYMENTS, settings={"views": {"v": "v.sql", "lots": "lots.sql"}})
    local.fill("lines", "id, o, amount, total", PAID_AND_UNPAID)
    assert found(local.run()) == []


@pytest.mark.parametrize(
    ("query", "decides"),
    [
        ("SELECT o, sum(amount) AS paid FROM T WHERE amount > 0 GROUP BY o HAVING sum(id) > 1 ORDER BY paid", False),
        ("SELECT *, CASE WHEN o = 1 THEN amount * 2 ELSE -amount + 1 END AS x FROM T", False),
        ("SELECT o FROM T GROUP BY o HAVING {{ round('sum(amount)', 2) }} > 1", False),
        ("SELECT o, sum(amount) AS paid FROM T GROUP BY o ORDER BY paid LIMIT 3", True),
        (
            "WITH p AS (SELECT amount * 3 AS a, total FROM T), q AS (SELECT a AS b FROM p) SELECT 1 FROM q WHERE b = 1",
            True,
        ),
        ("SELECT id FROM T WHERE total = (SELECT sum(amount) FROM T)", True),
        ("SELECT CAST(amount * 100 AS INTEGER) AS cents FROM T", True),
        ("SELECT DISTINCT amount + total AS x FROM T", True),
        ("SELECT rank() OVER (ORDER BY amount - total) AS place FROM T", True),
        ("SELECT id FROM T WHERE id / 10.0 + o / 10.0 = 0.3", True),
        ("SELECT id FROM T WHERE kg > 0 AND id / 10.0 + o / 10.0 = 0.3", True),
        ("SELECT amount FROM T WHERE (kg + 0.1) * 3 > 1", False),
    ],
)
def test_only_a_query_that_decides_by_a_computed_decimal_pays_for_exact_arithmetic(local, query, decides):
    local.write("datasets/shop/v.sql", query.replace("FROM T", LINES))
    local.define(lines={"columns": PAYMENTS["columns"] | {"kg": "float"}}, settings={"views": {"v": {"sql": "v.sql"}}})
    dataset = load_dataset(local.workspace, "shop")
    assert dataset.decides_by_computed_decimal(dataset.views["v"]) == decides


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a + b", 0.3),
        ("t.a - -b * 3 /* - 1 */ total", 0.7),
        ("sum(a) + avg(DISTINCT b) FILTER (WHERE a - b < 0)", 0.3),
        ("sum(a + b) OVER (ORDER BY a)", 0.3),
        ("sum(a) OVER (ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)", None),
        ("3 * CASE WHEN a + b = 0.3 THEN a ELSE t.end END", 0.3),
        ("-7 / 2 + 7 % 4 * 2", 3),
        ("'2026-01-01' - 1 || 0", 2016),
        ("1 + 2 * offset", 7),
        ("a / 0 + 1", None),
        ("'a + b'", "a + b"),
    ],
)
def test_only_the_noise_is_gone(written, expected):
    query = f'SELECT {written} FROM (SELECT 0.1 AS a, 0.2 AS b, 3 AS offset, 4 AS "end") AS t'
    with closing(sqlite3.connect(":memory:")) as connection:
        add_functions(connection)
        assert repr(connection.execute(respelt(query)).fetchone()[0]) == repr(expected)


def test_a_query_that_cannot_be_respelt_runs_as_it_is(local):
    local.write("datasets/shop/tests/long.sql", f"SELECT id {LINES} WHERE id{' + 1' * 200} > 0")
    local.define(lines={"columns": {"id": "integer"}})
    local.fill("lines", "id", [(1,)])
    assert found(local.run("blocked")) == [("sql_test", "block")]
