"""What keeps a panel from misleading, and one panel's failure from the others."""

import pytest

from pipeline.dashboard import queries
from pipeline.dashboard.charts import figure, off_the_line
from pipeline.dashboard.maps import off_the_map
from pipeline.dashboard.panels import Panel
from pipeline.dashboard.queries import answer_dashboard, export_panel
from pipeline.dashboard.results import Result
from pipeline.errors import Invalid

FILE = "datasets/shop/dashboard.yml"
PEOPLE = "FROM {{ ref('people') }} AS p"
COUNT = {"kind": "figures", "sql": f"SELECT count(*) AS n {PEOPLE}"}
ENDLESS = "WITH RECURSIVE e (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM e) SELECT {} FROM e"


def answer(project, panels, chosen=(), unfolded=(), **settings):
    project.write(FILE, {"panels": panels} | settings)
    return answer_dashboard(project.workspace, "shop", dict(chosen), unfolded)


def result(kind, columns, rows, keys=(), **settings):
    rows = [dict(zip(columns, row, strict=True)) for row in rows]
    return Result("it", Panel(kind=kind, sql="", **settings), list(columns), rows, keys=frozenset(keys))


def test_a_bad_or_endless_query_fails_alone_and_the_rest_read_the_same_version(people, monkeypatch):
    people.sql("DELETE FROM people WHERE id = 1")
    people.stage()
    real = queries._Reader.result

    def promoting_in_between(reader, name, panel, **options):
        if name == "last":
            people.promote()
        return real(reader, name, panel, **options)

    monkeypatch.setattr(queries._Reader, "result", promoting_in_between)
    bad = {"endless": ENDLESS.format("max(n) AS n"), "wrong": f"SELECT nmae {PEOPLE}", "unclosed": "SELECT {{ 1"}
    panels = {name: {"kind": "table", "sql": sql} for name, sql in bad.items()}
    filters = {"name": {"options": "SELECT nmae"}, "id": {"options": [1, 2]}}
    answers = answer(people, {"first": COUNT, **panels, "last": COUNT}, filters=filters, timeout="0.5s")
    first, endless, wrong, unclosed, last = answers.results
    assert first.rows == last.rows == [{"n": 100}]
    assert "stopped after 0.5 s" in endless.problem and "nmae" in wrong.problem and "line 1" in unclosed.problem
    assert "nmae" in answers.options["name"].problem and answers.options["id"].names == {1: "1", 2: "2"}


def test_an_endless_download_is_stopped(people, tmp_path):
    people.write(FILE, {"timeout": "0.01s", "panels": {"it": {"kind": "table", "sql": ENDLESS.format("n")}}})
    with pytest.raises(Invalid, match=r"stopped after 0\.3 s"):
        export_panel(people.workspace, "shop", "it", {}, tmp_path / "it.csv")


def test_an_unknown_name_in_double_quotes_fails_in_every_clause(people):
    clauses = [
        'SELECT sum("nmae") AS n {}',
        'SELECT id {} WHERE "nmae" IS NOT NULL',
        'SELECT count(*) AS n {} GROUP BY "nmae"',
        'SELECT id {} GROUP BY id HAVING max("nmae") IS NOT NULL',
        'SELECT id {} ORDER BY "nmae"',
        'SELECT id {} JOIN (SELECT 1 AS one) AS o ON "nmae" IS NULL',
        'SELECT count(*) OVER (PARTITION BY "nmae") AS n {}',
        'SELECT count(*) FILTER (WHERE "nmae" IS NULL) AS n {}',
        'WITH c AS (SELECT "nmae" AS name {}) SELECT count(name) AS n FROM c',
        'SELECT id {} WHERE name IN (SELECT "nmae")',
    ]
    panels = {f"p{n}": {"kind": "table", "sql": sql.format(PEOPLE)} for n, sql in enumerate(clauses)}
    assert ["nmae" in problem for problem in answer(people, panels).problems] == [True] * len(clauses)


def test_a_ranking_shows_its_first_bars_whole_until_all_are_asked_for_and_any_unused_filter_is_named(people):
    sql = f"SELECT name, id, half {PEOPLE}, (SELECT 1 AS half UNION SELECT 2) AS h ORDER BY half, id DESC"
    panels = {"it": {"kind": "ranking", "label": "name", "series": "half", "value": "id", "sql": sql}}
    settings = {"filters": {"name": {"local": True}}, "macros": "{% set unused = chosen('name') %}"}
    (folded,), (whole,) = (answer(people, panels, {"name": "x"}, names, **settings).results for names in ([], ["it"]))
    assert folded.folded and [row["id"] for row in folded.rows] == [*range(100, 80, -1)] * 2
    assert not whole.folded and len(whole.rows) == 200
    assert folded.ignores == ["name"]


