"""`doctor` compiles models, views and tests before there is any data, and knows what suits only one store."""

import pytest

from pipeline import store
from pipeline.definition.loader import load_dataset
from pipeline.definition.sqlite_slips import first_slip
from pipeline.definition.templates import SqlFile
from pipeline.setup.scaffold import example_names
from pipeline.setup.sql_diagnosis import examine_sql
from tests.support.harness import Project

COLUMNS = {"id": "integer", "name": "text", "Town": "text", "paid": "boolean", "day": "date", "weight": "float"}
PEOPLE = "FROM {{ ref('people') }}"
FILE = "datasets/shop/query.sql"
# Each has its mistake in line 3.
MISTAKES = [
    "-- A comment\n\nselec\n",
    f"SELECT name,\n  id,\n  FROM (SELECT * {PEOPLE}) AS p",
    f"SELECT id FROM (SELECT id {PEOPLE} WHERE name = '') AS p\n-- name\nWHERE name = ''\nORDER BY 1",
    f'SELECT id\n{PEOPLE}\nWHERE "nmae" = name;\n',
    f"{{% for n in range(3) %}}\n{{% endfor %}}SELECT {{{{ year('day') }}}} AS y,\n  sume(id) AS id\n{PEOPLE}",
    f"SELECT a.name\n{PEOPLE} AS a JOIN {{{{ ref('people') }}}} AS b ON a.id = b.id\nWHERE id > 0",
    f"SELECT id\n{PEOPLE}\nWHERE count(*) > 0\nGROUP BY id",
    f"SELECT id\n{PEOPLE}\nUNION SELECT 1, 2",
    f"SELECT id\n{PEOPLE}\nWHERE (id > 0\n",
    f"SELECT id\n{PEOPLE}\nWHERE name = 'open\n",
    f"SELECT id\n{PEOPLE}\nWHERE {{{{ yaer('day') }}}} > 0",
]
ONLY_SQLITE = [
    f"SELECT strftime('%Y', day) AS y {PEOPLE}",
    f"SELECT ifnull(name, '') AS n {PEOPLE}",
    f"SELECT `name` {PEOPLE}",
    f"SELECT Town {PEOPLE}",
    f"SELECT name, count(*) AS n {PEOPLE} GROUP BY day",
    f"SELECT name, max(id) AS n {PEOPLE}",
    f"SELECT day, count(*) AS n {PEOPLE} GROUP BY day HAVING n > 1",
    f"SELECT day {PEOPLE} GROUP BY day HAVING id > 1",
    f"SELECT id {PEOPLE} LIMIT 1, 2",
    f"SELECT id + 1 AS next {PEOPLE} WHERE next > 1",
    f"SELECT id {PEOPLE} WHERE paid = 1",
    f"SELECT id {PEOPLE} WHERE name = id",
    f"SELECT id {PEOPLE} WHERE id == 1",
    f"SELECT id {PEOPLE} WHERE id",
    f"SELECT coalesce(paid, 0) AS n {PEOPLE}",
    f"SELECT id {PEOPLE} WHERE day LIKE '2025%'",
    f"SELECT id {PEOPLE} WHERE day > date('now', '-1 day')",
    f"SELECT sum(id > 1) AS n {PEOPLE}",
    f"SELECT round(avg(weight), 1) AS n {PEOPLE}",
    f"SELECT max(id, 1) AS n {PEOPLE}",
]
ONLY_POSTGRES = [f"SELECT id::text AS n {PEOPLE}", f"SELECT date_trunc('month', day) AS n {PEOPLE}"]
BOTH = [
    f"""SELECT "Town", 'say "ifnull(x)"' AS glob_text /* iif( " */ {PEOPLE} WHERE paid AND day > '2025-01-01'""",
    f"SELECT round(avg(id), 1) AS a, round(sum(id) * 1.0 / count(*), 2) AS b {PEOPLE}",
    f"SELECT {{{{ year('day') }}}} AS y, count(*) FILTER (WHERE paid) AS n {PEOPLE} GROUP BY y HAVING count(*) > 1",
    f"SELECT lower(name) AS name, rank() OVER (ORDER BY count(*)) AS n {PEOPLE} WHERE name > '' GROUP BY 1",
    f"SELECT name, sum(id) OVER () AS n, (SELECT max(q.id) + p.id {PEOPLE} AS q) AS m {PEOPLE} AS p",
    f"WITH total (n) AS (SELECT id + 1 {PEOPLE} GROUP BY (id + 1)) SELECT n FROM total WHERE n IN (1, 2.5)",
    f"WITH people AS (SELECT * {PEOPLE}) SELECT NAME, paid = true AS yes FROM people",
    "SELECT v.version, q._reasons FROM {{ ref('_versions') }} AS v, {{ quarantined('people') }} AS q",
]


def remarks(project, text):
    project.write(FILE, text)
    project.write("datasets/shop/tests/reader.sql", "SELECT * FROM {{ ref('query') }}")
    project.define(settings={"views": {"query": "query.sql"}}, people={"columns": COLUMNS})
    with store.connect(project.workspace, "shop") as db:
        return list(examine_sql(load_dataset(project.workspace, "shop"), db))


def test_a_mistake_is_told_once_with_its_line(project):
    for text in MISTAKES:
        ((result, message),) = remarks(project, text)
        assert result == "problem" and message.startswith(f"{FILE}, line 3: "), (text, message)
    assert remarks(project, "")[0][1].startswith(f"{FILE}, line 1: ")


