"""Changes to a Postgres production schema. They are issued only when the contract changes."""

import json
from abc import ABC
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from psycopg.errors import DependentObjectsStillExist, ForeignKeyViolation, InvalidTableDefinition

from pipeline.errors import Invalid, Refused
from pipeline.store.ownership import DatabaseObject, breaking_change, split_name
from pipeline.store.postgres.postgres_dialect import PostgresDialect
from pipeline.store.shapes import Contract, Shape
from pipeline.store.sql_text import literal, names, quote
from pipeline.values import ColumnType

# Through the catalogue's tables, which agree with the transaction's snapshot and need no right to the schema.
_RELATION_OR_TYPE = """
SELECT CASE WHEN relkind IN ('r', 'p') THEN 'table' WHEN relkind IN ('i', 'I') THEN 'index'
    WHEN relkind = 'v' THEN 'view' WHEN relkind = 'm' THEN 'materialized view' WHEN relkind = 'S' THEN 'sequence'
    WHEN relkind = 'f' THEN 'foreign table' ELSE 'type' END
FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relname = $2
UNION ALL
SELECT 'type' FROM pg_type WHERE typnamespace = to_regnamespace($1) AND typname = $2 AND typtype IN ('d', 'e', 'r', 'm')
"""
_FUNCTION = "SELECT 'function' FROM pg_proc WHERE pronamespace = to_regnamespace($1) AND proname = $2 AND pronargs = 0"
# A trigger's name holds only within its table, so it goes by "NAME on TABLE".
_TRIGGER = """
SELECT 'trigger' FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
WHERE relnamespace = to_regnamespace($1) AND relname = CAST(split_part($2, ' on ', 2) AS name)
    AND tgname = split_part($2, ' on ', 1)
"""
_DEPENDENTS = """
SELECT DISTINCT
    CASE WHEN v.oid IS NULL THEN o.type WHEN v.relkind = 'm' THEN 'materialized view' ELSE 'view' END,
    coalesce(n.nspname || '.' || v.relname, o.identity),
    coalesce(a.attname, ''),
    d.deptype = 'a'
FROM pg_depend d
CROSS JOIN pg_identify_object(d.classid, d.objid, 0) o
LEFT JOIN pg_rewrite r ON d.classid = CAST('pg_rewrite' AS regclass) AND r.oid = d.objid
LEFT JOIN pg_class v ON v.oid = r.ev_class AND r.rulename = '_RETURN'
LEFT JOIN pg_namespace n ON n.oid = v.relnamespace
LEFT JOIN pg_constraint k ON d.classid = CAST('pg_constraint' AS regclass) AND k.oid = d.objid
LEFT JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
WHERE d.refclassid = CAST('pg_class' AS regclass) AND d.refobjid = to_regclass($1) AND d.deptype IN ('n', 'a')
    AND v.oid IS DISTINCT FROM d.refobjid
    -- The primary key is the contract's, and so is the NOT NULL that Postgres 18 lists for each of its columns.
    AND (k.oid IS NULL OR k.contype NOT IN ('p', 'n'))
    AND k.confrelid IS DISTINCT FROM d.refobjid
"""
_REFERRING_TABLES = """
SELECT DISTINCT n.nspname || '.' || t.relname FROM pg_constraint k JOIN pg_class t ON t.oid = k.conrelid
JOIN pg_namespace n ON n.oid = t.relnamespace WHERE k.contype = 'f' AND k.confrelid = to_regclass($1)
"""
_VIEW_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), nullif(CAST(CAST(attcollation AS regcollation) AS text), '-')
FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_GRANTS = """
SELECT g.privilege_type, CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(g.grantee AS regrole) AS text) END,
    g.is_grantable
FROM pg_class c CROSS JOIN aclexplode(c.relacl) g WHERE c.oid = to_regclass($1)
"""


def _key_name(shape: Shape) -> str:
    return quote(f"_key_{shape.name}")


