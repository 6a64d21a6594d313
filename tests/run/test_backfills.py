"""Windows, catching up in steps, and backfills."""

import json
import subprocess
from datetime import date, timedelta

import pytest

from tests.support.harness import counts, found
from tests.support.web import Reply

SOURCE = """
    from datetime import date, timedelta
    from pipeline.sources.feed import Records, Window

    def pull(feed):
        today = feed.now.date()
        start = date.fromisoformat(feed.cursor["next"]) if feed.cursor else feed.since or today - timedelta(2)
        last = feed.until or today + timedelta(1)
        end = min(start + timedelta(3), last)
        rows = feed.http.get(feed.url, {"from": str(start), "to": str(end)}).json
        yield Records(rows, window=Window("day", start, end))
        feed.more = end < last
        feed.cursor["next"] = str(end if feed.more else today - timedelta(2))
"""
NOW = "2025-01-20T12:00Z"


@pytest.fixture
def daily(project, site):
    """The service has ten events for each day of January up to the 20th."""
    project.events = [{"id": n, "day": str(date(2025, 1, 1) + timedelta(n // 10)), "v": 1} for n in range(200)]
    project.down_from = "never"

    def answer(request):
        start, end = request.query["from"], request.query["to"]
        return (
            Reply(status=500) if start >= project.down_from else [e for e in project.events if start <= e["day"] < end]
        )

    site.answer = answer
    project.write("datasets/shop/source.py", SOURCE)
    source = {"type": "python", "function": "source.pull", "url": site.url, "backfills": True, "retries": 0}
    project.define(
        source,
        events={
            "columns": {"id": "integer", "day": "date", "v": "integer"},
            "freshness": {"column": "day", "block_after": "2d"},
        },
    )
    return project


def test_a_window_deletes_only_within_itself_and_its_end_is_outside(daily):
    daily.events[195]["v"] = daily.events[5]["v"] = "junk"
    daily.cli("run", "--since", "2025-01-01", "--now", NOW)
    daily.events = [event for event in daily.events if event["id"] not in (5, 169, 170, 195)]
    assert counts(daily.run(now=NOW), "events") == {"read": 28, "unchanged": 28, "deleted": 1}
    assert (len(daily.rows("events")), len(daily.reasons())) == (197, 1)
    daily.events = [event for event in daily.events if event["id"] not in (9, 10)]
    daily.cli("run", "--since", "2025-01-01", "--until", "2025-01-02", "--now", NOW)
    assert [row[0] for row in daily.rows("events")][7:9] == [8, 10]


def test_deletions_are_judged_against_the_window_and_not_the_table(daily):
    daily.events += [{"id": n, "day": "2025-01-01", "v": 1} for n in range(1000, 2000)]
    daily.cli("run", "--since", "2025-01-01", "--now", NOW)
    del daily.events[175:200]
    daily.run("held", now=NOW)
    assert "25 of 30 rows" in daily.log


def test_an_interrupted_backfill_resumes_and_moves_no_cursor(daily, site):
    command = ["run", "--since", "2025-01-01", "--until", "2025-01-11", "--now", NOW]
    daily.down_from = "2025-01-07"
    assert daily.json(*command, code=1)[0]["version"] == 2
    daily.down_from = "never"
    site.requests.clear()
    (record,) = daily.json(*command)
    assert (record["tables"]["events"]["inserted"], [f["severity"] for f in record["findings"]]) == (40, ["warn"])
    daily.run(now=NOW)
    assert [request.query["from"] for request in site.requests] == ["2025-01-07", "2025-01-10", "2025-01-18"]


def test_missed_days_are_caught_up_in_steps(daily):
    daily.run(now="2025-01-03T12:00Z")
    record = daily.run(now=NOW)
    assert (len(daily.rows("events")), counts(record, "events")["inserted"], found(record)) == (200, 170, [])


@pytest.mark.parametrize("database", ["sqlite"])
def test_the_wrapper_catches_up_too(daily):
    today = date.today()  # noqa: DTZ011
    daily.events = [{"id": n, "day": str(today - timedelta(n)), "v": 1} for n in range(1, 6)]
    daily.run(now=f"{today - timedelta(3)}T12:00Z")
    subprocess.run([daily.root / "bin/run_pipeline.sh"], check=True, capture_output=True)
    assert len(daily.rows("events")) == 5


def test_a_file_stands_in_for_a_source_and_deletes_nothing(daily, site, tmp_path):
    daily.run(now=NOW)
    (tmp_path / "old [1].json").write_text(json.dumps([{"id": 900, "day": "2020-01-01", "v": 1}]))
    for outcome in ("promoted", "unchanged"):
        assert daily.json("run", "--source", f"db={tmp_path / 'old [1].json'}")[0]["outcome"] == outcome
    assert (len(daily.rows("events")), len(site.requests)) == (31, 1)
    assert "has no source bd" in daily.cli("run", "--source", f"bd={tmp_path / 'old [1].json'}", code=2).output


def test_a_source_can_ask_what_is_published_in_a_window(daily):
    probe = """
        held = feed.published("events", Window("day", date(2025, 1, 4), date(2025, 1, 7)))
        feed.warnings.append(f"Has {held and [day.day for day in held]}.")
"""
    daily.write("datasets/shop/source.py", SOURCE + probe)
    assert "Has None." in daily.cli("run", "--since", "2025-01-05", "--until", "2025-01-08", "--now", NOW).output
    assert "db: Has [5, 6]." in [finding.message for finding in daily.run(now=NOW).findings]


def test_a_sqlite_file_stands_in_for_a_sql_source(people, tmp_path):
    people.source = tmp_path / "old.db"
    people.fill("people", "id INTEGER, name TEXT", [(500, "old")])
    people.cli("run", "--source", f"db={people.source}")
    assert len(people.rows("people")) == 101
    assert people.cli("run", "--since", "2020-01-01", code=2).output.count("range of dates") == 1


def test_a_source_reads_the_table_that_it_needs_as_it_will_be(project):
    project.write(
        "datasets/shop/source.py",
        """
        from pipeline.sources.feed import Records

        def pull(feed):
            yield Records([{"id": row["id"] * 10} for row in feed.tables["places"]], complete=True)
    """,
    )
    sources = {
        "db": {"type": "sql", "url": "sqlite:///source.db"},
        "calls": {"type": "python", "function": "source.pull", "needs": ["places"], "every": "1d"},
    }
    project.define(
        settings={"sources": sources},
        results={"from": "calls", "columns": {"id": "integer"}},
        places={"columns": {"id": "integer"}},
    )
    for places in ([(1,), ("bad",)], [(2,), (3,)]):
        project.fill("places", "id", places)
        project.run()
    assert project.rows("results") == [(20,), (30,)]


def test_a_download_that_lacks_an_optional_column_leaves_its_published_values(project):
    project.define(
        t={"write": "merge", "columns": {"id": "integer", "v": "text", "w": {"type": "text", "optional": True}}},
        source={"type": "file", "path": "t.csv"},
    )
    project.write("t.csv", "id,v,w\n1,a,kept\n")
    project.run()
    project.write("download.csv", "id,v\n1,\n2,b\n")
    project.cli("run", "--source", f"db={project.root / 'download.csv'}")
    assert project.rows("t") == [(1, None, "kept"), (2, "b", None)]


def test_a_download_that_lacks_a_column_leaves_the_rows_that_cleaning_made_of_it(local):
    local.write("datasets/shop/clean.py", "def t(frame):\n    return frame.rename(columns={'w': 'note'})\n")
    expects = ["id", {"name": "w", "optional": True}]
    table = {"write": "merge", "clean": "clean.t", "expects": expects, "columns": {"id": "integer", "note": "text"}}
    local.define({"type": "file", "path": "t.csv"}, t=table)
    local.write("t.csv", "id,w\n1,kept\n")
    local.run()
    local.write("download.csv", "id\n1\n2\n")
    local.cli("run", "--source", f"db={local.root / 'download.csv'}")
    assert local.rows("t") == [(1, "kept"), (2, None)]
