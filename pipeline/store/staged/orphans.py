"""Keeps orphans out of production: sets aside rows whose parent is unknown, and keeps the parents of rows that stay.

Either can spread from row to row, along a chain that is as long as the table. A pass in SQL gets one generation
further, so after a few the rest is traced at once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.records import Cause
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Record
from pipeline.store.selections import ACCEPTED, DELETED, KEPT, Sample, with_cause
from pipeline.store.sql_text import equal, names, paired
from pipeline.store.table_changes import TableChanges

GENERATIONS_ONE_BY_ONE = 4


def quarantine_orphans(circle: Mapping[TableChanges, Mapping[ForeignKey, Cause]]) -> None:
    """For one table, or several that refer to each other. There a row that is set aside orphans its children."""
    references = [(rows, key, cause) for rows, causes in circle.items() for key, cause in causes.items()]
    tables = {rows.name for rows in circle}
    circular = [(rows, key, cause) for rows, key, cause in references if key.parent in tables]

    def set_aside(among: Sequence[tuple[TableChanges, ForeignKey, Cause]]) -> int:
        return sum(
            rows.add_cause(cause, f"{rows.orphans(key)} AND NOT coalesce({with_cause(cause)}, 1 = 0)")
            for rows, key, cause in among
        )

    if not set_aside(references):
        return
    for _ in range(GENERATIONS_ONE_BY_ONE):
        if not set_aside(circular):
            return
    lineage = _Lineage(circle, "c._position IS NULL")
    for rows, key, _ in circular:
        published = f"SELECT 1 FROM {rows.changes.base(key.parent)} AS p WHERE {paired(key.pairs, 'c', 'p')}"
        lineage.down(rows, key, f"{ACCEPTED} AND n._op = 'i' AND NOT EXISTS ({published})")
    # No longer good, they count as nobody's parent. So one more pass gives each row all its causes.
    for rows, lost in lineage.reached_from("c._causes IS NOT NULL"):
        rows.change(f"UPDATE {rows.table} AS c SET _causes = '' WHERE {lost}")
    set_aside(circular)


class Kept(NamedTuple):
    """Of a table with deletions: the rows that stay, how many still go, and the tables that refer to it."""

    rows: Sample
    deleted: int
    referring: list[str]


def keep_referenced(changes: ChangeSet, settled: Collection[str]) -> dict[str, Kept]:
    """Cancel each deletion that would orphan a row of one of the `settled` tables."""
    shapes = changes.contract.tables
    references = [(child, key) for child, shape in shapes.items() if child in settled for key in shape.references]
    deleting: dict[TableChanges, list[tuple[str, ForeignKey]]] = {}
    # Children first, since a child that is kept in turn keeps its parent.
    for name in reversed(shapes):
        own = [(child, key) for child, key in references if key.parent == name]
        if own and name in changes.tables and (rows := TableChanges(changes, name)).count(DELETED):
            deleting[rows] = own

    def keep() -> int:
        return sum(_keep_for(rows, child, key) for rows, own in deleting.items() for child, key in own)

    if all(keep() for _ in range(GENERATIONS_ONE_BY_ONE)):
        lineage = _Lineage(deleting, f"({DELETED} OR {KEPT})")
        for rows in deleting:
            for key in (key for own in deleting.values() for child, key in own if child == rows.name):
                lineage.up(rows, key, f"({DELETED} OR {KEPT}) AND n._op = 'd'")
        for rows, needed in lineage.reached_from(KEPT):
            rows.mark("k", f"{DELETED} AND {needed}")
    found = {}
    for rows, own in deleting.items():
        found[rows.name] = Kept(rows.sample(KEPT), rows.count(DELETED), sorted({child for child, _ in own}))
        rows.purge()
    return found


def _keep_for(parents: TableChanges, child: str, key: ForeignKey) -> int:
    changes, kept = parents.changes, 0
    staying = f"SELECT 1 FROM {changes.base(child)} AS k WHERE {paired(key.pairs, 'k', 'c')}"
    if child in changes.tables:
        change = changes.table(child)
        replaced = f"SELECT 1 FROM {change} AS n WHERE {equal(changes.shape(child).key, 'n', 'k')} AND n._op <> 'k'"
        staying += f" AND NOT EXISTS ({replaced})"
        arriving = f"SELECT {names(key.columns)} FROM {change} WHERE _op IN ('i', 'u')"
        kept = parents.mark("k", f"{DELETED} AND ({names(key.parent_columns, 'c')}) IN ({arriving})")
    return kept + parents.mark("k", f"{DELETED} AND EXISTS ({staying})")


class _Lineage:
    """Which staged row leads to which. In the conditions, `c` is a child and `n` its parent."""

    def __init__(self, tables: Iterable[TableChanges], unnumbered: str) -> None:
        self._tables = {rows.name: rows for rows in tables}
        self._onward: dict[int, list[tuple[int, object]]] = defaultdict(list)
        # For each row and each way to it, how many rows must yet be reached before it is.
        self._lacking: Counter[tuple[int, object]] = Counter()
        for rows in self._tables.values():
            rows.db.execute(f"UPDATE {rows.table} AS c SET _position = {rows.db.ROW_ADDRESS} WHERE {unnumbered}")

    def _number(self, table: str, alias: str) -> str:
        return f"{alias}._position * {len(self._tables)} + {list(self._tables).index(table)}"

    def _pairs(self, children: TableChanges, key: ForeignKey, condition: str) -> Iterator[Record]:
        return children.db.each_row(
            f"SELECT {self._number(children.name, 'c')}, {self._number(key.parent, 'n')} FROM {children.table} AS c"
            f" CROSS JOIN {self._tables[key.parent].table} AS n WHERE {paired(key.pairs, 'c', 'n')} AND {condition}"
        )

    def _link(self, start: int, end: int, way: object) -> None:
        self._onward[start].append(step := (end, way))
        self._lacking[step] += 1

    def down(self, children: TableChanges, key: ForeignKey, condition: str) -> None:
        """A child is reached once all the rows with its parent's key are. Several pulls may each have brought one."""
        for child, parent in self._pairs(children, key, condition):
            self._link(parent, child, key)

    def up(self, children: TableChanges, key: ForeignKey, condition: str) -> None:
        """A parent is reached once any child is."""
        for child, parent in self._pairs(children, key, condition):
            self._link(child, parent, child)

    def reached_from(self, start: str) -> Iterator[tuple[TableChanges, str]]:
        """Each table, with the condition for the further rows that these lead to."""
        queue = [
            number
            for name, rows in self._tables.items()
            for (number,) in rows.db.each_row(f"SELECT {self._number(name, 'c')} FROM {rows.table} AS c WHERE {start}")
        ]
        first, reached = len(queue), set(queue)
        for row in queue:
            for step in self._onward.pop(row, ()):
                self._lacking[step] -= 1
                if not self._lacking[step] and step[0] not in reached:
                    reached.add(step[0])
                    queue.append(step[0])
        for place, rows in enumerate(self._tables.values()):
            if own := [number // len(self._tables) for number in queue[first:] if number % len(self._tables) == place]:
                yield rows, f"c._position IN ({', '.join(map(str, own))})"
