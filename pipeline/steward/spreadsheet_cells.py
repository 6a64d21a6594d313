"""Tells what a person has typed into a cell from what a spreadsheet has made of it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, DecimalException

from pipeline.errors import Invalid
from pipeline.rows.spelling import SHORT_YEAR, Readings, read_number, read_time
from pipeline.values import NUMBERS, TIMES, ColumnType

# A spreadsheet saves a long number as it shows it, which is with at least this many digits or with an exponent.
_DIGITS_SHOWN = 9
_ROUNDED = re.compile(r"-?[0-9]([.,][0-9]+)?E\+[0-9]+")
_BEFORE_SHORT_YEAR = re.compile(r"(?<=[-/.])(?=[0-9]{2}(\s|$))")
_TRUTH_WORDS = {"true": ("true", "wahr", "vrai"), "false": ("false", "falsch", "faux")}


def is_respelt(before: str, cell: str) -> bool:
    """Whether opening and saving alone could have made this cell of that text."""
    plain = " ".join(before.split())
    if " ".join(cell.split()) in (plain, plain.encode("cp1252", "replace").decode("cp1252")):
        return True
    if plain.lower() in _TRUTH_WORDS:
        return cell.lower() in _TRUTH_WORDS[plain.lower()]
    return _is_same_number(plain, cell) or _is_same_time(plain, cell)


def _is_same_number(before: str, cell: str) -> bool:
    with suppress(DecimalException):  # It is no number, or a code that only looks like a huge one.
        for number in map(Decimal, filter(None, read_number(cell))):
            _, digits, exponent = number.as_tuple()
            is_cut = len(digits) >= _DIGITS_SHOWN or "E" in cell
            error = abs(Decimal(before) - number)
            if not error or (is_cut and error <= Decimal(5).scaleb(int(exponent) - 1)):
                return True
    return False


def _is_same_time(before: str, cell: str) -> bool:
    """It may have lost its century and its seconds."""
    try:
        time = datetime.fromisoformat(before)
    except ValueError:
        return False
    if SHORT_YEAR.fullmatch(cell):
        cell = _BEFORE_SHORT_YEAR.sub(str(time.year // 100), cell, count=1)
    kept = (time, time.replace(microsecond=0), time.replace(second=0, microsecond=0))
    return any(datetime.fromisoformat(reading) in kept for reading in read_time(cell) if reading)


def _readings(cell: str, kind: ColumnType) -> Readings:
    if kind in TIMES:
        return read_time(cell)
    return read_number(cell) if kind in NUMBERS else Readings(None, None)


class Conventions:
    """A file's decimal mark and day order, as far as the cells that a spreadsheet has written agree on them."""

    def __init__(self, cells: Iterable[tuple[str, ColumnType]], separator: str) -> None:
        # For each cell with only one reading, whether that is the `other` of its `Readings`.
        self._of_times: set[bool] = set()
        self._of_numbers: set[bool] = set()
        for cell, kind in set(cells):
            read = _readings(cell, kind)
            if any(read) and not all(read):
                self._sides(kind).add(bool(read.other))
        # Where the decimal mark is a comma, spreadsheets separate cells with semicolons.
        if not self._of_numbers and separator != ";":
            self._of_numbers.add(False)

    def _sides(self, kind: ColumnType) -> set[bool]:
        return self._of_times if kind in TIMES else self._of_numbers

    def value(self, cell: str, name: str, kind: ColumnType) -> str:
        """In the contract's spelling."""
        if kind != "float" and _ROUNDED.fullmatch(cell):
            raise Invalid(f"{name} has been rounded by the spreadsheet.", "Format the cell as text, and type it again.")
        read, sides = _readings(cell, kind), self._sides(kind)
        if not read.is_ambiguous:
            return read.on(None) or cell
        if len(sides) != 1:
            advice = (
                "Write it year first, as in 2025-03-31."
                if kind in TIMES
                else "Write it without thousands, and add a 0 to three decimals."
            )
            raise Invalid(f"{name} can be read in two ways, and no other cell tells which is meant.", advice)
        return read.on(True in sides) or cell
