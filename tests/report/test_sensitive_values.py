"""A sensitive value reaches no output, however a run fails, and the mark follows the value."""

import json
import sqlite3
from contextlib import closing

import httpx
import pytest

from pipeline.definition.loader import load_dataset
from tests.support.console import serving
from tests.support.harness import Project
from tests.support.web import Reply, serve

MARKER = "qzmarker"
SECRET = {"type": "text", "sensitive": True}
COLUMNS = {"id": "integer", "name": "text", "email": SECRET, "town": "text", "age": "integer"}
HEADER = "id,name,email,town,age\n"
LINES = "".join(f"{n},person {n},{MARKER}{n},Weir,30\n" for n in range(1, 6))
FILE = {"type": "file", "path": "people.csv"}
PYTHON = {"type": "python", "function": "source.pull"}
PAGES = [
    "",
    "/quarantine",
    "/quarantine.csv",
    "/changelog",
    "/trends",
    "/dictionary",
    "/diff",
    "/diff?to=1",
    "/diff.csv",
    "/runs/2/failures",
    "/dashboard",
]


def failures(project, site):
    """Sets up one failure after another, and yields the outcome and some words that its report must have."""
    postgres = project.database != "sqlite"

    def define(source=FILE, people=None, settings=None, **models):
        project.define(source, settings, people={"columns": COLUMNS, "write": "merge"} | (people or {}), **models)

    def model(select, **settings):
        project.write("datasets/shop/m.sql", f"SELECT {select} FROM {{{{ ref('people') }}}} AS p")
        define(m={"model": "m.sql", "columns": {"id": "integer", "copy": "text"}} | settings)

    def lines(text):
        project.write("people.csv", HEADER + LINES + text)

    define()
    lines("")
    yield "promoted", ""
    lines(f"6,Smith, Jo,{MARKER},Weir,30\n7,Smith, Jo, Jr,{MARKER},30\n")
    yield "promoted", "more cells than the header"
    lines(f"8,Smith, Jo, Jr,{MARKER},\n9,Jo\n{MARKER},Weir,30\n")
    yield "promoted", "people.csv, line 7"
    project.write("people.csv", LINES.replace(",30", ",old").replace("1,person", "a,person"))
    yield None, ""
    project.write("people.csv", f"id,{MARKER},{MARKER}b,Weir,old\n" + LINES)
    yield None, ""
    project.write("people.csv", f"id,{MARKER},{MARKER},town,age\n" + LINES)
    yield None, ""
    lines(f'6,Jo,"{MARKER},Weir,30\n')
    yield None, ""

    lines("")
    model("id, email AS copy", key="copy")
    project.suite("m", ("column_values_to_match_regex", {"column": "copy", "regex": "@"}))
    yield "blocked", "breaks the rule"
    project.suite("m", ("column_distinct_values_to_be_in_set", {"column": "copy", "value_set": ["a"]}))
    yield "blocked", "breaks the rule"
    (project.root / "expectations/shop/m.json").unlink()
    cast = """CAST(CAST('"' || email AS integer) AS text)""" if postgres else "json_extract('{}', email)"
    model(f"id, {cast} AS copy")
    yield "error", "the model does not run"
    model("id, CAST(CAST(email AS regclass) AS text) AS copy" if postgres else "id, nothing AS copy")
    yield "error", "the model does not run"
    model("id, emial AS copy")
    yield "error", "emial"
    project.write("datasets/shop/v.sql", f"SELECT {cast} AS v FROM {{{{ ref('people') }}}} AS p")
    define(settings={"views": {"v": "v.sql"}})
    yield "error", "the view does not run"
    model("id, upper(email) AS copy")
    yield "promoted", ""
    define(people={"columns": COLUMNS | {"email": SECRET | {"type": "integer"}}})
    yield "blocked", "Under the new contract"

    if postgres:
        return  # The failures that follow are raised and worded outside the store.

    cleaned = {"expects": list(COLUMNS), "clean": "clean.people"}
    for body, outcome, words in (
        ("frame['email'].map(int)", "error", "clean.py, line 1: ValueError"),
        ("getattr(frame, frame['email'][0])", "error", "AttributeError"),
        ("frame['emial']", "error", "KeyError: 'emial'"),
        ("frame.assign(_reject='no such address: ' + frame['email'])", "held", "no such address: ***"),
    ):
        project.write("datasets/shop/clean.py", f"def people(frame): return {body}")
        define(people=cleaned)
        yield outcome, words

    record = {"id": 1, "name": "a", "email": MARKER, "town": "Weir", "age": 3}
    define(PYTHON | {"url": site.url})
    for body, words in (
        ("int(email)", "source.py, line 4: ValueError"),
        ("{}[email]", "KeyError"),
        ("open(email)", "No such file"),
        ("raise Failure(f'the service knows no {email}', f'Ask for {email} again.')", "the service knows no ***"),
        ("feed.http.get(f'{feed.url}/people/{email}')", "answered 404"),
        ("feed.warnings.append(f'it has skipped {email}'); return []", "it has skipped ***"),
    ):
        site.answer = lambda request: record if request.path == "/" else Reply({"unknown": MARKER}, 404)
        start = "from pipeline.sources.feed import Failure\ndef pull(feed):\n"
        start += "    email = feed.http.get(feed.url).json['email']"
        project.write("datasets/shop/source.py", f"{start}\n    {body}")
        yield None, words

    define({"type": "http", "url": site.url})
    for answer, words in (({MARKER: record}, "no list of records"), ([record | {"to": {MARKER: 1}}], "new column")):
        site.answer = lambda request, answer=answer: answer
        yield None, words

    define({"type": "sql", "url": "sqlite:///source.db"})
    project.fill("t", "id, name, email, town, age", [tuple(record.values())])
    project.sql("CREATE VIEW people AS SELECT id, name, json_extract('{}', email) AS email, town, age FROM t")
    yield "error", "cannot be read"

    project.write("datasets/shop/dataset.yml", project.read("datasets/shop/dataset.yml") + "shedule: daily\n")
    yield "error", "shedule"


