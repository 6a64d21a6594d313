"""Tables that SQL builds from other tables."""

import pytest

from tests.support.harness import counts, found

ORDERS = {"columns": {"id": "integer", "town": "text", "total": "float"}}
TOWNS = {"model": "towns.sql", "write": "merge", "key": "town", "surrogate": "town_id", "columns": {"town": "text"}}
FACTS = {
    "model": "facts.sql",
    "columns": {"id": "integer", "town_id": {"type": "integer", "references": "towns.town_id"}},
}


@pytest.fixture
def mart(project):
    project.define(facts=FACTS, towns=TOWNS, orders=ORDERS)
    project.write("datasets/shop/towns.sql", "SELECT town FROM {{ changed('orders') }} AS o")
    project.write(
        "datasets/shop/facts.sql",
        "SELECT id, town_id FROM {{ ref('orders') }} AS o JOIN {{ ref('towns') }} AS t USING (town)",
    )
    project.fill("orders", "id, town, total", [(1, "b", 1.5), (2, "a", 2), (3, "b", 3)])
    project.run()
    return project


def with_model(project, sql, columns, **table):
    project.define(orders=ORDERS, facts=FACTS, towns=TOWNS, m={"model": "m.sql", "columns": columns} | table)
    project.write("datasets/shop/m.sql", sql.replace("ORDERS", "{{ ref('orders') }} AS o"))


def test_models_are_built_in_order_on_the_candidate_and_keys_stay_stable(mart):
    assert (mart.rows("towns"), mart.rows("facts")) == ([(1, "a"), (2, "b")], [(1, 2), (2, 1), (3, 2)])
    mart.sql("DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (4, 'A', 1)")
    record = mart.run()
    assert counts(record, "towns") == {"read": 1, "inserted": 1}
    assert counts(record, "facts") == {"read": 3, "inserted": 1, "unchanged": 2, "deleted": 1}
    assert mart.rows("facts") == [(2, 1), (3, 2), (4, 3)]


def test_a_model_is_skipped_until_its_inputs_or_its_sql_change(mart):
    mart.sql(
        "UPDATE orders SET total = 0; UPDATE orders SET total = id WHERE id > 1; UPDATE orders SET total = 1.5"
        " WHERE id = 1"
    )
    assert counts(mart.run("unchanged"), "facts") == {}
    mart.write("datasets/shop/towns.sql", "SELECT DISTINCT upper(town) AS town FROM {{ changed('orders') }} AS o")
    assert counts(mart.run(), "towns") == {"read": 2, "inserted": 2}


@pytest.mark.parametrize(
    ("sql", "column", "words"),
    [
        ("SELECT 1 AS id, id AS v FROM ORDERS", "integer", "another row has the same key and other content (3 rows)"),
        ("SELECT id, total AS v FROM ORDERS", "integer", "v is not of type integer (1 row)"),
        ("SELECT id, nullif(id, 2) AS v FROM ORDERS", {"type": "integer", "required": True}, "v is missing (1 row)"),
        (
            "SELECT id, id AS v FROM ORDERS",
            {"type": "integer", "references": "towns.town_id"},
            "v is not in towns (1 row)",
        ),
    ],
)
def test_a_bad_model_row_blocks_everything(mart, sql, column, words):
    before = mart.contents()
    with_model(mart, sql, {"id": "integer", "v": column})
    mart.sql("UPDATE orders SET total = 9 WHERE id = 3")
    assert found(mart.run("blocked")) == [("model_rows", "block")]
    assert words in mart.log and mart.contents() == before


def test_a_suite_applies_to_a_model(mart):
    with_model(mart, "SELECT id, total FROM ORDERS", {"id": "integer", "total": "float"})
    mart.suite("m", ("column_values_to_be_between", {"column": "total", "max_value": 3}))
    mart.run()
    mart.sql("UPDATE orders SET total = 4 WHERE id = 2")
    assert found(mart.run("blocked")) == [("expectation", "block")]
    assert "id 2: total is 4.0" in mart.log


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT nothing AS id FROM ORDERS", "datasets/shop/m.sql, line 1: the model does not run"),
        ("SELECT id, town FROM ORDERS", "gives the columns id, town, and the contract has id"),
        ("SELECT id FROM {{ ref('m') }} AS m", "in a circle: m -> m"),
        ("SELECT id FROM {{ ref('order') }} AS o", "line 1: there is no table order"),
        ("SELECT id FROM {{ changed('orders') }} AS o", "a mirror would delete"),
    ],
)
def test_a_wrong_model_is_a_definition_error(mart, sql, words):
    with_model(mart, sql, {"id": "integer"})
    assert words in mart.cli("run", code=2).output


