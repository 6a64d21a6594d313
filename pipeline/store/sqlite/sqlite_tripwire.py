"""Notices edits by hand on SQLite: triggers on each table, and a look at the schema."""

from abc import ABC
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pipeline.store.damage import EDIT_MARK, Structure
from pipeline.store.database import Database
from pipeline.store.ownership import INVENTORY, DatabaseObject, split_name
from pipeline.store.sql_text import literal, quote
from pipeline.values import ColumnType

_EVENTS = ("INSERT", "UPDATE", "DELETE")


def _trigger_names(table: str) -> list[str]:
    return [f"_watch_{event.lower()}_{table}" for event in _EVENTS]


class SqliteTripwire(Database, ABC):
    def watchers(self, table: str) -> list[DatabaseObject]:
        return [DatabaseObject("trigger", self.published(name)) for name in _trigger_names(table)]

    def _triggers(self, table: str) -> list[tuple[str, str]]:
        """Each with its statement. Those of a renamed table have gone with it."""
        sql = "SELECT name, sql FROM main.sqlite_master WHERE type = 'trigger' AND tbl_name = $1"
        return self.query(f"{sql} AND name IN ($2, $3, $4)", table, *_trigger_names(table))

    def is_watched(self, table: str) -> bool:
        return len(self._triggers(table)) == len(_EVENTS)

    def watch(self, table: str) -> None:
        mark = literal(EDIT_MARK + table)
        # Not OR REPLACE, which the statement that fires it could overrule.
        body = f"DELETE FROM _state WHERE name = {mark}; INSERT INTO _state VALUES ({mark}, hex(randomblob(8)));"
        for event, (kind, trigger) in zip(_EVENTS, self.watchers(table), strict=True):
            self.inventory.drop(kind, trigger)
            statement = f"CREATE TRIGGER {trigger} AFTER {event} ON {quote(table)} BEGIN {body} END"
            self.inventory.create(kind, trigger, statement)

    @contextmanager
    def unwatched(self, tables: Iterable[str]) -> Iterator[None]:
        # Dropped, since even a trigger that does nothing makes SQLite copy the rows of an INSERT twice.
        triggers = [trigger for table in tables for trigger in self._triggers(table)]
        for name, _ in triggers:
            self.execute(f"DROP TRIGGER {self.published(name)}")
        yield
        for _, statement in triggers:
            self.execute(statement)

    def structure(self, table: str) -> Structure:
        schema, bare = split_name(table)
        columns = self.query("SELECT name, upper(type), pk FROM pragma_table_info($1, $2)", bare, schema)
        # Format 1 declared decimals so, and a column with a very large one still does.
        kinds: dict[str, ColumnType] = {"DECIMAL": "decimal", **{name: kind for kind, name in self.TYPES.items()}}
        return Structure.of(columns, kinds)

    def is_view_of(self, name: str, sql: str) -> bool:
        stored: str = self.value("SELECT sql FROM main.sqlite_master WHERE name = $1 COLLATE NOCASE", name)
        return stored.partition(" AS ")[2].split() == sql.split()

    def others_objects(self) -> list[str]:
        found = self.query(
            "SELECT type, name FROM main.sqlite_master WHERE name NOT LIKE 'sqlite!_%' ESCAPE '!'"
            f" AND (type, name) NOT IN (SELECT kind, name FROM {self.published(INVENTORY)}) ORDER BY 1, 2"
        )
        return [f"{kind} {name}" for kind, name in found]
