"""Declares as foreign keys the references that the gate guarantees, for as long as every published row keeps them.

The gate judges only the rows that arrive. Older ones, and those that a rollback restores, may lack their parent.
"""

from collections import Counter

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database
from pipeline.store.shapes import Contract
from pipeline.store.sql_text import names, paired, quote
from pipeline.store.state import State


def declare_foreign_keys(db: Database, contract: Contract, state: State, applied: ChangeSet | None = None) -> None:
    """Call it in a transaction. If all that has changed are the rows of `applied`, it looks no further than it must."""
    if not db.DECLARES_FOREIGN_KEYS:
        return
    for name, shape in contract.tables.items():
        guaranteed = state.guaranteed(shape)
        if applied and not any({name, key.parent}.intersection(applied.tables) for key in guaranteed):
            continue
        table, declared, true = db.published(name), db.declared_keys(name), []
        for key in guaranteed:
            if applied and key in declared:
                is_true = not _brings_orphans(applied, name, key)
            else:
                is_true = (not applied or _may_mend(applied, name, key)) and not has_orphans(db, table, key)
            if is_true:
                true.append(key)
        if set(true) != set(declared):
            db.declare_keys(name, true)


def has_orphans(db: Database, rows: str, key: ForeignKey, parents: str = "", *, partly_empty: bool = False) -> bool:
    """By default among the published `parents`. With `partly_empty`, a row with a part of the key is one too."""
    filled = (" OR " if partly_empty else " AND ").join(f"{quote(name)} IS NOT NULL" for name in key.columns)
    named = f"SELECT DISTINCT {names(key.columns)} FROM {rows} AS r WHERE {filled}"
    # For a join, unlike a subquery, SQLite makes the index that an earlier version's rows lack.
    joined = f"({named}) AS c LEFT JOIN {parents or db.published(key.parent)} AS p ON {paired(key.pairs, 'c', 'p')}"
    return db.finds_any(f"SELECT 1 FROM {joined} WHERE p.{quote(key.parent_columns[0])} IS NULL")


def _brings_orphans(changes: ChangeSet, child: str, key: ForeignKey) -> bool:
    """No plan removes a parent that has children, so only the rows that were written can be orphans."""
    written = f"(SELECT * FROM {changes.table(child)} WHERE _op <> 'd')"
    return child in changes.tables and has_orphans(changes.db, written, key)


def _may_mend(changes: ChangeSet, child: str, key: ForeignKey) -> bool:
    """Whether an orphan may have gone, or got its parent."""
    return any(
        name in changes.tables and changes.operations(name).keys() & operations
        for name, operations in ((child, {"u", "d"}), (key.parent, {"i"}))
    )


def stranded_rows(changes: ChangeSet, name: str) -> Counter[str]:
    """For each table of an analyst, how many of its rows have a foreign key to a row that this change removes."""
    db, stranded = changes.db, Counter[str]()
    if name not in changes.tables:
        return stranded
    for table, key in db.unenforced_keys_to(name):
        if {*map(str.lower, key.parent_columns)} <= {*map(str.lower, changes.shape(name).columns)}:
            gone = f"SELECT {names(key.parent_columns)} FROM {changes.table(name)} WHERE _op = 'd'"
            if db.finds_any(gone):
                sql = f"SELECT count(*) FROM {db.published(table)} WHERE ({names(key.columns)}) IN ({gone})"
                stranded[table] += db.value(sql)
    return +stranded
