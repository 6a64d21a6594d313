"""What only Postgres has: native types, roles, locks, and a password."""

import shutil

import psycopg
import pytest

from pipeline.store.copied_rows import copied_rows
from pipeline.store.sql_text import found_first
from tests.conftest import PEOPLE
from tests.support.harness import Project, real_data
from tests.support.postgres_server import PASSWORD, free_port


@pytest.fixture
def database(postgres):
    return postgres


def as_analyst(project):
    return psycopg.connect(project.database.replace("pipeline:", "analyst:"), autocommit=True)


def with_view(project, sql, **settings):
    project.define(settings={"views": {"v": "v.sql"}}, people=PEOPLE | settings)
    project.write("datasets/shop/v.sql", sql + " FROM {{ ref('people') }} AS p")


def test_tables_have_native_types_keys_indexes_and_comments(project):
    kinds = ["text", "integer", "float", "decimal", "boolean", "date", "timestamp", "json"]
    columns = {
        "id": {"type": "integer", "description": "It's the key."},
        "parent": {"type": "integer", "references": "t.id"},
    }
    project.define(t={"description": "Things.", "columns": columns | {f"a_{kind}": kind for kind in kinds}})
    values = (
        1,
        1,
        "x",
        1,
        0.5,
        "1234567890123456789012.345",
        "yes",
        "2025-01-02",
        "2025-01-02T03:04:05.678Z",
        '{"a": [1]}',
    )
    project.fill("t", "id, parent, " + ", ".join(f"a_{kind}" for kind in kinds), [values])
    project.run()
    types = project.query("SELECT " + ", ".join(f"pg_typeof(a_{kind})::text" for kind in kinds) + " FROM t")
    assert types == [
        ("text", "bigint", "double precision", "numeric", "boolean", "date", "timestamp with time zone", "jsonb")
    ]
    assert project.rows("t")[0][5:] == (values[5], True, "2025-01-02", "2025-01-02T03:04:05.678000Z", '{"a":[1]}')
    indexes = project.query("SELECT indexdef FROM pg_indexes WHERE tablename = 't' ORDER BY indexname")
    assert [("UNIQUE" in index, index.split()[-1]) for (index,) in indexes] == [(False, "(parent)"), (True, "(id)")]
    assert project.query("SELECT obj_description('t'::regclass), col_description('t'::regclass, 1)") == [
        ("Things.", "It's the key.")
    ]


