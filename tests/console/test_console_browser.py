"""The console in headless Chromium, on both stores."""

import math
from datetime import UTC, datetime

import pytest

from tests.checks.test_learned_checks import define_sales, drop, in_cents
from tests.console.test_console import hold
from tests.dashboard.test_dashboards import example
from tests.support.console import drawn, serving

MARKUP = '<a href="/x">a</a><img src=/x onerror=alert(1)></script>&amp; %{y}'
SHORT_MARKUP = "<b>b</b><br>&lt;"


def test_a_bookmark_from_an_earlier_start_leads_to_its_page(tab, project):
    with serving(hold(project).root) as console, tab.page.context.new_page() as page:
        page.goto(console.address)
        page.goto(f"{console.origin}/earlier/datasets/shop/quarantine?reason=age", wait_until="commit")
        page.wait_for_url(f"{console.origin}{console.home}/datasets/shop/quarantine?reason=age")
        assert "age is not" in page.inner_text("main")


def point_at(page, shape):
    """Plotly covers its shapes with a layer that takes the clicks."""
    shape.scroll_into_view_if_needed()
    box = shape.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_selector(".hovertext")


def click_bar(page, panel, number):
    point_at(page, page.locator(f"#{panel} .point path").nth(number))
    page.mouse.down()
    page.mouse.up()
    page.wait_for_selector(f"#{panel}", state="detached")
    drawn(page)


def bars(page, panel):
    trace = page.eval_on_selector(f"#{panel} .chart", "chart => chart.data[0]")
    labels, values = (trace["y"], trace["x"]) if trace["orientation"] == "h" else (trace["x"], trace["y"])
    return {label: value for label, value in zip(labels, values, strict=True) if value}


def test_a_held_run_is_approved_with_a_note(project, visit):
    page = visit(hold(project))
    assert "token" not in page.url and page.evaluate("document.cookie") == ""
    page.get_by_role("link", name="Review run 2").click()
    assert page.locator("ins").first.inner_text() == "<b>renamed</b>"
    page.get_by_label("Note").fill("The school confirmed it.")
    page.get_by_role("button", name="Approve and publish").click()
    page.wait_for_selector("h1 .promoted")
    assert project.value("SELECT note FROM _versions WHERE version = 2") == "The school confirmed it."
    assert project.value("SELECT count(*) FROM people") == 500

    page.set_viewport_size({"width": 380, "height": 700})
    for tab in ("Runs", "Quarantine", "Changelog", "Dictionary", "Dashboard", "Trends"):
        page.goto(page.locator(".tabs").get_by_role("link", name=tab).get_attribute("href"))
        assert page.title().startswith(tab) and page.evaluate("document.documentElement.scrollWidth") <= 380
    drawn(page)
    assert page.locator(".main-svg .scatterlayer .trace").count() == 2


def test_the_sfpd_dashboard_agrees_with_sql_down_to_the_hour(tmp_path, database, site, monkeypatch, visit):
    project = example("sfpd", tmp_path, database, site, monkeypatch)
    site.now = datetime(2025, 1, 20, 20, tzinfo=UTC)
    project.run(now=site.now)

    def agrees(panel, label, condition):
        def counted(by):
            sql = f"SELECT {by}, count(DISTINCT incident_id) FROM crimes WHERE {condition} GROUP BY 1"
            return {str(name): reports for name, reports in project.query(sql)}

        assert page.locator("#totals dd").first.inner_text() == f"{counted('0 + 0')['0']:,}"
        assert bars(page, panel) == counted(label)
        assert bars(page, "resolutions") == counted("resolution")

    page = visit(project)
    page.goto("datasets/sfpd/dashboard")
    drawn(page)
    agrees("by_year", "incident_time_id / 1000000", "1 = 1")
    unplaced = project.value("SELECT count(DISTINCT incident_id) FROM crimes WHERE latitude IS NULL")
    assert f"Not on the map: no place given (incidents: {unplaced})." in page.inner_text("#places")
    across, up = page.eval_on_selector(
        "#places .chart", "({_fullLayout: l}) => [l.xaxis, l.yaxis].map(axis => Math.abs(axis._m))"
    )
    assert across / up == pytest.approx(math.cos(math.radians(37.76)), rel=0.01)

    click_bar(page, "by_year", 1)
    agrees("by_month", "'Jan'", "incident_date >= '2025-01-01'")
    click_bar(page, "by_month", 0)
    page.get_by_label("Weekday").select_option("Friday")
    page.wait_for_url("**weekday=5")
    drawn(page)
    agrees("by_day", "incident_date", "incident_date IN ('2025-01-03', '2025-01-10', '2025-01-17')")
    assert page.locator("#by_day .xtick").all_text_contents() == ["2025-01-03", "2025-01-10", "2025-01-17"]
    click_bar(page, "by_day", 1)
    assert page.url.endswith("year=2025&month=1&weekday=5&date=2025-01-10")
    agrees("by_hour", "incident_time_id % 100", "incident_date = '2025-01-10'")

    largest = next(iter(bars(page, "categories").items()))
    click_bar(page, "categories", 0)
    sql = "SELECT incident_subcategory, count(DISTINCT incident_id) FROM crimes WHERE incident_date = '2025-01-10'"
    assert bars(page, "subcategories") == dict(
        project.query(f"{sql} AND incident_category = '{largest[0]}' GROUP BY 1")
    )
    assert "Not filtered by category." in page.inner_text("#resolutions")
    assert "Not filtered" not in page.inner_text("#subcategories")
    page.go_back()
    page.wait_for_selector("#categories")
    drawn(page)
    # Each digit of the day makes a date, whose answer arrives before the next digit.
    page.get_by_label("Date").focus()
    page.keyboard.press("Tab")
    for digit, date in (("1", "2025-01-01"), ("4", "2025-01-14")):
        page.keyboard.press(digit)
        page.wait_for_url(f"**/dashboard?date={date}")
        drawn(page)
    agrees("by_hour", "incident_time_id % 100", "incident_date = '2025-01-14'")
    page.get_by_role("link", name="Clear filters").click()
    page.wait_for_selector("#by_year")
    drawn(page)
    agrees("by_year", "incident_time_id / 1000000", "1 = 1")


