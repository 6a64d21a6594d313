"""A whole dataset as a SQLite file."""

import json
import sqlite3
from contextlib import closing

from pipeline import api
from pipeline.store.sqlite import standalone_file
from tests.support.exports import SHOPS, TYPED, define_shops, exported
from tests.support.harness import Project

LENIENT = dict.fromkeys(("contract_change", "column_added", "learned"), "off")
SECRET = {"type": "text", "sensitive": True}


def test_both_stores_give_the_same_exact_values(tmp_path, postgres):
    dumps = []
    for name, database in {"one": "sqlite", "other": postgres}.items():
        project = Project(tmp_path / name, database)
        computed = "a_integer < 0 AS negative, {{ date('a_timestamp') }} AS day, a_decimal + 0.2 AS more"
        project.write("datasets/shop/v.sql", f"SELECT t.*, {computed} FROM {{{{ ref('t') }}}} AS t ORDER BY id")
        project.define(settings={"views": {"v": "v.sql"}}, t={"columns": TYPED})
        row = (1, "T Zoë", -(2**63) + 1, 0.1 + 0.2, "0.1", "yes", "2025-01-02", "2025-01-02T03:04:05.5+01:00")
        project.fill("t", ", ".join(TYPED), [(*row, "2025-03-30T02:30", '{"b": 1.50, "a": [1]}'), (2, *[None] * 9)])
        project.run()
        with exported(project) as copy:
            first = (*row[:4], 0.1, 1, row[6], "2025-01-02 02:04:05.500000", "2025-03-30 02:30:00", '{"a":[1],"b":1.5}')
            assert copy.all("t") == [first, (2, *[None] * 9)]
            assert copy.all("v")[0] == (*first, 1, "2025-01-02", 0.3)
            dumps.append(list(copy.iterdump()))
    assert dumps[0] == dumps[1]


def test_a_decimal_that_no_float_holds_is_text(tmp_path, postgres):
    project = Project(tmp_path / "shop", postgres)
    project.define(t={"columns": {"id": "integer", "long": "decimal", "short": "decimal"}})
    project.fill("t", "id, long, short", [(1, "1.5", "1234567890.1234"), (2, "0.12345678901234567891", "2")])
    project.run()
    with exported(project) as copy:
        assert copy.all("t") == [(1, "1.5", 1234567890.1234), (2, "0.12345678901234567891", 2.0)]


def test_it_has_keys_indexes_and_the_foreign_keys_that_hold(project):
    define_shops(project)
    with exported(project) as copy:
        assert copy.table_names() == list(copy.report["tables"]) and set(copy.table_names()) == set(SHOPS)
        links = {(key.table, key.columns, key.other_table) for table in copy.tables for key in table.foreign_keys}
        assert links == {
            ("stores", ("manager",), "staff"),
            ("staff", ("store",), "stores"),
            ("staff", ("boss",), "staff"),
            ("lines", ("store", "number"), "orders"),
        }
        assert copy.execute("PRAGMA foreign_key_check").fetchall() == []
        assert copy["orders"].pks == ["store", "number"] and list(copy["lines"].columns_dict) == ["store", "number"]
        assert {(*index.columns, index.unique) for index in copy["staff"].indexes} == {
            ("store", 0),
            ("boss", 0),
            ("badge", 1),
        }
    assert json.loads(project.read("copy.metadata.json")) == {
        "title": "Shops",
        "description": "",
        "license": "CC0-1.0",
        "license_url": None,
        "lockgate": {"version": 1},
        "databases": {
            "copy": {
                "tables": {name: {"description": "", "columns": {}} for name in SHOPS}
                | {"stores": {"description": "All. Each row: One store.", "columns": {"manager": "Who runs it."}}}
            }
        },
    }


