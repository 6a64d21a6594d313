"""The examples of docs/extending.md, each with its one line in a registry."""

import sys
from types import ModuleType

import pytest

from pipeline.checks import catalogue
from pipeline.checks.reference import with_reference
from pipeline.definition.schema import DatasetSettings
from pipeline.sources import registry
from tests.conftest import PEOPLE
from tests.manual.pages import Page
from tests.support.harness import CHECKOUT, counts

PAGE = Page("docs/extending.md")
SOURCE, CHECK = (block.text for block in PAGE.blocks if block.language == "python")


def saved_as(name, text, monkeypatch):
    monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
    exec(text, vars(module))
    return module


HOSTS = {"key": ["section"], "columns": {"section": "text", "port": "integer"}}


@pytest.fixture
def hosts(local, monkeypatch):
    saved_as("pipeline.sources.ini", SOURCE, monkeypatch)
    registry.TYPES.append("pipeline.sources.ini:IniSource")
    DatasetSettings.model_rebuild(force=True)
    local.define({"type": "ini", "path": "hosts.ini"}, hosts=HOSTS)
    local.write("hosts.ini", "[mail]\nport = 25\n[web]\nport = 80\n")
    yield local
    registry.TYPES.pop()
    DatasetSettings.model_rebuild(force=True)


def test_a_new_type_is_loaded_and_checked_like_any_other(hosts):
    assert "it can be read, and has the expected columns" in hosts.cli("doctor").output
    hosts.run()
    assert hosts.rows("hosts") == [("mail", 25), ("web", 80)]
    hosts.run("unchanged")
    hosts.write("hosts.ini", "[mail]\nport = 25\n[web]\nport = 443\n")
    assert counts(hosts.run(), "hosts") == {"read": 2, "updated": 1, "unchanged": 1}
    hosts.write("hosts.ini", "[mail]\nhost = a\n[web]\nhost = b\n")
    hosts.run("blocked")
    assert hosts.rows("hosts") == [("mail", 25), ("web", 443)]


def test_a_file_can_stand_in_for_a_new_type(hosts):
    hosts.run()
    hosts.write("old.csv", "section,port\nftp,21\n")
    hosts.cli("run", "shop", "--source", f"db={hosts.root / 'old.csv'}")
    assert hosts.rows("hosts") == [("ftp", 21), ("mail", 25), ("web", 80)]


def test_a_mistake_in_the_settings_of_a_new_type_is_told_with_its_line(hosts):
    hosts.define({"type": "ini", "pth": "hosts.ini"}, hosts=HOSTS)
    [finding] = hosts.run("error").findings
    assert "dataset.yml, line 2: sources.db.pth: there is no such setting" in finding.message


def test_a_new_check_holds_a_run_and_can_be_set(people, monkeypatch):
    monkeypatch.setattr(catalogue, "FAMILIES", [*catalogue.FAMILIES, saved_as("growth", CHECK, monkeypatch)])
    people.fill("people", "id INTEGER, name TEXT", [(n, f"person {n}") for n in range(1, 251)])
    output = people.cli("run", code=4).output
    assert all(line.strip() in output for line in PAGE.blocks[-1].text.splitlines())
    people.define(people=PEOPLE | {"checks": {"doubling": "warn"}})
    people.run()


def test_the_table_of_checks_is_that_of_the_catalogue():
    page = (CHECKOUT / "docs/checks.md").read_text(encoding="utf-8")
    assert "| `deletion_limit` |" in page
    assert with_reference(page) == page, "Run python -m pipeline.checks.reference"
