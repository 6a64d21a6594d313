"""The page on backup and restore, followed from top to bottom."""

import re
import shlex
import subprocess

from tests.manual.pages import Page
from tests.support.harness import Project


def test_the_page_on_backups_works_as_written(tmp_path, postgres, monkeypatch):
    project = Project(tmp_path / "school", examples=["subscribers"])
    project.write("lockgate.yml", "datasets: [subscribers]\n")
    project.write(".env", f"WAREHOUSE={postgres}\n")
    monkeypatch.chdir(project.root)
    project.run()
    blocks = Page("docs/backup.md").blocks
    moving_aside, editing = (block.text for block in blocks if block.language == "sql")
    project.database = postgres
    for session in (block.text for block in blocks if block.language == "console"):
        if "doctor" in session:
            project.query(editing)
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", session):
            if command.startswith("lockgate"):
                said = project.cli(*shlex.split(command)[1:], code=int("doctor" in command)).output
                assert re.fullmatch(".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown))), said, re.DOTALL), said
            else:
                subprocess.run(["sh", "-ec", command], check=True)

    repaired = project.contents()
    project.query(moving_aside)
    project.cli("copy", "subscribers", "--from", "../backups/monday")
    assert project.contents() == repaired | {"version": 1}
