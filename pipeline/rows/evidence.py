"""What a whole file shows of its decimal mark and day order, and the locale that follows from it and the settings.

A value with two readings is decided by a setting, or by evidence that no single typo could supply. Otherwise the
run stops.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import Column, Table
from pipeline.overlap import in_threads
from pipeline.places import Place
from pipeline.quoting import quoted
from pipeline.rows.alike import Alike
from pipeline.rows.locale import Locale, Side, without_unit
from pipeline.rows.spelling import (
    CLEARLY_POINT,
    PLAIN_NUMBER,
    PLAIN_TIME,
    SETTINGS,
    SHORT_YEAR,
    Readings,
    Setting,
    read_number,
    setting_for,
)
from pipeline.rows.usual_values import only_where, trimmed
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.sources.real_numbers import as_file_texts, is_real_number
from pipeline.sources.record_places import place_at
from pipeline.sources.source import Source
from pipeline.sources.text import separator_of
from pipeline.sources.typed_columns import is_cast_already, one_piece, texts_of
from pipeline.values import LOCALE, REAL_NUMBERS, Row
from pipeline.wording import shown

# Values are strays where this many times as many speak against them.
_CLEAR_MAJORITY = 10
# One value that shows a side decides at most this many that do not.
_MOST_DECIDED = 20
_NUMBER_WITH_UNIT = r"^\D{0,4}[0-9][0-9.,' ]*\D{0,4}$"
_WAYS: dict[Setting, tuple[str, str]] = {
    "decimal": ("a decimal point", "a decimal comma"),
    "day_first": ("the month first", "the day first"),
}
_STATED: dict[Setting, tuple[str, str]] = {"decimal": ('"."', '","'), "day_first": ("false", "true")}

# Why a value has no single reading. 1,000 may be a whole number either way, and 1,234 may not.
Doubt = Literal["order", "point", "comma", "whole comma"]


class Sighting(NamedTuple):
    column: str
    text: str
    place: Place


class Stop(NamedTuple):
    sighting: Sighting
    problem: str
    # As `Advice.to_set` takes it.
    advice: str


class Leaning(NamedTuple):
    """What one column of one file suggests, with no setting."""

    sides: set[bool]
    certain: bool
    votes: int
    undecided: int


@dataclass
class _Tally:
    filled: int = 0
    # Whether any value is spelt otherwise than the contract would.
    odd: bool = False
    # How many values can be read by only one side, and the first two that differ.
    votes: Counter[bool] = field(default_factory=Counter)
    witnesses: dict[bool, dict[str, Sighting]] = field(default_factory=lambda: {False: {}, True: {}})
    # How many can be read in two ways, and the first of each kind.
    ambiguous: int = 0
    doubts: dict[Doubt, Sighting] = field(default_factory=dict)
    short_year: Sighting | None = None

    @classmethod
    def pooled(cls, tallies: Iterable["_Tally"]) -> "_Tally":
        whole = cls()
        for tally in tallies:
            whole.filled += tally.filled
            whole.votes += tally.votes
            for side, seen in tally.witnesses.items():
                whole.witnesses[side] = seen | whole.witnesses[side]
        return whole

    def verdict(self, undecided: int) -> Side:
        """The side that these values show well enough to decide so many others."""
        for side in (False, True):
            clear = self.votes[side] > _CLEAR_MAJORITY * self.votes[not side]
            if clear and len(self.witnesses[side]) > 1 and self.votes[side] * _MOST_DECIDED >= undecided:
                return side
        return None

    def bears_out(self, side: bool) -> bool:
        """Whether no values speak against it, or only strays."""
        against = self.votes[not side]
        lone = against == 1 and self.ambiguous + self.votes[side] > _CLEAR_MAJORITY
        return not against or lone or self.votes[side] > _CLEAR_MAJORITY * against

    def witness(self, side: bool) -> Sighting:
        return next(iter(self.witnesses[side].values()))


def _doubt(text: str, read: Readings, setting: Setting) -> Doubt:
    if setting == "day_first":
        return "order"
    return "point" if "." in text else "comma" if Decimal(read.other or 0) % 1 else "whole comma"


class Evidence:
    """Show it every chunk of one file, and then ask for the file's locale."""

    def __init__(self, columns: Mapping[str, Column], separator: str, cleaned_from: Sequence[str] | None) -> None:
        """With a cleaning function, `cleaned_from` has the source's columns. Any may live on under another name."""
        self._columns, self._separator, self._cleaned = columns, separator, cleaned_from is not None
        dropped = [name for name in cleaned_from or () if name not in columns]
        self._origins = {name: dropped if cleaned_from and name not in cleaned_from else [name] for name in columns}
        self._settings = {name: setting for name, column in columns.items() if (setting := setting_for(column))}
        self._tallies = {name: _Tally() for name in self._settings}

    def learn(self, chunk: Chunk) -> None:
        names = list(self._settings)
        list(in_threads(self._learn_columns, [(chunk, names[::2]), (chunk, names[1::2])], threads=2))

    def _learn_columns(self, chunk: Chunk, names: Iterable[str]) -> None:
        records = chunk.records
        present = set(records.column_names)
        pairs = ((name, origin) for name in names for origin in self._origins[name] if origin in present)
        for name, origin in pairs:
            values = one_piece(records[origin])
            if values.type == pa.float64():  # A real number has no spelling.
                continue
            if origin == name and is_cast_already(values, self._columns[name]):
                self._tallies[name].filled += len(values) - values.null_count
                continue
            values = texts_of(values)
            if REAL_NUMBERS in present:
                values = only_where(pc.invert(is_real_number(records, origin)), values)
            if origin != name and self._settings[name] == "decimal":
                values = pc.if_else(pc.match_substring_regex(values, _NUMBER_WITH_UNIT), values, None)
            if UNREADABLE in present:  # Its cells may stand in the wrong columns.
                values = pc.if_else(records[UNREADABLE].combine_chunks().is_null(), values, None)
            self._learn(name, values, chunk.places)

    def _learn(self, name: str, written: pa.Array, places: pa.Array | None) -> None:
        tally, column, setting = self._tallies[name], self._columns[name], self._settings[name]
        if column.null_markers:
            written = only_where(pc.invert(pc.is_in(trimmed(written), pa.array(column.null_markers))), written)
        if self._cleaned and setting == "decimal":
            written = without_unit(written)
        tally.filled += len(written) - written.null_count

        def sighting(text: str) -> Sighting:
            return Sighting(name, text, place_at(places, pc.index(written, text).as_py()))

        def note(text: str, read: Readings, times: int) -> None:
            if read.is_ambiguous:
                tally.ambiguous += times
                if (doubt := _doubt(text, read, setting)) not in tally.doubts:
                    tally.doubts[doubt] = sighting(text)
            elif read.usual != read.other:
                side = read.usual is None
                tally.votes[side] += times
                if len(seen := tally.witnesses[side]) < 2 and text not in seen:
                    seen[text] = sighting(text)
            elif setting == "day_first" and not tally.short_year and SHORT_YEAR.fullmatch(text):
                tally.short_year = sighting(text)

        if setting == "decimal":
            # Healthy fractions are many and mostly distinct, so one or two of each kind stand for the rest.
            fractions, values = _plain_fractions(written)
            for alike in filter(len, fractions):
                first = alike[0].as_py()
                note(first, read_number(first), len(alike))
                if (second := pc.index(pc.equal(alike, alike[0]), False).as_py()) >= 0:
                    note(alike[second].as_py(), read_number(alike[second].as_py()), 0)
        else:
            values = _split(written, PLAIN_TIME)[1]
        if len(values):
            tally.odd = True
            for example in Alike(values, setting).examples():
                note(*example)

    def _whole(self, setting: Setting) -> _Tally:
        return _Tally.pooled(tally for name, tally in self._tallies.items() if self._settings[name] == setting)

    def locale(self, stated: Mapping[Setting, bool]) -> Locale | None:
        """None if the contract's own spellings read all of the file."""
        locale, wholes = Locale(), {setting: self._whole(setting) for setting in SETTINGS}
        for setting, whole in wholes.items():
            if (side := stated.get(setting, whole.verdict(whole.filled))) is not None:
                locale.sides[setting] = side
        for name, setting in self._settings.items():
            decided = self._decide(name, wholes[setting], stated.get(setting))
            if isinstance(decided, Stop):
                locale.stops[name], decided = (self._message(decided), decided.advice), None
            tally = self._tallies[name]
            if (tally.odd or tally.ambiguous) and (decided is None or decided != locale.sides.get(setting)):
                locale.columns[name] = decided
        odd = any(tally.odd or tally.ambiguous for tally in self._tallies.values())
        matters = odd or locale.stops or any(stated.values()) or (self._cleaned and stated)
        return locale if matters else None

    def leanings(self, setting: Setting) -> Iterator[Leaning]:
        whole = self._whole(setting)
        for name, tally in self._tallies.items():
            if self._settings[name] == setting:
                decided = self._decide(name, whole, None)
                shown_by_half = {side for side, votes in tally.votes.items() if votes * 2 >= tally.filled}
                yield Leaning(
                    sides={decided} if isinstance(decided, bool) else shown_by_half,
                    certain=isinstance(decided, bool),
                    votes=tally.votes.total(),
                    undecided=tally.ambiguous if isinstance(decided, Stop) else 0,
                )

    def _decide(self, name: str, whole: _Tally, stated: Side) -> Side | Stop:
        own, setting = self._tallies[name], self._settings[name]
        if own.short_year and not own.ambiguous and not own.votes.total():
            advice = f'Set format for the column {name}, such as "%d/%m/%y".'
            return Stop(own.short_year, "has a year of two digits", advice)
        if stated is not None:
            return self._follow(own, whole, setting, stated)
        if (side := own.verdict(own.ambiguous)) is not None or not own.ambiguous:
            return side
        if (side := whole.verdict(own.ambiguous)) is not None and own.bears_out(side):
            return side
        first = next(iter(own.doubts.values()))
        if setting == "day_first":
            advice = "Set {} to true or false."
            return Stop(first, "could have the day or the month first", advice)
        if self._point_is_usual(name) and own.bears_out(False) and whole.votes[True] == own.votes[True]:
            return False
        return Stop(first, "could have a decimal or a thousands mark", 'Set {} to "." or ",".')

    def _point_is_usual(self, name: str) -> bool:
        doubts = self._tallies[name].doubts.keys()
        if self._columns[name].type == "integer":
            return "comma" in doubts and "point" not in doubts  # 1,234 is no whole number in any other way.
        return doubts == {"point"} and self._separator in ("", ",")

    def _follow(self, own: _Tally, whole: _Tally, setting: Setting, stated: bool) -> Side | Stop:
        # A column that shows nothing itself is in doubt if the rest of its file contradicts the setting.
        judge = whole if own.ambiguous and not own.votes.total() and whole.votes[not stated] > 1 else own
        if judge.bears_out(stated):
            return stated
        # Early in a month no date shows its order, so a source that has changed it must be stopped while it shows.
        if own.ambiguous or (setting == "day_first" and own.votes[not stated] > 1):
            problem = (
                f"has {_WAYS[setting][not stated]}, and such values contradict {setting}: {_STATED[setting][stated]}"
            )
            return Stop(judge.witness(not stated), problem, "Correct the file, or {}.")
        return stated if setting == "day_first" else None

    def _message(self, stop: Stop) -> str:
        name, text, (file, line) = stop.sighting
        value = "a value" if self._columns[name].sensitive else quoted(shown(text), "a value")
        return f"{file} cannot be read: {value} in the column {name} ({line}) {stop.problem}."


