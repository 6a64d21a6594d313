"""Files that arrive late, come again, are renamed, or come several at once."""

import pytest

from pipeline.errors import Failure
from pipeline.sources.files.sequence import Sequencer
from pipeline.store.saved_pulls import File
from tests.support.harness import counts, found

KEYED = {"write": "merge", "columns": {"id": "integer", "v": "integer"}}
KEYLESS = {"write": "merge", "key": [], "columns": {"v": "integer"}}


@pytest.fixture
def folder(project):
    def define(table, path="in/*.csv"):
        project.define({"type": "file", "path": path}, t=table)
        project.header = ",".join(table["columns"])

    def drop(name, *rows):
        project.write(f"in/{name}.csv", "".join(f"{line}\n" for line in (project.header, *rows)))

    def archive(name):
        (project.root / f"in/{name}.csv").rename(project.root / f"archived {len(list(project.root.iterdir()))}")

    project.use, project.drop, project.archive = define, drop, archive
    return project


def values(project):
    return sorted(row[0] for row in project.rows("t"))


@pytest.mark.parametrize(
    "names",
    [
        ["stock_12-31-2026", "stock_01-01-2027"],
        ["31.12.2026", "01.01.2027", "15.01.2027"],
        ["a 12-31-26", "a 01-01-27", "a 01-28-27"],
        ["Dec 2026", "Jan 2027", "Feb 2027"],
        ["x_5-Apr-2026", "x_1-May-2026"],
        ["x_12-2026", "x_01-2027"],
        ["x20261231T2300", "x20261231T2301", "x20270101T0000"],
        ["2026/12/31/x", "2027/01/01/x"],
        ["part-9", "part-10"],
    ],
)
def test_names_are_ordered_by_their_dates_or_numbers(names):
    files = [File(f"in/{name}.csv", "", 0, 0) for name in names]
    assert Sequencer(files, [], None).in_order(files[::-1]) == files


def test_dates_that_can_be_ordered_in_two_ways_need_the_setting():
    files = [File(name, "", 0, 0) for name in ("02-01-2027.csv", "01-02-2027.csv")]
    with pytest.raises(Failure, match="two ways"):
        Sequencer(files, [], None).in_order(files)
    assert Sequencer(files, [], True).in_order(files) == files


@pytest.mark.parametrize("database", ["sqlite"])
@pytest.mark.parametrize("names", [("stock_12-31-2026", "stock_01-01-2027"), ("export", "export (1)")])
@pytest.mark.parametrize("together", [False, True])
def test_a_mirror_follows_the_new_file_wherever_its_name_sorts(folder, names, together):
    folder.use(KEYED | {"write": "mirror"})
    folder.drop(names[0], "1,1")
    together or folder.run()
    folder.drop(names[1], "1,2")
    assert found(folder.run()) == [("source", "warn")] * together
    assert folder.rows("t") == [(1, 2)]
    folder.run("unchanged")
    folder.run("unchanged", full=True)


@pytest.mark.parametrize("write", ["merge", "mirror"])
@pytest.mark.parametrize(
    ("database", "names"),
    [
        ("sqlite", ("x_2027-01-02", "x_2027-01-01")),
        ("sqlite", ("x_01-01-2027", "x_12-31-2026")),
        ("sqlite", ("10", "9")),
        ("postgres", ("x_2027-01-02", "x_2027-01-01")),
    ],
    indirect=["database"],
)
def test_a_late_file_is_held_before_it_replaces_newer_values(folder, write, names):
    folder.use(KEYED | {"write": write})
    folder.drop(names[0], "1,2")
    folder.run()
    folder.drop(names[1], "1,1")
    assert found(folder.run("held")) == [("late_file", "hold")]
    assert f"in/{names[1]}.csv is older than in/{names[0]}.csv" in folder.log and folder.rows("t") == [(1, 2)]
    folder.cli("approve", "shop")
    folder.run("unchanged", full=True)
    assert folder.rows("t") == [(1, 1)]


def test_late_files_that_replace_nothing_newer_pass_in_silence(folder):
    folder.use(KEYED)
    for name, row in (("north_2027-01-05", "1,1"), ("south_2027-01-01", "2,1"), ("south_2027-01-02", "2,2")):
        folder.drop(name, row)
        assert found(folder.run()) == []


