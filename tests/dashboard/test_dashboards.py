"""The dashboard format, and the example datasets' dashboards, on both stores."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest

from datasets.sfpd import sample as sfpd
from pipeline.dashboard import queries
from pipeline.dashboard.charts import figure
from pipeline.dashboard.queries import answer_dashboard, export_panel
from pipeline.definition.loader import load_dataset
from pipeline.errors import Failure, Invalid
from tests.support.console import serving
from tests.support.harness import CHECKOUT, Project

COLUMNS = {"id": "integer", "town": "text", "born": "date", "email": {"type": "text", "sensitive": True}}
VIEWS = {
    "answers": "SELECT address FROM {{ ref('letters') }} AS l",
    "contacts": "SELECT town, email AS address, email FROM {{ ref('people') }} AS p",
    "letters": "SELECT address FROM {{ ref('contacts') }} AS c",
}
FILTERS = {"town": {"options": "SELECT DISTINCT town FROM {{ ref('people') }} AS p ORDER BY 1"}}
FILTERS |= {"id": {"type": "integer"}, "born": {"type": "date"}}
FILE = "datasets/shop/dashboard.yml"


def define(project, **columns):
    for name, sql in VIEWS.items():
        project.write(f"datasets/shop/{name}.sql", sql)
    project.define(people={"columns": COLUMNS | columns}, settings={"views": {name: f"{name}.sql" for name in VIEWS}})


@pytest.fixture
def shop(project):
    define(project)
    towns = ["Weir", "O'Lock", "Weir"]
    project.fill("people", "id, town, born, email", [(n, towns[n % 3], f"2000-01-0{n}", f"{n}@x") for n in range(1, 7)])
    project.run()
    return project


def declare(project, sql, **more):
    project.write(FILE, {"filters": FILTERS, "panels": {"it": {"kind": "table", "sql": sql}}} | more)


def rows(project, panel="it", **filters):
    answers = answer_dashboard(project.workspace, project.dataset, {name: str(v) for name, v in filters.items()})
    if answers.problems:
        raise Invalid(answers.problems[0])
    return [tuple(row.values()) for result in answers.results if result.name == panel for row in result.rows]


def test_filters_are_bound_and_never_become_sql(shop):
    condition = "{{ matches(town='town', id='id', born='born') }}"
    declare(shop, "SELECT id FROM {{ ref('people') }} AS p WHERE " + condition + " ORDER BY 1 DESC")
    assert rows(shop) == [(n,) for n in range(6, 0, -1)]
    assert rows(shop, town="O'Lock") == [(4,), (1,)]
    assert rows(shop, town="O'Lock", id=4) == rows(shop, born="2000-01-04") == [(4,)]
    for town in ("' OR '1' = '1", "{{ 1 }}", "$1", "%s"):
        assert rows(shop, town=town) == []
    for name, value in (("id", "1 OR 1"), ("id", 2**63), ("born", "2000-13-01"), ("town", "\0")):
        with pytest.raises(Invalid, match=f"The filter {name} is of type"):
            rows(shop, **{name: value})
    assert answer_dashboard(shop.workspace, "shop", {}).options["town"].names == {"O'Lock": "O'Lock", "Weir": "Weir"}


def test_sensitive_columns_are_out_of_reach(shop, tmp_path):
    reveal = {"contacts": ["town", "email"]}
    for relation, columns in {"{{ ref('people') }}": 4, "people": 4, "{{ ref('contacts') }}": 1}.items():
        declare(shop, f"SELECT * FROM {relation} AS t", reveal=reveal)
        assert len(rows(shop)[0]) == columns
        assert export_panel(shop.workspace, "shop", "it", {}, tmp_path / "it.csv") == 6
        assert "@" not in (tmp_path / "it.csv").read_text() + str(rows(shop))
    schema = "main" if shop.database == "sqlite" else "shop"
    shop.query("CREATE VIEW mailing AS SELECT email AS mail FROM people")
    for sql, problem in {
        "SELECT upper(email) AS e FROM {{ ref('people') }} AS p": "cannot read sensitive columns",
        "SELECT id FROM people WHERE email LIKE '1%'": "cannot read sensitive columns",
        "SELECT address FROM {{ ref('contacts') }} AS c": "only those listed under reveal",
        "SELECT * FROM {{ ref('letters') }} AS l": "letters reads sensitive columns",
        "SELECT address FROM letters": "only those listed under reveal",
        "SELECT * FROM {{ ref('answers') }} AS a": "answers reads sensitive columns",
        "SELECT twon FROM people": r"(twon|exist)\.$",
        "SELECT mail FROM mailing": "only those listed under reveal",
        f"SELECT * FROM {schema}.mailing": "Read tables with ref",
        f'SELECT * FROM {schema}."people"': "Read tables with ref",
        "SELECT * FROM _history_people": "Read tables with ref",
        "SELECT record FROM _quarantine": "Read tables with ref",
    }.items():
        declare(shop, sql, reveal=reveal)
        with pytest.raises(Invalid, match=problem):
            rows(shop)
    declare(shop, "SELECT born FROM {{ ref('people') }} AS p WHERE id = 1")
    assert rows(shop) == [("2000-01-01",)]
    define(shop, born={"type": "date", "sensitive": True})
    with pytest.raises(Invalid, match="cannot read sensitive columns"):
        rows(shop)


def test_a_dashboard_reads_one_published_version_and_changes_nothing(shop, monkeypatch):
    fingerprint = load_dataset(shop.workspace, "shop").fingerprint
    declare(shop, "DELETE FROM {{ ref('_changes') }} RETURNING version")
    with pytest.raises(Failure):
        rows(shop)
    assert shop.value("SELECT count(*) FROM _changes") == 1

    count = {"kind": "figures", "sql": "SELECT count(*) AS n FROM {{ ref('people') }} AS p"}
    shop.write(FILE, {"panels": {"it": count, "again": count}})
    assert load_dataset(shop.workspace, "shop").fingerprint == fingerprint
    shop.sql("DELETE FROM people WHERE id = 1")
    shop.stage()
    real = queries._Reader.result

    def promoting_in_between(reader, name, panel, **options):
        if name == "again":
            shop.promote()
        return real(reader, name, panel, **options)

    with monkeypatch.context() as patched:
        patched.setattr(queries._Reader, "result", promoting_in_between)
        assert rows(shop, "again") == [(6,)]
    assert rows(shop) == [(5,)]


def test_a_long_table_is_cut_on_the_page_and_whole_in_its_file(shop):
    shop.write(
        "datasets/shop/long.sql",
        """SELECT a.id AS "No. 1", '=1+1' AS text FROM people a, people b, people c WHERE {{ matches(id='a.id') }}""",
    )
    declare(shop, "long.sql", macros="{% set unused = matches(town='town') %}")
    with serving(shop.root) as console:
        folded = console.get("/datasets/shop/dashboard")
        whole = console.get(re.search(r'href="([^"]+)">Show all', folded)[1])
        assert (folded.count("=1+1"), whole.count("=1+1"), whole.count("Show all")) == (100, 216, 0)
        assert "Not filtered by town." in " ".join(console.get("/datasets/shop/dashboard?town=Weir").split())
        assert console.get("/datasets/shop/dashboard/it.csv").count("'=1+1") == 216
        assert console.get("/datasets/shop/dashboard/it.csv?id=2").splitlines()[1:] == ["2,'=1+1"] * 36


def test_a_mistake_is_told_with_its_file_and_line(local):
    define(local)
    local.fill("people", "id, town, born, email", [(1, "Weir", None, None)])
    local.run()
    bar = "kind: bar\n    label: town\n    value: n\n    sql: SELECT"
    for panel, problem in {
        "kind: pie\n    sql: x": "line 3: panels.it.kind: this should be 'figures'",
        "kind: bar\n    sql: x": "line 2: panels.it: a bar needs label and value",
        "kind: table\n    sql: x\n    titel: x": "line 5: .* Did you mean title?",
        "kind: table\n    sql: x\n    drill: year": "line 5: .* no filter year",
        "kind: table\n    sql: gone.sql": "line 4: .* no file datasets/shop/gone.sql",
        f"{bar} {{{{ 1 +": "line 6: .* the query, line 1",
        f"{bar} {{{{ value('year') }}}}": "line 6: .* no filter year",
        f"{bar} * FROM {{{{ ref('peple') }}}}": "line 6: .* Did you mean people?",
        f"{bar} nonsense": "line 6: .* the query failed: no such column",
        f"{bar} {{{{ matches('town') }}}}": "line 6: .* line 1: matches.. is written like this: {{ matches.town=",
        f"{bar} {{{{ cast('id', 'int') }}}}": "line 6: .* there is no type int. Did you mean integer?",
        f"{bar} {{{{ year(born) }}}}": "line 6: .* born is not defined.* in quotes",
        f"{bar} {{{{ yeer('born') }}}}": "line 6: .* there is no macro yeer. Did you mean year?",
        f"{bar} {{{{ 1 / 0 }}}}": "line 6: .* division by zero",
        f"{bar} CAST(born AS date) AS town, 1 AS n FROM people": "line 6: .* SQLite keeps only the year",
        f"{bar} town, max(born) - min(born) AS n FROM people GROUP BY 1": "line 6: .* only the year of a date",
        f"{bar} town, id AS n FROM people WHERE born > {{{{ today() }}}} - 30": "line 6: .* only the year of a date",
        f"{bar} 'a' AS town, sum(town) AS n FROM people": "line 6: .* town is text",
        f"{bar} town, 1 AS n, 2 AS n FROM people": "line 6: .* two columns named n",
        f"{bar} 'a' AS town, 1 AS n UNION SELECT 'a', 2": "line 6: .* the same town.* GROUP BY town",
        "kind: table\n    sql: x\n    colors: {a: red}": "line 5: .* write a colour as",
        "kind: table\n    sql: x\nfilters: [town]": "line 5: filters: this should be a mapping",
        "kind: table\n    sql: x\nfilters: {town: {options: Weir}}": "line 5: .* write a list such as",
        f"{bar} town FROM people": "line 6: .* gives no column n",
        f"{bar} town, town AS n FROM people": "line 6: .* n must hold numbers",
    }.items():
        local.write(FILE, f"panels:\n  it:\n    {panel}\n")
        with pytest.raises(Invalid, match=f"^{FILE}, {problem}"):
            rows(local)


def example(name, folder, database, site, monkeypatch):
    """A project for the dataset, whose services are its sample at `site.now`."""
    sample = import_module(f"datasets.{name}.sample")
    if hasattr(sample, "answer"):
        site.answer = lambda request: sample.answer(request.path, request.query, site.now, site.url)
        for variable, value in sample.environment(site.url).items():
            monkeypatch.setenv(variable, value)
    monkeypatch.setenv("WEATHER_HISTORY_DAYS", "3")
    return Project(folder, database, [name])


@pytest.mark.parametrize(
    ("name", "panel", "sql"),
    [
        ("subscribers", "totals", "SELECT count(*), count(*) - count(career_path_id) FROM students"),
        ("mbta", "totals", "SELECT count(*), (SELECT count(*) FROM vehicles_in_transit) FROM vehicles_data"),
        ("bikeshare", "totals", "SELECT count(*), sum(num_bikes_available) FROM current_station_status"),
        (
            "weather",
            "activities",
            "SELECT city, 1, 'Picnics', count(CASE picnics WHEN 'yes' THEN 1 END) FROM serving_activities"
            " WHERE from_table = 'forecast' GROUP BY city ORDER BY city",
        ),
    ],
    ids=lambda value: value.split()[0],
)
def test_an_example_dashboard_answers_under_each_filter(name, panel, sql, tmp_path, database, site, monkeypatch):
    project = example(name, tmp_path, database, site, monkeypatch)
    for minutes in (2, 0):
        site.now = datetime.now(UTC) - timedelta(minutes=minutes)
        project.run(None, now=site.now)
    expected = project.query(sql)[0]
    assert rows(project, panel)[0][: len(expected)] == expected
    whole = answer_dashboard(project.workspace, name, {})
    assert whole.problems == []
    assert all(figure(result) for result in whole.results if result.panel.kind not in ("figures", "table"))
    for filter_name, options in whole.options.items():
        narrowed = answer_dashboard(project.workspace, name, {filter_name: str(next(iter(options.names)))})
        assert any(result.rows and filter_name not in result.ignores for result in narrowed.results)
    if name == "bikeshare":
        assert rows(project, "history")[-1][1] == expected[1]


def test_the_sfpd_dashboard_counts_reports_and_follows_removals(tmp_path, database, site, monkeypatch):
    project = example("sfpd", tmp_path, database, site, monkeypatch)
    site.now = datetime(2025, 1, 20, 20, tzinfo=UTC)
    project.run(now=site.now)
    gone = project.value("SELECT max(incident_id) FROM fact_incident")
    real = sfpd.rows
    monkeypatch.setattr(sfpd, "rows", lambda *a: (row for row in real(*a) if row["incident_id"] != str(gone)))
    site.now += timedelta(days=2)
    assert project.run(now=site.now).tables["fact_incident"].deleted

    source = project.query(
        "SELECT incident_id, incident_date, incident_time_id % 100, coalesce(incident_category, 'unknown'),"
        " incident_subcategory, resolution, police_district, latitude, intersection FROM crimes"
    )
    for filters in ({}, {"year": 2025}, {"year": 2024, "month": 12}, {"weekday": 5}, {"date": "2025-01-03"}):
        kept = []
        for row in source:
            day = datetime.fromisoformat(str(row[1]))
            facts = {"year": day.year, "month": day.month, "weekday": day.isoweekday(), "date": str(row[1])}
            kept += [row] * (filters.items() <= facts.items())

        def reports(column, kept=kept):
            return Counter(value for _, value in {(row[0], row[column]) for row in kept})

        answers = answer_dashboard(project.workspace, "sfpd", {name: str(v) for name, v in filters.items()})
        shown = {result.name: [tuple(row.values()) for row in result.rows] for result in answers.results}
        assert not any(result.ignores for result in answers.results)
        assert 0 < shown["totals"][0][0] == len(reports(0)) < len(kept)
        (over_time,) = (name for name in shown if name.startswith("by_"))
        for panel in {over_time, "by_hour" if "date" in filters else "week"}:
            assert sum(row[-1] for row in shown[panel]) == len(reports(0))
        assert sum(row[-1] for row in shown["places"]) == len(reports(0))
        assert sum(row[-1] for row in shown["places"] if row[0]) == len({row[0] for row in kept if row[7]})
        at_corner = reports(8)
        for _, _, place, incidents in (row for row in shown["places"] if row[0]):
            corner, more = re.fullmatch(r"(.+?)(?: and (\d+) more)?", place).groups(0)
            assert at_corner[corner] * (1 + int(more)) >= incidents
        for panel, column in {"categories": 3, "resolutions": 5, "districts": 6}.items():
            assert dict(shown[panel]) == reports(column)
        thefts = [row for row in kept if row[3] == "Larceny Theft"]
        assert dict(rows(project, "subcategories", category="Larceny Theft", **filters)) == reports(4, thefts)
    assert {hour: n for hour, n in shown["by_hour"] if n} == reports(2)


def test_the_manuals_dashboard_works_as_written(local):
    local.define(orders={"columns": {"id": "integer", "town": "text"}})
    local.fill("orders", "id, town", [(1, "Weir"), (2, "Quay"), (3, "Weir")])
    local.run()
    local.write(FILE, re.search(r"```yaml\n(.*?)```", (CHECKOUT / "docs/console.md").read_text(), re.DOTALL)[1])
    assert rows(local, "towns") == [("Weir", 2), ("Quay", 1)]
    assert rows(local, "totals", town="Quay") == [(1,)]


def test_a_view_on_history_is_screened_like_its_table(local):
    views = {f"past_{name}": f"{name}.sql" for name in ("people", "towns")}
    for name in ("people", "towns"):
        local.write(f"datasets/shop/{name}.sql", f"SELECT * FROM {{{{ history('{name}') }}}}")
        local.fill(name, "id, town, born, email", [(1, "Weir", "2000-01-01", "1@x")])
    towns = {"expects": list(COLUMNS), "columns": {"id": "integer", "town": "text"}}
    local.define(people={"columns": COLUMNS}, towns=towns, settings={"views": views})
    local.run()
    declare(local, "SELECT town FROM {{ ref('past_towns') }} AS t WHERE valid_to IS NULL")
    assert rows(local) == [("Weir",)]
    declare(local, "SELECT email FROM {{ ref('past_people') }} AS p")
    (result,) = answer_dashboard(local.workspace, "shop", {}).results
    assert "past_people reads sensitive columns" in str(result) and "1@x" not in str(result)
