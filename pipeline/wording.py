"""Numbers, times and values as they appear in messages."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from difflib import get_close_matches

from pipeline.values import Row, as_utc

LONGEST_VALUE = 80
# A pattern for a text or number as `shown` and `spelt_out` write it.
SHOWN_VALUE = r'("(?:[^"\\]|\\.)*"|-?[0-9][0-9,.e+-]*(?<![.,]))'
_NUMBERS_NAMED = 5


def count(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def numbers(noun: str, given: Iterable[int]) -> str:
    """Such as "corrections 3, 4 and 9". Of many, only how many."""
    *first, last = sorted(given)
    if len(first) >= _NUMBERS_NAMED:
        return count(len(first) + 1, noun)
    return f"{noun}s {', '.join(map(str, first))} and {last}" if first else f"{noun} {last}"


def listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def heading(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.3g}"
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def moment(time: datetime) -> str:
    return f"{as_utc(time):%Y-%m-%d %H:%M:%S} UTC"


def duration(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length or seconds == length:
            return count(seconds // length, unit)
    return count(seconds, "second")


def one_line(text: str) -> str:
    """Escape line breaks and control characters, so that data cannot forge a log entry."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shown(value: object) -> str:
    if value is None:
        return "empty"
    if isinstance(value, str) and len(value) > LONGEST_VALUE:
        value = value[:LONGEST_VALUE] + "…"
    return one_line(json.dumps(value, ensure_ascii=False, default=str))


def spelt_out(value: object) -> str:
    """Like `shown`, for the middle of a sentence: 8,600,000."""
    return f"{value:,.12g}" if isinstance(value, int | float) and not isinstance(value, bool) else shown(value)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A hint to follow the news that `name` is unknown."""
    names = list(known)
    if close := get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def cells(row: Row, verb: str = "") -> str:
    return ", ".join(f"{one_line(name)} {verb}{shown(value)}" for name, value in row.items())