def test_an_old_file_that_is_sent_again_is_held_but_a_new_day_may_equal_an_old_one(folder):
    folder.use(KEYED)
    for name, row in (("day 1", "1,1"), ("day 2", "1,2"), ("day 3", "1,1"), ("day 4", "1,4")):
        folder.drop(name, row)
        folder.run()
    folder.drop("again", "1,2")
    assert found(folder.run("held")) == [("late_file", "hold")]


def test_reading_everything_again_cannot_undo_a_file_that_has_been_moved_away(folder):
    folder.use(KEYED)
    for name, row in (("a", "1,1"), ("b", "1,2")):
        folder.drop(name, row)
        folder.run()
    folder.archive("b")
    assert found(folder.run("held", full=True)) == [("late_file", "hold")]


@pytest.mark.parametrize("run_between", [False, True])
def test_without_a_key_a_name_that_is_used_again_is_a_new_file(folder, run_between):
    folder.use(KEYLESS)
    folder.drop("export", 1, 2, 3)
    folder.run()
    folder.archive("export")
    run_between and folder.run("unchanged")
    folder.drop("export", 3, 4, 5)
    assert found(folder.run()) == []
    folder.run("unchanged", full=True)
    assert values(folder) == [1, 2, 3, 3, 4, 5]


@pytest.mark.parametrize(("run_between", "outcome"), [(False, "promoted"), (True, "held")])
def test_without_a_key_a_file_that_is_saved_anew_with_a_correction_replaces_its_rows(folder, run_between, outcome):
    folder.use(KEYLESS)
    folder.drop("export", 1, 2, 3)
    folder.run()
    folder.archive("export")
    run_between and folder.run("unchanged")
    folder.drop("export", 1, 2, 4)
    assert counts(folder.run(outcome), "t") == {"read": 3, "inserted": 1, "unchanged": 2, "deleted": 1}
    run_between and folder.cli("approve", "shop")
    folder.run("unchanged", full=True)
    assert values(folder) == [1, 2, 4]


SALES = {"write": "merge", "key": [], "columns": {"day": "date", "shop": "text", "amount": "integer"}}


def sales(day, extra):
    return [f"2026-03-{day},{shop},{100 + 10 * n + extra}" for n, shop in enumerate("abcde")]


@pytest.mark.parametrize("run_between", [False, True])
def test_without_a_key_a_file_that_is_saved_anew_with_every_row_corrected_does_not_double(folder, run_between):
    folder.use(SALES)
    folder.drop("export", *sales(10, 0))
    folder.run()
    folder.archive("export")
    run_between and folder.run("unchanged")
    folder.drop("export", *sales(10, 1))
    (finding,) = folder.run("held").findings
    assert "most of them but for amount. Approving replaces them." in finding.message
    folder.cli("approve", "shop")
    assert folder.query("SELECT count(*), min(amount) FROM t") == [(5, 101)]


@pytest.mark.parametrize("extra", [0, 1])
def test_without_a_key_the_same_shops_on_the_next_day_are_new_rows(folder, extra):
    folder.use(SALES)
    folder.drop("export", *sales(10, 0))
    folder.run()
    folder.archive("export")
    folder.drop("export", *sales(11, extra))
    assert found(folder.run()) == [] and folder.value("SELECT count(*) FROM t") == 10


def test_without_a_key_a_file_that_is_overwritten_with_other_rows_is_held(folder):
    folder.use(KEYLESS)
    folder.drop("export", 1, 2)
    folder.run()
    folder.drop("export", 3, 4)
    assert found(folder.run("held")) == [("reused_name", "hold")]
    folder.cli("reject", "shop")
    (folder.root / "in/export.csv").rename(folder.root / "in/second.csv")
    folder.run()
    assert values(folder) == [1, 2, 3, 4]


def test_without_a_key_nothing_doubles_when_files_are_copied_or_renamed(folder):
    folder.use(KEYLESS)
    folder.drop("a", 1, 1, "bad")
    folder.drop("a copy", 1, 1, "bad")
    assert ("repeated_file", "warn") in found(folder.run())
    folder.drop("a (1)", 1, 1, "bad")
    assert found(folder.run("unchanged")) == [("repeated_file", "warn")]
    (folder.root / "in/a.csv").rename(folder.root / "in/z.csv")
    assert found(folder.run("unchanged")) == []
    (folder.root / "in").rename(folder.root / "inbox")
    folder.use(KEYLESS, "inbox/*.csv")
    assert found(folder.run("unchanged")) == []
    folder.cli("run", "--source", f"db={folder.root / 'inbox/z.csv'}")
    assert (values(folder), len(folder.reasons())) == ([1, 1], 1)