@pytest.mark.parametrize(
    ("first", "second", "order"),
    [
        ([2021, 2024], [2023, 2020], [2020, 2021, 2023, 2024]),
        (["2024-02-01"], ["2024-03-01", "2024-01-01"], ["2024-01-01", "2024-02-01", "2024-03-01"]),
        (["2024-12"], ["2025-01", "2024-11"], ["2024-11", "2024-12", "2025-01"]),
        (["Feb", "Apr"], ["Jan", "Feb", "Mar", "Apr"], ["Jan", "Feb", "Mar", "Apr"]),
        (["a", "b"], ["b", "a"], ["a", "b"]),
    ],
)
def test_each_line_runs_from_left_to_right(first, second, order):
    rows = [(label, name, 1) for name, labels in enumerate((first, second)) for label in labels]
    drawn = figure(result("line", "xsy", rows, label="x", series="s", value="y"))
    axis = drawn["layout"]["xaxis"]
    assert axis.get("categoryarray", axis.get("ticktext")) == list(map(str, order))
    assert [line["x"] for line in drawn["data"]] == [[str(x) for x in order if x in own] for own in (first, second)]


def test_only_amounts_get_thousands_marks():
    cells = {"year_built": 1850, "customer_id": 123456, "invoice": 10001, "latest": 2024, "zip code": 94110}
    amounts = {"orders": 1415, "number_of_orders": 12345, "paid": 5000.5}
    table = result("table", cells | amounts, [(cells | amounts).values()], keys=["invoice"])
    assert [table.written(*cell) for cell in cells.items()] == list(map(str, cells.values()))
    assert [table.written(*cell) for cell in amounts.items()] == ["1,415", "12,345", "5,000.5"]


def test_a_map_names_what_it_cannot_place():
    columns, rows = ["latitude", "longitude", "town", "orders"], [(1, 1, "Weir", 3), (None, 1, "Quay", 1200)]
    assert off_the_map(result("map", columns, rows, label="town", value="orders")) == "Quay (orders: 1,200)"
    assert off_the_map(result("map", columns, rows)) == "1 row"
    assert off_the_map(result("map", columns, rows[:1])) == ""
    assert off_the_map(result("map", columns, [(531000, 181000, "In metres", 1)])) == "1 row"


def test_a_row_without_a_day_does_not_take_a_line_off_its_scale():
    line = result("line", "xy", [("2024-06-30", 1), (None, 7), ("2024-01-01", 2)], label="x", value="y")
    drawn = figure(line)
    assert (drawn["layout"]["xaxis"]["type"], drawn["data"][0]["y"]) == ("date", [2, 1])
    assert off_the_line(line) == "(empty) (y: 7)"


def test_no_two_series_share_a_colour():
    drawn = figure(result("bar", "xsy", [("a", n, 1) for n in range(50)], label="x", series="s", value="y"))
    assert len({trace["marker"]["color"] for trace in drawn["data"]}) == 50


def test_filters_match_what_a_reader_means_and_mistakes_give_no_number(project):
    project.define(people={"columns": {"id": "integer", "at": "timestamp", "paid": "boolean"}})
    times = ["2024-12-31T23:59:59Z", "2025-01-01T00:00:00Z", "2025-01-01T23:59:59.5Z", "2025-01-02T00:00:00Z"]
    project.fill("people", "id, at, paid", [(n, time, n > 1) for n, time in enumerate(times)])
    project.run()
    filters = {"day": {"type": "date"}, "year": {"options": [2024, 2025]}, "paid": {"options": [True, False]}}

    def results(*queries):
        panels = {f"p{n}": {"kind": "table", "sql": sql} for n, sql in enumerate(queries)}
        return answer(project, panels, {"day": "2025-01-01", "year": "2025", "paid": "1"}, filters=filters).results

    conditions = ["WHERE {{ matches(day='at') }}", "WHERE {{ matches(year=year('at')) }}"]
    conditions += ["WHERE {{ matches(paid='paid') }}", "-- WHERE {{ matches(paid='paid') }}"]
    *filtered, commented = results(*(f"{COUNT['sql']} {condition}" for condition in conditions))
    assert [one.rows for one in filtered] == [[{"n": 2}], [{"n": 3}], [{"n": 2}]]
    assert (commented.rows, commented.ignores) == ([{"n": 4}], list(filters))

    in_quotes, no_sum, by_key = results(
        COUNT["sql"] + " WHERE 'x' = '{{ value('year') }}'",
        f"SELECT paid, id {PEOPLE} GROUP BY paid",
        f"SELECT paid, count(*) AS n {PEOPLE} GROUP BY id",
    )
    assert "stands in quotes" in in_quotes.problem and "GROUP BY" in no_sum.problem and len(by_key.rows) == 4


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_no_table_outside_the_dataset_is_read(people):
    people.query("CREATE SCHEMA crm; CREATE TABLE crm.leads AS SELECT 'secret' AS phone")
    people.query("CREATE VIEW calls AS SELECT phone FROM crm.leads")
    tables = {"direct": "crm.leads", "through_a_view": "shop.calls", "statistics": "pg_stats"}
    panels = {name: {"kind": "table", "sql": f"SELECT (SELECT count(*) FROM {t}) AS n"} for name, t in tables.items()}
    answers = answer(people, {**panels, "own": COUNT})
    assert ["outside this dataset" in problem for problem in answers.problems] == [True] * 3
    assert answers.results[-1].rows == [{"n": 100}]
