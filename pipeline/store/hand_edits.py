"""Finds what was done to production by hand, and saves the rows from which a repair starts."""

from pipeline.store.changeset import ChangeSet
from pipeline.store.damage import MARK, Damage, Structure, TableDamage
from pipeline.store.database import Database
from pipeline.store.footprint import objects_of
from pipeline.store.ownership import split_name
from pipeline.store.production import PRODUCTION_TABLES
from pipeline.store.selections import among
from pipeline.store.shapes import OWN_SHAPES, QUARANTINE, Contract, Shape
from pipeline.store.sql_text import names, quote
from pipeline.store.staged.quarantine import count_entries
from pipeline.store.state import State
from pipeline.store.table_changes import TableChanges, null_counts, number_rows
from pipeline.values import ColumnType, digest, utc_now
from pipeline.wording import count


def edit_marks(db: Database) -> dict[str, str]:
    """By table. One look-up, so that every run can afford it."""
    found = db.query(f"SELECT name, value FROM {db.published('_state')} WHERE name LIKE '{MARK}%'")
    return {name.removeprefix(MARK): mark for name, mark in found}


def mark_as_edited(db: Database, table: str) -> None:
    db.set_named(db.published("_state"), MARK + table, digest(utc_now()))


def remove_mark(db: Database, table: str, mark: str | None) -> None:
    """That of a later edit stays."""
    db.execute(f"DELETE FROM {db.published('_state')} WHERE name = $1 AND value = $2", MARK + table, mark)


def find_damage(db: Database, contract: Contract, state: State) -> Damage:
    """It counts the rows of each table, which also shows most edits that got past the triggers."""
    if not state.version:
        return Damage()
    own = [name for shape in OWN_SHAPES.values() for name in (shape.name, shape.history)]
    kept = [*PRODUCTION_TABLES, *own, *(archive.name for archive in state.archives)]
    lost = [name for name in kept if not _is_table(db, name)]
    damage = Damage(beyond_repair=[f"{name} is gone." for name in lost])
    marks, entries = edit_marks(db), None if QUARANTINE.name in lost else _entries(db)
    for name, shape in contract.tables.items():
        table = _examine(db, shape, state.tables[name].rows, marks.get(name))
        if entries is not None and (found := entries.get(name, 0)) != (expected := state.tables[name].quarantined):
            table.faults.append(f"has {count(found)} in quarantine, where Lockgate put {expected:,}")
        if table.faults:
            damage.tables[name] = table
        if not table.lacks_history:
            faults = _misfits(db.structure(db.published(shape.history)), shape.history_columns, ())
            damage.beyond_repair += [f"{shape.history} {fault}." for fault in faults]
    damage.views = {name: "is gone" for name in contract.views if db.holder("view", db.published(name)) != "view"}
    # A view cannot be compared while something that it may read is not in place.
    if not (lost or damage.views or any(table.is_misshapen for table in damage.tables.values())):
        altered = [name for name, sql in contract.views.items() if not db.is_view_of(name, sql)]
        damage.views = dict.fromkeys(altered, "has another query")
    return damage


def _is_table(db: Database, name: str) -> bool:
    return db.holder("table", db.published(name)) == "table"


def _entries(db: Database) -> dict[str, int]:
    return count_entries(db, db.published(QUARANTINE.name))


def _misfits(found: Structure, columns: dict[str, ColumnType], key: tuple[str, ...]) -> list[str]:
    return [
        *(f"has lost the column {name}" for name in columns if name not in found.columns),
        *(f"has another type in {name}" for name, kind in columns.items() if found.columns.get(name, kind) != kind),
        *(f"has gained the column {name}" for name in found.columns if name not in columns),
        *(["has lost its primary key"] if found.key != key else []),
    ]


def _examine(db: Database, shape: Shape, rows: int, mark: str | None) -> TableDamage:
    table, damage = db.published(shape.name), TableDamage(mark=mark, lacks_history=not _is_table(db, shape.history))
    if not _is_table(db, shape.name):
        damage.faults, damage.is_misshapen = ["is gone"], True
        damage.missing_rows = rows
    else:
        found = db.structure(table)
        damage.faults = _misfits(found, shape.versioned_columns, shape.key)
        damage.is_misshapen = bool(damage.faults)
        damage.foreign_columns = [
            name
            for name in found.columns
            if name not in shape.versioned_columns
            and db.finds_any(f"SELECT 1 FROM {table} WHERE {quote(name)} IS NOT NULL")
        ]
        present = db.value(f"SELECT count(*) FROM {table}")
        damage.missing_rows = max(rows - present, 0)
        if present != rows:
            damage.faults.append(f"has {count(present)}, where Lockgate published {rows:,}")
        elif mark:
            damage.faults.append("has had rows added, updated or removed by hand")
        if not db.is_watched(shape.name):
            damage.faults.append("has lost the triggers that notice edits")
    if damage.lacks_history:
        damage.faults.append("has lost its history")
    if not damage.faults:
        missing = [(kind, name) for kind, name in objects_of(db, shape) if db.holder(kind, name) != kind]
        damage.faults = [f"has lost the {kind} {split_name(name)[1]}" for kind, name in missing]
    return damage


