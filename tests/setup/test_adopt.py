"""`lockgate adopt` follows a source, loses no value, and asks where the values cannot decide."""

import json

import pytest
from click.testing import CliRunner

from pipeline import api
from pipeline.cli import main
from pipeline.errors import Refused
from pipeline.setup.yaml_text import content
from tests.support.harness import found

FILE = "datasets/shop/dataset.yml"
TOWNS = ["Leeds", "York", "Hull", "Bath", "Ely", "Ripon", "Wells", "Derby", "Truro", "Stoke"]
IDS = list(range(1, 11))
TOTALS = [f"{n}.5" for n in IDS]
CSV = {"type": "file", "path": "o.csv"}
FOLDER = {"type": "file", "path": "in/*.csv"}
COLUMNS = {"id": "integer", "town": "text", "total": "decimal"}
ROWS = list(zip(IDS, TOWNS, TOTALS, strict=True))


def send(project, file="o.csv", **columns):
    rows = zip(*columns.values(), strict=True)
    project.write(file, "".join(",".join(map(str, row)) + "\n" for row in (columns, *rows)))


def published(project, source=CSV, file="o.csv", **table):
    project.define(source, orders={"write": "merge", "columns": COLUMNS} | table)
    send(project, file, id=IDS, town=TOWNS, total=TOTALS)
    project.run()
    return project


def adopt(project, *options, code=0):
    return project.json("adopt", "shop", "--yes", *options, code=code)


def columns(project, table="orders"):
    return content(project.read(FILE))["tables"][table]["columns"]


def answers(adoption):
    return {q["column"]: "?" if q["is_open"] else q["answer"] for q in adoption["questions"]}


def test_a_renamed_and_an_added_column_lose_no_value_and_no_comment(project):
    text = (
        "\ufeff# Ours.\r\nsources: {db: {type: file, path: o.csv}}\r\ntables:\r\n  orders:\r\n    from: db\r\n"
        "    key: id\r\n    columns:\r\n      id: integer\r\n      town: text  # Where to.\r\n      total: decimal\r\n"
    )
    published(project)
    (project.root / FILE).write_bytes(text.encode())
    # One town has changed, and one is spelt otherwise.
    send(project, id=IDS, City=["Luton", "YORK", *TOWNS[2:]], total=TOTALS, Contact=[f"{n}@x.org" for n in IDS])
    assert all("`lockgate adopt shop`" in finding.advice for finding in project.run("blocked").findings)
    shown = project.cli("adopt", "shop", code=4).output
    assert "9 of 10 rows" in shown and (project.root / FILE).read_bytes() == text.encode()
    assert CliRunner().invoke(main, ["-C", str(project.root), "adopt", "shop"], input="y\n").exit_code == 0
    added = "      contact: {type: text, from: Contact, sensitive: true}"
    assert f"+{added}" in shown and "@x.org" not in shown
    assert (project.root / FILE).read_bytes().decode() == text.replace(
        "town: text", "town: {type: text, from: City}"
    ) + f"{added}\r\n"
    project.run()
    assert project.rows("orders")[2:] == [(*row, f"{row[0]}@x.org") for row in ROWS[2:]]
    assert "nothing to adopt" in project.cli("adopt", "shop").output


def test_an_edit_is_not_applied_to_a_file_that_has_changed_since_it_was_shown(local):
    send(published(local), id=IDS, town=TOWNS, total=TOTALS, n=IDS)
    adoption = api.adopt("shop", workspace=local.root)
    local.write(FILE, text := local.read(FILE) + "# Mine.\n")
    with pytest.raises(Refused):
        adoption.apply()
    assert local.read(FILE) == text


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ({"nr": IDS, "town": TOWNS, "total": TOTALS}, {"id": "nr"}),
        ({"id": IDS, "a": TOTALS, "b": TOWNS}, {"town": "b", "total": "a"}),
        ({"id": IDS, "a": TOWNS, "b": TOWNS, "total": TOTALS}, {"town": "?"}),
        ({"id": IDS, "a": [*TOWNS[:8], "x", "y"], "b": TOWNS, "total": TOTALS}, {"town": "b"}),
        ({"id": IDS, "a": [*TOWNS[:5], *"vwxyz"], "total": TOTALS}, {"town": "?"}),
        ({"id": IDS, "coupon": "abcdefghij", "total": TOTALS}, {"town": None}),
        ({"id": IDS, "town": TOWNS, "total_cents": [n * 100 + 50 for n in IDS]}, {"total": "?"}),
        ({"id": range(11, 21), "city": TOWNS, "total": TOTALS}, {"town": "?"}),
        ({"nr": range(11, 21), "town": TOWNS, "total": TOTALS}, {"id": "?"}),
    ],
)
def test_values_decide_a_rename_or_else_it_is_a_question(local, sent, expected):
    send(published(local), **sent)
    before, is_open = local.read(FILE), "?" in expected.values()
    assert answers(adopt(local, code=4 * is_open)) == expected
    assert (local.read(FILE) == before) == is_open


