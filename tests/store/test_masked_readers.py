"""The masked readers see everything but sensitive values. Each of those has MARK in it, which is sought everywhere."""

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from pipeline.errors import Invalid
from tests.support.exports import exported
from tests.support.harness import Project

MARK = "zq7"
SENSITIVE = {"type": "text", "sensitive": True}
COLUMNS = {"id": "integer", "email": SENSITIVE, "town": "text", "age": "integer"}
LENIENT = dict.fromkeys(("deletion_limit", "contract_change", "quarantine_limit", "after_rollback"), "off")
PEOPLE = "{{ ref('people') }}"
READABLE = """
SELECT CAST(c.oid AS regclass) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname LIKE 'shop%' AND relkind IN ('r', 'v') AND has_any_column_privilege(c.oid, 'SELECT')
"""


@pytest.fixture
def shop(tmp_path, postgres):
    project = Project(tmp_path / "work space", postgres)
    project.configure(masked_readers="analyst")
    fill(project)
    with psycopg.connect(postgres.replace("pipeline:", "analyst:"), autocommit=True) as project.analyst:
        project.analyst.execute("SET search_path = shop_masked")
        project.ask = lambda sql: project.analyst.execute(sql).fetchall()
        yield project


def fill(project, town="Ulm"):
    rows = [(1, f"a@{MARK}", town, 30), (2, f"b@{MARK}", "Jena", 40), (3, f"c@{MARK}", town, "old")]
    project.fill("people", "id, email, town, age", rows)


def define(project, columns=COLUMNS, views=(), people=(), source=None, **tables):
    for name, sql in dict(views).items():
        project.write(f"datasets/shop/{name}.sql", sql)
    settings = {"checks": LENIENT, "views": {name: f"{name}.sql" for name in views}}
    project.define(source, settings, people={"expects": list(COLUMNS), "columns": columns} | dict(people), **tables)


def leaks(project):
    project.query("ANALYZE")
    tables = [table for (table,) in project.ask(READABLE)]
    assert len(tables) > 10
    return sorted(
        table for table in (*tables, "pg_stats") if MARK in str(project.ask(f"SELECT t::text FROM {table} t"))
    )


def test_tables_history_quarantine_and_corrections_show_all_but_sensitive_values(shop):
    shop.write(
        "datasets/shop/clean.py",
        """
        def people(frame):
            frame["login"] = frame["email"].str[:5]
            return frame
        """,
    )
    shop.write("datasets/shop/m.sql", f"SELECT id, upper(email) AS loud, town FROM {PEOPLE}")
    model = {"model": "m.sql", "columns": {"id": "integer", "loud": "text", "town": "text"}}
    define(shop, COLUMNS | {"login": "text"}, people={"clean": "clean.people"}, shouted=model)
    shop.run()
    fill(shop, "Bonn")
    shop.run()
    assert shop.ask("SELECT * FROM people ORDER BY id")[0] == (1, None, "Bonn", 30, None, 2)
    assert shop.ask("SELECT id, loud, town, _version, _until FROM _history_shouted") == [(1, None, "Ulm", 1, 2)]
    cause = {"check": "cast", "column": "age", "problem": "is not a whole number", "value": "old"}
    assert shop.ask("SELECT reasons, causes, cleaned, record FROM _quarantine") == [
        ("age is not a whole number", [cause], {"id": 3, "town": "Bonn", "age": None}, None)
    ]
    shop.cli("correct", "shop", "people", 3, "--set", "age=7", "--set", f"email=d@{MARK}", "--note", f"Said {MARK}.")
    assert shop.ask("SELECT column_name, new_value FROM _corrections ORDER BY 1") == [("age", None), ("email", None)]
    assert shop.ask("SELECT fate FROM _corrected_rows") == [("published",)]
    assert leaks(shop) == []
    with pytest.raises(InsufficientPrivilege):
        shop.ask("SELECT id FROM shop.people")


