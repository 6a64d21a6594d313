"""Lockgate alters, drops and grants only what it made, and takes no name from anyone."""

import psycopg
import pytest

from pipeline import store
from pipeline.store.ownership import INVENTORY, split_name
from tests.conftest import PEOPLE
from tests.support.harness import Project, found


@pytest.fixture
def shared(project):
    """A database that others used before Lockgate came."""
    project.define(people=PEOPLE)
    project.fill("people", "id, name", [(1, "a"), (2, "b")])
    if project.database != "sqlite":
        project.query("CREATE SCHEMA shop; CREATE SCHEMA shop_staging")
    return project


@pytest.fixture
def warehouse(tmp_path, postgres):
    project = Project(tmp_path / "work space", postgres)
    project.define(people=PEOPLE)
    project.fill("people", "id, name", [(1, "a"), (2, "b")])
    project.query("CREATE SCHEMA shop; CREATE SCHEMA shop_staging")
    return project


def with_view(project, name="summary", sql="SELECT id", **tables):
    project.write("datasets/shop/v.sql", sql + " FROM {{ ref('people') }} AS p")
    project.define(settings={"views": {name: "v.sql"}}, people=PEOPLE, **tables)


def add_trigger(project, name, timing, table):
    if project.database == "sqlite":
        project.query(f"CREATE TRIGGER {name} {timing} ON {table} BEGIN SELECT 1; END")
    else:
        project.query("CREATE FUNCTION mine() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'")
        project.query(f"CREATE TRIGGER {name} {timing} ON {table} FOR EACH ROW EXECUTE FUNCTION mine()")


def assert_refused(project, name):
    for command in ("doctor", "stage"):
        result = project.cli(command, code=None)
        said = " ".join(result.output.split())
        assert result.exit_code and "taken by something it did not make" in said and name in said, said


@pytest.mark.parametrize("name", ["people", "_history_people", "_state", "_versions", "_quarantine", "summary"])
def test_a_table_that_was_there_first_keeps_its_name_and_its_rows(shared, name):
    with_view(shared)
    shared.query(f"CREATE TABLE {name} AS SELECT 'format' AS name, '1' AS value")
    assert_refused(shared, name)
    assert shared.query(f"SELECT * FROM {name}") == [("format", "1")]
    shared.query(f"ALTER TABLE {name} RENAME TO theirs")
    assert shared.run().version == 1


def test_an_analysts_view_is_not_replaced_by_a_new_definition(people):
    people.query("CREATE VIEW Summary AS SELECT 42 AS answer")
    with_view(people)
    assert_refused(people, "summary")
    assert found(people.run("blocked")) == [("analysts_objects", "block")]
    assert people.query("SELECT * FROM summary") == [(42,)]


def test_a_name_that_is_taken_between_staging_and_promotion_is_refused_too(people):
    with_view(people)
    people.stage()
    people.query("CREATE VIEW summary AS SELECT 42 AS answer")
    assert "did not make: view" in people.promote("blocked").findings[-1].message
    assert people.query("SELECT * FROM summary") == [(42,)]


def test_an_index_keeps_its_name_from_a_table(people):
    people.query("CREATE INDEX summary ON people (name)")
    with_view(people)
    assert_refused(people, "index")


def test_a_name_that_lockgate_gave_up_is_no_longer_its_own(people):
    with_view(people)
    people.run()
    people.define(people=PEOPLE)
    people.run()
    people.query("CREATE VIEW summary AS SELECT 42 AS answer")
    with_view(people)
    assert_refused(people, "summary")


def test_a_trigger_with_the_name_of_a_guard_is_not_dropped(people):
    name = "_guard_update_people" if people.database == "sqlite" else "_guard_"
    add_trigger(people, name, "BEFORE UPDATE", "people")
    people.define(people=PEOPLE | {"write": "append"})
    assert_refused(people, name)


def test_an_analysts_index_counts_as_theirs_whatever_it_is_called(people):
    people.query("CREATE INDEX _index_names ON people (name)")
    people.define(people={"expects": ["id", "name"], "columns": {"id": "integer"}})
    assert "index _index_names" in people.run("blocked").findings[-1].message


def test_a_table_is_not_dropped_with_an_analysts_trigger_on_it(people):
    add_trigger(people, "audit", "AFTER INSERT", "people")
    people.define(others=PEOPLE | {"from": "db.people"})
    assert any("trigger audit" in finding.message for finding in people.run("blocked").findings)


def test_an_analysts_trigger_outlives_a_change_of_its_view_and_stops_its_removal(people):
    with_view(people)
    people.run()
    add_trigger(people, "audit", "INSTEAD OF INSERT", "summary")
    with_view(people, sql="SELECT id, name")
    people.run()
    people.define(people=PEOPLE)
    assert "trigger audit" in people.run("blocked").findings[0].message


