"""Each kind of paging reads the whole list, or publishes nothing. `add` writes only the paging that it has proved."""

import pytest
from ruamel.yaml import YAML

from tests.support.harness import counts, found
from tests.support.rest_services import SERVICES, HubSpot, Slack, invented, source_for
from tests.support.web import Reply, Waits, serve

RECORDS = {"columns": {"id": "text"}, "checks": {"column_added": "off"}}
BY_TOKEN = {"token": "next_cursor", "param": "cursor"}


def define(project, site, **source):
    project.define({"type": "http", "url": site.url, "records": "data"} | source, t=RECORDS)


def ids(project):
    return [name for (name,) in project.rows("t")]


def things(names):
    return [{"id": name} for name in names]


def added_paging(project):
    return YAML(typ="safe").load(project.read("datasets/shop/dataset.yml"))["sources"]["shop"].get("paging")


@pytest.mark.parametrize("service", SERVICES)
def test_add_and_run_load_all_records_of_each_usual_shape_with_no_edit(local, site, service):
    site.answer = service(invented(250))
    local.cli("add", "shop", "--from", site.url)
    assert added_paging(local) == service.PAGING
    assert found(local.run()) == []
    assert [row[0] for row in local.rows("shop")] == [record["id"] for record in invented(250)]


@pytest.mark.parametrize("service", SERVICES)
def test_add_proves_the_paging_of_a_list_that_still_fits_one_page(local, site, service):
    site.answer = service(invented(3))
    local.cli("add", "shop", "--from", site.url)
    assert added_paging(local) == service.PAGING and "limit" not in local.read("datasets/shop/dataset.yml")


def test_add_writes_no_paging_that_it_cannot_prove_and_a_run_stops_once_it_is_needed(local, site):
    site.answer = service = Slack(invented(1), size=2)
    assert "No second page was found" in local.cli("add", "shop", "--from", site.url).output
    service.records = invented(3)
    assert added_paging(local) is None and "Set paging" in local.run("error").findings[0].advice


def _by_bare_token(records, query):
    start = int(query.get("offset", "t0").lstrip("t")) if query.get("offset", "t")[0] == "t" else 0
    return {"data": records[start : start + 2]} | ({"offset": f"t{start + 2}"} if records[start + 2 :] else {})


QUIET_SERVICES = {
    "page": lambda records, query: records[2 * int(query.get("page", 1)) - 2 :][:2],
    "offset": lambda records, query: records[int(query.get("offset", 0)) :][:2],
    "token": _by_bare_token,
}


@pytest.mark.parametrize(("kind", "at_first"), [("page", 1), ("page", 3), ("offset", 1), ("token", 3)])
def test_add_finds_paging_that_the_answer_does_not_announce(local, site, kind, at_first):
    records = things("abcde"[:at_first])
    site.answer = lambda request: QUIET_SERVICES[kind](records, request.query)
    local.cli("add", "shop", "--from", site.url)
    records = things("abcde")
    local.run()
    assert [name for (name,) in local.rows("shop")] == list("abcde")


@pytest.mark.parametrize(
    "answer",
    [
        lambda request, number: things([f"a{number}", f"b{number}"]),
        lambda request, number: [] if request.query else things("ab"),
        lambda request, number: Reply(status=403) if request.query else things("ab"),
    ],
    ids=["changing", "filtering", "signed"],
)
def test_add_takes_no_other_reaction_to_a_parameter_for_paging(local, site, answer):
    site.answer = lambda request: answer(request, len(site.requests))
    local.cli("add", "shop", "--from", site.url)
    assert added_paging(local) is None


def test_a_bare_token_stops_a_run_without_paging_unless_it_is_an_echo_or_a_time(local, site):
    site.answer = lambda request: {"data": things("a"), "cursor": "abc", "after": "2026-01-01T10:00:00Z"}
    define(local, site)
    assert "cursor names a next page" in local.run("error").findings[0].message
    define(local, site, params={"cursor": "abc"})
    local.run()


def test_add_stops_if_the_service_ignores_every_guess(local, site):
    site.answer = lambda request: {"data": things("cd" if "mark" in request.query else "ab"), "next_cursor": "x"}
    assert "--set paging=" in " ".join(local.cli("add", "shop", "--from", site.url, code=1).output.split())


@pytest.mark.parametrize("service", SERVICES)
def test_a_throttled_page_is_waited_for_and_a_failed_one_publishes_nothing(local, site, service):
    site.answer = service = service(invented(7), size=3)
    local.define(source_for(site, retries=1), t=RECORDS)
    service.before = {2: service.THROTTLED}
    assert counts(local.run(stop=(waits := Waits())), "t")["inserted"] == 7 and len(waits.seconds) == 1
    service.records, service.before = invented(8)[1:], {2: service.BROKEN, 3: service.BROKEN}
    local.run("error")
    assert ids(local) == [record["id"] for record in invented(7)]
    assert counts(local.run(), "t") == {"read": 7, "inserted": 1, "deleted": 1, "unchanged": 6}


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ({"ok": False, "error": "missing_scope", "data": []}, {}),
        ({"data": things("a"), "errors": [{"message": "missing_scope"}]}, {"body": {"query": "{ things {id} }"}}),
    ],
)
def test_an_error_in_an_answer_that_says_200_is_no_short_list(local, site, answer, source):
    site.answer = lambda request: answer
    define(local, site, **source)
    assert "missing_scope" in local.run("error").findings[0].message and len(site.requests) == 1


