"""Notices edits by hand on Postgres: triggers on each table, and a look at the catalogue."""

import re
from abc import ABC
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pipeline.store.damage import EDIT_MARK, Structure
from pipeline.store.database import Database
from pipeline.store.ownership import DatabaseObject
from pipeline.store.sql_text import literal, quote

_PUBLISHING = "lockgate.publishing"
# For each row, so that a statement which finds none is no edit.
_TRIGGERS = {"_watch_rows_": ("INSERT OR UPDATE OR DELETE", "ROW"), "_watch_truncate_": ("TRUNCATE", "STATEMENT")}
_COLUMNS = """
SELECT attname, replace(format_type(atttypid, atttypmod), 'timestamp with time zone', 'timestamptz'),
    array_position(conkey, attnum)
FROM pg_attribute LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_OBJECTS = """
SELECT CASE WHEN relkind IN ('v', 'm') THEN 'view' WHEN relkind = 'i' THEN 'index' ELSE 'table' END,
    CAST(relname AS text)
FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'p', 'v', 'm', 'i')
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = pg_class.oid)
UNION SELECT 'function', proname FROM pg_proc WHERE pronamespace = to_regnamespace($1)
UNION SELECT 'trigger', tgname || ' on ' || relname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
WHERE relnamespace = to_regnamespace($1) AND NOT tgisinternal
"""


class PostgresTripwire(Database, ABC):
    def watchers(self, table: str) -> list[DatabaseObject]:
        triggers = [DatabaseObject("trigger", self.published(f"{name} on {table}")) for name in _TRIGGERS]
        return [DatabaseObject("function", self.published("_watch_mark")), *triggers]

    def is_watched(self, table: str) -> bool:
        sql = "SELECT count(*) FROM pg_trigger WHERE tgrelid = to_regclass($1) AND tgname = ANY($2)"
        return bool(self.value(f"{sql} AND tgenabled IN ('O', 'A')", self.published(table), [*_TRIGGERS]) == 2)

    def watch(self, table: str) -> None:
        function, *triggers = self.watchers(table)
        if not self.inventory.owns(*function):
            # With its owner's rights, as whoever may edit a table need not have any on `_state`. A schema that was
            # renamed must not mark the one that has taken its name.
            body = (
                f"BEGIN IF TG_TABLE_SCHEMA = {literal(self.dataset)} THEN INSERT INTO {self.published('_state')} AS s"
                f" VALUES ({literal(EDIT_MARK)} || TG_TABLE_NAME, pg_current_xact_id()) ON CONFLICT (name)"
                " DO UPDATE SET value = excluded.value WHERE s.value <> excluded.value; END IF; RETURN NULL; END"
            )
            options = "RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp"
            self.inventory.create(*function, f"CREATE FUNCTION {function.name}() {options} AS {literal(body)}")
        is_by_hand = f"current_setting('{_PUBLISHING}', true) IS DISTINCT FROM 'on'"
        for trigger, (name, (events, unit)) in zip(triggers, _TRIGGERS.items(), strict=True):
            timing = f"AFTER {events} ON {self.published(table)} FOR EACH {unit} WHEN ({is_by_hand})"
            statement = f"CREATE OR REPLACE TRIGGER {name} {timing} EXECUTE FUNCTION {function.name}()"
            # ALWAYS makes it fire in replica mode too.
            always = f"ALTER TABLE {self.published(table)} ENABLE ALWAYS TRIGGER {name}"
            self.inventory.create(*trigger, f"{statement}; {always}")

    @contextmanager
    def unwatched(self, tables: Iterable[str]) -> Iterator[None]:
        self.query("SELECT set_config($1, 'on', true)", _PUBLISHING)
        yield

    def structure(self, table: str) -> Structure:
        return Structure.of(self.query(_COLUMNS, table), {name: kind for kind, name in self.TYPES.items()})

    def is_view_of(self, name: str, sql: str) -> bool:
        """By their plans. Postgres keeps no view's text, and spells it otherwise after a restore or an upgrade."""

        def plan(relation: str) -> tuple[list[str], list[str]]:
            lines = self.query(f"EXPLAIN (VERBOSE, COSTS OFF) SELECT * FROM {relation} AS v")
            # A restore may number equal aliases in another order.
            steps = [re.sub(r"_\d+\b", "", line) for (line,) in lines if not line.startswith("Query Identifier")]
            return self.column_names(relation), steps

        try:
            with self.savepoint():
                return plan(self.published(name)) == plan(f"({sql})")
        except self.ERRORS as error:
            if not self.blames_statement(error):
                raise
            return True  # It reads a view that has lost a column, and that one is the fault.

    def others_objects(self) -> list[str]:
        found = set(self.query(_OBJECTS, quote(self.dataset))).difference(self.inventory.in_production())
        return [f"{kind} {name}" for kind, name in sorted(found)]
