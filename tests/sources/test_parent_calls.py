"""A source with `for_each` is asked once for each row of a table."""

import threading
import time
from urllib.parse import unquote

import pytest

from tests.support.harness import counts, found
from tests.support.web import Reply, Waits

NOTES = {
    "from": "notes",
    "write": "mirror",
    "key": ["id"],
    "columns": {"id": "integer", "ticket": {"type": "text", "from": "_parent.id", "references": "tickets.id"}},
    "checks": {"column_added": "off"},
}


class Helpdesk:
    """Each ticket's notes come two to a page."""

    def __init__(self, **notes):
        self.tickets, self.notes = [{"id": name, "age": 1} for name in notes], notes

    def __call__(self, request):
        if request.path == "/tickets":
            return self.tickets
        if (notes := self.notes.get(unquote(request.path.split("/")[2]))) is None:
            return Reply({"message": "Not Found"}, 404)
        if isinstance(notes, Reply):
            return notes
        rest = [n for n in notes if n > int(request.query.get("after", 0)) and n >= int(request.query.get("since", 0))]
        return Reply(
            [{"id": n} for n in rest[:2]], headers={"Link": f"<?after={rest[1]}>; rel=next"} if rest[2:] else {}
        )


def define(project, site, *, parent=None, notes=NOTES, **source):
    child = {"type": "http", "url": f"{site.url}/tickets/{{parent.id}}/notes", "for_each": "tickets"}
    tickets = {
        "from": "tickets",
        "write": "mirror",
        "key": ["id"],
        "columns": {"id": "text", "age": "integer"} | (parent or {}),
    }
    sources = {
        "tickets": {"type": "http", "url": f"{site.url}/tickets"},
        "notes": child | {"paging": {"next": "link"}} | source,
    }
    project.write("datasets/shop/dataset.yml", {"sources": sources, "tables": {"notes": notes, "tickets": tickets}})


def test_children_follow_parents_that_are_unchanged_removed_or_set_aside(project, site):
    site.answer = desk = Helpdesk(a=[1, 2, 3], b=[4], c=[5], d=[])
    define(project, site)
    assert found(project.run()) == []
    desk.notes |= {"a": [1, 3, 6], "e": [7]}
    desk.tickets = [desk.tickets[0], {"id": "c", "age": "old"}, desk.tickets[3], {"id": "e", "age": "old"}]
    project.run()
    assert project.rows("notes") == [(1, "a"), (3, "a"), (5, "c"), (6, "a")]
    assert [name for name, _ in project.rows("tickets")] == ["a", "c", "d"]


@pytest.mark.parametrize("unknown", [None, Reply({"ok": False, "error": "channel_not_found"})])
def test_a_parent_that_the_service_does_not_know_loses_its_children_with_one_warning(local, site, unknown):
    site.answer = desk = Helpdesk(a=[1], b=[2])
    define(local, site)
    local.run()
    desk.notes["b"] = unknown
    assert "does not know 1 row of tickets" in local.run().findings[0].message
    assert (local.rows("notes"), found(local.run("unchanged"))) == ([(1, "a")], [])
    desk.notes.clear()
    assert "knows no row of tickets" in local.run("error").findings[0].message


@pytest.mark.parametrize("reply", [Reply(status=500), Reply([{"id": 2}], headers={"Link": "</tickets/x/>; rel=next"})])
def test_a_failed_call_or_a_later_page_that_is_gone_publishes_nothing(local, site, reply):
    site.answer = desk = Helpdesk(a=[1], b=[2, 3])
    define(local, site, retries=0)
    local.run()
    desk.notes = {"a": [1, 4], "b": reply}
    assert "for tickets with id b" in local.run("error").findings[0].message
    assert len(local.rows("notes")) == 3


def test_a_new_parent_is_read_from_its_beginning_and_the_others_from_their_cursors(local, site):
    site.answer = desk = Helpdesk(a=[5, 6, 7])
    define(local, site, cursor="id", lookback=0, params={"since": "{cursor}"})
    local.run()
    desk.tickets.append({"id": "b", "age": 1})
    desk.notes["b"] = [1]
    assert counts(local.run(), "notes") == {"read": 2, "inserted": 1, "unchanged": 1}