@contextmanager
def minding_dependents() -> Iterator[None]:
    try:
        yield
    except DependentObjectsStillExist as error:
        reasons = (error.diag.message_detail or "").splitlines()
        raise breaking_change({reason.partition(" depends on ")[0] for reason in reasons}) from None


class PostgresSchema(PostgresDialect, ABC):
    def holder(self, kind: str, name: str) -> str | None:
        sql = {"function": _FUNCTION, "trigger": _TRIGGER}.get(kind, _RELATION_OR_TYPE)
        found: str | None = self.value(sql, *split_name(name))
        return found

    def names_in_production(self) -> list[tuple[str, str]]:
        return self.query(
            "SELECT CASE relkind WHEN 'r' THEN 'table' ELSE 'index' END, relname FROM pg_class"
            " WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'i') AND pg_has_role(relowner, 'USAGE')",
            quote(self.dataset),
        )

    def relations_in_production(self) -> list[str]:
        sql = (
            "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'p', 'v', 'm')"
        )
        return [name for (name,) in self.query(sql, quote(self.dataset))]

    def tables_of_others(self, query: str, *parameters: object) -> list[str]:
        (explained,) = json.loads(self.value(f"EXPLAIN (VERBOSE, FORMAT JSON) {query}", *parameters))
        steps, found = [explained["Plan"]], set()
        while steps:
            step = steps.pop()
            steps += step.get("Plans", [])
            if "Relation Name" in step and step["Schema"] != self.dataset:
                found.add(f"{step['Schema']}.{step['Relation Name']}")
        return sorted(found)

    def may_read(self, table: str) -> bool:
        allowed = "has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT')"
        sql = f"SELECT {allowed} FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relname = $2"
        return bool(self.value(sql, *split_name(table)))

    def act_as_owner_of(self, table: str) -> None:
        owner = self.value("SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = to_regclass($1)", table)
        self.execute(f"SET LOCAL ROLE {quote(owner)}")

    def create_plain_table(self, table: str, columns: Mapping[str, ColumnType], key: str = "") -> None:
        self._ensure_schema(split_name(table)[0])
        super().create_plain_table(table, columns, key)

    def _ensure_schema(self, schema: str) -> None:
        """IF NOT EXISTS would need the right to create one, even where it is there."""
        if not self.value("SELECT to_regnamespace($1)", schema):
            self.execute(f"CREATE SCHEMA {schema}")

    def _comment_on(self, relation: str) -> str | None:
        comment: str | None = self.value("SELECT obj_description(to_regclass($1), 'pg_class')", relation)
        return comment

    def companions(self, shape: Shape) -> list[DatabaseObject]:
        return [self._key_index(shape), *(self._guard_parts(shape) if shape.append_only else ())]

    def _key_index(self, shape: Shape) -> DatabaseObject:
        return DatabaseObject("index", self.published(f"_key_{shape.name}"))

    def _guard_parts(self, shape: Shape) -> tuple[DatabaseObject, DatabaseObject]:
        trigger = DatabaseObject("trigger", self.published(f"_guard_ on {shape.name}"))
        return DatabaseObject("function", self.published("_guard_refuse")), trigger

    def _add_key(self, shape: Shape) -> None:
        if shape.key:
            key = f"CONSTRAINT {_key_name(shape)} PRIMARY KEY ({names(shape.key)})"
            self.inventory.create(*self._key_index(shape), f"ALTER TABLE {self.published(shape.name)} ADD {key}")

    def create_table(self, shape: Shape) -> None:
        columns = self.column_definitions(shape.versioned_columns)
        table = self.published(shape.name)
        self.inventory.create("table", table, f"CREATE TABLE {table} ({columns})")
        self._add_key(shape)

    @contextmanager
    def filling(self, shape: Shape) -> Iterator[None]:
        self.execute(f"ALTER TABLE {self.published(shape.name)} DROP CONSTRAINT {_key_name(shape)}")
        yield
        self._add_key(shape)

    def index_on(self, index: str, table: str) -> str:
        return f"{quote(split_name(index)[1])} ON {table}"

    def guard(self, shape: Shape, *, on: bool) -> None:
        table, (refuse, trigger) = self.published(shape.name), self._guard_parts(shape)
        if not self.inventory.owns(*refuse):
            body = literal("BEGIN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END")
            self.inventory.create(
                *refuse, f"CREATE FUNCTION {refuse.name}() RETURNS trigger LANGUAGE plpgsql AS {body}"
            )
        if not self.inventory.owns(*trigger):
            timing = f"BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} FOR EACH STATEMENT"
            self.inventory.create(*trigger, f"CREATE TRIGGER _guard_ {timing} EXECUTE FUNCTION {refuse.name}()")
        # Disabled rather than dropped, which would wait for readers. ALWAYS makes it fire in replica mode too.
        self.execute(f"ALTER TABLE {table} {'ENABLE ALWAYS' if on else 'DISABLE'} TRIGGER _guard_")

    def alter_emptied(self, old: Shape, new: Shape) -> None:
        steps = [f"DROP CONSTRAINT {_key_name(old)}"] if old.key else []
        steps += [f"ALTER {quote(name)} DROP NOT NULL" for name in old.key]
        steps += [
            f"ADD {self.column_definitions({n: kind})}" for n, kind in new.columns.items() if n not in old.columns
        ]
        for name, kind in old.columns.items():
            if name not in new.columns:
                steps.append(f"DROP {quote(name)}")
            elif new.columns[name] != kind:
                steps.append(f"ALTER {quote(name)} TYPE {self.TYPES[new.columns[name]]} USING NULL")
        for step in steps:
            self.execute(f"ALTER TABLE {self.published(new.name)} {step}")
        self._add_key(new)

    def redeclare_decimals(self, name: str) -> bool:
        return False

    def masked(self, name: str) -> str:
        """The full name of a view for the masked readers."""
        return f"{quote(f'{self.dataset}_masked')}.{quote(name)}"

    def _depending_on(self, table: str) -> Iterator[tuple[str, str, str, bool]]:
        """The kind and name of each object, the column that it needs, and whether it would be dropped unasked."""
        for kind, identity, column, automatic in self.query(_DEPENDENTS, table):
            schema, _, bare = identity.partition(".")
            if (kind, schema) == ("view", f"{self.dataset}_masked") and self.inventory.owns(kind, self.masked(bare)):
                continue
            other = identity.removeprefix(f"{self.dataset}.")
            recorded = f"{other.partition(' on ')[0]} on {split_name(table)[1]}" if kind == "trigger" else other
            if kind not in ("index", "trigger") or not self.inventory.owns(kind, self.published(recorded)):
                yield kind, other, column, automatic

    def dependents(self, name: str, dropped: Sequence[str], retyped: Sequence[str]) -> list[str]:
        return [
            f"{kind} {other}"
            for kind, other, column, _ in self._depending_on(self.published(name))
            # Postgres rebuilds an index for a new type, but drops it without a word along with its column.
            if column in dropped or (column in retyped and kind not in ("index", "table constraint"))
        ]

    def attachments(self, name: str) -> list[str]:
        return self._attached_to(self.published(name))

    def _attached_to(self, table: str) -> list[str]:
        return sorted({f"{kind} {other}" for kind, other, _, automatic in self._depending_on(table) if automatic})

    def foreign_keys_in_the_way(self, old: Shape, new: Shape | None) -> list[str]:
        """All of them, since a table is emptied to be rebuilt."""
        tables = self.query(_REFERRING_TABLES, self.published(old.name))
        return [f"the foreign key of {table.removeprefix(f'{self.dataset}.')}" for (table,) in tables]

    @contextmanager
    def minding_foreign_keys(self) -> Iterator[None]:
        try:
            # A deferred one would fail the commit itself, and leave in doubt whether that took place.
            self.execute("SET CONSTRAINTS ALL IMMEDIATE")
            yield
        except ForeignKeyViolation as error:
            raise Refused(
                f"Rows that would be removed are needed by an analyst's table: {error.diag.schema_name}."
                f"{error.diag.table_name}, through its foreign key {error.diag.constraint_name}.",
                "Have its owner remove the rows that refer to them, or drop that key. Then try again.",
            ) from None

    @contextmanager
    def replacing_views(self, old: Contract, new: Contract) -> Iterator[None]:
        columns = {name: shape.columns for name, shape in new.tables.items()}
        is_reshaped = any(columns.get(name) != shape.columns for name, shape in old.tables.items())
        with minding_dependents():
            if old.views == new.views and not is_reshaped:
                yield
                return
            for name in old.views:
                self._hollow_out(self.published(name))
            for name in old.views.keys() - new.views.keys():
                self.inventory.drop("view", self.published(name))
            yield
            for name, sql in new.views.items():
                self._replace_view(self.published(name), sql)

    def declared_types(self, name: str) -> dict[str, str]:
        columns = self.query(_VIEW_COLUMNS, self.published(name))
        return {column: kind.replace("timestamp with time zone", "timestamptz") for column, kind, _ in columns}

    def _nulls_like(self, relation: str) -> dict[str, str]:
        return {
            name: f"CAST(NULL AS {kind}){f' COLLATE {collation}' if collation else ''}"
            for name, kind, collation in self.query(_VIEW_COLUMNS, relation)
        }

    def _hollow_out(self, view: str) -> None:
        """Make a view read nothing. That frees its tables, while its grants and analysts' views on it stay."""
        columns = ", ".join(f"{null} AS {quote(name)}" for name, null in self._nulls_like(view).items())
        if self.inventory.owns("view", view):
            self.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT {columns} WHERE false")

    def _replace_view(self, view: str, sql: str) -> None:
        try:
            with self.savepoint():
                self.inventory.create("view", view, f"CREATE OR REPLACE VIEW {view} AS {sql}")
        except InvalidTableDefinition:  # Its columns changed, other than by new ones at the end.
            if attached := self._attached_to(view):
                raise breaking_change(attached) from None
            grants = self.query(_GRANTS, view)
            self.execute(f"DROP VIEW {view}")
            self.execute(f"CREATE VIEW {view} AS {sql}")
            for privilege, role, grantable in grants:
                option = " WITH GRANT OPTION" if grantable else ""
                self.execute(f"GRANT {privilege} ON {view} TO {role}{option}")

    def describe(self, contract: Contract) -> None:
        comments = []
        for entry in contract.dictionary:
            target = f"{entry.type} {self.published(entry.table_name)}"
            if entry.column_name:
                target = f"COLUMN {self.published(entry.table_name)}.{quote(entry.column_name)}"
            text = " ".join(filter(None, (entry.full_description, entry.refers_to and f"Refers to {entry.refers_to}.")))
            comments.append(f"COMMENT ON {target} IS {literal(text)}")
        self.execute("; ".join(comments))

    def grant(self, readers: str | None, *, instead_of: str | None = None) -> None:
        if not readers and not instead_of:
            return
        objects = ", ".join(map(self.published, self.inventory.names(self.published, "table", "view")))
        if instead_of not in (None, readers) and self._has_role(instead_of):
            self.execute(f"REVOKE SELECT ON {objects} FROM {quote(str(instead_of))}")
        if readers:
            self.require_role(readers)
            self.execute(f"GRANT USAGE ON SCHEMA {quote(self.dataset)} TO {quote(readers)}")
            self.execute(f"GRANT SELECT ON {objects} TO {quote(readers)}")

    def _has_role(self, role: str | None) -> bool:
        return self.finds_any("SELECT 1 FROM pg_roles WHERE rolname = $1", role)

    def require_role(self, role: str) -> None:
        if not self._has_role(role):
            raise Invalid(f"lockgate.yml names the role {role}, which does not exist.")
