"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from pipeline import limits
from pipeline.errors import Failure
from pipeline.sources.files.headers import Line
from pipeline.sources.files.opening import lines

_SEPARATORS = ",;\t|"
_SNIFFED_LINES = 60
_SNIFFED_CHARACTERS = 30_000


def read_delimited(text: IO[str], separator: str | None) -> tuple[str, Iterator[Line]]:
    """The separator, and the lines."""
    rest = lines(text)
    first = list(islice(rest, _SNIFFED_LINES))
    if first and (hint := re.fullmatch(r'"?sep=(.)"?\s*', first[0])):  # Excel's own way of saying it.
        separator, first[0] = separator or hint[1], "\n"
    if not separator:
        import clevercsv

        sample = "".join(line for line in first if line.strip())[:_SNIFFED_CHARACTERS]
        # The library refuses a NUL, which should cost only its own row.
        dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=_SEPARATORS)
        separator = (dialect and dialect.delimiter) or ","
    # Spaces after the separator are layout only if the header has them too.
    unquoted = (re.sub(r'"[^"]*"', "", line) for line in first[:10])
    widest = max(unquoted, key=lambda line: line.count(separator), default="")
    spaced = 0 < widest.count(separator) == widest.count(f"{separator} ")
    return separator, _rows(chain(first, rest), separator, spaced)


def _rows(text: Iterator[str], separator: str, spaced: bool) -> Iterator[Line]:
    csv.field_size_limit(limits.FIELD_CHARACTERS)
    reader, number = csv.reader(text, delimiter=separator, skipinitialspace=spaced, strict=True), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a field that is longer than the limit of {limits.FIELD_CHARACTERS:,} characters"
        elif "end of data" in str(error):
            problem = "a quote that is never closed, so the file may be cut off"
        else:
            problem = "a quote that neither ends its field nor is doubled"
        raise Failure(f"line {number:,} has {problem}") from None
