"""`add` makes the tables that the user would, and says what it left out."""

import duckdb
import psycopg


def add(project, location, *options):
    return project.json("add", "shop", "--from", location, *options)


def test_unrelated_files_make_a_table_each_and_a_series_makes_one(local):
    local.write("in/Customers.csv", "customer_id,name\n1,Ann\n")
    local.write("in/orders_2025-01.csv", "id,customer_id,total\n1,1,5\n")
    local.write("in/orders_2025-02.csv", "id,customer_id,total\n2,1,6\n")
    local.write("in/README.md", "Ours.")
    added = add(local, "in/*", "--key", "orders.id")
    assert list(added["tables"]) == ["customers", "orders"] and "README.md" in added["notes"][-1]
    assert added["tables"]["orders"]["columns"]["customer_id"]["references"]["to"] == "customers.customer_id"
    local.write("in/orders_2025-03.csv", "id,customer_id,total\n3,1,7\n")
    local.run()
    assert (local.rows("customers"), len(local.rows("orders"))) == ([(1, "Ann")], 3)


def test_files_with_like_columns_make_one_table_unless_each_is_asked_for(local):
    local.write("in/towns.csv", "id,name\n1,Ely\n")
    local.write("in/pets.csv", "id,name\n1,Rex\n")
    assert "--each-file" in local.json("add", "one", "--from", "in/*.csv")["notes"][0]
    add(local, "in/*.csv", "--each-file")
    local.run()
    assert (local.rows("pets"), local.rows("towns")) == ([(1, "Rex")], [(1, "Ely")])


def test_tables_and_views_can_be_picked_and_the_others_are_named(local):
    local.sql("CREATE TABLE a1 (id); CREATE TABLE a2 (id); CREATE TABLE b (id); CREATE VIEW v AS SELECT 7 AS id")
    assert local.json("add", "usual", "--from", "source.db")["notes"] == [
        "Left out 1 view: v. To take one, add `--table NAME`."
    ]
    assert "no table or view c." in local.cli("add", "shop", "--from", "source.db", "--table", "c", code=2).output
    added = add(local, "source.db", "--table", "a*", "--table", "v")
    assert list(added["tables"]) == ["a1", "a2", "v"] and "1 table: b." in added["notes"][0]
    local.run()
    assert local.rows("v")[0][0] == 7


def test_duckdbs_schemas_are_told_apart(local):
    with duckdb.connect(local.root / "d.duckdb") as source:
        source.execute("CREATE TABLE t (id int); CREATE SCHEMA s; CREATE TABLE s.u (id int)")
    assert list(local.json("add", "other", "--from", "d.duckdb", "--schema", "s")["tables"]) == ["s_u"]
    added = add(local, "d.duckdb")
    assert list(added["tables"]) == ["t"] and "1 schema: s." in added["notes"][0]


def test_schemas_can_be_picked_with_the_references_between_them(local, postgres):
    with psycopg.connect(postgres, autocommit=True) as source:
        source.execute(
            "CREATE SCHEMA crm; CREATE SCHEMA sales; CREATE SCHEMA hr; CREATE TABLE crm.people (id int PRIMARY KEY);"
            "CREATE TABLE sales.orders (id int PRIMARY KEY, who int REFERENCES crm.people);"
            "CREATE MATERIALIZED VIEW sales.totals AS SELECT 1 AS n;"
            "INSERT INTO crm.people VALUES (1); INSERT INTO sales.orders VALUES (5, 1)"
        )
    assert "3 schemas: crm, hr, sales" in local.cli("add", "shop", "--from", postgres, code=1).output
    added = add(local, postgres, "--schema", "sales", "--table", "crm.people")
    assert added["tables"]["sales_orders"]["columns"]["who"]["references"] == "crm_people.id"
    assert "1 view: sales.totals" in added["notes"][0] and "1 schema: hr" in added["notes"][1]
    local.run()
    assert local.rows("sales_orders") == [(5, 1)]
