"""What can be said of one value by itself, and what it suggests if that suddenly holds for many."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from operator import not_
from typing import Any, NamedTuple

from pipeline.learning.observations import Kind

_PLACEHOLDER = re.compile(
    r"\W*(unknown|undefined|null|nil|none|nan|nat|n/?a|missing|not available|tbd|error|redacted|object \w+|x{3,})?\W*"
    # A spreadsheet's errors, and a database dump's null.
    r"|#[\w/]+[!?]|Err:\d+|\\N",
    re.IGNORECASE,
)
# Text in the wrong encoding, and escapes of HTML, JSON and URLs.
_GARBLED = re.compile(r"Ã[\x80-\xbf]|Â[\x80-\xbf]|â€|\ufffd|\?(?<=\w\?)\?*\w+\b(?!=)|&#?\w{2,6};|\\u[0-9a-f]{4}|%20")
_NINES = {sign * (10**digits - 1) for sign in (1, -1) for digits in range(3, 13)} | {2**31 - 1, -(2**31), 65535}


class Trait(NamedTuple):
    # To follow a column's name.
    statement: str
    # A question that names the likely cause.
    guess: str
    # How far its share may wander in healthy data, as an angle. See `habits.surprise`.
    drift: float
    holds: Callable[[Any], object]


@dataclass(frozen=True)
class SizeWithin:
    """Holds for a number of either sign whose size lies between the two. `Values` counts those by bisection."""

    low: float
    high: float = inf

    def __call__(self, number: float) -> bool:
        return self.low < abs(number) < self.high


_FILLED_IN = "Does that stand for a missing value?"
_REFORMATTED = "Has the export's format changed?"
_ROUNDED = "Was it rounded, or has its unit changed?"
UNIT = "Has its unit changed?"
CENTURY = "Is the century wrong, or the format?"
CUT_OFF = "Was it cut off?"
NEW_FORMAT = "Has its format changed?"
NEW_LABELS = "Were its labels changed?"
STUCK = "Is it a default, or is the source stuck?"
EMPTY = Trait("is empty", "Has the source stopped filling it?", 0.05, lambda value: value is None)


def _quarter_of_day(hour: int) -> Trait:
    start, end = f"{hour:02}", f"{hour + 6:02}"
    statement = f"is between {start}:00 and {end}:00"
    return Trait(statement, "Has its time zone changed?", 0.03, lambda time: start <= time[11:13] < end)


HOURS = {f"from {hour}": _quarter_of_day(hour) for hour in range(0, 24, 6)}
# Where several are unusual at once, the first is told.
TRAITS: dict[Kind, dict[str, Trait]] = {
    "number": {
        "nines": Trait("is a number like 9999", _FILLED_IN, 0.015, _NINES.__contains__),
        "negative": Trait(
            "is negative", "Has its sign changed, or does that stand for no value?", 0.02, lambda x: x < 0
        ),
        "positive": Trait("is positive", "Has its sign changed?", 0.03, lambda x: x > 0),
        "zero": Trait("is zero", _FILLED_IN, 0.025, not_),
        "whole": Trait("has no decimals", _ROUNDED, 0.08, lambda x: x and not x % 1),
        "round": Trait("ends in 00", _ROUNDED, 0.08, lambda x: x and not x % 100),
        "tens": Trait("ends in 0", _ROUNDED, 0.1, lambda x: x and not x % 10),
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
        **HOURS,
    },
    "other": {},
}


# Signs of rounding, which a few values may all show by chance.
ROUNDNESS = ("whole", "round", "tens", "coarse", "cents")
# The signs of a larger unit, which `new_column` defines by the column's past.
LARGE = ("larger", "large", "huge")
