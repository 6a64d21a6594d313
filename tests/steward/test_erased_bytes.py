"""After `forget`, Postgres' own files do not have the record, or a warning says where it is and what to run."""

import re

import psycopg
import pytest

from pipeline.store.postgres import table_rewrite
from tests.steward.test_erasure import ANN, CUSTOMERS, ZEB
from tests.support.harness import Project


@pytest.fixture
def shop(tmp_path, postgres):
    project = Project(tmp_path, postgres)
    project.define(customers=CUSTOMERS | {"indexes": ["email"]})
    for rows in ([ANN, ZEB], [ANN, (*ZEB[:2], "Lock")], [ANN]):
        project.fill("customers", "id, email, town", rows)
        project.run()
    return project


def files_with_the_record(project):
    with psycopg.connect(project.database, user="postgres", autocommit=True) as administrator:
        administrator.execute("CHECKPOINT")
        files = administrator.execute(
            "SELECT relname, pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class"
            " WHERE relkind IN ('r', 'i') AND relnamespace::regnamespace::text LIKE 'shop%'"
        )
        return [name for name, content in files if b"zebediah" in content]


def test_forget_leaves_nothing_in_the_files_of_tables_nor_in_the_statistics_of_an_emptied_one(shop):
    samples = "SELECT most_common_vals::text FROM pg_stats WHERE schemaname = 'shop'"
    shop.query("ANALYZE _history_customers")
    assert "_history_customers" in files_with_the_record(shop) and "zebediah" in str(shop.query(samples))
    assert "VACUUM" not in shop.cli("forget", "shop", "customers", 2).output
    assert files_with_the_record(shop) == [] and "zebediah" not in str(shop.query(samples))
    assert shop.rows("customers") == [ANN]
    shop.run("unchanged")


@pytest.mark.parametrize("obstacle", ["older transaction", "waiting"])
def test_forget_names_the_command_for_what_it_may_not_rewrite(shop, monkeypatch, obstacle):
    with shop.connect() as analyst:
        if obstacle == "waiting":
            monkeypatch.setattr(table_rewrite, "LARGEST_BYTES", 0)
        else:
            monkeypatch.setattr(table_rewrite, "PATIENCE_SECONDS", 0)
            analyst.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        told = shop.cli("forget", "shop", "customers", 2).output
        analyst.execute("ROLLBACK")
    assert obstacle in told and files_with_the_record(shop)
    shop.query(re.search("VACUUM FULL [^;]*", told)[0])
    assert files_with_the_record(shop) == []
