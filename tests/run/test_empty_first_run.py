"""A first run that finds no rows publishes nothing."""

from tests.support.harness import found


def test_a_first_run_without_rows_publishes_nothing_and_says_so_until_rows_come(project):
    project.define(
        source={"cursor": {"people": "id"}},
        settings={"approval": "always"},
        people={"write": "merge", "columns": {"id": "integer"}},
        pets={"columns": {"id": "integer"}},
        total={"model": "total.sql", "columns": {"id": "integer", "n": "integer"}},
    )
    project.write("datasets/shop/total.sql", "SELECT 1 AS id, count(*) AS n FROM {{ ref('pets') }}")
    project.fill("people", "id INTEGER", [])
    project.fill("pets", "id INTEGER", [])
    assert "No source has any rows, so nothing is published yet." in project.cli("run").output
    record = project.stage("unchanged")
    assert (record.version, found(record), "total" in record.tables) == (0, [("no_rows", "warn")], False)
    assert "Run 2 found no rows" in project.cli("status").output
    assert "version 1" not in project.changelog

    project.sql("INSERT INTO people VALUES (1)")
    project.run("held")
    project.cli("approve", "shop")
    assert project.contents() == {"version": 1, "quarantine": [], "people": [(1,)], "pets": [], "total": [(1, 0)]}


def test_an_empty_file_waits_no_longer_and_is_not_loaded_again(local):
    local.define({"type": "file", "path": "in/*.csv"}, people={"write": "merge", "columns": {"id": "integer"}})
    local.write("in/1.csv", "id\n")
    local.run("unchanged")
    assert local.json("status")[0]["saved_pulls"] == 0
    local.write("in/2.csv", "id\n5\n")
    assert (local.run().version, local.rows("people"), local.value("SELECT count(*) FROM _files")) == (1, [(5,)], 2)
