"""CSV and its relatives: text to blocks of cells, and what a quote means.

Pyarrow reads a block of lines. It forgives misplaced quotes, so it gets only those whose quotes are in order. The
standard library reads what is left, a line at a time, and names any fault.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from pipeline import limits
from pipeline.errors import Advice, Failure
from pipeline.overlap import read_ahead
from pipeline.sources.files import FileSource, Quoting
from pipeline.sources.files.blocks import Block, mask, without_empty
from pipeline.sources.files.cells import Line, is_blank, is_value
from pipeline.sources.files.file_text import Opener, lines, whole_lines
from pipeline.sources.files.layout import LINES_SEARCHED
from pipeline.sources.files.separator import find_separator, split_leniently
from pipeline.sources.text_bytes import line_ends, pieces

_BLOCK = 1 << 22
_MOST_SLOW_LINES = 50_000
_UNCLOSED = "a quote that is never closed, so the file may be cut off"
_HINT = re.compile(r'"?sep=(.)"?\s*')  # Excel's own way of saying it.
# A cell in quotes, or the beginning of one whose quote is still open where the cell ends.
_MAY_BE_QUOTED = re.compile(r'".*"|"(?:""|\\"|[^"])*+')
_SET_QUOTING = Advice.to_set(
    "quoting",
    'Set {} to none if quotes are ordinary text, to backslash if one is written as \\",'
    ' or to double if as "". Otherwise correct the file.',
)


class _BadQuote(Failure):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number:,} has {problem}", _SET_QUOTING)
        self.number, self.problem = number, problem


class _Step(NamedTuple):
    # Finding where the records end does not wait for their cells.
    parse: Callable[[], Block]
    next_number: int
    # The text that it left.
    rest: str


class Delimited:
    def __init__(self, open_text: Opener, settings: FileSource, expected: Collection[str], usual: str) -> None:
        """`usual` is the separator of a file that shows none."""
        csv.field_size_limit(limits.FIELD_CHARACTERS)
        self._open_text, self._stated_quoting = open_text, settings.quoting
        self.quoting: Quoting = settings.quoting or "double"
        with open_text() as text:
            first = list(islice((line for line in lines(text) if line.strip()), LINES_SEARCHED))
        hint = _HINT.fullmatch(first[0]) if first else None
        self._has_hint = bool(hint)
        first = first[1:] if hint else first
        self.separator = settings.separator or (hint and hint[1]) or find_separator(first, expected, usual)
        # Spaces after the separator are layout only if the header has them too.
        unquoted = (re.sub(r'"[^"]*"', "", line) for line in first[:10])
        widest = max(unquoted, key=lambda line: line.count(self.separator), default="")
        self._spaced = 0 < widest.count(self.separator) == widest.count(f"{self.separator} ")
        lengths = Counter(map(len, split_leniently(first, self.separator)))
        self._width = lengths.most_common(1)[0][0] if lengths else 1
        self.ends_open = False
        self.has_line_breaks = False

    def blocks(self) -> Generator[Block]:
        """Afterwards `quoting` is final, and `ends_open` says that no line end or closing quote ends the file."""
        with closing(self._steps()) as steps, closing(read_ahead(steps)) as parsers:
            yield from (parse() for parse in parsers)

    def _steps(self) -> Generator[Callable[[], Block]]:
        number, text, end = 1, "", ""
        with closing(self._texts()) as texts:
            for more in chain(texts, [""]):
                text, end = text + more, more[-1:] or end
                while text and (step := self._step(text, number, is_last=not more)).next_number > number:
                    parse, number, text = step
                    yield parse
        self.ends_open = end not in ("\r", "\n") and (self.quoting == "none" or end != '"')

    def _texts(self) -> Generator[str]:
        to_blank = self._has_hint
        with self._open_text() as file:
            for text in filter(None, whole_lines(file, _BLOCK)):
                if to_blank and text.strip():
                    text, to_blank = re.sub(r"\S[^\r\n]*", " ", text, count=1), False
                yield text

    def _step(self, text: str, number: int, *, is_last: bool) -> _Step:
        try:
            escaped = self._escaped(text, self.quoting)
            return self._by_columns(escaped, number) or self._by_lines(escaped, number, is_last)
        except _BadQuote as fault:
            others: tuple[Quoting, ...] = () if self._stated_quoting else ("backslash", "none")
            if not (quoting := next((other for other in others if self._fits(other, fault.number)), None)):
                raise Failure(fault.message, fault.advice) from None
        self.quoting = quoting
        return self._step(text, number, is_last=is_last)

    def _escaped(self, text: str, quoting: Quoting) -> str:
        """The libraries drop every backslash, also one that escapes nothing, as in C:\\data."""
        lone = rf'\\(?<!\\\\)(?:\\\\)*(?![\\"{re.escape(self.separator)}])'
        return re.sub(lone, r"\g<0>\\", text) if quoting == "backslash" else text

    def _by_columns(self, text: str, number: int) -> _Step | None:
        has_quotes = self.quoting != "none" and '"' in text
        if not self.separator.isascii() or (self._spaced and (has_quotes or self.separator == " ")):
            return None
        data = f"\n{text}".encode()  # With a line in front, pyarrow keeps a byte-order mark.
        starts = line_ends(data)
        firsts = self._first_lines(data, starts) if has_quotes else np.arange(len(starts))
        # Pyarrow gives a blank line all its cells, so very many of them would fill the memory.
        if firsts is None or self._width > min(limits.COLUMNS, 8 * len(data) // len(firsts)):
            return None
        starts, numbers = starts[firsts], number + firsts[:-1]
        if np.diff(starts).max() > limits.FIELD_CHARACTERS:
            return None
        if not self._stated_quoting and (spans := np.diff(firsts) > 1).any():
            self.has_line_breaks = True
            records = pieces(data, starts).filter(spans)
            full = mask(pc.greater_equal(pc.count_substring(records, self.separator), 2 * self._width - 2))
            texts = records.filter(full).to_pylist()
            for line in zip(numbers[spans][full].tolist(), self._reader(texts, self.quoting), strict=True):
                self._check_line_breaks(*line)
        parse = partial(self._parse, pa.py_buffer(data)[: starts[-1]], numbers, self.quoting)
        return _Step(parse, number + int(firsts[-1]), data[starts[-1] :].decode())

    def _first_lines(self, data: bytes, starts: NDArray[np.int64]) -> NDArray[np.int64] | None:
        """Which lines begin a record, or end the last whole one. None unless all their quotes are in order."""
        gap = f"\\x{ord(self.separator):02x}"
        stop, escape = (r"\\", r"|\\.") if self.quoting == "backslash" else ("", "")
        cell = rf'("([^"{stop}]|""{escape})*"|([^"{stop}{gap}\r\n]{escape})([^{stop}{gap}\r\n]{escape})*)?'
        quotes_before = np.searchsorted(np.flatnonzero(np.frombuffer(data, np.uint8) == ord('"')), starts)
        # A quote within a cell, as in 12", upsets the count. Then each line may still be a record.
        for firsts in (np.flatnonzero(quotes_before % 2 == 0), np.arange(len(starts))):
            records = pieces(data, starts[firsts]).view(pa.binary())
            if pc.all(pc.match_substring_regex(records, rf"^{cell}({gap}{cell})*\r?\n?$")).as_py():
                return firsts
        return None

    def _parse(self, data: pa.Buffer, numbers: NDArray[np.int64], quoting: Quoting) -> Block:
        names, rejected = [str(column) for column in range(self._width)], {}

        def reject(row: Any) -> str:
            rejected[row.number - 2] = row.text
            return "skip"

        table = pyarrow.csv.read_csv(
            data,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=quoting != "none" and '"',
                escape_char=quoting == "backslash" and "\\",
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=reject,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        columns = [values.combine_chunks()[1:] for values in table.columns]
        columns = [without_empty(pc.ascii_ltrim(values, " ")) for values in columns] if self._spaced else columns
        uneven = zip(numbers[list(rejected)].tolist(), self._reader(rejected.values(), quoting), strict=True)
        return Block(np.delete(numbers, list(rejected)), columns, list(uneven))

    def _by_lines(self, text: str, number: int, is_last: bool) -> _Step:
        source, found, end = io.StringIO(text, newline=""), list[Line](), 0
        try:
            for line in islice(self._rows(source, self.quoting, number), _MOST_SLOW_LINES):
                found.append(line)
                end = source.tell()
        except _BadQuote as fault:
            if is_last or fault.problem != _UNCLOSED:
                raise
        return _Step(lambda: Block(uneven=found), number + len(text[:end].encode().splitlines()), text[end:])

    def _reader(self, text: Iterable[str], quoting: Quoting) -> Any:
        return csv.reader(
            text,
            delimiter=self.separator,
            skipinitialspace=self._spaced,
            strict=True,
            escapechar="\\" if quoting == "backslash" else None,
            quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        )

    def _rows(self, text: Iterable[str], quoting: Quoting, first: int) -> Iterator[Line]:
        reader, number = self._reader(text, quoting), first
        try:
            for cells in reader:
                if first + reader.line_num > number + 1 and not self._stated_quoting:
                    self.has_line_breaks = True
                    self._check_line_breaks(number, cells)
                yield number, cells
                number = first + reader.line_num
        except csv.Error as error:
            if "field limit" in str(error):
                limit = f"the limit of {limits.FIELD_CHARACTERS:,} characters"
                problem = f"a field that is longer than {limit}, or a quote that is never closed"
                raise Failure(f"line {number:,} has {problem}") from None
            is_open = "end of data" in str(error)
            problem = _UNCLOSED if is_open else "a quote that neither ends its field nor is doubled"
            raise _BadQuote(number, problem) from None

    def _all_rows(self, quoting: Quoting) -> Generator[Line]:
        with closing(self._texts()) as texts:
            blocks = (io.StringIO(self._escaped(text, quoting), newline="") for text in texts)
            yield from self._rows(chain.from_iterable(blocks), quoting, 1)

    def _check_line_breaks(self, number: int, cells: list[str]) -> None:
        """Two stray quotes make one cell of all the rows between them."""
        if number == 1 or self._width < 2 or "".join(cells).count(self.separator) + len(cells) < 2 * self._width - 1:
            return
        bare_cells = (cell if "\n" in cell or "\r" in cell else cell.replace(self.separator, " ") for cell in cells)
        rows = [line.split(self.separator) for line in re.split(r"[\r\n]+", self.separator.join(bare_cells))]
        fit = [len(row) == self._width for row in rows]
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
        lengths = set[int]()
        with suppress(_BadQuote), closing(self._all_rows("double")) as before, closing(self._all_rows(quoting)) as rows:
            for number, cells in rows:
                if number < start and next(before, None) != (number, cells):
                    return False
                with_quotes = [cell.strip() for cell in cells if '"' in cell]
                # If that quote were taken for text, the lines of a value that was cut off would become rows.
                if quoting == "none" and any(map(_MAY_BE_QUOTED.fullmatch, with_quotes)):
                    return False
                # Other lines of one cell are titles and notes.
                if with_quotes or (len(cells) > 1 and not is_blank(cells)):
                    lengths.add(len(cells))
            return len(lengths) == 1
        return False
