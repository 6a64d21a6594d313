"""A file that was read and not published waits for a decision, unless a later one covers it."""

import os
import threading

import pytest

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.sources.files.file_pull import FilePull
from pipeline.store.postgres.postgres_database import Postgres
from pipeline.store.saved_pulls import count_waiting
from pipeline.store.sqlite.sqlite_database import Sqlite
from tests.support.harness import counts, found

TABLE = {"write": "merge", "columns": {"id": "integer", "v": "integer"}}


def lines(ids, v=1, header="id,v"):
    return "".join(f"{line}\n" for line in (header, *(f"{n},{v}" for n in ids)))


def ids(project):
    return [row[0] for row in project.rows("t")]


@pytest.fixture
def export(project):
    """One file that brings each day's new rows."""
    project.define({"type": "file", "path": "export.csv"}, t=TABLE)

    def day(content, expect):
        project.write("export.csv", content)
        return project.run(expect)

    project.day = day
    day(lines([1]), "promoted")
    return project


@pytest.mark.parametrize(("decision", "kept", "quarantined"), [("approve", [2], 25), ("reject", [], 0)])
def test_a_held_file_waits_when_the_next_one_overwrites_it(export, decision, kept, quarantined):
    export.day(lines(range(10, 35), "junk") + "2,1\n", "held")
    record = export.day(lines(range(100, 1100)), "held")
    assert "25 of 26 new or changed rows in the saved copy of export.csv" in export.log
    assert ("source", "warn") in found(record) and export.json("status", code=4)[0]["saved_pulls"] == 2
    output = export.cli(decision, "shop", 2).output
    assert ("Discarded the saved copy of export.csv." in output) == (decision == "reject")
    export.run()
    assert (ids(export), len(export.reasons())) == ([1, *kept, *range(100, 1100)], quarantined)
    assert export.json("status")[0]["saved_pulls"] == 0 and not list(export.root.glob("staging/shop/saved/*"))


def test_rejecting_the_later_run_discards_only_the_file_at_fault(export):
    export.day(lines([2], "junk"), "held")
    export.day(lines([3]), "held")
    export.day(lines([4]), "held")
    export.cli("reject", "shop")
    export.run()
    assert ids(export) == [1, 3, 4]


def test_a_file_that_was_only_staged_is_not_lost(export):
    export.write("export.csv", lines([2]))
    export.stage()
    assert counts(export.day(lines([3]), "promoted"), "t") == {"read": 2, "inserted": 2}


@pytest.mark.parametrize(
    ("bad", "outcome"),
    [
        (lines([2, 3, 4], "junk"), "held"),
        (lines([2, 3, 4], header="id,w"), "blocked"),
        (lines([2, 3, 4], header="number,v"), "blocked"),
        (lines([2, 3]) + '4,"1\n', "error"),
        ("", "error"),
    ],
)
def test_a_corrected_file_covers_the_one_that_stopped_the_run(export, bad, outcome):
    export.day(bad, outcome)
    assert found(export.day(lines([2, 3, 4]), "promoted")) == []
    assert (ids(export), export.reasons()) == ([1, 2, 3, 4], [])


@pytest.mark.parametrize(("bad", "outcome"), [(lines([2], header="number,v"), "blocked"), ('id,v\n2,"1\n', "error")])
def test_a_file_whose_keys_cannot_be_read_is_not_covered_by_another_days(export, bad, outcome):
    export.day(bad, outcome)
    export.day(lines([3]), outcome)
    export.cli("reject", "shop")
    export.run()
    assert ids(export) == [1, 3]


def test_a_hold_lapses_when_the_published_file_is_put_back(export):
    export.day(lines([1], "junk"), "held")
    export.day(lines([1]), "unchanged")
    assert export.json("status")[0]["saved_pulls"] == 0


def test_a_file_that_is_moved_away_while_another_source_is_down_is_still_loaded(project):
    sources = {"db": {"type": "file", "path": "in/*.csv"}, "other": {"type": "file", "path": "other.csv"}}
    project.define({"type": "file"}, {"sources": sources}, t=TABLE, u=TABLE | {"from": "other"})
    project.write("in/a.csv", lines([1]))
    project.run("error")
    assert "not waiting" in project.cli("reject", "shop", 1, code=2).output
    (project.root / "in/a.csv").unlink()
    project.write("other.csv", lines([1]))
    project.run()
    assert ids(project) == [1]


def test_a_snapshot_covers_the_held_one_before_it(project):
    project.define({"type": "file", "path": "in/*.csv"}, t=TABLE | {"write": "mirror"})
    for day, rows, outcome in ((1, 100, "promoted"), (2, 10, "held")):
        project.write(f"in/{day}.csv", lines(range(rows)))
        project.run(outcome)
    (project.root / "in/2.csv").unlink()
    project.run("held")
    project.write("in/3.csv", lines(range(101)))
    project.run()
    assert len(ids(project)) == 101 and project.json("status")[0]["saved_pulls"] == 0


def test_a_held_backfill_is_not_pushed_aside_by_the_schedule(export):
    export.write("old.csv", lines([7], "junk"))
    export.cli("run", "--source", f"db={export.root / 'old.csv'}", code=4)
    assert found(export.day(lines([2]), "blocked")) == [("waiting_backfill", "block")]
    export.cli("approve", "shop", 2)
    export.run()
    assert (ids(export), len(export.reasons())) == ([1, 2], 1)