def test_a_value_that_slipped_into_another_column_of_a_file_stays_hidden(shop):
    lines = [f"1,a@{MARK},Ulm,30", f"2,b,{MARK},{MARK}", f"3,c,d,{MARK},40", f"{MARK},e,Ulm,1", f"5,f,{MARK},999"]
    shop.write(f"in/{MARK}.csv", "\n".join(["id,email,town,age", *lines, ""]))
    views = {"aside": "SELECT * FROM {{ quarantined('people') }}", "above": "SELECT * FROM {{ ref('aside') }}"}
    define(shop, COLUMNS | {"age": {"type": "integer", "max": 150}}, views, source={"type": "file", "path": "in/*.csv"})
    shop.run()
    assert shop.ask("SELECT place, cleaned FROM _quarantine ORDER BY place") == [
        ("line 3", {"id": 2}),
        ("line 4", None),
        ("line 5", None),
        ("line 6", {"id": 5, "age": 999}),
    ]
    assert leaks(shop) == []


# Each with the columns that are shown, or None if it is withheld.
VIEWS = {
    "plain": (f"SELECT * FROM {PEOPLE}", ["id", "town", "age", "_version"]),
    "renamed": (f"WITH w (a, town) AS (SELECT id, lower(email) FROM {PEOPLE}) SELECT * FROM w ORDER BY a", ["a"]),
    "nested": ("SELECT town AS t, a FROM {{ ref('renamed') }}", ["a"]),
    "totals": (f"SELECT town, count(*) AS n, max(email) AS m FROM {PEOPLE} WHERE age > 1 GROUP BY 1", ["town", "n"]),
    "stacked": (f"SELECT id, town FROM {PEOPLE} UNION ALL SELECT id, email FROM {PEOPLE}", ["id"]),
    "whole": (f"SELECT id, to_jsonb(p) AS j, (SELECT min(email) FROM {PEOPLE}) AS m FROM {PEOPLE} AS p", ["id"]),
    "ranked": (f"SELECT id, rank() OVER (ORDER BY email) AS r FROM {PEOPLE}", ["id"]),
    "zoned": ("SELECT email, {{ cast('current_date', 'timestamp') }} AS at FROM " + PEOPLE, ["at"]),
    "dated": ("SELECT id, email, valid_from FROM {{ history('people') }}", ["id", "valid_from"]),
    "noted": ("SELECT version, note FROM {{ ref('_versions') }}", ["version"]),
    "aside": ("SELECT email, town, _reasons FROM {{ quarantined('people') }} WHERE id > 1", ["town", "_reasons"]),
    "unnamed": ("SELECT id FROM {{ quarantined('people') }} WHERE email IS NULL", None),
    "counted": ("WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 3) SELECT n FROM c", ["n"]),
    "exists": (f"SELECT id FROM {PEOPLE} p WHERE EXISTS (SELECT * FROM {PEOPLE} q WHERE q.id > p.id)", ["id"]),
    "filtered": (f"SELECT id FROM {PEOPLE} WHERE email LIKE 'a%'", None),
    "on_filtered": ("SELECT count(*) AS n FROM {{ ref('filtered') }}", None),
    "sorted": (f"SELECT id, email AS e FROM {PEOPLE} ORDER BY e", None),
    "joined": (f"SELECT p.id FROM {PEOPLE} p JOIN {PEOPLE} q USING (email)", None),
    "among": (f"SELECT id FROM {PEOPLE} WHERE (id, town) IN (SELECT id, email FROM {PEOPLE})", None),
    "common": (f"SELECT town FROM {PEOPLE} INTERSECT SELECT email FROM {PEOPLE}", None),
    "split": (f"SELECT part FROM {PEOPLE} p, unnest(string_to_array(p.email, '@')) AS part", None),
    "beside": (f"SELECT x.e FROM {PEOPLE} p, LATERAL (SELECT p.email AS e) x", None),
    "listed": (f"SELECT x.e FROM {PEOPLE} p, LATERAL (VALUES (p.email)) x (e)", None),
    "swapped": (
        f"WITH RECURSIVE c (n, a, b) AS (SELECT 1, town, email FROM {PEOPLE}"
        " UNION ALL SELECT n + 1, b, a FROM c WHERE n < 2) SELECT a FROM c",
        None,
    ),
    "others": ("SELECT secret FROM shop.theirs", None),
}


def test_a_view_shows_what_no_sensitive_value_has_a_part_in(shop):
    shop.query(f"CREATE SCHEMA shop; CREATE TABLE theirs AS SELECT '{MARK}' AS secret")
    define(shop, views={name: sql for name, (sql, _) in VIEWS.items()})
    shop.run()

    def shown(view):
        try:
            row = shop.ask(f'SELECT to_json(v) FROM "{view}" v')[0][0]
        except InsufficientPrivilege:
            return None
        return [column for column, value in row.items() if value is not None]

    assert {name: shown(name) for name in VIEWS} == {name: columns for name, (_, columns) in VIEWS.items()}
    assert leaks(shop) == []
    with exported(shop) as copy:
        left_out = [name for name in VIEWS if f"The view {name} is left out" in str(copy.report["notes"])]
        assert left_out == [name for name, (_, columns) in VIEWS.items() if not columns]
        assert MARK.encode() not in copy.content


