"""Puts a workspace's store into an earlier format."""

import sqlite_utils

from pipeline.store.format_2 import PRODUCTION_TABLES_OF_FORMAT_1
from pipeline.store.ownership import INVENTORY
from pipeline.store.production import PRODUCTION_TABLES
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS
from tests.stored.freeze import DUMPS, SQLITE_FILES, define


def load_dump(project, number):
    if project.database == "sqlite":
        for part, file in SQLITE_FILES.items():
            (project.root / file).parent.mkdir(exist_ok=True)
            with sqlite_utils.Database(project.root / file) as database:
                database.executescript((DUMPS / f"{number}-{part}.sql").read_text())
    else:
        project.query((DUMPS / f"{number}-postgres.sql").read_text())
    define(project)
    project.fill("people", "id, name, note", [(1, "second", "kept"), (2, None, "")])


def back_to_format_1(project):
    """Production alone, as if it were restored from a backup."""
    corrections = (name for shape in (CORRECTIONS, CORRECTED_ROWS) for name in (shape.name, shape.history))
    for table in {INVENTORY, *PRODUCTION_TABLES, *corrections} - set(PRODUCTION_TABLES_OF_FORMAT_1):
        project.query(f"DROP TABLE {table}")
    project.query("UPDATE _state SET value = '1' WHERE name = 'format'")