def test_markup_in_data_is_shown_as_text(project, visit):
    project.define(things={"columns": {"id": "integer", "name": "text"}})
    project.fill("things", "id, name", [(1, MARKUP), (2, SHORT_MARKUP)])
    project.run()
    sql = "SELECT name, id, id AS latitude, id AS longitude, name AS label FROM {{ ref('things') }} AS t ORDER BY id"
    chart = {"sql": sql, "label": "name", "value": "id"}
    panels = {
        "bar": {"kind": "bar", "drill": "name", "unless": "name", **chart},
        "ranking": {"kind": "ranking", **chart},
        "line": {"kind": "line", "series": "name", **chart},
        "heatmap": {"kind": "heatmap", "series": "name", **chart},
        "map": {"kind": "map", "backdrop": sql, **chart},
        "table": {"kind": "table", "sql": sql},
        "alone": {**chart, "kind": "ranking", "value": ["id", "latitude"], "sql": f"{sql} LIMIT 1"},
    }
    project.write("datasets/shop/dashboard.yml", {"filters": {"name": {"options": sql}}, "panels": panels})
    page = visit(project)
    page.goto("datasets/shop/dashboard")
    drawn(page)
    assert page.locator("#table td").first.inner_text() == MARKUP
    for texts in ("#bar .xtick", "#line .legendtext", "#heatmap .ytick", "#map .textpoint"):
        assert set(page.locator(texts).all_text_contents()) == {MARKUP, SHORT_MARKUP}, texts
    assert set(page.locator("#ranking .ytick").all_text_contents()) == {MARKUP[:27] + "…", SHORT_MARKUP}
    frame, tick = (page.locator(f"#alone {part}").first.bounding_box() for part in (".chart", ".xtick"))
    assert tick["y"] + tick["height"] <= frame["y"] + frame["height"]
    point_at(page, page.locator("#bar .point path").first)
    assert page.locator(".hovertext").text_content().startswith(MARKUP)
    assert page.locator("main img, main b, .chart a").count() == 0
    click_bar(page, "bar", 0)
    assert page.locator("#filter-name").input_value() == MARKUP


def five_days_of_sales(project, change=dict):
    define_sales(project)
    for day in range(1, 6):
        drop(project, day, change)
        project.run()


def picture(page):
    """Each label, with the lengths of its two bars."""
    rows = page.get_by_role("table", name="before and after").locator("tbody tr").all()
    lengths = "bars => bars.map(bar => bar.position * bar.clientWidth)"
    return {row.locator("th").inner_text(): row.locator("progress").evaluate_all(lengths) for row in rows}


def test_a_learned_finding_shows_its_column_before_and_after_on_the_page_and_in_the_file(project, visit):
    five_days_of_sales(project)
    drop(project, 6, in_cents)
    project.run("held")
    project.cli("show", "shop", 6, "--html", project.root / "run.html")
    page = visit(project)

    def is_pictured():
        for width, scheme in ((1200, "light"), (360, "dark")):
            page.set_viewport_size({"width": width, "height": 700})
            page.emulate_media(color_scheme=scheme)
            lengths = picture(page)
            assert lengths["10 to 100"][0] > 50 and lengths["10 to 100"][1] == 0
            assert lengths["1,000 to 10,000"][0] == 0 and lengths["1,000 to 10,000"][1] > 50
            assert "0.0%" in page.get_by_role("row", name="10 to 100").inner_text()
            assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.goto("datasets/shop/runs/6")
    is_pictured()
    page.get_by_role("link", name="See the history of total").click()
    drawn(page)
    assert page.inner_text("h1") == "total in sales" and page.evaluate("document.documentElement.scrollWidth") <= 360
    page.goto("about:blank")
    page.set_content(project.read("run.html"))
    is_pictured()
    assert page.locator("a, script").count() == 0


def test_trends_draws_any_column_and_shows_markup_in_its_values_as_text(project, visit):
    five_days_of_sales(project, lambda row: row | {"town": MARKUP if row["id"] % 4 else "York"})
    drop(project, 6, lambda row: row | {"town": ""})
    project.run("held")
    page = visit(project)
    page.goto("datasets/shop/runs/6")
    assert list(picture(page)) == [MARKUP, "York", "(empty)"] and page.locator("main img").count() == 0

    def choose(name, option):
        page.select_option(f"#filter-{name}", option)
        page.wait_for_url(f"**{name}={option}")
        drawn(page)

    page.goto("datasets/shop/trends")
    drawn(page)
    choose("table", "sales")
    choose("column", "total")
    high, median, low = page.eval_on_selector("#spread .chart", "chart => chart.data")
    assert median["x"] == ["v1", "v2", "v3", "v4", "v5"]
    assert all(5 < a < b < c < 90 for a, b, c in zip(low["y"], median["y"], high["y"], strict=True))
    assert page.locator("#figures tbody tr").count() == 5
    choose("column", "town")
    assert set(page.locator("#labels .legendtext").all_text_contents()) == {MARKUP, "York"}
    assert f"{MARKUP} 75.0%, York 25.0%" in page.inner_text("#figures") and page.locator("main img").count() == 0
