"""HTTP and Python sources, against a real server on loopback."""

import gzip
import threading
import time

import pytest

from pipeline.sources.web import client
from tests.support.harness import counts, found
from tests.support.web import Reply, Waits, serve

THINGS = {"columns": {"id": "integer"}}


def records(*ids):
    return [{"id": number} for number in ids]


def in_turn(*replies):
    """The last is repeated."""
    remaining = list(replies)
    return lambda request: remaining.pop(0) if len(remaining) > 1 else remaining[0]


@pytest.fixture
def api(local, site):
    local.api = lambda table=THINGS, **source: local.define(
        {"type": "http", "url": f"{site.url}/things"} | source, t=table
    )
    local.api()
    return local


def test_nested_fields_become_columns_and_numbers_keep_their_digits(api, site):
    site.answer = lambda request: (
        b"""{"data": {"items": [
        {"id": 9007199254740993, "owner": {"name": "a"}, "tags": [1, {"b": 0.10000000000000000001}], "meta": {"k": 1}},
        {"id": 2, "owner": null}]}}"""
    )
    columns = {"id": "integer", "owner": {"type": "text", "from": "owner.name"}, "tags": "json", "meta": "json"}
    api.api({"columns": columns}, records="data.items")
    api.run()
    assert api.rows("t") == [
        (2, None, None, None),
        (9007199254740993, "a", '[1,{"b":0.10000000000000000001}]', '{"k":1}'),
    ]


@pytest.mark.parametrize(
    ("body", "check"),
    [([{"id": 1, "new": 2}], "column_added"), ([{"ID": 1}], "column_missing"), ([{"id": 1}, {}], "null_rows")],
)
def test_drift_in_json_blocks(api, site, body, check):
    site.answer = lambda request: body
    assert (check, "block") in found(api.run("blocked"))


def test_a_304_is_skipped_and_never_no_rows(api, site):
    site.answer = lambda request: (
        Reply(status=304)
        if request.headers.get("if-none-match") == '"v1"'
        else Reply(records(1), headers={"ETag": '"v1"'})
    )
    api.run()
    for _ in range(2):
        assert counts(api.run("unchanged"), "t") == {}
    assert counts(api.run("unchanged", full=True), "t") == {"read": 1, "unchanged": 1}


def test_a_validator_is_kept_only_with_a_promotion(api, site):
    site.answer = lambda request: (
        Reply(status=304)
        if "if-modified-since" in request.headers
        else Reply([{"x": 1}], headers={"Last-Modified": "x"})
    )
    api.run("blocked")
    api.run("blocked")


@pytest.mark.parametrize("paging", [{"next": "links.next"}, {"next": "link"}, {"offset": "skip"}])
def test_paging_reads_every_page_and_a_failed_page_publishes_nothing(api, site, paging):
    everything, broken = records(*range(7)), []

    def answer(request):
        skip = int(request.query.get("skip", 0))
        link = f"/things?skip={skip + 3}" if skip + 3 < len(everything) else None
        headers = {"ETag": "same"} | ({"Link": f'<{link}>; rel="next"'} if link else {})
        status = 304 if "if-none-match" in request.headers else 500 if skip in broken else 200
        return Reply({"data": everything[skip : skip + 3], "links": {"next": link}}, status, headers)

    site.answer = answer
    api.api(records="data", paging=paging)
    assert counts(api.run(), "t") == {"read": 7, "inserted": 7}
    everything[0], broken = {"id": 99}, [3]
    api.run("error")
    assert len(api.rows("t")) == 7 and (99,) not in api.rows("t")


@pytest.mark.parametrize(
    ("reply", "source", "words", "requests"),
    [
        (Reply(records(1, 2), cut_at=5), {}, "failed", 4),
        (Reply(b'[{"id": 1}, {"i'), {}, "cut off, or is not JSON", 4),
        (Reply(status=503), {"retries": 1}, "answered 503", 2),
        (Reply({"error": "no entry"}, 403), {}, '403 Forbidden: {"error": "no entry"}', 1),
        (Reply({"other": []}), {"records": "data"}, "no list of records at data. It has other", 1),
        (Reply([1]), {}, "not an object", 1),
        (Reply(status=304), {}, "not conditional", 1),
        (Reply(status=302, headers={"Location": "/things"}), {}, "redirects more than 10 times", 10),
        (Reply(records(1)), {"paging": {"offset": "skip"}}, "repeats a page", 2),
        (Reply(records(1)), {"paging": {"offset": "skip", "max_pages": 1}}, "more pages than max_pages", 1),
        (
            Reply(gzip.compress(b" " * 3_000_000), headers={"Content-Encoding": "gzip"}),
            {"max_megabytes": 1},
            "larger than max_megabytes",
            1,
        ),
    ],
)
def test_a_bad_answer_is_an_error_that_names_its_cause(api, site, reply, source, words, requests):
    site.answer = lambda request: reply
    api.api(**source)
    assert words in api.run("error").findings[0].message
    assert (len(site.requests), api.rows("t")) == (requests, [])


