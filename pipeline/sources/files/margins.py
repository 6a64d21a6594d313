"""What stands between and below the rows of a table: totals, titles, notes and further headers."""

import re

from pipeline.errors import Failure
from pipeline.sources.files.cells import Line, cell_at, extent, filled, is_value, is_words
from pipeline.sources.files.layout import Layout
from pipeline.sources.text import bare

_TOTAL = re.compile(
    r"\s*(?:(grand|sub|zwischen|gesamt)[ -]?)?(?:totals?|sum|summe|gesamt)\s*(?:\(.*\))?:?\s*", re.IGNORECASE
)
# For a whole column of trimmed cells at once. It lets through more than `_TOTAL`.
MAY_BE_TOTAL = r"^((grand|sub|zwischen|gesamt)[ -]?)?(totals?|sum|summe|gesamt)\W*(\(.*)?$"
_MOST_NOTES = 20
_SECOND_TABLE = "the line belongs to a second table below the first"
_ONE_TABLE = "Give each table a file or a sheet of its own."


def _total(cells: list[str]) -> re.Match[str] | None:
    return _TOTAL.fullmatch(next(filter(str.strip, cells), ""))


class Margins:
    """A line that may be a total or a note is held back until what follows it shows whether it is a row."""

    def __init__(self, layout: Layout, problems: dict[int, str]) -> None:
        """It adds to `problems`, which says by number what is wrong with a line."""
        self._layout, self._problems = layout, problems
        self._header_rows = [[bare(cell.strip()) for cell in cells[: extent(cells)]] for cells in layout.header_rows]
        self._titles = [cells[: extent(cells)] for cells in layout.titles]
        names = {cell for cells in layout.header_rows for cell in (cells[0], *filter(None, cells))}
        # How a further header may begin. Files that were joined keep their byte-order marks.
        self._header_starts = {
            spelling
            for name in names
            for spelling in (name, name.lower(), name.upper(), name.title(), f"\ufeff{name}", f'\ufeff"{name}"')
        }
        # The first cells of all lines that repeat the header or a title.
        self.starts = [*self._header_starts, *(cells[0] for cells in layout.titles)]
        self._held: list[Line] = []
        # Whether a blank line has come since the last row.
        self._gap = False
        self._is_in_second_table = False

    @property
    def is_in_doubt(self) -> bool:
        """Then it must see the next line, whatever that looks like."""
        return bool(self._held) or self._is_in_second_table

    def holds_above(self, number: int) -> bool:
        return bool(self._held) and self._held[0][0] < number

    def take(self, number: int, cells: list[str], as_written: list[str], follows_blank: bool) -> bool:
        """Of a line that is not blank. Returns whether it is a record, though maybe one with a problem."""
        self._gap |= follows_blank
        if cells[0] in self._header_starts and self._repeats_header(number, as_written):
            self._as_margin("a total above a further header", "a title of a further header")
            return False
        if self._is_in_second_table:
            self._problems[number] = _SECOND_TABLE
        elif len(self._held) <= _MOST_NOTES and (
            _total(cells)
            or cells[: extent(cells)] in self._titles
            or ((self._gap or self._held) and self._may_be_note(cells))
        ):
            self._held.append((number, cells))
        elif self._held and self._gap and self._may_be_header(self._held[-1][1]):
            self._begin_second_table(number)
        else:
            self._above_a_row()
        return True

    def finish(self) -> None:
        self._as_margin(None, "a note below the table")

    def _repeats_header(self, number: int, cells: list[str]) -> bool:
        names = [bare(cell.strip()) for cell in cells[: extent(cells)]]
        # With one column, a value that differs from the name only in case is still a value.
        if names in self._header_rows and (len(names) > 1 or cells in self._layout.header_rows):
            return True
        shared = max(len(set(names) & set(header) - {""}) for header in self._header_rows)
        if shared > max(1, len(names) / 2):
            raise Failure(f"line {number:,} is a second header, with other columns or in another order", _ONE_TABLE)
        return False

    def _may_be_note(self, cells: list[str]) -> bool:
        return len(cells) > 1 and (self._may_be_header(cells) or (filled(cells) == 1 and not any(map(is_value, cells))))

    def _may_be_header(self, cells: list[str]) -> bool:
        in_value_columns = any(is_words(cell_at(cells, column)) for column in self._layout.value_columns)
        return in_value_columns and filled(cells) > 1 and not any(map(is_value, cells))

    def _release(self) -> list[Line]:
        held, self._held, self._gap = self._held, [], False
        return held

    def _begin_second_table(self, first_row: int) -> None:
        """A narrower one is an appendix, such as footnotes. Of two that are alike, either could be meant."""
        start, header = self._held[-1]
        if extent(header) >= len(self._layout.header):
            raise Failure(f"line {start:,} looks like the header of a second table", _ONE_TABLE)
        self._is_in_second_table = True
        self._problems.update(dict.fromkeys([*(number for number, _ in self._release()), first_row], _SECOND_TABLE))

    def _as_margin(self, total: str | None, note: str) -> None:
        as_total = f"the line looks like {total}" if total else "the last line looks like a total"
        for number, cells in self._release():
            self._problems[number] = as_total if _total(cells) else f"the line looks like {note}"

    def _above_a_row(self) -> None:
        gap = self._gap
        for number, cells in self._release():
            total = _total(cells)
            if total and (gap or total[1]):  # A company may be called Total.
                self._problems[number] = "the line looks like a total"
            elif not total and gap and self._layout.value_columns:
                self._problems.setdefault(number, "the line looks like a title between rows")
