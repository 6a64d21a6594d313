"""Earlier versions: reading them, and dropping them once they are past `retain`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time

from pipeline.definition.schema import Retention
from pipeline.errors import Invalid
from pipeline.store.database import Database
from pipeline.store.selections import Scope
from pipeline.store.shapes import OWN_SHAPES, Contract, Shape
from pipeline.store.sql_text import names, quote
from pipeline.store.state import State
from pipeline.store.stored_profiles import StoredProfiles
from pipeline.store.table_changes import TableChanges
from pipeline.values import as_utc, timestamp_text, utc_now


@dataclass(frozen=True)
class Past:
    """A table as of some version."""

    # The shape that it had then, with any columns that were added since.
    shape: Shape
    # Its columns, `_version`, and `_until`, which is null for a row that is still current.
    rows: str


def require_version(db: Database, state: State, version: int) -> None:
    if not 1 <= version <= state.version:
        latest = f"Its latest is {state.version}." if state.version else "Nothing is published yet."
        raise Invalid(f"{db.dataset} has no version {version}. {latest}")


def version_at(db: Database, state: State, when: int | str | date) -> int:
    """The version that `--as-of` names: by its number, or the one that was current at a time or at a day's end."""
    text = str(when).strip()
    if text.isdecimal():
        require_version(db, state, int(text))
        return int(text)
    moment = timestamp_text(_moment(text))
    require_version(db, state, 1)
    if version := db.value(f"SELECT max(version) FROM {db.published('_versions')} WHERE promoted_at <= $1", moment):
        return int(version)
    raise Invalid(f"{db.dataset} had no version yet as of {text}. Its first is from {_time_of(db, 1)}.")


def _moment(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time.max)
    with suppress(ValueError, OverflowError):
        return as_utc(datetime.fromisoformat(text.removesuffix(" UTC")))
    raise Invalid(f"{text!r} is no version, date or time.", "Write it as 7, 2025-03-01 or 2025-03-01T06:00:00Z.")


def _time_of(db: Database, version: int) -> str:
    listed = db.value(f"SELECT promoted_at FROM {db.published('_versions')} WHERE version = $1", version)
    return f"{timestamp_text(datetime.fromisoformat(str(listed)))} UTC"


def table_names(contract: Contract, state: State) -> list[str]:
    """Those of any retained version."""
    return list(dict.fromkeys([*contract.tables, *(archive.shape.name for archive in state.archives)]))


def as_of(db: Database, contract: Contract, state: State, name: str, version: int) -> Past | None:
    """None if the table had been dropped by then."""
    require_version(db, state, version)
    if version < (oldest := state.horizons.get(name, 0)):
        kept = f"The oldest is {oldest}, from {_time_of(db, oldest)}."
        raise Invalid(f"Version {version} of {name} is no longer retained. {kept}")
    valid = f"_version <= {version} AND _until > {version}"
    for archive in state.archives:
        if archive.shape.name == name and archive.version > version:
            return Past(archive.shape, f"(SELECT * FROM {db.published(archive.name)} WHERE {valid})")
    if (shape := OWN_SHAPES.get(name) or contract.tables.get(name)) is None:
        return None
    columns = names(shape.versioned_columns)
    current = f"SELECT {columns}, {db.cast('NULL', 'integer')} AS _until FROM {db.published(name)}"
    replaced = f"SELECT {columns}, _until FROM {db.published(shape.history)}"
    return Past(shape, f"({current} WHERE _version <= {version} UNION ALL {replaced} WHERE {valid})")


def changed_between(db: Database, contract: Contract, state: State, earlier: int, later: int) -> list[str]:
    """The tables that the versions after one, and up to another, have changed or reshaped."""
    sql = f"SELECT 1 FROM {db.published('_changes')} WHERE table_name = $1 AND version > $2 AND version <= $3"
    ends = [*state.horizons.items(), *((archive.shape.name, archive.version) for archive in state.archives)]
    return [
        name
        for name in dict.fromkeys([*table_names(contract, state), *state.horizons])
        if any(table == name and earlier < version <= later for table, version in ends)
        or db.finds_any(f"{sql} AND inserted + updated + deleted > 0", name, earlier, later)
    ]


def can_compare(db: Database, contract: Contract, state: State, earlier: int, later: int) -> bool:
    """Whether all that differs between two versions is still kept."""
    cut = {name for name, oldest in state.horizons.items() if (earlier or later) < oldest}
    return not cut or cut.isdisjoint(changed_between(db, contract, state, earlier, later))


def between(
    db: Database, contract: Contract, state: State, name: str, earlier: int, later: int
) -> tuple[Past | None, Past | None]:
    """A table at two versions, without the rows that were current at both. Version 0 is empty."""
    old = as_of(db, contract, state, name, earlier) if earlier else None
    new = as_of(db, contract, state, name, later)
    if new and not any(archive.shape.name == name and archive.version > earlier for archive in state.archives):
        # From the plain tables where that will do, as a database reaches those by index and a union only by reading it.
        history = db.published(new.shape.history)
        old = old and Past(old.shape, f"(SELECT * FROM {history} WHERE _version <= {earlier} AND _until > {earlier})")
        if not db.value(f"SELECT max(_until) > $1 FROM {history}", later):
            new = Past(new.shape, f"(SELECT * FROM {db.published(name)} WHERE _version <= {later})")
    return (
        old and Past(old.shape, f"(SELECT * FROM {old.rows} AS v WHERE _until <= {later})"),
        new and Past(new.shape, f"(SELECT * FROM {new.rows} AS v WHERE _version > {earlier})"),
    )


def restore(rows: TableChanges, past: Past, version: int, scope: Scope) -> None:
    """Stage the way back to a version. If the table had another shape then, its rows must be in place already."""
    columns = names(rows.shape.columns)
    if past.shape == rows.shape:
        replaced = f"SELECT {columns} FROM {past.rows} AS p WHERE _until IS NOT NULL AND {scope(quote)}"
        rows.db.execute(f"INSERT INTO {rows.table} ({columns}) {replaced}")
    rows.changes.index(rows.name)
    rows.diff([column for column in rows.shape.columns if column not in rows.shape.key])
    rows.add_deletions(lambda value_of: f"{value_of('_version')} > {version:d} AND {scope(value_of)}")
    rows.purge()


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
