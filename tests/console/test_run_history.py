"""What the console says of earlier runs and versions, rolling back in it, and its address."""

import html
import re
import socket
import stat

import httpx

from pipeline.console.access_keys import keys_for
from tests.conftest import PEOPLE
from tests.console.test_console import SHOP, words
from tests.support.console import serving


def test_a_runs_page_says_what_has_become_of_it_and_a_rollback_applies_to_what_was_shown(people):
    people.sql("DELETE FROM people WHERE id > 50; INSERT INTO people VALUES (200, NULL)")
    people.run("held")
    with serving(people.root) as console:
        page = words(console.get(f"{SHOP}/runs/2"))
        assert "Would be set aside" in page and "not in quarantine yet" in page
        assert "Run 2 is not published, and has rows" in words(console.get(f"{SHOP}/quarantine"))
        console.post(f"{SHOP}/runs/2/reject", note="Half an export.\r\nAsk again.")
        people.run("held")
        page = console.get(f"{SHOP}/runs/3")
        assert "held again" in page and "Run 2 was held for the same reason" in page
        assert "Half an export.\nAsk again." in page
        assert "Half an export.\n  Ask again." in people.cli("show", "shop", 3).output

        people.fill("people", "id INTEGER, name TEXT", [(n, f"person {n}") for n in range(1, 103)])
        people.run()
        page = words(console.get(f"{SHOP}/runs/3"))
        assert "shop run 3 replaced" in page and "put no rows into quarantine" in page
        assert "still at version" not in page and "lockgate approve" not in page

        assert "2 removed" in console.get(f"{SHOP}/rollback?to=1")
        people.sql("INSERT INTO people VALUES (103, 'late')")
        people.run()
        assert console.post(f"{SHOP}/rollback", to=1, seen=2).status_code == 409
        assert console.post(f"{SHOP}/rollback", to=1).status_code == 400
        assert len(people.rows("people")) == 103
        assert console.post(f"{SHOP}/rollback", to=1, seen=3, note="Test rows.\r\nSorry.").status_code == 303
        assert len(people.rows("people")) == 100 and "Test rows.<br>Sorry." in people.changelog
        assert "Run 6 has rolled its changes back" in console.get(f"{SHOP}/runs/4")
        assert console.get(f"{SHOP}/changelog").count("rolled back by version 4") == 2

        console.post(f"{SHOP}/rollback", to=2, seen=4)
        states = re.findall(r'"Outcome"><span[^>]*>([^<]+)', console.get(SHOP))
        assert states == ["promoted", "rolled back", "rolled back", "promoted", "replaced", "rejected", "promoted"]


def test_no_link_leads_to_what_is_no_longer_kept(local):
    local.define(people=PEOPLE, settings={"retain": {"versions": 2}, "checks": {"learned": "off"}})
    for version in range(1, 14):
        local.fill("people", "id, name", [(1, f"name {version}")])
        local.run()
    with serving(local.root) as console:
        pages = "".join(
            console.get(SHOP + path) for path in ("/changelog", "/runs/5", "/trends?table=people&column=name")
        )
        links = set(re.findall(r'href="([^"]+/(?:runs/|diff|rollback)[^"]*)"', pages))
        assert {link.rpartition("/")[2] for link in links} >= {
            "13",
            "diff?from=12&amp;to=13",
            "rollback?to=12",
            "diff?to=13&amp;table=people",
        }
        for link in links:
            console.get(html.unescape(link))
        assert "no longer kept" in pages and "no longer retained" in pages


def test_the_address_and_the_cookie_survive_a_restart(local):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serving(local.root, port) as first:
        cookies = dict(first.client.cookies)
    with serving(local.root, port) as second:
        assert second.address == first.address
        assert httpx.get(f"{first.origin}{first.home}/", cookies=cookies, trust_env=False).status_code == 200
    stored = b"".join(path.read_bytes() for path in local.root.rglob("*") if path.is_file())
    assert not any(secret.encode() in stored for secret in keys_for(local.root, port, renew=False)[:3])


def test_the_keys_hold_for_one_port_and_only_while_they_are_private(tmp_path):
    def keys(port=8765, renew=False):
        return set(keys_for(tmp_path, port, renew=renew)[:3])

    first = keys()
    (file,) = tmp_path.glob("staging/*")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert keys() == first and len(first) == 3 and not first & keys(port=8766)
    assert not first & (second := keys(renew=True)) and keys() == second
    file.chmod(0o644)
    assert not second & keys()