def test_a_views_column_that_is_said_to_be_safe_is_shown_here_and_in_an_export(shop):
    views = {
        "all_of": f"SELECT * FROM {PEOPLE}",
        "initials": "SELECT id, email, substr(email, 1, 1) AS initial FROM {{ ref('all_of') }}",
        "picked": "SELECT id, initial FROM {{ ref('initials') }} WHERE initial = 'b'",
        "sizes": f"SELECT length(email) AS size, count(*) AS n FROM {PEOPLE} GROUP BY length(email) ORDER BY 1",
    }
    settings = {name: {"sql": f"{name}.sql"} for name in views}
    for name, column in (("initials", "initial"), ("sizes", "size")):
        settings[name]["columns"] = {column: {"sensitive": False}}
    define(shop, views=views)
    shop.define(settings={"views": settings, "checks": LENIENT}, people={"columns": COLUMNS})
    shop.run()
    with exported(shop) as copy:
        assert copy.all("picked") == shop.ask("SELECT * FROM picked") == [(2, "b")]
        assert copy.all("sizes") == shop.ask("SELECT * FROM sizes") == [(5, 2)]
        assert MARK.encode() not in copy.content and leaks(shop) == []
    assert shop.query("SELECT 1 FROM _dictionary WHERE sensitive AND column_name <> 'email'") == []
    shop.write("datasets/shop/all_of.sql", "SELECT * FROM {{ quarantined('people') }}")
    assert "cannot call a column safe" in shop.cli("run", code=2).output


def test_a_model_that_picks_its_rows_by_a_sensitive_column_is_hidden_here_and_in_an_export(shop):
    queries = {
        "picked": f"SELECT id, town FROM {PEOPLE} WHERE email LIKE 'a%'",
        "again": f"SELECT id, (SELECT max(town) FROM {{{{ ref('picked') }}}}) AS town FROM {PEOPLE}",
        "adults": f"SELECT id, town FROM {PEOPLE} WHERE age > 35",
        "sizes": f"SELECT length(email) AS id, min(town) AS town FROM {PEOPLE} GROUP BY length(email)",
    }
    models = {name: {"model": f"{name}.sql", "columns": {"id": "integer", "town": "text"}} for name in queries}
    models["sizes"]["columns"]["id"] = {"type": "integer", "sensitive": False}

    def shown():
        masked = {name: shop.ask(f"SELECT id, town FROM {name} ORDER BY 1") for name in queries}
        with exported(shop) as copy:
            return masked, copy.report["left_out"]

    for name, sql in queries.items():
        shop.write(f"datasets/shop/{name}.sql", sql)
    define(shop, **models)
    shop.run()
    masked = {
        "picked": [(None, None)],
        "again": [(1, None), (2, None)],
        "adults": [(2, "Jena")],
        "sizes": [(5, "Jena")],
    }
    left_out = {"people": ["email"], "picked": ["id", "town"], "again": ["town"]}
    assert shown() == (masked, left_out)
    shop.write("datasets/shop/adults.sql", f"SELECT id, town FROM {PEOPLE} WHERE email > 'b'")
    shop.run()
    assert shown() == (masked | {"adults": [(None, None)]}, left_out | {"adults": ["id", "town"]})


