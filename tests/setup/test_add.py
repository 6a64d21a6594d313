"""`add`, `doctor` and the Python API."""

import csv
import gzip
import json
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal

import psycopg
import pyarrow as pa
import pytest

from pipeline import api
from tests.conftest import PEOPLE
from tests.sources.test_files import ROWS, SAVED, parquet, workbook
from tests.support.harness import counts, found, real_data
from tests.support.postgres_server import PASSWORD
from tests.support.web import Reply


def add(project, location, *options):
    return project.json("add", "shop", "--from", location, *options)["tables"]


@pytest.mark.parametrize("name", ["clean.csv", "titled.csv", "british.csv", "list.json", "table.parquet"])
def test_what_add_writes_loads_the_file(local, name):
    content = SAVED[name]
    (local.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert add(local, name)["shop"]["key"] == ["order_id"]
    assert found(local.run(), "quarantine") == []
    assert local.rows("shop") == ROWS


def test_types_are_chosen_so_that_nothing_is_lost_now_or_next_month(local):
    columns = {
        "Größe": (["1", "NA"], {"type": "integer", "null_markers": ["NA"]}),
        "order": (["007", "8"], {"type": "text"}),
        'a"b': (["NA", "NO"], {"type": "text"}),
        "zip": (["12345", "54321"], {"type": "text", "sensitive": True}),
        "host": (["10.100.200.123", "192.168.100.200"], {"type": "text"}),
        "build": (["10.12.100", "1.20.300"], {"type": "text"}),
        "version": (["1.10", "1.1"], {"type": "text"}),
        "account_balance": (["5", "7"], {"type": "decimal"}),
        "price": (["5", "7"], {"type": "decimal"}),
        "lat": (["37.79458821565897", "1.5"], {"type": "float"}),
        "huge": (["123456789012345678901", "1"], {"type": "text"}),
        "fine": (["0.12345678901234567891", "1"], {"type": "text"}),
        "who": (["a@b.example", ""], {"type": "text", "sensitive": True}),
        "at": (["2025-01-01 10:00", "2025-01-02"], {"type": "local_timestamp"}),
        "when": (["2025-01-01", "soon"], {"type": "text"}),
    }
    with (local.root / "x.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*(values for values, _ in columns.values()), strict=True)])
    table = add(local, "x.csv")["shop"]
    assert list(table["columns"].values()) == [settings for _, settings in columns.values()]
    assert counts(local.run(), "shop") == {"read": 2, "inserted": 2}
    assert not list((local.root / "expectations").glob("*/*"))


def test_next_months_ordinary_file_goes_through_in_silence(local):
    def month(first, day, kinds):
        lines = [
            f"{n},{day(n)},{kinds[n % len(kinds)]},{n % 7},{'' if n == 190 else 'x'}{n % 97 or ''}"
            for n in range(first, first + 100)
        ]
        local.write("o.csv", "\n".join(["id,day,kind,quantity,note", *lines]))

    month(0, lambda n: f"{n % 28 + 1:02}/01/2025", "ab")
    add(local, "o.csv")
    assert found(local.run()) == []
    month(100, lambda n: "03/02/2025", "abc")
    assert found(local.run()) == []
    assert len(local.rows("shop")) == 200 and local.rows("shop")[-1][1] == "2025-02-03"


def test_add_stops_where_a_file_is_ambiguous_and_writes_and_overwrites_nothing(local):
    local.write("o.csv", "id,day\n1,03/04/2025\n")
    assert "--set day_first=" in local.cli("add", "shop", "--from", "o.csv", code=1).output
    assert (
        "Did you mean day_first?"
        in local.cli("add", "shop", "--from", "o.csv", "--set", "dayfirst=true", code=2).output
    )
    assert not list((local.root / "datasets").iterdir())
    add(local, "o.csv", "--set", "day_first=true")
    assert "already exists" in local.cli("add", "shop", "--from", "o.csv", code=2).output


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("datasets: []\n\n# also mine\n", "datasets: [one, two]\n\n# also mine\n"),
        ("datasets:\n    - old  # also mine\n", "datasets:\n    - old  # also mine\n    - one\n    - two\n"),
        ("chunk_rows:   9\n", "chunk_rows:   9\ndatasets: [one, two]\n"),
        ("", "\ndatasets: [one, two]\n"),
    ],
)
def test_add_enables_the_dataset_and_keeps_the_rest_as_it_was_typed(local, before, after):
    local.write("lockgate.yml", f"# mine\n{before}")
    local.write("o.csv", "id,a,b\n1,x,1\n1,y,1\n")
    for name in ("one", "two"):
        added = local.json("add", name, "--from", "o.csv", "--key", "id", "--key", "A")
        assert added["tables"][name]["key"] == ["id", "a"]
    assert local.read("lockgate.yml") == f"# mine\n{after}"


