import json
import sqlite3
from contextlib import closing

import pytest

from pipeline.store.formats import current_format
from tests.stored.freeze import DUMPS, SQLITE_FILES, define


@pytest.mark.parametrize("number", range(1, current_format() + 1))
def test_what_each_format_stored_opens_whole(project, number):
    if project.database == "sqlite":
        for part, file in SQLITE_FILES.items():
            (project.root / file).parent.mkdir(exist_ok=True)
            with closing(sqlite3.connect(project.root / file)) as database:
                database.executescript((DUMPS / f"{number}-{part}.sql").read_text())
    else:
        project.query((DUMPS / f"{number}-postgres.sql").read_text())
    define(project)
    project.fill("people", "id, name, note", [(1, "second", "kept"), (2, None, "")])

    record = project.run(now="2025-01-05T00:00Z")
    assert (record.run, record.version, record.findings, record.tables["people"].changed) == (5, 4, [], 0)
    assert project.rows("visits") == [(day, f"2025-01-0{day}T00:00:00Z", 1) for day in range(1, 6)]
    assert project.reasons() == ["name is missing"] and "No notes." in project.changelog
    assert len(project.json("log")) == 5
    project.cli("export", "shop", "people", "--as-of", 1, "-o", project.root / "old.jsonl")
    assert json.loads(project.read("old.jsonl")) == {"id": 1, "name": "first", "note": "kept"}
    project.cli("rollback", "shop", "--to", 1)
    assert project.rows("people") == [(1, "first")]
