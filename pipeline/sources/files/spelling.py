"""Numbers and dates as people write them, rewritten as the contract reads them.

A value that can be read in two ways is decided by the rest of its file, or by a setting. Otherwise the run stops.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import Column
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.sources.pull import Chunk
from pipeline.wording import shown

NUMBERS = ("integer", "float", "decimal")
TIMES = ("date", "timestamp")
# One side must have this many times the evidence of the other, so that a single typo decides nothing.
_CLEAR_MAJORITY = 10


class Readings(NamedTuple):
    """With a decimal point or the month first, and with a decimal comma or the day first."""

    usual: str | None
    other: str | None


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
# What needs no second look: it is not rewritten, and says nothing about the file's habits.
_PLAIN = dict.fromkeys(NUMBERS, r"^-?[0-9]+$") | dict.fromkeys(
    TIMES, r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$"
)
_CLEARLY_POINT = r"^-?(0\.[0-9]+|[0-9]+\.([0-9]{1,2}|[0-9]{4,}))$"


def unmistakable(number: str) -> str:
    """A real number from a workbook or JSON, written so that nobody could take it for grouped thousands."""
    return f"{number}0" if re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", number) else number


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def read_number(text: str) -> Readings:
    text = re.sub("['\u2019]", " ", _tidy(text).replace("\u2212", "-"))
    sign = re.fullmatch(r"\((.*)\)|-(.*)|(.*)-", text)
    digits = next(group for group in sign.groups() if group is not None) if sign else text.removeprefix("+")

    def reading(pattern: re.Pattern[str]) -> str | None:
        if not (match := pattern.fullmatch(digits)) or not (match[1] or match[2]):
            return None
        whole = re.sub("[^0-9]", "", match[1]) or "0"
        return f"{'-' * bool(sign)}{whole}{f'.{match[2]}' if match[2] else ''}{match[3] or ''}"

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
        hour = hour % 12 + 12 * half.startswith("p") if half else hour
        offset = re.sub("utc|gmt|z", "", parts["zone"]) or "+00:00" if parts["zone"] else ""
        clock = f"T{hour:02}:{parts['minute']}:{parts['second'] or '00'}{parts['fraction'] or ''}{offset}"

    def reading(month: str, day: str) -> str | None:
        number = (
            int(month)
            if month.isdigit()
            else next((n for n, name in enumerate(_MONTHS, 1) if name.startswith(month)), 0)
        )
        try:
            return date(int(parts["year"]), number, int(day)).isoformat() + clock
        except ValueError:
            return None

    if "first" in parts:
        return Readings(reading(parts["first"], parts["next"]), reading(parts["next"], parts["first"]))
    only = reading(parts["month"], parts["day"])
    return Readings(only, only)


@dataclass
class _Evidence:
    # How many values can be read in only one way: False for the usual, True for the other.
    votes: Counter[bool] = field(default_factory=Counter)
    # The first value of each doubtful kind, with its place.
    doubts: dict[str, tuple[str, str]] = field(default_factory=dict)
    unusual: bool = False

    def verdict(self) -> bool | None:
        return next((side for side in (False, True) if self.votes[side] > _CLEAR_MAJORITY * self.votes[not side]), None)


class Habits:
    """Show it every chunk of a file with `learn`, and then have `rewrite` make each plain."""

    def __init__(
        self, columns: Mapping[str, Column | None], *, decimal: str | None, day_first: bool | None, separator: str
    ) -> None:
        self._columns = {
            name: column for name, column in columns.items() if column and column.type in _PLAIN and not column.format
        }
        self._settings = {"decimal": decimal and decimal == ",", "day_first": day_first}
        self._separator = separator
        self._evidence: dict[str, _Evidence] = defaultdict(_Evidence)
        self._decided: dict[str, bool | None] = {}

    def _read(self, name: str, text: str) -> Readings:
        if text.strip() in self._columns[name].null_markers:
            return Readings(None, None)
        return read_time(text) if self._columns[name].type in TIMES else read_number(text)

    def _setting(self, name: str) -> str:
        return "day_first" if self._columns[name].type in TIMES else "decimal"

    def _unplain(self, name: str, values: pa.Array) -> pa.Array:
        return values.filter(pc.invert(pc.match_substring_regex(values, _PLAIN[self._columns[name].type])))

    def learn(self, chunk: Chunk) -> None:
        for name in self._columns.keys() & set(chunk.records.column_names):
            evidence, values = self._evidence[name], self._unplain(name, chunk.records[name])
            if self._columns[name].type in NUMBERS:
                clear = pc.match_substring_regex(values, _CLEARLY_POINT)
                evidence.votes[False] += pc.sum(clear).as_py() or 0
                values = values.filter(pc.invert(clear))
            for text, times in (entry.values() for entry in pc.value_counts(values).to_pylist()):
                evidence.unusual = True
                usual, other = self._read(name, text)
                if (usual is None) != (other is None):
                    evidence.votes[usual is None] += times
                elif (doubt := self._doubt(name, text, usual, other)) and doubt not in evidence.doubts:
                    place = chunk.places[pc.index(chunk.records[name], text).as_py()].as_py() if chunk.places else ""
                    evidence.doubts[doubt] = text, place

    def _doubt(self, name: str, text: str, usual: str | None, other: str | None) -> str | None:
        if self._columns[name].type in TIMES:
            return "order" if usual != other else "century" if usual is None and SHORT_YEAR.fullmatch(text) else None
        if usual == other:
            return None
        fraction = usual if "." in text else other
        return ("point" if "." in text else "comma") + ("" if Decimal(fraction or 0) % 1 else " whole")

    def learnt(self, setting: str) -> bool | None:
        """What the file as a whole shows."""
        votes = (evidence.votes for name, evidence in self._evidence.items() if self._setting(name) == setting)
        return _Evidence(sum(votes, Counter[bool]())).verdict()

    @property
    def groups_thousands(self) -> bool:
        return any(doubt.startswith("comma") for evidence in self._evidence.values() for doubt in evidence.doubts)

    def decide(self) -> None:
        for name, evidence in self._evidence.items():
            self._decided[name] = self._decide(name, evidence)

    def _decide(self, name: str, evidence: _Evidence) -> bool | None:
        setting, doubts = self._setting(name), evidence.doubts
        stated, shows = self._settings[setting], evidence.verdict()
        if "century" in doubts and doubts.keys() == {"century"} and not evidence.votes.total():
            raise self._stop(
                name, "century", "has a year of two digits", f'Set format for the column {name}, such as "%d/%m/%y".'
            )
        doubt = next((doubt for doubt in doubts if doubt != "century"), None)
        if stated is not None:
            # A single stray value must not overturn the setting, but a whole file saved elsewhere does.
            return (
                shows
                if shows is not None and evidence.votes[shows] >= _CLEAR_MAJORITY
                else self._agreeing(name, bool(stated), shows, doubt)
            )
        if shows is None and not evidence.votes.total():
            shows = self.learnt(setting)
        if shows is not None or doubt is None:
            return shows
        if setting == "day_first":
            raise self._stop(
                name, doubt, "could have the day or the month first", "Set day_first for the source to true or false."
            )
        marks = {doubt.split()[0] for doubt in doubts}
        if not evidence.votes.total() and len(marks) == 1:
            # In a column of whole numbers, 1,234 can only be thousands.
            if self._columns[name].type == "integer" and "comma" in doubts:
                return False
            if self._columns[name].type != "integer" and marks == {"point"} and self._separator in ("", ","):
                return False
        raise self._stop(
            name, doubt, "could have a decimal or a thousands mark", 'Set decimal for the source to "." or ",".'
        )

    def _agreeing(self, name: str, stated: bool, shows: bool | None, doubt: str | None) -> bool:
        if doubt and shows not in (None, stated):
            advice = f"Correct the file, or {self._setting(name)} for the source."
            raise self._stop(
                name, doubt, f"can be read in two ways, and other values contradict {self._setting(name)}", advice
            )
        return stated

    def _stop(self, name: str, doubt: str, problem: str, advice: str) -> Failure:
        text, place = self._evidence[name].doubts[doubt]
        value = "a value" if self._columns[name].sensitive else quoted(shown(text), "a value")
        return Failure(f"{value} in the column {name} ({place.rpartition(', ')[2]}) {problem}", advice)

    def rewrite(self, records: pa.Table) -> pa.Table:
        for name, side in self._decided.items():
            if name in records.column_names and self._evidence[name].unusual:
                values = records[name]
                odd = pc.unique(self._unplain(name, values))
                plain = pa.array([self._plain(name, text, side) for text in odd.to_pylist()], pa.string())
                rewritten = pc.coalesce(plain.take(pc.index_in(values, odd)), values)
                records = records.set_column(records.column_names.index(name), name, rewritten)
        return records

    def _plain(self, name: str, text: str, side: bool | None) -> str | None:
        """None leaves it as it is, for the contract to judge."""
        usual, other = self._read(name, text)
        return usual or other if side is None else other if side else usual
