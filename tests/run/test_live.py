"""Live sources, append tables, surrogates and `watch`."""

import itertools
import json
import signal
import sqlite3
import subprocess
import sys

import psycopg
import pytest

from tests.support.harness import CHECKOUT, counts, found
from tests.support.web import Reply

READINGS = {
    "write": "append",
    "key": ["station", "at"],
    "surrogate": "id",
    "columns": {"station": "text", "at": "integer", "bikes": "integer"},
}
ONLY_CHANGES = {"only_changes": {"entity": "station", "order_by": "at"}}


@pytest.fixture
def feed(project, site):
    def define(table=None, source=None, **more):
        project.define(
            {"type": "http", "url": site.url, "live": True, "retries": 0} | (source or {}),
            readings=READINGS | (table or {}),
            **more,
        )

    def poll(*rows, expect="promoted", extra=None, **options):
        site.answer = lambda request: [
            dict(zip(READINGS["columns"], row, strict=False)) | (extra or {}) for row in rows
        ]
        return project.run(expect, **options)

    project.redefine, project.poll = define, poll
    define()
    return project


def test_an_append_table_keeps_each_key_once_and_quarantines_a_rewrite(feed):
    feed.poll(("b", 1, 5), ("a", 1, 5))
    record = feed.poll(("a", 1, 5), ("b", 1, 6), ("a", 2, 5))
    assert counts(record, "readings") == {"read": 3, "inserted": 1, "unchanged": 1, "quarantined": 1}
    assert feed.rows("readings") == [(1, "a", 1, 5), (3, "a", 2, 5), (2, "b", 1, 5)]
    assert feed.reasons() == ["its key is already published with other content"]
    feed.poll(expect="unchanged")


def test_the_database_refuses_to_change_an_append_table_also_after_a_rollback(feed):
    feed.poll(("a", 1, 5))
    feed.poll(("a", 2, 5))
    feed.cli("rollback", "shop", "--to", 1, "--remove-appended")
    own = ["TRUNCATE readings"]
    if feed.database == "sqlite":
        own = ["REPLACE INTO readings VALUES (9, 'a', 1, 0, 1)", "REPLACE INTO readings VALUES (1, 'z', 1, 0, 1)"]
    for statement in ("UPDATE readings SET bikes = 0", "DELETE FROM readings", *own):
        with pytest.raises((sqlite3.Error, psycopg.Error), match="append-only"):
            feed.query(statement)
    assert feed.rows("readings") == [(1, "a", 1, 5)]


def test_a_rollback_removes_appended_rows_only_when_told_and_no_number_is_used_twice(feed):
    feed.poll(("a", 1, 5))
    feed.poll(("a", 2, 5))
    assert "--remove-appended" in feed.cli("rollback", "shop", "--to", 1).output
    assert len(feed.rows("readings")) == 2
    feed.cli("rollback", "shop", "--to", 1, "--remove-appended")
    assert feed.query("SELECT id, at FROM _history_readings") == [(2, 2)]
    feed.poll(("a", 3, 5), expect="held")
    feed.cli("approve", "shop")
    assert feed.rows("readings") == [(1, "a", 1, 5), (3, "a", 3, 5)]


POLLS = [
    [("a", 1, 5), ("b", 1, None)],
    [("a", 2, 5), ("b", 2, None)],
    [("a", 3, 6), ("b", 3, 0)],
    [("a", 3, 7), ("b", 4, 0)],
    [("a", 5, 5), ("b", 5, 0)],
]


@pytest.mark.parametrize("staged_only", [(), (1, 2, 3), (0, 1, 2, 3)])
def test_only_changes_keeps_the_same_rows_whether_pulls_load_singly_or_as_a_backlog(feed, site, staged_only):
    feed.redefine(ONLY_CHANGES)
    for number, rows in enumerate(POLLS):
        site.answer = lambda request, rows=rows: [dict(zip(READINGS["columns"], row, strict=True)) for row in rows]
        assert (feed.stage if number in staged_only else feed.run)(None).exit_code == 0
    assert sorted(feed.rows("readings")) == [
        (1, "a", 1, 5),
        (2, "b", 1, None),
        (3, "a", 3, 6),
        (4, "b", 3, 0),
        (5, "a", 5, 5),
    ]
    assert feed.reasons() == ["its key is already published with other content"]


