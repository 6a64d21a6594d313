"""What Trends says of one column, and what it and a finding's picture must leave out."""

from pipeline.steward.column_history import column_history
from tests.checks.test_learned_checks import SALES, define_sales, drop, in_cents
from tests.console.test_console import SHOP, words
from tests.support.console import serving


def publish(project, *days):
    for day in days:
        drop(project, day)
        project.run()


def versions(project):
    history = column_history(project.workspace, "shop", "sales", "total")
    return list(history.figures), history.rolled_back


def test_versions_that_were_rolled_back_are_left_out_until_they_are_restored(project):
    define_sales(project)
    publish(project, 1, 2, 3)
    project.cli("rollback", "shop", "--to", 1)
    assert versions(project) == ([1], [2, 3])
    with serving(project.root) as console:
        page = console.get(f"{SHOP}/trends?table=sales&column=total")
    assert "left out: versions 2, 3." in words(page) and '"v1"' in page and '"v2"' not in page
    project.cli("rollback", "shop", "--to", 2)
    assert versions(project) == ([1, 2], [3])


def test_an_append_table_that_a_rollback_left_alone_keeps_its_history(local):
    define_sales(local, write="append")
    publish(local, 1, 2)
    local.cli("rollback", "shop", "--to", 1)
    assert versions(local) == ([1, 2], [])


def test_a_column_that_has_just_been_marked_sensitive_shows_no_value_in_trends_or_a_picture(local):
    define_sales(local)
    publish(local, 1, 2, 3, 4, 5)
    drop(local, 6, in_cents)
    local.run("held")
    pages = [f"{SHOP}/trends?table=sales&column={column}" for column in ("town", "total")]
    with serving(local.root) as console:
        town, total = map(console.get, pages)
        assert "York" in town and "Median" in total and "before and after" in console.get(f"{SHOP}/runs/6")
        marked = {name: {"type": SALES["columns"][name], "sensitive": True} for name in ("town", "total")}
        define_sales(local, columns=SALES["columns"] | marked)
        town, total = map(console.get, pages)
        assert "York" not in town and "Median" not in total and "before and after" not in console.get(f"{SHOP}/runs/6")
        assert "This column is sensitive" in town and "1 120 0.0% 4" in words(town)


def test_a_column_that_is_unknown_or_has_no_figures_says_so(local):
    define_sales(local)
    publish(local, 1)
    local.query("DELETE FROM _profiles")
    with serving(local.root) as console:
        assert "No figures yet" in console.get(f"{SHOP}/trends?table=sales&column=total")
        assert "There is no column totl" in console.get(f"{SHOP}/trends?table=sales&column=totl", 400)