def test_both_stores_agree_on_what_works_only_on_one(project):
    own, other = ("SQLite", "Postgres") if project.database == "sqlite" else ("Postgres", "SQLite")
    only = {"SQLite": ONLY_SQLITE, "Postgres": ONLY_POSTGRES}
    for name, expected in ((own, "warn"), (other, "problem")):
        for text in only[name]:
            found = remarks(project, f"\n{text}")
            assert [result for result, _ in found] == [expected], (text, found)
            assert found[0][1].startswith(f"{FILE}, line 2: ") and f"only on {name}" in found[0][1], found
    assert [(text, found) for text in BOTH if (found := remarks(project, text))] == []
    for text in (f"SELECT CAST(name AS date) AS d {PEOPLE}", f"SELECT day - day AS d {PEOPLE}"):
        ((result, message),) = remarks(project, text)
        assert result == ("problem" if own == "SQLite" else "warn") and "only the year" in message


def test_no_run_publishes_what_sqlite_would_compute_from_years(local):
    days = "{{ seconds_between('first', 'last') }} / 86400"
    queries = {
        "span.sql": f"SELECT min(day) AS first, max(day) AS last {PEOPLE}",
        "length.sql": f"SELECT 1 AS id,\n{days} AS days FROM {{{{ ref('span') }}}}",
        "tests/recent.sql": f"SELECT id {PEOPLE}\nWHERE day > {{{{ today() }}}}",
    }
    slips = {
        "span.sql": f"SELECT min(day) AS first,\nmax(day) + 1 AS last {PEOPLE}",
        "length.sql": "SELECT 1 AS id,\nlast - first AS days FROM {{ ref('span') }}",
        "tests/recent.sql": f"SELECT id {PEOPLE}\nWHERE CAST(name AS date) > day",
    }
    for name, sql in queries.items():
        local.write(f"datasets/shop/{name}", sql)
    local.define(
        settings={"views": {"span": "span.sql"}},
        people={"columns": {"id": "integer", "name": "text", "day": "date"}},
        length={"model": "length.sql", "columns": {"id": "integer", "days": "integer"}},
    )
    local.fill("people", "id, name, day", [(1, "a", "2024-12-31"), (2, "b", "2025-01-30")])
    local.run()
    for name, sql in slips.items():
        local.write(f"datasets/shop/{name}", sql)
        (message,) = (found.message for found in local.run("blocked").findings if found.check == "sqlite_slip")
        assert message.startswith(f"datasets/shop/{name}, line 2: ") and "only the year" in message
        local.write(f"datasets/shop/{name}", queries[name])
    assert local.rows("length") == [(1, 30)]


def test_a_comparison_of_unlike_values_is_a_slip_unless_sqlite_gets_it_right(local):
    local.define(people={"columns": {"id": "integer", "name": "text", "at": "timestamp", "paid": "boolean"}})
    dataset = load_dataset(local.workspace, "shop")
    wrong = ["at > 2025", "at > 2025-01-31", "at < '2025-01-31T18:00Z'", "at BETWEEN '2025-01-01' AND '2025-2-1'"]
    wrong += ["strftime('%Y', at) = 2025", "substr(name, 1, 1) IN (8, 9)", "'true' = paid", "at / 7 > 1"]
    wrong += ["datetime(at) - datetime('now') > 1"]
    right = ["at >= '2025'", "at < '2025-01-31 18:00'", "strftime('%Y', at) = '2025'", "strftime('%Y', at) - 1 = 2025"]
    right += ["paid = 1", "paid = TRUE", "coalesce(at, 0) = 0", "{{ year('at') }} = 2025", "name ->> 'size' > 3"]
    queries = {text: SqlFile.parse("q.sql", f"SELECT id {PEOPLE} WHERE {text}") for text in wrong + right}
    assert [text for text, sql in queries.items() if first_slip(dataset, sql)] == wrong


def test_doctor_exits_2_for_a_model_or_a_test_that_a_run_would_refuse(project):
    project.write("datasets/shop/ids.sql", f"SELECT id,\n  name {PEOPLE}")
    project.write("datasets/shop/tests/named.sql", f"SELECT id {PEOPLE}\nWHERE nmae IS NULL")
    project.define(people={"columns": COLUMNS}, ids={"model": "ids.sql", "columns": {"id": "integer"}})
    project.fill("people", ", ".join(COLUMNS), [])
    places = [found["message"].partition(":")[0] for found in project.json("doctor", code=2) if found["exit_code"]]
    assert places == ["datasets/shop/ids.sql, line 2", "datasets/shop/tests/named.sql, line 2"]


@pytest.mark.parametrize("example", example_names())
def test_the_examples_raise_no_alarm(tmp_path, database, example):
    workspace = Project(tmp_path, database, [example]).workspace
    with store.connect(workspace, example) as db:
        assert list(examine_sql(load_dataset(workspace, example), db)) == []


def test_an_unknown_name_in_double_quotes_is_no_text_to_a_run_or_a_dashboard(people):
    wrong, table = f'SELECT id {PEOPLE} WHERE "nmae" IS NULL', {"columns": {"id": "integer", "name": "text"}}
    people.write("datasets/shop/dashboard.yml", {"title": "t", "panels": {"p": {"kind": "table", "sql": wrong}}})
    assert "nmae" in people.json("doctor", code=2)[-1]["message"]
    people.write(FILE, wrong)
    people.define(settings={"views": {"query": "query.sql"}}, people=table)
    assert "nmae" in people.run("error").findings[0].message
    people.define(people=table, ids={"model": "query.sql", "columns": {"id": "integer"}})
    assert "nmae" in people.run("error").findings[0].message
    people.define(people=table)
    people.write("datasets/shop/tests/named.sql", wrong)
    assert "nmae" in people.run("error").findings[0].message
