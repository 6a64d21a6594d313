"""Excel workbooks."""

import os
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from pipeline.errors import Advice, Failure
from pipeline.sources.files.cells import Line, filled
from pipeline.sources.files.file_text import check_unpacked_size
from pipeline.sources.files.headers import known_names
from pipeline.sources.files.layout import LINES_SEARCHED
from pipeline.sources.files.sheet_xml import SheetXml, Uncalculated
from pipeline.sources.files.tables import Doubtful, Number
from pipeline.values import as_text
from pipeline.wording import suggestion


def _doubtful(text: str, problem: str) -> Doubtful:
    cell = Doubtful(text)
    cell.problem = problem
    return cell


def _duration(length: timedelta) -> str:
    """In hours however many, as a spreadsheet shows it."""
    minutes, seconds = divmod(abs(length) // timedelta(seconds=1), 60)
    fraction = f".{abs(length).microseconds:06}".rstrip("0").rstrip(".")
    return f"{'-' * (length < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"


def _text(value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) is float:
        return str(int(value)) if value.is_integer() and abs(value) < 10**15 else Number(value)
    if isinstance(value, timedelta):
        return _duration(value)
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, Uncalculated):
        return _doubtful(value.formula, "a formula has no result until the workbook is saved by a spreadsheet program")
    return as_text(value) or ""


def _lines(book: CalamineWorkbook, xml: SheetXml, name: str) -> Iterator[Line]:
    corrections = xml.corrections(name)
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    # The library starts at the first row, but only at the first column that has a value.
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    merges: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        merges.setdefault(top, []).append((left, bottom))
    # By column, a merged cell's last row and what it gives the rows below its first.
    reaching: dict[int, tuple[int, Any]] = {}
    rows = sheet.iter_rows(preserve_errors=True)
    last = max([sheet.end[0] if sheet.end else -1, *corrections])
    for index in range(last + 1):
        values: list[Any] = margin + next(rows, [])
        for column, value in corrections.get(index, {}).items():
            values += [""] * (column + 1 - len(values))
            values[column] = value
        cells = list(map(_text, values))
        if reaching := reaching and {column: merge for column, merge in reaching.items() if merge[0] >= index}:
            _fill_merged(cells, reaching)
        for column, bottom in merges.get(index, ()):
            reaching |= {column: (bottom, values[column])} if column < len(values) else {}
        yield index + 1, cells


def _fill_merged(cells: list[str], reaching: dict[int, tuple[int, Any]]) -> None:
    """A label holds for each of its rows. A number may be their sum, which would count twice if it were repeated."""
    for column, (_, value) in reaching.items() if any(cells) else ():
        if column < len(cells):
            text = _text(value)
            is_number = type(value) in (int, float)
            cells[column] = _doubtful(text, "a number is merged over several rows") if is_number else text


@contextmanager
def open_sheet(file: IO[bytes], wanted: str | None, expected: Collection[str]) -> Iterator[tuple[str, Iterator[Line]]]:
    """The sheet's name, and its rows."""
    try:
        archive = zipfile.ZipFile(file)
        check_unpacked_size(sum(part.file_size for part in archive.infolist()), file.seek(0, os.SEEK_END))
        xml = SheetXml(archive)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
            name = wanted or _choose(book, xml, expected)
            if name not in book.sheet_names:
                raise Failure(f"it has no sheet {name}", suggestion(name, book.sheet_names))
            yield name, _lines(book, xml, name)
    except (zipfile.BadZipFile, CalamineError):
        raise Failure("it is not an xlsx workbook, or is cut off or has a password") from None


def _choose(book: CalamineWorkbook, xml: SheetXml, expected: Collection[str]) -> str:
    """The one with the most expected names or, without a contract, the only one that holds a table."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(names) == 1:
        return names[0]
    scores: dict[str, int] = {}
    for name in names:
        rows = [cells for _, cells in islice(_lines(book, xml, name), LINES_SEARCHED) if filled(cells)]
        is_table = sum(filled(cells) > 1 for cells in rows) > 1
        if rows:
            scores[name] = 2 * max(known_names(cells, expected) for cells in rows) + (is_table and not expected)
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise Failure(f"any of its sheets {', '.join(best)} could be meant", Advice.to_set("sheet", "Set {}."))
    if not best:
        raise Failure("it is empty")
    return best[0]
