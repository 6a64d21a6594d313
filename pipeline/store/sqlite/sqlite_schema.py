"""Changes to the schema of a SQLite production database."""

import re
import sqlite3
from abc import ABC
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.store.ownership import INVENTORY, DatabaseObject, breaking_change, split_name
from pipeline.store.shapes import Contract, Shape
from pipeline.store.sql_text import equal, names, quote
from pipeline.store.sqlite.sqlite_dialect import SqliteDialect

if TYPE_CHECKING:
    import sqlite_utils

_GUARDED_EVENTS = ("UPDATE", "DELETE", "INSERT")
_NAME = '(?:"[^"]*")+'
_NAMES = rf"\({_NAME}(?:, {_NAME})*\)"
_COLUMN = re.compile(f"{_NAME}(?: DECIMAL)?")
_FOREIGN_KEY = re.compile(f", FOREIGN KEY {_NAMES} REFERENCES {_NAME} {_NAMES}")


class SqliteSchema(SqliteDialect, ABC):
    DECLARES_FOREIGN_KEYS = True

    _connection: sqlite3.Connection

    def _inspector(self) -> "sqlite_utils.Database":
        """Not for an ordinary run, as it is slow to import. Nor for `transform`, which would redeclare DATE as REAL."""
        import sqlite_utils

        return sqlite_utils.Database(self._connection, recursive_triggers=False, execute_plugins=False)

    def create_table(self, shape: Shape) -> None:
        columns = self.column_definitions(shape.versioned_columns)
        key = f", PRIMARY KEY ({names(shape.key)})" if shape.key else ""
        # With a hidden rowid, a REPLACE that names it would get past an append table's guard.
        options = " WITHOUT ROWID" if shape.append_only else ""
        table = self.published(shape.name)
        self.inventory.create("table", table, f"CREATE TABLE {table} ({columns}{key}){options}")

    def companions(self, shape: Shape) -> list[DatabaseObject]:
        events = _GUARDED_EVENTS if shape.append_only else ()
        return [DatabaseObject("trigger", self._guard_name(shape, event)) for event in events]

    def _guard_name(self, shape: Shape, event: str) -> str:
        return self.published(f"_guard_{event.lower()}_{shape.name}")

    def guard(self, shape: Shape, *, on: bool) -> None:
        table, unique = quote(shape.name), [shape.key, *([(shape.surrogate,)] if shape.surrogate else [])]
        # REPLACE deletes without firing delete triggers, so inserts of a known key are refused as well.
        taken = " OR ".join(f"EXISTS (SELECT 1 FROM {table} AS t WHERE {equal(key, 't', 'NEW')})" for key in unique)
        refusal = f"SELECT RAISE(ABORT, '{shape.name} is append-only')"
        for event in _GUARDED_EVENTS:
            trigger = self._guard_name(shape, event)
            self.inventory.drop("trigger", trigger)
            if on:
                timing = f"BEFORE {event} ON {table} WHEN {taken if event == 'INSERT' else 1}"
                self.inventory.create("trigger", trigger, f"CREATE TRIGGER {trigger} {timing} BEGIN {refusal}; END")

    def index_on(self, index: str, table: str) -> str:
        return f"{index} ON {quote(split_name(table)[1])}"

    def alter_emptied(self, old: Shape, new: Shape) -> None:
        attached = self._attached(old.name)
        self.inventory.drop("table", self.published(old.name))
        self.create_table(new)
        for _, _, sql in attached:
            self.execute(sql)

    def declared_keys(self, name: str) -> list[ForeignKey]:
        return [key for _, key in self._foreign_keys("t.name = $1", name)]

    def declare_keys(self, name: str, keys: Sequence[ForeignKey]) -> None:
        # ALTER TABLE cannot do it. This is SQLite's own recipe for a change that alters nothing on disk, and unlike a
        # copy of the table it takes no time, and leaves analysts' indexes and triggers alone.
        own = "type = 'table' AND name = $1"
        sql = self.value(f"SELECT sql FROM main.sqlite_master WHERE {own}", name)
        definition, _, options = _FOREIGN_KEY.sub("", sql).rpartition(")")
        for key in keys:
            parent = f"{quote(key.parent)} ({names(key.parent_columns)})"
            definition += f", FOREIGN KEY ({names(key.columns)}) REFERENCES {parent}"
        version = self.value("PRAGMA main.schema_version")
        self.execute("PRAGMA writable_schema = ON")
        try:
            self.execute(f"UPDATE main.sqlite_master SET sql = $2 WHERE {own}", name, f"{definition}){options}")
            self.execute(f"PRAGMA main.schema_version = {version + 1}")
        finally:
            self.execute("PRAGMA writable_schema = RESET")
        self.column_names(self.published(name))  # It fails, before the commit, unless SQLite can read the new text.

    def _foreign_keys(self, condition: str, name: str) -> list[tuple[str, ForeignKey]]:
        """Each with its table. The condition is on that table, `t`, and on a column of the key, `k`."""
        # A foreign key that names no columns of its parent means the primary key.
        implied = "(SELECT name FROM pragma_table_info(k.`table`, 'main') WHERE pk = k.seq + 1)"
        found: dict[tuple[str, int, str], dict[str, str]] = defaultdict(dict)
        for table, number, parent, column, held in self.query(
            f"SELECT t.name, k.id, k.`table`, k.`from`, coalesce(k.`to`, {implied}, '') FROM main.sqlite_master AS t,"
            f" pragma_foreign_key_list(t.name, 'main') AS k WHERE t.type = 'table' AND {condition} ORDER BY 1, 2, seq",
            name,
        ):
            found[table, number, parent][column] = held
        return [(table, ForeignKey((*by,), parent, (*by.values(),))) for (table, _, parent), by in found.items()]

    def unenforced_keys_to(self, name: str) -> list[tuple[str, ForeignKey]]:
        theirs = f"t.name NOT IN (SELECT name FROM {self.published(INVENTORY)} WHERE kind = 'table')"
        return self._foreign_keys(f"{theirs} AND k.`table` = $1 COLLATE NOCASE", name)

    def foreign_keys_in_the_way(self, old: Shape, new: Shape | None) -> list[str]:
        def outlasts(key: ForeignKey) -> bool:
            held = [name for name in old.columns if name.lower() in map(str.lower, key.parent_columns)]
            is_kept = new and all(new.columns.get(name) == old.columns[name] for name in held)
            return bool(new and is_kept and ({*held} != {*old.key} or {*held} == {*new.key}))

        return [f"the foreign key of {table}" for table, key in self.unenforced_keys_to(old.name) if not outlasts(key)]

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
        triggers = [sql for name in changed if name in old.views for _, _, sql in self._attached(name)]
        for name in changed:
            if name in old.views:
                self.inventory.drop("view", self.published(name))
        yield
        for name in new.views:
            if name in changed:
                view = self.published(name)
                self.inventory.create("view", view, f"CREATE VIEW {view} AS {new.views[name]}")
        for sql in triggers:
            self.execute(sql)
        broken = {f"view {name}" for name in working if name not in old.views and not self._compiles(name)}
        for name, columns in before.items():
            kept = self.column_names(self.published(name)) if name in new.views else []
            broken.update(self.dependents(name, [column for column in columns if column not in kept], ()))
        if broken := broken - {f"view {name}" for name in new.views}:
            raise breaking_change(broken)

    def describe(self, contract: Contract) -> None:
        """SQLite has no comments."""

    def grant(self, readers: str | None, *, instead_of: str | None = None) -> None:
        """SQLite has no roles."""

    def redeclare_decimals(self, name: str) -> bool:
        table, types = self.published(name), self.declared_types(name)
        decimals = {
            f"{quote(column)} DECIMAL"
            for column, kind in types.items()
            # A model may have given a whole number that no float holds. Its column stays as it is.
            if kind == "DECIMAL"
            and not self.finds_any(f"SELECT 1 FROM {table} WHERE {quote(column)} <> CAST({quote(column)} AS REAL)")
        }
        if not decimals:
            return False
        made = "SELECT sql FROM main.sqlite_master WHERE tbl_name = $1 AND sql IS NOT NULL ORDER BY type <> 'table'"
        definition, *attached = (sql for (sql,) in self.query(made, name))
        self.execute(f"CREATE TEMP TABLE _redeclared AS SELECT {names(types)} FROM {table}")
        self.execute(f"DROP TABLE {table}")
        self.execute(
            _COLUMN.sub(lambda column: f"{column[0]} REAL" if column[0] in decimals else column[0], definition)
        )
        self.execute(f"INSERT INTO {table} ({names(types)}) SELECT * FROM temp._redeclared")
        self.execute("DROP TABLE temp._redeclared")
        for sql in attached:
            self.execute(sql)
        return True

    def names_in_production(self) -> list[tuple[str, str]]:
        tables = self._inspector().tables
        indexes = [("index", index.name) for table in tables for index in table.indexes]
        return [("table", table.name) for table in tables] + indexes

    def relations_in_production(self) -> list[str]:
        return [name for (name,) in self.query("SELECT name FROM main.sqlite_master WHERE type IN ('table', 'view')")]

    def declared_types(self, name: str) -> dict[str, str]:
        return {column.name: column.type for column in self._inspector()[name].columns}

    def _objects(self, condition: str, *parameters: object) -> list[tuple[str, str, str]]:
        """Those made by a CREATE statement, without Lockgate's own indexes and triggers."""
        return self.query(
            f"SELECT type, name, sql FROM main.sqlite_master WHERE sql IS NOT NULL AND {condition}"
            f" AND (type, name) NOT IN (SELECT kind, name FROM {self.published(INVENTORY)} WHERE kind <> 'view')",
            *parameters,
        )

    def _attached(self, name: str) -> list[tuple[str, str, str]]:
        return self._objects("tbl_name = $1 COLLATE NOCASE AND type IN ('index', 'trigger')", name)

    def attachments(self, name: str) -> list[str]:
        return [f"{kind} {other}" for kind, other, _ in self._attached(name)]

    def _compiles(self, view: str) -> bool:
        try:
            self.column_names(self.published(view))
        except sqlite3.OperationalError:
            return False
        return True


def _mentions(sql: str, name: str) -> bool:
    spellings = (re.escape(name), re.escape(quote(name)[1:-1]))
    return re.search(rf"(?<!\w)({'|'.join(spellings)})(?!\w)", sql, re.IGNORECASE) is not None
