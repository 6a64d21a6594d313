"""The manual must keep up with the code."""

import json
import os
import re
import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

from pipeline.cli import main
from pipeline.definition.schema import DatasetSettings
from pipeline.definition.tolerances import DEFAULTS
from pipeline.definition.workspace import WorkspaceSettings
from pipeline.setup.scaffold import SCHEMA_FILE, json_schema
from tests.support.harness import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


def page(name):
    return (CHECKOUT / "docs" / name).read_text()


def test_every_command_and_check_is_documented():
    assert [name for name in main.commands if f"`{name}" not in page("commands.md")] == []
    assert [name for name in DEFAULTS if f"`{name}`" not in page("checks.md")] == []


def test_the_tests_that_the_promises_name_exist():
    tests = "".join(path.read_text() for path in CHECKOUT.glob("tests/test_*.py"))
    named = re.findall(r"`(test_\w+)`", page("promises.md"))
    assert named and [name for name in named if f"def {name}(" not in tests] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_setting_is_documented():
    manual = "".join(path.read_text() for path in CHECKOUT.glob("docs/*.md"))
    schemas = [DatasetSettings.model_json_schema(), WorkspaceSettings.model_json_schema()]
    settings = {
        name
        for schema in schemas
        for model in (schema, *schema.get("$defs", {}).values())
        for name in model["properties"]
    }
    assert [name for name in sorted(settings) if not re.search(rf"[`{{ ]{name}[`:,}}]", manual)] == []


def test_the_published_schema_is_current_and_accepts_the_examples():
    assert (CHECKOUT / SCHEMA_FILE).read_text() == json_schema(), f"copy it from a new workspace's {SCHEMA_FILE}"
    validator = jsonschema.Draft202012Validator(json.loads(json_schema()))
    for path in CHECKOUT.glob("datasets/*/dataset.yml"):
        validator.validate(definition := YAML(typ="safe").load(path))
    assert not validator.is_valid(definition | {"tabels": {}})


def test_the_tutorial_works_as_written(tmp_path):
    """Each block is a command, its output, or a file that the comment before it names."""
    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "lockgate").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m pipeline "$@"\n')
    (programs / "lockgate").chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": str(CHECKOUT)}
    blocks = re.findall(r"(?:<!-- (\S+) -->\n)?```(\w*)\n(.*?)```", page("tutorial.md"), re.DOTALL)
    output = ""
    for file, language, text in blocks:
        if file:
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_text(text)
        elif language == "sh":
            output = subprocess.check_output(["sh", "-ec", text], cwd=tmp_path, env=environment, text=True)
        elif language == "text":
            assert text in output
    assert sum(language == "text" for _, language, _ in blocks) >= 3