def test_a_database_comes_with_its_keys_and_references_and_its_password_goes_to_the_env_file(local, postgres):
    with psycopg.connect(postgres, autocommit=True) as source:
        source.execute("""
            CREATE SCHEMA pipeline;
            CREATE TABLE "Customers" (email text PRIMARY KEY, "Code" text NOT NULL, code text);
            CREATE TABLE lines (buyer text REFERENCES "Customers", n int, cost numeric, PRIMARY KEY (buyer, n));
            INSERT INTO "Customers" VALUES ('a@b.example', 'A', 'a');
            INSERT INTO lines VALUES ('a@b.example', 1, 2.50);
        """)
    tables = add(local, postgres)
    assert tables["lines"]["key"] == ["buyer", "n"]
    assert tables["lines"]["columns"]["buyer"] == {"type": "text", "sensitive": True, "references": "customers.email"}
    assert PASSWORD not in local.read("datasets/shop/dataset.yml") and (local.root / ".env").stat().st_mode & 0o077 == 0
    local.run()
    assert (local.rows("customers"), local.rows("lines")) == ([("a@b.example", "A", "a")], [("a@b.example", 1, "2.5")])


def test_a_json_url_is_followed_through_its_pages(local, site):
    pages = {
        None: {"next": "/?key=Hunter22&page=2", "results": [{"id": 1, "owner": {"login": "a"}, "tags": ["x"]}]},
        "2": {"next": None, "results": [{"id": 2, "owner": None}]},
    }
    site.answer = lambda request: (
        pages[request.query.get("page")] if request.query.get("key") == "Hunter22" else Reply(status=401)
    )
    add(local, f"{site.url}/?key=Hunter22")
    assert "Hunter22" not in local.read("datasets/shop/dataset.yml")
    local.run()
    assert local.rows("shop") == [(1, "a", '["x"]'), (2, None, None)]


def test_the_real_vehicle_thefts_keep_their_leading_zeros(project):
    path = real_data("sfpd/portal-2020-vehicles.csv")
    add(project, path)
    assert found(project.run()) == []
    expected = {int(row["Row ID"]): row["Incident Code"] for row in csv.DictReader(path.open())}
    assert dict(project.query("SELECT row_id, incident_code FROM shop")) == expected and len(expected) == 1115


def test_the_real_spreadsheet_has_no_key_and_loses_no_row(project):
    path = real_data("sfpd/portal-spreadsheet.csv.gz")
    assert add(project, path)["shop"]["key"] == []
    assert counts(project.run(), "shop") == {"read": 23637, "inserted": 23637}
    with gzip.open(path, "rt") as file:
        expected = Counter(
            (row["Incident Number"], row["Incident Code"], *map(int, row["Incident Date"].split("/")))
            for row in csv.DictReader(file)
        )
    rows = project.query("SELECT incident_number, incident_code, incident_date FROM shop")
    assert (
        Counter(
            (number, code, *(int(str(day)[part]) for part in (slice(5, 7), slice(8, 10), slice(4))))
            for number, code, day in rows
        )
        == expected
    )


def test_the_real_subscriber_database_loses_nothing_and_takes_its_update(project):
    project.copy_in(real_data("subscribers/cademycode.db"), "school.db")
    add(project, "school.db")
    assert sorted((c.read, c.inserted) for c in project.run().tables.values()) == [(10, 10), (13, 13), (5000, 5000)]
    project.copy_in(real_data("subscribers/cademycode_updated.db"), "school.db")
    assert counts(project.run(), "cademycode_students") == {"read": 6000, "inserted": 1000, "unchanged": 5000}


