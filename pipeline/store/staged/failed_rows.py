"""Finds the rows that break a rule, and lists them in the change set for as long as a steward can look at it."""

import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice

from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database
from pipeline.store.selections import Selection
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import all_filled, names, quote
from pipeline.store.table_changes import TableChanges
from pipeline.values import Row, as_text, plain_row

_ROWS_AT_ONCE = 50_000
# For each column of a query, the tables and columns whose values it may show.
Origins = Mapping[str, Sequence[Sequence[str]]]


def made_from(origins: Origins, marked: Mapping[str, Container[str]]) -> set[str]:
    return {name for name, inputs in origins.items() if any(c in marked.get(table, ()) for table, c in inputs)}


def _read(db: Database, shape: Shape, columns: Sequence[str], rows: str, first: Sequence[str] = ()) -> Iterator[Row]:
    """The key and these columns, sorted by the `first` and then by the key."""
    kinds = {name: shape.columns[name] for name in (*shape.key, *columns)}
    order = ", ".join(db.in_byte_order(quote(name), kinds[name]) for name in (*first, *shape.key))
    for row in db.each_row(f"SELECT {names(kinds)} FROM {rows} ORDER BY {order}"):
        yield plain_row(row, kinds)


def selected(rows: TableChanges, selection: Selection, columns: Sequence[str]) -> Iterator[Row]:
    return _read(rows.db, rows.shape, columns, f"{rows.table} AS c WHERE {selection}")


def _repeated(changes: ChangeSet, name: str, columns: Sequence[str]) -> str:
    listed, present = names(columns), all_filled(columns)
    return f"SELECT {listed} FROM {changes.candidate(name)} AS o WHERE {present} GROUP BY {listed} HAVING count(*) > 1"


def has_repeats(changes: ChangeSet, name: str, columns: Sequence[str]) -> bool:
    return changes.db.finds_any(_repeated(changes, name, columns))


def sharing_values(changes: ChangeSet, name: str, columns: Sequence[str]) -> Iterator[Row]:
    """The candidate's rows that another equals in these columns. They are sorted by those that are not sensitive."""
    shape, rows, listed = changes.shape(name), changes.candidate(name), names(columns)
    repeated = _repeated(changes, name, columns)
    visible = [column for column in columns if column not in shape.sensitive]
    return _read(changes.db, shape, columns, f"{rows} AS c WHERE ({listed}) IN ({repeated})", visible)


def _name(listing: int) -> str:
    return f"f_{listing:d}"


def keep(db: Database, rows: Iterable[Row], origins: Origins | None = None) -> int:
    """Returns the listing's number. A query's rows come with their origins, since a column may be marked later."""
    import pyarrow as pa

    listing = next(number for number in count(1) if not db.exists(db.staged(_name(number))))
    db.create_staged(_name(listing), db.column_definitions({"position": "integer", "cells": "text"}))
    if origins is not None:
        db.create_staged(f"o_{listing}", db.column_definitions({"origins": "text"}))
        db.insert(db.staged(f"o_{listing}"), {"origins": json.dumps(origins)})
    numbered = ({"position": position, "cells": json.dumps(row, default=as_text)} for position, row in enumerate(rows))
    while batch := list(islice(numbered, _ROWS_AT_ONCE)):
        db.load(db.staged(_name(listing)), pa.Table.from_pylist(batch))
    return listing


def origins_of(db: Database, listing: int) -> Origins | None:
    table = db.staged(f"o_{listing:d}")
    return json.loads(db.value(f"SELECT origins FROM {table}")) if db.exists(table) else None


def count_kept(db: Database, listing: int) -> int:
    return int(db.value(f"SELECT count(*) FROM {db.staged(_name(listing))}"))


def kept(db: Database, listing: int, start: int, stop: int) -> Iterator[Row]:
    sql = (
        f'SELECT cells FROM {db.staged(_name(listing))} WHERE "position" >= $1 AND "position" < $2 ORDER BY "position"'
    )
    return (json.loads(cells) for (cells,) in db.each_row(sql, start, stop))
