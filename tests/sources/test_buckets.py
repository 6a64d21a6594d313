"""A bucket's objects follow the same rules as a disk's files."""

import sys

import pytest

from tests.support.harness import Project, counts, found
from tests.support.s3_server import KEY, SECRET, Bucket, serve_s3

TABLE = {"write": "merge", "columns": {"id": "integer", "v": "integer"}}


@pytest.fixture(scope="module")
def s3():
    with serve_s3() as server:
        yield server


@pytest.fixture
def bucket(s3, monkeypatch):
    return Bucket(s3, monkeypatch)


def lines(*rows):
    return "id,v\n" + "".join(f"{key},{value}\n" for key, value in rows)


def test_a_buckets_drop_folder_gives_the_same_rows_as_a_local_one(project, bucket, tmp_path):
    disk = Project(tmp_path / "disk")
    for place, path in ((project, f"{bucket.url}/in/"), (disk, "in/")):
        place.define({"type": "file", "path": path}, t=TABLE, log=TABLE | {"key": []})
    litter = dict.fromkeys(("_SUCCESS", ".a.csv.crc", "b.csv.tmp", "~$a.csv", "old_$folder$", "done/x.csv"), "?")
    bucket.put("in/", "")
    bucket.put("inner.csv", "?")
    for files, outcome, fetched in (
        ({"31.01.2026.csv": lines((1, 1), (2, 1)), "01.02.2026.csv": lines((2, 2), (3, 2))} | litter, "promoted", 2),
        ({}, "unchanged", 0),
        ({"01.02.2026.csv": lines((2, 2), (3, 2), (4, 2))}, "promoted", 1),
        ({"30.01.2026.csv": lines((1, 0))}, "held", 1),
        ({}, "held", 0),
    ):
        for name, content in files.items():
            bucket.put(f"in/{name}", content)
            disk.write(f"in/{name}", content)
        assert found(project.run(outcome)) == found(disk.run(outcome))
        assert project.contents() == disk.contents() and len(bucket.downloads()) == fetched
    assert project.rows("t") == [(1, 1), (2, 2), (3, 2), (4, 2)] and len(project.rows("log")) == 5
    assert not list(project.root.glob("staging/.files-*"))


