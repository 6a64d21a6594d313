"""Paging, searching and writing a diff."""

import csv
import json
import random

import pytest

from pipeline import api
from pipeline.steward import diff as diffs
from pipeline.store.output import diff_pages

COLUMNS = {"id": "integer", "coupon": "text", "total": "decimal", "email": {"type": "text", "sensitive": True}}
LENIENT = {"checks": {"deletion_limit": "off", "learned": "off"}}


def test_a_rare_change_is_found_behind_a_common_one(project):
    project.define(orders={"columns": COLUMNS}, settings=LENIENT)
    project.fill("orders", ", ".join(COLUMNS), [(n, "SPRING", 20, f"{n}@example.org") for n in range(1, 61)])
    project.run()
    project.sql(
        "UPDATE orders SET coupon = '007'; UPDATE orders SET total = 2000, email = 'x' WHERE id IN (41, 52);"
        "DELETE FROM orders WHERE id = 4; INSERT INTO orders VALUES (61, '=Zürich', 1.5, 'new@example.org')"
    )
    project.stage()
    lines = project.cli("diff", "shop").output.splitlines()
    assert lines[3:6] == [
        '  coupon changed in 59 rows, such as id 1: "SPRING" -> "007"',
        '  total changed in 2 rows, such as id 41: "20" -> "2000"',
        '  email changed in 2 rows, such as id 41: "***" -> "***"',
    ]
    assert lines[-1].startswith("Page 1 of 12.")

    def ids(*options):
        tables = project.json("diff", "shop", *options)["tables"].values()
        return [row["key"]["id"] for table in tables for row in table["rows"]]

    assert ids("--column", "total") == [41, 52]
    assert ids("--page", 12) == [57, 58, 59, 60] and ids("--page", 13) == []
    assert ids("--key", 4) == ids("--change", "removed") == [4]
    assert ids("--key", "4 OR 1") == ids("--key", 10**30) == ids("--key", 4, "--column", "total") == []
    assert "Did you mean total?" in project.cli("diff", "shop", "--column", "totl", code=2).output

    assert project.json("diff", "shop", "-o", project.root / "changes.csv")["rows"] == 61
    with (project.root / "changes.csv").open(encoding="utf-8-sig") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert [rows["41"][name] for name in ("_change", "_columns", "total", "_before total", "coupon")] == [
        *("updated", "coupon, total, email"),
        *("2000", "20", "'007"),
    ]
    assert (rows["4"]["_change"], rows["4"]["coupon"], rows["61"]["coupon"]) == ("removed", "SPRING", "'=Zürich")
    assert "example.org" not in project.read("changes.csv")
    found = api.diff("shop", workspace=project.root, key=52, reveal=True, output=project.root / "one.jsonl")
    assert found.tables["orders"].rows[0].before["email"] == "52@example.org"
    assert json.loads(project.read("one.jsonl"))["_before email"] == "52@example.org"


def test_the_database_pages_any_two_versions_as_a_comparison_row_by_row_does(project, monkeypatch):
    columns = {"day": "date", "shop": "text", "a": "integer", "b": "float"}
    project.define(sales={"columns": columns, "key": ["day", "shop"]}, settings=LENIENT)
    chance, keys = random.Random(1), [(f"2024-01-0{day}", shop) for day in range(1, 6) for shop in ("a", "B", "é", "z")]

    def agree(**compared):
        for options in ({"page": 1}, {"page": 2}, {"page": 4}, {"column": "b"}):
            one_by_one = api.diff("shop", workspace=project.root, limit=3, **compared, **options)
            with monkeypatch.context() as patch:
                patch.setattr(diffs, "_FEW_ROWS", 0)
                patch.setattr(diff_pages, "_FIRST_ROWS", 15)
                paged = api.diff("shop", workspace=project.root, limit=3, **compared, **options)
            assert paged.model_dump() == one_by_one.model_dump()

    for share in (0.7, 0.7, 1, 0.6):
        kept = [key for key in keys if chance.random() < share]
        project.fill("sales", ", ".join(columns), [(*k, chance.choice([1, None]), chance.randint(1, 2)) for k in kept])
        project.stage()
        agree()
        project.promote()
    for old, new in ((0, 2), (1, 2), (2, 3), (3, 4), (1, 3), (1, 4), (4, 2), (4, 3), (2, 1)):
        agree(from_version=old, to_version=new)

    def found(key):
        return [tuple(row.key.values()) for row in api.diff("shop", **third, key=key).tables["sales"].rows]

    third = {"workspace": project.root, "from_version": 0, "to_version": 3}
    assert found(("2024-01-02", "é")) == [("2024-01-02", "é")]
    assert (len(found("2024-01-02")), len(found("B"))) == (4, 5)


@pytest.mark.parametrize("sensitive", [["email"], ["email", "id"]])
def test_a_masked_key_cannot_be_guessed(local, sensitive):
    columns = {name: {"type": "text", "sensitive": name in sensitive} for name in ("id", "email")}
    local.define(people={"columns": columns, "key": ["id", "email"]})
    local.fill("people", "id, email", [("1", "a@example.org")])
    local.run()
    right, wrong = (local.cli("diff", "shop", "--to", 1, "--key", f"{n}@example.org", code=None) for n in "ab")
    assert right.output == wrong.output and "added" not in right.output
    assert "1 added" in local.cli("diff", "shop", "--to", 1, "--key", "a@example.org", "--reveal").output


def test_a_key_of_any_type_is_found_as_it_is_shown(project):
    values = {
        "decimal": ("1.50", "2"),
        "float": (0.1, 2),
        "boolean": ("true", "false"),
        "timestamp": ("2024-01-02T03:04:05.250Z", "2024-01-02T03:04:05Z"),
        "local_timestamp": ("2024-01-02 03:04:05", "2024-01-03 00:00:00"),
        "text": ("O'Hare, $1 %", "x"),
    }
    project.define(**{f"by_{kind}": {"columns": {"id": kind}} for kind in values})
    for kind, pair in values.items():
        project.fill(f"by_{kind}", "id", [(value,) for value in pair])
    project.stage()
    for name, table in api.diff("shop", workspace=project.root).tables.items():
        for row in table.rows:
            assert api.diff("shop", workspace=project.root, key=row.key["id"]).tables[name].rows == [row]
    assert api.diff("shop", workspace=project.root, key="\0").tables == {}
