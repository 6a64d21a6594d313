"""Where a table starts: its header, and what stands above it. Where that is in doubt, it stops."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Literal

from pipeline import limits
from pipeline.errors import Advice, Failure
from pipeline.sources.files.cells import Line, cell_at, extent, filled, is_blank, is_value, is_words, shape
from pipeline.sources.files.column_words import names_columns
from pipeline.sources.files.headers import check_width, known_names

LINES_SEARCHED = 100
_YEAR = re.compile("(19|20)[0-9]{2}")
_SET_HEADER = Advice.to_set(
    "header_line",
    "Set {} to the line that has the column names,"
    " to several such as [1, 2] if they share them, or to none if the file has no header.",
)


@dataclass(frozen=True)
class Layout:
    header: list[str]
    # 0 if there is none.
    header_line: int
    header_end: int
    # The header is not the first line, or only its wording tells it from a row.
    is_guess: bool
    # Blank ones too, and a rule under the header.
    lines_above: int
    titles: list[list[str]]
    header_rows: list[list[str]]
    # The positions of the columns that mostly hold values such as numbers and dates.
    value_columns: list[int]
    # A blank line follows every row, and so means nothing.
    is_spaced_out: bool


def find_layout(
    lines: Iterator[Line], expected: Collection[str], stated: int | list[int] | Literal["none"] | None
) -> Layout:
    numbers = []
    if stated is not None and stated != "none":
        numbers = [stated] if isinstance(stated, int) else sorted(stated)
    first, written = _first_lines(lines, numbers[-1] if numbers else 0)
    if not written:
        raise Failure("it is empty")
    if stated == "none":
        heads = []
    elif numbers:
        heads = _stated_header(written, numbers, expected)
    else:
        check_width(extent(written[len(written) // 2][1]))
        heads = [written[_known_header(written, expected) if expected else _unknown_header(written)]]
    top, bottom = (heads[0][0], heads[-1][0]) if heads else (0, 0)
    rows = [line for line in written if line[0] > bottom]
    if heads and rows and _is_rule(rows[0][1]):
        bottom = rows.pop(0)[0]
    header = _joined([cells for _, cells in heads]) if heads else [""] * _usual_length(rows)
    value_columns = _value_columns(_first_block(first, bottom) or rows)
    titles = [cells for number, cells in written if number < top]
    return Layout(
        header=header,
        header_line=top,
        header_end=bottom,
        is_guess=stated is None and (bool(titles) or not _has_words_in(header, value_columns)),
        lines_above=sum(number <= bottom for number, _ in first) - len(heads),
        titles=titles,
        header_rows=[cells for _, cells in heads],
        value_columns=value_columns,
        is_spaced_out=len(rows) > 1 and _is_spaced_out([line for line in first if line[0] >= rows[0][0]]),
    )


def _first_lines(lines: Iterator[Line], header_line: int) -> tuple[list[Line], list[Line]]:
    """All of them, and those that are not blank."""
    first, written, searched = [], [], 0
    for line in lines:
        first.append(line)
        if not is_blank(line[1]):
            written.append(line)
            searched += line[0] >= header_line
            if searched == LINES_SEARCHED:
                break
    return first, written


def _first_block(first: list[Line], header_end: int) -> list[Line]:
    """The rows down to a blank line, if there are several. What follows that may be another table."""
    block = list(takewhile(lambda line: not is_blank(line[1]), (line for line in first if line[0] > header_end)))
    return block if len(block) > 1 else []


def _is_spaced_out(lines: list[Line]) -> bool:
    return all(is_blank(one) or is_blank(other) for (_, one), (_, other) in pairwise(lines))


def _is_rule(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip("-= ")


def _usual_length(lines: list[Line]) -> int:
    return Counter(len(cells) for _, cells in lines).most_common(1)[0][0]


def _value_columns(rows: list[Line]) -> list[int]:
    lead = Counter[int]()
    for _, cells in rows:
        for column, cell in enumerate(cells[: limits.COLUMNS]):
            lead[column] += 1 if is_value(cell) else -is_words(cell)
    return [column for column, figure in lead.items() if figure > 0]


def _has_words_in(cells: Sequence[str], columns: Collection[int]) -> bool:
    return any(is_words(cell_at(cells, column)) for column in columns)


def _joined(rows: list[list[str]]) -> list[str]:
    """A name in an upper line goes on to the right, for as long as only lower lines name the columns there."""
    if len(rows) == 1:
        return rows[0][: extent(rows[0])]
    names, parts = [], [""] * len(rows)
    for column in range(max(map(extent, rows))):
        own = [cell_at(cells, column) for cells in rows]
        level = next((level for level, cell in enumerate(own) if cell), None)
        parts = own if level is None else parts[:level] + own[level:]
        names.append(" ".join(dict.fromkeys(filter(None, parts))))
    return names


def _stated_header(written: list[Line], numbers: list[int], expected: Collection[str]) -> list[Line]:
    start = next((n for n, (number, _) in enumerate(written) if number >= numbers[0]), None)
    if start is None:
        raise Failure(f"it has nothing from header_line {numbers[0]} on", _SET_HEADER)
    heads = [written[start], *(line for line in written[start + 1 :] if line[0] in numbers)]
    own = known_names(_joined([cells for _, cells in heads]), expected)
    number, best = max(written, key=lambda line: known_names(line[1], expected))
    if known_names(best, expected) > own:
        raise Failure(
            f"header_line is {' and '.join(map(str, numbers))}, but the expected column names are in line {number}",
            "Correct header_line for the source, or remove it if the header moves from file to file.",
        )
    if expected and not own:
        _check_renamed_header(written[start:])
    return heads


def _check_renamed_header(lines: list[Line]) -> None:
    """The cells of a row must not be reported as new columns, since they may be sensitive."""
    (number, header), *rows = lines
    if any(map(is_value, header)) or not _has_words_in(header, _value_columns(rows)):
        raise Failure(
            f"line {number} should be its header, but has none of the expected column names",
            f"Check that the file has its header, and that it fits the source's separator. {_SET_HEADER}",
        )


def _known_header(written: list[Line], expected: Collection[str]) -> int:
    matches = [known_names(cells, expected) for _, cells in written]
    if not max(matches):
        _check_renamed_header(written)
        return _unknown_header(written)
    index = matches.index(max(matches))
    _check_titles(written, index)
    return index


def _check_titles(written: list[Line], index: int) -> None:
    """What stands above the header is skipped, so none of it may be a row."""
    (number, header), rows = written[index], written[index + 1 :]
    value_columns = _value_columns(rows) if index else []
    for above, cells in written[:index]:
        if len(cells) > len(header) and not any(map(is_value, cells)):
            continue  # A title with separators in it.
        is_full = filled(cells) > max(2, filled(header) * 0.75)
        is_like_a_row = filled(cells) >= max(2, filled(header)) and not cells[0].strip().endswith(":")
        if value_columns:
            is_like_a_row = is_like_a_row and any(_are_alike(cells, row, value_columns) for _, row in rows)
        if is_full or (is_like_a_row and (value_columns or above == number - 1)):
            raise Failure(
                f"line {number} looks like its header, but line {above} above it is as full as a row", _SET_HEADER
            )


def _are_alike(cells: Sequence[str], row: Sequence[str], columns: Collection[int]) -> bool:
    return all(shape(cell_at(cells, column)) == shape(cell_at(row, column)) for column in columns)


def _unknown_header(written: list[Line]) -> int:
    """Without a contract, nothing but its looks says which line is the header."""
    extents = sorted(extent(cells) for _, cells in written)
    # Titles and notes are narrow, and the header is as wide as nearly all of the data.
    width = extents[(len(extents) - 1) * 3 // 4 if len(extents) > 4 else -1]
    # An empty first cell is no gap: it stands above row labels.
    wide = [n for n, (_, cells) in enumerate(written) if (filled(cells[1:]) + 1) * 2 > width] or [0]
    value_columns = _value_columns(written[wide[0] + 1 :])
    index = _above_values(written, wide, width, value_columns) if value_columns else wide[0]
    (number, header), rows = written[index], [line for line in written[index + 1 :] if not _is_rule(line[1])]
    if _has_values(header, rows) or any(is_value(cells[0]) for _, cells in written[:index]):
        raise Failure(f"line {number} should be its header, but looks like data", _SET_HEADER)
    if rows and _continues_header(header, rows, value_columns):
        raise Failure(f"its header could be line {number} or line {rows[0][0]}, or both", _SET_HEADER)
    if not value_columns and extent(header) < width:
        raise Failure(f"line {number} should be its header, but has fewer cells than the rows below it", _SET_HEADER)
    all_names = known_names(header, header)
    others = [cells for _, cells in rows if known_names(cells, header) < all_names]
    if rows and not _stands_out(header, others, value_columns):
        raise Failure(f"line {number} could be its header or a row", _SET_HEADER)
    _check_titles(written, index)
    return index


def _continues_header(header: list[str], rows: list[Line], value_columns: list[int]) -> bool:
    """Whether the first of these rows may have column names too."""
    (_, cells), *others = rows
    fills_gap = any(cell.strip() and not cell_at(header, column) for column, cell in enumerate(cells) if column)
    if any(map(is_value, cells)):
        # Years below a heading, say, where every row has a label.
        return fills_gap and not cells[0].strip() and all(row[0].strip() for _, row in others)
    return _has_words_in(cells, value_columns) or (fills_gap and (bool(value_columns) or len(cells) <= len(header)))


def _above_values(written: list[Line], wide: list[int], width: int, value_columns: list[int]) -> int:
    """The fullest line of names above the first row."""
    names = []
    for index in wide:
        cells = written[index][1]
        if not _has_values(cells, written[index + 1 :]):
            names += [] if _is_rule(cells) else [index]
        elif extent(cells) >= width and not cells[0].strip().endswith(":"):
            break
    if not names:
        return wide[0]
    longest = max((len(cells) for _, cells in written[names[-1] + 1 :]), default=0)
    fitting = [index for index in names if len(written[index][1]) <= longest or not _is_sentence(written[index][1])]
    index = max(fitting or names, key=lambda index: filled(written[index][1]))
    number, header = written[index]
    for rival, cells in written[max(0, index - 1) : index] + written[index + 2 : index + 10]:
        if filled(cells) <= max(1, width // 2) or any(map(is_value, cells)) or known_names(cells, header) == width:
            continue
        if rival < number:
            is_rival = rival == number - 1 and len(cells) <= longest
        else:
            is_rival = filled(cells) >= filled(header) and names_columns(cells)
        if is_rival and all(is_words(cell_at(cells, column)) for column in value_columns):
            raise Failure(f"its header could be line {min(number, rival)} or line {max(number, rival)}", _SET_HEADER)
    return index


def _is_sentence(cells: list[str]) -> bool:
    """A title whose commas were taken for separators has a space after them."""
    return any(cell.startswith(" ") for cell in cells) and not names_columns(cells)


def _has_values(cells: Sequence[str], rows: list[Line]) -> bool:
    """A year may name a column, unless the column holds years."""
    values = {column: cell.strip() for column, cell in enumerate(cells) if is_value(cell)}
    if not values:
        return False
    if 0 in values or len(set(values.values())) < len(values) or not all(map(_YEAR.fullmatch, values.values())):
        return True
    below = [cell_at(row, column) for _, row in rows for column in values]
    return sum(bool(_YEAR.fullmatch(cell)) for cell in below) * 2 > len(below)


def _stands_out(header: list[str], rows: list[list[str]], value_columns: list[int]) -> bool:
    """Whether something shows that it is not a row like the others."""
    columns = [
        (cell.strip(), [value for row in rows if (value := cell_at(row, column))]) for column, cell in enumerate(header)
    ]
    if any(is_words(name) and name not in below for n, (name, below) in enumerate(columns) if n in value_columns):
        return True
    if sum(map(is_value, header)) > 1:
        return True  # They are years.
    if any(name in below for name, below in columns):
        return False
    return names_columns(header) or any(_differs(name, below) for name, below in columns if is_words(name))


def _differs(name: str, below: list[str]) -> bool:
    """In a way in which its column's values never do."""
    if len(below) < 2:
        return False
    if name.islower() and not any(value == value.lower() for value in below):
        return True
    if not re.search(r"\d", name) and all(re.search(r"\d", value) for value in below):
        return True
    return len(below) >= 20 and min(Counter(below).values()) >= 5
