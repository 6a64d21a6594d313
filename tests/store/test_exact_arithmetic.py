"""Models and tests compute with decimals on SQLite as they do on Postgres."""

import sqlite3
from contextlib import closing

import pytest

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
