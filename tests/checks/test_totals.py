"""A run says when set-aside rows are missing from a model's totals."""

from tests.support.harness import found

MODELS = {
    "staged": "SELECT id, amount FROM {{ ref('payments') }} -- no sum() here",
    "revenue": "SELECT 1 AS id, SUM(amount) AS amount FROM {{ ref('staged') }}",
    "waiting": "SELECT 1 AS id, count(*) AS amount FROM {{ quarantined('payments') }}",
    "later": "SELECT 1 AS id, {{ round('count(*)', 0) }} AS amount FROM {{ ref('payments') }}",
}
TABLE = {"columns": {"id": "integer", "amount": "integer"}}


def test_it_is_told_when_rows_are_set_aside_or_a_total_is_new_and_not_again(project):
    def define(*models):
        for name in models:
            project.write(f"datasets/shop/{name}.sql", MODELS[name])
        project.define(payments=TABLE, **{name: TABLE | {"model": f"{name}.sql"} for name in models})

    def told():
        return [finding.message for finding in project.run().findings if finding.check == "incomplete_totals"]

    define("staged", "revenue", "waiting")
    project.fill("payments", "id, amount", [(1, 5), (2, 7)])
    assert found(project.run()) == []
    project.sql("INSERT INTO payments VALUES (3, 'much')")
    assert told() == ["The totals of revenue lack 1 set-aside row of payments."]
    project.sql("INSERT INTO payments VALUES (4, 1)")
    assert found(project.run()) == []
    define(*MODELS)
    assert told() == ["The totals of later lack 1 set-aside row of payments."]


def test_a_view_is_told_of_as_a_model_is(local):
    def define(*views):
        for name in views:
            local.write(f"datasets/shop/{name}.sql", MODELS[name])
        local.define(settings={"views": {name: f"{name}.sql" for name in views}}, payments=TABLE)

    define("staged", "revenue", "waiting")
    local.fill("payments", "id, amount", [(1, 5), (2, 7), (3, "much")])
    assert local.run().findings[-1].message == "The totals of revenue lack 1 set-aside row of payments."
    define(*MODELS)
    assert [f.message for f in local.run().findings] == ["The totals of later lack 1 set-aside row of payments."]