@pytest.mark.parametrize(("ending", "published"), [("12", "1234.56"), ("", "1234.56"), ("13", "13"), ("12\n", "12")])
def test_the_beginning_of_a_published_value_at_the_very_end_of_a_file_does_not_replace_it(project, ending, published):
    project.define({"type": "file", "path": "export.csv"}, t={"columns": {"id": "integer", "v": "decimal"}})
    for last in ("1234.56\n", ending):
        project.write("export.csv", f"id,v\n1,7\n2,\n3,0.5\n4,{last}")
        project.run()
    assert project.rows("t")[-1] == (4, published)


@pytest.mark.parametrize("limit", ["mostly", "share"])
def test_a_good_file_cannot_carry_a_bad_one_past_a_tolerance(project, limit):
    checks = {"cast": {"severity": "block", "share": 0.1}} if limit == "share" else {}
    project.define({"type": "file", "path": "in/*.csv"}, t=TABLE | {"checks": checks})
    project.suite("t", ("column_values_to_be_between", {"column": "v", "min_value": 0, "mostly": 0.9}))
    project.write("in/1.csv", lines([1], -1 if limit == "mostly" else "junk") + "2,1\n")
    project.write("in/2.csv", lines(range(10, 100)))
    assert project.run("blocked").faulty_pulls == {"db": [1]}
    assert "in in/1.csv" in project.log


def test_a_few_common_lines_do_not_make_the_next_days_file_a_correction(project):
    project.define({"type": "file", "path": "export.csv"}, t={"write": "merge", "key": [], "columns": {"v": "integer"}})
    project.write("export.csv", "v\n" + "1\n2\n" * 20)
    project.stage()
    project.write("export.csv", "v\n1\n2\n9\n")
    assert project.run().tables["t"].read == 43


def test_rejecting_discards_only_the_file_that_first_broke_a_rule_of_the_whole_table(export):
    export.suite("t", ("column_max_to_be_between", {"column": "v", "max_value": 5}))
    for day, v in ((2, 9), (3, 1), (4, 1)):
        export.day(lines([day], v), "blocked")
    assert export.json("reject", "shop")["discarded"] == ["the saved copy of export.csv"]
    export.run()
    assert ids(export) == [1, 3, 4]


def test_rejecting_a_change_of_the_contract_keeps_the_files(export):
    export.define({"type": "file", "path": "export.csv"}, t=TABLE | {"columns": {"id": "integer", "v": "text"}})
    for day in (2, 3):
        export.day(lines([day]), "held")
    assert export.json("reject", "shop")["discarded"] == []
    export.define({"type": "file", "path": "export.csv"}, t=TABLE)
    export.run()
    assert ids(export) == [1, 2, 3]


@pytest.mark.parametrize("values", [["10.5", "3.25", "4.75", "12"], ["120", "130", "140", "145", "150", "75"]])
def test_a_whole_file_without_its_last_line_end_loads_as_usual(local, values):
    local.define({"type": "file", "path": "t.csv"}, t={"columns": {"id": "integer", "v": "decimal"}})
    local.write("t.csv", "\n".join(["id,v", *(f"{n},{v}" for n, v in enumerate(values))]))
    assert found(local.run()) == []


def test_a_file_that_changes_after_its_reading_but_before_its_copy_is_neither_published_nor_kept(export, monkeypatch):
    is_read, reading = threading.Event(), FilePull._read

    def read(*arguments):
        yield from reading(*arguments)
        is_read.set()

    def keep_file(db, name, path):
        assert is_read.wait(20)
        export.write("export.csv", lines([3, 4]))

    with monkeypatch.context() as patch:
        patch.setattr(FilePull, "_read", read)
        for database in (Sqlite, Postgres):
            patch.setattr(database, "keep_file", keep_file)
        record = export.day(lines([2]), "error")
    assert [finding.message for finding in record.findings] == ["export.csv changed while it was being read."]
    assert (record.saved_pulls, ids(export)) == ({}, [1])
    export.run()
    assert ids(export) == [1, 3, 4]


def test_a_saved_copy_that_is_cut_short_is_not_loaded_for_the_whole(local):
    local.define({"type": "file", "path": "export.csv"}, t=TABLE)
    local.write("export.csv", lines([1, 2]))
    local.cli("stage", "shop")
    local.write("export.csv", lines([3]))
    (copy,) = local.root.glob("staging/shop/saved/*")
    copy.write_text(lines([1]))
    assert "the saved copy of export.csv is damaged" in local.run("error").findings[0].message
    local.cli("reject", "shop")
    local.run()
    assert local.query("SELECT id FROM t") == [(3,)]


def test_a_saved_copy_is_on_the_disk_before_the_journal_lists_it(local, monkeypatch):
    synced = {}

    def fsync(handle):
        with store.reading(Workspace.open(local.root), "shop") as db:
            synced[os.fstat(handle).st_ino] = count_waiting(db, {})

    local.define({"type": "file", "path": "export.csv"}, t=TABLE)
    local.write("export.csv", lines([1]))
    monkeypatch.setattr(os, "fsync", fsync)
    local.cli("stage", "shop")
    (copy,) = local.root.glob("staging/shop/saved/*")
    assert synced == {copy.stat().st_ino: 0, copy.parent.stat().st_ino: 0}
