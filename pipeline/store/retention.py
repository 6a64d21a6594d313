"""Drops earlier versions once they are past `retain`."""

from collections.abc import Mapping

from pipeline.definition.schema import Retention
from pipeline.store.database import Database
from pipeline.store.shapes import OWN_SHAPES, Contract
from pipeline.store.sql_text import quote
from pipeline.store.state import State
from pipeline.store.stored_profiles import StoredProfiles
from pipeline.values import timestamp_text, utc_now


def prune(db: Database, contract: Contract, state: State, retain: Retention, by_table: Mapping[str, Retention]) -> None:
    """Drop the rows that only versions past the limits need, and move `state`'s horizons accordingly."""
    times, progress = db.published("_real_times"), db.published("_progress")

    def oldest_to_keep(table: str | None, first: int) -> int:
        """`first` is the earliest version in question. Beginning there spares a search of all that are kept."""
        limits = by_table.get(table or "", retain)
        # By the real clock, since the ledger has whatever time a run was given.
        sql = f"SELECT version FROM {times} WHERE version >= $1 AND promoted_at >= $2 ORDER BY version LIMIT 1"
        first_recent = db.value(sql, first, timestamp_text(utc_now() - limits.age))
        counted = state.version - limits.versions + 1
        if table and counted >= first:
            counted = _nth_last_change(db, table, limits.versions)
        return max(first_recent - 1 if first_recent else state.version, counted)

    first = db.value(f"SELECT min(version) FROM {progress}")
    oldest = max(first, oldest_to_keep(None, first))
    if oldest > first:
        db.execute(f"DELETE FROM {progress} WHERE version < $1", oldest)
        StoredProfiles(db).prune(oldest)
    needed = [oldest]
    for archive in list(state.archives):
        name = archive.shape.name
        if archive.version > max(state.horizons.get(name, 0), oldest_to_keep(name, archive.version)):
            needed.append(archive.version)
            continue
        # Emptied rather than dropped, which would wait for any analyst who is reading it.
        db.execute(f"DELETE FROM {db.published(archive.name)}")
        state.horizons[name] = max(archive.version, state.horizons.get(name, 0))
        # It stays listed while a view reads it, or the next run would find that view changed.
        if not any(quote(archive.name) in sql for sql in contract.views.values()):
            state.archives.remove(archive)
    for shape in (*OWN_SHAPES.values(), *contract.tables.values()):
        history = db.published(shape.history)
        if not (first := db.value(f"SELECT min(_until) FROM {history}")):
            continue
        through = oldest if shape.name in OWN_SHAPES else oldest_to_keep(shape.name, first)
        needed.append(max(first, through))
        if first <= through:
            dropped = db.value(f"SELECT max(_until) FROM {history} WHERE _until <= $1", through)
            db.execute(f"DELETE FROM {history} WHERE _until <= $1", dropped)
            state.horizons[shape.name] = max(dropped, state.horizons.get(shape.name, 0))
    db.execute(f"DELETE FROM {times} WHERE version < $1", min(needed))


def _nth_last_change(db: Database, table: str, number: int) -> int:
    """Counting per table keeps one that changes every few seconds from pushing out the history of the others."""
    sql = f"SELECT version FROM {db.published('_changes')} WHERE table_name = $1 ORDER BY version DESC LIMIT 1"
    return db.value(f"{sql} OFFSET {number - 1}", table) or 0
