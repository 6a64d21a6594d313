"""A blocked run can be looked at, with all the rows that break each rule, and never published."""

import csv

from pipeline import api, store
from pipeline.store.journal import Journal

COLUMNS = {"id": "integer", "invoice": "text", "total": "integer", "email": {"type": "text", "sensitive": True}}
QUERY = "SELECT id, email AS invoice, total, email FROM {batch} AS o WHERE total > 100"
BLOCKS = {"meta": {"severity": "block"}}


def test_each_failed_rule_names_its_rows_and_the_run_can_be_inspected(project):
    project.define(orders={"columns": COLUMNS})
    project.suite(
        "orders",
        ("column_values_to_be_between", {"column": "total", "min_value": 0}, BLOCKS),
        ("column_values_to_be_unique", {"column": "invoice"}),
        ("compound_columns_to_be_unique", {"column_list": ["total", "email"]}),
        ("column_value_z_scores_to_be_less_than", {"column": "total", "threshold": 3, "double_sided": True}),
        ("", {"unexpected_rows_query": QUERY}, {"type": "unexpected_rows_expectation"}),
    )
    project.fill("orders", ", ".join(COLUMNS), [(n, f"A-{n}", n, f"{n}@example.org") for n in range(1, 31)])
    project.run()
    project.sql(
        "UPDATE orders SET total = -id WHERE id <= 5; UPDATE orders SET total = 9000 WHERE id = 9;"
        "INSERT INTO orders VALUES (31, 'A-7', 8, '8@example.org'), (32, 'A-32', 'x', NULL)"
    )
    record = project.run("blocked")
    assert all(finding.examples for finding in record.stopping) and len(record.stopping) == 5
    assert 'id 7: invoice is "A-7"' in project.log and "and 2 more, which `lockgate failures` lists" in project.log
    rules = api.failures("shop", workspace=project.root).rules
    assert sorted([row["id"] for row in rule.rows] for rule in rules) == [[1, 2, 3, 4, 5], [7, 31], [8, 31], [9], [9]]
    assert {"id": 9, "invoice": "***", "total": 9000, "email": "***"} in [rule.rows[0] for rule in rules]
    assert "id 5, total -5" in project.cli("failures", "shop", "-n", 2, "--page", 3).output
    assert project.json("failures", "shop", "-o", project.root / "failed.csv")["rows"] == 11
    assert len(list(csv.reader(project.read("failed.csv").splitlines()))) == 12
    assert "example.org" not in project.read("failed.csv") + project.log + project.cli("show", "shop").output
    assert "8@example.org" in project.cli("failures", "shop", "--reveal").output

    changes = project.json("diff", "shop")["tables"]["orders"]
    assert (changes["added"], changes["updated"]) == (1, 6)
    assert project.json("quarantine", "shop")["pending_run"] == 2
    assert project.json("quarantine", "shop", "--run", 2)["total"] == 1


def test_only_the_latest_blocked_run_is_kept_and_it_displaces_no_held_one(people):
    people.sql("DELETE FROM people WHERE id > 50")
    people.run("held")
    people.sql("ALTER TABLE people RENAME COLUMN name TO title")
    people.run("blocked")
    people.run("blocked")
    assert "stopped before it could compare the rows of people" in people.cli("diff", "shop").output
    assert "not kept" in people.cli("diff", "shop", 3, code=2).output
    people.cli("approve", "shop", 4, code=3)
    people.promote("blocked")
    with store.reading(people.workspace, "shop") as db:
        assert db.change_sets() == [2, 4] and [run.run for run in Journal(db).waiting(1)] == [2]
    people.cli("approve", "shop", 2)
    with store.reading(people.workspace, "shop") as db:
        assert db.change_sets() == []


def test_forget_reaches_a_record_that_only_a_blocked_run_has(people):
    people.sql("INSERT INTO people VALUES (777, 'Unwanted'), (NULL, NULL)")
    people.run("blocked")
    assert "Unwanted" in people.cli("diff", "shop", "--key", 777).output
    people.cli("forget", "shop", "people", 777)
    people.cli("diff", "shop", 2, code=2)
    assert not any(b"Unwanted" in path.read_bytes() for path in people.root.glob("staging/**/*") if path.is_file())
