"""The schema of the masked readers: a view for each table and view of production, with NULL for what is not cleared.

They have no right in production itself. Grants on single columns would refuse `SELECT *`, and could not reach into
quarantine's JSON.
"""

import re
from abc import ABC

from psycopg.errors import DependentObjectsStillExist

from pipeline.errors import Invalid, Refused
from pipeline.store.clearance import Clearance, clearance, never_marked
from pipeline.store.ownership import INVENTORY
from pipeline.store.postgres.masked_quarantine import masked_entry
from pipeline.store.postgres.postgres_schema import PostgresSchema, minding_dependents
from pipeline.store.shapes import QUARANTINE, TABLES_OF_ENTRIES, Contract
from pipeline.store.sql_text import literal, quote
from pipeline.store.state import State

# By any role that it can become. Even without a right to the schema, it would find the values in pg_stats.
_READABLE = """
SELECT c.relname FROM pg_class c JOIN pg_roles r ON pg_has_role($1, r.oid, 'MEMBER')
WHERE c.relnamespace = to_regnamespace($2) AND c.relname = ANY ($3) AND has_any_column_privilege(r.oid, c.oid, 'SELECT')
ORDER BY starts_with(c.relname, '_'), c.relname
"""
_WITHHELD = "Withheld: its rows depend on a sensitive column, or its SQL cannot be traced."


class MaskedSchema(PostgresSchema, ABC):
    CAN_MASK = True

    def _masked_views(self) -> list[str]:
        if not self.exists(self.masked(INVENTORY)):
            return []
        if self.exists(self.masked("_changelog")):
            raise Refused(f"The masked readers of {self.dataset} need the schema of the dataset {self.dataset}_masked.")
        return self.inventory.names(self.masked, "view")

    def check_masked_readers(self, contract: Contract, *, is_granted: bool) -> None:
        if not (role := contract.masked_readers):
            return
        self.require_role(role)
        advice = "Take that from it, or name a role that has no rights yet. Lockgate grants it all that it needs."
        for other in filter(None, (self.value("SELECT current_user"), contract.readers, "pg_read_all_data")):
            if self._has_role(other) and self.value("SELECT pg_has_role($1, $2, 'MEMBER')", role, other):
                raise Invalid(
                    f"The masked_readers role {role} has the rights of {other}, so it sees every value.", advice
                )
        owned = self.inventory.names(self.published, "table", "view") if is_granted else []
        if table := self.value(_READABLE, role, quote(self.dataset), owned):
            raise Invalid(
                f"The masked_readers role {role} may read {self.dataset}.{table}, where nothing is masked. That comes"
                " from a grant or a default privilege: for it, for one of its roles, or for PUBLIC.",
                advice,
            )

    def empty_masks(self, old: Contract) -> None:
        if old.masked_readers:
            for name in self._masked_views():
                self._hollow_out(self.masked(name))

    def mask(self, contract: Contract, state: State, version: int, *, instead_of: str | None = None) -> None:
        role, schema = contract.masked_readers, quote(f"{self.dataset}_masked")
        if not role and not instead_of:
            return
        self.check_masked_readers(contract, is_granted=True)
        present = self._masked_views()
        for earlier in filter(self._has_role, {role, instead_of}) if present else ():
            self.execute(f"REVOKE SELECT ON {', '.join(map(self.masked, present))} FROM {quote(str(earlier))}")
        if not role:
            self._withdraw(present)
            return
        self._ensure_schema(schema)
        tables, entry = clearance(contract, state, version), masked_entry(contract, state)
        with minding_dependents():
            for name in set(present).difference(tables, contract.views):
                self.inventory.drop("view", self.masked(name))
            for name, cleared in tables.items():
                self._mask(name, self.published(name), cleared, entry if name in TABLES_OF_ENTRIES else {})
            offered = ", ".join(map(self.masked, [*tables, *self._mask_views(contract, state, tables)]))
        self.execute(f"GRANT USAGE ON SCHEMA {schema} TO {quote(role)}; GRANT SELECT ON {offered} TO {quote(role)}")

    def _withdraw(self, views: list[str]) -> None:
        """No analyst's view may stand in the way of ending access. What it reads stays, empty and not granted."""
        for name in views:
            try:
                with self.savepoint():
                    self.inventory.drop("view", self.masked(name))
            except DependentObjectsStillExist:
                self._hollow_out(self.masked(name))

    def _mask_views(self, contract: Contract, state: State, tables: Clearance) -> list[str]:
        """Returns those that are not withheld."""
        if not contract.views:
            return []
        from pipeline.store.queries.view_exposure import cleared_positions

        known = {name: {c: c in cleared for c in self.declared_types(name)} for name, cleared in tables.items()}
        known[QUARANTINE.name]["reasons"] = True
        cells = {column for shape in contract.tables.values() for column in shape.columns}
        cells -= {c for shape in contract.tables.values() for c in shape.columns.keys() - never_marked(shape, state)}
        on_quarantine = [QUARANTINE.name]
        for name in contract.views:
            sql, columns = self._sql_of(name), list(self.declared_types(name))
            said_safe = contract.said_safe.get(name, ())
            positions = cleared_positions(sql, self.dataset, known, cells, said_safe)
            if positions and len(positions) == len(columns):
                known[name] = dict(zip(columns, positions, strict=True)) | dict.fromkeys(said_safe, True)
                rows = self._through_masks(sql, on_quarantine)
                if rows != sql:
                    on_quarantine.append(name)
                self._mask(name, f"({rows})", {column for column in columns if known[name][column]}, {})
            else:
                self._mask(name, None, set(), {})
        return [name for name in contract.views if name in known]

    def _through_masks(self, sql: str, names: list[str]) -> str:
        """Quarantine is masked cell by cell. So a view must read its masked form, also by way of another view."""
        for name in names:
            spelt = self.value("SELECT quote_ident($1) || '.' || quote_ident($2)", self.dataset, name)
            sql = re.sub(rf"(?<!\w){re.escape(spelt)}(?!\w)", self.masked(name), sql)
        return sql

    def _sql_of(self, view: str) -> str:
        """With the schema of each table, which Postgres would leave out for those on the search path."""
        path = self.value("SHOW search_path")
        self.execute("SET LOCAL search_path = ''")
        sql: str = self.value("SELECT pg_get_viewdef(to_regclass($1), true)", self.published(view))
        self.query("SELECT set_config('search_path', $1, true)", path)
        return sql.removesuffix(";")

    def _mask(self, name: str, rows: str | None, cleared: set[str], reworded: dict[str, str]) -> None:
        """A masked column stays in its view, so that no analyst's view on that can hold up a new mark.

        Without `rows` it is withheld.
        """
        view, nulls = self.masked(name), self._nulls_like(self.published(name))
        shown = {column: f"t.{quote(column)}" for column in cleared} | reworded
        columns = ", ".join(f"{shown.get(column, null)} AS {quote(column)}" for column, null in nulls.items())
        self._replace_view(view, f"SELECT {columns} {f'FROM {rows} AS t' if rows else 'WHERE false'}")
        comment = self._comment_on(self.published(name)) if rows else _WITHHELD
        comments = [f"COMMENT ON VIEW {view} IS {literal(comment or '')}"]
        for column in nulls:
            note = "Masked in part." if column in reworded else "" if column in shown else "Masked: always NULL here."
            comments.append(f"COMMENT ON COLUMN {view}.{quote(column)} IS {literal(note)}")
        self.execute("; ".join(comments))
