"""Applies a change set to production. The caller holds the one transaction that all of this runs in."""

from contextlib import nullcontext
from datetime import datetime

from pipeline.store.changeset import ChangeSet
from pipeline.store.clearance import clearance, note_marks, note_restored_marks
from pipeline.store.database import Database
from pipeline.store.footprint import complete_table, create_with_history, index_history, names_needed
from pipeline.store.hand_edits import edit_marks, mark_as_edited, remove_mark
from pipeline.store.ownership import breaking_change
from pipeline.store.production import Production
from pipeline.store.salvage import restore_published
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import equal, literal, names, quote
from pipeline.store.state import Archive, State
from pipeline.store.untraced_models import note_untraced_models


def apply(production: Production, changes: ChangeSet, state: State, time: datetime, user: str) -> None:
    db, old, new = production.db, changes.published, changes.contract
    if changes.damage.needs_repair:
        restore_published(changes, state)
    # An append table's guard is off only inside this transaction, so nobody else ever sees it unguarded.
    opened = [
        shape
        for name, shape in old.tables.items()
        if shape.append_only
        and (shape != new.tables.get(name) or (name in changes.tables and changes.operations(name).keys() - {"i"}))
    ]
    for shape in opened:
        db.guard(shape, on=False)
    if old != new:
        db.inventory.require_free(names_needed(db, old, new, changes.version))
        if broken := would_break(changes):
            raise breaking_change(broken)
        for name in (name for name in old.tables if not db.is_watched(name)):
            mark_as_edited(db, name)  # It is about to be watched again, which must not hide that it was not.
        db.empty_masks(old)
        with db.replacing_views(old, new), db.unwatched(old.tables.keys() & new.tables.keys()):
            _change_tables(changes, state)
        if old.tables:
            db.inventory.strike_lost()
        db.describe(new)
        db.grant(new.readers, instead_of=old.readers)
        if old.tables:
            production.keep_contract(old, until=changes.version)
        production.save_contract(new)
    _renew_masks(changes, state)
    with db.unwatched(changes.tables):
        for name in changes.tables:
            with nullcontext() if changes.is_published(name) else db.filling(changes.shape(name)):
                _apply_rows(changes, name, stamped(db, changes.shape(name), changes.version, time, user))
    # Last, because building an index over a first load is much faster than growing it row by row.
    for name, shape in new.tables.items():
        if shape != old.tables.get(name):
            complete_table(db, shape)
            db.analyze(db.published(name), [*changes.searched_columns(name), "_version"])
        elif shape in opened:
            db.guard(shape, on=True)


def _renew_masks(changes: ChangeSet, state: State) -> None:
    old, new, version = changes.published, changes.contract, changes.version
    note_marks(state, old, version - 1)
    before = clearance(old, state, version - 1)
    note_marks(state, new, version)
    note_untraced_models(changes.db, state, old, new, version)
    note_restored_marks(state, version)
    if old != new or before != clearance(new, state, version):
        changes.db.mask(new, state, version, instead_of=old.masked_readers)


def would_break(changes: ChangeSet) -> list[str]:
    """Analysts' views, indexes, triggers and foreign keys that need something which the contract drops or retypes."""
    broken = set()
    for name in changes.published.views.keys() - changes.contract.views.keys():
        if changes.db.inventory.owns("view", changes.db.published(name)):
            broken.update(changes.db.attachments(name))
    for name, published in changes.published.tables.items():
        if name not in changes.contract.tables:
            broken.update(changes.db.attachments(name), changes.db.attachments(published.history))
        if name not in changes.contract.tables or changes.is_rebuilt(name):
            broken.update(changes.db.foreign_keys_in_the_way(published, changes.contract.tables.get(name)))
        kept = changes.contract.tables[name].columns if name in changes.contract.tables else {}
        dropped = [column for column in published.columns if column not in kept]
        retyped = [column for column, kind in published.columns.items() if kept.get(column, kind) != kind]
        if dropped or retyped:
            for table in (name, published.history):
                broken.update(changes.db.dependents(table, dropped, retyped))
    return sorted(broken - {f"view {name}" for name in changes.published.views})


