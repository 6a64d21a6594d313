"""Finding a table's header, and matching its names to those that the contract expects."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from pipeline import limits
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.sources.pull import UNREADABLE
from pipeline.wording import shown

# The number of a line or row, and its cells.
Line = tuple[int, list[str]]
LINES_SEARCHED = 100
_YEAR = re.compile("(19|20)[0-9]{2}")
_SET_HEADER = "Set header_line for the source to the line that has the column names."


def bare(name: str) -> str:
    """Without case, spacing or punctuation. A currency sign stays, as Price ($) is not Price (€)."""
    return re.sub(r"[^\w$€£¥]|_", "", unicodedata.normalize("NFKC", name).casefold()) or name


def match_names(found: Sequence[str], expected: Collection[str]) -> list[str]:
    """Each name as the contract spells it, or else as it is."""
    if len(found) > limits.COLUMNS:
        raise Failure(f"it has {len(found):,} columns, and the limit is {limits.COLUMNS:,}")
    if UNREADABLE in found:
        raise Failure(f"the column name {UNREADABLE} is reserved", "Rename it in the file.")
    unmatched: dict[str, list[str]] = {}
    for name in sorted(set(expected) - set(found)):
        unmatched.setdefault(bare(name), []).append(name)
    taken: dict[str, str] = {}
    for name in found:
        candidates = [name] if name in expected else unmatched.get(bare(name), [name])
        if len(candidates) > 1:
            raise Failure(
                f"its column {shown(name)} could be {' or '.join(map(shown, candidates))}",
                "Spell it exactly as one of them.",
            )
        if candidates[0] in taken:
            both = f"{shown(taken[candidates[0]])} and {shown(name)}"
            raise Failure(
                quoted(f"its columns {both} would both be {candidates[0]}", "two of its columns have one name"),
                "Rename one of them in the file.",
            )
        taken[candidates[0]] = name
    return list(taken)


def known_names(cells: Sequence[str], expected: Collection[str]) -> int:
    return len({bare(cell) for cell in cells if cell.strip()} & {bare(name) for name in expected})


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def extent(cells: Sequence[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def find_header(first: list[Line], expected: Collection[str]) -> int:
    """Its index among these first lines, of which none is blank."""
    matches = [known_names(cells, expected) for _, cells in first]
    if max(matches):
        index = matches.index(max(matches))
    else:
        # Titles and notes are narrow, and the header is as wide as nearly all of the data.
        width = sorted(extent(cells) for _, cells in first)[(len(first) - 1) * 3 // 4 if len(first) > 4 else -1]
        index = next(
            (n for n, (_, cells) in enumerate(first) if extent(cells) >= width and filled(cells) * 2 > width), 0
        )
    number, header = first[index]
    for above, cells in first[:index]:
        if filled(cells) > max(2, filled(header) * 0.75) or (not max(matches) and any(map(_is_value, cells[:1]))):
            raise Failure(
                f"line {number} looks like its header, but line {above} above it is as full as a row", _SET_HEADER
            )
    if not max(matches):
        _check_unknown_header(first[index:])
    return index


def _check_unknown_header(lines: list[Line]) -> None:
    """Without a contract, nothing but its looks says that the first of these lines is the header."""
    number, header = lines[0]
    values = [cell.strip() for cell in header if _is_value(cell)]
    by_year = len(set(values)) > 1 and not _is_value(header[0]) and all(map(_YEAR.fullmatch, values))
    if values and not by_year:
        raise Failure(
            f"line {number} should be its header, but looks like data",
            f"Add a line with the column names. {_SET_HEADER}",
        )
    for below, cells in lines[1:2]:
        # An empty first cell is no gap: it stands above row labels.
        if filled(header[1:]) < filled(cells[1 : extent(header)]) and not any(map(_is_value, cells)):
            raise Failure(f"its header could be line {number} or line {below}", _SET_HEADER)


def _is_value(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9][0-9.,:/T -]*|\S+@\S+\.\w+", cell.strip()))
