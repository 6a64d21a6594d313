"""Reads the entries of quarantine: production's, or a candidate's."""

from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.store.database import Database, Record
from pipeline.store.sql_text import one_of


@dataclass(frozen=True)
class QuarantineEntries:
    db: Database
    # None before anything is stored.
    rows: str | None
    tables: list[str]

    def tallies(self) -> Iterator[Record]:
        """Table and causes, with the number of entries that have them."""
        return self._select("count(*)", "GROUP BY table_name, causes")

    def in_key_order(self) -> Iterator[Record]:
        """Each entry's table, causes, cleaned values, record, place, version and id."""
        table, key = (self.db.in_byte_order(name, "text") for name in ("table_name", "row_key"))
        order = f"ORDER BY {table}, length(row_key) NULLS FIRST, {key}, entry"
        return self._select("cleaned, record, place, _version, entry", order)

    def _select(self, columns: str, ending: str) -> Iterator[Record]:
        chosen = one_of("table_name", self.tables)
        sql = f"SELECT table_name, causes, {columns} FROM {self.rows} AS q WHERE {chosen} {ending}"
        return self.db.each_row(sql) if self.rows else iter(())
