"""Reads a table as of an earlier version, and stages the way back to one."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time

from pipeline.errors import Invalid
from pipeline.store.database import Database
from pipeline.store.selections import Scope
from pipeline.store.shapes import OWN_SHAPES, Contract, Shape
from pipeline.store.sql_text import names, quote
from pipeline.store.state import State
from pipeline.store.table_changes import TableChanges
from pipeline.values import as_utc, timestamp_text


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
