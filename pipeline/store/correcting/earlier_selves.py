"""A row that is bad without its corrections may have had a good version before them, which then comes back."""

from collections import defaultdict

from pipeline.store.correcting.corrected_rows import PUBLISHED
from pipeline.store.shapes import CORRECTED_ROWS
from pipeline.store.sql_text import equal, names, one_of, paired, quote
from pipeline.store.state import State
from pipeline.store.table_changes import TableChanges


class EarlierSelves:
    def __init__(self, rows: TableChanges, chosen: str) -> None:
        """`chosen` selects the bad rows in the change table."""
        self._rows, self._db, self._key = rows, rows.db, names(rows.shape.key)
        self._key_text = rows.db.key_text(rows.shape, "p")
        columns = f"{names(rows.shape.columns)}, _version"
        wanted = f"({self._key}) IN (SELECT {self._key} FROM {rows.table} AS c WHERE {chosen})"
        rows.db.create_staged(f"e_{rows.name}", rows.db.column_definitions(rows.shape.history_columns))
        self._versions = rows.db.staged(f"e_{rows.name}")
        for table, until in ((rows.base, rows.changes.version), (rows.db.published(rows.shape.history), "_until")):
            self._db.execute(f"INSERT INTO {self._versions} SELECT {columns}, {until} FROM {table} AS p WHERE {wanted}")

    def restore(self, state: State) -> None:
        rows, db = self._rows, self._db
        columns = names(name for name in rows.shape.columns if name not in rows.shape.stamps)
        has_parents = ""
        for key in rows.shape.references:
            names_none = " OR ".join(f"p.{quote(name)} IS NULL" for name in key.columns)
            parent = f"SELECT 1 FROM {rows.changes.base(key.parent)} AS o WHERE {paired(key.pairs, 'p', 'o')}"
            has_parents += f" AND ({names_none} OR EXISTS ({parent}))"
        for version, keys in self._last_uncorrected(state).items():
            chosen = f"p._version = {version:d} AND {one_of(self._key_text, keys)}{has_parents}"
            found = f"FROM {self._versions} AS p WHERE {chosen}"
            twin = f"SELECT 1 {found} AND {equal(rows.shape.key, 'p', 'c')}"
            db.execute(f"DELETE FROM {rows.table} AS c WHERE _op = 'd' AND EXISTS ({twin})")
            db.execute(f"INSERT INTO {rows.table} ({columns}) SELECT {columns} {found}")
        rows.diff()

    def _last_uncorrected(self, state: State) -> dict[int, list[str]]:
        """By version, the keys whose row it wrote. None is looked for beyond a gap, a rollback or a migration."""
        db, name = self._db, self._rows.name
        kinds = dict[int, str](db.query(f"SELECT version, kind FROM {db.published('_versions')} WHERE kind <> 'load'"))
        migrations = {archive.version for archive in state.archives}
        corrected = {
            entry
            for place in (CORRECTED_ROWS.name, CORRECTED_ROWS.history)
            for entry in db.query(
                f"SELECT row_key, _version FROM {db.published(place)} WHERE table_name = $1 AND fate = '{PUBLISHED}'",
                name,
            )
        }
        # For each key, from the version that replaced a row to the one that wrote it.
        chains: dict[str, dict[int, int]] = defaultdict(dict)
        for key, version, until in db.query(f"SELECT {self._key_text}, _version, _until FROM {self._versions} AS p"):
            chains[key][until] = version
        found = defaultdict(list)
        for key, written in chains.items():
            # The row is published, or a dismissal has removed it.
            if (until := max(written)) != self._rows.changes.version and kinds.get(until) != "correction":
                continue
            version = written[until]
            while (key, version) in corrected and kinds.get(version) != "rollback" and version in written:
                version = written[version]
            is_known = version >= state.horizons.get(CORRECTED_ROWS.name, 0) and version not in migrations
            if is_known and (key, version) not in corrected:
                found[version].append(key)
        return found
