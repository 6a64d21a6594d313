"""Excel workbooks."""

import os
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import islice
from typing import IO, Any

import openpyxl

from pipeline.errors import Failure
from pipeline.sources.files.headers import LINES_SEARCHED, Line, filled, known_names
from pipeline.sources.files.opening import check_unpacked_size
from pipeline.sources.files.tables import Formula, Number
from pipeline.values import as_text
from pipeline.wording import suggestion


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "f":
        return Formula(value if isinstance(value, str) else "=")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < 10**15:
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # As it is shown: a postcode keeps its zeros.
    return Number(value) if isinstance(value, float) else as_text(value) or ""


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and rows beyond it would be lost.
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield number, [_text(cell) for cell in row]


@contextmanager
def open_sheet(file: IO[bytes], wanted: str | None, expected: Collection[str]) -> Iterator[tuple[str, Iterator[Line]]]:
    """The sheet's name, and its rows."""
    with warnings.catch_warnings(action="ignore"):
        try:
            archive = zipfile.ZipFile(file)
            check_unpacked_size(sum(part.file_size for part in archive.infolist()), file.seek(0, os.SEEK_END))
            # Libraries that cannot calculate leave this mark, and store nothing or 0 as a formula's result.
            calculated = not re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
            book = openpyxl.load_workbook(file, read_only=True, data_only=calculated)
        except (zipfile.BadZipFile, KeyError):
            raise Failure("it is not an xlsx workbook, or is cut off or has a password") from None
        with closing(book):
            name = wanted or _choose(book, expected)
            if name not in book.sheetnames:
                raise Failure(f"it has no sheet {name}", suggestion(name, book.sheetnames))
            yield name, _lines(book[name])


def _choose(book: Any, expected: Collection[str]) -> str:
    """The one with the most expected names or, without a contract, the only one that holds a table."""
    scores: dict[str, int] = {}
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        rows = [cells for _, cells in islice(_lines(sheet), LINES_SEARCHED) if filled(cells)]
        is_table = sum(filled(cells) > 1 for cells in rows) > 1
        if rows:
            scores[sheet.title] = 2 * max(known_names(cells, expected) for cells in rows) + (is_table and not expected)
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise Failure(f"any of its sheets {', '.join(best)} could be meant", "Set sheet for the source.")
    if not best:
        raise Failure("it is empty")
    return best[0]
