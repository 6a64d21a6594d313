import pytest

from pipeline import api
from pipeline.errors import Invalid
from pipeline.steward.correction_form import row_to_correct

COLUMNS = {"id": "integer", "invoice": {"type": "text", "unique": True}, "total": "integer"}
GOOD = [(1, "A", 5), (2, "B", 6)]
NEGATIVE = "select id, total from {{ ref('orders') }} where total < 0"


def blocked(project, rows, **more):
    project.define(orders={"columns": COLUMNS, "checks": {"cast": "block"}} | more)
    project.write("datasets/shop/tests/negative.sql", NEGATIVE)
    project.fill("orders", "id, invoice, total", GOOD)
    project.run()
    project.fill("orders", "id, invoice, total", rows)
    assert "add `--stopped`" in project.cli("run", code=3).output


def correct(project, *arguments, code=0):
    return project.cli("correct", "shop", *arguments, "--stopped", code=code).output


@pytest.mark.parametrize(
    ("rows", "arguments", "published"),
    [
        ([*GOOD, (3, "C", "free")], [3, "--set", "total=7"], [*GOOD, (3, "C", 7)]),
        ([*GOOD, (3, "C", -1)], [3, "--dismiss"], GOOD),
        ([(1, "A", 5), (2, "B", -6), (3, "C", 7)], ["--replace", "total=-6", "--with", 6], [*GOOD, (3, "C", 7)]),
    ],
)
def test_a_steward_can_correct_the_rows_that_block_a_run(project, rows, arguments, published):
    blocked(project, rows)
    assert "brings its data again, with this correction" in correct(project, "orders", *arguments)
    assert project.rows("orders") == GOOD
    assert project.run(None).findings == []
    assert project.rows("orders") == published
    assert [correction.rows for correction in api.corrections("shop", workspace=project.root)] == [1]


def test_the_failures_of_a_blocked_run_can_be_edited_and_handed_back(local):
    blocked(local, [*GOOD, (3, "C", -7), (4, "D", -8)])
    local.cli("failures", "shop", "-o", file := local.root / "failed.csv")
    file.write_text(file.read_text().replace("-", ""))
    correct(local, "orders", "--file", file)
    local.run()
    assert local.rows("orders") == [*GOOD, (3, "C", 7), (4, "D", 8)]


def test_a_correction_that_would_not_help_leaves_the_blocked_run_to_be_read(local):
    blocked(local, [*GOOD, (3, "C", -7)])
    assert "add --stopped" in local.cli("correct", "shop", "orders", 3, "--dismiss", code=2).output
    assert "nothing to waive" in correct(local, "orders", 3, "--waive", "unique", code=2)
    assert "No row of orders" in correct(local, "orders", "--replace", "total=-8", "--with", 8, code=2)
    correct(local, "orders", 3, "--set", "total=7")
    assert "lockgate run shop" in local.cli("status", code=3).output
    assert "No run of shop is held or blocked" in correct(local, "orders", 3, "--set", "total=8", code=2)


@pytest.mark.parametrize(("bad", "value"), [((3, "A", 7), "invoice=C"), ((3, "C", "free"), "total=7")])
def test_the_advice_for_a_blocked_first_run_leads_to_its_correction(local, bad, value):
    local.fill("orders", "id, invoice, total", [*GOOD, bad])

    def run(severity, outcome):
        columns = COLUMNS | {"invoice": COLUMNS["invoice"] | {"severity": severity}}
        local.define(orders={"columns": columns, "checks": {"cast": severity}})
        local.run(outcome)

    run("block", "blocked")
    assert "to `warn`" in correct(local, "orders", 3, "--set", value, code=2)
    with pytest.raises(Invalid, match="published nothing yet"):
        row_to_correct(local.workspace, "shop", "orders", ["3"], None, stopped=True)
    run("warn", "promoted")
    local.cli("correct", "shop", "orders", 3, "--set", value)
    run("block", "unchanged")
    assert local.rows("orders") == [*GOOD, (3, "C", 7)]


def test_a_rule_that_blocks_judges_the_new_value_and_can_be_waived(local):
    limited = COLUMNS | {"total": {"type": "integer", "max": 100, "severity": "block"}}
    blocked(local, [*GOOD, (3, "C", 500)], columns=limited)
    assert "at most 100" in correct(local, "orders", 3, "--set", "total=400", code=2)
    ((*_, words),) = row_to_correct(local.workspace, "shop", "orders", ["3"], None, stopped=True).reasons
    correct(local, "orders", 3, "--waive", words)
    local.run()
    assert local.rows("orders") == [*GOOD, (3, "C", 500)]