def test_the_inventory_lists_exactly_what_lockgate_has_made(project):
    columns = {"id": "integer", "name": "text"}
    project.fill("people", "id, name", [(1, "a")])
    log = {"from": "db.people", "write": "append", "surrogate": "n", "indexes": ["name"], "columns": columns}
    with_view(project, log=log)
    project.run()
    project.define(people={"expects": ["id", "name"], "columns": {"id": "integer"}})
    project.run("held")
    project.cli("approve", "shop")
    with store.reading(project.workspace, "shop") as db:
        # A primary key of the bookkeeping is named by the database.
        present = {row for row in db.names_in_production() if not row[1].endswith("_pkey") and "auto" not in row[1]}
        present |= {(kind, split_name(name)[1]) for kind, name in db.watchers("people") if kind == "trigger"}
    assert set(project.query(f"SELECT kind, name FROM {INVENTORY} WHERE kind <> 'function'")) == present
    assert ("table", "_before_2_log") in present


@pytest.mark.parametrize("name", ["runs", "notes"])
def test_a_table_with_a_name_of_the_journal_is_neither_read_nor_written(warehouse, name):
    warehouse.query(f"CREATE TABLE shop_staging.{name} AS SELECT 7 AS run")
    assert_refused(warehouse, f"shop_staging.{name}")
    assert warehouse.json("log") == []
    assert warehouse.query(f"SELECT * FROM shop_staging.{name}") == [(7,)]


def test_other_tables_in_both_schemas_are_not_dropped_granted_or_vacuumed(warehouse):
    theirs = ["shop_staging.r2024_budget", "shop_staging.r1_notes", "shop._payroll"]
    for table in theirs:
        warehouse.query(f"CREATE TABLE {table} AS SELECT 7 AS n")
    warehouse.configure(readers="analyst")
    warehouse.run()
    warehouse.sql("DELETE FROM people WHERE id = 2")
    warehouse.run()
    files = {table: f"SELECT pg_relation_filenode('{table}')" for table in (*theirs, "people")}
    before = {table: warehouse.value(query) for table, query in files.items()}
    warehouse.cli("forget", "shop", "people", 2)
    for table in theirs:
        assert warehouse.query(f"SELECT n, pg_stat_get_vacuum_count('{table}'::regclass) FROM {table}") == [(7, 0)]
    assert [table for table, query in files.items() if warehouse.value(query) != before[table]] == ["people"]
    with psycopg.connect(warehouse.database.replace("pipeline:", "analyst:"), autocommit=True) as analyst:
        assert analyst.execute("SELECT count(*) FROM shop._history_people").fetchone() == (0,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            analyst.execute("SELECT * FROM shop._payroll")
    assert warehouse.value(f"SELECT count(*) FROM shop_staging.{INVENTORY} WHERE name ~ '^r[0-9]'") == 0


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("CREATE FUNCTION _guard_refuse() RETURNS int LANGUAGE sql AS 'SELECT 1'", "function shop._guard_refuse"),
        ("CREATE TYPE people AS ENUM ('a')", "type shop.people"),
        ("CREATE SEQUENCE _key_people", "sequence shop._key_people"),
        ("CREATE MATERIALIZED VIEW people AS SELECT 1", "materialized view shop.people"),
    ],
)
def test_every_kind_of_postgres_object_keeps_its_name(warehouse, sql, name):
    warehouse.define(people=PEOPLE | {"write": "append"})
    warehouse.query(sql)
    assert_refused(warehouse, name)


def test_a_constraint_is_told_by_its_kind_and_not_by_its_name(warehouse):
    """Postgres 18 names the NOT NULL of both keys `sale_line_id_not_null`, and adds a 1 to the second."""
    warehouse.fill("t", "id, line_id, code", [(1, 1, 1)])
    expects = {"from": "db.t", "expects": ["id", "line_id", "code"]}
    warehouse.define(
        sale=expects | {"key": "line_id", "columns": {"line_id": "integer", "code": "integer"}},
        sale_line=expects | {"columns": {"id": "integer", "code": "integer"}},
    )
    warehouse.run()
    warehouse.query("ALTER TABLE sale ADD CONSTRAINT line_not_null CHECK (line_id > 0)")
    by_code = expects | {"key": "code", "columns": {"code": "integer"}}
    warehouse.define(sale=by_code, sale_line=by_code)
    (blocking,) = (finding for finding in warehouse.run("blocked").findings if finding.severity == "block")
    assert blocking.message.endswith("objects: table constraint line_not_null on shop.sale.")
    warehouse.query("ALTER TABLE sale DROP CONSTRAINT line_not_null")
    warehouse.run("held")
    warehouse.cli("approve", "shop")
    assert warehouse.rows("sale") == warehouse.rows("sale_line") == [(1,)]
