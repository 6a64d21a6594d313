"""What stands between and below the rows of a table: totals, titles, notes and further headers."""

import re
from collections.abc import Iterator
from itertools import chain

from pipeline.errors import Failure
from pipeline.sources.files.cells import cell_at, extent, filled, is_value, is_words
from pipeline.sources.files.layout import Layout
from pipeline.sources.text import bare

# A line's number, its cells or None if it is no record, and what is wrong with it.
Verdict = tuple[int, list[str] | None, str | None]
_TOTAL = re.compile(
    r"\s*(?:(grand|sub|zwischen|gesamt)[ -]?)?(?:totals?|sum|summe|gesamt)\s*(?:\(.*\))?:?\s*", re.IGNORECASE
)
_MOST_NOTES = 20
_ONE_TABLE = "Give each table a file or a sheet of its own."


def _total(cells: list[str]) -> re.Match[str] | None:
    return _TOTAL.fullmatch(next(filter(str.strip, cells), ""))


class Margins:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._header_rows = [[bare(cell.strip()) for cell in cells[: extent(cells)]] for cells in layout.header_rows]
        self._titles = [cells[: extent(cells)] for cells in layout.titles]
        self._title_starts = {cells[0] for cells in layout.titles}
        names = {cell for cells in layout.header_rows for cell in (cells[0], *filter(None, cells))}
        # How a further header may begin. Files that were joined keep their byte-order marks.
        self.header_cells = {
            spelling
            for name in names
            for spelling in (name, name.lower(), name.upper(), name.title(), f"\ufeff{name}", f'\ufeff"{name}"')
        }
        self._latest_header = 0

    def repeats_header(self, number: int, cells: list[str]) -> bool:
        names = [bare(cell.strip()) for cell in cells[: extent(cells)]]
        # With one column, a value that differs from the name only in case is still a value.
        if names in self._header_rows and (len(names) > 1 or cells in self._layout.header_rows):
            self._latest_header = number
            return True
        shared = max(len(set(names) & set(header) - {""}) for header in self._header_rows)
        if shared > max(1, len(names) / 2):
            raise Failure(f"line {number:,} is a second header, with other columns or in another order", _ONE_TABLE)
        return False

    def set_aside(self, lines: Iterator[Verdict]) -> Iterator[Verdict]:
        """A line that may be a total or a note is held back until what follows it shows whether it is a row."""
        held: list[Verdict] = []
        # Whether a blank line has come since the last row.
        gap = False
        for line in lines:
            number, cells, _ = line
            if cells is None:
                if number == self._latest_header:
                    yield from self._as_margin(held, "a total above a further header", "a title of a further header")
                    held, gap = [], False
                else:
                    gap = not self._layout.is_spaced_out
                yield line
            elif len(held) <= _MOST_NOTES and (
                _total(cells)
                or (cells[0] in self._title_starts and cells[: extent(cells)] in self._titles)
                or ((gap or held) and self._may_be_note(cells))
            ):
                held.append(line)
            elif held and gap and self._ends_in_header(held):
                yield from self._second_table(held, chain([line], lines))
                return
            else:
                if held:
                    yield from self._above_a_row(held, gap)
                    held = []
                gap = False
                yield line
        yield from self._as_margin(held, None, "a note below the table")

    def _may_be_note(self, cells: list[str]) -> bool:
        return len(cells) > 1 and (self._may_be_header(cells) or (filled(cells) == 1 and not any(map(is_value, cells))))

    def _may_be_header(self, cells: list[str]) -> bool:
        in_value_columns = any(is_words(cell_at(cells, column)) for column in self._layout.value_columns)
        return in_value_columns and filled(cells) > 1 and not any(map(is_value, cells))

    def _ends_in_header(self, held: list[Verdict]) -> bool:
        return self._may_be_header(held[-1][1] or [])

    def _second_table(self, held: list[Verdict], rest: Iterator[Verdict]) -> Iterator[Verdict]:
        """A narrower one is an appendix, such as footnotes. Of two that are alike, either could be meant."""
        start, header, _ = held[-1]
        if extent(header or []) >= len(self._layout.header):
            raise Failure(f"line {start:,} looks like the header of a second table", _ONE_TABLE)
        for number, cells, _ in chain(held, rest):
            yield number, cells, "the line belongs to a second table below the first" if cells else None

    def _as_margin(self, held: list[Verdict], total: str | None, note: str) -> Iterator[Verdict]:
        for number, cells, _ in held:
            if cells and _total(cells):
                yield number, cells, f"the line looks like {total}" if total else "the last line looks like a total"
            else:
                yield number, cells, f"the line looks like {note}"

    def _above_a_row(self, held: list[Verdict], gap: bool) -> Iterator[Verdict]:
        for number, cells, problem in held:
            if total := _total(cells or []):
                # A company may be called Total.
                problem = "the line looks like a total" if gap or total[1] else problem
            elif gap and self._layout.value_columns:
                problem = problem or "the line looks like a title between rows"
            yield number, cells, problem
