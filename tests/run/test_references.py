"""References of several columns, and circular ones."""

import random

from pipeline.console import diagram
from pipeline.steward.dictionary import dictionary
from pipeline.store.staged import orphans
from tests.support.harness import Project, counts, found

LAX = {"checks": dict.fromkeys(["quarantine_limit", "deletion_limit", "empty_pull", "learned"], "off")}
ORDERS = {"key": ["shop", "no"], "columns": {"shop": "text", "no": "integer"}}
TO_ORDERS = {"columns": {"order_no": "no", "shop": "shop"}, "to": "orders"}
LINES = {"references": [TO_ORDERS], "columns": {"id": "integer", "shop": "text", "order_no": "integer"}}


def referring(**parents):
    columns = {name: {"type": "integer", "references": f"{table}.id"} for name, table in parents.items()}
    return {"columns": {"id": "integer", **columns, "n": "integer"}}


def ids(project, table):
    return [row[0] for row in project.rows(table)]


def test_a_reference_of_several_columns_needs_one_parent_with_all_the_values(project):
    project.define(settings=LAX, lines=LINES, orders=ORDERS)
    project.fill("orders", "shop, no", [("a", 1), ("b", 2)])
    project.fill("lines", "id, shop, order_no", [(1, "a", 1), (2, "a", 2), (3, None, 9)])
    assert project.run().findings[0].message == 'order_no 2 with shop "a" is not in orders (1 row)'
    assert (ids(project, "lines"), project.reasons()) == ([1, 3], ['order_no 2 with shop "a" is not in orders'])
    assert project.query("SELECT refers_to FROM _dictionary WHERE refers_to <> '' ORDER BY 1") == [
        ("orders.no (with shop)",),
        ("orders.shop (with order_no)",),
    ]
    indexes = "sql FROM sqlite_master" if project.database == "sqlite" else "indexdef FROM pg_indexes"
    assert any("(order_no, shop)" in (sql or "").replace('"', "") for (sql,) in project.query(f"SELECT {indexes}"))

    project.fill("orders", "shop, no", [("a", 2)])
    assert found(project.run()) == [("still_referenced", "warn")]
    assert (project.rows("orders"), ids(project, "lines")) == ([("a", 1), ("a", 2)], [1, 2, 3])
    project.cli("rollback", "shop", "--to", 1)
    assert (project.rows("orders"), ids(project, "lines")) == ([("a", 1), ("b", 2)], [1, 3])
    project.cli("correct", "shop", "lines", 2, "--set", "shop=b")
    assert (project.rows("lines")[1], project.reasons()) == ((2, "b", 2), [])


def test_a_sensitive_part_of_the_key_is_hidden_in_its_children(local):
    local.define(
        settings=LAX,
        lines=LINES,
        orders=ORDERS | {"columns": {"shop": {"type": "text", "sensitive": True}, "no": "integer"}},
    )
    local.fill("orders", "shop, no", [("known", 1)])
    local.fill("lines", "id, shop, order_no", [(1, "known", 1), (2, "Hidden", 2)])
    assert local.run().findings[0].message == "order_no with shop is not in orders (1 row)"
    assert "Hidden" not in local.log + local.changelog + local.cli("quarantine", "shop").output


def test_a_late_mark_and_forget_reach_each_value_of_a_reference(local):
    merged = {"write": "merge"}
    local.define(settings=LAX, lines=LINES, orders=ORDERS | merged)
    local.fill("orders", "shop, no", [("Kept", 1), ("Gone", 2)])
    local.fill("lines", "id, shop, order_no", [(1, "Kept", 1), (2, "Early", 1)])
    local.run()
    assert "still refer" in local.cli("forget", "shop", "orders", "Kept", 1, code=None).output
    local.cli("forget", "shop", "orders", "Gone", 2)
    local.sql("INSERT INTO lines VALUES (3, 'Gone', 2)")
    local.run()
    assert "Gone" not in local.log and "Early" in local.log
    marked = {"columns": {"shop": {"type": "text", "sensitive": True}, "no": "integer"}}
    local.define(settings=LAX, lines=LINES, orders=ORDERS | merged | marked)
    local.run()
    assert "Early" not in local.log


def test_tables_that_refer_to_each_other_arrive_wait_and_go_together(project):
    project.define({"cursor": "n", "lookback": 0}, LAX, staff=referring(store="stores"), stores=referring(boss="staff"))
    project.fill("staff", "id, store, n", [(1, 1, 1), (2, 2, 1), (3, 3, 1), (4, 1, 2)])
    project.fill("stores", "id, boss, n", [(2, 3, 1), (3, 9, 1), (1, 1, 2)])
    project.run()
    assert (ids(project, "staff"), ids(project, "stores"), len(project.reasons())) == ([1, 4], [1], 4)
    project.sql("INSERT INTO staff VALUES (9, 2, 3)")
    assert found(project.run()) == []
    assert (ids(project, "staff"), ids(project, "stores"), project.reasons()) == ([1, 2, 3, 4, 9], [1, 2, 3], [])

    project.sql("DELETE FROM staff WHERE id IN (1, 3, 4, 9); DELETE FROM stores")
    project.run(full=True)
    assert (ids(project, "staff"), ids(project, "stores")) == ([2, 3, 9], [2, 3])
    project.cli("rollback", "shop", "--to", 1)
    assert (ids(project, "staff"), ids(project, "stores"), len(project.reasons())) == ([1, 4], [1], 4)
    project.cli("correct", "shop", "stores", 3, "--set", "boss=2")
    assert (ids(project, "staff"), ids(project, "stores"), project.reasons()) == ([1, 2, 3, 4], [1, 2, 3], [])


