"""The image's recipe and the compose file, followed step by step without a Docker engine."""

import json
import os
import re
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from tests.support.harness import CHECKOUT, Project, programs_with_lockgate
from tests.support.postgres_server import postgres_programs

BUILD, IMAGE = re.split(r"(?m)^FROM .*\n", (CHECKOUT / "Dockerfile").read_text())[1:]
SERVICES = YAML(typ="safe").load(CHECKOUT / "compose.yaml")["services"]


def instructions(stage, name):
    return re.findall(rf"(?m)^{name} (?!--from)(.*)", stage)


def copy_as_in(stage, folder):
    """Like a build, it can copy only what `.dockerignore` lets through."""
    sent = re.findall(r"(?m)^!(.*)", (CHECKOUT / ".dockerignore").read_text())
    folder.mkdir()
    for *names, target in map(str.split, instructions(stage, "COPY")):
        for name in names:
            assert name in sent
            (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, folder / target)
    return folder


def environment_of(service, **variables):
    """As compose fills it in from `.env`. Its syntax for variables is the shell's."""
    written = SERVICES[service]["environment"]
    script = "".join(f'echo "{value}"\n' for value in written.values())
    output = subprocess.run(["sh", "-ec", script], env=variables, capture_output=True, text=True, check=True)
    return dict(zip(written, output.stdout.splitlines(), strict=True))


def test_the_images_command_publishes_its_workspace_with_the_composed_environment(tmp_path, server):
    workspace = copy_as_in(IMAGE, tmp_path / "workspace")
    for folder in " ".join(instructions(IMAGE, "RUN mkdir")).split():
        (workspace / folder).mkdir()
    package = copy_as_in(BUILD, tmp_path / "src")

    database = environment_of("postgres", DATABASE_PASSWORD="p@ss/word: 100%")
    role, name = database["POSTGRES_USER"], database["POSTGRES_DB"]
    server.admin(
        f"CREATE ROLE {role} LOGIN PASSWORD '{database['POSTGRES_PASSWORD']}'", f"CREATE DATABASE {name} OWNER {role}"
    )
    variables = environment_of("lockgate", DATABASE_PASSWORD="p@ss/word: 100%")
    url = variables["LOCKGATE_DATABASE"]
    assert urlsplit(url).hostname == "postgres"
    variables["LOCKGATE_DATABASE"] = url.replace("@postgres/", f"@127.0.0.1:{server.port}/")
    variables |= {"PATH": f"{programs_with_lockgate(tmp_path)}:{os.defpath}", "PYTHONPATH": str(package)}

    command = [word for part in ("ENTRYPOINT", "CMD") for word in json.loads(instructions(IMAGE, part)[-1])]
    result = subprocess.run(command, cwd=workspace, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    reader = Project(tmp_path / "reader", server.url(name, "postgres"), ["subscribers"])
    assert reader.value("SELECT count(*) FROM subscribers") > 0


@pytest.mark.parametrize("service", SERVICES)
def test_no_service_starts_without_a_password(service):
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        environment_of(service)
    assert "Set DATABASE_PASSWORD in .env" in refusal.value.stderr


def test_lockgate_waits_for_a_health_check_that_passes_only_when_postgres_answers(server):
    assert SERVICES["lockgate"]["depends_on"]["postgres"]["condition"] == "service_healthy"
    _, program, *arguments = SERVICES["postgres"]["healthcheck"]["test"]
    check = [postgres_programs() / program, *arguments]
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert subprocess.run([*check, f"--port={not_listening.getsockname()[1]}"]).returncode != 0
    assert subprocess.run([*check, f"--port={server.port}"]).returncode == 0


def test_the_container_is_given_no_more_than_it_needs():
    """Only an engine could show these at work: no root, no open port, no unpinned package and no stray file."""
    assert int(instructions(IMAGE, "USER")[-1]) > 0
    assert all(port.startswith("127.0.0.1:") for port in SERVICES["postgres"]["ports"])
    installs = re.findall(r"pip install (.*)", BUILD + IMAGE)
    assert "requirements.txt" in installs[0] and all("--no-deps" in line for line in installs)
    rules = re.findall(r"(?m)^[^#\n].*", (CHECKOUT / ".dockerignore").read_text())
    copied = {name for line in instructions(BUILD + IMAGE, "COPY") for name in line.split()[:-1]}
    assert rules[0] == "*" and {rule[1:] for rule in rules if rule.startswith("!")} == copied
