"""The order in which a chart has its labels, when each series may lack some."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import groupby, pairwise
from typing import Any

from pipeline.values import Row


def in_query_order(rows: list[Row], column: str, within: str | None) -> list[Any]:
    """The different values of a column. If the rows are not sorted by it, each series `within` tells a part."""
    values = list(dict.fromkeys(row[column] for row in rows))
    if not within or len(values) == len(list(groupby(row[column] for row in rows))):
        return values
    series: dict[Any, list[Any]] = defaultdict(list)
    for row in rows:
        series[row[within]].append(row[column])
    sorter = TopologicalSorter[Any](dict.fromkeys(values, ()))
    for earlier, later in (pair for part in series.values() for pair in pairwise(part)):
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:  # The series disagree.
        return values
    ready: list[tuple[bool, bool, Any]] = []
    merged = []
    while sorter.is_active():
        # Where no series tells which is first, the lesser one is.
        for value in sorter.get_ready():
            heappush(ready, (value is None, isinstance(value, str), value))
        merged.append(heappop(ready)[-1])
        sorter.done(merged[-1])
    return merged
