"""The manual must keep up with the code."""

import re

import pytest

from pipeline.cli import main
from pipeline.definition.checks import DEFAULTS
from tests.harness import CHECKOUT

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