def test_once_the_key_is_named_the_values_decide_the_rest(local):
    send(published(local), nr=IDS, ort=TOWNS, summe=TOTALS)
    assert "--rename orders.id=nr" in local.cli("adopt", "shop", "--yes", code=4).output
    assert "no column x" in local.cli("adopt", "shop", "--rename", "id=x", code=2).output
    assert "about tonw" in local.cli("adopt", "shop", "--drop", "tonw", code=2).output
    assert answers(adopt(local, "--rename", "id=nr")) == {"id": "nr", "town": "ort", "total": "summe"}
    local.run("unchanged")
    assert local.rows("orders") == ROWS


def test_swapped_names_are_followed_only_on_the_users_word(local):
    local.define(CSV, orders={"columns": {"id": "integer", "start": "text", "end": "text"}})
    send(local, id=IDS, start=TOWNS, end=TOWNS[::-1])
    local.run()
    before = local.rows("orders")
    send(local, id=IDS, end=TOWNS, start=TOWNS[::-1])
    assert answers(adopt(local, code=4)) == {"start": "?", "end": "?"}
    adopt(local, "--rename", "start=end", "--rename", "end=start")
    local.run("unchanged")
    assert local.rows("orders") == before and len(columns(local)) == 3


def test_swapped_names_are_not_followed_where_older_files_would_then_be_misread(local):
    send(published(local, FOLDER, "in/1.csv"), "in/2.csv", id=IDS, total=TOWNS, town=TOTALS)
    adoption = adopt(local, "--rename", "town=total", "--rename", "total=town", code=3)
    assert "older files" in adoption["for_engineer"][0] and not adoption["diff"]


def test_a_drop_folder_goes_on_reading_files_with_the_old_name(project):
    published(project, FOLDER, "in/1.csv")
    send(project, "in/2.csv", id=[11], town=["Rye"], total=[1], coupon=["A"])
    project.run("blocked")
    (project.root / "in/2.csv").unlink()
    send(project, "in/3.csv", id=[12], city=["Deal"], total=[2])
    assert answers(adopt(project, code=4)) == {"town": "?"}
    adopt(project, "--rename", "town=city")
    project.run()
    expected = [*((*row, None) for row in ROWS), (11, "Rye", "1", "A"), (12, "Deal", "2", None)]
    assert project.rows("orders") == expected
    project.run("unchanged", full=True)
    assert project.rows("orders") == expected
    send(project, "in/4.csv", id=[13], total=[3])
    adopt(project)
    assert found(project.run("held", full=True)) == [("contract_change", "hold")]


def test_real_numbers_under_a_former_name_keep_their_decimal_point(local):
    total = {"type": "decimal", "from": "sum", "formerly": "total"}
    source = {"type": "file", "path": "o.json", "decimal": ","}
    local.define(source, orders={"columns": {"id": "integer", "total": total}})
    local.write("o.json", [{"id": 1, "Total": 1.234}, {"id": 2, "sum": "1.234,5"}])
    local.run()
    assert local.rows("orders") == [(1, "1.234"), (2, "1234.5")]


def test_a_live_sources_waiting_pulls_keep_their_values_under_either_name(local, site):
    def answer(name, ids, **more):
        site.answer = lambda request: [{"id": n, name: TOWNS[n]} | more for n in ids]

    source = {"type": "http", "url": site.url, "live": True}
    local.define(source, orders={"write": "merge", "columns": {"id": "integer", "town": "text"}})
    for name, ids, more, outcome in [
        ("town", range(5), {}, "promoted"),
        ("town", [5], {"n": 1}, "blocked"),
        ("city", range(5), {}, "blocked"),
    ]:
        answer(name, ids, **more)
        local.run(outcome)
    asked = len(site.requests)
    assert answers(adopt(local)) == {"town": "city"} and len(site.requests) == asked
    local.run()
    assert local.rows("orders") == [(n, TOWNS[n], 1 if n == 5 else None) for n in range(6)]


