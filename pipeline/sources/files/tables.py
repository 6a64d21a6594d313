"""Lines of cells, from CSV or a worksheet, to chunks of records."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import Column
from pipeline.sources.files import FileSource
from pipeline.sources.files.cells import Line, extent, is_blank
from pipeline.sources.files.cut_off import ROWS_COMPARED, looks_cut_off
from pipeline.sources.files.headers import header_names
from pipeline.sources.files.layout import find_layout
from pipeline.sources.files.margins import Margins, Verdict
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.sources.record_places import Unit, numbered_places
from pipeline.sources.text import may_feed_number, with_real_numbers
from pipeline.values import json_text

_CELLS_PER_CHUNK = 1_000_000
_SHORT = "the line has fewer cells than the header; if the rest are meant to be empty, set short_rows to fill"
_CUT_OFF = "the file seems to be cut off in its last value; if it is whole, end its last line"


class Number(str):
    """The text of a cell that holds a real number, and so has a decimal point whatever the workbook's language."""


class Doubtful(str):
    """The text of a worksheet's cell that makes its row unreadable."""

    problem: str


class Grid:
    def __init__(self, lines: Iterator[Line], expected: Mapping[str, Column | None], settings: FileSource) -> None:
        self.layout, self._lines = find_layout(lines, expected, settings.header_line)
        self._names = header_names(self.layout.header, expected)
        # A column without a name is left out unless it has values.
        self._unnamed = {name for name, cell in zip(self._names, self.layout.header, strict=True) if not cell.strip()}
        self._expected, self._fills = expected, settings.short_rows == "fill"
        self._margins = Margins(self.layout)
        # The numbers of the first and the latest line that had so few cells.
        self._short_lines: dict[int, tuple[int, int]] = {}

    def chunks(
        self, place: tuple[str, Unit], size: int, *, padded: bool, ends_open: Callable[[], bool] = lambda: False
    ) -> Iterator[Chunk]:
        """`padded` says that a row may end early, as in a worksheet. In CSV that is a sign of damage.

        Once all lines are read, `ends_open` says whether nothing marks the end of the last cell.
        """
        size = max(1, min(size, _CELLS_PER_CHUNK // len(self._names)))
        lines = self._margins.set_aside(self._with_verdicts(padded))
        above, recent, upcoming = self.layout.lines_above, list[Verdict](), list[Verdict]()
        # The first even if it is empty, as it still tells the columns.
        while True:
            batch = list(chain(upcoming, islice(lines, size - len(upcoming))))
            upcoming = list(islice(lines, 1))
            recent = (recent + batch[-ROWS_COMPARED:])[-ROWS_COMPARED:]
            open_ended = None
            if batch and not upcoming and ends_open():
                batch[-1], open_ended = self._judge_end(recent)
            chunk = self._chunk(batch, place)
            yield replace(chunk, filtered=chunk.filtered + above, open_ended=open_ended)
            if not upcoming:
                return
            above = 0

    def _with_verdicts(self, padded: bool) -> Iterator[Verdict]:
        width, header_cells = len(self._names), self._margins.header_cells
        for number, cells in self._lines:
            if is_blank(cells):
                yield number, None, None
                continue
            if cells[0] in header_cells and self._margins.repeats_header(number, cells):
                yield number, None, None
                continue
            problem = None
            if len(cells) != width:
                if extent(cells) > width:
                    problem = f"the line has more cells than the header\n{json_text(cells[width:])}"
                elif len(cells) < width and not padded:
                    self._short_lines[len(cells)] = self._short_lines.get(len(cells), (number,))[0], number
                    problem = None if self._fills else _SHORT
                cells = cells[:width] + [""] * (width - len(cells))
            if padded and Doubtful in map(type, cells):
                problem = next(cell.problem for cell in cells if isinstance(cell, Doubtful))
            yield number, cells, problem

    def _judge_end(self, recent: list[Verdict]) -> tuple[Verdict, str | None]:
        """The last line, which has no line end, and the column in which it stops."""
        *earlier, (number, cells, problem) = recent
        if cells is None:
            return recent[-1], None
        length = next((n for n, (_, latest) in self._short_lines.items() if latest == number), len(cells))
        name = self._names[length - 1]
        column = self._expected.get(name)
        others = [row[length - 1] for _, row, fault in earlier if row and not fault]
        is_first_so_short = self._short_lines.get(length) == (number, number)
        if is_first_so_short or looks_cut_off(cells[length - 1], others, column.null_markers if column else ()):
            problem = _CUT_OFF if problem in (None, _SHORT) else problem
        return (number, cells, problem), name

    def _chunk(self, batch: list[Verdict], place: tuple[str, Unit]) -> Chunk:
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
        return Chunk(table, numbered_places(*place, numbers), filtered=len(batch) - len(records))