def _change_tables(changes: ChangeSet, state: State) -> None:
    db = changes.db
    for name, published in changes.published.tables.items():
        if name not in changes.contract.tables:
            _archive(changes, published, state)
            for dropped in (name, published.history):
                db.inventory.drop("table", db.published(dropped))
            remove_mark(db, name, edit_marks(db).get(name))
    for name, shape in changes.contract.tables.items():
        table = db.published(name)
        if not changes.is_published(name):
            create_with_history(db, shape)
        elif changes.is_rebuilt(name):
            published, columns = changes.published.tables[name], names(shape.columns)
            _archive(changes, published, state)
            for old, new in ((published, shape), (published.of_history, shape.of_history)):
                db.execute(f"DELETE FROM {db.published(old.name)}")
                db.alter_emptied(old, new)
            index_history(db, shape)
            rows = f"SELECT {columns}, {changes.version} FROM {changes.migrated(name)}"
            db.execute(f"INSERT INTO {table} ({columns}, _version) {rows}")
        else:
            for column, kind in shape.columns.items():
                if column not in changes.published.tables[name].columns:
                    for target in (table, db.published(shape.history)):
                        db.execute(f"ALTER TABLE {target} ADD COLUMN {db.column_definitions({column: kind})}")


def _archive(changes: ChangeSet, shape: Shape, state: State) -> None:
    """Keep the table's rows and history in their old shape, so that earlier versions stay readable."""
    db, archive = changes.db, Archive(version=changes.version, shape=shape)
    table, columns = db.published(archive.name), f"{names(shape.columns)}, _version"
    db.create_plain_table(table, shape.history_columns)
    db.execute(f"INSERT INTO {table} SELECT {columns}, _until FROM {db.published(shape.history)}")
    db.execute(f"INSERT INTO {table} SELECT {columns}, {changes.version} FROM {db.published(shape.name)}")
    state.archives.append(archive)


def stamped(db: Database, shape: Shape, version: int, time: datetime, user: str | None) -> str:
    """A change table's columns, as they are published."""
    stamps = {
        "version": str(version),
        "time": db.timestamp(time),
        "operation": "upper(_op)",
        "user": "NULL" if user is None else literal(user),
    }
    # Rows that a rollback restores bring their stamps with them.
    return ", ".join(
        f"coalesce({quote(c)}, {stamps[shape.stamps[c]]}) AS {quote(c)}" if c in shape.stamps else quote(c)
        for c in shape.columns
    )


def _apply_rows(changes: ChangeSet, name: str, values: str) -> None:
    db, shape, version = changes.db, changes.shape(name), changes.version
    table, change = db.published(name), changes.table(name)
    present = changes.operations(name).keys() if changes.is_published(name) else {"i"}
    columns, key = names(shape.columns), names(shape.key)
    insert = f"INSERT INTO {table} ({columns}, _version) SELECT {values}, {version} FROM {change}"
    if "u" in present or "d" in present:
        # CROSS JOIN makes SQLite start from the change, however large the table is.
        db.execute(
            f"INSERT INTO {db.published(shape.history)} ({columns}, _version, _until)"
            f" SELECT {names(shape.columns, 'p')}, p._version, {version} FROM {change} AS c CROSS JOIN {table} AS p"
            f" WHERE c._op IN ('u', 'd') AND {equal(shape.key, 'p', 'c')} AND p._version < {version}"
        )
    if "d" in present:
        db.execute(f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {change} WHERE _op = 'd')")
    if "u" in present:
        updated = [quote(column) for column in (*shape.columns, "_version") if column not in shape.key]
        assignments = ", ".join(f"{column} = excluded.{column}" for column in updated)
        db.execute(f"{insert} WHERE _op = 'u' ON CONFLICT ({key}) DO UPDATE SET {assignments}")
    if "i" in present:
        db.execute(f"{insert} WHERE _op = 'i'")
