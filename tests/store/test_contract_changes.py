import json

import pytest

from tests.support.harness import counts, found

COLUMNS = {"id": "integer", "code": "text", "note": "text"}


def redefine(project, columns, settings=None, **table):
    project.define(settings=settings, t={"write": "merge", "expects": list(COLUMNS), "columns": columns} | table)


@pytest.fixture
def coded(project):
    """Row 1 is published but gone from the source, so only a migration can reach it."""
    redefine(project, COLUMNS)
    project.fill("t", "id, code, note", [(1, "007", "a"), (2, "8", "b")])
    project.run()
    project.sql("DELETE FROM t WHERE id = 1")
    return project


def test_a_new_optional_column_needs_no_approval(coded):
    redefine(coded, COLUMNS | {"again": {"type": "integer", "from": "code"}})
    assert found(coded.run()) == []
    assert coded.rows("t") == [(1, "007", "a", None), (2, "8", "b", 8)]
    assert "In t, again is added." in coded.changelog


def test_a_retyped_and_a_dropped_column_are_held_then_migrated_by_the_contracts_casts(coded):
    views = {"views": {"v": "v.sql"}}
    coded.write("datasets/shop/v.sql", "SELECT id, code FROM {{ ref('t') }} AS t")
    redefine(coded, COLUMNS, views)
    coded.run()
    coded.query("CREATE VIEW mine AS SELECT id FROM t")
    coded.query("CREATE INDEX by_code ON t (code)")
    redefine(coded, {"id": "integer", "code": "integer"}, views)
    (finding,) = coded.run("held").findings
    assert finding.message == "The contract changes: code changes from text to integer; note is dropped."
    assert coded.rows("t") == [(1, "007", "a"), (2, "8", "b")]
    reviewed = coded.json("diff", "shop")["tables"]
    coded.query("CREATE INDEX on_history ON _history_t (id)")
    coded.cli("approve", "shop")
    coded.query("DROP INDEX on_history")
    assert reviewed == coded.json("diff", "shop", "--to", 3)["tables"]
    assert coded.rows("t") == coded.query("SELECT * FROM v ORDER BY id") == [(1, 7), (2, 8)]
    assert coded.value("SELECT count(*) FROM mine") == 2
    coded.query("DROP INDEX by_code")
    coded.run("unchanged", full=True)
    coded.cli("export", "shop", "t", "--as-of", 1, "-o", coded.root / "old.jsonl")
    assert json.loads(coded.read("old.jsonl").splitlines()[0]) == {"id": 1, "code": "007", "note": "a"}
    assert coded.json("diff", "shop", "--to", 3)["tables"]["t"]["columns"] == {"code": 2, "note": 2}


def test_a_column_dropped_by_mistake_comes_back_with_a_rollback(coded):
    redefine(coded, {"id": "integer", "code": "text"})
    coded.run("held")
    coded.cli("approve", "shop")
    redefine(coded, COLUMNS)
    coded.run()
    coded.cli("rollback", "shop", "--to", 1)
    assert coded.rows("t") == [(1, "007", "a"), (2, "8", "b")]


def test_a_published_value_that_the_new_type_cannot_hold_blocks(coded):
    redefine(coded, COLUMNS | {"note": "integer"})
    assert found(coded.run("blocked"), "block") == [("migration", "block")]
    assert 'id 1: note is "a"' in coded.log


def test_a_new_key_must_tell_the_published_rows_apart(coded):
    redefine(coded, COLUMNS, key=["note"])
    coded.run("held")
    coded.cli("approve", "shop")
    coded.sql("INSERT INTO t VALUES (2, 'x', 'c')")
    assert counts(coded.run(), "t")["inserted"] == 1
    redefine(coded, COLUMNS)
    coded.run("blocked")
    assert "id does not tell the rows apart in 2 published rows" in coded.log


@pytest.mark.parametrize(
    ("sql", "name"),
    [('CREATE VIEW mine AS SELECT "note" FROM t', "view mine"), ("CREATE INDEX mine ON t (note)", "index mine")],
)
def test_a_change_that_would_break_an_analysts_object_is_refused_by_name(coded, sql, name):
    redefine(coded, {"id": "integer", "code": "text"})
    coded.run("held")
    coded.query(sql)
    assert name in coded.cli("approve", "shop", code=3).output
    assert name in coded.run("blocked").findings[-1].message
    assert coded.rows("t") == [(1, "007", "a"), (2, "8", "b")]


