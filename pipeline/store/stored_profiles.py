"""The profile of each table in each version. They are written by the promotion, so only what is published teaches."""

from collections.abc import Callable, Mapping
from functools import partial

from pipeline.profiles import ColumnFigures, Norm, Profile
from pipeline.store.database import Database
from pipeline.store.shapes import Contract
from pipeline.values import ColumnType

PROFILE_COLUMNS: dict[str, ColumnType] = {"table_name": "text", "version": "integer", "figures": "text", "norm": "text"}
PROFILE_KEY = "table_name, version"
# Per table. After a rollback past the last norm, one is made from the published rows.
FIGURES_KEPT, NORMS_KEPT = 200, 20


class StoredProfiles:
    def __init__(self, db: Database) -> None:
        self._db, self._table = db, db.published("_profiles")

    def norm(self, table: str) -> Norm | None:
        sql = f"SELECT norm FROM {self._table} WHERE table_name = $1 AND norm IS NOT NULL ORDER BY version DESC LIMIT 1"
        text = self._db.value(sql, table)
        return Norm.model_validate_json(text) if text else None

    def column_history(self, table: str, column: str, limit: int = FIGURES_KEPT) -> dict[int, ColumnFigures]:
        """By version, oldest first, for the latest versions that added or updated rows of the table."""
        sql = f"SELECT version, figures FROM {self._table} WHERE table_name = $1 ORDER BY version DESC LIMIT {limit:d}"
        found = {version: Profile.model_validate_json(text).figures for version, text in self._db.query(sql, table)}
        return {version: figures[column] for version, figures in reversed(found.items()) if column in figures}

    def _write(self, table: str, version: int, profile: Profile) -> None:
        self._db.execute(
            f"INSERT INTO {self._table} VALUES ($1, $2, $3, $4) ON CONFLICT ({PROFILE_KEY})"
            " DO UPDATE SET figures = excluded.figures, norm = excluded.norm",
            table,
            version,
            profile.model_dump_json(include={"figures"}, exclude_defaults=True),
            profile.norm and profile.norm.model_dump_json(exclude_defaults=True),
        )

    def add(self, version: int, profiles: Mapping[str, Profile]) -> None:
        nth_last = f"(SELECT version FROM {self._table} WHERE table_name = $1 ORDER BY version DESC LIMIT 1 OFFSET $2)"
        older = f"table_name = $1 AND version <= {nth_last}"
        for table, profile in profiles.items():
            self._write(table, version, profile)
            self._db.execute(f"DELETE FROM {self._table} WHERE {older}", table, FIGURES_KEPT)
            self._db.execute(
                f"UPDATE {self._table} SET norm = NULL WHERE {older} AND norm IS NOT NULL", table, NORMS_KEPT
            )

    def prune(self, oldest: int) -> None:
        """A table's latest stays, however old, since it describes what is published."""
        latest = f"SELECT max(version) FROM {self._table} AS l WHERE l.table_name = p.table_name AND l.version <= $1"
        self._db.execute(f"DELETE FROM {self._table} AS p WHERE version < $1 AND version < ({latest})", oldest)

    def unlearn_after(self, version: int) -> None:
        self._db.execute(f"UPDATE {self._table} SET norm = NULL WHERE version > $1", version)

    def rewrite(self, table: str, change: Callable[[Profile], Profile]) -> None:
        sql = f"SELECT version, figures, norm FROM {self._table} WHERE table_name = $1"
        for version, figures, norm in self._db.query(sql, table):
            profile = Profile.model_validate_json(figures)
            profile.norm = Norm.model_validate_json(norm) if norm else None
            self._write(table, version, change(profile))

    def follow(self, old: Contract, new: Contract) -> None:
        """Nothing stays of a table or column that is dropped, nor a value of one that has become sensitive."""
        for name, shape in old.tables.items():
            if (now := new.tables.get(name)) is None:
                self._db.execute(f"DELETE FROM {self._table} WHERE table_name = $1", name)
            elif gone := {*now.sensitive} - {*shape.sensitive} | shape.columns.keys() - now.columns.keys():
                self.rewrite(name, partial(Profile.without_columns, columns=gone))
