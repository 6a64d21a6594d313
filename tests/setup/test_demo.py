import json
import os
import subprocess
import sys

from click.testing import CliRunner

from pipeline.checks.catalogue import catalogue
from pipeline.cli import main
from pipeline.definition.workspace import Workspace
from pipeline.steward.runs import recent_runs
from tests.support.harness import CHECKOUT

# Any connection beyond loopback ends the process.
OFFLINE = """
import os, sys
sys.addaudithook(lambda event, given: event == "socket.getaddrinfo" and given[0] != "127.0.0.1" and os._exit(9))
from pipeline.cli import main
main()
"""


def test_the_demo_plays_every_example_offline_and_apart_from_the_users_own_database(tmp_path, site):
    folder = tmp_path / "demo"
    own = {"LOCKGATE_DATABASE": "postgresql://nobody@127.0.0.1:1/real", "MBTA_URL": site.url, "http_proxy": site.url}
    output = subprocess.check_output(
        [sys.executable, "-c", OFFLINE, "demo", folder], cwd=CHECKOUT, env=os.environ | own, text=True
    )
    assert "invented" in output and site.requests == []

    def lockgate(*arguments):
        return CliRunner().invoke(main, list(arguments))

    found = json.loads(lockgate("-C", folder, "status", "--json").stdout)
    assert sorted(status["outcome"] for status in found) == ["blocked", "held", "held", "promoted", "promoted"]
    assert all(status["version"] > 5 for status in found)
    suggested = [line.partition("#")[0].split()[1:] for line in output.splitlines() if line.startswith("  lockgate ")]
    learned = [
        (record.dataset, record.outcome, finding.column)
        for status in found
        for record in recent_runs(Workspace.open(folder), status["dataset"], 100)
        for finding in record.findings
        if catalogue()[finding.check].family == "learned"
    ]
    assert set(learned) == {("weather", "held", "visibility_km")}
    assert "visibility_km is 1,000 times what it was" in output and "what a learned check found" in output
    assert [lockgate(*step).exit_code for step in suggested if step[2] != "serve"] == [3, 0, 0, 0, 0, 0]
    assert "not empty" in lockgate("demo", str(folder)).output
