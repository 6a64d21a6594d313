"""An UnexpectedRowsExpectation sees every table and view as the run would leave them."""

import pytest

from tests.support.harness import found

RULE = "unexpected_rows_expectation"
TABLES = {
    "orders": {"columns": {"id": "integer", "total": "integer"}},
    "payments": {"columns": {"id": "integer", "amount": "integer"}},
}


def with_rule(project, query):
    schema = "main" if project.database == "sqlite" else "shop"
    project.define(settings={"views": {"paid": "paid.sql"}}, **TABLES)
    project.write(
        "datasets/shop/paid.sql",
        "SELECT p.id, amount FROM {{ ref('payments') }} AS p JOIN {{ ref('orders') }} AS o ON o.id = p.id",
    )
    project.suite("orders", ("", {"unexpected_rows_query": query.replace("SCHEMA", schema)}, {"type": RULE}))
    project.fill("orders", "id, total", [(1, 10)])
    project.fill("payments", "id, amount", [(1, 10)])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM {batch} AS o JOIN payments ON payments.id = o.id WHERE amount <> total;",
        'SELECT o.id FROM {batch} o JOIN SCHEMA."payments" p USING (id) WHERE amount <> total -- don\'t',
        "SELECT id FROM {batch} WHERE total NOT IN (SELECT SCHEMA.Paid.amount FROM SCHEMA.Paid)",
        "WITH p AS (SELECT * FROM paid) SELECT * FROM {batch} WHERE total NOT IN (SELECT amount FROM p)",
    ],
)
def test_it_judges_the_candidate_whichever_table_changes(project, query):
    with_rule(project, query)
    project.run()
    project.sql("UPDATE payments SET amount = 7")
    (finding,) = project.run("blocked").findings
    assert (finding.check, finding.table) == ("table_expectation", "orders") and "found 1" in finding.message
    project.sql("UPDATE orders SET total = 7")
    assert found(project.run()) == []


def test_it_runs_when_a_view_that_it_reads_is_redefined(project):
    with_rule(project, "SELECT id FROM {batch} WHERE total NOT IN (SELECT amount FROM paid)")
    project.run()
    project.write("datasets/shop/paid.sql", "SELECT id, amount + 1 AS amount FROM {{ ref('payments') }} AS p")
    assert found(project.run("blocked")) == [("table_expectation", "block")]


def test_it_rests_while_only_other_tables_change_and_leaves_text_alone(project):
    with_rule(project, "SELECT id FROM {batch} WHERE length('shop.payments main.paid 5% :x {{}}') <> 32")
    project.run()
    project.sql("UPDATE payments SET amount = 7")
    assert "table_expectation" not in [check.check for check in project.run().checks]


@pytest.mark.parametrize(
    ("query", "code", "words"),
    [("SELECT nothing FROM {batch}", 1, "crashed"), ("SELECT '{' FROM {batch}", 2, "must double any other brace")],
)
def test_a_query_that_cannot_run_has_not_passed(project, query, code, words):
    with_rule(project, query)
    assert words in " ".join(project.cli("run", code=code).output.split())
    assert project.rows("orders") == []