def test_a_dropped_table_is_held_and_stays_readable_in_old_versions(people):
    people.sql("INSERT INTO people VALUES (101, NULL); CREATE TABLE t (id)")
    people.run()
    people.define(t={"columns": {"id": "integer"}})
    people.run("held")
    people.cli("approve", "shop")
    assert people.contents() == {"version": 3, "quarantine": [], "t": []}
    assert people.json("export", "shop", "people", "--as-of", 2, "-o", people.root / "x.csv")["rows"] == 100


@pytest.mark.parametrize("expects", [{}, {"expects": ["id", "city"]}])
def test_the_advice_for_a_renamed_column_keeps_its_values(project, expects):
    project.define(t={"columns": {"id": "integer", "city": "text"}} | expects)
    project.fill("t", "id, city", [(1, "Leeds")])
    project.run()
    project.fill("t", "id, town", [(1, "Leeds"), (2, "York")])
    findings = project.run("blocked").findings
    assert [finding.check for finding in findings] == ["column_added", "column_missing"]
    for finding in findings:
        assert "may have been renamed. `lockgate adopt shop`" in finding.advice
    project.cli("adopt", "shop", "--yes", "--rename", "city=town")
    project.run()
    assert project.rows("t") == [(1, "Leeds"), (2, "York")]


def test_the_advice_for_a_column_that_is_gone_leads_to_a_decision_and_not_to_empty_cells(project):
    project.define(t={"columns": {"id": "integer", "city": "text"}})
    project.fill("t", "id, city", [(1, "Leeds")])
    project.run()
    project.fill("t", "id", [(1,)])
    (finding,) = project.run("blocked").findings
    assert "drop it with `lockgate adopt shop`" in finding.advice
    project.cli("adopt", "shop", "--yes")
    assert found(project.run("held")) == [("contract_change", "hold")]


@pytest.mark.parametrize("old", ["city", "City"])
def test_a_record_set_aside_before_a_rename_comes_back_with_its_value(project, old):
    def load(origin, row, most):
        city = {"type": "text"} | ({} if origin == "city" else {"from": origin})
        project.define(t={"write": "merge", "columns": {"id": "integer", "n": "integer", "city": city}})
        project.suite("t", ("column_values_to_be_between", {"column": "n", "max_value": most}))
        project.fill("t", f"id, n, {origin}", [row, (9, 0, "Hull")])
        project.run()

    load(old, (1, 1, "Leeds"), most=5)
    load(old, (1, 6, "Leeds"), most=5)
    load("town", (2, 1, "York"), most=5)
    load("town", (2, 1, "York"), most=6)
    assert project.rows("t") == [(1, 6, "Leeds"), (2, 1, "York"), (9, 0, "Hull")]


def test_a_mirror_can_lose_its_key_and_keeps_rows_that_are_then_alike(project):
    def define(columns, **table):
        settings = {"checks": {"contract_change": "off"}}
        project.define(settings=settings, t={"expects": ["id", "town"], "columns": columns} | table)

    project.fill("t", "id, town", [(1, "Ulm"), (2, "Ulm"), (3, "Jena")])
    define({"id": "integer", "town": "text"})
    project.run()
    define({"town": "text"}, key=[])
    record = project.run()
    assert (record.tables["t"].unchanged, record.tables["t"].deleted) == (3, 0)
    project.cli("rollback", "shop", "--to", 1)
    assert sorted(town for town, _ in project.rows("t")) == ["Jena", "Ulm", "Ulm"]


def test_a_drop_folder_keeps_its_key_and_says_why(local):
    local.write("in/a.csv", "id\n1\n")
    for key, code in ((["id"], 0), ([], 2)):
        local.define(
            {"type": "file", "path": "in/*.csv"}, t={"key": key, "write": "merge", "columns": {"id": "integer"}}
        )
        said = local.cli("run", code=code).output
    assert "The key of t cannot be removed" in said