def test_a_reference_is_no_foreign_key_in_a_version_that_breaks_it(project):
    def publish(severity):
        child = {"id": "integer", "parent": {"type": "integer", "references": {"to": "t.id", "severity": severity}}}
        project.define(t={"columns": child})
        project.run()

    project.fill("t", "id, parent", [(1, 2)])
    publish("warn")
    project.sql("INSERT INTO t VALUES (2, NULL)")
    publish("quarantine")
    with exported(project) as copy:
        assert len(copy["t"].foreign_keys) == 1
    with exported(project, "--as-of", 1) as copy:
        assert copy["t"].foreign_keys == []
        assert copy.report["notes"] == ["t has no foreign key on parent, as some rows match none of t."]


def test_an_earlier_version_has_its_own_tables_columns_and_views(project):
    views = {"views": {"same": "same.sql", "edited": "edited.sql"}, "checks": LENIENT}
    for view in ("edited", "new"):
        project.write(f"datasets/shop/{view}.sql", "SELECT count(*) AS n FROM {{ ref('t') }}")
    project.write(
        "datasets/shop/same.sql", "SELECT count(*) AS n FROM {{ ref('t') }} CROSS JOIN {{ ref('_versions') }}"
    )
    project.fill("t", "id, v, w", [(1, "7", "a")])
    project.fill("gone", "id", [(5,)])
    project.fill("added", "id", [(6,)])
    only_id = {"columns": {"id": "integer"}}
    project.define(settings=views, t={"columns": {"id": "integer", "v": "text"}}, gone=only_id)
    project.run()
    views["views"]["new"] = "new.sql"
    project.write("datasets/shop/edited.sql", "SELECT 9 AS n")
    project.sql("INSERT INTO t VALUES (2, '8', 'b')")
    project.define(
        settings=views, t={"columns": {"id": "integer", "v": "text", "w": "text"}}, gone=only_id, added=only_id
    )
    project.run()
    project.define(settings=views, t={"columns": {"id": "integer", "v": "integer", "w": "text"}}, added=only_id)
    project.run()
    with exported(project, "--as-of", 1) as copy:
        assert {name: copy.all(name) for name in copy.table_names()} == {
            "t": [(1, "7")],
            "gone": [(5,)],
            "same": [(1,)],
        }
        assert "The view edited is left out" in copy.report["notes"][0]
    with exported(project) as copy:
        assert copy.all("t") == [(1, 7, "a"), (2, 8, "b")] and "gone" not in copy.table_names()


def test_a_sensitive_key_goes_with_all_that_holds_or_derives_from_it(project):
    project.write("datasets/shop/m.sql", "SELECT _key AS digest, amount FROM {{ ref('gifts') }}")
    project.write("datasets/shop/v.sql", "SELECT upper(email) AS loud, town FROM {{ ref('people') }}")
    project.define(
        settings={"views": {"v": "v.sql"}},
        people={
            "key": "email",
            "surrogate": "n",
            "indexes": [["email", "town"]],
            "columns": {"email": SECRET, "town": "text"},
        },
        gifts={"key": [], "columns": {"giver": {"type": "text", "references": "people.email"}, "amount": "integer"}},
        names={"key": "name", "columns": {"name": SECRET}},
        m={"model": "m.sql", "key": "amount", "columns": {"digest": "text", "amount": "integer"}},
    )
    project.fill("people", "email, town", [("a@secret.example", "Ulm"), ("b@secret.example", "Bern")])
    project.fill("gifts", "giver, amount", [("a@secret.example", 9), ("b@secret.example", 3)])
    project.fill("names", "name", [("Secret Name",)])
    project.run()
    with exported(project) as copy:
        left_out = {"people": ["email"], "gifts": ["giver"], "names": ["name"], "m": ["digest"], "v": ["loud"]}
        assert copy.report["left_out"] == left_out and b"secret" not in copy.content.lower()
        assert copy["people"].pks == ["n"] and copy.all("gifts") == [(3,), (9,)] and "names" not in copy.table_names()
    assert project.query("SELECT column_name FROM _dictionary WHERE table_name = 'm' AND sensitive") == [("digest",)]
    with exported(project, "--reveal") as copy:
        assert copy.all("names") == [("Secret Name",)] and len(copy["gifts"].foreign_keys) == 1


