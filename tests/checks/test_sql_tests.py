"""Each query in a dataset's `tests` folder must find no rows in the data as it would be."""

import pytest

from tests.support.harness import found

TEST = "datasets/shop/tests/adds_up.sql"
ADDS_UP = """\
    SELECT orders.id, upper(buyer) AS who, total, paid.amount
    FROM {{ ref('orders') }} JOIN {{ ref('paid') }} ON paid.id = orders.id
    WHERE amount <> total ORDER BY 1; -- That's all.
"""
BLOCKS, WARNS = [("sql_test", "block")], [("sql_test", "warn")]


def define(project, checks=None, buyer="text"):
    project.define(
        settings={"views": {"paid": "paid.sql"}, "checks": checks or {}},
        orders={"write": "merge", "columns": {"id": "integer", "buyer": buyer, "total": "decimal"}},
        payments={"columns": {"id": "integer", "amount": "integer"}},
        notes={"columns": {"id": "integer"}},
    )


def open_shop(project):
    define(project)
    project.write("datasets/shop/paid.sql", "SELECT id, amount FROM {{ ref('payments') }}")
    project.write(TEST, ADDS_UP)
    project.write("datasets/shop/tests/test_cleaning.py", "this is not even Python")
    project.fill("orders", "id, buyer, total", [(n, f"buyer{n}", 10) for n in range(1, 6)])
    project.fill("payments", "id, amount", [(n, 10) for n in range(1, 6)])
    project.fill("notes", "id", [(1,)])
    project.run()
    return project


@pytest.fixture
def shop(project):
    return open_shop(project)


@pytest.fixture
def local_shop(local):
    return open_shop(local)


def ran(record):
    return [result.subject for result in record.checks if result.check == "sql_test"]


def test_it_runs_when_anything_beneath_it_or_its_own_text_changes_and_rests_otherwise(shop):
    shop.sql("INSERT INTO notes VALUES (2)")
    assert ran(shop.run()) == []
    shop.sql("UPDATE payments SET amount = 7 WHERE id = 2")
    (finding,) = shop.run("blocked").findings
    assert finding.message == "The test adds_up finds 1 row."
    assert finding.examples[0].values == {"id": 2, "who": "BUYER2", "total": 10, "amount": 7}
    shop.sql("UPDATE payments SET amount = 10")
    shop.write(TEST, ADDS_UP.replace("<>", "="))
    assert found(shop.run("blocked")) == BLOCKS
    shop.write(TEST, ADDS_UP.replace("<>", ">"))
    assert (ran(shop.run("unchanged")), ran(shop.run("unchanged"))) == (["adds_up"], [])
    shop.write("datasets/shop/paid.sql", "SELECT id, amount + 1 AS amount FROM {{ ref('payments') }}")
    assert found(shop.run("blocked")) == BLOCKS


def test_it_sees_the_run_in_quarantine_and_under_a_bare_name(shop):
    shop.write(TEST, "SELECT id, _reasons FROM {{ quarantined('payments') }}")
    shop.write("datasets/shop/tests/bare.sql", "SELECT notes.id FROM orders, notes WHERE notes.id = orders.id + 6")
    shop.run("unchanged")
    shop.sql("INSERT INTO payments VALUES (6, 'lots'); INSERT INTO notes VALUES (7)")
    assert [f.examples[0].values["id"] for f in shop.run("blocked").stopping] == [6, 7]


def test_one_that_reads_the_clock_runs_every_time(local_shop):
    local_shop.write(TEST, "SELECT id FROM {{ ref('orders') }} WHERE {{ today() }} < '2000-01-01'")
    assert ran(local_shop.run("unchanged")) == ran(local_shop.run("unchanged")) == ["adds_up"]


def test_it_takes_severities_and_tolerances_by_its_name(local_shop):
    local_shop.sql("UPDATE payments SET amount = 7 WHERE id <= 2")
    for checks, outcome, findings in [
        ({"adds_up": {"rows": 1}}, "blocked", BLOCKS),
        ({"sql_test": "off", "adds_up": "hold"}, "held", [("sql_test", "hold")]),
        ({"sql_test": {"share": 0.2}, "adds_up": {"share": 0.4}}, "promoted", []),
        ({"sql_test": "warn"}, "unchanged", WARNS),
        ({"adds_up": "off"}, "unchanged", []),
        ({}, "blocked", BLOCKS),
    ]:
        define(local_shop, checks)
        assert found(local_shop.run(outcome)) == findings, checks


def test_its_rows_are_all_listed_and_masked_by_lineage_even_after_a_late_mark(shop):
    shop.sql("UPDATE payments SET amount = id")
    define(shop, {"learned": "off"})
    shop.run("blocked")
    define(shop, {"learned": "off"}, buyer={"type": "text", "sensitive": True})
    (rule,) = shop.json("failures", "shop")["rules"]
    assert rule["rows"] == [{"id": n, "who": "***", "total": 10, "amount": n} for n in range(1, 6)]
    assert "BUYER5" in shop.cli("failures", "shop", "--reveal").output
    assert "BUYER" not in shop.cli("show", "shop", 2).output
    assert shop.run("blocked").findings[0].examples[0].values == rule["rows"][0]
    assert "BUYER" not in shop.log