def _plain_fractions(numbers: pa.Array) -> tuple[list[pa.Array], pa.Array]:
    """Those that clearly have a decimal point and those that may, and then the values that are no plain numbers."""
    if not pc.ascii_is_decimal(numbers).false_count:
        return [], numbers[:0]
    numbers = numbers.filter(pc.invert(pc.ascii_is_decimal(pc.ascii_ltrim(numbers, "-"))))
    clear, others = _split(numbers, CLEARLY_POINT)
    unclear, odd = _split(others, PLAIN_NUMBER)
    return [clear, unclear], odd


def _split(values: pa.Array, pattern: str) -> tuple[pa.Array, pa.Array]:
    """Those that match, and the others."""
    matches = pc.match_substring_regex(values, pattern)
    return values.filter(matches), values.filter(pc.invert(matches))


def gather(
    chunks: Iterable[Chunk], columns: Mapping[str, Column], cleaned_from: Sequence[str] | None = None
) -> dict[int, Evidence]:
    """By batch, since each file has its own habits. Records that come from no file have none."""
    files: dict[int, Evidence] = {}
    for chunk in chunks:
        if (separator := separator_of(chunk.records)) is None:
            break
        if chunk.batch not in files:
            files[chunk.batch] = Evidence(columns, separator, cleaned_from)
        files[chunk.batch].learn(chunk)
    return files


