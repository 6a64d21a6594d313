"""Lines of cells, from CSV or a worksheet, to chunks of records."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import Column
from pipeline.errors import Failure
from pipeline.sources.files.headers import LINES_SEARCHED, Line, extent, filled, find_header, match_names
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.sources.text import may_feed_number, with_real_numbers
from pipeline.values import json_text

_CELLS_PER_CHUNK = 1_000_000
_TOTAL = re.compile(r"\s*((grand|sub) ?)?(totals?|sum|summe|gesamt)\s*(\(.*\))?:?\s*", re.IGNORECASE)
_MOST_FOOTNOTES = 20
# A line's number, its cells or None if it is no record, and what is wrong with it.
Verdict = tuple[int, list[str] | None, str | None]


class Number(str):
    """The text of a cell that holds a real number, and so has a decimal point whatever the workbook's language."""


class Formula(str):
    """The text of a cell whose formula was never worked out."""


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _marking_total(lines: Iterator[Verdict]) -> Iterator[Verdict]:
    """A total counts as one only at the end, where nothing but notes of one cell follows it."""
    held: list[Verdict] = []
    for line in lines:
        if (cells := line[1]) is None:
            yield line
        elif 0 < len(held) <= _MOST_FOOTNOTES and filled(cells) == 1 < len(cells):
            held.append(line)
        else:
            yield from held
            held = [line] if _TOTAL.fullmatch(next(filter(str.strip, cells), "")) else []
            if not held:
                yield line
    for position, (number, cells, _) in enumerate(held):
        yield number, cells, "the line is a note below the total" if position else "the last line looks like a total"


class Grid:
    def __init__(self, lines: Iterator[Line], expected: Mapping[str, Column | None], header_line: int | None) -> None:
        first: list[Line] = []
        written = list[Line]()
        for line in lines:
            if line[0] >= (header_line or 0):
                first.append(line)
                written += [] if is_blank(line[1]) else [line]
            if len(written) == LINES_SEARCHED:
                break
        if not written:
            raise Failure(f"it has nothing from header_line {header_line} on" if header_line else "it is empty")
        self.header_line, cells = written[0 if header_line else find_header(written, expected)]
        self.has_title = self.header_line > written[0][0]
        self._header = cells[: extent(cells)]
        named = iter(match_names([cell.strip() for cell in self._header if cell.strip()], expected))
        # A column without a name is left out unless it has values.
        self._unnamed = {f"column_{n}" for n, cell in enumerate(self._header, 1) if not cell.strip()}
        self._names = [next(named) if cell.strip() else f"column_{n}" for n, cell in enumerate(self._header, 1)]
        self._expected = expected
        self._lines = chain((line for line in first if line[0] > self.header_line), lines)

    def chunks(self, place: str, size: int, *, padded: bool) -> Iterator[Chunk]:
        """`padded` says that a row may end early, as in a worksheet. In CSV that is a sign of damage."""
        size = max(1, min(size, _CELLS_PER_CHUNK // len(self._names)))
        lines = _marking_total(self._with_verdicts(padded))
        batch = list(islice(lines, size))
        # The first even if it is empty, as it still tells the columns.
        yield self._chunk(batch, place)
        while batch := list(islice(lines, size)):
            yield self._chunk(batch, place)

    def _with_verdicts(self, padded: bool) -> Iterator[Verdict]:
        width = len(self._names)
        for number, cells in self._lines:
            is_underline = number == self.header_line + 1 and not "".join(cells).strip("-= ")
            if is_blank(cells) or is_underline or (cells[0] == self._header[0] and cells[:width] == self._header):
                yield number, None, None
                continue
            problem = None
            if len(cells) != width:
                if extent(cells) > width:
                    problem = f"the line has more cells than the header\n{json_text(cells[width:])}"
                elif len(cells) < width and not padded:
                    problem = "the line has fewer cells than the header"
                cells = cells[:width] + [""] * (width - len(cells))
            if padded and Formula in map(type, cells):
                problem = "a formula has no result until the workbook is saved by a spreadsheet program"
            yield number, cells, problem

    def _chunk(self, batch: list[Verdict], place: str) -> Chunk:
        records = [line for line in batch if line[1] is not None]
        numbers, rows, problems = zip(*records, strict=True) if records else ((), (), ())
        columns, real = {}, {}
        for name, cells in zip(self._names, zip(*rows, strict=True) if rows else [()] * len(self._names), strict=True):
            if may_feed_number(self._expected, name) and Number in set(map(type, cells)):
                real[name] = [isinstance(cell, Number) for cell in cells]
            values = pa.array(cells, pa.string())
            values = pc.if_else(pc.equal(values, ""), None, values)
            if name not in self._unnamed or name in self._expected or values.null_count < len(values):
                columns[name] = values
        if any(problems):
            columns[UNREADABLE] = pa.array(problems, pa.string())
        table = with_real_numbers(pa.table(columns), real)
        return Chunk(table, numbered_places(place, numbers), filtered=len(batch) - len(records))


def numbered_places(place: str, numbers: Collection[int]) -> pa.Array:
    return pc.binary_join_element_wise(place, pa.array(numbers, pa.int64()).cast(pa.string()), " ")
