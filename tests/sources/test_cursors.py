"""Incremental pulls, from SQLite and from Postgres."""

import psycopg
import pytest

from tests.support.harness import counts, found

EVENTS = {"write": "merge", "timezone": "UTC", "columns": {"id": "integer", "at": "timestamp"}}
VERSIONED = {"write": "merge", "columns": {"id": "integer", "seq": "integer", "v": "integer"}}


@pytest.fixture
def source(request, project):
    """The settings of a source on the same engine as the store. `project.sql` then changes that source."""
    if project.database == "sqlite":
        yield {}
        return
    with request.getfixturevalue("server").database() as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA pipeline")
        project.sql = connection.execute
        yield {"url": url}


def test_ties_and_late_rows_each_arrive_once(project, source):
    project.define(source | {"cursor": "at"}, events=EVENTS)
    project.sql(
        "CREATE TABLE events (id integer, at timestamp);"
        "INSERT INTO events VALUES (0, '2020-01-01 00:00:00'), (1, '2025-01-01 10:00:00')"
    )
    project.run()
    project.sql("INSERT INTO events VALUES (2, '2025-01-01 10:00:00'), (3, '2025-01-01 09:59:58'), (4, NULL)")
    assert counts(project.run(), "events") == {"read": 4, "inserted": 3, "unchanged": 1}
    project.run("unchanged")
    assert [row[0] for row in project.rows("events")] == [0, 1, 2, 3, 4]


def test_a_time_in_the_far_future_does_not_stop_later_rows(project, source):
    project.define(source | {"cursor": "at"}, events=EVENTS)
    project.sql(
        "CREATE TABLE events (id integer, at timestamptz);"
        "INSERT INTO events VALUES (1, '2025-01-01 10:00:00Z'), (2, '2205-01-01 10:00:00Z')"
    )
    project.run()
    project.sql("INSERT INTO events VALUES (3, '2025-01-01 01:00:00-12:00')")
    assert counts(project.run(), "events")["inserted"] == 1


def test_a_huge_number_does_not_stop_later_rows(local):
    local.define({"cursor": "seq"}, t=VERSIONED)
    local.fill("t", "id, seq, v", [(n, n, 0) for n in range(500)] + [(500, 10**12, 0), (501, "junk", 0)])
    local.run()
    local.sql("INSERT INTO t VALUES (502, 502, 0)")
    assert counts(local.run(), "t") == {"read": 101, "inserted": 1, "unchanged": 99, "quarantined": 1}


def test_a_time_in_another_spelling_is_read_and_quarantined(local):
    local.define({"cursor": "at"}, events=EVENTS)
    local.fill("events", "id, at", [(1, "2025-01-01 10:00:00")])
    local.run()
    local.sql("INSERT INTO events VALUES (2, ''), (3, '01/05/2025 10:00'), (4, 'n/a')")
    assert counts(local.run(), "events") == {"read": 4, "inserted": 1, "unchanged": 1, "quarantined": 2}


def test_a_pull_by_cursor_deletes_nothing_until_a_full_one(project, source):
    project.define(source | {"cursor": "id", "lookback": 0}, t={"columns": {"id": "integer"}})
    project.sql("CREATE TABLE t (id integer); INSERT INTO t VALUES (1), (2), (3)")
    project.run()
    project.sql("DELETE FROM t WHERE id = 1")
    assert counts(project.run("unchanged"), "t") == {"read": 1, "unchanged": 1}
    assert counts(project.run(full=True), "t")["deleted"] == 1


def test_the_cursor_moves_only_with_a_promotion(project):
    project.define({"cursor": "id", "lookback": 0}, t={"columns": {"id": "integer"}})
    project.fill("t", "id", [(1,)])
    project.run()
    project.fill("t", "id", [(1,), (2,), (3,), (None,)])
    project.run("blocked")
    project.fill("t", "id", [(1,), (2,), (3,)])
    assert counts(project.run(), "t")["inserted"] == 2


def test_a_changed_definition_retries_quarantine_and_warns_until_a_full_run(project):
    source = {"cursor": "id", "lookback": 0}
    project.define(source, t={"columns": {"id": "integer", "v": "integer"}})
    project.fill("t", "id, v", [(1, "-"), (2, 2), (3, 3)])
    project.run()
    project.define(source, t={"null_markers": ["-"], "columns": {"id": "integer", "v": "integer"}})
    assert found(project.run()) == found(project.run("unchanged")) == [("outdated_rows", "warn")]
    assert project.rows("t")[0] == (1, None)
    assert found(project.run("unchanged", full=True)) == found(project.run("unchanged")) == []


