"""Changes to a Postgres production schema. They are issued only when the contract changes."""

from abc import ABC
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from psycopg.errors import DependentObjectsStillExist, InvalidTableDefinition

from pipeline.errors import Invalid, Refused
from pipeline.store.database import index_name, literal, names, quote
from pipeline.store.postgres_dialect import PostgresDialect
from pipeline.store.shapes import Contract, Shape

_DEPENDENTS = """
SELECT DISTINCT
    CASE WHEN r.oid IS NULL THEN o.type WHEN v.relkind = 'm' THEN 'materialized view' ELSE 'view' END,
    coalesce(n.nspname || '.' || v.relname, o.identity),
    coalesce(a.attname, '')
FROM pg_depend d
CROSS JOIN pg_identify_object(d.classid, d.objid, 0) o
LEFT JOIN pg_rewrite r ON d.classid = CAST('pg_rewrite' AS regclass) AND r.oid = d.objid
LEFT JOIN pg_class v ON v.oid = r.ev_class
LEFT JOIN pg_namespace n ON n.oid = v.relnamespace
LEFT JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
WHERE d.refclassid = CAST('pg_class' AS regclass) AND d.refobjid = to_regclass($1) AND d.deptype IN ('n', 'a')
    AND r.ev_class IS DISTINCT FROM d.refobjid AND o.identity !~ '(^|[.])_(index|key|guard)_'
    AND o.identity !~ '_not_null on '
"""
_VIEW_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), nullif(CAST(CAST(attcollation AS regcollation) AS text), '-')
FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 ORDER BY attnum
"""
_GRANTS = """
SELECT g.privilege_type, CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(g.grantee AS regrole) AS text) END,
    g.is_grantable
