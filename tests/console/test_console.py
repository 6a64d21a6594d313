"""The steward's pages and the guards, over real HTTP."""

import csv
import html
import io
import re
import socket

import httpx
import pytest

from tests.support.console import serving
from tests.support.harness import Project

COLUMNS = {
    "id": "integer",
    "name": {"type": "text", "required": True, "description": "As on the door."},
    "email": {"type": "text", "sensitive": True},
    "age": "integer",
}
PAGES = ["", "/quarantine", "/changelog", "/trends", "/dictionary", "/dashboard"]
SHOP = "/datasets/shop"


def words(page):
    return " ".join(html.unescape(re.sub(r"<(script|style).*?</\1>|<[^>]+>", " ", page, flags=re.DOTALL)).split())


def person(n, age=30):
    return (n, f"person {n}", f"private{n}@example.org", age)


def hold(project):
    """Version 1 has 600 people, and 60 in quarantine. Run 2 is held, for it would remove 100."""
    project.write("datasets/shop/adults.sql", "SELECT id, name FROM {{ ref('people') }} AS p WHERE age >= 18")
    project.define(people={"columns": COLUMNS}, settings={"views": {"adults": "adults.sql"}})
    bad = [person(n, "old") for n in range(601, 656)] + [
        (n, None, f"private{n}@example.org", 1) for n in range(656, 661)
    ]
    project.fill("people", "id, name, email, age", [*map(person, range(1, 601)), *bad])
    project.run()
    project.sql(
        "DELETE FROM people WHERE id BETWEEN 501 AND 600;"
        " UPDATE people SET name = '<b>renamed</b>', email = 'private@example.org' WHERE id = 7"
    )
    project.run("held")
    return project


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    project = hold(Project(tmp_path_factory.mktemp("guarded")))
    with serving(project.root) as console:
        yield project, console


def test_a_steward_reads_a_held_run_and_approves_it(project):
    with serving(hold(project).root) as console:
        assert "1 dataset needs you shop held Run 2: Held in people: 100 of 600" in words(console.get("/"))
        page = words(console.get(f"{SHOP}/runs/2"))
        assert "people 560 0 1 499 0 0 60 100" in page
        assert "1 updated 100 removed" in page and "7 person 7 → <b>renamed</b> *** → ***" in page
        assert page.count(" Passed ") == sum(c["result"] == "pass" for c in project.json("show", "shop")["checks"]) > 0

        approved = console.post(f"{SHOP}/runs/2/approve", note="A real purge.")
        assert approved.headers["location"] == f"{console.home}{SHOP}/runs/2"
        assert project.query("SELECT version, note FROM _versions WHERE run = 2") == [(2, "A real purge.")]
        assert project.value("SELECT count(*) FROM people") == 500
        assert "Nothing needs you" in console.get("/")
        page = words(console.get(f"{SHOP}/runs/2"))
        assert "What changed" in page and "100 removed" in page and "Your decision" not in page
        assert "A real purge." in console.get(f"{SHOP}/changelog")
        assert "100 removed" in console.get(f"{SHOP}/diff?to=2")
        assert '"y": [600, 500]' in console.get(f"{SHOP}/trends?table=people")
        dictionary = console.get(f"{SHOP}/dictionary")
        assert "people table 500 rows" in words(dictionary) and "As on the door." in dictionary
        assert 'data-from="source:db" data-to="people"' in dictionary
        assert 'data-from="people" data-to="adults"' in dictionary

        again = console.post(f"{SHOP}/runs/2/approve")
        assert again.status_code == 400 and "it ended as promoted" in again.text


def test_a_rejected_run_changes_nothing_and_a_blocked_one_cannot_be_approved(project):
    before = hold(project).contents()
    with serving(project.root) as console:
        assert console.post(f"{SHOP}/runs/2/reject", note="Half an export.").status_code == 303
        assert "Half an export." in console.get(f"{SHOP}/runs/2")
        project.sql("ALTER TABLE people DROP COLUMN age")
        project.run("blocked")
        page = words(console.get(f"{SHOP}/runs/3"))
        assert "no longer has the column age" in page and "Your decision" not in page
        assert console.post(f"{SHOP}/runs/3/approve").status_code == 409
    assert project.contents() == before


def test_every_page_works_before_the_first_run_and_with_a_broken_definition(project):
    project.define(people={"columns": COLUMNS})
    with serving(project.root) as console:
        pages = words("".join(console.get(SHOP + page) for page in PAGES))
        for news in ("It has never run", "Nothing is set aside", "No versions", "No runs yet", "no dashboard yet"):
            assert news in pages
        assert "As on the door." in pages
        project.write("datasets/shop/dataset.yml", "tabels: {}")
        assert "dataset.yml, line 1" in console.get("/")
    assert [path.suffix for folder in ("prod", "staging") for path in project.root.glob(f"{folder}/*")] == [".key"]