def test_one_of_two_conflicting_rows_does_not_win_by_being_read_again(project):
    project.define({"cursor": "seq", "lookback": 0}, t=VERSIONED)
    project.fill("t", "id, seq, v", [(6, 0, 0), (5, 1, 1), (5, 2, 2)])
    project.run()
    project.run("unchanged")
    project.sql("INSERT INTO t VALUES (5, 3, 3), (7, 4, 0)")
    project.sql("DELETE FROM t WHERE seq = 2")
    project.run()
    assert (project.rows("t")[0], project.reasons()) == ((5, 3, 3), [])


def test_a_late_older_record_replaces_neither_a_newer_row_nor_a_newer_entry(project):
    columns = VERSIONED["columns"] | {"team": {"type": "integer", "references": "teams.id"}}
    project.define(
        {"cursor": {"t": "seq"}, "lookback": 0},
        teams={"columns": {"id": "integer"}},
        t=VERSIONED | {"columns": columns, "latest_by": "v"},
    )
    project.fill("teams", "id", [(1,)])
    project.fill("t", "id, seq, v, team", [(1, 1, 2, 9), (2, 2, 2, 1), (3, 3, 1, 1)])
    project.run()
    project.sql("INSERT INTO t VALUES (1, 4, 1, 1), (2, 5, 1, 1), (4, 6, 1, 1)")
    project.run()
    project.sql("INSERT INTO teams VALUES (9)")
    project.run()
    assert project.rows("t")[:2] == [(1, 1, 2, 9), (2, 2, 2, 1)]


def numbered(first, last, word):
    return "INSERT INTO t VALUES " + ", ".join(f"({n}, '{word} {n}')" for n in range(first, last + 1))


WORDS = {"write": "merge", "columns": {"id": "integer", "word": "text"}}


@pytest.mark.parametrize(("kept", "last"), [(0, 10), (0, 950), (0, 1010), (500, 1010)])
def test_ids_that_start_again_or_are_wound_back_all_arrive(project, source, kept, last):
    project.define(source | {"cursor": "id"}, t=WORDS | {"checks": {"learned": "warn"}})
    project.sql(f"CREATE TABLE t (id integer, word text); {numbered(1, 1000, 'old')}")
    project.run()
    project.sql(f"DELETE FROM t WHERE id > {kept}; {numbered(kept + 1, last, 'new')}")
    assert ("source", "warn") in found(project.run())
    assert project.value("SELECT count(*) FROM t WHERE word LIKE 'new%'") == last - kept
    assert counts(project.run("unchanged"), "t")["read"] == min(last, 100)


def test_ids_that_start_again_and_skip_those_behind_the_cursor_all_arrive(project, source):
    project.define(source | {"cursor": "id"}, t=WORDS | {"checks": {"learned": "warn"}})
    project.sql(f"CREATE TABLE t (id integer, word text); {numbered(1, 1000, 'old')}")
    project.run()
    project.sql(f"DELETE FROM t; {numbered(1, 300, 'new')}; {numbered(2001, 2100, 'new')}")
    assert ("source", "warn") in found(project.run())
    assert project.value("SELECT count(*) FROM t WHERE word LIKE 'new%'") == 400


def test_a_row_that_appears_just_behind_the_cursor_arrives(local):
    local.define({"cursor": "id", "lookback": 0}, t=WORDS)
    local.sql(f"CREATE TABLE t (id, word); {numbered(1, 50, 'old')}; INSERT INTO t VALUES (1000000, 'typo')")
    local.run()
    local.sql(numbered(51, 51, "new"))
    assert counts(local.run(), "t")["inserted"] == 1


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM t WHERE id < 950",
        "DELETE FROM t WHERE id % 2 = 0",
        "UPDATE t SET word = 'edited' WHERE id IN (899, 900)",
        "UPDATE t SET id = id + 5000 WHERE id BETWEEN 880 AND 900",
    ],
)
def test_purges_and_edits_are_not_taken_for_a_restart(local, change):
    local.define({"cursor": "id"}, t=WORDS)
    local.sql(f"CREATE TABLE t (id, word); {numbered(1, 1000, 'old')}")
    local.run()
    local.sql(f"{change}; {numbered(1001, 1001, 'new')}")
    record = local.run()
    assert found(record) == [] and counts(record, "t")["read"] <= 122


def test_rows_that_share_a_number_are_not_taken_for_a_restart(local):
    local.define({"cursor": "seq", "lookback": 0}, t=VERSIONED)
    local.fill("t", "id, seq, v", [(n, n // 40, 0) for n in range(200)])
    local.run()
    local.fill("t", "id, seq, v", [(n, n // 40, 0) for n in reversed(range(200))])
    assert counts(local.run("unchanged"), "t")["read"] == 40