def test_a_later_mark_reaches_a_version_that_had_the_values_under_other_names(local):
    def define(model, view, **columns):
        local.write("datasets/shop/m.sql", f"SELECT id, {model} AS label FROM {{{{ ref('t') }}}}")
        local.write("datasets/shop/n.sql", "SELECT id, label FROM {{ ref('m') }}")
        local.write("datasets/shop/v.sql", view)
        derived = {name: {"model": f"{name}.sql", "columns": {"id": "integer", "label": "text"}} for name in "mn"}
        settings = {"views": {"v": "v.sql"}, "checks": LENIENT}
        local.define(settings=settings, t={"columns": {"id": "integer", "town": "text"} | columns}, **derived)

    everything, of_email = "SELECT * FROM {{ ref('t') }}", {"type": "text", "from": "email"}
    local.fill("t", "id, town, email, phone", [(1, "Ulm", "a@secret.example", "123")])
    define("upper(mail)", everything, mail=of_email, phone=of_email)
    local.run()
    define("town", everything, address=of_email | SECRET, phone="text")
    for _ in ("the mark is only written", "it is published"):
        with exported(local, "--as-of", 1) as copy:
            assert b"secret" not in copy.content.lower() and copy.all("t") == copy.all("v") == [(1, "Ulm")]
        local.run(None)
    with exported(local) as copy:
        assert copy.report["version"] == 2 and copy.report["left_out"] == {"t": ["address"], "v": ["address"]}
    local.cli("rollback", "shop", "--to", 1)
    with exported(local) as copy:
        assert b"secret" not in copy.content.lower()


def test_values_that_outlast_their_mark_stay_in_until_they_are_called_safe(local):
    def publish(label, rows, **more):
        local.write("datasets/shop/m.sql", f"SELECT id, {label} AS label FROM {{{{ ref('t') }}}}")
        model = {"model": "m.sql", "write": "merge", "columns": {"id": "integer", "label": {"type": "text"} | more}}
        local.define(t={"columns": {"id": "integer", "email": SECRET}}, m=model)
        local.fill("t", "id, email", rows)
        local.run()
        with exported(local) as copy:
            return copy.all("m")

    publish("email", [(1, "a@secret.example")])
    assert publish("'none'", [(2, "b@secret.example")]) == [(1,), (2,)]
    assert publish("'none'", [(1, "a@secret.example")], sensitive=False) == [(1, "none"), (2, "none")]


def test_a_view_on_history_keeps_the_numbers_of_its_versions(local):
    local.write("datasets/shop/v.sql", "SELECT id, _version, _until FROM {{ history('t') }}")
    local.define(settings={"views": {"v": "v.sql"}}, t={"columns": {"id": "integer"}})
    local.fill("t", "id", [(7,)])
    local.run()
    with exported(local) as copy:
        assert copy.all("v") == [(7, 1, None)]


def test_a_forgotten_record_is_in_no_version(people):
    people.sql("DELETE FROM people WHERE id = 77")
    people.run()
    people.cli("forget", "shop", "people", 77)
    with exported(people, "--as-of", 1) as copy:
        assert len(copy.all("people")) == 99 and b"person 77" not in copy.content


def test_a_view_that_fails_on_later_rows_is_named(local):
    local.write("datasets/shop/odd.sql", "SELECT CAST(CASE id WHEN 2 THEN x'ff' END AS text) AS b FROM {{ ref('t') }}")
    local.define(settings={"views": {"odd": "odd.sql"}}, t={"columns": {"id": "integer"}})
    for rows in ([(1,)], [(1,), (2,)]):
        local.fill("t", "id", rows)
        local.run()
    for target in ("copy.db", "site"):
        assert "odd could not be read" in local.cli("export", "shop", "-o", local.root / target, code=1).output


def test_without_readable_definitions_nothing_leaves_unasked(local):
    define_shops(local)
    local.write("datasets/shop/dataset.yml", "tables: [")
    assert "dataset.yml" in local.cli("export", "shop", "-o", local.root / "copy.db", code=2).output
    assert api.export("shop", local.root / "copy.db", workspace=local.root, reveal=True).tables["staff"] == 2