def test_quarantine_is_paged_narrowed_and_downloaded(guarded):
    _, console = guarded
    first, second = (console.get(f"{SHOP}/quarantine?page={n}") for n in (1, 2))
    assert "Rows 1 to 50 of 60" in first and 'rel="next"' in first and "person 655" not in first
    assert "Rows 51 to 60 of 60" in second and 'rel="next"' not in second and "person 655" in second
    narrowed = console.get(html.unescape(re.search(r'href="([^"]+)">name is missing', first)[1]))
    assert "Rows 1 to 5 of 5" in narrowed
    file = console.get(html.unescape(re.search(r'download href="([^"]+)"', narrowed)[1]))
    rows = [(row["id"], row["email"]) for row in csv.DictReader(io.StringIO(file))]
    assert rows == [(str(n), "***") for n in range(656, 661)]


def test_no_page_or_file_has_a_sensitive_value(guarded, tmp_path):
    project, console = guarded
    project.cli("show", "shop", "--html", tmp_path / "run.html")
    paths = [*PAGES, "/runs/1", "/runs/2", "/diff?to=1", "/diff", "/diff.csv", "/quarantine?run=2", "/quarantine.csv"]
    everything = "".join(console.get(SHOP + path) for path in paths) + (tmp_path / "run.html").read_text()
    assert "person 501" in everything and "example.org" not in everything


def test_a_run_as_a_file_stands_alone(guarded, tmp_path):
    guarded[0].cli("show", "shop", 2, "--html", tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text()
    assert "100 removed" in page and "lockgate approve shop 2" in page and "&lt;b&gt;renamed" in page
    assert not re.search(r"<(script|link|form|img|a)\b|url\(", page)


def test_the_token_is_needed_and_becomes_a_cookie_that_scripts_cannot_read(guarded):
    _, console = guarded
    with httpx.Client(base_url=console.origin, trust_env=False) as stranger:
        for path in ("/", "/?token=", "/?token=wröng", f"{SHOP}/runs/2", f"{SHOP}/quarantine.csv", "/datasets/none"):
            for refused in (stranger.get(path), stranger.get(console.home + path)):
                assert refused.status_code == 403 and "shop" not in refused.text
        admitted = stranger.get(console.address)
        assert admitted.headers["location"] == f"{console.home}/"
        cookie = admitted.headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and console.address.split("=")[1] not in cookie
        assert "default-src 'none'; script-src 'self';" in stranger.get("/").headers["content-security-policy"]


def test_only_a_post_from_its_own_pages_decides(guarded):
    project, console = guarded
    client, approve = console.client, f"{SHOP}/runs/2/approve"
    assert client.get(approve).status_code == 405
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "http://example.test"}):
        assert client.post(approve, headers=headers).status_code == 403
    assert (
        httpx.post(
            console.origin + console.home + approve, headers={"Origin": console.origin}, trust_env=False
        ).status_code
        == 403
    )
    cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in client.cookies.items())}
    for host, status in {"example.test": 403, "localhost.example.test": 403, "localhost:9000": 200}.items():
        assert client.get("/", headers=cookie | {"Host": host}).status_code == status
    assert project.json("status", code=4)[0]["held_run"] == 2


@pytest.mark.parametrize(
    ("path", "status", "news"),
    [
        ("/datasets/none", 404, "There is no dataset none."),
        ("/elsewhere", 404, "There is no such page."),
        (f"{SHOP}/runs/99", 400, "no record of run 99"),
        (f"{SHOP}/runs/{10**30}", 404, "There is no such page."),
        (f"{SHOP}/quarantine?page=-1", 400, "whole number"),
        (f"{SHOP}/quarantine?table=<peple>", 400, "There is no table &lt;peple&gt;. Did you mean people?"),
        (f"{SHOP}/diff?to=9", 400, "version 9"),
    ],
)
def test_a_wrong_address_is_explained(guarded, path, status, news):
    assert news in guarded[1].get(path, status)


def test_a_port_that_is_taken_is_explained(local):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in local.cli("serve", "--port", taken.getsockname()[1], code=1).output


@pytest.mark.parametrize("command", ["status", "log", "--help"])
def test_quick_commands_do_not_load_the_web_framework(guarded, command):
    imported = guarded[0].process(command, python=["-X", "importtime"]).stderr
    assert "pipeline.cli" in imported and not re.search(r"\| +(flask|waitress|pandas)$", imported, re.MULTILINE)
