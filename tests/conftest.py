import compileall
import json
import os

import pytest

from pipeline import secrets
from pipeline.sources.web import client
from tests.support import tiers
from tests.support.harness import CHECKOUT, Project, require
from tests.support.postgres_server import postgres_programs, throwaway_postgres
from tests.support.web import serve

PEOPLE = {"columns": {"id": "integer", "name": {"type": "text", "required": True}}}


def pytest_configure():
    tiers.keep_temporary_files_in_memory()
    # Under PYTHONDONTWRITEBYTECODE, every process that a test starts would compile the engine anew.
    compileall.compile_dir(CHECKOUT / "pipeline", quiet=1)


# Before `-m` selects.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for test in filter(tiers.is_quick, items):
        test.add_marker("quick")
    items.sort(key=lambda test: not tiers.lies_in(test, tiers.LONGEST))


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """A developer's own settings must never point a test at a real database."""
    for name in list(os.environ):
        if name.startswith(("LOCKGATE_", "PG")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _no_known_secrets(monkeypatch):
    """A process remembers the secrets that it has met, and one test's must mask nothing for another."""
    monkeypatch.setattr(secrets, "_known", set())


@pytest.fixture(scope="session")
def server():
    require(postgres_programs(), "Postgres")
    with throwaway_postgres() as running:
        yield running


@pytest.fixture
def postgres(server):
    """The URL of an empty database, for a role that may do no more than create schemas in it."""
    with server.database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return "sqlite" if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture
def project(tmp_path, database):
    return Project(tmp_path / "work space", database)


@pytest.fixture
def local(tmp_path):
    """For what does not depend on the store."""
    return Project(tmp_path / "work space")


@pytest.fixture
def site(monkeypatch):
    """A server on loopback whose `answer` the test sets. Retries hardly wait."""
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.001)
    with serve(lambda request: []) as running:
        yield running


@pytest.fixture
def hook():
    """An address for `notify`."""
    with serve(lambda request: {}) as site:
        site.address = site.url.replace("http", "json") + "/T0pSecretPath"
        site.titles = lambda: [json.loads(request.body)["title"] for request in site.requests]
        yield site


@pytest.fixture
def people(project):
    """Version 1 has 100 people."""
    project.define(people=PEOPLE)
    project.fill("people", "id INTEGER, name TEXT", [(n, f"person {n}") for n in range(1, 101)])
    project.run()
    return project