def test_a_parents_value_stays_within_its_place_in_the_path(local, site):
    site.answer = desk = Helpdesk(**{"a/b?c=#d é%": [1]})
    define(local, site)
    local.run()
    assert site.requests[-1].path == "/tickets/a%2Fb%3Fc%3D%23d%20%C3%A9%25/notes"
    desk.tickets = [{"id": "owner/name", "age": 1}]
    desk.notes["owner"] = [1]
    define(local, site, url=f"{site.url}/tickets/{{parent.id:path}}/notes")
    local.run()
    assert site.requests[-1].path == "/tickets/owner/name/notes"
    desk.tickets = [{"id": "../admin", "age": 1}]
    assert "another path" in local.run("error").findings[0].message and site.requests[-1].path == "/tickets"


def test_an_answer_that_is_one_object_is_one_record(local, site):
    site.answer = Helpdesk(a=Reply({"id": 1, "total": 90}), b=Reply(status=204))
    define(local, site, paging=None)
    assert (found(local.run()), local.rows("notes")) == ([], [(1, "a")])


def test_a_list_of_single_values_gives_a_record_for_each(local, site):
    site.answer = Helpdesk(a=Reply([1, 2]))
    define(local, site, notes=NOTES | {"columns": NOTES["columns"] | {"id": {"type": "integer", "from": "_value"}}})
    assert (found(local.run()), local.rows("notes")) == ([], [(1, "a"), (2, "a")])


def test_a_parents_sensitive_value_is_sensitive_in_its_children_and_in_errors(local, site):
    site.answer = desk = Helpdesk(ada_lovelace=[1])
    notes = NOTES | {"columns": {"id": "integer", "ticket": {"type": "text", "from": "_parent.id"}}}
    define(local, site, parent={"id": {"type": "text", "sensitive": True}}, notes=notes)
    local.run()
    desk.notes["ada_lovelace"] = Reply({"no": "ada_lovelace"}, 400)
    shown = local.cli("run", code=1).output + local.cli("diff", "shop", "--from", 0, "--to", 1).output
    assert "notes" in shown and "lovelace" not in shown + local.log + local.changelog + local.read(
        "logs/tracebacks.log"
    )


def test_a_few_calls_go_at_a_time(local, site):
    desk, together = Helpdesk(**{name: [ord(name)] for name in "abcdef"}), threading.Barrier(3, timeout=20)
    site.answer = lambda request: (request.path == "/tickets" or together.wait(), desk(request))[1]
    define(local, site, parallel=3)
    assert counts(local.run(), "notes")["inserted"] == 6


def test_the_calls_share_one_rate_limit(local, site):
    site.answer = Helpdesk(**{name: [ord(name)] for name in "abcdef"})
    define(local, site, rate_limit="2 per minute")
    local.run(stop=(waits := Waits()))
    assert len(waits.seconds) == 5 and all(20 < seconds <= 30 for seconds in waits.seconds)


def test_while_one_call_is_told_to_wait_no_other_starts(local, site):
    desk, told, during = Helpdesk(**{name: [ord(name)] for name in "abcdef"}), threading.Event(), []

    class Pause(threading.Event):
        def wait(self, timeout=None):
            asked = len(site.requests)
            told.set()
            time.sleep(0.1)
            during.extend(request.path for request in site.requests[asked:])

    def answer(request):
        if "/b/" in request.path and not told.is_set():
            return Reply(status=429, headers={"Retry-After": 5})
        return ("/a/" in request.path and told.wait(20), desk(request))[1]

    site.answer = answer
    define(local, site, parallel=2)
    assert counts(local.run(stop=Pause()), "notes")["inserted"] == 6
    assert set(during) <= {"/tickets/a/notes"}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"for_each": "ticket"}, "there is no table ticket"),
        ({"params": {"q": "{parent.ag}"}}, "tickets has no column ag"),
        ({"for_each": None}, "go together"),
    ],
)
def test_a_parent_that_does_not_fit_is_refused(local, site, source, words):
    define(local, site, **source)
    assert words in " ".join(local.cli("run", code=2).output.split())
