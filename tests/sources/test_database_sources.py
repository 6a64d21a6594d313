"""Each engine's tables arrive once, with exact values, and no lock keeps a run waiting."""

import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

from tests.support.harness import counts, found, require
from tests.support.mariadb_server import mariadb_program, throwaway_mariadb

IDS = {"columns": {"id": "integer"}}


@pytest.fixture
def pg(server):
    """A source's URL, and its owner's connection."""
    with server.database() as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA pipeline")
        yield url, connection


@pytest.fixture(scope="module")
def mariadb_server():
    require(mariadb_program(), "MariaDB")
    with throwaway_mariadb() as running:
        yield running


@pytest.fixture
def maria(mariadb_server):
    with mariadb_server.database() as made:
        yield made


def added(project, location, *options):
    return project.json("add", "shop", "--from", location, *options)["tables"]


def test_a_partitioned_table_is_loaded_once(local, pg):
    url, owner = pg
    owner.execute("""
        CREATE TABLE sales (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE sales_a PARTITION OF sales FOR VALUES FROM (0) TO (10);
        CREATE TABLE sales_b PARTITION OF sales FOR VALUES FROM (10) TO (99) PARTITION BY RANGE (id);
        CREATE TABLE sales_b1 PARTITION OF sales_b DEFAULT;
        CREATE TABLE refunds (id int PRIMARY KEY, sale int REFERENCES sales);
        INSERT INTO sales VALUES (1), (11); INSERT INTO refunds VALUES (1, 11)
    """)
    tables = added(local, url)
    assert (sorted(tables), tables["refunds"]["columns"]["sale"]["references"]) == (["refunds", "sales"], "sales.id")
    local.run()
    assert local.rows("sales") == [(1,), (11,)]


def test_inherited_rows_are_loaded_once_with_all_their_columns(local, pg):
    url, owner = pg
    owner.execute("""
        CREATE TABLE logs (id int PRIMARY KEY); CREATE TABLE logs_2026 () INHERITS (logs);
        CREATE TABLE cities (id int PRIMARY KEY);
        CREATE SCHEMA other; CREATE TABLE other.capitals (state text) INHERITS (cities);
        INSERT INTO logs VALUES (1); INSERT INTO logs_2026 VALUES (2);
        INSERT INTO cities VALUES (1); INSERT INTO other.capitals VALUES (2, 'Ohio')
    """)
    tables = added(local, url)
    assert {name: table["rows"] for name, table in tables.items()} == {"logs": 2, "cities": 1, "other_capitals": 1}
    local.run()
    assert [local.rows(name) for name in ("logs", "cities", "other_capitals")] == [[(1,), (2,)], [(1,)], [(2, "Ohio")]]


@pytest.mark.parametrize("cursor", [{}, {"cursor": "at"}])
def test_a_time_that_python_lacks_sets_only_its_row_aside(project, pg, cursor):
    url, owner = pg
    owner.execute("""
        CREATE TABLE t (id int, at timestamptz, naive timestamp, day date, clock time, days date[]);
        INSERT INTO t VALUES (1, '2025-01-01 10:00Z', '2025-01-01 10:00', '2025-01-01', '24:00', '{infinity}')
    """)
    kinds = {"at": "timestamp", "naive": "timestamp", "day": "date", "clock": "text", "days": "json"}
    project.define({"url": url} | cursor, t={"timezone": "UTC", "columns": {"id": "integer"} | kinds})
    project.run()
    owner.execute("""
        INSERT INTO t (id, at, naive, day) VALUES (2, 'infinity', NULL, NULL), (3, '-infinity', NULL, NULL),
            (4, NULL, '12345-01-01', NULL), (5, NULL, NULL, '0044-03-15 BC')
    """)
    assert counts(project.run(), "t") == {"read": 5, "unchanged": 1, "quarantined": 4}
    ten = "2025-01-01T10:00:00Z"
    assert project.rows("t") == [(1, ten, ten, "2025-01-01", "24:00:00", '["infinity"]')]


def test_add_takes_a_table_with_an_infinite_time(local, pg):
    url, owner = pg
    owner.execute("""
        CREATE TABLE t (id int PRIMARY KEY, at timestamptz);
        INSERT INTO t SELECT n, '2025-01-01 10:00Z' FROM generate_series(1, 50) AS n;
        INSERT INTO t VALUES (0, 'infinity')
    """)
    assert added(local, url)["t"]["columns"]["at"]["type"] == "timestamp"
    assert counts(local.run(), "t") == {"read": 51, "inserted": 50, "quarantined": 1}