def guess(files: Iterable[Evidence], setting: Setting) -> Side:
    """The side for `add` to write down. A person gets to see it, so half of a short column is enough for a date."""
    leanings = [leaning for evidence in files for leaning in evidence.leanings(setting)]
    undecided = sum(leaning.undecided for leaning in leanings)
    usable = [one for one in leanings if one.sides and (one.certain or setting == "day_first" or not undecided)]
    # Where columns or files differ, a setting would contradict some of them.
    sides = {side for leaning in usable for side in leaning.sides}
    enough = sum(leaning.votes for leaning in usable) * _MOST_DECIDED >= undecided
    return sides.pop() if len(sides) == 1 and enough else None


def stated_sides(decimal: str | None, day_first: bool | None) -> dict[Setting, bool]:
    sides: dict[Setting, Side] = {"decimal": None if decimal is None else decimal == ",", "day_first": day_first}
    return {setting: side for setting, side in sides.items() if side is not None}


class Locales:
    """Those of a pull's files."""

    def __init__(self, files: Mapping[int, Evidence], stated: Mapping[Setting, bool]) -> None:
        found = {batch: evidence.locale(stated) for batch, evidence in files.items()}
        self._notes = {
            batch: locale.model_dump_json(exclude_defaults=True) for batch, locale in found.items() if locale
        }

    @classmethod
    def of(cls, chunks: Iterable[Chunk], table: Table, source: Source) -> "Locales":
        # Cleaning may move a value into a sensitive column.
        hidden = {"sensitive": True} if table.clean and table.sensitive else {}
        columns = {
            origin: table.column_as_cast(name).model_copy(update=hidden) for name, origin in table.inputs.items()
        }
        cleaned_from = [column.name for column in table.source_columns] if table.clean else None
        return cls(gather(chunks, columns, cleaned_from), stated_sides(*source.locale))

    def noted(self, chunk: Chunk) -> Chunk:
        """With its file's locale on each record. A record from quarantine has brought its own."""
        records = chunk.records
        if separator_of(records) is None:
            return chunk
        if note := self._notes.get(chunk.batch):
            return replace(chunk, records=as_file_texts(records).append_column(LOCALE, pa.repeat(note, len(records))))
        return replace(chunk, records=records.select([name for name in records.column_names if name != REAL_NUMBERS]))


def as_now_stated(record: Row, table: Table, source: Source) -> Row:
    """A record from quarantine, with its file's locale corrected by any setting that has changed since."""
    if LOCALE not in record:
        return record
    locale = Locale.model_validate_json(record[LOCALE])
    changed = {key: side for key, side in stated_sides(*source.locale).items() if locale.sides.get(key) != side}
    locale.sides |= changed
    for name, origin in table.inputs.items():
        if setting_for(table.columns[name]) in changed:
            locale.columns.pop(origin, None)
    return record | {LOCALE: locale.model_dump_json(exclude_defaults=True)}
