"""What can be said of one value by itself, and what it suggests if that suddenly holds for many."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from math import inf
from operator import not_
from typing import Any, NamedTuple

from pipeline.learning.observations import Field, Kind
from pipeline.wording import spelt_out

_PLACEHOLDER = re.compile(
    r"\W*(unknown|undefined|null|nil|none|nan|nat|n/?a|missing|not available|tbd|error|redacted|object \w+|x{3,})?\W*"
    # A spreadsheet's errors, and a database dump's null.
    r"|#[\w/]+[!?]|Err:\d+|\\N",
    re.IGNORECASE,
)
# Text in the wrong encoding, and escapes of HTML, JSON and URLs.
_GARBLED = re.compile(r"Ã[\x80-\xbf]|Â[\x80-\xbf]|â€|\ufffd|\?(?<=\w\?)\?*\w+\b(?!=)|&#?\w{2,6};|\\u[0-9a-f]{4}|%20")
_NINES = {sign * (10**digits - 1) for sign in (1, -1) for digits in range(3, 13)} | {2**31 - 1, -(2**31), 65535}
_CLASSES = str.maketrans("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "9" * 10 + "a" * 52)
_WORDS = re.compile(r"[^\W\d_](?:[^\W\d_]| )*")
# The 3rd of a month is written like the 13th.
_ONE_DIGIT = re.compile(r"(?<!9)9(?!9)")
_LONGEST_OUTLINE = 24
_EPOCH = datetime.fromisoformat("1970-01-01")


class Trait(NamedTuple):
    # To follow a column's name.
    statement: str
    guess: str
    # How far its share may wander in healthy data, as an angle. See `habits.surprise`.
    drift: float
    holds: Callable[[Any], object]


@dataclass(frozen=True)
class SizeWithin:
    """Holds for a number of either sign whose size lies between the two. Such are counted without a look at each."""

    low: float
    high: float = inf

    def __call__(self, number: float) -> bool:
        return self.low < abs(number) < self.high


_FILLED_IN = "Does that stand for a missing value?"
_REFORMATTED = "Has the export's format changed?"
UNIT = "Has its unit changed?"
EMPTY = Trait("is empty", "Has the source stopped filling it?", 0.05, lambda value: value is None)


def _quarter_of_day(hour: int) -> Trait:
    start, end = f"{hour:02}", f"{hour + 6:02}"
    statement = f"is between {start}:00 and {end}:00"
    return Trait(statement, "Has its time zone changed?", 0.03, lambda time: start <= time[11:13] < end)


# Where several are unusual at once, the first is told.
TRAITS: dict[Kind, dict[str, Trait]] = {
    "number": {
        "nines": Trait("is a number like 9999", _FILLED_IN, 0.015, _NINES.__contains__),
        "negative": Trait(
            "is negative", "Has its sign changed, or does that stand for no value?", 0.02, lambda x: x < 0
        ),
        "positive": Trait("is positive", "Has its sign changed?", 0.03, lambda x: x > 0),
        "zero": Trait("is zero", _FILLED_IN, 0.025, not_),
        "whole": Trait("has no decimals", "Was it rounded, or has its unit changed?", 0.08, lambda x: x and not x % 1),
        "round": Trait("ends in 00", "Was it rounded, or has its unit changed?", 0.08, lambda x: x and not x % 100),
        "tens": Trait("ends in 0", "Was it rounded, or has its unit changed?", 0.1, lambda x: x and not x % 10),
        "coarse": Trait("has one decimal at most", "Was it rounded?", 0.12, lambda x: x and round(x, 1) == x),
        "cents": Trait("has two decimals at most", "Was it rounded?", 0.15, lambda x: x and round(x, 2) == x),
    },
    "text": {
        "placeholder": Trait(
            "is a word like “unknown”", _FILLED_IN, 0.015, lambda s: len(s) < 20 and _PLACEHOLDER.fullmatch(s)
        ),
        "padded": Trait("has spaces around it", _REFORMATTED, 0.03, lambda s: s != s.strip()),
        "garbled": Trait(
            "has garbled or escaped characters", "Has the encoding changed?", 0.015, lambda s: _GARBLED.search(s[:100])
        ),
        "digits": Trait("is a bare number", "Have codes taken the place of names?", 0.05, str.isdigit),
        "upper": Trait("is in upper case", _REFORMATTED, 0.06, str.isupper),
        "lower": Trait("is in lower case", _REFORMATTED, 0.06, str.islower),
        "mixed": Trait("is in mixed case", _REFORMATTED, 0.06, lambda s: s != s.upper() and s != s.lower()),
        "small start": Trait("starts with a small letter", _REFORMATTED, 0.08, lambda s: s[:1].islower()),
        "unspaced": Trait("has no spaces", _REFORMATTED, 0.1, lambda s: " " not in s),
    },
    "time": {
        "epoch": Trait(
            "is a date like 1970-01-01",
            _FILLED_IN,
            0.015,
            lambda t: t[:10] in ("0001-01-01", "1899-12-30", "1900-01-01", "1969-12-31", "1970-01-01", "9999-12-31"),
        ),
        "midnight": Trait("is at midnight", "Has the time of day been lost?", 0.1, lambda t: t[11:] == "00:00:00"),
        **{f"from {hour}": _quarter_of_day(hour) for hour in range(0, 24, 6)},
    },
    "other": {},
}


# Signs of rounding, which a few values may all show by chance.
ROUNDNESS = ("whole", "round", "tens", "coarse", "cents")


def outline(text: str) -> str:
    """Its digits as 9, its words as a, and all else as it is: "AB-1042" gives "a-9999"."""
    return _condensed(text[:60].translate(_CLASSES))


@lru_cache(maxsize=4096)
def _condensed(classes: str) -> str:
    return _ONE_DIGIT.sub("99", _WORDS.sub("a", classes))[:_LONGEST_OUTLINE]


def with_a_digit_less(outline: str) -> str:
    """A serial number outgrows its digits."""
    return "".join(outline.rsplit("9", 1))


def in_days(time: str) -> float:
    return (datetime.fromisoformat(time) - _EPOCH).total_seconds() / 86400


def percentile(ordered: Sequence[float], share: float) -> float:
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)]


def rounded(number: float, digits: int = 3) -> float:
    return float(f"{number:.{digits}g}")


class Values:
    """A column of a sample. Each different value is looked at once."""

    def __init__(self, field: Field, cells: Sequence[Any]) -> None:
        self.field, self.cells, self.counts = field, cells, Counter(cells)
        self.empty = self.counts.pop(None, 0)
        if field.kind == "number":
            # Without these, sums and ratios stay finite.
            for extreme in [value for value in self.counts if value and not 1e-100 < abs(value) < 1e100]:
                del self.counts[extreme]
        self.filled = self.counts.total()

    def count(self, holds: Callable[[Any], object]) -> int:
        if isinstance(holds, SizeWithin):
            return max(0, bisect_left(self.magnitudes, holds.high) - bisect_right(self.magnitudes, holds.low))
        return sum(map(self.counts.__getitem__, filter(holds, self.counts)))

    @cached_property
    def commonest(self) -> list[tuple[Any, int]]:
        return self.counts.most_common()

    @cached_property
    def traits(self) -> dict[str, int]:
        return {name: self.count(trait.holds) for name, trait in TRAITS[self.field.kind].items()}

    @cached_property
    def outline_of(self) -> dict[str, str]:
        return {text: outline(text) for text in self.counts} if self.field.kind == "text" else {}

    @cached_property
    def outlines(self) -> Counter[str]:
        return Counter(map(self.outline_of.__getitem__, self.counts.elements()) if self.outline_of else ())

    @cached_property
    def place_of(self) -> dict[Any, float]:
        """Each value on a line: a number itself, a time in days, and a text by its length."""
        scale: Any = {"number": float, "time": in_days, "text": len}.get(self.field.kind)
        return dict(zip(self.counts, map(scale, self.counts), strict=True)) if scale else {}

    @cached_property
    def ordered(self) -> list[float]:
        return sorted(map(self.place_of.__getitem__, self.counts.elements())) if self.place_of else []

    @cached_property
    def magnitudes(self) -> list[float]:
        return sorted(map(abs, filter(None, self.ordered)))

    def places(self, holds: Callable[[Any], object]) -> tuple[int, ...]:
        return tuple(place for place, cell in enumerate(self.cells) if cell in self.counts and holds(cell))


def times_as_large(factor: float, than: str, digits: int = 3) -> str:
    about, size = "about " * (digits < 3), spelt_out(rounded(max(factor, 1 / factor), digits))
    return f"is {about}{size} times what {than}" if factor > 1 else f"is {about}1/{size} of what {than}"
