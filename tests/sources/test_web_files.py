"""A file behind a web address."""

from tests.sources.test_archives import packed
from tests.support.harness import counts
from tests.support.web import Reply, serve

TABLE = {"columns": {"id": "integer", "v": "integer"}}


def offering(content, tag):
    def answer(request):
        is_known = request.headers.get("if-none-match") == tag
        return Reply(status=304) if is_known else Reply(content, headers={"ETag": tag})

    return answer


def test_it_is_downloaded_with_retries_and_credentials_and_only_when_it_has_changed(project, site):
    source = {"type": "file", "path": f"{site.url}/t.csv?year=2026", "auth": {"bearer": "t0ken"}}
    project.define(source, t=TABLE)
    replies = iter([Reply(status=503), Reply(b"id,v\n1,1\n2,22\n", cut_at=12)])
    site.answer = lambda request: next(replies, None) or offering(b"id,v\n1,1\n2,22\n", "a")(request)
    project.run()
    assert project.rows("t") == [(1, 1), (2, 22)]
    assert {(r.headers["authorization"], r.query["year"]) for r in site.requests} == {("Bearer t0ken", "2026")}
    assert counts(project.run("unchanged"), "t") == {}
    assert [request.headers.get("if-none-match") for request in site.requests] == [None, None, None, "a"]
    project.define(source, t={"columns": TABLE["columns"] | {"w": {"type": "text", "from": "v"}}})
    project.run()
    assert project.rows("t")[1] == (2, 22, "22")


def test_a_download_that_fails_or_is_only_a_part_publishes_nothing(local, site):
    local.define({"type": "file", "path": f"{site.url}/t.csv", "max_megabytes": 0.001}, t=TABLE)
    for reply, words in (
        (Reply(status=404), "answered 404"),
        (Reply(b"id,v\n1,1\n2,22\n", cut_at=9), "failed"),
        (Reply(b"id,v\n" + b"1,1\n" * 1000), "larger than max_megabytes"),
        (Reply(b"id,v\n1,1\n", headers={"Link": '</2>; rel="next"'}), "only a part"),
    ):
        site.answer = lambda request, reply=reply: reply
        assert words in local.run("error").findings[0].message
    assert local.contents()["version"] == 0


def test_add_takes_a_signed_address_whose_signature_stays_in_env(local, site):
    site.answer, local.dataset = offering(b"id;v\n1;1\n", "a"), "t"
    output = local.cli("add", "t", "--from", f"{site.url}/t.csv?Expires=1&X-Amz-Signature=s1gn3d").output
    local.run()
    local.write(".env", local.read(".env").replace("Expires=1", "Expires=2").replace("s1gn3d", "s1gn3d2"))
    assert counts(local.run("unchanged"), "t") == {} and site.requests[-1].query["X-Amz-Signature"] == "s1gn3d2"
    local.cli("add", "u", "--from", f"{site.url}/export", "--set", "format=csv")
    site.answer = lambda request: Reply(status=403)
    output += local.cli("run", "t", code=1).output
    written = [path.read_bytes() for path in local.root.rglob("*") if path.is_file() and path.name != ".env"]
    assert not [text for text in (*written, output.encode()) if b"s1gn3d" in text]


def test_a_zip_behind_an_address_with_a_token_and_no_ending_is_read_and_the_token_is_not_stored(local, site):
    site.answer = offering(packed({"t.csv": "id,v\n1,1\n"}), "a")
    local.write(".env", "SHARE_TOKEN=t0k3nt0k3n\n")
    local.define({"type": "file", "path": f"{site.url}/${{SHARE_TOKEN}}/export"}, t=TABLE | {"write": "merge"})
    local.stage()
    assert not [path for path in local.root.glob("staging/shop/*.db*") if b"t0k3nt0k3n" in path.read_bytes()]
    local.run()
    assert local.rows("t") == [(1, 1)] and site.requests[0].path == "/t0k3nt0k3n/export"


def test_a_backfill_from_another_server_gets_no_credentials(local, site):
    local.define({"type": "file", "path": f"{site.url}/t.csv", "headers": {"X-Key": "k3y"}}, t=TABLE)
    with serve(offering(b"id,v\n1,1\n", "a")) as other:
        local.cli("run", "--source", f"db={other.url}/old.csv")
    assert local.rows("t") == [(1, 1)] and "x-key" not in other.requests[0].headers


def test_add_knows_a_file_without_an_ending_by_what_the_server_calls_it(local, site):
    site.answer = lambda request: Reply(b"id,v\n1,1\n", headers={"Content-Type": "text/csv; charset=utf-8"})
    local.cli("add", "shop", "--from", f"{site.url}/export?year=2026")
    local.run()
    assert local.rows("shop") == [(1, 1)]


def test_a_maintenance_page_in_place_of_the_file_stops_only_that_run(local, site):
    local.define({"type": "file", "path": f"{site.url}/t.csv"}, t=TABLE | {"write": "merge"})
    site.answer = offering(b"\n<!DOCTYPE html>\n<html><body>Back soon</body></html>\n", "a")
    assert "a web page" in local.run("error").findings[0].message
    site.answer = offering(b"id,v\n1,1\n", "b")
    local.run()
    assert local.json("status")[0]["saved_pulls"] == 0