@pytest.mark.parametrize(
    ("page", "words"),
    [
        (lambda n: {"data": things([f"r{n}"]), "next_cursor": "ab"[n % 2]}, "repeats a page"),
        (lambda n: {"data": things("a"), "next_cursor": f"t{n}"}, "repeats a page"),
        (lambda n: {"data": [], "next_cursor": f"t{n}"}, "100 pages in a row are empty"),
        (lambda n: {"data": things("a"), "next_cursor": None, "has_more": True}, "has_more is true"),
        (lambda n: {"data": things("a"), "meta": {"next_token": "t"}}, "meta.next_token names a next page"),
        (lambda n: {"data": things([f"r{n}"]), "next_cursor": "t" * (n < 1), "total": 3}, "total is 3, but it sent 2"),
    ],
)
def test_a_token_that_repeats_never_ends_or_ends_early_is_an_error(local, site, page, words):
    site.answer = lambda request: page(len(site.requests) - 1)
    define(local, site, paging=BY_TOKEN)
    assert words in local.run("error").findings[0].message


@pytest.mark.parametrize(
    ("paging", "pages"),
    [
        (BY_TOKEN, {None: ("a", {"next_cursor": "1"}), "1": ("", {"next_cursor": "2"}), "2": ("b", {})}),
        (BY_TOKEN, {None: ("ab", {"next_cursor": "1"}), "1": ("", {"next_cursor": "1"})}),
        (BY_TOKEN, {None: ("ab", {"next_cursor": "for the next sync", "has_more": False})}),
        (BY_TOKEN, {None: ("a", {"next_cursor": "1", "truncated": False}), "1": ("b", {})}),
        ({"last": "id", "param": "cursor"}, {None: ("a", {}), "a": ("b", {}), "b": ("", {})}),
        ({"page": "cursor"}, {None: ("a", {}), "1": ("a", {}), "2": ("b", {}), "3": ("", {})}),
        ({"page": "cursor"}, {None: ("a", {}), "1": ("b", {}), "2": ("", {})}),
        ({"page": "cursor"}, {None: ("a", {"page": 0, "last_page": 1}), "1": ("b", {"page": 1, "last_page": 1})}),
        (
            {"next": "links.next"},
            {None: ("a", {"links": {"next": {"href": "?cursor=1"}}}), "1": ("b", {"links": {"next": {"href": None}}})},
        ),
    ],
)
def test_paging_ends_where_the_list_does(local, site, paging, pages):
    def answer(request):
        names, beside = pages[request.query.get("cursor")]
        return {"data": things(names)} | beside

    site.answer = answer
    define(local, site, paging=paging)
    assert (found(local.run()), ids(local)) == ([], ["a", "b"])


def test_a_token_may_come_in_a_header(local, site):
    site.answer = lambda r: {"data": things("b")} if r.query else Reply({"data": things("a")}, headers={"X-Next": "t"})
    define(local, site, paging={"token": "header.X-Next", "param": "from"})
    local.run()
    assert ids(local) == ["a", "b"]


def test_a_record_that_moves_to_a_page_already_read_is_not_deleted(local, site):
    site.answer = service = Slack(invented(7), size=3)
    local.define(source_for(site), t=RECORDS)
    local.run()
    service.before = {2: lambda: service.records.insert(0, service.records.pop())}
    assert found(local.run("unchanged")) == [("source", "warn")] and len(ids(local)) == 7


def test_add_finds_paging_in_a_body_and_keeps_the_bodys_secret_apart(local, site):
    site.answer = HubSpot(invented(5), size=2)
    local.cli("add", "shop", "--from", site.url, "--set", "body={limit: 2, max_tokens: 9, login: {api_key: Hunter2}}")
    site.requests.clear()
    assert counts(local.run(), "shop")["inserted"] == 5 and "Hunter2" not in local.read("datasets/shop/dataset.yml")
    body = {"limit": 2, "max_tokens": 9, "login": {"api_key": "Hunter2"}}
    assert [request.json for request in site.requests] == [body, body | {"after": "r001"}, body | {"after": "r003"}]


def test_a_body_goes_to_no_other_host_and_its_secret_into_no_message(local, site):
    with serve(lambda request: {"data": []}) as other:
        site.answer = lambda request: {"data": things("a"), "next": other.url}
        define(local, site, paging={"next": "next"}, body={"login": [{"password": "Hunter2"}]})
        assert "another host" in local.run("error").findings[0].message and other.requests == []
    site.answer = lambda request: Reply({"got": request.body.decode()}, 400)
    assert "Hunter2" not in local.cli("run", code=1).output + local.log
