"""Which character parts the cells of a text file, going by its first lines."""

import csv
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from pipeline.errors import Advice, Failure
from pipeline.sources.files.headers import known_names

_SEPARATORS = ",;\t|"


def find_separator(first: list[str], expected: Collection[str], usual: str) -> str:
    """The one that brings out the expected names, or else the one that parts the most lines alike."""
    readings = {separator: split_leniently(first, separator) for separator in dict.fromkeys(usual + _SEPARATORS)}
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


def split_leniently(first: list[str], separator: str) -> list[list[str]]:
    """The lines may end inside a cell, and the meaning of quotes is still open."""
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