def test_an_object_that_is_moved_or_uploaded_again_in_parts_loads_nothing(local, bucket):
    local.define({"type": "file", "path": f"{bucket.url}/in/**/*.csv"}, t=TABLE | {"key": []})
    bucket.put("in/a-1.csv", lines((1, 1)))
    local.run()
    where = {"Bucket": bucket.name, "Key": "in/a-1.csv"}
    where["UploadId"] = bucket.client.create_multipart_upload(**where)["UploadId"]
    part = bucket.client.upload_part(**where, PartNumber=1, Body=lines((1, 1)))
    bucket.client.complete_multipart_upload(
        **where, MultipartUpload={"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]}
    )
    assert counts(local.run("unchanged"), "t") == {}
    bucket.remove("in/a-1.csv")
    bucket.put("in/done/a-1 old.csv", lines((1, 1)))
    assert found(local.run("unchanged")) == []
    bucket.remove("in/done/a-1 old.csv")
    assert found(local.run("unchanged")) == []


def test_a_folder_that_moves_from_a_disk_to_a_bucket_loads_nothing_again(local, bucket):
    for name, content in (("1.csv", lines((1, 1))), ("2.csv", lines((1, 2)))):
        local.write(f"in/{name}", content)
        bucket.put(f"in/{name}", content)
    for path, outcome in (("in/", "promoted"), (f"{bucket.url}/in/", "unchanged")):
        local.define({"type": "file", "path": path}, t=TABLE, log=TABLE | {"key": []})
        assert found(local.run(outcome)) == []
    assert (local.rows("t"), len(local.rows("log"))) == ([(1, 2)], 2)


def test_a_later_snapshot_with_an_earlier_ones_bytes_is_not_taken_for_it(local, bucket):
    local.define({"type": "file", "path": f"{bucket.url}/*/t.csv"}, t=TABLE | {"write": "mirror"})
    for day, value in ((1, 1), (2, 2), (3, 1)):
        bucket.remove(f"2026-01-0{day - 2}/t.csv")
        bucket.put(f"2026-01-0{day}/t.csv", lines((1, value)))
        local.run()
        assert local.rows("t") == [(1, value)]


@pytest.mark.parametrize("mishap", ["refused", "replaced"])
def test_a_failed_object_publishes_nothing_and_is_loaded_by_the_next_run(local, bucket, mishap):
    def before(method, path):
        if (method, path) == ("GET", f"/{bucket.name}/in/2.csv"):
            return ("403 Forbidden", "AccessDenied") if mishap == "refused" else bucket.put("in/2.csv", lines((2, 2)))
        return None

    local.define({"type": "file", "path": f"{bucket.url}/in/*.csv"}, t=TABLE)
    bucket.put("in/1.csv", lines((1, 1)))
    bucket.put("in/2.csv", lines((2, 2 if mishap == "refused" else 9)))
    bucket.server.before = before
    message = local.run("error").findings[0].message
    assert ("access is denied" if mishap == "refused" else "in/2.csv changed while it was being read") in message
    assert local.contents()["version"] == 0
    bucket.server.before = None
    local.run()
    assert local.rows("t") == [(1, 1), (2, 2)]


def test_what_cannot_be_listed_is_never_taken_for_an_empty_folder(local, bucket, monkeypatch):
    def problem(path, outcome="error"):
        local.define({"type": "file", "path": path}, t=TABLE)
        finding = local.run(outcome).findings[0]
        return f"{finding.message} {finding.advice}"

    bucket.put("in/a.csv", lines((1, 1)))
    assert "does not exist" in problem("s3://no-such-bucket/in/*.csv")
    assert "does not exist" in problem(f"{bucket.url}/in/b.csv")
    assert f"write {bucket.url}/in/ or" in problem(f"{bucket.url}/in")
    assert "no kind of file system s4" in problem("s4://bucket/a.csv")
    assert f"No file matches {bucket.url}/inn/* yet" in problem(f"{bucket.url}/inn/", None)
    bucket.server.before = lambda method, path: ("403 Forbidden", "AccessDenied")
    assert "access is denied" in problem(f"{bucket.url}/in/**/*.csv")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "there are no credentials. Set AWS_ACCESS_KEY_ID" in problem(f"{bucket.url}/in/")
    bucket.server.before = None
    local.write(".env", f"AWS_ACCESS_KEY_ID={KEY}\nAWS_SECRET_ACCESS_KEY={SECRET}\n")
    local.run()


def test_a_missing_extra_says_what_to_install(local, bucket, monkeypatch):
    import fsspec

    monkeypatch.delitem(sys.modules[fsspec.get_filesystem_class.__module__]._registry, "s3", raising=False)
    monkeypatch.setitem(sys.modules, "s3fs", None)
    output = local.cli("add", "t", "--from", f"{bucket.url}/a.csv", code=2).output
    assert f"`{sys.executable} -m pip install s3fs=={fsspec.__version__}`" in output


def test_add_takes_a_prefix_and_keeps_its_credentials_out_of_everything_but_env(local, bucket):
    bucket.put("in/1.csv", lines((1, 1), (2, 1)))
    bucket.put("in/2.csv", lines((2, 2), (3, 2)))
    local.dataset, url = "t", f"s3://{KEY}:{SECRET}@{bucket.name}/in"
    output = local.cli("add", "t", "--from", url, "--key", "id").output + local.cli("run", "t").output
    assert local.rows("t") == [(1, 1), (2, 2), (3, 2)] and f"{url}/" in local.read(".env")
    assert local.query("SELECT name FROM _files") == [(f"{bucket.url}/in/{n}.csv",) for n in (1, 2)]
    bucket.downloads()
    local.write(".env", local.read(".env").replace(KEY, "AKIAROTATED").replace("s3cr3t", "s3cr3t2"))
    assert counts(local.run("unchanged"), "t") == {} and not bucket.downloads()
    bucket.put("old.csv", lines((7, 7)))
    output += local.cli("run", "t", "--source", f"t={url.removesuffix('in')}old.csv").output
    assert local.rows("t")[-1] == (7, 7)
    written = [path.read_bytes() for path in local.root.rglob("*") if path.is_file() and path.name != ".env"]
    assert not [text for text in (*written, output.encode()) if b"s3cr3t" in text or KEY.encode() in text]


def test_a_whole_dataset_replaces_only_an_earlier_export_in_a_bucket(local, bucket):
    bucket.put("a.csv", lines((1, 1)))
    bucket.put("mine.db", "Mine." * 100)
    local.define({"type": "file", "path": f"{bucket.url}/*.csv"}, t=TABLE)
    local.run()
    for _ in range(2):
        local.cli("export", "shop", "-o", f"{bucket.url}/copy.db")
    assert "no earlier export" in local.cli("export", "shop", "-o", f"{bucket.url}/mine.db", code=2).output
    assert "source db of shop reads" in local.cli("export", "shop", "t", "-o", f"{bucket.url}/a.csv", code=2).output
    assert bucket.keys() == ["a.csv", "copy.db", "copy.metadata.json", "mine.db"]


def test_an_export_appears_whole_or_not_at_all(local, bucket, tmp_path):
    local.define({"type": "file", "path": "a.csv"}, t=TABLE)
    local.write("a.csv", lines((1, 1)))
    local.run()
    assert f"to {bucket.url}/out/t.csv." in local.cli("export", "shop", "t", "-o", f"{bucket.url}/out/t.csv").output
    local.cli("export", "shop", "nothing", "-o", f"{bucket.url}/out/t.csv", code=2)
    bucket.server.before = lambda method, path: method == "PUT" and ("403 Forbidden", "AccessDenied")
    assert "access is denied" in local.cli("export", "shop", "t", "-o", f"{bucket.url}/t.parquet", code=1).output
    assert bucket.keys() == ["out/t.csv"] and bucket.get("out/t.csv") == b"id,v\r\n1,1\r\n"
    (tmp_path / "out").mkdir()
    local.cli("export", "shop", "t", "-o", f"file://{tmp_path}/out/t.jsonl")
    local.define({"type": "file", "path": f"file://{tmp_path}/out/"}, t=TABLE)
    assert counts(local.run(None), "t")["unchanged"] == 1 and len(list((tmp_path / "out").iterdir())) == 1
