"""Lines of cells, from CSV or a worksheet, to chunks of records. Only a line that stands out is looked at by itself."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.definition.schema import Column
from pipeline.sources.files import FileSource
from pipeline.sources.files.blocks import Block, first_filled, mask
from pipeline.sources.files.cells import Line, extent
from pipeline.sources.files.cut_off import ROWS_COMPARED, looks_cut_off
from pipeline.sources.files.headers import header_names
from pipeline.sources.files.layout import find_layout
from pipeline.sources.files.margins import MAY_BE_TOTAL, Margins
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.sources.real_numbers import may_feed_number, with_real_numbers
from pipeline.sources.record_places import Unit, numbered_places
from pipeline.values import json_text

CELLS_PER_CHUNK = 1_000_000
_SHORT = "the line has fewer cells than the header; if the rest are meant to be empty, set short_rows to fill"
_CUT_OFF = "the file seems to be cut off in its last value; if it is whole, end its last line"


class _Lines(NamedTuple):
    """Those of one chunk, as wide as the header."""

    block: Block
    is_record: NDArray[np.bool_]
    # How many cells the last one had.
    last_length: int = 0


class Grid:
    def __init__(self, blocks: Iterator[Block], expected: Mapping[str, Column | None], settings: FileSource) -> None:
        searched: list[Block] = []

        def first_lines() -> Iterator[Line]:
            for block in blocks:
                searched.append(block)
                yield from block.lines()

        self.layout = find_layout(first_lines(), expected, settings.header_line)
        self._blocks = chain(searched, blocks)
        self._names = header_names(self.layout.header, expected)
        # A column without a name is left out unless it has values.
        self._unnamed = {name for name, cell in zip(self._names, self.layout.header, strict=True) if not cell.strip()}
        self._expected, self._fills = expected, settings.short_rows == "fill"
        # By number, for the lines that are not yet in a chunk.
        self._problems: dict[int, str] = {}
        self._margins = Margins(self.layout, self._problems)
        self._follows_blank = False
        # How many lines had so few cells.
        self._short_lines = Counter[int]()
        # The latest sound rows.
        self._recent = pa.table([pa.nulls(0, pa.string())] * len(self._names), self._names)

    def chunks(
        self, file: str, unit: Unit, size: int, ends_open: Callable[[], bool] = lambda: False
    ) -> Iterator[Chunk]:
        """Once all lines are read, `ends_open` says whether nothing marks the end of the last cell."""
        size = max(1, min(size, CELLS_PER_CHUNK // len(self._names)))
        above = self.layout.lines_above
        for lines, is_last in self._settled(size):
            open_ended = self._judge_end(lines) if is_last and ends_open() else None
            chunk = self._chunk(lines, file, unit)
            yield replace(chunk, filtered=chunk.filtered + above, open_ended=open_ended)
            above = 0

    def _settled(self, size: int) -> Iterator[tuple[_Lines, bool]]:
        """Each chunk's lines once nothing below can change their problems, and whether they are the last."""
        waiting = deque[_Lines]()
        for block in self._blocks:
            for part in block.parts(self.layout.header_end, size):
                waiting.append(self._judge(part))
                while len(waiting) > 1 and not self._margins.holds_above(waiting[1].block.numbers[0]):
                    yield waiting.popleft(), False
        self._margins.finish()
        # Even a chunk without lines tells the columns.
        *others, last = waiting or [_Lines(Block().fitted(len(self._names))[0], np.empty(0, np.bool_))]
        yield from ((lines, False) for lines in others)
        yield last, True

    def _judge(self, part: Block) -> _Lines:
        width = len(self._names)
        block, altered = part.fitted(width)
        first_cells = first_filled(block.columns, len(block.numbers))
        is_record, lengths = mask(first_cells.is_valid()), np.full(len(block.numbers), len(part.columns))
        self._problems.update(part.problems)
        for offset, cells in altered.items():
            lengths[offset] = len(cells)
            if len(cells) > width and extent(cells) > width:
                problem = f"the line has more cells than the header\n{json_text(cells[width:])}"
                is_record[offset], self._problems[int(block.numbers[offset])] = True, problem
        short = is_record & (lengths < width)
        if not self._fills:
            self._problems.update(dict.fromkeys(block.numbers[short].tolist(), _SHORT))

        follows_blank = np.append(self._follows_blank, ~is_record[:-1]) & (not self.layout.is_spaced_out)
        self._follows_blank = not is_record[-1]
        stands_out = follows_blank | mask(pc.match_substring_regex(first_cells, MAY_BE_TOTAL, ignore_case=True))
        stands_out |= mask(pc.is_in(pc.fill_null(block.columns[0], ""), pa.array(self._margins.starts, pa.string())))
        for offset in self._to_look_at(np.flatnonzero(is_record), np.flatnonzero(stands_out & is_record)):
            cells = [values[offset].as_py() or "" for values in block.columns]
            as_written = altered.get(offset) or (cells + [""] * lengths[offset])[: lengths[offset]]
            is_record[offset] = self._margins.take(int(block.numbers[offset]), cells, as_written, follows_blank[offset])
        self._short_lines.update(lengths[short & is_record].tolist())
        return _Lines(block, is_record, int(lengths[-1]))

    def _to_look_at(self, records: NDArray[np.int64], standing_out: NDArray[np.int64]) -> Iterator[int]:
        """The offsets of those that stand out, and after each as many more as it takes to tell what it is."""
        offset = 0
        while True:
            offsets = records if self._margins.is_in_doubt else standing_out
            if (at := bisect_left(offsets, offset)) == len(offsets):
                return
            yield int(offsets[at])
            offset = offsets[at] + 1

    def _judge_end(self, lines: _Lines) -> str | None:
        """Of the last line, which has no line end. Returns the column in which it stops."""
        block, is_record, length = lines
        if not is_record[-1:].any():
            return None
        number, name = int(block.numbers[-1]), self._names[:length][-1]
        cells, column = block.columns[:length][-1], self._expected.get(name)
        sound = cells[:-1].filter((is_record & ~np.isin(block.numbers, list(self._problems)))[:-1])
        above = [cell or "" for cell in self._recent[name].to_pylist() + sound[-ROWS_COMPARED:].to_pylist()]
        is_cut_off = self._short_lines[length] == 1 or looks_cut_off(
            cells[-1].as_py() or "", above[-ROWS_COMPARED:], column.null_markers if column else ()
        )
        if is_cut_off and self._problems.get(number, _SHORT) == _SHORT:
            self._problems[number] = _CUT_OFF
        return name

    def _chunk(self, lines: _Lines, file: str, unit: Unit) -> Chunk:
        block, is_record, _ = lines
        numbers, table = block.numbers[is_record], pa.table(block.columns, self._names)
        sound = table = table if is_record.all() else table.filter(is_record)
        if own := [number for number in self._problems if number in range(block.numbers[0], block.numbers[-1] + 1)]:
            problems = {number: self._problems.pop(number) for number in own}
            reasons = pa.array(map(problems.get, numbers.tolist()), pa.string())
            sound = table.filter(reasons.is_null())
            table = table.append_column(UNREADABLE, reasons) if len(sound) < len(table) else table
        self._recent = pa.concat_tables([self._recent, sound])[-ROWS_COMPARED:]
        unused = [name for name in self._unnamed if name not in self._expected and table[name].null_count == len(table)]
        real = {
            name: block.real[column][is_record]
            for column, name in enumerate(self._names)
            if column in block.real and may_feed_number(self._expected, name)
        }
        records = with_real_numbers(table.drop_columns(unused), real)
        return Chunk(records, numbered_places(file, unit, numbers), filtered=len(is_record) - len(numbers))
