"""An incremental HTTP pull asks only for what is new, and misses nothing."""

import pytest

from tests.support.harness import counts, found
from tests.support.rest_services import SERVICES, GitHub, Numbered, Stripe, invented, source_for

RECORDS = {"columns": {"id": "text", "name": "text", "updated_at": "timestamp"}}
SINCE = {"cursor": "updated_at", "params": {"updated_since": "{cursor}"}}
NOW = "2026-03-02T00:00:00Z"


def edit(service, name, time="2026-03-01T12:00:00Z"):
    """The list has the latest edit last."""
    service.records = [r for r in service.records if r["id"] != name] + [
        {"id": name, "name": "new", "updated_at": time}
    ]


@pytest.mark.parametrize("service", SERVICES)
def test_a_second_run_asks_only_for_what_is_new(local, site, service):
    site.answer = service = service(invented(250))
    settings = ("cursor=updated_at", 'params={updated_since: "{cursor}"}', "lookback=1m")
    local.cli("add", "shop", "--from", site.url, *(f"--set={setting}" for setting in settings))
    assert counts(local.run(now=NOW), "shop")["inserted"] == 250
    assert not any("updated_since" in request.query for request in site.requests)
    edit(service, "r007")
    site.requests.clear()
    assert counts(local.run(now=NOW), "shop") == {"read": 3, "updated": 1, "unchanged": 2}
    assert [request.query for request in site.requests] == [{"updated_since": "2026-03-01T04:08:00Z"}]


def test_a_failed_page_moves_no_cursor_and_only_a_full_pull_deletes(project, site):
    site.answer = service = Stripe(invented(7), size=2)
    project.define(source_for(site, **SINCE, lookback="0s", retries=0), t=RECORDS)
    project.run(now=NOW)
    del service.records[0]
    for name in ("r001", "r002", "r003"):
        edit(service, name)
    service.before = {2: service.BROKEN}
    project.run("error", now=NOW)
    assert counts(project.run(now=NOW), "t") == {"read": 4, "updated": 3, "unchanged": 1}
    assert counts(project.run(now=NOW, full=True), "t") == {"read": 6, "deleted": 1, "unchanged": 6}


@pytest.mark.parametrize("service", [GitHub, Numbered])
def test_a_record_that_slips_between_pages_keeps_the_cursor_back(local, site, service):
    site.answer = service = service(invented(7), size=3)
    local.define(source_for(site, **SINCE, lookback="0s"), t=RECORDS)
    service.before = {2: lambda: edit(service, "r000")}
    first = local.run(now=NOW)
    assert (found(first), counts(first, "t")) == ([("source", "warn")], {"read": 7, "inserted": 6, "filtered": 1})
    assert local.rows("t")[0][:2] == ("r000", "new")
    assert found(local.run(now=NOW)) == [] and len(local.rows("t")) == 7


def test_a_record_that_arrives_while_pages_are_read_comes_next_time_without_a_warning(local, site):
    site.answer = service = Numbered(invented(7)[::-1], size=3)
    local.define(source_for(site, **SINCE, lookback="0s"), t=RECORDS)
    service.before = {2: lambda: service.records.insert(0, {"id": "x", "name": "x", "updated_at": NOW})}
    assert found(local.run(now=NOW)) == [] and len(local.rows("t")) == 7
    assert counts(local.run(now=NOW), "t") == {"read": 2, "inserted": 1, "unchanged": 1}


@pytest.mark.parametrize(
    ("values", "settings", "form", "sent"),
    [
        (["2026-03-01T12:00:00.5+02:00", "2099-01-01T00:00:00Z", None], {}, "{cursor}", [None, "2026-03-01T09:00:00Z"]),
        (["2026-03-01 12:00:00"], {}, "{cursor}", [None, "2026-03-01 11:00:00"]),
        (["2026-03-01"], {}, "{cursor}", [None, "2026-02-28"]),
        (["2026-03-01T01:00:00Z"], {}, "{cursor:epoch_ms}", [None, 1772323200000]),
        ([1772326800], {"lookback": "1h"}, "{cursor:%d.%m.%Y %H:%M}", [None, "01.03.2026 00:00"]),
        ([1772326800000], {"lookback": "1h"}, "{cursor}", [None, 1772323200000]),
        (["1772409660.0002"], {"lookback": "0s"}, "{cursor}", [None, 1772409600]),
        (list(range(150)), {}, "{cursor}", [None, 50]),
        (["2026-03-01T00:10:00Z"], {"cursor_start": "2026-03-01"}, "at>={cursor}", ["at>=2026-03-01"] * 2),
    ],
)
def test_the_cursor_is_sent_as_the_service_writes_it(local, site, values, settings, form, sent):
    site.answer = lambda request: [{"id": n, "meta": {"at": value}} for n, value in enumerate(values)]
    source = {"type": "http", "url": site.url, "cursor": "meta.at", "body": {"filters": [{"from": form}]}}
    local.define(source | settings, t={"columns": {"id": "integer"}, "checks": {"column_added": "off"}})
    local.run(now=NOW)
    site.answer = lambda request: []
    for _ in range(2):
        local.run("unchanged", now=NOW)
    assert [request.json["filters"][0].get("from") for request in site.requests] == [*sent, sent[1]]


def test_another_secret_keeps_the_cursor_and_another_filter_resets_it(local, site):
    site.answer = GitHub(invented(2))
    for secret, state, asks_since in [("one", "open", False), ("two", "open", True), ("two", "all", False)]:
        body = {"login": {"api_key": f"Hunter2-{secret}"}, "state": state}
        local.define(source_for(site, **SINCE, body=body, auth={"bearer": f"Hunter2-{secret}"}), t=RECORDS)
        assert local.run(None).exit_code == 0 and ("updated_since" in site.requests[-1].query) == asks_since


@pytest.mark.parametrize(
    ("settings", "words", "code"),
    [
        ({"cursor": "updated_at"}, "go together", 2),
        ({"cursor": "updated_at", "params": {"q": "is:open at>{cursor}"}}, "set cursor_start", 2),
        (SINCE | {"live": True}, "takes no cursor", 2),
        (SINCE | {"cursor": "name"}, "neither numbers nor ISO 8601 times in name", 1),
    ],
)
def test_a_cursor_that_cannot_work_is_refused(local, site, settings, words, code):
    site.answer = GitHub(invented(2))
    local.define(source_for(site, **settings), t=RECORDS)
    assert words in " ".join(local.cli("run", code=code).output.split())
