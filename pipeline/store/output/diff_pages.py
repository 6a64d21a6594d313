"""Has the database count and page a table's changes, so that only the rows which are shown reach Python."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice

from pipeline.store.database import Record
from pipeline.store.output.row_pairs import Change, Pair, Sides
from pipeline.store.sql_text import names, quote

# Each value of a page's keys becomes a parameter.
_MOST_KEY_VALUES = 5000
_FIRST_ROWS = 4000
_DIFFS_REMEMBERED = 64


@dataclass(frozen=True)
class Tally:
    rows: dict[Change, int]
    # How many updates touch each column.
    columns: dict[str, int] = field(default_factory=dict)


def can_be_paged(sides: Sides, page_rows: int) -> bool:
    """A row whose columns have other types on each side can be compared only as plain values."""
    shape, other = sides.shapes[0], sides.shapes[-1]
    is_alike = shape.columns == other.columns and not shape.losses(other)
    return is_alike and page_rows * len(shape.key) <= _MOST_KEY_VALUES


@lru_cache(_DIFFS_REMEMBERED)
def _tallies_of(identity: Hashable) -> dict[str, Tally]:
    """By table. It spares the console a count for each page that is turned."""
    return {}


class DiffPages:
    """`noted` is what the run that made exactly these changes has counted. `identity` is equal only for equal diffs."""

    def __init__(self, sides: Sides, noted: Tally | None, identity: Hashable) -> None:
        self._db, self._sides, self._shape, self._identity = sides.db, sides, sides.shapes[0], identity
        self._before, self._after = (past.rows if past else "" for past in (sides.before, sides.after))
        self._noted = noted if self._before and self._after else None

    def _key(self, alias: str) -> list[str]:
        """Joined as it is sorted, so that one sort serves both."""
        return [self._db.in_byte_order(f"{alias}.{quote(name)}", self._shape.columns[name]) for name in self._shape.key]

    def _differs(self, columns: list[str]) -> str:
        return f"NOT ({self._db.all_same(columns, 'r', 'o')})"

    def _joined(self, rows: str, join: str, other: str) -> str:
        same_key = " AND ".join(f"{o} = {r}" for o, r in zip(self._key("o"), self._key("r"), strict=True))
        return f"{rows} AS r {join} {other} AS o ON {same_key}"

    def _count(self, rows: str) -> int:
        return int(self._db.value(f"SELECT count(*) FROM {rows} AS r")) if rows else 0

    @property
    def _by_age(self) -> tuple[str, str]:
        """A join starts from the earlier side, since the later may have an index on the key."""
        return (self._after, self._before) if self._sides.is_backward else (self._before, self._after)

    @cached_property
    def tally(self) -> Tally:
        known, name = _tallies_of(self._identity) if self._identity else {}, self._shape.name
        return self._noted or known.get(name) or known.setdefault(name, self._compare())

    def _compare(self) -> Tally:
        (earlier, later), columns = self._by_age, self._shape.compared
        figures = [0, 0]
        if earlier and later:
            tests = [self._differs(columns), *(self._differs([name]) for name in columns)]
            with self._db.joining_in_bulk(in_order=False):
                figures = self._db.count_where(self._joined(earlier, "JOIN", later), ["1 = 1", *tests])
        paired, updated, *by_column = figures
        added, removed = self._count(self._after) - paired, self._count(self._before) - paired
        touched = {name: rows for name, rows in zip(columns, by_column, strict=False) if rows}
        return Tally({"added": added, "updated": updated, "removed": removed}, touched)

    def _rows(self, change: Change, column: str) -> str:
        """A FROM clause that calls them `r`."""
        totals, listed = self.tally.rows, self._sides.listed.get(change)
        if change != "updated":
            rows, other = (self._after, self._before) if change == "added" else (self._before, self._after)
            if listed or not other or (self._noted and not totals["updated"]):
                return f"{listed or rows} AS r"
            return f"{self._joined(rows, 'LEFT JOIN', other)} WHERE o.{quote(self._shape.key[0])} IS NULL"
        earlier, later = self._by_age
        if not column or self.tally.columns[column] == totals["updated"]:
            if self._noted and (listed or not totals["removed"] or not totals["added"]):
                return f"{listed or (self._after if totals['removed'] else self._before)} AS r"
            if self._noted:
                return self._joined(earlier, "JOIN", later)
        rows, other = (listed, self._sides.base) if listed else (earlier, later)
        return (
            f"{self._joined(rows, 'JOIN', other)} WHERE {self._differs([column] if column else self._shape.compared)}"
        )

    def _keys(self, change: Change, column: str, start: int, stop: int) -> list[Record]:
        total = self.tally.columns.get(column, 0) if column else self.tally.rows[change]
        if start >= (stop := min(stop, total)):
            return []
        # Counting from the nearer end makes the last page as quick as the first.
        skipped, direction = min((start, "ASC"), (total - stop, "DESC"))
        shape, db = self._shape, self._db
        order = ", ".join(f"{column} {direction}" for column in self._key("r"))
        with db.joining_in_bulk(in_order=True):
            return db.query(
                f"SELECT {names(shape.key, 'r')} FROM {self._rows(change, column)}"
                f" ORDER BY {order} LIMIT {stop - start:d} OFFSET {skipped:d}"
            )

    def page(self, changes: list[Change], column: str, start: int, stop: int) -> list[Pair]:
        """Of each of these kinds of change, in key order. With a column, the updates that touch it."""
        wanted, keys = [change for change in changes if self.tally.rows[change] > start], set[Record]()
        # Each kind takes a join of its own, unless one look at the first rows finds enough of it.
        may_help = len(wanted) > 1 and not self._sides.listed and stop < _FIRST_ROWS
        first = self._sides.first_pairs(_FIRST_ROWS) if may_help else []
        for change in wanted:
            alike = (pair for pair in first if pair.change == change and (change != "updated" or pair.differing()))
            found = [pair.stored_key for pair in islice(alike, stop)]
            is_enough = len(found) == min(stop, self.tally.rows[change])
            keys.update(found[start:] if is_enough else self._keys(change, column, start, stop))
        if len(known := [pair for pair in first if pair.stored_key in keys]) == len(keys):
            return known
        cells = {name: {key[number] for key in keys} for number, name in enumerate(self._shape.key)}
        return [pair for pair in self._sides.pairs(lambda shape: [cells]) if pair.stored_key in keys]
