"""Finds what was done to production by hand."""

from pipeline.store.damage import EDIT_MARK, Damage, Structure, TableDamage
from pipeline.store.database import Database
from pipeline.store.footprint import objects_of
from pipeline.store.ownership import split_name
from pipeline.store.production import PRODUCTION_TABLES
from pipeline.store.shapes import OWN_SHAPES, QUARANTINE, Contract, Shape
from pipeline.store.sql_text import quote
from pipeline.store.staged.quarantine import count_entries
from pipeline.store.state import State
from pipeline.values import ColumnType, digest, utc_now
from pipeline.wording import count


def edit_marks(db: Database) -> dict[str, str]:
    """By table. One look-up, so that every run can afford it."""
    found = db.query(f"SELECT name, value FROM {db.published('_state')} WHERE name LIKE '{EDIT_MARK}%'")
    return {name.removeprefix(EDIT_MARK): mark for name, mark in found}


def dropped_by_hand(db: Database, contract: Contract) -> set[str]:
    """Tables and views, of which no trigger tells. One look-up too."""
    return {*contract.tables, *contract.views}.difference(db.relations_in_production())


def mark_as_edited(db: Database, table: str) -> None:
    db.set_named(db.published("_state"), EDIT_MARK + table, digest(utc_now()))


def remove_mark(db: Database, table: str, mark: str | None) -> None:
    """Only if it is still this one: the mark of a later edit stays."""
    db.execute(f"DELETE FROM {db.published('_state')} WHERE name = $1 AND value = $2", EDIT_MARK + table, mark)


def find_damage(db: Database, contract: Contract, state: State) -> Damage:
    """It counts the rows of each table, which also shows most edits that got past the triggers."""
    if not state.version:
        return Damage()
    own = [name for shape in OWN_SHAPES.values() for name in (shape.name, shape.history)]
    kept = [*PRODUCTION_TABLES, *own, *(archive.name for archive in state.archives)]
    lost = [name for name in kept if not is_table(db, name)]
    damage = Damage(beyond_repair=[f"{name} is gone." for name in lost])
    marks, entries = edit_marks(db), None if QUARANTINE.name in lost else entries_by_table(db)
    for name, shape in contract.tables.items():
        table = _examine(db, shape, state.tables[name].rows, marks.get(name))
        if entries is not None and (found := entries.get(name, 0)) != (expected := state.tables[name].quarantined):
            table.faults.append(f"has {count(found)} in quarantine, where Lockgate put {expected:,}")
        if table.faults:
            damage.tables[name] = table
        if not table.lacks_history:
            faults = _misfits(db.structure(db.published(shape.history)), shape.history_columns, ())
            damage.beyond_repair += [f"{shape.history} {fault}." for fault in faults]
    damage.views = {name: "is gone" for name in contract.views if not db.has("view", db.published(name))}
    # A view cannot be compared while something that it may read is not in place.
    if not (lost or damage.views or any(table.is_misshapen for table in damage.tables.values())):
        altered = [name for name, sql in contract.views.items() if not db.is_view_of(name, sql)]
        damage.views = dict.fromkeys(altered, "has another query")
    return damage


def is_table(db: Database, name: str) -> bool:
    return db.has("table", db.published(name))


def entries_by_table(db: Database) -> dict[str, int]:
    return count_entries(db, db.published(QUARANTINE.name))


def _misfits(found: Structure, columns: dict[str, ColumnType], key: tuple[str, ...]) -> list[str]:
    return [
        *(f"has lost the column {name}" for name in columns if name not in found.columns),
        *(f"has another type in {name}" for name, kind in columns.items() if found.columns.get(name, kind) != kind),
        *(f"has gained the column {name}" for name in found.columns if name not in columns),
        *(["has lost its primary key"] if found.key != key else []),
    ]


def _examine(db: Database, shape: Shape, rows: int, mark: str | None) -> TableDamage:
    table, damage = db.published(shape.name), TableDamage(mark=mark, lacks_history=not is_table(db, shape.history))
    if not is_table(db, shape.name):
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
        missing = [(kind, name) for kind, name in objects_of(db, shape) if not db.has(kind, name)]
        damage.faults = [f"has lost the {kind} {split_name(name)[1]}" for kind, name in missing]
    return damage