def test_a_row_of_a_circle_is_forgotten_once_nothing_refers_to_it(local):
    merged = {"write": "merge"}
    local.define(staff=referring(store="stores") | merged, stores=referring(boss="staff") | merged)
    local.fill("staff", "id, store, n", [(1, 1, 0), (2, 1, 0)])
    local.fill("stores", "id, boss, n", [(1, 1, 0)])
    local.run()
    assert "still refer" in local.cli("forget", "shop", "staff", 1, code=None).output
    local.cli("correct", "shop", "stores", 1, "--set", "boss=2")
    local.cli("forget", "shop", "staff", 1)
    local.run(None)
    assert (ids(local, "staff"), local.rows("stores")) == ([2], [(1, 2, 0)])


def test_a_long_chain_around_a_circle_takes_no_statement_for_each_link(project, monkeypatch):
    statements, length = [], 300
    monkeypatch.setattr("pipeline.store.database.heartbeat", lambda: statements.append(1))

    def sizes(**options):
        statements.clear()
        project.run(**options)
        assert 0 < len(statements) < 2 * length
        return len(project.rows("a")), len(project.rows("b"))

    project.define({"cursor": "n", "lookback": 0}, LAX, a=referring(up="b"), b=referring(up="a"))
    project.fill("a", "id, up, n", [(n, n - 1, n) for n in range(1, length + 1)])
    project.fill("b", "id, up, n", [(n, n, n) for n in range(1, length + 1)])
    assert sizes() == (0, 0)
    assert set(project.reasons()) == {f"up {n - (t == 'b')} is not in {t}" for n in range(1, length + 1) for t in "ab"}
    project.sql("INSERT INTO b VALUES (0, NULL, 999)")
    assert sizes() == (length, length + 1)
    project.sql(f"DELETE FROM a; DELETE FROM b WHERE id <> {length - 10}")
    assert sizes(full=True) == (length - 10, length - 9)


def test_of_any_tangle_just_the_rows_whose_parents_all_stand_are_published(project, monkeypatch):
    monkeypatch.setattr(orphans, "GENERATIONS_ONE_BY_ONE", 1)
    project.define(settings=LAX, a=referring(x="a", y="b"), b=referring(x="a", y="b"))
    chance, published = random.Random(0), {}

    def parents(row):
        return {(table, key) for table, key in zip("ab", row[1:3], strict=True) if key is not None}

    for turn in range(2):
        keys = [(table, n) for table in "ab" for n in range(60) if chance.random() < 0.9]
        sent = {key: (key[1], *(chance.choice([None, chance.randrange(64)]) for _ in "xy"), turn) for key in keys}
        for table in "ab":
            project.fill(table, "id, x, y, n", [row for key, row in sent.items() if key[0] == table])
        good = dict(sent)
        while bad := [key for key, row in good.items() if parents(row) - good.keys() - published.keys()]:
            good = {key: row for key, row in good.items() if key not in bad}
        after = {key: published[key] for key in sent if key in published} | good
        while needed := set().union(*map(parents, after.values())) - after.keys():
            after |= {key: published[key] for key in needed}
        project.run()
        published = {(table, row[0]): row for table in "ab" for row in project.rows(table)}
        assert published == after


def test_models_may_refer_to_each_other_and_an_orphan_among_them_blocks(project):
    for name, other in (("m", "x"), ("k", "y")):
        project.write(f"datasets/shop/{name}.sql", f"SELECT id, {other} AS up, id AS n FROM {{{{ ref('t') }}}} AS t")
    raw = {"columns": dict.fromkeys(["id", "x", "y"], "integer")}
    project.define(m=referring(up="k") | {"model": "m.sql"}, k=referring(up="m") | {"model": "k.sql"}, t=raw)
    project.fill("t", "id, x, y", [(1, 2, 2), (2, 1, 1)])
    assert counts(project.run(), "m") == {"read": 2, "inserted": 2}
    project.sql("INSERT INTO t VALUES (3, 3, 4)")
    assert set(found(project.run("blocked"))) == {("model_rows", "block")}


def test_the_diagram_draws_a_circle_both_ways_and_a_table_that_refers_to_itself(local):
    local.define(staff=referring(store="stores", boss="staff"), stores=referring(boss="staff"), t=referring(x="stores"))
    drawn = diagram.references(dictionary(local.workspace, "shop"))
    lines = {(start.name, end.name): (start.column, end.column) for start, end, _ in drawn.lines}
    assert lines == {
        ("t", "stores"): (0, 1),
        ("stores", "staff"): (1, 2),
        ("staff", "stores"): (2, 1),
        ("staff", "staff"): (2, 2),
    }


def test_a_mistake_in_a_reference_is_told_with_its_line(tmp_path):
    local = Project(tmp_path)
    mistakes = {
        "{columns: [shop, no], to: order}": "there is no table order",
        "{columns: [shop, id], to: orders}": "[shop, id] is not the key of orders, which is [shop, no]",
        "{columns: {shop: no, no: shop}, to: orders}": "shop is text, but orders.no is integer",
        "{columns: {shop: shop, number: no}, to: orders}": "there is no column number",
        "{columns: shop, to: orders}": "write them as [shop, order_no]",
        "{columns: [shop, no]}": "the setting to is missing",
    }
    for reference, problem in mistakes.items():
        local.write(
            "datasets/shop/dataset.yml",
            f"""\
            sources: {{db: {{type: sql, url: "sqlite:///source.db"}}}}
            tables:
              orders: {{from: db.orders, key: [shop, no], columns: {{shop: text, no: integer}}}}
              lines:
                references: [{reference}]
                from: db.lines
                columns: {{id: integer, shop: text, no: integer}}
            """,
        )
        output = " ".join(local.cli("run", code=2).output.split())
        assert "dataset.yml, line 5: tables.lines.references" in output and problem in output
