"""Excel workbooks."""

import os
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, compress, islice, zip_longest
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from pipeline.errors import Advice, Failure
from pipeline.sources.files.blocks import Block, without_empty
from pipeline.sources.files.cells import filled
from pipeline.sources.files.file_text import check_unpacked_size
from pipeline.sources.files.headers import known_names
from pipeline.sources.files.layout import LINES_SEARCHED
from pipeline.sources.files.sheet_xml import Doubtful, SheetXml
from pipeline.sources.files.tables import CELLS_PER_CHUNK
from pipeline.sources.python_values import Converter, Values
from pipeline.sources.text import text_array
from pipeline.wording import suggestion


def _duration(length: timedelta) -> str:
    """In hours however many, as a spreadsheet shows it."""
    minutes, seconds = divmod(abs(length) // timedelta(seconds=1), 60)
    fraction = f".{abs(length).microseconds:06}".rstrip("0").rstrip(".")
    sign = "-" if length < timedelta() else ""
    return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"


def _is_whole(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray((numbers == np.floor(numbers)) & (np.abs(numbers) < 10**15))


def _floats(values: Sequence[float]) -> pa.Array:
    numbers = np.array(values, np.float64)
    whole = _is_whole(numbers)
    texts = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
    return pc.replace_with_mask(texts, pa.array(~whole), Values(numbers[~whole].tolist()).text())


def _held_values(cells: Sequence[CellError | Doubtful]) -> pa.Array:
    return Values([cell.value for cell in cells]).text(_CONVERTERS)


_CONVERTERS: dict[type, Converter] = {
    float: _floats,
    timedelta: lambda lengths: text_array(list(map(_duration, lengths))),
    CellError: _held_values,
    Doubtful: _held_values,
}


def _block(start: int, columns: list[list[Any]]) -> Block:
    block = Block(np.arange(len(columns[0])) + start + 1)
    for column, cells in enumerate(map(Values, columns)):
        block.columns.append(without_empty(cells.text(_CONVERTERS)))
        if (real := cells.are([float])).any():
            real[real] = ~_is_whole(np.fromiter(compress(cells.values, real.tobytes()), np.float64))
            block.real[column] = real
        for row in np.flatnonzero(cells.are([Doubtful])).tolist():
            block.problems.setdefault(start + row + 1, cells.values[row].problem)
    return block


def _blocks(book: CalamineWorkbook, xml: SheetXml, name: str) -> Iterator[Block]:
    corrections, has_merges = xml.survey(name)
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    # The library starts at the first row, but only at the first column that has a value.
    margin = sheet.start[1] if sheet.start else 0
    corners = [sheet.end or (-1, 0), *((row, max(cells)) for row, cells in corrections.items())]
    height, width = (max(extents) + 1 for extents in zip(*corners, strict=True))
    ranges = sheet.merged_cell_ranges if has_merges else []
    merges = [_Merge(left, top, bottom) for (top, left), (bottom, _) in ranges if left < width]
    rows: Iterator[Any] = sheet.iter_rows(preserve_errors=True)
    size = max(LINES_SEARCHED, CELLS_PER_CHUNK // width)
    for start in range(0, height, size):
        own = range(start, min(start + size, height))
        columns = [[""] * len(own) for _ in range(width)]
        for column, cells in zip(columns[margin:], zip_longest(*islice(rows, size), fillvalue=""), strict=False):
            column[: len(cells)] = cells
        for row in filter(own.__contains__, corrections):
            for column_number, value in corrections[row].items():
                columns[column_number][row - start] = value
        for merge in merges:
            merge.fill(columns, own)
        yield _block(start, columns)


@dataclass
class _Merge:
    column: int
    top: int
    bottom: int
    value: Any = ""

    def fill(self, columns: list[list[Any]], rows: range) -> None:
        """A label holds for each of its rows. A number may be their sum, which would count twice if repeated."""
        if self.top in rows:
            value = columns[self.column][self.top - rows.start]
            is_number = type(value) in (int, float)
            self.value = Doubtful(value, "a number is merged over several rows") if is_number else value
        for row in range(max(self.top + 1, rows.start), min(self.bottom + 1, rows.stop)):
            if any(cells[row - rows.start] != "" for cells in columns):
                columns[self.column][row - rows.start] = self.value


@contextmanager
def open_sheet(file: IO[bytes], wanted: str | None, expected: Collection[str]) -> Iterator[tuple[str, Iterator[Block]]]:
    """The sheet's name, and its rows."""
    try:
        archive = zipfile.ZipFile(file)
        check_unpacked_size(sum(part.file_size for part in archive.infolist()), file.seek(0, os.SEEK_END))
        xml = SheetXml(archive)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
            if wanted and wanted not in book.sheet_names:
                raise Failure(f"it has no sheet {wanted}", suggestion(wanted, book.sheet_names))
            yield (wanted, _blocks(book, xml, wanted)) if wanted else _choose(book, xml, expected)
    except (zipfile.BadZipFile, CalamineError):
        raise Failure("it is not an xlsx workbook, or is cut off or has a password") from None


def _choose(book: CalamineWorkbook, xml: SheetXml, expected: Collection[str]) -> tuple[str, Iterator[Block]]:
    """The one with the most expected names or, without a contract, the only one that holds a table."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(names) == 1:
        return names[0], _blocks(book, xml, names[0])
    scores: dict[str, int] = {}
    for name in names:
        blocks = _blocks(book, xml, name)
        first = next(blocks, Block())
        rows = [cells for _, cells in islice(first.lines(), LINES_SEARCHED) if filled(cells)]
        is_table = sum(filled(cells) > 1 for cells in rows) > 1
        if rows:
            scores[name] = 2 * max(known_names(cells, expected) for cells in rows) + (is_table and not expected)
            if scores[name] == max(scores.values()):
                chosen = chain([first], blocks)  # So that it is not loaded again.
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise Failure(f"any of its sheets {', '.join(best)} could be meant", Advice.to_set("sheet", "Set {}."))
    if not best:
        raise Failure("it is empty")
    return best[0], chosen
