"""Numbers and dates as people write them, and each way in which one can be read."""

import re
import unicodedata
from datetime import date
from typing import Literal, NamedTuple

from pipeline.definition.schema import Column
from pipeline.values import NUMBERS, TIMES

Setting = Literal["decimal", "day_first"]
SETTINGS: tuple[Setting, ...] = ("decimal", "day_first")


class Readings(NamedTuple):
    """In the contract's spelling: with a decimal point or the month first, and with a comma or the day first."""

    usual: str | None
    other: str | None

    @property
    def is_ambiguous(self) -> bool:
        return all(self) and self.usual != self.other

    def on(self, other_side: bool | None) -> str | None:
        """Without a side, its only reading."""
        if other_side is None:
            return None if self.is_ambiguous else self.usual or self.other
        return self.other if other_side else self.usual


_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+|[0-9]*"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_POINT = re.compile(rf"({_LAKHS}|{_GROUPED.format('[, ]')})(?:\.([0-9]*))?(e[+-]?[0-9]+)?", re.IGNORECASE)
_COMMA = re.compile(rf"({_GROUPED.format('[. ]')})(?:,([0-9]+))?(e[+-]?[0-9]+)?", re.IGNORECASE)
_MONTHS = ("january february march april may june july august september october november december").split()  # noqa: SIM905
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?:(?:,? |t| at )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?P<fraction>[.,][0-9]+)?)?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_DAYS = [
    re.compile(_WEEKDAY + day + _CLOCK)
    for day in (
        r"(?P<year>[0-9]{4})(?P<gap>[-/.])(?P<month>[0-9]{1,2})(?P=gap)(?P<day>[0-9]{1,2})",
        r"(?P<first>[0-9]{1,2})(?P<gap>[-/])(?P<next>[0-9]{1,2})(?P=gap)(?P<year>[0-9]{4})",
        r"(?P<day>[0-9]{1,2})\. ?(?P<month>[0-9]{1,2})\. ?(?P<year>[0-9]{4})",
        r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?[- /](?P<month>[a-z]{3,9})\.?,?[- /](?P<year>[0-9]{4})",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>[0-9]{1,2})(?:st|nd|rd|th)?,? (?P<year>[0-9]{4})",
        r"(?P<year>(?:19|20)[0-9]{2})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
    )
]
SHORT_YEAR = re.compile(r"\s*[0-9]{1,2}([-/.])([0-9]{1,2}|[A-Za-z]{3})\1[0-9]{2}(\s.*)?")
# The contract's own spellings.
PLAIN_TIME = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$"
PLAIN_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"
# The plain numbers that nobody could take for grouped thousands.
CLEARLY_POINT = r"^-?([0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?|(0[0-9]*|[0-9]{4,})\.[0-9]{3})$"


def setting_for(column: Column) -> Setting | None:
    """The one that decides how its values are read, if any does."""
    if column.format:
        return None
    return "decimal" if column.type in NUMBERS else "day_first" if column.type in TIMES else None


def _tidy(text: str) -> str:
    # Normalising would make a digit of a power or a footnote's mark, and so 102 of 10².
    if not text.isascii() and any(unicodedata.category(character) == "No" for character in text):
        return ""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _month_number(month: str) -> int:
    """Of digits, or of a name or its beginning. 0 if it is neither."""
    if month.isdigit():
        return int(month)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(month)), 0)


def read_number(text: str) -> Readings:
    text = re.sub("['\u2019]", " ", _tidy(text).replace("\u2212", "-"))
    sign = re.fullmatch(r"\((.*)\)|-(.*)|(.*)-", text)
    digits = next(group for group in sign.groups() if group is not None) if sign else text.removeprefix("+")
    minus = "-" if sign else ""

    def reading(pattern: re.Pattern[str]) -> str | None:
        if not (match := pattern.fullmatch(digits)) or not (match[1] or match[2]):
            return None
        whole = re.sub("[^0-9]", "", match[1]) or "0"
        if match[3] and len(whole) < len(match[1]):  # Nobody groups the digits before an exponent.
            return None
        fraction = f".{match[2]}" if match[2] else ""
        return minus + whole + fraction + (match[3] or "")

    return Readings(reading(_POINT), reading(_COMMA))


def read_time(text: str) -> Readings:
    tidy = _tidy(text)
    if not (match := next(filter(None, (pattern.fullmatch(tidy) for pattern in _DAYS)), None)):
        return Readings(None, None)
    parts, clock = match.groupdict(), ""
    if parts["hour"]:
        hour, half = int(parts["hour"]), parts["half"]
        if half and hour > 12:
            return Readings(None, None)
        if half:
            hour = hour % 12 + (12 if half.startswith("p") else 0)
        offset = re.sub("utc|gmt|z", "", parts["zone"]) or "+00:00" if parts["zone"] else ""
        clock = f"T{hour:02}:{parts['minute']}:{parts['second'] or '00'}{parts['fraction'] or ''}{offset}"

    def reading(month: str, day: str) -> str | None:
        try:
            return date(int(parts["year"]), _month_number(month), int(day)).isoformat() + clock
        except ValueError:
            return None

    if "first" in parts:
        return Readings(reading(parts["first"], parts["next"]), reading(parts["next"], parts["first"]))
    only = reading(parts["month"], parts["day"])
    return Readings(only, only)