def test_a_models_deletions_are_held_only_when_the_model_itself_changed(mart):
    mart.fill("orders", "id, town, total", [(n, "a", 3) for n in range(100)])
    with_model(mart, "SELECT id FROM ORDERS WHERE total > 2", {"id": "integer"})
    mart.run()
    mart.sql("UPDATE orders SET total = 2 WHERE id < 50")
    assert counts(mart.run(), "m")["deleted"] == 50
    with_model(mart, "SELECT id FROM ORDERS WHERE total > 5", {"id": "integer"})
    assert found(mart.run("held"), "hold") == [("deletion_limit", "hold")]


def test_the_macros_give_the_same_on_both_stores(project):
    calls = [
        "date('at')",
        "year('at')",
        "month('at')",
        "day('at')",
        "hour('at')",
        "weekday('at')",
        "year_month('at')",
        "seconds_between('born', 'at')",
        "years_between('born', 'at')",
        "round('1.005', 2)",
        "json_value('j', 'k', 'integer')",
        "round('id + 149', -2)",
        "json_value('j', 'paid', 'boolean')",
        "json_value('j', 'sent', 'timestamp') }} = {{ json_value('j', 'in_utc', 'timestamp')",
        "json_value('j', 'whole', 'timestamp') }} = {{ cast('born', 'timestamp')",
    ]
    kinds = ["date", *["integer"] * 5, "text", "integer", "integer", "float", "integer", "float", *["boolean"] * 3]
    select = (
        "SELECT id, "
        + ", ".join(f"{{{{ {call} }}}} AS c{n}" for n, call in enumerate(calls))
        + " FROM {{ ref('t') }} AS t"
    )
    project.write("datasets/shop/m.sql", select)
    project.define(
        settings={"views": {"v": "m.sql"}},
        t={"columns": {"id": "integer", "born": "date", "at": "timestamp", "j": "json"}},
        m={"model": "m.sql", "columns": {"id": "integer"} | {f"c{n}": kind for n, kind in enumerate(kinds)}},
    )
    times = '"sent": "2025-01-01T23:00:00.5-02:00", "in_utc": "2025-01-02 01:00:00.500Z"'
    document = f'{{"k": 4, "paid": "True", {times}, "whole": "2020-03-03T00:00:00.000Z"}}'
    project.fill("t", "id, born, at, j", [(1, "2020-03-03", "2025-03-02T23:59:59.9999Z", document)])
    project.run()
    expected = (1, "2025-03-02", 2025, 3, 2, 23, 7, "2025-03", 1826 * 86400 - 1, 4, 1.01, 4, 200, True, True, True)
    assert project.rows("m") == [expected]
    assert project.query("SELECT * FROM v")[0][2:] == expected[2:]


def test_a_model_with_per_is_built_only_where_its_inputs_changed_and_equals_a_full_build(mart):
    sql = (
        "SELECT o.town, town_id, sum(total) AS total FROM ORDERS JOIN {{ ref('towns') }} AS t ON t.town = o.town"
        " GROUP BY 1, 2"
    )
    with_model(mart, sql, {"town": "text", "town_id": "integer", "total": "float"}, key="town", per="town")
    mart.sql("INSERT INTO orders VALUES (4, 'steady', 1), (5, 'gone', 1)")
    mart.run()
    mart.sql("UPDATE orders SET town = 'new' WHERE id = 1; DELETE FROM orders WHERE id = 5")
    assert counts(mart.run(), "m") == {"read": 2, "inserted": 1, "updated": 1, "deleted": 1}
    assert counts(mart.run("unchanged", full=True), "m") == {"read": 4, "unchanged": 4}