def test_a_marker_in_a_sensitive_column_reaches_no_output_whatever_fails(project, site):
    with serve(lambda request: {}) as inbox, serving(project.root) as console:
        project.configure(notify=[inbox.url.replace("http", "json")])
        project.write("datasets/shop/dashboard.yml", {"panels": {"all": {"kind": "table", "sql": "SELECT * FROM m"}}})
        for outcome, words in failures(project, site):
            result = project.cli("run", "--json", code=None)
            record = json.loads(result.stdout)[0]
            assert outcome in (None, record["outcome"]) and words in result.stdout, result.output

            outputs = {"run": result.output}
            for command in ("show", "log", "status", "diff", "quarantine", "doctor"):
                for form in ([], ["--json"]):
                    outputs[f"{command} {form}"] = project.cli(command, "shop", *form, code=None).output
            outputs["waiting"] = project.cli("quarantine", "shop", "--run", record["run"], code=None).output
            project.cli("show", "shop", "--html", project.root / "logs" / "run.html")
            for page in (*PAGES, f"/runs/{record['run']}"):
                outputs[page] = console.client.get(f"/datasets/shop{page}").text
            outputs |= {path.name: path.read_text() for path in (project.root / "logs").iterdir()}
            outputs |= {"changelog": project.changelog, "overview": console.get("/"), "records": run_records(project)}
            outputs["notifications"] = str([request.body for request in inbox.requests])
            leaks = [
                (name, line) for name, text in outputs.items() for line in text.split("\n") if MARKER in line.lower()
            ]
            assert leaks == []
            if record["saved_pulls"] and result.exit_code:
                project.cli("reject", "shop", code=None)
        assert len(inbox.requests) > 5
    assert MARKER in str(project.rows("m")).lower()


def run_records(project):
    if project.database != "sqlite":
        return str(project.query("SELECT record FROM shop_staging.runs"))
    with closing(sqlite3.connect(project.root / "staging/shop/runs.db")) as journal:
        return str(journal.execute("SELECT record FROM runs").fetchall())