def test_readers_may_read_production_and_nothing_else(people):
    people.configure(readers="analyst")
    people.run()
    with as_analyst(people) as analyst:
        assert analyst.execute("SELECT count(*) FROM shop.people").fetchone() == (100,)
        for forbidden in ("SELECT * FROM shop_staging.runs", "DELETE FROM shop.people"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                analyst.execute(forbidden)
        people.configure()
        people.run()
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            analyst.execute("SELECT * FROM shop.people")


def test_an_open_transaction_holds_up_only_a_changed_definition_and_not_for_long(people):
    with_view(people, "SELECT id")
    people.run()
    with people.connect() as analyst, analyst.transaction():
        analyst.execute("SELECT * FROM v")
        people.sql("DELETE FROM people WHERE id = 1")
        people.run()
        with_view(people, "SELECT id, name")
        assert "holds a lock" in people.run("error").findings[0].message
    assert people.promote().version == 4


def test_a_view_whose_columns_change_keeps_its_grants_but_never_takes_an_analysts_view_with_it(people):
    with_view(people, "SELECT id, name")
    people.run()
    people.query(
        "GRANT USAGE ON SCHEMA shop TO analyst; GRANT SELECT ON v TO analyst; CREATE VIEW mine AS SELECT name FROM v"
    )
    with_view(people, "SELECT id")
    assert "view shop.mine" in people.run("blocked").findings[0].message
    assert people.value("SELECT count(name) FROM mine") == 100
    people.query("DROP VIEW mine")
    people.run()
    with as_analyst(people) as analyst:
        assert analyst.execute("SELECT * FROM shop.v ORDER BY id").fetchone() == (1,)


def test_one_machine_can_stage_and_another_promote(people, tmp_path):
    other = Project(tmp_path / "other machine", people.database)
    shutil.copytree(people.root / "datasets/shop", other.root / "datasets/shop")
    people.sql("DELETE FROM people WHERE id = 1")
    people.stage()
    assert other.promote().version == 2
    people.run("unchanged")
    assert other.changelog == people.changelog and "version 1" in other.changelog


def test_the_environment_overrides_the_workspace(local, postgres, monkeypatch):
    monkeypatch.setenv("LOCKGATE_DATABASE", postgres)
    local.define(people=PEOPLE)
    local.fill("people", "id, name", [(1, "a")])
    local.run()
    local.database = postgres
    assert local.value("SELECT name FROM people") == "a" and not list((local.root / "prod").iterdir())


@pytest.mark.parametrize("role", ["store", "source"])
@pytest.mark.parametrize(
    "password", ["wrong-Hunter2", "at@Hunter2", "bad%zzHunter2", "sp ace/Hunter2#x", "refused-Hunter2"]
)
def test_no_password_reaches_any_output(project, role, password):
    url = project.database.replace(PASSWORD, password)
    if password.startswith("refused"):
        url = f"postgresql://pipeline@127.0.0.1:{free_port()}/x?password={password}"
    project.define({"url": url} if role == "source" else {}, people=PEOPLE)
    project.configure(**({"database": url} if role == "store" else {}))
    results = [project.cli(command, "--json", code=None) for command in ("run", "status", "log")]
    assert results[0].exit_code in (1, 2)
    logs = project.log + project.read("logs/tracebacks.log") + project.changelog
    for text in (logs, *(result.output for result in results)):
        assert "Hunter2" not in text and PASSWORD not in text


def test_a_postgres_source_is_read_exactly_read_only_and_through_a_server_side_cursor(local, postgres):
    with psycopg.connect(postgres, autocommit=True) as source:
        source.execute("""
            CREATE SCHEMA crm;
            CREATE VIEW crm.t AS SELECT 1 AS id, 12345678901234567890.5 AS n,
                '{"a": 0.12345678901234567891}'::jsonb AS j,
                '2025-10-26 02:30+02'::timestamptz AS at, 0.1::float8 + 0.2 AS f, '\\x00ff'::bytea AS b,
                current_setting('transaction_read_only') AS read_only,
                (SELECT count(*) FROM pg_cursors WHERE name <> '') AS cursors
        """)
    columns = {
        "id": "integer",
        "n": "text",
        "j": "json",
        "at": "timestamp",
        "f": "float",
        "b": "text",
        "read_only": "text",
        "cursors": "integer",
    }
    local.define({"url": postgres}, t={"from": "db.crm.t", "columns": columns})
    local.run()
    assert local.rows("t") == [
        (
            1,
            "12345678901234567890.5",
            '{"a":0.12345678901234567891}',
            "2025-10-26T00:30:00Z",
            0.1 + 0.2,
            "\\x00ff",
            "on",
            1,
        )
    ]


def test_the_real_subscribers_are_the_same_as_on_sqlite_and_an_analysts_view_survives(tmp_path, postgres):
    both = [Project(tmp_path / name, url, ["subscribers"]) for name, url in (("a", "sqlite"), ("b", postgres))]
    for file, expected in (("cademycode.db", 4744), ("cademycode_updated.db", 5720)):
        seen = []
        for project in both:
            project.copy_in(real_data(f"subscribers/{file}"), "datasets/subscribers/sample.db")
            project.run(now="2025-01-01T00:00Z")
            with project.connect() as connection:
                if project is both[1]:
                    connection.execute("SET DateStyle = ISO; SET extra_float_digits = 1")
                views = [
                    connection.execute(f"SELECT * FROM {view} ORDER BY uuid").fetchall()
                    for view in ("subscribers", "incomplete_subscribers")
                ]
            seen.append(
                (project.contents(), project.changelog, [[list(map(str, row)) for row in view] for view in views])
            )
        assert seen[0] == seen[1]
        if expected == 4744:
            both[1].query(
                "CREATE VIEW mine AS SELECT uuid FROM subscribers; GRANT USAGE ON SCHEMA subscribers TO analyst;"
                " GRANT SELECT ON mine TO analyst"
            )
        with as_analyst(both[1]) as analyst:
            assert analyst.execute("SELECT count(*) FROM subscribers.mine").fetchone() == (expected,)


def test_an_insert_that_searches_its_own_table_finds_every_row_before_it_writes_one(server):
    with server.database() as url, psycopg.connect(url, autocommit=True) as owner:
        owner.execute("CREATE SCHEMA AUTHORIZATION CURRENT_USER; CREATE TABLE t (n int); ANALYZE t")
        query = "SELECT n FROM generate_series(1, 2000) AS n WHERE pg_relation_size('t') = 0 AND n > 0"
        assert owner.execute(f"INSERT INTO t {found_first(query)}").rowcount == 2000
        owner.execute("TRUNCATE t")
        assert owner.execute(f"INSERT INTO t {query}").rowcount == 1


@pytest.mark.parametrize("pause", [0, 0.05])
def test_copied_rows_all_arrive_and_an_error_never_passes_for_their_end(server, pause):
    def copied(last):
        ending = f"SELECT CAST(1 / {last} AS text) FROM pg_sleep({pause}) AS p"
        late = f"SELECT repeat('x', n % 9) FROM generate_series(1, 20000) AS n UNION ALL {ending}"
        with connection.cursor().copy(f"COPY ({late}) TO STDOUT") as copy:
            return b"".join(copied_rows(copy))

    with server.database() as url, psycopg.connect(url, autocommit=True) as connection:
        with pytest.raises(psycopg.errors.DivisionByZero):
            copied("length(CAST(p AS text))")
        assert copied("1") == b"".join(b"x" * (n % 9) + b"\n" for n in range(1, 20001)) + b"1\n"
