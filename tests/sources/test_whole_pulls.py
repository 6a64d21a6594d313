"""An HTTP pull has all the pages, or says that it has not. Only a whole one deletes."""

import time

import pytest

from tests.support.harness import counts, found
from tests.support.web import Reply, Waits

THINGS = {"columns": {"id": "integer"}}
BY_OFFSET, BY_NUMBER, BY_HEADER = {"offset": "skip"}, {"next": "next"}, {"next": "link"}


def things(*ids):
    return [{"id": number} for number in ids]


def define(project, site, **source):
    project.define({"type": "http", "url": f"{site.url}/things", "records": "data"} | source, t=THINGS)


def ids(project):
    return [number for (number,) in project.rows("t")]


class Listing:
    """Pages of three. `meanwhile` runs once, just before the second page is cut."""

    def __init__(self, *numbers, total=True):
        self.numbers, self.total = list(numbers), total
        self.meanwhile, self.empty_from, self.nothing = None, None, None

    def __call__(self, request):
        skip = int(request.query.get("skip", 3 * int(request.query.get("page", 1)) - 3))
        if skip and self.meanwhile:
            self.meanwhile, _ = None, self.meanwhile()
        page = [] if skip == self.empty_from else self.numbers[skip : skip + 3]
        self.empty_from = None if skip == self.empty_from else self.empty_from
        if not page and self.nothing:
            return self.nothing
        link = f"?page={skip // 3 + 2}" if page and (self.nothing or skip + 3 < len(self.numbers)) else None
        return {"data": things(*page), "next": link} | ({"total": len(self.numbers)} if self.total else {})


@pytest.mark.parametrize("paging", [BY_OFFSET, BY_NUMBER])
def test_an_empty_page_before_the_stated_total_deletes_nothing(local, site, paging):
    site.answer = listing = Listing(*range(7))
    define(local, site, paging=paging)
    local.run()
    listing.empty_from = 3
    assert "total is 7, but it sent 3" in local.run("error").findings[0].message
    assert ids(local) == list(range(7))


def test_an_empty_page_deletes_nothing_even_without_a_total(local, site):
    site.answer = listing = Listing(*range(7), total=False)
    define(local, site, paging=BY_OFFSET)
    local.run()
    listing.empty_from = 3
    assert ("source", "warn") in found(local.run("unchanged"))
    assert ids(local) == list(range(7))


@pytest.mark.parametrize("paging", [BY_OFFSET, BY_NUMBER])
@pytest.mark.parametrize(("total", "added"), [(True, []), (True, [7]), (False, [])])
def test_a_record_that_goes_between_pages_takes_no_other_along(local, site, paging, total, added):
    site.answer = listing = Listing(*range(7), total=total)
    define(local, site, paging=paging)
    local.run()
    listing.meanwhile = lambda: setattr(listing, "numbers", [*range(1, 7), *added])
    assert found(local.run("promoted" if added else "unchanged")) == [("source", "warn")]
    assert ids(local) == [*range(7), *added]
    assert found(local.run()) == []
    assert ids(local) == listing.numbers


def test_a_live_pull_that_is_not_whole_is_not_saved(local, site):
    site.answer = listing = Listing(*range(7))
    define(local, site, paging=BY_OFFSET, live=True)
    local.run()
    listing.meanwhile = lambda: listing.numbers.remove(0)
    local.run("error")
    assert ids(local) == list(range(7))


@pytest.mark.parametrize("grown", [[*range(8)], [7, *range(7)]])
def test_no_page_is_read_twice_unless_records_have_gone(local, site, grown):
    site.answer = listing = Listing(*range(7))
    define(local, site, paging=BY_OFFSET)
    local.run()
    listing.numbers = grown
    assert found(local.run()) == []
    assert [request.query["skip"] for request in site.requests] == list("03670368")


@pytest.mark.parametrize("paging", [BY_OFFSET, BY_NUMBER])
@pytest.mark.parametrize("nothing", [Reply(b"null"), Reply(status=204), Reply({"data": None})])
def test_a_last_page_without_content_ends_the_pull(local, site, paging, nothing):
    site.answer = listing = Listing(*range(7))
    listing.nothing = nothing
    define(local, site, paging=paging)
    assert (found(local.run()), ids(local)) == ([], list(range(7)))
    listing.numbers.remove(0)
    assert counts(local.run(), "t")["deleted"] == 1
    listing.numbers = []
    local.run("error")  # A first page must say that there are no records.


@pytest.mark.parametrize(
    ("beside", "headers", "words"),
    [
        ({"has_more": True}, {}, "has_more is true"),
        ({"pageInfo": {"hasNextPage": True}}, {}, "pageInfo.hasNextPage is true"),
        ({"isLast": False}, {}, "isLast is false"),
        ({"nextPageToken": "abc"}, {}, "nextPageToken names a next page"),
        ({"response_metadata": {"next_cursor": "abc"}}, {}, "response_metadata.next_cursor names"),
        ({"paging": {"next": {"after": "2"}}}, {}, "paging.next names"),
        ({"page": 1, "total_pages": 3}, {}, "total_pages is 3"),
        ({"meta": {"total_count": "250"}}, {}, "meta.total_count is 250, but it sent 2"),
        ({"count": 250, "limit": 2}, {}, "count is 250"),
        ({}, {"X-Total-Count": 250}, "x-total-count is 250"),
    ],
)
def test_an_answer_that_says_there_is_more_stops_a_source_without_paging(local, site, beside, headers, words):
    site.answer = lambda request: Reply({"data": things(1, 2)} | beside, headers=headers)
    refusal = " ".join(local.cli("add", "other", "--from", site.url, code=1).output.split())
    assert words in refusal and "--set paging=" in refusal and not (local.root / "datasets/other").exists()
    define(local, site)
    (finding,) = local.run("error").findings
    assert words in finding.message and "Set paging" in finding.advice and ids(local) == []
    define(local, site, paging=False)
    assert (found(local.run()), ids(local)) == ([], [1, 2])