def test_nested_fields_of_a_web_service_are_followed(local, site):
    local.define({"type": "http", "url": site.url}, orders={"columns": {"id": "integer", "town": "text"}})
    site.answer = lambda request: [{"id": n, "town": TOWNS[n]} for n in range(2)]
    local.run()
    more = [{"paid": None, "code": 3}, {"paid": {"n": 1}, "code": {"n": 4}}]
    site.answer = lambda request: [{"id": n, "to": {"town": TOWNS[n]}} | more[n] for n in range(2)]
    adopt(local)
    local.run()
    rows = local.query("SELECT town, paid_n, code FROM orders ORDER BY id")
    assert rows == [("Leeds", None, "3"), ("York", 1, '{"n":4}')] and "paid" not in columns(local)


def test_a_python_source_is_followed_from_its_cursor_which_stays(local):
    def feed(name):
        code = f"""
            from pipeline.sources.feed import Records
            def pull(feed):
                n = feed.cursor["n"] = feed.cursor.get("n", 0) + 1
                yield Records([{{"id": n, "{name}": "Ely"}}], complete=False)
        """
        local.write("datasets/shop/feed.py", code)

    source = {"type": "python", "function": "feed.pull"}
    local.define(source, orders={"write": "merge", "columns": {"id": "integer", "town": "text"}})
    feed("town")
    local.run()
    feed("city")
    assert "No published value" in adopt(local, code=4)["questions"][0]["reason"]
    adopt(local, "--rename", "town=city")
    local.run()
    assert local.rows("orders") == [(1, "Ely"), (2, "Ely")]


def test_a_sensitive_column_stays_so_under_any_name_and_no_value_is_shown(local):
    published(local, columns=COLUMNS | {"town": {"type": "text", "sensitive": True}})
    send(local, id=IDS, place=TOWNS, total=TOTALS, label=[town.upper() for town in TOWNS[::-1]], n=[7] * 10)
    shown = json.dumps(adopt(local)).lower()
    assert not any(town.lower() in shown for town in TOWNS if town != "Ely")
    marks = {name: isinstance(column, dict) and column["sensitive"] for name, column in columns(local).items()}
    assert marks == {"id": False, "town": True, "total": False, "label": True, "n": False}


def test_names_that_may_be_sensitive_values_are_neither_shown_nor_written(local):
    source = {"type": "file", "path": "o.json"}
    local.define(source, orders={"columns": {"id": "integer", "mail": {"type": "text", "sensitive": True}}})
    local.write("o.json", [{"id": 1, "mail": "a@x.org", "seen": {"ann@x.org": 1}}])
    assert "ann@" not in local.cli("adopt", "shop", "--yes", code=3).output + local.read(FILE)


def test_a_dropped_column_is_held_and_a_skipped_one_is_not_published(project):
    send(published(project), id=IDS, total=TOTALS, coupon="abcdefghij")
    adopt(project, "--skip", "coupon")
    assert found(project.run("held")) == [("contract_change", "hold")] and project.rows("orders") == ROWS
    project.cli("approve", "shop")
    assert project.rows("orders")[0] == (1, "1.5")


def test_a_column_that_others_need_is_left_to_an_engineer(local):
    published(local, indexes=["town"])
    local.write("datasets/shop/v.sql", "SELECT o.id FROM {{ ref('orders') }} AS o WHERE o.town > ''")
    local.write("datasets/shop/w.sql", "SELECT o.id AS town FROM {{ ref('orders') }} AS o")
    local.write(FILE, before := local.read(FILE) + "views: {v: v.sql, w: w.sql}\n")
    local.suite("orders", ("column_values_to_not_be_null", {"column": "town"}))
    send(local, id=IDS, total=TOTALS)
    (task,) = adopt(local, code=3)["for_engineer"]
    assert all(name in task for name in ("orders.indexes", "orders.json", "v.sql"))
    assert "w.sql" not in task and local.read(FILE) == before


def test_with_a_cleaning_function_it_says_what_an_engineer_must_do(local):
    local.write("datasets/shop/clean.py", "def orders(frame):\n    return frame\n")
    published(local, clean="clean.orders", expects=list(COLUMNS))
    send(local, id=IDS, city=TOWNS, total=TOTALS)
    assert (
        "renamed town to city. Have clean.orders in datasets/shop/clean.py read"
        in adopt(local, code=3)["for_engineer"][0]
    )
    send(local, id=IDS, town=TOWNS, total=TOTALS, n=IDS)
    assert "an engineer has clean.orders return it" in adopt(local)["changes"][0]
    local.run("unchanged")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*IDS[:7], 1.5, 2.5, 3.5], "decimal"),
        ([f"A{n}" for n in IDS], "text"),
        ([*IDS[:7], "x", "y", "z"], "integer"),
        (["#REF!", "#DIV/0!", *["later"] * 8], "integer"),
        ([*IDS[:4], *["N/A"] * 6], {"type": "integer", "null_markers": ["N/A"]}),
    ],
)
def test_a_files_column_is_retyped_only_if_its_values_are_no_strays(local, values, expected):
    local.define(CSV, orders={"columns": {"id": "integer", "n": "integer"}})
    send(local, id=IDS, n=values)
    adopt(local)
    assert columns(local)["n"] == expected


