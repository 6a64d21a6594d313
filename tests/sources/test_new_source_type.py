"""A new type of source takes one class, and one line in the registry."""

from configparser import ConfigParser
from contextlib import nullcontext
from typing import Literal

import pytest

from pipeline.definition.schema import DatasetSettings
from pipeline.sources import registry
from pipeline.sources.pull import Chunk, Pull, Stream
from pipeline.sources.source import Source
from tests.support.harness import counts


class IniSource(Source):
    type: Literal["ini"]
    path: str
    """An INI file. Each section is a record."""

    def open(self, request):
        parser = ConfigParser(interpolation=None)
        parser.read_string((request.workspace.root / self.path).read_text(encoding="utf-8"))
        return nullcontext(IniPull([{**parser[name], "section": name} for name in parser.sections()]))


class IniPull(Pull):
    def __init__(self, records):
        super().__init__()
        self.records = records

    def read(self, stream):
        from pipeline.sources.text import text_table  # Late, since it loads pyarrow.

        # "complete" says that these are all the records, so a mirror may delete the rest.
        return Stream("complete", [Chunk(text_table(self.records))])


HOSTS = {"key": ["section"], "columns": {"section": "text", "port": "integer"}}


@pytest.fixture
def hosts(local):
    registry.TYPES.append(f"{__name__}:IniSource")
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


def test_the_types_load_no_heavy_library_until_a_source_is_opened(local):
    local.define(hosts=HOSTS)
    result = local.process("status", python=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "pipeline.sources.web" in imported
    assert not imported & {"sqlalchemy", "httpx", "pandas", "pyarrow"}