FROM pg_class c CROSS JOIN aclexplode(c.relacl) g WHERE c.oid = to_regclass($1)
"""


def _key_name(shape: Shape) -> str:
    return quote(f"_key_{shape.name}")


class PostgresSchema(PostgresDialect, ABC):
    def _primary_key(self, shape: Shape) -> str:
        return f"CONSTRAINT {_key_name(shape)} PRIMARY KEY ({names(shape.key)})"

    def create_table(self, shape: Shape) -> None:
        columns = self.column_definitions(shape.versioned_columns)
        key = f", {self._primary_key(shape)}" if shape.key else ""
        self.execute(f"CREATE TABLE {self.published(shape.name)} ({columns}{key})")

    @contextmanager
    def filling(self, shape: Shape) -> Iterator[None]:
        self.execute(f"ALTER TABLE {self.published(shape.name)} DROP CONSTRAINT {_key_name(shape)}")
        yield
        self.execute(f"ALTER TABLE {self.published(shape.name)} ADD {self._primary_key(shape)}")

    def create_index(self, table: str, columns: Sequence[str], *, unique: bool = False) -> None:
        index = index_name(table, columns)
        self.execute(f"CREATE {'UNIQUE ' * unique}INDEX IF NOT EXISTS {index} ON {table} ({names(columns)})")

    def guard(self, shape: Shape, *, on: bool) -> None:
        table, refuse = self.published(shape.name), self.published("_guard_refuse")
        if not self.value("SELECT to_regproc($1)", refuse):
            body = "BEGIN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END"
            self.execute(f"CREATE FUNCTION {refuse}() RETURNS trigger LANGUAGE plpgsql AS {literal(body)}")
        if not self.query("SELECT 1 FROM pg_trigger WHERE tgrelid = to_regclass($1) AND tgname = '_guard_'", table):
            events = "BEFORE UPDATE OR DELETE OR TRUNCATE"
            self.execute(f"CREATE TRIGGER _guard_ {events} ON {table} FOR EACH STATEMENT EXECUTE FUNCTION {refuse}()")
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
        for step in steps + ([f"ADD {self._primary_key(new)}"] if new.key else []):
            self.execute(f"ALTER TABLE {self.published(new.name)} {step}")

    def dependents(self, name: str, dropped: Sequence[str], retyped: Sequence[str]) -> list[str]:
        return [
            f"{kind} {identity.removeprefix(f'{self.dataset}.')}"
            for kind, identity, column in self.query(_DEPENDENTS, self.published(name))
            # Postgres rebuilds an index for a new type, but drops it without a word along with its column.
            if column in dropped or (column in retyped and kind not in ("index", "table constraint"))
        ]

    @contextmanager
    def replacing_views(self, old: Contract, new: Contract) -> Iterator[None]:
        columns = [{name: shape.columns for name, shape in contract.tables.items()} for contract in (old, new)]
        affected = old.views != new.views or any(columns[1].get(name) != was for name, was in columns[0].items())
        try:
            for name in old.views if affected else ():
                self._hollow_out(name)
            for name in old.views.keys() - new.views.keys():
                self.execute(f"DROP VIEW IF EXISTS {self.published(name)}")
            yield
            for name, sql in new.views.items() if affected else ():
                self._replace_view(name, sql)
        except DependentObjectsStillExist as error:
            reasons = (error.diag.message_detail or "").splitlines()
            broken = sorted({reason.partition(" depends on ")[0] for reason in reasons})
            raise Refused(f"The change would break analysts' objects: {', '.join(broken)}.") from None

    def declared_types(self, name: str) -> dict[str, str]:
        columns = self.query(_VIEW_COLUMNS, self.published(name))
        return {column: kind.replace("timestamp with time zone", "timestamptz") for column, kind, _ in columns}

    def _hollow_out(self, view: str) -> None:
        """Make a view read nothing. That frees its tables, while its grants and analysts' views on it stay."""
        columns = [
            f"CAST(NULL AS {kind}){f' COLLATE {collation}' if collation else ''} AS {quote(name)}"
            for name, kind, collation in self.query(_VIEW_COLUMNS, self.published(view))
        ]
        if columns:
            self.execute(f"CREATE OR REPLACE VIEW {self.published(view)} AS SELECT {', '.join(columns)}")

    def _replace_view(self, name: str, sql: str) -> None:
        view = self.published(name)
        try:
            with self.savepoint():
                self.execute(f"CREATE OR REPLACE VIEW {view} AS {sql}")
        except InvalidTableDefinition:  # Its columns changed, other than by new ones at the end.
            grants = self.query(_GRANTS, view)
            self.execute(f"DROP VIEW {view}")
            self.execute(f"CREATE VIEW {view} AS {sql}")
            for privilege, role, grantable in grants:
                self.execute(f"GRANT {privilege} ON {view} TO {role}{' WITH GRANT OPTION' * grantable}")

    def describe_and_grant(self, old: Contract, new: Contract) -> None:
        for entry in new.dictionary:
            target = f"{entry.type} {self.published(entry.table_name)}"
            if entry.column_name:
                target = f"COLUMN {self.published(entry.table_name)}.{quote(entry.column_name)}"
            text = " ".join(filter(None, (entry.description, entry.grain and f"Each row: {entry.grain}")))
            self.execute(f"COMMENT ON {target} IS {literal(text)}")
        mine = "relnamespace = to_regnamespace($1) AND relkind IN ('r', 'v') AND pg_has_role(relowner, 'USAGE')"
        owned = self.query(f"SELECT relname FROM pg_class WHERE {mine}", quote(self.dataset))
        objects = ", ".join(
            self.published(name) for (name,) in owned if name.startswith("_") or name in new.tables | new.views
        )
        if old.readers not in (None, new.readers) and self._has_role(old.readers):
            self.execute(f"REVOKE SELECT ON {objects} FROM {quote(str(old.readers))}")
        if new.readers:
            self.require_role(new.readers)
            self.execute(f"GRANT USAGE ON SCHEMA {quote(self.dataset)} TO {quote(new.readers)}")
            self.execute(f"GRANT SELECT ON {objects} TO {quote(new.readers)}")

    def _has_role(self, role: str | None) -> bool:
        return bool(self.query("SELECT 1 FROM pg_roles WHERE rolname = $1", role))

    def require_role(self, role: str) -> None:
        if not self._has_role(role):
            raise Invalid(f"lockgate.yml names the readers role {role}, which does not exist.")