@pytest.mark.parametrize(
    "beside",
    [
        {"has_more": False, "next_cursor": "for the next sync"},
        {"next": None, "count": 2, "next_page_token": "", "next_cursor": 0, "links": {"next": {"href": None}}},
        {"page": 1, "total_pages": 1, "total": 2},
        {"page": 0, "nbPages": 1},
        {"count": 100, "next_update": "2026-01-01", "more": "https://example.org/about"},
        {"total": 700},
        {"total": 812.5, "stats": {"total": 90}, "book": {"pages": 300}},
    ],
)
def test_a_healthy_answer_is_not_stopped(local, site, beside):
    site.answer = lambda request: {"data": [{"id": 1, "cents": 300}, {"id": 2, "cents": 400}]} | beside
    local.cli("add", "shop", "--from", site.url)
    assert (found(local.run()), len(local.rows("shop"))) == ([], 2)


def test_add_takes_the_first_page_alone_if_told_to(local, site):
    site.answer = lambda request: {"data": things(1, 2), "has_more": True}
    local.cli("add", "shop", "--from", site.url, "--set", "paging=false")
    assert counts(local.run(), "shop")["inserted"] == 2


def test_the_total_can_be_named_or_disowned(local, site):
    site.answer = lambda request: {"data": things(1, 2), "total": 9, "hits": {"value": 3}}
    for total, words in [("hits.value", "hits.value is 3"), ("hit", "no whole number at hit")]:
        define(local, site, total=total)
        assert words in local.run("error").findings[0].message
    define(local, site, total=False)
    local.run()


def test_a_token_beside_an_empty_next_link_is_no_further_page(local, site):
    site.answer = lambda request: {"data": things(1), "next": None, "next_cursor": "for the next sync"}
    define(local, site, paging=BY_NUMBER)
    assert found(local.run()) == []


def test_paging_by_the_wrong_path_is_not_taken_for_the_end(local, site):
    site.answer = Listing(*range(7), total=False)
    define(local, site, paging={"next": "links.next"})
    assert "paging ends at page 1, but there next names a next page" in local.run("error").findings[0].message


@pytest.mark.parametrize("paging", [BY_OFFSET, BY_NUMBER, BY_HEADER, None])
def test_a_second_page_is_noticed_while_the_first_is_unchanged(local, site, paging):
    listing = Listing(*range(3), total=False)

    def answer(request):
        body = listing(request)
        headers = {"ETag": f'"{body["data"]}"'} | ({"Link": f"<{body['next']}>; rel=next"} if body["next"] else {})
        unchanged = request.headers.get("if-none-match") == headers["ETag"]
        return Reply(b"" if unchanged else body, 304 if unchanged else 200, headers)

    site.answer = answer
    define(local, site, paging=paging)
    local.run()
    listing.numbers.append(3)
    local.run("promoted" if paging else "error")
    assert ids(local) == list(range(4 if paging else 3))


def test_a_full_page_is_read_again_since_a_304_may_lack_the_link_to_a_new_one(local, site):
    link = {}

    def answer(request):
        if "if-none-match" in request.headers:
            return Reply(status=304)
        return Reply({"data": [{"id": n} for n in range(30)]}, headers={"ETag": '"same"'} | link)

    site.answer = answer
    define(local, site, paging=None)
    local.run()
    link["Link"] = "</second>; rel=next"
    assert "more records than its first answer" in local.run("error").findings[0].message


@pytest.mark.parametrize(
    "link",
    [
        '</more;v=1?ids=1,2>; rel="next last"',
        '</more;v=1?ids=1,2>; REL="Next"',
        '</more;v=1?ids=1,2>; title="a=b"; rel=next',
        '</a>; title="x, <y>; rel=next \\" z"; rel="prev",</more;v=1?ids=1,2> ; crossorigin ; rel = "next"',
        '</a>; rel="next-archive", <more;v=1?ids=1,2>;rel=next, </b>; rel=last',
    ],
)
def test_every_form_of_the_link_header_is_followed(local, site, link):
    site.answer = lambda request: (
        things(2)
        if (request.path, request.query) == ("/more;v=1", {"ids": "1,2"})
        else Reply(things(1), headers={"Link": link})
    )
    local.cli("add", "shop", "--from", f"{site.url}/things")
    local.run()
    assert local.rows("shop") == [(1,), (2,)]


@pytest.mark.parametrize("parts", [1, 1000, 10**6])
def test_a_rate_limits_reset_may_be_an_epoch_time_in_any_unit(local, site, parts):
    reset = int((time.time() + 60) * parts)
    replies = [{"data": things(1)}, Reply(status=429, headers={"X-RateLimit-Reset": reset})]
    site.answer = lambda request: replies.pop()
    define(local, site)
    local.run(stop=(waits := Waits()), progress=(told := []).append)
    assert 1 < waits.seconds[0] <= 60
    assert [text.split()[1] for text in told if "127.0.0.1" in text][-3:] == ["waiting", "asking", "0.0"]