def _unfit(db: Database, table: str, shape: Shape, found: Structure) -> dict[str, str]:
    """By column, the condition that a value is not of the contract's type. SQLite lets anything into any column."""
    present = {name: kind for name, kind in shape.versioned_columns.items() if name in found.columns}
    return db.unfit_conditions(table, present)


def _is_known_version(last: int) -> str:
    return f"coalesce(_version BETWEEN 1 AND {last:d}, 1 = 0)"


def spoilt(db: Database, shape: Shape, last_version: int) -> str:
    """For a table with the right columns: the condition that `salvage` has left a row out, or has mended it."""
    table = db.published(shape.name)
    unfit = _unfit(db, table, shape, db.structure(table)).values()
    empty = [f"{quote(name)} IS NULL" for name in (*shape.key, shape.surrogate) if name]
    return " OR ".join(f"({condition})" for condition in (*empty, *unfit, f"NOT {_is_known_version(last_version)}"))


def salvage(changes: ChangeSet, name: str, state: State) -> None:
    """Stage the table's rows as far as they fit the published contract, and bring `state` into line with them."""
    db, shape, staged = changes.db, changes.published.tables[name], changes.stored(name)
    db.create_staged(f"s_{name}", db.column_definitions(shape.versioned_columns))
    db.create_staged(f"h_{name}", db.column_definitions({column: shape.columns[column] for column in shape.key}))
    strays = db.staged(f"h_{name}")
    if _is_table(db, name):
        found, key = db.structure(db.published(name)), names(shape.key)
        unfit, values = _unfit(db, db.published(name), shape, found), []
        for column, kind in shape.versioned_columns.items():
            value = quote(column) if column in found.columns else "NULL"
            value = value if found.columns.get(column) == kind else db.cast(value, kind)
            value = f"CASE WHEN {unfit[column]} THEN NULL ELSE {value} END" if column in unfit else value
            values.append(f"{value} AS {quote(column)}")
        typed = f"(SELECT {', '.join(values)} FROM {db.published(name)}) AS t"
        has_key = " AND ".join(f"{quote(column)} IS NOT NULL" for column in shape.key)
        version = f"CASE WHEN {_is_known_version(state.version)} THEN _version ELSE {state.version:d} END"
        db.execute(
            f"INSERT INTO {staged} SELECT {names(shape.columns)}, {version} FROM"
            f" (SELECT t.*, row_number() OVER (PARTITION BY {key}) AS _number FROM {typed} WHERE {has_key}) AS n"
            " WHERE _number = 1"
        )
        # Unless no row has a version: then it is that column which was lost.
        if "_version" in found.columns and db.finds_any(f"SELECT 1 FROM {typed} WHERE _version IS NOT NULL"):
            db.execute(f"INSERT INTO {strays} SELECT {key} FROM {typed} WHERE _version IS NULL AND {has_key}")
    for columns in (shape.key, *shape.indexes):
        db.create_index(staged, columns)
    db.analyze(staged)
    if shape.surrogate:
        given = db.value(f"SELECT max({quote(shape.surrogate)}) FROM {staged}") or 0
        last = max(given, state.surrogates.get(name, 0))
        state.surrogates[name] = last + number_rows(db, staged, shape, last, f"{quote(shape.surrogate)} IS NULL")
    table = state.tables[name]
    table.rows, table.nulls = null_counts(db, shape, f"{staged} AS r")
    table.quarantined, table.newest, table.recheck = _entries(db).get(name, 0), {}, True


def delete_strays(rows: TableChanges) -> None:
    """In a repair, the rows that no version has written go even from a table that keeps what its source drops."""
    if rows.name in rows.changes.damage.tables and not rows.changes.is_rebuilt(rows.name):
        rows.add_deletions(among(rows.db.staged(f"h_{rows.name}"), rows.shape.key))
