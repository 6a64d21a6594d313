"""`lockgate adopt` writes a model's columns from its query."""

import pytest

from pipeline import store
from pipeline.definition.loader import load_dataset
from pipeline.definition.query_types import query_columns
from pipeline.definition.templates import SqlFile
from pipeline.definition.workspace import Workspace
from tests.setup.test_adopt import FILE, adopt, columns
from tests.support.harness import CHECKOUT

ORDERS = {"columns": {"id": "integer", "Who": "text", "total": "decimal", "at": {"type": "timestamp"}}}
FROM = "FROM {{ ref('orders') }} AS o"


def model(project, query, **table):
    project.write("datasets/shop/m.sql", query)
    project.define(orders=ORDERS, m={"model": "m.sql"} | table)


def test_a_chain_of_models_gets_types_before_the_first_run_that_give_the_same_on_both_stores(project):
    project.write("datasets/shop/v.sql", f"SELECT o.id, o.\"Who\", o.total, o.at, {{{{ date('o.at') }}}} AS day {FROM}")
    project.write(
        "datasets/shop/first.sql",
        """SELECT v."Who", count(*) AS n, sum(v.total) AS total, avg(v.id) AS mean, sum(v.total) / 3 AS third,
            max(v.id) / count(*) AS half, min(v.day) AS day, max(v.at) AS at, count(*) > 1 AS again
            FROM {{ ref('v') }} AS v GROUP BY 1""",
    )
    project.write(
        "datasets/shop/second.sql",
        """WITH f AS (SELECT * FROM {{ ref('first') }} AS f)
            SELECT f."Who" || '!' AS id, coalesce(f.total, 0) * f.n AS x, {{ year('f.day') }} AS y FROM f
            UNION ALL SELECT 'none', 1, NULL""",
    )
    first, second = {"model": "first.sql", "key": ["Who"]}, {"model": "second.sql"}
    project.define(settings={"views": {"v": "v.sql"}}, second=second, first=first, orders=ORDERS)
    assert "`lockgate adopt`" in project.cli("doctor", code=2).output
    adopt(project)
    assert columns(project, "second") == {"id": "text", "x": "decimal", "y": "integer"}
    project.fill("orders", "id, Who, total, at", [(n, "a", "1.25", f"2025-03-0{n}T10:00:00Z") for n in (1, 2)])
    project.run()
    assert project.rows("first") == [
        ("a", 2, "2.5", 1.5, pytest.approx(2.5 / 3), 1, "2025-03-01", "2025-03-02T10:00:00Z", True)
    ]
    assert project.rows("second") == [("a!", "5", 2025), ("none", "1", None)]


def test_a_changed_query_changes_only_the_columns_that_came_or_went(local):
    stated = {"id": {"type": "float", "description": "Mine."}, "old": "text"}
    model(local, f"SELECT o.id, o.total {FROM}", columns=stated)
    adopt(local)
    assert columns(local, "m") == {"id": stated["id"], "total": "decimal"}


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        (f"SELECT o.id, mystery(o.id) AS x {FROM}", "type of x"),
        (f"SELECT o.id, o.at - o.at AS x {FROM}", "type of x"),
        (f"SELECT s.id, coalesce(s.n, 0) / 2 AS x FROM (SELECT 1 AS id, sum(o.id) AS n {FROM}) AS s", "type of x"),
        (f"SELECT o.id, o.totl {FROM}", "totl"),
        (f"SELECT o.id, o.id + 1 {FROM}", "column 2 has no name"),
        (f"SELECT o.id, o.total AS Sum {FROM}", "capitals of Sum"),
        (f"SELECT o.id, o.id {FROM}", "comes twice"),
        ("selec 1 from", "m.sql"),
    ],
)
def test_what_a_query_does_not_tell_is_not_guessed(local, query, problem):
    model(local, query)
    before = local.read(FILE)
    assert problem in adopt(local, code=3)["for_engineer"][0] and local.read(FILE) == before


def test_every_macro_has_a_type(local):
    with store.connect(local.workspace, "shop") as db:
        calls = ", ".join(f"{{{{ {name}('1', '1') }}}} AS x_{name}" for name in db.MACROS)
    assert all(query_columns(SqlFile.parse("m.sql", f"SELECT {calls}"), {}, {}).values())


def test_the_types_are_those_that_an_author_chose_by_hand():
    dataset = load_dataset(Workspace.open(CHECKOUT), "sfpd")
    for name, sql in dataset.models.items():
        table = dataset.tables[name]
        assert query_columns(sql, dataset.tables, dataset.views) == {c: table.types[c] for c in table.inputs}