def test_pulls_that_were_not_promoted_are_kept_and_load_once_the_definition_is_fixed(feed, site):
    feed.poll(("a", 1, 5))
    for at in (2, 3, 3):
        feed.poll(("a", at, 5), extra={"docks": 9}, expect="blocked")
    site.answer = lambda request: Reply(status=503)
    feed.run("error")
    assert feed.json("status", code=1)[0]["saved_pulls"] == 2
    feed.redefine(
        {
            "expects": ["station", "at", "bikes", {"name": "docks", "optional": True}],
            "columns": READINGS["columns"] | {"docks": "integer"},
        }
    )
    feed.poll(("a", 4, 5))
    assert [row[2:] for row in feed.rows("readings")] == [(1, 5, None), (2, 5, 9), (3, 5, 9), (4, 5, None)]
    assert feed.json("status")[0]["saved_pulls"] == 0


def test_rejecting_a_blocked_run_discards_only_the_pull_at_fault(feed):
    feed.poll(("a", 1), expect="blocked")
    feed.poll(("a", 2, 5), expect="blocked")
    assert "lockgate reject shop 1" in feed.log
    feed.cli("reject", "shop")
    feed.poll(("a", 3, 5))
    assert [row[2] for row in feed.rows("readings")] == [2, 3]


@pytest.mark.parametrize(("decision", "quarantined"), [("approve", 1), ("reject", 0)])
def test_a_held_pull_waits_for_the_stewards_decision(feed, decision, quarantined):
    feed.poll(("a", 1, "junk"), expect="held")
    feed.cli(decision, "shop")
    feed.poll(("a", 2, 5))
    assert (len(feed.rows("readings")), len(feed.reasons())) == (1, quarantined)


def test_a_mirror_of_a_live_source_holds_the_newest_pull(feed, site):
    feed.redefine(listed={"key": "station", "expects": list(READINGS["columns"]), "columns": {"station": "text"}})
    site.answer = lambda request: [{"station": "a", "at": 1, "bikes": 1}]
    feed.stage()
    feed.poll(("b", 2, 5))
    assert (feed.rows("listed"), len(feed.rows("readings"))) == ([("b",)], 2)


def test_frequent_versions_share_a_changelog_entry_and_a_finding_is_logged_once_a_day(feed):
    for at, day in enumerate([1, 1, 1, 1, 2]):
        record = feed.poll(("a", at, 5), ("b", at, "junk"), now=f"2025-01-0{day}T10:0{at}Z")
        assert found(record) == [("cast", "quarantine")]
    headings = [line for line in feed.changelog.splitlines() if line.startswith("## ")]
    assert headings == ["## shop, version 5", "## shop, versions 2 to 4", "## shop, version 1"]
    assert "| readings | 3 | 0 | 0 |" in feed.changelog and "whole number (3 rows)" in feed.changelog
    assert feed.log.count("is not a whole number") == feed.log.count("PROMOTED") == 2


def test_stamps_and_surrogates_stay_with_a_row(project):
    stamps = {"load": ("integer", "version"), "at": ("timestamp", "time"), "how": ("text", "operation")}
    columns = {"code": "text", "v": "integer"} | {
        name: {"type": kind, "stamp": stamp} for name, (kind, stamp) in stamps.items()
    }
    project.define(t={"key": "code", "surrogate": "id", "columns": columns})
    for day, rows in enumerate(
        [[("b", 1), ("B", 1), ("a", 1)], [("b", 2), ("B", 1)], [("b", 2), ("B", 1), ("a", 1)]], 1
    ):
        project.fill("t", "code, v", rows)
        project.run(now=f"2025-01-0{day}T00:00Z")
    assert project.rows("t") == [
        (1, "B", 1, 1, "2025-01-01T00:00:00Z", "I"),
        (4, "a", 1, 3, "2025-01-03T00:00:00Z", "I"),
        (3, "b", 2, 2, "2025-01-02T00:00:00Z", "U"),
    ]
    project.cli("rollback", "shop", "--to", 1)
    assert [(row[0], row[3], row[5]) for row in project.rows("t")] == [(1, 1, "I"), (2, 1, "I"), (3, 1, "I")]


class Watch:
    def __init__(self, project):
        command = [sys.executable, "-m", "pipeline", "-C", project.root, "watch"]
        self.process = subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True)

    def until(self, outcome):
        assert any(f": {outcome}" in line for line in itertools.islice(self.process.stdout, 100))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()