def test_mariadb_values_arrive_exactly(project, maria):
    url, owner = maria
    values = {
        "id INT PRIMARY KEY": ("1", 1),
        "flag BIT(1)": ("0", 0),
        "bits BIT(12)": ("b'100000000001'", 2049),
        "token BINARY(16)": ("0x41", "\\x41" + "00" * 15),
        "letters VARBINARY(9)": ("'ab'", "\\x6162"),
        "picture LONGBLOB": ("0xFF00", "\\xff00"),
        "lasted TIME": ("'25:00:00'", "25:00:00"),
        "owed TIME(3)": ("'-00:30:00.250'", "-00:30:00.250"),
        "big FLOAT": ("1234567.5", 1234567.5),
        "small FLOAT": ("0.1", 0.1),
        "wide DOUBLE": ("0.30000000000000004", 0.30000000000000004),
        "moment TIMESTAMP(6) NULL": ("'2025-01-01 10:00:00.5'", "2025-01-01T15:00:00.500000Z"),
        "local DATETIME": ("'2025-01-01 10:00:00'", "2025-01-01T10:00:00"),
        "day DATE": ("'2025-01-02'", "2025-01-02"),
        "words VARCHAR(9)": ("'Łódź 🙂'", "Łódź 🙂"),
        "choices SET('a', 'b')": ("'b,a'", "a,b"),
    }
    owner.execute(f"CREATE TABLE t ({', '.join(values)})")
    owner.execute(f"INSERT INTO t VALUES ({', '.join(given for given, _ in values.values())})")
    added(project, url)
    assert found(project.run()) == []
    assert project.rows("t") == [tuple(expected for _, expected in values.values())]


def test_a_mariadb_cursor_misses_no_row_and_a_date_of_zeros_is_set_aside(local, maria):
    url, owner = maria
    owner.execute("CREATE TABLE t (id INT, at TIMESTAMP NULL)")
    owner.execute("INSERT INTO t VALUES (0, '2020-01-01'), (1, '2025-01-01 10:00')")
    local.define({"url": url, "cursor": "at"}, t={"columns": {"id": "integer", "at": "timestamp"}})
    local.run()
    owner.execute("INSERT INTO t VALUES (2, '2025-01-01 09:59'), (3, '0000-00-00')")
    assert counts(local.run(), "t") == {"read": 3, "inserted": 1, "unchanged": 1, "quarantined": 1}


def test_a_mariadb_that_cuts_answers_short_still_gives_every_row(local, maria):
    url, owner = maria
    owner.execute("CREATE TABLE t SELECT CAST(seq AS INT) AS id FROM seq_1_to_500")
    local.define({"url": url, "cursor": "id"}, t=IDS)
    owner.execute("SET GLOBAL sql_select_limit = 100")
    try:
        assert counts(local.run(), "t")["inserted"] == 500
        assert counts(local.run("unchanged"), "t")["read"] == 100
    finally:
        owner.execute("SET GLOBAL sql_select_limit = DEFAULT")


@pytest.mark.parametrize("location", ["shop.duckdb", "duckdb:///shop.duckdb"])
def test_duckdb_is_read_exactly_and_left_as_it_was(project, location):
    path = project.root / "shop.duckdb"
    with duckdb.connect(path) as owner:
        owner.execute("""
            CREATE TABLE t (
                id INT PRIMARY KEY, f FLOAT, d DECIMAL(9, 2), "at" TIMESTAMPTZ, b BLOB, i INTERVAL, l TEXT[]
            );
            INSERT INTO t VALUES (1, 1.1, 2.5, '2025-01-01 10:00:00+01', 'ab', INTERVAL 1 MONTH, ['a, b']);
            INSERT INTO t (id, "at") VALUES (2, 'infinity');
            CREATE TABLE u (n INT PRIMARY KEY, parent INT REFERENCES t (id)); INSERT INTO u VALUES (7, 1)
        """)
    before = path.read_bytes()
    tables = added(project, location)
    assert (tables["u"]["key"], tables["u"]["columns"]["parent"]["references"]) == (["n"], "t.id")
    assert counts(project.run(), "t") == {"read": 2, "inserted": 1, "quarantined": 1}
    assert project.rows("t") == [(1, 1.1, "2.5", "2025-01-01T09:00:00Z", "\\x6162", "1 month", '["a, b"]')]
    assert path.read_bytes() == before