def test_a_model_cannot_pass_on_what_a_reference_or_quarantine_tells(shop):
    columns = {"id": "integer", "town": "text"}
    queries = {
        "picked": f"SELECT id, town FROM {PEOPLE} WHERE email LIKE 'a%'",
        "child": f"SELECT id, town FROM {PEOPLE} WHERE id = 1",
        "copied": "SELECT id, town FROM {{ ref('child') }}",
        "aside": "SELECT id, town FROM {{ quarantined('people') }}",
    }
    models = {name: {"model": f"{name}.sql", "columns": columns} for name in queries}
    models["child"]["columns"] = columns | {"id": {"type": "integer", "references": "picked.id"}}
    for name, sql in queries.items():
        shop.write(f"datasets/shop/{name}.sql", sql)
    define(shop, **models)
    shop.run()
    assert [shop.ask(f"SELECT id, town FROM {name}") for name in ("child", "copied")] == [[(None, "Ulm")]] * 2
    assert shop.ask("SELECT id, town FROM aside") == [(3, None)]

    # Until this is published, production has the rows that the address picked.
    shop.write("datasets/shop/picked.sql", f"SELECT id, town FROM {PEOPLE}")
    models["picked"]["columns"] = columns | {"id": {"type": "integer", "sensitive": False}}
    define(shop, **models)
    with exported(shop) as copy:
        left_out = {"people": ["email"], "picked": ["id", "town"], "child": ["id"], "copied": ["id"], "aside": ["town"]}
        assert copy.report["left_out"] == left_out


def test_a_late_mark_covers_what_an_earlier_sql_of_a_model_made(shop):
    models = {name: {"model": f"{name}.sql", "columns": {"id": "integer", "label": "text"}} for name in ("m", "same")}
    shop.write("datasets/shop/same.sql", f"SELECT id, town AS label FROM {PEOPLE}")
    for column in ("email", "town"):
        shop.write("datasets/shop/m.sql", f"SELECT id, {column} AS label FROM {PEOPLE}")
        define(shop, COLUMNS | {"email": "text"}, **models)
        shop.run()
    fill(shop, "Bonn")
    define(shop, **models)
    shop.run()
    assert leaks(shop) == [] and shop.ask("SELECT label FROM m ORDER BY id") == [("Bonn",), ("Jena",)]
    assert shop.ask("SELECT label FROM _history_same") == [("Ulm",)]
    shop.cli("rollback", "shop", "--to", 1)
    assert MARK in str(shop.rows("m")) and leaks(shop) == []
    shop.run()
    assert leaks(shop) == [] and shop.ask("SELECT label FROM m ORDER BY id") == [("Bonn",), ("Jena",)]


@pytest.mark.parametrize("name", ["email", "renamed"])
def test_a_late_mark_covers_where_the_rows_of_an_earlier_sql_live_on(shop, name, tmp_path):
    queries = {
        "m": "SELECT COLUMN AS label FROM " + PEOPLE,
        "reader": "SELECT label FROM {{ ref('m') }}",
        "dated": "SELECT DISTINCT label FROM {{ history('m') }} AS h",
        "lookup": "SELECT label FROM {{ ref('m') }}",
        "of_lookup": "SELECT label FROM {{ ref('lookup') }}",
        "towns": "SELECT town AS label FROM " + PEOPLE,
    }
    models = {model: {"model": f"{model}.sql", "key": ["label"], "columns": {"label": "text"}} for model in queries}
    models["lookup"]["write"] = models["towns"]["write"] = "merge"
    others = {column: kind for column, kind in COLUMNS.items() if column != "email"}
    marked = others | {name: SENSITIVE | {"from": "email"}}
    for column, columns in (
        ("email", others | {"email": "text"}),
        ("town", others | {"email": "text"}),
        ("town", marked),
    ):
        for model, sql in queries.items():
            shop.write(f"datasets/shop/{model}.sql", sql.replace("COLUMN", column))
        define(shop, columns, **models)
        shop.run()
    assert leaks(shop) == []
    shop.cli("export", "shop", "-o", tmp_path / "all.db")
    assert MARK.encode() not in (tmp_path / "all.db").read_bytes()
    models["lookup"]["write"] = "mirror"
    fill(shop, "Bonn")
    define(shop, marked, **models)
    shop.run()
    assert leaks(shop) == []
    for model in ("reader", "lookup", "of_lookup", "towns"):
        assert ("Bonn",) in shop.ask(f"SELECT label FROM {model}")
    shop.cli("rollback", "shop", "--to", 3)
    assert leaks(shop) == []


