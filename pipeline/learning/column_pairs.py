"""Two columns that have been swapped, or of which one is filled from the other."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pipeline.learning.levels import LEVELS, distance, level_of
from pipeline.learning.new_column import NewColumn
from pipeline.learning.new_rows import unusual_in
from pipeline.learning.observations import Anomaly

# A `distance` beyond this says that a column has moved, though not far enough to be told by itself.
_MOVED = 0.1


def has_moved(column: NewColumn) -> bool:
    return distance(column) > _MOVED


def fit_each_others_past(one: NewColumn, other: NewColumn, limit: float) -> bool:
    crossed = NewColumn(one.values, other.norm), NewColumn(other.values, one.norm)
    return all(
        column.values.filled
        and distance(column) < _MOVED
        and not unusual_in(column, limit, is_alike=True, is_ordinary=True)
        for column in crossed
    )


def have_both_moved(one: NewColumn, other: NewColumn) -> bool:
    return all(column.is_settled and has_moved(column) and len(column.values.counts) > 2 for column in (one, other))


def as_swap(one: NewColumn, other: NewColumn, sign: Anomaly | None) -> Anomaly:
    """`sign` is what was unusual in either column by itself. It gives the check and the rows."""
    return replace(
        sign or Anomaly("unusual_values", "", one.rows, one.rows, "", ""),
        trait=f"swapped {one.field.name}",
        column=one.field.name,
        others=(other.field.name,),
        statement="each look like the other",
        instance="",
        guess="Were they swapped?",
    )


def copies(columns: Iterable[NewColumn]) -> Iterator[Anomaly]:
    """Of each set of columns that have the same numbers in all new rows, the first that used to be unlike the rest."""
    by_cells: dict[tuple[object, ...], list[NewColumn]] = {}
    for column in columns:
        if column.field.kind == "number":
            by_cells.setdefault(tuple(column.values.cells), []).append(column)
    for first, *rest in by_cells.values():
        pairs = [pair for column in rest for pair in ((first, column), (column, first))]
        for copy, original in pairs:
            if _has_become(copy, original):
                name, guess = copy.field.name, "Is it filled from the wrong column?"
                statement = f"equals {original.field.name} in every new row"
                yield Anomaly("unusual_values", f"copy {name}", copy.rows, copy.rows, statement, guess, name)
                break


def _has_become(copy: NewColumn, original: NewColumn) -> bool:
    """Whether the two have always been apart, and it is the copy that has left its place."""
    if copy.values.filled < 20 or len(copy.values.counts) < 5 or not copy.is_settled:
        return False
    own, others = copy.norm.ranges, original.norm.ranges
    for level in LEVELS.keys() & own.keys() & others.keys():
        (low, high), (least, most) = own[level], others[level]
        gap, now = max(low - most, least - high), level_of(copy.values, level)
        if gap > own["spread"][1] / 10 and max(low - now, now - high) > gap / 2:
            return True
    return False
