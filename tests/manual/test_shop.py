"""The shop in the guide for people who come from dbt, built as the guide says."""

import shutil

from tests.manual.pages import Page
from tests.support.harness import CHECKOUT

SHOP, DEFINITION = CHECKOUT / "docs/examples/shop", "datasets/shop/dataset.yml"
GUIDE = Page("docs/from-dbt.md")
RULES, MARTS, VIEWS = (block.text for block in GUIDE.blocks if block.language == "yaml")
FIRST_RUN, BLOCKED_RUN = (
    block.text.rpartition("$ lockgate run\n")[2].removesuffix("...\n")
    for block in GUIDE.blocks
    if block.language == "console"
)


def test_changing_only_a_payment_blocks_the_run_and_names_the_order(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.configure(datasets=[])
    shutil.copytree(SHOP / "data", project.root / "data")
    project.cli("add", "shop", "--from", "data/*.csv")
    for folder in ("models", "tests"):
        shutil.copytree(SHOP / folder, project.root / "datasets/shop" / folder)
    ruled = {line.partition(":")[0]: line for line in RULES.splitlines(keepends=True)}
    lines = project.read(DEFINITION).splitlines(keepends=True)
    project.write(DEFINITION, "".join(ruled.get(line.partition(":")[0], line) for line in lines) + MARTS + VIEWS)
    project.cli("adopt", "shop", "--yes")
    assert FIRST_RUN in project.cli("run").output
    spent = [(row[0], row[3], float(row[4])) for row in project.rows("customer_facts")]
    assert spent == [(1, 2, 42), (2, 2, 83.4), (3, 1, 0.3), (4, 0, 0)]

    published = project.contents()
    project.write("data/payments.csv", project.read("data/payments.csv").replace("1350", "1050"))
    assert "order_id is 102" in project.cli("run", "--dry-run", code=3).output
    project.cli("status")
    assert BLOCKED_RUN in project.cli("run", code=3).output
    assert project.contents() == published


def test_the_guide_counts_the_lines_that_are_written_by_hand():
    sql = sum(len(path.read_text().splitlines()) for path in SHOP.glob("*/*.sql"))
    total = sql + len((RULES + MARTS + VIEWS).splitlines())
    assert f"With {sql} lines of SQL, that is all that is written by hand: {total} lines" in GUIDE.path.read_text()
