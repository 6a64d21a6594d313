"""A table's rows side by side, before and after a change. Most of those that stay as they are never come up."""

from collections.abc import Iterable, Iterator
from itertools import chain, compress, groupby
from operator import itemgetter, ne
from typing import NamedTuple

from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database, Record
from pipeline.store.history import Past, as_of
from pipeline.store.shapes import Contract
from pipeline.store.sql_text import equal, names, quote
from pipeline.store.state import State
from pipeline.values import ColumnType, Row, plain


class Layout(NamedTuple):
    """Of the records of both sides. A column that has changed its type has a place for each."""

    key: tuple[str, ...]
    # Each place's column, or None for one that only serves to sort.
    names: list[str | None]
    # For each side, where its columns are.
    places: dict[int, dict[str, tuple[int, ColumnType]]]


class Pair(NamedTuple):
    """One key's row before and after, as stored. Few are shown, so values are made plain only when asked for."""

    layout: Layout
    before: Record | None
    after: Record | None

    def row(self, side: int, columns: Iterable[str] | None = None) -> Row:
        """Side 0 is before, and side 1 after. A column that the side lacks is null."""
        record, places = (self.before, self.after)[side], self.layout.places.get(side, {})
        if record is None:
            return {}
        return {
            name: plain(record[places[name][0]], places[name][1]) if name in places else None
            for name in (places if columns is None else columns)
        }

    @property
    def key(self) -> Row:
        return self.row(int(self.after is not None), self.layout.key)

    def differing(self) -> list[str]:
        """The columns in which the two rows differ."""
        unequal = dict.fromkeys(compress(self.layout.names, map(ne, self.before or (), self.after or ())))
        columns = [name for name in unequal if name is not None and name not in self.layout.key]
        before, after = self.row(0, columns), self.row(1, columns)
        return [name for name in columns if before[name] != after[name]]


def of_change_set(changes: ChangeSet, name: str) -> Iterator[Pair]:
    db, old, new = changes.db, changes.published.tables.get(name), changes.contract.tables.get(name)
    if old and (not new or changes.is_rebuilt(name)):
        return _pairs(db, Past(old, db.published(name)), Past(new, changes.candidate(name)) if new else None)
    if not new or name not in changes.tables:
        return iter(())
    touched = f"{changes.table(name)} AS c CROSS JOIN {changes.base(name)} AS p WHERE {equal(new.key, 'p', 'c')}"
    return _pairs(db, Past(new, f"(SELECT {names(new.columns, 'p')} FROM {touched})"), Past(new, changes.changed(name)))


def of_versions(db: Database, contract: Contract, state: State, name: str, old: int, new: int) -> Iterator[Pair]:
    """Version 0 is empty."""
    # A row that was current at both versions is the same at both.
    moved = f"_version > {min(old, new)} OR _until <= {max(old, new)}"
    pasts = (as_of(db, contract, state, name, version) if version else None for version in (old, new))
    before, after = (past and Past(past.shape, f"(SELECT * FROM {past.rows} AS v WHERE {moved})") for past in pasts)
    return _pairs(db, before, after)


def _pairs(db: Database, before: Past | None, after: Past | None) -> Iterator[Pair]:
    """In key order, without holding either side in memory."""
    if before and after and before.shape.key != after.shape.key:
        yield from chain(_pairs(db, before, None), _pairs(db, None, after))
        return
    sides = {side: past for side, past in enumerate((before, after)) if past}
    if not sides:
        return
    key = next(iter(sides.values())).shape.key
    kinds = [{past.shape.columns[name] for past in sides.values()} for name in key]
    shared = [kind.pop() if len(kind) == 1 else None for kind in kinds]
    arms, typed = [], list(dict.fromkeys(column for past in sides.values() for column in past.shape.columns.items()))
    for side, past in sides.items():
        keys = [
            f"{quote(name) if kind else db.cast(quote(name), 'text')} AS _k{n}"
            for n, (name, kind) in enumerate(zip(key, shared, strict=True))
        ]
        cells = [
            f"{quote(name) if past.shape.columns.get(name) == kind else db.cast('NULL', kind)} AS _c{n}"
            for n, (name, kind) in enumerate(typed)
        ]
        arms.append(f"SELECT {', '.join(keys)}, {side} AS _side, {', '.join(cells)} FROM {past.rows} AS r")
    order = ", ".join(db.in_byte_order(f"_k{n}", kind or "text") for n, kind in enumerate(shared))
    records = chain.from_iterable(db.batches(f"SELECT * FROM ({' UNION ALL '.join(arms)}) AS u ORDER BY {order}"))
    first = len(key) + 1
    places = {
        side: {name: (first + typed.index((name, kind)), kind) for name, kind in past.shape.columns.items()}
        for side, past in sides.items()
    }
    layout = Layout(key, [*[None] * first, *(name for name, _ in typed)], places)
    for _, group in groupby(records, key=itemgetter(slice(len(key)))):
        rows = {record[len(key)]: record for record in group}
        yield Pair(layout, rows.get(0), rows.get(1))