def test_duckdb_follows_a_cursor_and_a_missing_file_is_not_made(local):
    local.define({"url": "duckdb:///shop.duckdb", "cursor": "id"}, t=IDS)
    assert "shop.duckdb does not exist" in local.run("error").findings[0].message
    for statement, read in [("CREATE TABLE t AS FROM range(500) r(id)", 500), ("INSERT INTO t VALUES (500)", 101)]:
        with duckdb.connect(local.root / "shop.duckdb") as owner:
            owner.execute(statement)
        assert counts(local.run(), "t")["read"] == read


class SqlServerStandIn(SQLiteDialect_pysqlite):
    """SQLite under SQL Server's name, with its catalogue of databases. It notes the session's settings."""

    supports_statement_cache = True
    snapshot_state, told = 0, []

    def connect(self, *arguments, **options):
        connection = super().connect(*arguments, **options)
        connection.create_function("DB_NAME", 0, lambda: "shop")
        connection.executescript(
            "ATTACH ':memory:' AS sys;"
            f"CREATE TABLE sys.databases AS SELECT 'shop' AS name, {self.snapshot_state} AS snapshot_isolation_state"
        )
        return connection

    def get_isolation_level_values(self, connection):
        return ["SNAPSHOT", "READ COMMITTED", "SERIALIZABLE"]

    def set_isolation_level(self, connection, level):
        self.told.append(level)

    def do_execute(self, cursor, statement, *rest):
        self.told.append(statement) if statement.startswith("SET ") else super().do_execute(cursor, statement, *rest)


@pytest.mark.parametrize(
    ("state", "setting", "level"),
    [(1, {}, "SNAPSHOT"), (0, {}, None), (0, {"isolation": "READ COMMITTED"}, "READ COMMITTED")],
)
def test_sql_server_is_read_on_a_snapshot_or_says_why_not(local, monkeypatch, state, setting, level):
    monkeypatch.setitem(registry.impls, "mssql.standin", lambda: SqlServerStandIn)
    monkeypatch.setattr(SqlServerStandIn, "snapshot_state", state)
    monkeypatch.setattr(SqlServerStandIn, "told", [])
    monkeypatch.setattr(SqlServerStandIn, "create_connect_args", lambda self, url: ([str(local.source)], {}))
    local.fill("t", "id", [(1,)])
    local.define({"url": "mssql+standin://"} | setting, t=IDS)
    if level:
        local.run()
        assert SqlServerStandIn.told[:2] == [level, "SET LOCK_TIMEOUT 30000"]
    else:
        assert "ALLOW_SNAPSHOT_ISOLATION" in local.run("error").findings[0].message


def test_a_sqlite_column_without_a_name_is_read(project):
    project.sql("""CREATE TABLE t ("" TEXT, id INTEGER PRIMARY KEY); INSERT INTO t VALUES ('a', 1)""")
    added(project, "source.db")
    project.run()
    assert project.rows("t") == [("a", 1)]


def gives_up_on_the_lock(project, source):
    project.define(source | {"timeout": "0.05s"}, t=IDS, u=IDS)
    messages = [finding.message for finding in project.run("error").findings]
    assert messages and all("kept it locked for longer than its timeout" in message for message in messages)


def test_a_locked_sqlite_source_ends_the_run(local):
    local.sql("CREATE TABLE t (id); CREATE TABLE u (id)")
    with closing(sqlite3.connect(local.source)) as owner:
        owner.execute("BEGIN EXCLUSIVE")
        gives_up_on_the_lock(local, {"cursor": "id"})


def test_a_locked_postgres_table_ends_the_run(local, pg):
    url, owner = pg
    owner.execute("CREATE TABLE t (id int); CREATE TABLE u (id int); INSERT INTO t VALUES (1); INSERT INTO u TABLE t")
    with owner.transaction():
        owner.execute("LOCK TABLE t")
        gives_up_on_the_lock(local, {"url": url})
    local.run()


def test_a_locked_mariadb_table_ends_the_run(local, maria):
    url, owner = maria
    for statement in ("CREATE TABLE t SELECT 1 AS id", "CREATE TABLE u SELECT 1 AS id", "LOCK TABLE t WRITE"):
        owner.execute(statement)
    gives_up_on_the_lock(local, {"url": url})
    owner.execute("UNLOCK TABLES")
    local.run()


def test_a_long_read_reports_progress_as_it_fetches(local):
    local.configure(chunk_rows=10)
    local.fill("t", "id", [(n,) for n in range(25)])
    local.define(t=IDS)
    local.run(progress=(told := []).append)
    assert [text for text in told if "fetched" in text] == [f"db: {n} rows of t fetched" for n in (10, 20, 25)]
