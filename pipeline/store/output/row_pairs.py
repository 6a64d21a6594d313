"""A table's rows side by side, before and after a change. Most of those that stay as they are never come up."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, groupby, starmap
from operator import itemgetter, ne
from typing import Literal, NamedTuple

from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database, Record
from pipeline.store.history import Past, between
from pipeline.store.selections import DELETED, INSERTED, UPDATED
from pipeline.store.shapes import Contract, Shape
from pipeline.store.sql_text import equal, names, quote
from pipeline.store.state import State
from pipeline.values import ColumnType, Row, plain

Change = Literal["added", "updated", "removed"]
# Some columns, with the stored values that each may have.
Cells = Mapping[str, Collection[object]]


class Layout(NamedTuple):
    """Of the records of both sides. A column that has changed its type has a place for each."""

    key: tuple[str, ...]
    # Each place's column, or None for one that is not compared.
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

    @property
    def stored_key(self) -> Record:
        return (self.after or self.before or ())[: len(self.layout.key)]

    @property
    def change(self) -> Change:
        if self.before is None:
            return "added"
        return "removed" if self.after is None else "updated"

    def differing(self) -> list[str]:
        """The columns in which the two rows of an update differ."""
        unequal = dict.fromkeys(compress(self.layout.names, map(ne, self.before or (), self.after or ())))
        columns = [name for name in unequal if name is not None]
        before, after = self.row(0, columns), self.row(1, columns)
        return [name for name in columns if before[name] != after[name]]


@dataclass(frozen=True)
class Sides:
    """The rows of a table that may differ. A side is None where the table does not exist."""

    db: Database
    before: Past | None
    after: Past | None
    # The rows of each kind of change, where they are known without a comparison.
    listed: Mapping[Change, str] = field(default_factory=dict)
    # Beside those, all the rows from before.
    base: str = ""
    # From a later version to an earlier one.
    is_backward: bool = False

    @property
    def shapes(self) -> list[Shape]:
        return [past.shape for past in (self.after, self.before) if past]

    def pairs(self, wanted: Callable[[Shape], Iterable[Cells]] = lambda shape: [{}]) -> Iterator[Pair]:
        """Those that fit any of the `wanted` cells."""
        if self.before and self.after and self.before.shape.key != self.after.shape.key:
            return chain(replace(self, after=None).pairs(wanted), replace(self, before=None).pairs(wanted))
        parameters: list[object] = []

        def among(name: str, values: Collection[object]) -> str:
            marks = ", ".join(f"${len(parameters) + number}" for number in range(1, len(values) + 1))
            parameters.extend(values)
            return f"{quote(name)} IN ({marks})" if values else "1 = 0"

        def narrowed(past: Past) -> Past:
            fits = (" AND ".join(["1 = 1", *starmap(among, cells.items())]) for cells in wanted(past.shape))
            return Past(past.shape, f"(SELECT * FROM {past.rows} AS n WHERE {' OR '.join(fits)})")

        before, after = (past and narrowed(past) for past in (self.before, self.after))
        return _pairs(self.db, before, after, parameters)

    def first_pairs(self, rows: int) -> list[Pair]:
        """The pairs among the first `rows` rows in key order, without the last, which the limit may have cut in two."""
        return list(_pairs(self.db, self.before, self.after, (), f" LIMIT {rows:d}"))[:-1]


def of_change_set(changes: ChangeSet, name: str) -> Sides:
    db, old, new = changes.db, changes.published.tables.get(name), changes.contract.tables.get(name)
    if old and (not new or changes.is_rebuilt(name)):
        return Sides(db, Past(old, changes.stored(name)), Past(new, changes.candidate(name)) if new else None)
    if not new or name not in changes.tables:
        return Sides(db, None, None)
    touched = f"{changes.table(name)} AS c CROSS JOIN {changes.base(name)} AS p WHERE {equal(new.key, 'p', 'c')}"
    selections: dict[Change, str] = {"added": INSERTED, "updated": UPDATED, "removed": DELETED}
    return Sides(
        db,
        Past(new, f"(SELECT {names(new.columns, 'p')} FROM {touched})") if old else None,
        Past(new, changes.changed(name)),
        {change: f"(SELECT * FROM {changes.table(name)} AS c WHERE {rows})" for change, rows in selections.items()},
        changes.base(name),
    )


def of_versions(db: Database, contract: Contract, state: State, name: str, old: int, new: int) -> Sides:
    """Version 0 is empty."""
    earlier, later = between(db, contract, state, name, min(old, new), max(old, new))
    return Sides(db, earlier, later) if old < new else Sides(db, later, earlier, is_backward=True)


def _pairs(
    db: Database, before: Past | None, after: Past | None, parameters: Sequence[object], limit: str = ""
) -> Iterator[Pair]:
    """In key order, without holding either side in memory."""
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
    if limit:  # Each side by itself, so that one with an index on the key need not be read whole.
        arms = [f"SELECT * FROM (SELECT * FROM ({arm}) AS a ORDER BY {order}{limit}) AS f" for arm in arms]
    records = db.each_row(f"SELECT * FROM ({' UNION ALL '.join(arms)}) AS u ORDER BY {order}{limit}", *parameters)
    first = len(key) + 1
    places = {
        side: {name: (first + typed.index((name, kind)), kind) for name, kind in past.shape.columns.items()}
        for side, past in sides.items()
    }
    compared = {name for past in sides.values() for name in past.shape.compared}
    layout = Layout(key, [*[None] * first, *(name if name in compared else None for name, _ in typed)], places)
    for _, group in groupby(records, key=itemgetter(slice(len(key)))):
        rows = {record[len(key)]: record for record in group}
        yield Pair(layout, rows.get(0), rows.get(1))