def test_a_late_mark_covers_the_past_whatever_becomes_of_the_column(shop):
    define(shop, COLUMNS | {"email": "text"}, views={"v": f"SELECT id FROM {PEOPLE}"})
    shop.run()
    fill(shop, "Bonn")
    shop.run()
    shop.analyst.execute("CREATE SCHEMA shop_mine; CREATE VIEW shop_mine.mails AS SELECT id, email FROM people")
    assert leaks(shop) == ["_history__quarantine", "_history_people", "_quarantine", "people", "shop_mine.mails"]
    define(shop)
    shop.run()
    assert leaks(shop) == []
    renamed = {"id": "integer", "mail": SENSITIVE | {"from": "email"}, "town": "text", "age": "text"}
    define(shop, renamed)
    assert "view shop_mine.mails" in shop.run("blocked").findings[-1].message
    shop.analyst.execute("DROP VIEW shop_mine.mails")
    shop.run()
    assert (1, None, "Ulm", 30, 1, 2) in shop.ask("SELECT * FROM _before_4_people") and leaks(shop) == []
    shop.cli("rollback", "shop", "--to", 1)
    assert leaks(shop) == []


def test_a_column_that_is_renamed_as_it_is_marked_is_masked_under_its_old_name(shop):
    define(shop, COLUMNS | {"email": "text"})
    shop.run()
    define(
        shop, {"id": "integer", "mail": SENSITIVE | {"from": "email"}}, {"v": "SELECT * FROM {{ history('people') }}"}
    )
    shop.run()
    assert shop.ask("SELECT id, mail FROM v WHERE valid_to IS NOT NULL ORDER BY id") == [(1, None), (2, None)]
    assert leaks(shop) == []


def test_a_mark_that_goes_uncovers_only_what_is_said_to_be_safe(shop):
    def publish(email):
        define(shop, COLUMNS | {"email": email})
        shop.run()
        assert leaks(shop) == []
        return shop.ask("SELECT email FROM people WHERE id = 2")[0][0]

    assert publish(SENSITIVE) is None
    assert publish({"type": "text", "from": "town"}) is None
    assert publish({"type": "text", "from": "town", "sensitive": False}) == "Jena"
    shop.cli("rollback", "shop", "--to", 1)
    assert leaks(shop) == []
    assert publish({"type": "text", "from": "town", "sensitive": False}) == "Jena"


def test_the_masks_come_back_with_a_backup(shop, tmp_path):
    define(shop, views={"v": f"SELECT * FROM {PEOPLE}", "w": "SELECT * FROM {{ ref('v') }}"})
    shop.run()
    shop.cli("copy", "shop", "--to", tmp_path / "backup")
    shop.query("ALTER SCHEMA shop RENAME TO shop_old; ALTER SCHEMA shop_staging RENAME TO shop_old_staging")
    shop.cli("copy", "shop", "--from", tmp_path / "backup")
    shop.query("DROP SCHEMA shop_old CASCADE")
    shop.run("unchanged")
    assert shop.ask("SELECT email, town FROM w WHERE id = 1") == [(None, "Ulm")] and leaks(shop) == []


def test_a_role_has_just_the_rights_of_the_setting_that_names_it(shop):
    define(shop)
    shop.configure(readers="analyst")
    shop.run()
    shop.configure(masked_readers="analyst")
    assert "masked_readers" not in shop.cli("doctor", code=None).output
    shop.run()
    assert leaks(shop) == []
    shop.analyst.execute("CREATE SCHEMA mine; CREATE VIEW mine.v AS SELECT id FROM people")
    shop.configure()
    shop.run()
    assert shop.ask(READABLE) == []
    with pytest.raises(InsufficientPrivilege):
        shop.ask("SELECT * FROM mine.v")
    define(shop, {"id": "integer"})
    shop.run()


def test_a_role_that_could_get_round_the_masks_is_refused(shop, server):
    define(shop)
    shop.configure(readers="analyst", masked_readers="analyst")
    with pytest.raises(Invalid, match="also under readers"):
        shop.run()
    server.admin("CREATE ROLE heir NOINHERIT IN ROLE analyst")
    shop.configure(readers="analyst", masked_readers="heir")
    assert "has the rights of analyst" in shop.run("error").findings[-1].message
    assert "has the rights of analyst" in " ".join(shop.cli("run", "--dry-run", code=None).output.split())
    shop.configure(masked_readers="analyst")
    shop.run()
    shop.query("GRANT SELECT (email) ON people TO PUBLIC")
    assert "may read shop.people" in " ".join(shop.cli("doctor", code=None).output.split())
    server.admin("DROP ROLE heir")


def test_sqlite_says_that_it_cannot_mask(local):
    define(local)
    fill(local)
    local.configure(masked_readers="analyst")
    assert "SQLite has no roles" in local.run("error").findings[0].message
    assert "SQLite has no roles" in " ".join(local.cli("doctor", code=None).output.split())
