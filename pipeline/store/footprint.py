"""The objects that a contract takes up in production: lists them, and makes them."""

from pipeline.store.database import Database, index_name
from pipeline.store.ownership import DatabaseObject
from pipeline.store.shapes import Contract, Shape
from pipeline.store.state import Archive


def objects_of(db: Database, shape: Shape) -> list[DatabaseObject]:
    """All that production holds for a table."""
    table, history = db.published(shape.name), db.published(shape.history)
    indexed = [*shape.indexes, *([(shape.surrogate,)] if shape.surrogate else [])]
    indexes = [index_name(history, [column]) for column in ("_until", *shape.history_indexes)]
    indexes += [index_name(table, columns) for columns in indexed]
    return [
        DatabaseObject("table", table),
        DatabaseObject("table", history),
        *(DatabaseObject("index", index) for index in indexes),
        *db.companions(shape),
        *db.watchers(shape.name),
    ]


def create_with_history(db: Database, shape: Shape) -> None:
    """Without the table's own indexes, which are built sooner once it has its rows."""
    db.create_table(shape)
    db.create_table(shape.of_history)
    index_history(db, shape)


def index_history(db: Database, shape: Shape) -> None:
    db.create_index(db.published(shape.history), ["_until"])


def create_own_table(db: Database, shape: Shape) -> None:
    """One of the versioned tables that every dataset has."""
    create_with_history(db, shape)
    for columns in shape.indexes:
        db.create_index(db.published(shape.name), columns)


def names_needed(db: Database, old: Contract, new: Contract, version: int) -> list[DatabaseObject]:
    """What must be free or Lockgate's own, if this version is to take production from one contract to the other."""
    archives = [
        Archive(version=version, shape=shape).name
        for name, shape in old.tables.items()
        if name not in new.tables or new.tables[name].losses(shape)
    ]
    needed = [
        *(found for shape in new.tables.values() for found in objects_of(db, shape)),
        *(DatabaseObject("view", db.published(name)) for name in new.views),
        *(DatabaseObject("table", db.published(name)) for name in archives),
    ]
    return list(dict.fromkeys(needed))


def complete_table(db: Database, shape: Shape) -> None:
    """Give a table that has its rows whatever it lacks of its indexes and triggers."""
    for columns in shape.indexes:
        db.create_index(db.published(shape.name), columns)
    for column in shape.history_indexes:
        db.create_index(db.published(shape.history), [column])
    if shape.surrogate:
        db.create_index(db.published(shape.name), [shape.surrogate], unique=True)
    if shape.append_only:
        db.guard(shape, on=True)
    if not db.is_watched(shape.name):
        db.watch(shape.name)