def test_doctor_finds_each_kind_of_problem_and_changes_nothing(project):
    def problems(code):
        return {d["subject"]: d["message"] for d in project.json("doctor", code=code) if d["result"] != "ok"}

    project.define(people=PEOPLE | {"indexs": []})
    assert "line" in problems(2)["definitions"] and "Did you mean indexes?" in problems(2)["definitions"]
    project.define({"url": "sqlite:///${SHOP_FILE}"}, people=PEOPLE)
    project.suite("people", ("column_values_to_be_nice", {"column": "id"}))
    assert set(problems(2)) == {"suites", "source db"}
    project.suite("people", ("column_values_to_not_be_null", {"column": "id"}))
    project.write(".env", "SHOP_FILE=source.db")
    project.fill("people", "id, name, extra", [(1, "a", 1)])
    assert "new column: extra" in problems(3)["source db"] and "chmod 600" in problems(3)["secrets"]
    (project.root / ".env").chmod(0o600)
    project.fill("people", "id, name", [(1, "a")])
    assert problems(0) == {}
    assert not [path for folder in ("prod", "staging", "logs") for path in (project.root / folder).iterdir()]
    assert project.database == "sqlite" or project.value("SELECT to_regnamespace('shop')") is None


def test_doctor_tries_the_dashboard(people):
    panel = {"kind": "table", "sql": "SELECT name FROM {{ ref('people') }} AS p"}
    people.write("datasets/shop/dashboard.yml", json.dumps({"panels": {"names": panel}}))
    assert "1 panel answered" in people.cli("doctor").output
    people.write("datasets/shop/dashboard.yml", people.read("datasets/shop/dashboard.yml").replace("name F", "nome F"))
    assert "dashboard.yml, line 1" in people.cli("doctor", code=2).output


def test_doctor_tries_a_web_source_and_notices_a_secret_in_plain_text(local, site):
    site.answer = lambda request: Reply(status=403)
    local.define({"type": "http", "url": f"{site.url}/?token=Hunter23"}, people=PEOPLE)
    output = local.cli("doctor", code=1).output
    assert "403" in output and "secret in plain text" in output and "Hunter23" not in output


def test_the_api_returns_the_record_that_json_prints(people):
    people.sql("DELETE FROM people WHERE id = 1")
    record = api.run("shop", workspace=people.root)
    assert (record.outcome, record.tables["people"].deleted) == ("promoted", 1)
    assert record.model_dump(mode="json").items() <= people.json("show", "shop").items()
    assert json.loads(api.status("shop", workspace=people.root).model_dump_json()) == people.json("status")[0]
    people.source.unlink()
    assert (
        api.stage("shop", workspace=people.root).exit_code == api.promote("shop", workspace=people.root).exit_code == 1
    )
    with pytest.raises(api.Invalid):
        api.run("shop", workspace=people.root / "logs")


def test_a_column_in_another_currency_is_another_column(local):
    local.write("o.csv", "id,Price ($)\n1,2\n")
    add(local, "o.csv")
    local.run()
    local.write("o.csv", "id,Price (€)\n1,3\n")
    assert ("column_missing", "block") in found(local.run("blocked"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("1,Ada,London,x\n2,Bo,Paris,y\n", "line 1 should be its header"),
        ("Ada,a@b.example\nBo,b@b.example\n", "line 1 should be its header"),
        ("Details,,Values\ncity,day,total\nBonn,2025-01-01,5\n", "line 1 or line 2"),
    ],
)
def test_add_does_not_guess_at_a_doubtful_header(local, content, words):
    local.write("o.csv", content)
    output = local.cli("add", "shop", "--from", "o.csv", code=1).output
    assert words in output and "--set header_line=" in output


def test_years_may_name_columns(local):
    local.write("o.csv", "country,2019,2020\nDE,1,2\n")
    assert list(add(local, "o.csv")["shop"]["columns"]) == ["country", "2019", "2020"]


