"""What can be told of the image and the compose file without a Docker engine."""

import os
import re
import shutil
from urllib.parse import urlsplit

from ruamel.yaml import YAML

from tests.support.harness import CHECKOUT, Project

STAGES = re.split(r"(?m)^FROM .*\n", (CHECKOUT / "Dockerfile").read_text())[1:]
SERVICES = YAML(typ="safe").load(CHECKOUT / "compose.yaml")["services"]


def copied(stage):
    return [name for line in re.findall(r"(?m)^COPY (?!--from)(.*)", stage) for name in line.split()[:-1]]


def test_the_image_is_not_root_and_installs_only_pinned_versions():
    assert int(re.findall(r"(?m)^USER (.*)", STAGES[-1])[-1]) > 0
    installs = re.findall(r"pip install (.*)", "".join(STAGES))
    assert "requirements.txt" in installs[0] and all("--no-deps" in line for line in installs)


def test_the_build_is_sent_just_what_it_copies():
    rules = [line for line in (CHECKOUT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    sent = {rule[1:] for rule in rules if rule.startswith("!")}
    assert rules[0] == "*" and sent == {name for stage in STAGES for name in copied(stage)}
    assert all((CHECKOUT / name).exists() for name in sent)


def test_compose_waits_for_postgres_and_has_no_default_password():
    postgres, lockgate = SERVICES["postgres"], SERVICES["lockgate"]
    assert "pg_isready" in postgres["healthcheck"]["test"]
    assert lockgate["depends_on"]["postgres"]["condition"] == "service_healthy"
    assert postgres["environment"]["POSTGRES_PASSWORD"].startswith("${DATABASE_PASSWORD:?")
    assert lockgate["environment"]["PGPASSWORD"] == postgres["environment"]["POSTGRES_PASSWORD"]
    assert all(port.startswith("127.0.0.1:") for port in postgres["ports"])


def test_the_images_workspace_runs_with_the_password_outside_the_url(tmp_path, postgres):
    project = Project(tmp_path / "reader", postgres, ["subscribers"])
    root = tmp_path / "workspace"
    root.mkdir()
    for name in copied(STAGES[-1]):
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, root / name)
    project.root, password = root, urlsplit(postgres).password
    variables = {"LOCKGATE_DATABASE": postgres.replace(f":{password}", ""), "PGPASSWORD": password}
    result = project.process("run", "subscribers", env=os.environ | variables)
    assert result.returncode == 0, result.stdout + result.stderr
    assert project.value("SELECT count(*) FROM subscribers") > 0
