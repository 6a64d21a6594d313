"""Repairs tables that were edited by hand.

The run salvages the rows that still fit the contract, and makes its change set against those. Its promotion first puts
them in the table's place.
"""

from pipeline.errors import Refused
from pipeline.store.changeset import ChangeSet
from pipeline.store.damage import Structure
from pipeline.store.database import Database
from pipeline.store.footprint import complete_table, index_history, objects_of
from pipeline.store.hand_edits import edit_marks, entries_by_table, is_table, remove_mark
from pipeline.store.selections import among
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import all_filled, equal, found_first, names, quote
from pipeline.store.state import State
from pipeline.store.table_changes import TableChanges, null_counts, number_rows


def salvage(changes: ChangeSet, name: str, state: State) -> None:
    """Stage the table's rows as far as they fit the published contract, and bring `state` into line with them."""
    db, shape, staged = changes.db, changes.published.tables[name], changes.stored(name)
    db.create_staged(f"s_{name}", db.column_definitions(shape.versioned_columns))
    db.create_staged(f"h_{name}", db.column_definitions({column: shape.columns[column] for column in shape.key}))
    strays = db.staged(f"h_{name}")
    if is_table(db, name):
        found, key = db.structure(db.published(name)), names(shape.key)
        unfit, values = _unfit(db, db.published(name), shape, found), []
        for column, kind in shape.versioned_columns.items():
            value = quote(column) if column in found.columns else "NULL"
            value = value if found.columns.get(column) == kind else db.cast(value, kind)
            value = f"CASE WHEN {unfit[column]} THEN NULL ELSE {value} END" if column in unfit else value
            values.append(f"{value} AS {quote(column)}")
        typed = f"(SELECT {', '.join(values)} FROM {db.published(name)}) AS t"
        has_key = all_filled(shape.key)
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
    table.rows, table.nulls = null_counts(db, shape, f"{staged} AS p")
    table.quarantined, table.newest, table.recheck = entries_by_table(db).get(name, 0), {}, True


def delete_strays(rows: TableChanges) -> None:
    """In a repair, the rows that no version has written go even from a table that keeps what its source drops."""
    if rows.name in rows.changes.damage.tables and not rows.changes.is_rebuilt(rows.name):
        rows.add_deletions(among(rows.db.staged(f"h_{rows.name}"), rows.shape.key))


def _unfit(db: Database, table: str, shape: Shape, found: Structure) -> dict[str, str]:
    """By column, the condition that a value is not of the contract's type. SQLite lets anything into any column."""
    present = {name: kind for name, kind in shape.versioned_columns.items() if name in found.columns}
    return db.unfit_conditions(table, present)


def _is_known_version(last: int) -> str:
    return f"coalesce(_version BETWEEN 1 AND {last:d}, 1 = 0)"


def _spoilt(db: Database, shape: Shape, last_version: int) -> str:
    """For a table with the right columns: the condition that `salvage` has left a row out, or has mended it."""
    table = db.published(shape.name)
    unfit = _unfit(db, table, shape, db.structure(table)).values()
    empty = [f"{quote(name)} IS NULL" for name in (*shape.key, shape.surrogate) if name]
    return " OR ".join(f"({condition})" for condition in (*empty, *unfit, f"NOT {_is_known_version(last_version)}"))


def restore_published(changes: ChangeSet, state: State) -> None:
    """Put the published contract back in place, with the salvaged rows. The change set was made against those."""
    db, contract, damage, marks = changes.db, changes.published, changes.damage, edit_marks(changes.db)
    if edited := [name for name, table in damage.tables.items() if marks.get(name) != table.mark]:
        raise Refused(
            f"Since its repair was checked, {edited[0]} was edited by hand again.",
            f"Stage it again with `lockgate run {db.dataset} --full`.",
        )
    is_misshapen = any(table.is_misshapen for table in damage.tables.values())
    # With other queries, so that they are all replaced.
    stale = dict.fromkeys(contract.views, "") if damage.views or is_misshapen else contract.views
    db.empty_masks(contract)
    with db.replacing_views(contract.model_copy(update={"views": stale}), contract), db.unwatched(damage.tables):
        for name, table in damage.tables.items():
            _restore_table(changes, contract.tables[name])
            remove_mark(db, name, table.mark)
    for name in damage.tables:
        complete_table(db, contract.tables[name])
    db.describe(contract)
    db.grant(contract.readers)
    db.mask(contract, state, changes.version - 1)


def _restore_table(changes: ChangeSet, shape: Shape) -> None:
    db, damage = changes.db, changes.damage.tables[shape.name]
    table, columns = db.published(shape.name), shape.versioned_columns
    if damage.is_misshapen:
        for kind, name in objects_of(db, shape):
            if kind == "index" and (kind, name) not in db.companions(shape):
                db.inventory.drop(kind, name)  # It may have gone along with the table to another name.
    if damage.lacks_history:
        db.create_table(shape.of_history)
    index_history(db, shape)
    if not (found := db.structure(table)).columns:
        db.create_table(shape)
    else:
        if shape.append_only:
            db.guard(shape, on=False)
        db.execute(
            f"DELETE FROM {table} WHERE {'1 = 1' if damage.is_misshapen else _spoilt(db, shape, changes.version - 1)}"
        )
        if damage.is_misshapen:
            # Any kind will do for one that no contract has, as long as it is not the one that is wanted.
            kinds = {n: kind or ("json" if columns.get(n) == "text" else "text") for n, kind in found.columns.items()}
            old = Shape(name=shape.name, columns=kinds, key=found.key)
            db.alter_emptied(old, shape.model_copy(update={"columns": columns}))
    absent = f"NOT EXISTS (SELECT 1 FROM {table} AS p WHERE {equal(shape.key, 'p', 's')})"
    rows = f"SELECT {names(columns)} FROM {changes.stored(shape.name)} AS s WHERE {absent}"
    db.execute(f"INSERT INTO {table} ({names(columns)}) {found_first(rows)}")