@pytest.mark.parametrize(
    "query",
    [
        "SELECT buyer AS id, id FROM {{ ref('orders') }}",
        "SELECT lower(buyer) FROM {{ ref('orders') }}",
        "SELECT id FROM {{ ref('notes') }} UNION ALL SELECT buyer FROM orders ORDER BY 1 DESC",
        "WITH orders AS (SELECT buyer AS total FROM {{ ref('orders') }}) SELECT * FROM orders",
    ],
)
def test_no_way_of_naming_a_sensitive_value_shows_it(local_shop, query):
    define(local_shop, buyer={"type": "text", "sensitive": True})
    local_shop.write(TEST, query)
    assert found(local_shop.run("blocked")) == BLOCKS
    assert "buyer1" not in local_shop.log + local_shop.cli("failures", "shop").output and "buyer5" not in local_shop.log


def test_a_correction_may_not_make_it_worse_but_may_mend_one_row_of_two(shop):
    refusal = shop.cli("correct", "shop", "payments", 1, "--set", "amount=3", "--note", "why", code=3)
    assert "adds_up finds 1 row" in refusal.output
    define(shop, {"adds_up": "off"})
    shop.sql("UPDATE payments SET amount = 7 WHERE id <= 2")
    shop.run()
    define(shop)
    mended = shop.cli("correct", "shop", "payments", 1, "--set", "amount=10", "--note", "why")
    assert "adds_up finds 1 row" in mended.output and shop.rows("payments")[0] == (1, 10)


def test_it_only_warns_a_rollback_and_an_erasure_which_clears_its_rows(shop):
    shop.sql("UPDATE orders SET total = 11 WHERE id = 1; UPDATE payments SET amount = 11 WHERE id = 1")
    shop.run()
    shop.write(TEST, "SELECT upper(buyer) AS who FROM {{ ref('orders') }} WHERE total = 10 AND id < 3")
    assert "adds_up finds 2 rows" in shop.cli("rollback", "shop", "--to", 1, "--note", "why").output
    assert "BUYER2" in shop.log
    shop.cli("forget", "shop", "orders", 2, "--note", "asked")
    assert "BUYER2" not in shop.log + shop.cli("show", "shop", 3).output and len(shop.rows("orders")) == 4


def test_rejecting_the_run_discards_the_file_that_it_objects_to(local):
    local.define({"type": "file", "path": "in/*.csv"}, t={"write": "merge", "columns": {"id": "integer"}})
    local.write(TEST, "SELECT id FROM {{ ref('t') }} WHERE id < 0")
    for name, row, outcome in [("a", 1, "promoted"), ("b", -1, "blocked"), ("c", 2, "blocked")]:
        local.write(f"in/{name}.csv", f"id\n{row}\n")
        local.run(outcome)
    for file in local.root.glob("in/*"):
        file.unlink()
    local.cli("reject", "shop", 3, "--note", "wrong")
    local.run()
    assert local.rows("t") == [(1,), (2,)]


def test_a_mistake_gets_its_file_and_line_and_nothing_can_be_written(shop):
    for text, words in [
        ("SELECT id,\n totl FROM {{ ref('orders') }}", "line 2: the test does not run"),
        ("SELECT id\nFROM {{ ref('ordrs') }}", "line 2: there is no table ordrs. Did you mean orders?"),
        ("\n{{ config(severity='warn') }} SELECT id FROM {{ ref('orders') }}", "line 2: there is no macro config"),
        ("SELECT id\nFROM {{ changed('orders') }}", "line 2: only a model"),
        ("-- To do", "line 1: this test reads no table"),
        ("DELETE FROM {{ ref('orders') }}", "line 1: the test does not run"),
        ("SELECT 1;\nDELETE FROM {{ ref('orders') }};", "line 1: the test does not run"),
    ]:
        shop.write(TEST, text)
        record = shop.run("error")
        assert record.exit_code == 2 and f"{TEST}, {words}" in record.findings[0].message
    if shop.database != "sqlite":
        shop.query("CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM shop.orders RETURNING 1' LANGUAGE sql")
        shop.write(TEST, "SELECT shop.wipe() FROM {{ ref('notes') }}")
        assert "the test does not run" in shop.run("error").findings[0].message
    assert len(shop.rows("orders")) == 5


def test_its_name_is_checked(local_shop):
    define(local_shop, {"add_up": "warn"})
    assert "Did you mean adds_up?" in local_shop.run("error").findings[0].message
    local_shop.write("datasets/shop/tests/volume.sql", ADDS_UP)
    assert "the same name as one of Lockgate's own checks" in local_shop.run("error").findings[0].message


def test_ref_needs_no_alias_in_a_view_or_a_model(project):
    queries = [
        "SELECT t.id FROM {{ ref('t') }}\nWHERE t.id > 0",
        "select {{ ref('t') }}.id from /* the */ {{ ref('t') }} -- not {{ ref('one') }}\n"
        "left join {{ ref('one') }} using (id)",
        "SELECT one.id FROM ({{ ref('t') }} JOIN {{ ref('one') }} ON one.id = t.id), {{ ref('t') }} leftmost",
        "WITH t AS (SELECT * FROM {{ ref('t') }}) SELECT id FROM t",
        "WITH t AS (SELECT 5 AS id) SELECT id FROM {{ ref('t') }} UNION SELECT t.id FROM {{ quarantined('t') }}",
    ]
    project.write("datasets/shop/one.sql", queries[0])
    for number, query in enumerate(queries):
        project.write(f"datasets/shop/{number}.sql", query)
    table = {"columns": {"id": "integer"}}
    views = {"one": "one.sql"} | {f"v{n}": f"{n}.sql" for n in range(len(queries))}
    models = {f"m{n}": {"model": f"{n}.sql"} | table for n in range(len(queries))}
    project.define(settings={"views": views}, t=table, **models)
    for value in (1, 2):
        project.fill("t", "id", [(value,)])
        project.run()
        for name in views | models:
            assert project.query(f"SELECT id FROM {name}") == [(value,)], name
