"""Consecutive lines of a CSV file or a worksheet, held by column."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.sources.files.cells import Line

_LINES_AT_ONCE = 128


@dataclass(frozen=True)
class Block:
    # Of the lines that have the usual number of cells. An empty cell is null.
    numbers: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    columns: list[pa.Array] = field(default_factory=list)
    # The other lines, in order.
    uneven: list[Line] = field(default_factory=list)
    # A worksheet has no uneven lines. It tells which cells of a column hold real numbers, and which rows are in doubt.
    real: dict[int, NDArray[np.bool_]] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)

    def lines(self) -> Iterator[Line]:
        parts = np.split(np.arange(len(self.numbers)), range(_LINES_AT_ONCE, len(self.numbers), _LINES_AT_ONCE))
        even = (line for offsets in parts for line in self.lines_at(offsets))
        return heapq.merge(even, self.uneven)

    def lines_at(self, offsets: NDArray[np.int64]) -> list[Line]:
        columns = (pc.fill_null(values.take(offsets), "").to_pylist() for values in self.columns)
        return list(zip(self.numbers[offsets].tolist(), map(list, zip(*columns, strict=True)), strict=False))

    def parts(self, below: int, size: int) -> Iterator["Block"]:
        """Its lines below that number, in equal parts of at most this size."""
        uneven = [number for number, _ in self.uneven]
        numbers = np.sort(np.concatenate([self.numbers, np.array(uneven, np.int64)]), kind="stable")
        numbers = numbers[numbers > below]
        for part in np.array_split(numbers, -(-len(numbers) // size)) if len(numbers) else ():
            first, end = part[0], part[-1] + 1
            even = slice(*np.searchsorted(self.numbers, (first, end)))
            yield Block(
                self.numbers[even],
                [values[even] for values in self.columns],
                self.uneven[bisect_left(uneven, first) : bisect_left(uneven, end)],
                {column: cells[even] for column, cells in self.real.items()},
                {number: problem for number, problem in self.problems.items() if first <= number < end},
            )

    def fitted(self, width: int) -> tuple["Block", dict[int, list[str]]]:
        """All its lines, cut or filled to this many columns. Beside that, by offset, those that this may alter."""
        numbers, columns = self.numbers, self.columns[:width]
        columns += [pa.nulls(len(numbers), pa.string())] * (width - len(columns))
        longer = np.flatnonzero(mask(first_filled(self.columns[width:], len(numbers)).is_valid()))
        altered = dict(self.uneven + (self.lines_at(longer) if len(longer) else []))
        if self.uneven:
            added = zip_longest([""] * width, *(islice(cells, width) for _, cells in self.uneven), fillvalue="")
            numbers = np.concatenate([numbers, [number for number, _ in self.uneven]])
            order = np.argsort(numbers, kind="stable")
            numbers = numbers[order]
            columns = [
                pa.concat_arrays([values, without_empty(pa.array(cells[1:], pa.string()))]).take(order)
                for values, cells in zip(columns, added, strict=True)
            ]
        offsets = np.searchsorted(numbers, list(altered)).tolist()
        return Block(numbers, columns, real=self.real), dict(zip(offsets, altered.values(), strict=True))


def mask(condition: pa.Array) -> NDArray[np.bool_]:
    return np.array(pc.fill_null(condition, False).to_numpy(zero_copy_only=False), np.bool_)


def without_empty(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(cells, ""), None, cells)


def first_filled(columns: list[pa.Array], length: int) -> pa.Array:
    """Of each line, the first cell that is not blank, trimmed."""
    found = pa.nulls(length, pa.string())
    for values in columns:
        if found.null_count and values.null_count < length:
            unknown = found.is_null()
            found = pc.replace_with_mask(found, unknown, without_empty(pc.utf8_trim_whitespace(values.filter(unknown))))
    return found