def test_it_replaces_only_an_earlier_export_and_only_when_it_is_whole(local, monkeypatch):
    def refusal(name, *table):
        return local.cli("export", "shop", *table, "-o", local.root / name, code=2).output

    local.write("in/t.csv", "id\n1\n")
    local.define({"type": "file", "path": "in/*"}, t={"columns": {"id": "integer"}})
    assert "Nothing is published yet" in refusal("copy.db")
    local.run()
    local.fill("mine", "id", [(1,)])
    local.write("other.metadata.json", {"title": "Mine"})
    (local.root / "link.db").symlink_to("prod/shop.db")
    for name in ("prod/shop.db", "prod/new.db", "link.db", "staging/shop/runs.db", "datasets"):
        assert "the workspace's own folder" in refusal(name)
    assert "no earlier export" in refusal("source.db") and "not of an earlier export" in refusal("other.db")
    assert "source db of shop reads" in refusal("in/copy.db") and "source db of shop reads" in refusal("in/t.csv", "t")
    assert "own folder" in local.cli("export", "shop", "-o", f"file://{local.root}/prod/shop.db", code=2).output
    assert "source db of shop reads" in refusal("in") and "name a table too" in refusal("all.csv")

    with exported(local) as copy:
        earlier, entries = copy.content, sorted(local.root.iterdir())
    with monkeypatch.context() as patch:

        def fail(*arguments):
            raise sqlite3.OperationalError("database or disk is full")

        patch.setattr(standalone_file, "_create_indexes", fail)
        assert "disk is full" in local.cli("export", "shop", "-o", local.root / "copy.db", code=1).output
    assert ((local.root / "copy.db").read_bytes(), sorted(local.root.iterdir())) == (earlier, entries)
    with closing(sqlite3.connect(local.root / "copy.db")) as analyst:
        analyst.executescript("PRAGMA journal_mode = WAL; DELETE FROM t")
        assert "is in use" in refusal("copy.db")


def test_a_run_meanwhile_changes_nothing_in_it(project, monkeypatch):
    define_shops(project)
    create = standalone_file._create_tables

    def run_first(*arguments):
        project.sql("INSERT INTO stores VALUES (2, 1)")
        project.run()
        create(*arguments)

    monkeypatch.setattr(standalone_file, "_create_tables", run_first)
    with exported(project) as copy:
        assert (len(copy.all("stores")), len(project.rows("stores"))) == (1, 2)


def test_a_view_that_names_a_history_table_itself_gives_nothing_sensitive_away(local):
    local.write("datasets/shop/v.sql", "SELECT email FROM _history_t")
    for email, views in (("a@secret.example", {}), ("b@secret.example", {"v": "v.sql"})):
        local.define(settings={"views": views}, t={"columns": {"id": "integer", "email": SECRET}})
        local.fill("t", "id, email", [(1, email)])
        local.run()
    assert local.query("SELECT * FROM v") == [("a@secret.example",)]
    with exported(local) as copy:
        assert b"secret" not in copy.content


def test_a_version_whose_contract_was_not_kept_lacks_what_was_added_later(local):
    local.fill("t", "id, v", [(1, "a")])
    local.fill("added", "id", [(6,)])
    local.write("datasets/shop/n.sql", "SELECT v FROM {{ ref('t') }}")
    local.define(t={"expects": ["id", "v"], "columns": {"id": "integer"}})
    local.run()
    tables = {"t": {"columns": {"id": "integer", "v": "text"}}, "added": {"columns": {"id": "integer"}}}
    local.define(settings={"views": {"n": "n.sql"}}, **tables)
    local.run()
    local.query("DELETE FROM _state WHERE name LIKE '% 2'")  # As in format 1.
    with exported(local, "--as-of", 1) as copy:
        assert {name: copy.all(name) for name in copy.table_names()} == {"t": [(1,)]}
        assert "The view n is left out" in copy.report["notes"][0]