def test_a_good_row_is_published_although_a_later_file_of_the_run_has_a_bad_one_for_its_key(folder):
    folder.use(KEYED)
    folder.drop("1", "1,1", "2,bad", "3,1")
    folder.drop("2", "1,bad", "2,2", "3,2")
    assert counts(folder.run(), "t") == {"read": 6, "inserted": 3, "duplicate": 2, "quarantined": 1}
    assert (folder.rows("t"), len(folder.reasons())) == ([(1, 1), (2, 2), (3, 2)], 1)


def test_a_rollback_takes_the_ledger_back_with_it(folder):
    folder.use(KEYED)
    for day in (1, 2):
        folder.drop(day, f"{day},1")
        folder.run()
    folder.cli("rollback", "shop", "--to", 1)
    assert counts(folder.run("held"), "t") == {"read": 1, "inserted": 1}
    folder.cli("reject", "shop")
    folder.cli("rollback", "shop", "--to", 2)
    assert counts(folder.run("unchanged"), "t") == {}


@pytest.mark.parametrize("database", ["sqlite"])
def test_what_is_stored_about_files_grows_with_their_number_and_no_faster(folder):
    folder.use(KEYED)
    for day in range(1, 21):
        folder.drop(day, f"{day},1")
        folder.run()
    sizes = [size for (size,) in folder.query("SELECT length(progress) FROM _progress ORDER BY version")]
    assert max(sizes) - min(sizes) < 20 and folder.value("SELECT count(*) FROM _files") == 20


def test_without_a_key_one_shared_row_does_not_make_a_correction(folder):
    folder.use(KEYLESS)
    folder.drop("export", 1, 2, 3)
    folder.run()
    folder.drop("export", 3, 4, 5)
    assert found(folder.run("held")) == [("reused_name", "hold")]


def test_without_a_key_a_file_that_grows_and_is_renamed_does_not_double(folder):
    folder.use(KEYLESS)
    folder.drop("log", 1, 2, 3, 4)
    folder.run()
    folder.archive("log")
    folder.drop("rotated", 1, 2, 3, 4, 5)
    assert counts(folder.run(), "t") == {"read": 5, "inserted": 1, "unchanged": 4}


@pytest.mark.parametrize("write", ["merge", "append"])
def test_without_a_key_a_file_that_has_grown_and_its_copy_do_not_double(folder, write):
    folder.use(KEYLESS | {"write": write})
    folder.drop("log 1", 1, 2, 3, 4)
    folder.run()
    for name in ("log 1", "log 2"):
        folder.drop(name, 1, 2, 3, 4, 5)
    folder.run()
    assert folder.value("SELECT count(*) FROM t") == 5


def test_a_late_file_is_held_also_for_a_row_that_is_set_aside_and_in_a_backfill(folder):
    folder.use(KEYED)
    folder.drop("2027-01-02", "1,2")
    folder.run()
    folder.write("2026-01-01.csv", "id,v\n1,1\n")
    assert "is older than" in folder.cli("run", "--source", f"db={folder.root / '2026-01-01.csv'}", code=4).output
    folder.cli("reject", "shop")
    folder.drop("2027-01-01", "1,none", "2,1")
    assert found(folder.run("held"), "hold") == [("late_file", "hold")]


def test_a_rollback_names_the_later_files_that_have_been_moved_away(folder):
    folder.use(KEYED)
    for number in (1, 2, 3):
        folder.drop(f"part-{number}", f"{number},0")
        folder.run()
    folder.archive("part-1")
    folder.archive("part-2")
    told = folder.cli("rollback", "shop", "--to", 1).output
    assert "1 file loaded since version 1 cannot be found" in told and "want back: in/part-2.csv." in told


def test_status_says_that_a_run_is_due_while_saved_files_wait(folder):
    folder.use(KEYED)
    folder.drop("part-1", "1,0")
    folder.write("in/part-2.csv", "id\n2\n")
    folder.run(None)
    folder.cli("reject", "shop")
    told = folder.cli("status").output
    assert "1 pull, not yet published" in told and "A run is due" in told and "lockgate run shop" in told
    folder.archive("part-2")
    folder.run()
    assert folder.json("status")[0]["condition"] == "well"