@pytest.mark.parametrize("content", ["id;mass\n1;1,234\n2;2,500\n", "id\tmass\n1\t1.234\n2\t2.500\n"])
def test_add_does_not_guess_between_thousands_and_a_fraction(local, content):
    local.write("o.csv", content)
    assert "--set decimal=" in local.cli("add", "shop", "--from", "o.csv", code=1).output
    add(local, "o.csv", "--set", f"decimal={',' if ';' in content else '.'}")
    local.run()
    assert [float(mass) for _, mass in local.rows("shop")] == [1.234, 2.5]


def test_parquet_keeps_the_types_that_it_declares(local):
    table = pa.table({"ratio": [0.5], "mass": [Decimal("1.234")], "ended": pa.array([None], pa.date32())})
    (local.root / "o.parquet").write_bytes(parquet(table))
    assert [column["type"] for column in add(local, "o.parquet")["shop"]["columns"].values()] == [
        "float",
        "decimal",
        "date",
    ]


def test_secrets_and_personal_values_reach_neither_the_definition_nor_a_message(local):
    header = "id,api_key,token,Nachname,card_number,email_sent,dob\n"
    local.write("o.csv", header + "".join(f"{n},Hush1,Hush2,Hush3,Hush4,true,03/04/1980\n" for n in range(60)))
    assert "1980" not in local.cli("add", "shop", "--from", "o.csv", code=1).output
    assert add(local, "o.csv", "--set", "day_first=true")["shop"]["columns"]["email_sent"] == {"type": "boolean"}
    assert "Hush" not in local.read("datasets/shop/dataset.yml")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ("kg 1 2", "v: mostly numbers, but not all (o.csv, line 2)"),
        ("45720 45744", "day numbers"),
        ("03/04/25 28/04/25", "year of two digits"),
        ("$5.00 $7.50", "currency"),
        ("1 2,3 4 5 6", "o.csv, line 3: the line has more cells"),
    ],
)
def test_add_points_out_values_that_may_not_be_what_they_seem(local, values, words):
    local.write("o.csv", "id,v\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values.split())))
    (doubt,) = add(local, "o.csv")["shop"]["undecided"]
    assert words in doubt


def test_add_says_why_no_row_can_be_read(local):
    (local.root / "o.xlsx").write_bytes(workbook(S=[["id", "v"], [1, "=A2"]]))
    assert "row 2: a formula has no result" in local.cli("add", "shop", "--from", "o.xlsx", code=1).output


def test_what_only_sqlite_allows_loses_no_row_and_no_reference(local):
    with closing(sqlite3.connect(local.root / "loose.db")) as source:
        source.executescript("""
            CREATE TABLE "order" (id integer PRIMARY KEY);
            CREATE TABLE lines (o int REFERENCES "ORDER", n int, PRIMARY KEY (o, n));
            INSERT INTO "order" VALUES (1);
            INSERT INTO lines VALUES (1, 1), (1, NULL);
        """)
    lines = add(local, "loose.db")["lines"]
    assert (lines["key"], lines["columns"]["o"]["references"]) == ([], "order.id")
    assert counts(local.run(), "lines") == {"read": 2, "inserted": 2}


def test_add_owns_up_to_a_key_from_few_rows_and_to_the_list_that_it_chose(local):
    local.write("o.json", '{"total": 2, "visits": [{"customer_id": 1}, {"customer_id": 2}]}')
    added = local.json("add", "shop", "--from", "o.json")
    assert "the list at visits" in added["notes"][0] and "by chance" in added["tables"]["shop"]["undecided"][0]


def test_a_drop_folder_is_accepted_with_its_subfolders_and_a_column_that_came_later(local):
    local.write("in/2024/a.csv", "id,v\n1,a\n")
    local.write("in/2025/b.csv", "id,v,x\n2,b,3\n")
    assert "'in/*.csv'" in local.cli("add", "shop", "--from", "in", code=2).output
    add(local, "in/**/*.csv")
    local.run()
    assert local.rows("shop") == [(1, "a", None), (2, "b", 3)]