@pytest.mark.parametrize("fractions", [2, len(IDS) - 1])
def test_a_stray_value_does_not_keep_a_type_from_widening(local, fractions):
    local.define(CSV, orders={"columns": {"id": "integer", "n": "integer"}})
    send(local, id=IDS, n=["free", *(f"{n}.5" if n < fractions else n for n in range(len(IDS) - 1))])
    assert not any("as text" in note for note in adopt(local)["notes"])
    assert columns(local)["n"] == "decimal"


def test_a_rule_that_the_new_type_cannot_have_stops_the_edit(local):
    local.define(CSV, orders={"columns": {"id": "integer", "n": {"type": "integer", "min": 0}}})
    send(local, id=IDS, n=[f"T{n}" for n in IDS])
    assert "columns.n.min: this is for a column of integer" in local.cli("adopt", "shop", "--yes", code=2).output
    assert columns(local)["n"] == {"type": "integer", "min": 0}


def test_a_run_that_sets_most_rows_aside_for_their_type_leads_to_adopt(local):
    send(published(local), id=IDS, town=TOWNS, total=TOWNS[:1] + [f"T{n}" for n in IDS[1:]])
    (hold,) = local.run("held").stopping
    assert "lockgate adopt shop" in hold.advice and "total changes from decimal to text" in adopt(local)["changes"][0]


def test_a_forgotten_record_stays_out_when_its_key_is_renamed(local):
    send(published(local), id=IDS[1:], town=TOWNS[1:], total=TOTALS[1:])
    local.run("unchanged")
    local.cli("forget", "shop", "orders", 1)
    send(local, nr=IDS, town=TOWNS, total=TOTALS)
    adopt(local)
    local.run("unchanged")
    assert local.rows("orders") == ROWS[1:]


def test_a_retyped_key_takes_its_references_and_copies_along_and_is_held(project):
    project.write("datasets/shop/m.sql", "SELECT o.who, count(*) AS n FROM {{ ref('orders') }} AS o GROUP BY o.who")
    project.define(
        people={"columns": {"id": "integer"}},
        orders={"columns": {"id": "integer", "who": {"type": "integer", "references": "people.id"}}},
        m={"model": "m.sql", "key": ["who"], "columns": {"who": "integer", "n": "integer"}},
    )
    project.fill("people", "id INTEGER", [(1,)])
    project.fill("orders", "id INTEGER, who INTEGER", [(1, 1)])
    project.run()
    project.fill("people", "id TEXT", [("1",), ("007",)])
    assert "lockgate adopt shop" in project.run("blocked").findings[0].advice
    adopt(project)
    assert set(found(project.run("held"), "hold", "block")) == {("contract_change", "hold")}
    project.cli("approve", "shop")
    assert (project.rows("people"), project.rows("m")) == ([("007",), ("1",)], [("1", 1)])


def test_a_database_gives_its_new_tables_and_its_cursor_follows_a_rename(project):
    project.define({"cursor": "n"}, people={"write": "merge", "columns": {"id": "integer", "n": "integer"}})
    project.fill("people", "id INTEGER PRIMARY KEY, n INTEGER", [(n, n * 2) for n in range(1, 301)])
    project.sql("CREATE TABLE unwanted (id INTEGER PRIMARY KEY)")
    project.run()
    project.sql(
        "ALTER TABLE people RENAME n TO seq; CREATE TABLE other (id INTEGER PRIMARY KEY);"
        "CREATE TABLE pets (id INTEGER PRIMARY KEY, owner INTEGER REFERENCES people (id), email TEXT);"
        "INSERT INTO pets VALUES (1, 2, 'a@x.org')"
    )
    assert "lockgate adopt" in project.run("error").findings[0].advice
    assert "Not read: db.other, db.unwanted" in project.cli("adopt", "shop", "--yes", "--skip", "other").output
    assert columns(project, "pets")["owner"]["references"]["to"] == "people.id"
    project.run()
    assert project.rows("pets") == [(1, 2, "a@x.org")] and project.rows("people")[-1] == (300, 600)
    assert not adopt(project)["diff"] and adopt(project, "--table", "unwanted")["applied"]
    assert list(project.run().tables) == ["people", "pets", "unwanted"]