def test_per_gives_way_to_a_full_build_when_an_unrelated_input_changes(project):
    project.write(
        "datasets/shop/m.sql", "SELECT id, (SELECT max(r.n) FROM {{ ref('rates') }} AS r) AS n FROM {{ ref('t') }} AS t"
    )
    project.define(
        t={"columns": {"id": "integer"}},
        rates={"key": "n", "columns": {"n": "integer"}},
        m={"model": "m.sql", "per": "id", "columns": {"id": "integer", "n": "integer"}},
    )
    for rates in ([(1,)], [(1,), (2,)]):
        project.fill("t", "id", [(1,), (2,)])
        project.fill("rates", "n", rates)
        project.run()
    assert project.rows("m") == [(1, 2), (2, 2)]


def test_a_model_sees_a_row_that_is_kept_for_a_later_model(project):
    project.write("datasets/shop/n.sql", "SELECT count(*) AS id FROM {{ ref('t') }} AS t")
    project.write("datasets/shop/ever.sql", "SELECT id FROM {{ changed('t') }} AS t")
    ever = {"model": "ever.sql", "write": "merge", "columns": {"id": {"type": "integer", "references": "t.id"}}}
    project.define(t={"columns": {"id": "integer"}}, n={"model": "n.sql", "columns": {"id": "integer"}}, ever=ever)
    project.fill("t", "id", [(1,), (2,)])
    project.run()
    project.fill("t", "id", [(1,)])
    assert found(project.run("unchanged")) == [("still_referenced", "warn")]


def test_a_models_row_that_was_kept_for_a_reference_goes_once_that_does(project):
    project.write("datasets/shop/m.sql", "SELECT id FROM {{ ref('t') }} AS t")
    project.define(
        t={"columns": {"id": "integer"}},
        m={"model": "m.sql", "columns": {"id": "integer"}},
        o={"columns": {"id": {"type": "integer", "references": "m.id"}}},
    )
    for t, o, expected in (([1, 2], [1, 2], 2), ([1], [1, 2], 2), ([1], [1], 1)):
        project.fill("t", "id", [(n,) for n in t])
        project.fill("o", "id", [(n,) for n in o])
        project.run()
        assert len(project.rows("m")) == expected


def without_write(project, sql, **table):
    project.write("datasets/shop/m.sql", sql)
    columns = {"id": "integer", "total": "float"}
    tables = {"orders": ORDERS | {"from": "db.orders", "write": "mirror"}, "m": {"model": "m.sql", "columns": columns}}
    tables["m"] |= table
    project.define(settings={"tables": {name: {"key": "id"} | table for name, table in tables.items()}})


@pytest.mark.parametrize(
    ("reader", "table", "total"),
    [("ref", {}, 10), ("ref", {"per": "id"}, 10), ("changed", {}, 30), ("ref", {"write": "merge"}, 30)],
)
def test_a_model_that_reads_no_changed_is_a_mirror_by_default(project, reader, table, total):
    without_write(project, f"SELECT id, total FROM {{{{ {reader}('orders') }}}} AS o", **table)
    for rows in ([(1, "a", 10), (2, "a", 20)], [(1, "a", 10)]):
        project.fill("orders", "id, town, total", rows)
        project.run()
    assert project.value("SELECT sum(total) FROM m") == total


def test_a_model_that_becomes_a_mirror_sheds_its_stale_rows_and_keeps_the_numbers_of_the_others(project):
    sql = "SELECT id, total FROM {{ ref('orders') }} AS o"
    without_write(project, sql, write="merge", surrogate="n")
    for rows in ([(1, "a", 10), (2, "a", 20)], [(2, "a", 20)]):
        project.fill("orders", "id, town, total", rows)
        project.run()
    without_write(project, sql, surrogate="n")
    assert counts(project.run(), "m") == {"read": 1, "unchanged": 1, "deleted": 1}
    assert project.rows("m") == [(2, 2, 20)]


def test_a_new_model_or_view_has_no_source_read_again(project):
    source = {"type": "file", "path": "orders.csv"}
    project.define(source, orders=ORDERS)
    project.write("orders.csv", "id,town,total\n1,a,2\n")
    project.run()
    copy = {"model": "m.sql", "columns": {"id": "integer"}}
    project.define(source, {"views": {"v": "m.sql"}}, orders=ORDERS, m=copy)
    project.write("datasets/shop/m.sql", "SELECT id FROM {{ ref('orders') }} AS o")
    record = project.run()
    assert (counts(record, "orders"), counts(record, "m")) == ({}, {"read": 1, "inserted": 1})
