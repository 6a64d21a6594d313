"""The few cells of a worksheet whose meaning lies in a format or a formula, which the library does not tell."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc

from pipeline import limits
from pipeline.errors import Failure

_BLOCK = 1 << 22
_BUILT_IN = dict.fromkeys((14, 15, 16, 17, 22), "yyyy") | dict.fromkeys((18, 19, 20, 21, 45, 47), "h:mm")
# More days than this in a cell that shows only a time are a date, and no duration.
_MOST_DAYS = 1000
_UNCALCULATED = "a formula has no result until the workbook is saved by a spreadsheet program"
_FORMULA = r"<(?:\w+:)?f[ >]"
_NO_RESULT = r"f>(?:<v ?/>|<v></v>)?</c>"
_LONG_NUMBER = r"v>-?[0-9]{16,}<"
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})[0-9]+"[^<>]*(?<!/)>')
_REFERENCE = re.compile("([A-Z]+)([0-9]+)")


@dataclass(frozen=True)
class Doubtful:
    """A cell that makes its row unreadable."""

    value: Any
    problem: str


class Survey(NamedTuple):
    # The right values of such cells, by row and column from 0.
    corrections: dict[int, dict[int, Any]]
    # To find them, the library reads the whole sheet a second time.
    has_merges: bool


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _kind(code: str) -> str:
    """Of a number format: its zeros if it pads with them, or else `clock`, `date` or nothing."""
    if re.fullmatch("00+", code):
        return code
    letters = re.sub(r'"[^"]*"|\\.|\[(?![hms]+\])[^]]*\]', "", code.lower())
    return "date" if re.search("[dy]", letters) else "clock" if re.search("h|ss", letters) else ""


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """They overlap, so that no cell's tags are only ever seen cut in two."""
    tail = b""
    while block := file.read(_BLOCK):
        yield tail + block
        tail = block[-500:]


class SheetXml:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        book, links = self._part("xl/workbook.xml"), self._part("xl/_rels/workbook.xml.rels")
        targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
        self._paths = {
            sheet.get("name"): posixpath.normpath(targets.get(link, "")).lstrip("/")
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for attribute, link in sheet.items()
            if attribute.endswith("}id")
        }
        flags = {name for element in book for name, value in element.items() if value in ("1", "true")}
        # Libraries that cannot calculate leave this mark, and store nothing or 0 as a formula's result.
        self._calculated = "fullCalcOnLoad" not in flags
        self._epoch = datetime.fromisoformat("1904-01-01" if "date1904" in flags else "1899-12-30")
        styles = self._part("xl/styles.xml")
        codes = {str(number): code for number, code in _BUILT_IN.items()} | {
            form.get("numFmtId", ""): form.get("formatCode", "") for form in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        self._kinds = {
            str(style): kind
            for style, form in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if (kind := _kind(codes.get(form.get("numFmtId", ""), "")))
        }

    def _part(self, path: str) -> ElementTree.Element:
        exists = path in self._archive.namelist()
        return ElementTree.fromstring(self._archive.read(path)) if exists else ElementTree.Element("none")

    def _open(self, sheet: str) -> IO[bytes]:
        if self._paths.get(sheet) not in self._archive.namelist():
            raise zipfile.BadZipFile
        return self._archive.open(self._paths[sheet])

    def survey(self, sheet: str) -> Survey:
        """It refuses a sheet that is too large to load."""
        signs = "|".join([_LONG_NUMBER, _NO_RESULT if self._calculated else _FORMULA, *self._signs_of_formats()])
        has_any, has_merges, rows, columns = False, False, 0, 26
        with self._open(sheet) as file:
            for block in _blocks(file):
                has_any = has_any or pc.match_substring_regex(pa.scalar(block), signs).as_py()
                has_merges = has_merges or b"mergeCell" in block
                far = set(_FAR_COLUMN.findall(block))
                columns = max([columns, *(_column_number(letters.decode()) for letters in far)])
                last_cell = block.rfind(b' r="', 0, max(block.rfind(b"v>"), block.rfind(b"is>"), 0))
                if last_cell >= 0 and (last := _REFERENCE.search(block[last_cell : last_cell + 20].decode("latin-1"))):
                    rows = max(rows, int(last[2]))
        if rows * columns > limits.SHEET_CELLS:
            raise Failure(
                f"its sheet {sheet} spans more than the limit of {limits.SHEET_CELLS:,} cells", "Save it as CSV."
            )
        found: dict[int, dict[int, Any]] = {}
        for row, column, cell in self._cells(sheet) if has_any else ():
            if (value := self._corrected(cell)) is not None:
                found.setdefault(row, {})[column] = value
        return Survey(found, has_merges)

    def _signs_of_formats(self) -> Iterator[str]:
        values = {"date": "-", "clock": r"-|[1-9][0-9.]*<"}
        for kind in set(self._kinds.values()):
            styles = "|".join(style for style, own in self._kinds.items() if own == kind)
            start = values.get(kind, "")
            yield rf' s="(?:{styles})"[^<>]*>\s*(?:<f[^<]*(?:</f>)?)?<(?:\w+:)?v>(?:{start})'

    def _cells(self, sheet: str) -> Iterator[tuple[int, int, ElementTree.Element]]:
        row = 0
        with self._open(sheet) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.endswith("}row"):
                    row, column = int(element.get("r", row + 1)), 0
                    for cell in element:
                        reference = _REFERENCE.fullmatch(cell.get("r", ""))
                        column = _column_number(reference[1]) if reference else column + 1
                        yield row - 1, column - 1, cell
                    element.clear()

    def _corrected(self, cell: ElementTree.Element) -> Any:
        space = cell.tag.removesuffix("c")
        formula, text = cell.findtext(f"{space}f"), cell.findtext(f"{space}v", "")
        if formula is not None and not (self._calculated and (text or cell.get("t") == "str")):
            return Doubtful(f"={formula}", _UNCALCULATED)
        if cell.get("t", "n") != "n" or not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
            return None
        kind, days = self._kinds.get(cell.get("s", ""), ""), float(text)
        if kind == "clock" and not 0 <= days < 1 and abs(days) < _MOST_DAYS:
            return timedelta(milliseconds=round(days * 86_400_000))
        if kind == "date" and (datetime.fromisoformat("0001-01-01") - self._epoch).days <= days < 0:
            moment = self._epoch + timedelta(milliseconds=round(days * 86_400_000))
            return moment.date() if days.is_integer() else moment
        if kind.startswith("0") and days.is_integer() and abs(days) < 10**15:
            return str(int(days)).zfill(len(kind))  # As it is shown: a postcode keeps its zeros.
        # A float would lose its last digits.
        return int(text) if re.fullmatch("-?[0-9]{16,300}", text) else None