def test_a_dataset_with_nothing_sensitive_is_told_everything(local):
    plain = {"columns": COLUMNS | {"email": "text"}}
    local.define(FILE, people=plain)
    local.write("people.csv", HEADER + LINES + f"6,Smith, Jo, Jr,{MARKER},30\n")
    assert f'id 6: age is "{MARKER}"' in local.cli("run").output + local.log
    local.write("datasets/shop/source.py", "def pull(feed): int('forty')")
    local.define(PYTHON, people=plain)
    assert "invalid literal for int() with base 10: 'forty'" in local.run("error").findings[0].message


def test_a_sensitive_table_still_names_a_sound_key_and_a_new_column(local):
    local.define(FILE, people={"columns": COLUMNS})
    local.write("people.csv", HEADER + LINES + "6,Jo,jo@example.org,Weir,old\n")
    local.run()
    assert 'id 6: age is "***" (people.csv, line 7)' in local.log
    assert "old" in local.cli("quarantine", "shop", "--reveal").output
    local.write("people.csv", (HEADER + LINES).replace("\n", ",phone\n"))
    assert "new column: phone" in local.run(None).findings[0].message


def test_a_newly_marked_column_stays_hidden_while_the_definitions_have_a_typo(local):
    local.define(people={"columns": {"id": "integer", "born": "date"}})
    local.fill("people", "id, born", [(1, "1999-09-09"), (2, MARKER)])
    local.run()
    local.write("datasets/shop/dashboard.yml", {"panels": {"all": {"kind": "table", "sql": "SELECT * FROM people"}}})
    marked = {"columns": {"id": "integer", "born": {"type": "date", "sensitive": True}}}
    local.define(people=marked, settings={"shedule": "daily"})
    with serving(local.root) as console:
        pages = [console.client.get(f"/datasets/shop{page}").text for page in (*PAGES, "/runs/1")]
    text = "".join([*pages, *(local.cli(command, "shop").output for command in ("show", "quarantine"))])
    assert "born is not" in text and MARKER not in text and "1999-09-09" not in text


def test_status_hides_what_a_table_rule_found_once_its_column_is_marked(local):
    local.define(people={"columns": {"id": "integer", "pay": "integer"}})
    local.fill("people", "id, pay", [(1, 987654)])
    local.suite("people", ("column_max_to_be_between", {"column": "pay", "max_value": 10}))
    local.run("blocked")
    assert "987654" in local.cli("status", code=3).output
    local.define(people={"columns": {"id": "integer", "pay": {"type": "integer", "sensitive": True}}})
    told = local.cli("status", code=3).output
    assert "pay breaks the rule" in told and "987654" not in told


def test_a_shifted_cell_is_hidden_in_a_csv_file_that_is_named_like_json(local):
    local.define(FILE | {"path": "people.json", "format": "csv"}, people={"columns": COLUMNS})
    local.write("people.json", f"{HEADER}{LINES}6,Smith, Jo, Jr,{MARKER}\n")
    local.run()
    told = local.log + local.cli("show", "shop").output + local.cli("quarantine", "shop", "--json").output
    assert "people.json, table line 7" in told and MARKER not in told


PEOPLE = "{{ ref('people') }} AS p"


