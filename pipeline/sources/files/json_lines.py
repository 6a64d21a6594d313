"""JSON Lines, by column. Only lines that cannot be read so are parsed one by one, which names any fault."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.overlap import in_threads
from pipeline.sources.files.documents import Flatten, Numbered, parse_line
from pipeline.sources.files.file_text import Opener, whole_lines
from pipeline.sources.json_columns import REFUSALS, SPACE, JsonValues
from pipeline.sources.python_values import Values
from pipeline.sources.text_bytes import line_ends, pieces

_BLOCK = 1 << 23
# Short records may have many different fields between them, and each gets a whole column.
_MOST_LINES = 25_000


def read_json_lines(open_text: Opener, size: int, flatten: Flatten) -> Iterator[Numbered]:
    return in_threads(partial(_records, flatten), _blocks(open_text, min(size, _MOST_LINES)), threads=2)


def _blocks(open_text: Opener, size: int) -> Iterator[tuple[pa.Array, int]]:
    """Lines, with the number of the first."""
    number = 1
    with open_text() as file:
        for data in map(str.encode, whole_lines(file, _BLOCK)):
            lines = pieces(data, np.append(0, line_ends(data)))
            for start in range(0, len(lines), size):
                yield lines[start : start + size], number + start
            number += len(lines)


def _records(flatten: Flatten, lines: pa.Array, first: int) -> Numbered:
    with suppress(*REFUSALS):
        written = pc.ascii_trim(lines, SPACE)
        filled = np.flatnonzero(pc.binary_length(written).to_numpy())
        written = written if len(filled) == len(lines) else written.take(filled)
        return Numbered(flatten(JsonValues(written)), filled + first, len(lines) - len(filled))
    texts = (line.rstrip("\r\n") for line in lines.to_pylist())
    records = {number: parse_line(line, number) for number, line in enumerate(texts, first) if line.strip()}
    return Numbered(flatten(Values([*records.values()])), np.array([*records], np.int64), len(lines) - len(records))
