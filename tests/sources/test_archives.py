"""A zip archive is read as the files in it."""

import io
import struct
import zipfile

import openpyxl
import pytest

from pipeline import limits
from tests.support.harness import counts, found

TABLE = {"write": "merge", "columns": {"id": "integer", "v": "integer"}}
A, B = "id,v\n1,1\n2,1\n", "id,v\n3,1\n"


def packed(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def put(project, name, content):
    (project.root / name).parent.mkdir(exist_ok=True)
    (project.root / name).write_bytes(content if isinstance(content, bytes) else packed(content))


def with_field(content, offset, form, value):
    """Of the first member's entry in the archive's directory."""
    struct.pack_into(form, changed := bytearray(content), content.index(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def test_an_archive_as_people_make_it_loads_in_silence_and_only_its_changed_member_again(project):
    book = openpyxl.Workbook()
    book.active.append(["id", "v"])
    book.active.append([4, 1])
    book.save(workbook := io.BytesIO())
    members = {"x/": "", "x/a.csv": A, "x\\b.csv": B, "../c.xlsx": workbook.getvalue(), "README.txt": "Hello"}
    members |= {"__MACOSX/x/._a.csv": "?", "x/.DS_Store": "?", "x/Thumbs.db": "?", "notes.pdf": "?"}
    project.define({"type": "file", "path": "in/*"}, t=TABLE, log=TABLE | {"key": []})
    put(project, "in/may.zip", members)
    assert found(project.run()) == [] and counts(project.run("unchanged"), "t") == {}
    put(project, "in/may.zip", members | {"x/a.csv": A + "5,1\n"})
    assert counts(project.run(), "t") == {"read": 3, "inserted": 1, "unchanged": 2}
    assert len(project.rows("t")) == len(project.rows("log")) == 5
    names = [name.removeprefix("in/may.zip/") for (name,) in project.query("SELECT name FROM _files ORDER BY number")]
    assert names == ["c.xlsx", "x/a.csv", "x/b.csv", "x/a.csv"]


@pytest.mark.parametrize("path", ["in/*.zip", "in/all.zip"])
def test_for_a_mirror_all_members_are_one_snapshot(local, path):
    local.define(
        {"type": "file", "path": path}, t=TABLE | {"write": "mirror"}, log=TABLE | {"write": "mirror", "key": []}
    )
    many = "id,v\n" + "".join(f"{n},1\n" for n in range(1, 101))
    for members, rows, lines in (
        ({"a.csv": many, "b.csv": B, "c.csv": "id,v\n200,1\n"}, 101, 102),
        ({"a.csv": many, "b.csv": B, "c.csv": "id,v\n201,1\n202,1\n"}, 102, 103),
        ({"a.csv": many, "b.csv": B}, 100, 101),
    ):
        put(local, "in/all.zip", members)
        local.run()
        assert (len(local.rows("t")), len(local.rows("log"))) == (rows, lines)
    local.run("unchanged")
    local.run("unchanged", full=True)


def test_a_saved_snapshot_stays_whole_and_the_newest_archive_wins(local):
    local.define({"type": "file", "path": "in/*.zip"}, t=TABLE | {"write": "mirror"})
    put(local, "in/all-10.zip", {"a.csv": A, "b.csv": B})
    put(local, "in/all-9.zip", {"a.csv": A, "b.csv": "id,v\n9,9\n"})
    local.stage()
    for path in local.root.glob("in/*"):
        path.unlink()
    local.run()
    assert local.rows("t") == [(1, 1), (2, 1), (3, 1)]


def test_members_load_in_the_order_of_their_own_dates(local):
    local.define({"type": "file", "path": "2026-03-01.zip"}, t=TABLE)
    put(local, "2026-03-01.zip", {"01.02.2026.csv": "id,v\n1,2\n", "31.01.2026.csv": "id,v\n1,1\n"})
    local.run()
    assert local.rows("t") == [(1, 2)]


def test_an_archive_that_cannot_be_read_says_why_and_publishes_nothing(local, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES_ALWAYS_ALLOWED", 10_000)
    local.define({"type": "file", "path": "t.zip"}, t=TABLE | {"write": "mirror"})
    whole = packed({"a.csv": A, "b.csv": B})
    for content, words in (
        (whole[:-30], "t.zip cannot be read: it is cut off"),
        (with_field(whole, 8, "<H", 1), "it needs a password"),
        (with_field(whole, 24, "<I", len(A) - 4), "cut off, damaged"),
        (packed({"a.csv": "0" * 2_000_000}), "more than 500 times its size"),
        (packed({"a.csv": A}, zipfile.ZIP_BZIP2), "another method"),
        (packed({"README.md": "Hello"}), "no file with data"),
        (packed({"a.csv": A, "b.zip": whole}), "t.zip/b.zip cannot be read: it is an archive inside an archive"),
    ):
        put(local, "t.zip", content)
        assert words in local.run("error").findings[0].message
    assert local.contents()["version"] == 0


@pytest.mark.parametrize("path", ["in/*.zip", "in/t.zip"])
def test_a_half_written_archive_is_covered_by_the_whole_one(local, path):
    local.define({"type": "file", "path": path}, t=TABLE)
    put(local, "in/t.zip", (whole := packed({"a.csv": A}))[:40])
    local.run("error")
    put(local, "in/t.zip", whole)
    assert found(local.run()) == [] and local.json("status")[0]["saved_pulls"] == 0


def test_add_makes_a_table_of_each_kind_of_member(local):
    put(local, "all.zip", {"orders_1.csv": A, "orders_2.csv": B, "towns.csv": "code,town,size\nb,Bonn,3\n"})
    local.dataset = "d"
    local.cli("add", "d", "--from", local.root / "all.zip")
    local.run()
    assert (len(local.rows("orders")), len(local.rows("towns"))) == (3, 1)


def test_a_rollback_misses_the_files_of_an_archive_only_once_that_is_gone(local):
    local.define({"type": "file", "path": "in/*"}, t={"write": "merge", "columns": {"id": "integer"}})
    local.write("in/1.csv", "id\n1\n")
    local.run()
    (archive := local.root / "in/2.zip").write_bytes(packed({"a/t.csv": "id\n2\n"}))
    local.run()
    assert "cannot be found" not in local.cli("rollback", "shop", "--to", 1).output
    local.run("held")
    local.cli("approve", "shop")
    archive.unlink()
    assert "cannot be found" in local.cli("rollback", "shop", "--to", 1).output