def test_a_silent_server_times_out(api, site):
    released = threading.Event()
    site.answer = lambda request: released.wait(20) and []
    api.api(timeout="0.05s", retries=0)
    assert "did not answer within" in api.run("error").findings[0].message
    released.set()


def test_retries_back_off_and_obey_the_servers_wishes(api, site, monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.5)
    limited = [{"Retry-After": 40}, {"x-ratelimit-reset": int(time.time()) + 80}]
    site.answer = in_turn(
        Reply(status=202), Reply(status=500), *(Reply(status=429, headers=h) for h in limited), records(1)
    )
    api.api(retries=4)
    api.run(stop=(waits := Waits()))
    first, second, told, reset = waits.seconds
    assert 0.5 <= first <= 1 <= second <= 1.5 and told == 40 and 40 < reset <= 80


def test_a_long_wait_ends_the_run_and_later_runs_keep_away(api, site):
    site.answer = lambda request: Reply(status=429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})
    for _ in range(2):
        assert "left alone until" in api.run("error").findings[0].message
    assert len(site.requests) == 1


def test_credentials_go_to_no_other_host_and_into_no_log(api, site, monkeypatch):
    monkeypatch.setenv("SHOP_ACCESS", "Hunter2-header")
    with serve(lambda request: Reply({"echo": "Hunter2-header Hunter2-query"}, 401)) as other:
        site.answer = in_turn(
            Reply(status=301, headers={"Location": "/moved"}), Reply(status=307, headers={"Location": other.url})
        )
        api.api(headers={"X-Api-Key": "${SHOP_ACCESS}", "X-Optional": "${UNSET:-}"}, params={"key": "Hunter2-query"})
        output = api.cli("run", "--json", code=1).output
    assert [request.headers.get("x-api-key") for request in site.requests + other.requests] == [
        "Hunter2-header"
    ] * 2 + [None]
    assert "x-optional" not in site.requests[0].headers
    assert "Hunter2" not in output + api.log + api.read("logs/tracebacks.log")


def test_a_python_source_has_tables_a_cursor_and_the_same_client(project, site):
    project.write(
        "datasets/shop/source.py",
        """
        from pipeline.sources.feed import Records

        def pull(feed):
            rows = feed.http.get(feed.url, {"after": feed.cursor.get("last", 0), "zone": feed.settings["zone"]}).json
            yield Records(rows, table="events")
            feed.cursor["last"] = rows[-1]["id"]
            if "once" not in feed.cursor:
                feed.cursor["once"] = feed.warnings.append("mind the gap")
                yield Records([{"id": 1}], table="kinds", complete=True)
    """,
    )
    source = {"type": "python", "function": "source.pull", "url": site.url, "settings": {"zone": 5}}
    project.define(source, events=THINGS | {"from": "db.events"}, kinds=THINGS | {"from": "db.kinds"})
    site.answer = in_turn(records(1, 2), [{"id": 3, "new": 1}], records(3), [])
    assert found(project.run()) == [("source", "warn")]
    project.run("blocked")
    project.run()
    assert [request.query for request in site.requests] == [{"after": after, "zone": "5"} for after in "022"]
    assert (project.rows("events"), project.rows("kinds")) == ([(1,), (2,), (3,)], [(1,)])
    assert "datasets/shop/source.py, line 7: IndexError" in project.run("error").findings[0].message


def test_small_pages_are_cleaned_together_up_to_the_chunk_size(local, site):
    local.configure(chunk_rows=5)
    local.write("datasets/shop/clean.py", "def sized(frame): return frame.assign(size=len(frame))")
    columns = {"id": "integer", "note": "text", "size": "integer"}
    local.define(
        {"type": "http", "url": site.url, "paging": {"offset": "skip"}},
        things={"expects": ["id", "note"], "clean": "clean.sized", "columns": columns},
    )
    site.answer = in_turn(records(1, 2), [{"note": "x", "id": 3}], records(4, 5), records(6), [])
    local.run()
    assert local.rows("things") == [(1, None, 5), (2, None, 5), (3, "x", 5), (4, None, 5), (5, None, 5), (6, None, 1)]
