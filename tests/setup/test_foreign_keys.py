"""`add` and `adopt` take a database's foreign keys, whatever their kind."""

import psycopg
from ruamel.yaml import YAML

from tests.support.harness import found

SHOP = """
    CREATE TABLE stores (id int PRIMARY KEY, manager int {});
    CREATE TABLE staff (id int PRIMARY KEY, store int REFERENCES stores, boss int REFERENCES staff);
    CREATE TABLE orders (store int REFERENCES stores, "No" int, PRIMARY KEY (store, "No"));
    CREATE TABLE lines (id int PRIMARY KEY, n int, store int, FOREIGN KEY (n, store) REFERENCES orders ("No", store));
    INSERT INTO stores VALUES (1, 1), (2, 1);
    INSERT INTO staff VALUES (1, 1, NULL), (2, 2, 1);
    INSERT INTO orders VALUES (1, 7), (2, 8);
    INSERT INTO lines VALUES (1, 7, 1), (2, NULL, 2);
"""
TO_ORDERS = {"columns": {"store": "store", "n": "no"}, "to": "orders"}


def tables(project):
    return YAML(typ="safe").load(project.read("datasets/shop/dataset.yml"))["tables"]


def test_add_takes_circles_and_references_of_several_columns(local, database):
    if database == "sqlite":
        local.sql(SHOP.format("REFERENCES staff"))
    else:
        with psycopg.connect(database, autocommit=True) as source:
            source.execute("CREATE SCHEMA pipeline;" + SHOP.format(""))
            source.execute("ALTER TABLE stores ADD FOREIGN KEY (manager) REFERENCES staff")
    local.cli("add", "shop", "--from", local.source if database == "sqlite" else database)
    written = tables(local)
    assert written["lines"]["references"] == [TO_ORDERS]
    assert [
        written[table]["columns"][column]["references"]
        for table, column in (("stores", "manager"), ("staff", "store"), ("staff", "boss"))
    ] == ["staff.id", "stores.id", "staff.id"]
    assert found(local.run()) == [] and [len(local.rows(table)) for table in written] == [2] * 4


def test_one_that_the_rows_do_not_keep_only_warns_and_adopt_takes_those_of_new_tables(local):
    local.sql(SHOP.format("REFERENCES staff") + "INSERT INTO lines VALUES (3, 8, 1);")
    local.cli("add", "shop", "--from", local.source)
    assert tables(local)["lines"]["references"] == [TO_ORDERS | {"severity": "warn"}]
    assert [finding.message for finding in local.run().findings] == ["store with n is not in orders (1 row)"]
    local.sql("""
        CREATE TABLE parcels (id int PRIMARY KEY, store int, n int, van int REFERENCES vans,
            FOREIGN KEY (store, n) REFERENCES orders);
        CREATE TABLE vans (id int PRIMARY KEY, first int REFERENCES parcels);
        INSERT INTO parcels VALUES (1, 1, 7, 1);
        INSERT INTO vans VALUES (1, 1);
    """)
    local.cli("adopt", "shop", "--yes")
    written = tables(local)
    assert written["parcels"]["references"] == [TO_ORDERS | {"severity": "warn"}]
    assert written["parcels"]["columns"]["van"]["references"] == "vans.id"
    assert written["vans"]["columns"]["first"]["references"] == "parcels.id"
    assert found(local.run()) == [] and local.rows("vans") == [(1, 1)]
