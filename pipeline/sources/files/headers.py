"""The names in a header, matched to those that the contract expects."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from pipeline import limits
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.sources.nested import Clash, Columns
from pipeline.sources.pull import UNREADABLE
from pipeline.sources.text import bare
from pipeline.wording import shown


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise Failure(f"it has {columns:,} columns, and the limit is {limits.COLUMNS:,}")


def match_names(found: Sequence[str], expected: Collection[str]) -> list[str]:
    """Each name as the contract spells it, or else as it is."""
    check_width(len(found))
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


def with_expected_names(columns: Columns, records: int, expected: Collection[str]) -> Columns:
    """For records with named fields, each of which is matched by itself."""
    spellings, wanted = Counter(map(bare, columns)), set(map(bare, expected))
    if records > 1 and any(spellings[bare(name)] > 1 and bare(name) in wanted for name in columns.keys() - expected):
        raise Clash("a field is spelt in two ways")
    return dict(zip(match_names(list(columns), expected), columns.values(), strict=True))


@lru_cache(8)
def _bare_names(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(bare, names))


def known_names(cells: Sequence[str], expected: Collection[str]) -> int:
    return len({bare(cell) for cell in cells if cell.strip()} & _bare_names(tuple(expected)))


def header_names(header: Sequence[str], expected: Collection[str]) -> list[str]:
    """A column without a name is called after its position, and the second `amount` is `amount_2`."""
    check_width(len(header))
    written = [cell.strip() for cell in header]
    names: dict[str, None] = {}
    for position, cell in enumerate(written, 1):
        name = stem = cell or f"column_{position}"
        number = 1
        while name in names or (name != cell and name in written):
            name = f"{stem}_{(number := number + 1)}"
        if cell and name != cell and known_names([cell], expected) > known_names([name], expected):
            raise Failure(
                f"it has the column {shown(cell)} twice, and only one is expected",
                f"Remove one from the file, or add the later one to the table as {name}.",
            )
        names[name] = None
    return match_names(list(names), expected)
