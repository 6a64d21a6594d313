"""The README and the tutorial, followed as a reader would follow them."""

import os
import re
import subprocess

import pytest

from tests.manual.pages import Page
from tests.support.harness import CHECKOUT, programs_with_lockgate

# These install or test Lockgate itself, or run until they are interrupted.
NOT_FOLLOWED = re.compile(r"(?m)^(pip |git |bin/|python3? -m venv|\. |lockgate .*\b(serve|watch)\b).*\n")


@pytest.mark.parametrize(("name", "outputs"), [("README.md", 2), ("docs/tutorial.md", 3)])
def test_a_walkthrough_works_as_written(tmp_path, name, outputs):
    """Each block is commands, their output, or a file that the comment before it names."""
    path = f"{programs_with_lockgate(tmp_path)}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(CHECKOUT), "HOME": str(tmp_path)}
    blocks, output = Page(name).blocks, ""
    for block in blocks:
        if block.label:
            (tmp_path / block.label).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / block.label).write_text(block.text)
        elif block.language == "sh":
            script = NOT_FOLLOWED.sub("", block.text)
            output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=environment, text=True)
        elif block.language == "text":
            assert block.text in output
    assert sum(block.language == "text" for block in blocks) >= outputs
