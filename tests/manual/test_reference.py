"""The manual has an entry for all that a user can write, and names nothing that does not exist."""

import re
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from pipeline.cli import main
from pipeline.dashboard.panels import DashboardSettings
from pipeline.definition.consistency import problems
from pipeline.definition.schema import DatasetSettings
from pipeline.definition.settings import Document
from pipeline.definition.workspace import WorkspaceSettings
from tests.manual.pages import PAGES, Page
from tests.support.harness import CHECKOUT

COMMANDS = Page("docs/commands.md")
OPTION = r"(?<![\w-])--?[A-Za-z][\w-]*"
every_page = pytest.mark.parametrize("page", PAGES, ids=str)


def options_of(command):
    """Each option as the set of its spellings."""
    return [{*one.opts, *one.secondary_opts} for one in command.params if one.param_type_name == "option"]


def spellings(*commands):
    return {"--help"}.union(*(option for command in commands for option in options_of(command)))


def settings_of(*models):
    schemas = [model.model_json_schema() for model in models]
    parts = [part for schema in schemas for part in (schema, *schema.get("$defs", {}).values())]
    return {name for part in parts for name in part.get("properties", ())}


def settings_listed(pages):
    return {name for page in pages for entry in page.entries("setting") for name in entry.split(":")[0].split(".")}


def test_the_table_of_commands_has_each_command_and_no_other():
    assert {entry.removeprefix("lockgate ").split()[0] for entry in COMMANDS.entries("command")} == set(main.commands)


def test_each_option_has_an_entry_and_each_entry_an_option():
    """An option stands in its command's entry, or in a table of options."""
    shared = set(re.findall(OPTION, " ".join(COMMANDS.entries("option"))))
    missing = [("lockgate", option) for option in options_of(main) if not option & (shared | {"--version"})]
    for name, command in main.commands.items():
        usages = [entry for entry in COMMANDS.entries("command") if entry.removeprefix("lockgate ").split()[0] == name]
        listed = shared | set(re.findall(OPTION, " ".join(usages)))
        missing += [(name, option) for option in options_of(command) if not option & listed]
        assert listed - shared <= spellings(command), name
    assert missing == []
    assert shared - spellings(main, *main.commands.values()) == set()


@every_page
def test_the_commands_that_a_page_shows_exist_with_their_options(page):
    shown = [*page.code, *(line for block in page.blocks for line in block.text.splitlines())]
    for line in shown:
        if call := re.match(r"(?:\$ |\S*bin/)?lockgate (?:-C \S+ )?([a-z]+)\b([^#|;&]*)", line.strip()):
            assert call[1] in main.commands, line
            assert set(re.findall(OPTION, call[2])) <= spellings(main.commands[call[1]]), line


def test_each_setting_has_an_entry():
    assert settings_of(DatasetSettings, WorkspaceSettings) - settings_listed(PAGES) == set()


def test_each_entry_in_a_table_of_settings_is_a_setting():
    assert settings_listed(PAGES) - settings_of(DatasetSettings, WorkspaceSettings, DashboardSettings) == set()


def test_the_whole_definitions_in_the_manual_are_valid():
    examples = [(page, block.text) for page in PAGES for block in page.blocks if block.language == "yaml"]
    whole = [(page, text) for page, text in examples if {"sources", "tables"} <= set(YAML(typ="safe").load(text))]
    assert whole
    for page, text in whole:
        assert list(problems(Document(page.name, text).parse(DatasetSettings))) == [], page.name


@every_page
def test_links_lead_somewhere(page):
    anchors = {other.path: other.anchors for other in PAGES}
    for link in map(urlsplit, page.links):
        if not link.scheme:
            target = (page.path.parent / link.path).resolve() if link.path else page.path
            assert target.exists(), link.path
            assert not link.fragment or link.fragment in anchors[target], link.geturl()


def test_the_tests_that_the_manual_cites_exist():
    files = list(CHECKOUT.glob("tests/**/test_*.py"))
    tests = {name for path in files for name in re.findall(r"(?m)^def (test_\w+)\(", path.read_text())}
    cited = [text for page in PAGES for text in page.code]
    names = {text for text in cited if re.fullmatch(r"test_\w+", text)}
    assert names and names - tests == set()
    assert [text for text in cited if re.fullmatch(r"tests/[\w/.]*", text) and not (CHECKOUT / text).exists()] == []