def test_watch_survives_an_outage_a_hold_and_a_kill_and_loses_no_pull(feed, site):
    served, state = [], {"now": "up"}

    def answer(request):
        if state["now"] == "down":
            return Reply(status=503)
        served.append(len(served))
        return [{"station": "a", "at": served[-1], "bikes": 1} | ({"docks": 1} if state["now"] == "drifted" else {})]

    site.answer = answer
    feed.redefine(source={"every": "0.1s"})
    with Watch(feed) as watch:
        for state["now"], outcome in (
            ("up", "promoted"),
            ("down", "error"),
            ("up", "promoted"),
            ("drifted", "blocked"),
        ):
            watch.until(outcome)
        watch.until("blocked")
        # Killed between polls, since an answer that is still on the wire cannot have been saved.
        state["now"] = "down"
        watch.until("error")
    state["now"] = "up"
    feed.redefine({"checks": {"column_added": "hold"}}, {"every": "0.1s"})
    with Watch(feed) as watch:
        watch.until("held")
        assert json.loads(feed.process("approve", "shop", "--json").stdout)["outcome"] == "promoted"
        watch.until("promoted")
        watch.process.send_signal(signal.SIGTERM)
        assert watch.process.stdout.read().endswith("Stopped.\n") and watch.process.wait() == 0
    assert [row[2] for row in feed.rows("readings")] == served


def test_watch_keeps_to_the_pace_that_a_source_asks_for(local):
    local.write(
        "datasets/shop/source.py",
        """
        from datetime import timedelta
        from pipeline.sources.feed import Records

        def pull(feed):
            feed.wait = timedelta(seconds=60)
            yield Records([{"station": "a", "at": int(feed.now.timestamp()), "bikes": 1}])
    """,
    )
    local.define({"type": "python", "function": "source.pull", "live": True}, readings=READINGS)
    local.run(now="2025-01-01T00:00:00Z", paced=True)
    local.run("unchanged", now="2025-01-01T00:00:50Z", paced=True)
    local.run(now="2025-01-01T00:01:00Z", paced=True)
    local.run(now="2025-01-01T00:01:01Z")


def test_half_an_emoji_costs_one_row_and_an_unreadable_pull_can_be_rejected(feed):
    feed.poll(("a", 1, 5), ("\ud83d", 1, 5))
    assert len(feed.reasons()) == 1
    feed.poll(("a", 2, 5), extra={"x.y": 1, "x": {"y": 2}}, expect="error")
    feed.poll(("a", 3, 5), expect="error")
    feed.cli("reject", "shop")
    feed.poll(("a", 4, 5))
    assert [row[2] for row in feed.rows("readings")] == [1, 3, 4]


def test_rejecting_an_old_run_again_cannot_discard_a_later_pull(feed, site):
    for _ in range(2):
        feed.poll(("a", 1), expect="blocked")
    feed.cli("reject", "shop", 2)
    site.answer = lambda request: [{"station": "a", "at": 2, "bikes": 1}]
    feed.stage()
    feed.cli("reject", "shop", 1)
    feed.poll(("a", 3, 5))
    assert [row[2] for row in feed.rows("readings")] == [2, 3]


def test_a_rejected_pull_cannot_be_published_through_a_later_held_run(feed):
    for at in (1, 2):
        feed.poll(("a", at, "junk"), expect="held")
    feed.cli("reject", "shop", 1)
    feed.cli("approve", "shop", 2, code=2)
    feed.poll(("a", 3, 5), expect="held")
    feed.cli("approve", "shop")
    assert len(feed.reasons()) == 1


def test_a_key_that_returns_with_only_an_ignored_difference_is_no_conflict_in_a_backlog(feed, site):
    feed.redefine(
        {
            "only_changes": ONLY_CHANGES["only_changes"] | {"ignore": "beat"},
            "columns": READINGS["columns"] | {"beat": "integer"},
        }
    )
    site.answer = lambda request: [{"station": "a", "at": 1, "bikes": 5, "beat": 1}]
    feed.stage()
    assert counts(feed.poll(("a", 1, 5), extra={"beat": 2}), "readings") == {"read": 2, "inserted": 1, "duplicate": 1}


def test_a_rollback_that_brings_a_parent_back_releases_the_appended_rows_that_wait_for_it(project):
    columns = {"id": "integer", "team": {"type": "integer", "references": "teams.id"}}
    project.define(
        {"cursor": {"log": "id"}, "lookback": 0},
        teams={"columns": {"id": "integer"}},
        log={"write": "append", "columns": columns},
    )
    for teams, log in (([1, 2], [(1, 1)]), ([1], [(1, 1)]), ([1], [(1, 1), (2, 2), (3, 1)])):
        project.fill("teams", "id", [(team,) for team in teams])
        project.fill("log", "id, team", log)
        project.run()
    project.cli("rollback", "shop", "--to", 1)
    project.fill("teams", "id", [(1,), (2,)])
    project.run("held")
    project.cli("approve", "shop")
    assert (len(project.rows("log")), project.reasons()) == (3, [])
