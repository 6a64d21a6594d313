"""What a cell, or a line of cells, looks like."""

import re
from collections.abc import Sequence

# The number of a line or row, and its cells.
Line = tuple[int, list[str]]
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_VALUE = re.compile(
    r"[-+(\u2212]?[$€£¥]? ?[.,]?\d[\d.,:/'\u2019T\s+-]*(e[-+]?\d+|Z|UTC|[ap]m)? ?[$€£¥%)]?"
    rf"|(\d\d?[-. ]+{_MONTH}|{_MONTH} \d\d?,?)[- ]\d[\d: ]+([ap]m)?"
    r"|[^\s@]+@[^\s@]+\.\w+|https?://\S+|true|false",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(r"|na|#?n/a|nan|null|none|\\n|[-?.]+", re.IGNORECASE)


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def extent(cells: Sequence[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def cell_at(cells: Sequence[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def is_value(cell: str) -> bool:
    """A number, a time, an address or a truth: nothing that would name a column."""
    return len(cell) < 500 and bool(_VALUE.fullmatch(cell.strip()))


def is_words(cell: str) -> bool:
    """Neither a value, nor a way to say that there is none."""
    return not is_value(cell) and not _NO_VALUE.fullmatch(cell.strip())


def shape(cell: str) -> str:
    """With each run of digits as 9, and each run of letters as a."""
    return re.sub(r"[^\W\d_]+", "a", re.sub(r"\d+", "9", cell.strip()))