@pytest.mark.parametrize(
    ("sql", "sensitive"),
    [
        (f"SELECT id, email AS x FROM {PEOPLE}", True),
        (f"SELECT id, town AS x FROM {PEOPLE} WHERE email LIKE '%@%'", False),
        (f'SELECT id, substr(p."EMAIL", 1, 3) || town AS X FROM {PEOPLE}', True),
        (f"SELECT id, CASE WHEN email = 'a' THEN 'y' END AS x FROM {PEOPLE}", True),
        (f"SELECT id, {{{{ cast(year('p.email'), 'text') }}}} AS x FROM {PEOPLE}", True),
        (f"SELECT id, {{{{ json_value('town', 'email', 'text') }}}} AS x FROM {PEOPLE}", False),
        (f"WITH a(id, x) AS (SELECT id, email FROM {PEOPLE}) SELECT * FROM a", True),
        (f"WITH a AS (SELECT id, town AS email FROM {PEOPLE}) SELECT id, email AS x FROM a", False),
        (f"SELECT id, town AS x FROM {PEOPLE} UNION SELECT id, email FROM {PEOPLE}", True),
        (f"SELECT 1 AS id, (SELECT max(email) FROM {PEOPLE}) AS x", True),
        (f"SELECT id, (SELECT p.email) AS x FROM {PEOPLE}", True),
        (f"SELECT id, lag(email) OVER (ORDER BY id) AS x FROM {PEOPLE}", True),
        (f"SELECT town AS id, count(*) AS x FROM {PEOPLE} GROUP BY town", False),
        ("SELECT id, address AS x FROM {{ ref('contacts') }} AS c", True),
        ("SELECT id, town AS x FROM {{ ref('contacts') }} AS c", False),
        ("SELECT id, _reasons AS x FROM {{ quarantined('people') }} AS q", True),
        # What cannot be traced is taken to be sensitive.
        (f"SELECT p.id, to_json(p) AS x FROM {PEOPLE}", True),
        (f"SELECT p.id, j.value AS x FROM {PEOPLE}, json_each(p.email) AS j", True),
        (f"SELECT p.id, u AS x FROM {PEOPLE}, LATERAL unnest(string_to_array(p.email, ',')) AS u", True),
        ("SELECT id, email AS x FROM _history_people", True),
        (
            f"WITH RECURSIVE r(id, x, y) AS (SELECT id, town, email FROM {PEOPLE} UNION SELECT id, y, x FROM r)"
            " SELECT id, x FROM r",
            True,
        ),
        (f"SELECT id, )( AS x FROM {PEOPLE}", True),
    ],
)
def test_a_models_column_is_sensitive_if_it_derives_from_one_that_is(tmp_path, sql, sensitive):
    project = Project(tmp_path)
    project.write("datasets/shop/contacts.sql", f"SELECT id, town, email AS address FROM {PEOPLE}")
    project.write("datasets/shop/m.sql", sql)
    project.write("datasets/shop/n.sql", "SELECT id, x, x AS declared_safe FROM {{ ref('m') }} AS m")
    columns, safe = {"id": "integer", "x": "text"}, {"declared_safe": {"type": "text", "sensitive": False}}
    project.define(
        settings={"views": {"contacts": "contacts.sql"}},
        people={"columns": COLUMNS},
        m={"model": "m.sql", "columns": columns},
        n={"model": "n.sql", "columns": columns | safe},
    )
    tables = load_dataset(project.workspace, "shop").tables
    assert tables["m"].sensitive - {"id"} == tables["n"].sensitive - {"id"} == ({"x"} if sensitive else set())


def test_the_mark_follows_a_reference_and_a_second_use_of_the_sources_field(local):
    local.define(
        people={"key": "email", "columns": {"email": SECRET}},
        again={"from": "db.people", "columns": {"id": "integer", "mail": {"type": "text", "from": "email"}}},
        orders={"columns": {"id": "integer", "email": "text", "buyer": {"type": "text", "references": "people.email"}}},
    )
    tables = load_dataset(local.workspace, "shop").tables
    assert (tables["again"].sensitive, tables["orders"].sensitive) == ({"mail"}, {"buyer"})


def test_only_the_first_command_after_an_edit_loads_the_sql_parser(local):
    local.write("datasets/shop/m.sql", f"SELECT id, email FROM {PEOPLE}")
    local.define(FILE, people={"columns": COLUMNS}, m={"model": "m.sql", "columns": {"id": "integer", "email": "text"}})
    local.write("people.csv", HEADER + LINES)
    local.run()
    assert local.query("SELECT table_name FROM _dictionary WHERE sensitive ORDER BY 1") == [("m",), ("people",)]
    for command in ("run", "status"):
        imported = local.process(command, python=["-X", "importtime"]).stderr
        assert "pipeline.definition.sensitivity" in imported and "sqlglot" not in imported


def test_the_consoles_cookie_goes_to_no_other_service_on_the_host(local, site):
    with serving(local.root) as console, httpx.Client(trust_env=False) as browser:
        assert browser.get(console.address, follow_redirects=True).status_code == 200
        for path in ("/", "/datasets/shop", "/static/console.css"):
            browser.get(site.url + path)
    assert [request.headers.get("cookie") for request in site.requests] == [None] * 3
