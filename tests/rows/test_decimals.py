"""A decimal keeps its fraction in arithmetic on both stores, also where format 1 stored it."""

from pipeline.store.formats import current_format
from pipeline.store.sqlite.sqlite_database import Sqlite
from tests.stored.loading import back_to_format_1
from tests.support.harness import found

EUROS = "SELECT id, cents / 100 AS euros FROM {{ ref('sales') }} AS s"


def define(project, **sales):
    project.write("datasets/shop/euros.sql", EUROS)
    project.define(
        settings={"views": {"in_euros": "euros.sql"}},
        sales={"columns": {"id": "integer", "cents": "decimal"}} | sales,
        euros={"model": "euros.sql", "columns": {"id": "integer", "euros": "decimal"}},
    )
    project.fill("sales", "id, cents", [(1, "150")])


def test_a_whole_decimal_divides_with_a_fraction_in_models_views_and_analysts_queries(project):
    define(project)
    project.run()
    assert project.rows("sales") == [(1, "150")] and project.rows("euros") == [(1, "1.5")]
    assert project.value("SELECT euros FROM in_euros") == project.value("SELECT cents / 100 FROM sales") == 1.5


def test_the_migration_mends_tables_and_models_and_keeps_what_analysts_added(local, monkeypatch):
    define(local, write="append")
    with monkeypatch.context() as format_1:
        format_1.setattr(Sqlite, "TYPES", dict(Sqlite.TYPES) | {"decimal": "DECIMAL"})
        local.run()
    back_to_format_1(local)
    local.query("CREATE INDEX by_cents ON sales (cents)")
    local.query("CREATE VIEW mine AS SELECT cents / 100 FROM sales")
    objects = local.query("SELECT name FROM sqlite_master WHERE tbl_name IN ('sales', 'mine') ORDER BY 1")
    assert local.query("SELECT * FROM mine, euros") == [(1, 1, 1, 1)]

    local.cli("status")
    assert local.value("SELECT value FROM _state WHERE name = 'format'") == str(current_format())
    assert local.value("SELECT * FROM mine") == local.value("SELECT euros FROM in_euros") == 1.5
    assert local.query("SELECT name FROM sqlite_master WHERE tbl_name IN ('sales', 'mine') ORDER BY 1") == objects
    assert found(local.run()) == [] and local.rows("euros") == [(1, "1.5")]
    assert local.rows("sales") == [(1, "150")] and local.value("PRAGMA integrity_check") == "ok"


def test_quarantine_spells_a_decimal_key_as_format_1_did(local):
    local.define(t={"columns": {"id": "decimal", "n": "integer"}})
    local.fill("t", "id, n", [("150", "x"), ("1.50", "x"), ("3", 1)])
    local.run()
    assert local.query("SELECT row_key FROM _quarantine ORDER BY 1") == [("[1.5]",), ("[150]",)]


def test_a_models_whole_number_that_sqlite_cannot_keep_as_a_decimal_blocks(local):
    define(local)
    local.write("datasets/shop/euros.sql", EUROS.replace("cents / 100", "9007199254740993"))
    assert found(local.run("blocked")) == [("model_rows", "block")]
