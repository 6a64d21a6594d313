"""One unreadable file in a drop folder waits with its reason, and the others load."""

import os

import pytest

from tests.support.console import serving
from tests.support.harness import counts, found

TABLE = {"write": "merge", "columns": {"id": "integer", "v": "integer"}}
SOURCE = {"type": "file", "path": "in/*"}
BAD = 'id,v\n3,2\n4,2\n1,"2\n'


def waiting(project, bad="in/2.csv", later="in/3.csv", table=TABLE, outcome="promoted"):
    project.define(SOURCE, t=table)
    project.write(bad, BAD)
    project.write(later, "id,v\n1,3\n")
    return project.run(outcome)


def test_it_is_reported_once_and_outlasts_later_versions_until_it_is_rejected(project, hook):
    project.configure(notify=[hook.address])
    record = waiting(project)
    assert counts(record, "t") == {"read": 1, "inserted": 1} and "in/2.csv cannot be read" in record.findings[0].message
    project.write("in/4.csv", "id,v\n4,4\n")
    project.run()
    assert found(project.run("unchanged")) == [("source", "warn")]
    (status,) = project.json("status", code=1)
    assert (status["condition"], status["saved_pulls"]) == ("unreadable", 1) and "in/2.csv" in status["waiting"]
    assert hook.titles() == ["Lockgate: shop has a file that cannot be read"]
    assert "--file" in project.cli("reject", "shop", code=2).output
    project.cli("reject", "shop", "--file", "in/3.csv", code=2)
    assert project.json(*status["next"].partition("lockgate ")[2].split())["discarded"] == [
        "the saved copy of in/2.csv"
    ]
    assert found(project.run("unchanged")) == [] and project.json("status")[0]["saved_pulls"] == 0
    assert project.rows("t") == [(1, 3), (4, 4)] and not list(project.root.glob("staging/shop/saved/*"))


def test_one_that_comes_alone_is_told_once_and_so_is_each_further_one(local, hook):
    local.configure(notify=[hook.address])
    local.define(SOURCE, t=TABLE)
    for day, outcome in enumerate(["error", "promoted", "error", "promoted"], 1):
        local.write(f"in/{day}.csv", f"id,v\n{day},1\n" if outcome == "promoted" else BAD.replace("4", f"4{day}"))
        local.run(outcome)
    assert hook.titles() == ["Lockgate: shop run 1 ended as error", "Lockgate: shop run 3 ended as error"]
    local.write("in/5.csv", BAD)
    local.write("in/6.csv", "id,v\n6,1\n")
    local.run()
    assert hook.titles()[2:] == ["Lockgate: shop has a file that cannot be read"]


@pytest.mark.parametrize(("bad", "later"), [("in/2.csv", "in/3.csv"), ("in/north.csv", "in/south.csv")])
def test_its_replacement_is_judged_as_a_late_file(local, bad, later):
    local.write(bad, BAD)
    local.write(later, "id,v\n1,3\n")
    os.utime(local.root / bad, (1e9, 1e9))
    local.define(SOURCE, t=TABLE)
    local.run()
    local.write(bad, "v,id\n2,1\n")
    assert found(local.run("held"), "hold") == [("late_file", "hold")]
    local.cli("approve", "shop")
    assert local.rows("t") == [(1, 2)] and local.json("status")[0]["saved_pulls"] == 0


def test_its_saved_copy_loads_once_a_setting_reads_it(project):
    project.define(SOURCE, t=TABLE)
    project.write("in/1.dat", "id,v\n1,1\n")
    project.write("in/2.csv", "id,v\n2,2\n")
    project.run()
    (project.root / "in/1.dat").unlink()
    project.run("unchanged")
    project.define(SOURCE | {"format": "csv"}, t=TABLE)
    project.run()
    assert project.rows("t") == [(1, 1), (2, 2)] and project.json("status")[0]["saved_pulls"] == 0


def test_the_others_keep_the_order_of_their_dates(local):
    local.write("in/01.02.2026.csv", "id,v\n1,2\n")
    waiting(local, "in/notes.doc", "in/31.01.2026.csv")
    assert local.rows("t") == [(1, 2)]


def test_another_days_file_under_a_name_that_comes_daily_does_not_replace_it(local):
    local.define(SOURCE, t=TABLE)
    for content, outcome in (("id,v\n9,9\n", "promoted"), (BAD, "error"), ("id,v\n8,8\n", "promoted")):
        local.write("in/export.csv", content)
        local.run(outcome)
    assert counts(local.run("unchanged"), "t") == {} and local.json("status", code=1)[0]["condition"] == "unreadable"


@pytest.mark.parametrize(
    "table",
    [
        TABLE | {"checks": {"late_file": "off"}},
        TABLE | {"write": "append", "key": ["id", "v"], "only_changes": {"entity": "id", "order_by": "v"}},
    ],
)
def test_it_stops_later_files_where_order_matters(local, table):
    assert "in/2.csv cannot be read" in waiting(local, table=table, outcome="error").findings[0].message


def test_a_mirror_does_not_fall_back_on_an_older_snapshot(local):
    local.define(SOURCE, t=TABLE, u=TABLE | {"write": "mirror"})
    local.write("in/1.csv", "id,v\n1,1\n")
    local.write("in/2.csv", BAD)
    local.run("error")
    local.write("in/3.csv", "id,v\n3,3\n")
    local.run()
    assert (local.rows("t"), local.rows("u")) == ([(1, 1), (3, 3)], [(3, 3)])


def test_the_console_rejects_it(local):
    waiting(local)
    with serving(local.root) as console:
        assert 'name="file" value="in/2.csv"' in console.get("/datasets/shop")
        answer = console.post("/datasets/shop/reject-file", file="in/2.csv", note="Sent by mistake.")
        assert "Sent by mistake." in console.get(answer.headers["location"])
        assert "in/2.csv" not in console.get("/")
    assert found(local.run("unchanged")) == []


def test_a_rejected_file_that_is_still_there_does_not_stop_a_full_run(project):
    waiting(project)
    project.cli("reject", "shop", "--file", "in/2.csv")
    record = project.run("unchanged", full=True)
    assert counts(record, "t")["read"] == 1 and found(record) == [("source", "warn")]
