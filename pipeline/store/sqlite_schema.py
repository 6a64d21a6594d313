"""Changes to the schema of a SQLite production database."""

import re
import sqlite3
from abc import ABC
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.errors import Refused
from pipeline.store.database import equal, index_name, names, quote
from pipeline.store.shapes import Contract, Shape
from pipeline.store.sqlite_dialect import SqliteDialect


class SqliteSchema(SqliteDialect, ABC):
    def create_table(self, shape: Shape) -> None:
        columns = self.column_definitions(shape.versioned_columns)
        key = f", PRIMARY KEY ({names(shape.key)})" if shape.key else ""
        # With a hidden rowid, a REPLACE that names it would get past an append table's guard.
        options = " WITHOUT ROWID" if shape.append_only else ""
        self.execute(f"CREATE TABLE {self.published(shape.name)} ({columns}{key}){options}")

    def guard(self, shape: Shape, *, on: bool) -> None:
        table, unique = quote(shape.name), [shape.key, *([(shape.surrogate,)] if shape.surrogate else [])]
        # REPLACE deletes without firing delete triggers, so inserts of a known key are refused as well.
        taken = " OR ".join(f"EXISTS (SELECT 1 FROM {table} AS t WHERE {equal(key, 't', 'NEW')})" for key in unique)
        for event, condition in (("UPDATE", "1"), ("DELETE", "1"), ("INSERT", taken)):
            trigger = self.published(f"_guard_{event.lower()}_{shape.name}")
            self.execute(f"DROP TRIGGER IF EXISTS {trigger}")
            if on:
                refusal = f"SELECT RAISE(ABORT, '{shape.name} is append-only')"
                self.execute(
                    f"CREATE TRIGGER {trigger} BEFORE {event} ON {table} WHEN {condition} BEGIN {refusal}; END"
                )

    def create_index(self, table: str, columns: Sequence[str], *, unique: bool = False) -> None:
        schema, _, name = table.partition(".")
        index = f"{schema}.{index_name(table, columns)}"
        self.execute(f"CREATE {'UNIQUE ' * unique}INDEX IF NOT EXISTS {index} ON {name} ({names(columns)})")

    def alter_emptied(self, old: Shape, new: Shape) -> None:
        attached = self._objects("tbl_name = $1 AND type IN ('index', 'trigger')", old.name)
        self.execute(f"DROP TABLE {self.published(old.name)}")
        self.create_table(new)
        for _, _, sql in attached:
            self.execute(sql)

    def dependents(self, name: str, dropped: Sequence[str], retyped: Sequence[str]) -> list[str]:
        # SQLite records no dependencies, and reads a quoted column that is gone as a string without
        # complaint. So go by the text: an object breaks if it can reach the table and names a lost column.
        objects = self._objects("type IN ('view', 'index', 'trigger')")
        reached, found = [name], []
        for through in reached:
            for kind, other, sql in objects:
                if other not in reached and _mentions(sql, through):
                    reached.append(other)
                    if any(_mentions(sql, column) for column in dropped):
                        found.append(f"{kind} {other}")
        return found

    @contextmanager
    def replacing_views(self, old: Contract, new: Contract) -> Iterator[None]:
        working = [name for _, name, _ in self._objects("type = 'view'") if self._compiles(name)]
        changed = [name for name in old.views | new.views if old.views.get(name) != new.views.get(name)]
        before = {name: self.column_names(self.published(name)) for name in changed if name in working}
        for name in changed:
            if name in old.views:
                self.execute(f"DROP VIEW IF EXISTS {self.published(name)}")
        yield
        for name in new.views:
            if name in changed:
                self.execute(f"CREATE VIEW {self.published(name)} AS {new.views[name]}")
        broken = {f"view {name}" for name in working if name not in old.views and not self._compiles(name)}
        for name, columns in before.items():
            kept = self.column_names(self.published(name)) if name in new.views else []
            broken.update(self.dependents(name, [column for column in columns if column not in kept], ()))
        if broken := broken - {f"view {name}" for name in new.views}:
            raise Refused(f"The change would break analysts' objects: {', '.join(sorted(broken))}.")

    def describe_and_grant(self, old: Contract, new: Contract) -> None:
        """SQLite has neither comments nor roles."""

    def declared_types(self, name: str) -> dict[str, str]:
        return dict(self.query("SELECT name, type FROM pragma_table_info($1, 'main')", name))

    def _objects(self, condition: str, *parameters: object) -> list[tuple[str, str, str]]:
        """Those made by a CREATE statement, without Lockgate's own indexes and triggers."""
        return self.query(
            "SELECT type, name, sql FROM main.sqlite_master WHERE sql IS NOT NULL"
            f" AND name NOT GLOB '_index_*' AND name NOT GLOB '_guard_*' AND {condition}",
            *parameters,
        )

    def _compiles(self, view: str) -> bool:
        try:
            self.column_names(self.published(view))
        except sqlite3.OperationalError:
            return False
        return True


def _mentions(sql: str, name: str) -> bool:
    spellings = (re.escape(name), re.escape(quote(name)[1:-1]))
    return re.search(rf"(?<!\w)({'|'.join(spellings)})(?!\w)", sql, re.IGNORECASE) is not None
