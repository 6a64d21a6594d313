"""CSV and its relatives: which character parts the cells, and what a quote means."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice

from pipeline import limits
from pipeline.errors import Advice, Failure
from pipeline.sources.files import FileSource, Quoting
from pipeline.sources.files.cells import Line, is_blank, is_value
from pipeline.sources.files.file_text import Opener, lines
from pipeline.sources.files.headers import known_names
from pipeline.sources.files.layout import LINES_SEARCHED

_SEPARATORS = ",;\t|"
_HINT = re.compile(r'"?sep=(.)"?\s*')  # Excel's own way of saying it.
_SET_QUOTING = Advice.to_set(
    "quoting",
    'Set {} to none if quotes are ordinary text, to backslash if one is written as \\",'
    ' or to double if as "". Otherwise correct the file.',
)


class _BadQuote(Failure):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number:,} has {problem}", _SET_QUOTING)
        self.number = number


class Delimited:
    def __init__(self, open_text: Opener, settings: FileSource, expected: Collection[str], usual: str) -> None:
        """`usual` is the separator of a file that shows none."""
        csv.field_size_limit(limits.FIELD_CHARACTERS)
        self._open_text, self._stated_quoting = open_text, settings.quoting
        self.quoting: Quoting = settings.quoting or "double"
        self._last_line = ""
        with open_text() as text:
            first = list(islice((line for line in lines(text) if line.strip()), LINES_SEARCHED))
        hint = _HINT.fullmatch(first[0]) if first else None
        self._has_hint, first = bool(hint), first[bool(hint) :]
        self.separator = settings.separator or (hint and hint[1]) or _find_separator(first, expected, usual)
        # Spaces after the separator are layout only if the header has them too.
        unquoted = (re.sub(r'"[^"]*"', "", line) for line in first[:10])
        widest = max(unquoted, key=lambda line: line.count(self.separator), default="")
        self._spaced = 0 < widest.count(self.separator) == widest.count(f"{self.separator} ")
        self.ends_open = False
        self.has_line_breaks = False

    def lines(self) -> Generator[Line]:
        """Afterwards `quoting` is final, and `ends_open` says that no line end or closing quote ends the file."""
        try:
            yield from self._rows(self.quoting)
        except _BadQuote as fault:
            others: tuple[Quoting, ...] = () if self._stated_quoting else ("backslash", "none")
            if not (quoting := next((other for other in others if self._fits(other, fault.number)), None)):
                raise Failure(fault.message, fault.advice) from None
            self.quoting = quoting
            yield from (line for line in self._rows(quoting) if line[0] >= fault.number)
        is_closed = self.quoting != "none" and self._last_line.endswith('"')
        self.ends_open = not is_closed and not self._last_line.endswith(("\r", "\n"))

    def _text(self) -> Generator[str]:
        line, to_blank = "", self._has_hint
        with self._open_text() as text:
            for line in lines(text):
                if to_blank and line.strip():
                    line, to_blank = "\n", False
                yield line
        self._last_line = line

    def _rows(self, quoting: Quoting) -> Generator[Line]:
        with closing(self._text()) as text:
            reader = csv.reader(
                self._keeping_backslashes(text) if quoting == "backslash" else text,
                delimiter=self.separator,
                skipinitialspace=self._spaced,
                strict=True,
                escapechar="\\" if quoting == "backslash" else None,
                quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
            )
            number, previous = 1, list[str]()
            try:
                for cells in reader:
                    if reader.line_num > number and not self._stated_quoting:
                        self.has_line_breaks = True
                        self._check_line_breaks(number, cells, previous)
                    yield number, cells
                    number, previous = reader.line_num + 1, cells or previous
            except csv.Error as error:
                if "field limit" in str(error):
                    limit = f"the limit of {limits.FIELD_CHARACTERS:,} characters"
                    raise Failure(f"line {number:,} has a field that is longer than {limit}") from None
                if "end of data" in str(error):
                    raise _BadQuote(number, "a quote that is never closed, so the file may be cut off") from None
                raise _BadQuote(number, "a quote that neither ends its field nor is doubled") from None

    def _keeping_backslashes(self, text: Iterable[str]) -> Iterator[str]:
        """The library drops every backslash, also one that escapes nothing, as in C:\\data."""
        escapes = re.compile(rf'(\\[\\"{re.escape(self.separator)}])|\\')
        return (escapes.sub(lambda found: found[1] or "\\\\", line) for line in text)

    def _check_line_breaks(self, number: int, cells: list[str], previous: list[str]) -> None:
        """Two stray quotes make one cell of all the rows between them."""
        if len(previous) < 2 or "".join(cells).count(self.separator) + len(cells) < 2 * len(previous) - 1:
            return
        bare_cells = (cell if "\n" in cell or "\r" in cell else cell.replace(self.separator, " ") for cell in cells)
        rows = [line.split(self.separator) for line in re.split(r"[\r\n]+", self.separator.join(bare_cells))]
        fit = [len(row) == len(previous) for row in rows]
        if not (fit[0] and fit[-1]) or sum(fit) * 2 <= len(fit):
            return
        # As rows, its first and last line would have their numbers and dates in the same columns.
        ends = [(is_value(one), is_value(other)) for one, other in zip(rows[0], rows[-1], strict=True) if one and other]
        if (True, True) in ends or all(one == other for one, other in ends):
            raise Failure(
                f"the quote in line {number:,} makes one cell of what could also be {len(rows):,} rows", _SET_QUOTING
            )

    def _fits(self, quoting: Quoting, start: int) -> bool:
        """Whether the whole file reads well like this, and the same as before above the line `start`."""
        lengths, last = set[int](), list[str]()
        with suppress(_BadQuote), closing(self._rows("double")) as before, closing(self._rows(quoting)) as rows:
            for number, cells in rows:
                if number < start and next(before, None) != (number, cells):
                    return False
                quoted = [cell.strip() for cell in cells if '"' in cell]
                # A cell within quotes shows that they are more than text.
                if quoting == "none" and any(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in quoted):
                    return False
                if not is_blank(cells):
                    # Other lines of one cell are titles and notes.
                    lengths |= {len(cells)} if quoted or len(cells) > 1 else set()
                    last = quoted
            is_cut_off = quoting == "none" and any(cell.startswith('"') and cell.count('"') % 2 for cell in last)
            return not is_cut_off and len(lengths) == 1
        return False


def _find_separator(first: list[str], expected: Collection[str], usual: str) -> str:
    """The one that brings out the expected names, or else the one that parts the most lines alike."""
    readings = {separator: _split(first, separator) for separator in dict.fromkeys(usual + _SEPARATORS)}
    names = {
        separator: max((known_names(cells, expected) for cells in rows), default=0) if expected else 0
        for separator, rows in readings.items()
    }
    if max(names.values()):
        return max(names, key=names.__getitem__)
    scores = {separator: _evenness(rows) for separator, rows in readings.items()}
    best = [separator for separator, score in scores.items() if score == max(scores.values()) and score[0]]
    if len(best) > 1:
        either = " or ".join("a tab" if separator == "\t" else f'"{separator}"' for separator in best)
        raise Failure(f"its cells could be parted by {either}", Advice.to_set("separator", "Set {}."))
    return best[0] if best else usual


def _split(first: list[str], separator: str) -> list[list[str]]:
    """Leniently, as the lines may end inside a cell and the meaning of quotes is still open."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(first, delimiter=separator, skipinitialspace=separator != " "))
    return rows


def _evenness(rows: list[list[str]]) -> tuple[int, int]:
    lengths = Counter(len(cells) for cells in rows if len(cells) > 1)
    start = next((n for n, cells in enumerate(rows) if len(cells) > 1), len(rows))
    # One line that it parts, or a minority, is no more than text that has this character.
    if not lengths or (start and (lengths.total() < 2 or lengths.total() * 2 <= len(rows) - start)):
        return 0, 0
    length, alike = lengths.most_common(1)[0]
    return lengths.total() + alike, length
