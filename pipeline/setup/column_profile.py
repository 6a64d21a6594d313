"""What a column's data is like: first the type that all its values fit, then their figures."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.definition.schema import Column
from pipeline.rows.alike import translated
from pipeline.rows.cast import LONGEST_KEY_BYTES, cast, cast_respelt, survives_as_float
from pipeline.rows.locale import STRAY_PROBLEMS, Respelt
from pipeline.rows.spelling import Setting, read_number, read_time
from pipeline.rows.usual_values import trimmed
from pipeline.setup.names import suggests
from pipeline.sources.record_digests import record_digests
from pipeline.sources.record_places import place_at
from pipeline.sources.text_bytes import is_made_of
from pipeline.values import NUMBERS, ColumnType

# What SQLite keeps exactly, so that the definition suits both databases.
_DECIMAL_DIGITS = 15
_NULL_MARKERS = ("NA", "N/A", "n/a", "na", "NULL", "null", "None", "none", "NaN", "nan", "#N/A", "-", "--", "?", "\\N")
_TRUTHS = {"true", "false", "yes", "no", "y", "n", "wahr", "falsch"}
_IP_ADDRESS = r"([12]?[0-9]{1,2}\.){3}[12]?[0-9]{1,2}"
# A number that reads the same after a cast.
_CAST_NUMBER = r"^(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9])$"
# Those, and how a real number arrives from a database, such as 7.0.
_STORED_NUMBER = _CAST_NUMBER + r"|^-?[0-9]+\.0$|^-?[0-9](\.[0-9]+)?e[+-][0-9]+$"
# Neither database keeps them.
_NANOSECONDS = r":[0-9]{2}[.,][0-9]{6}0*[1-9]"
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
_DOCUMENT = r"(?s)^(\{.*\}|\[.*\])$"
_DIGITS_TO_ONES = bytes.maketrans(b"023456789", b"111111111")


def _one_of_each_form(texts: pa.Array) -> list[str]:
    """The first of those that differ only in digits which do not bear on their kind. The cast judges the rest."""
    if not len(texts):
        return []
    is_code = pc.match_substring_regex(texts, rf"^\D*0|^{_IP_ADDRESS}$").cast(pa.string())
    forms = pc.binary_join_element_wise(translated(texts, _DIGITS_TO_ONES), is_code, "")
    forms = pc.if_else(pc.match_substring_regex(texts, _DOCUMENT), "", forms)
    firsts: list[str] = texts.take(pc.index_in(pc.unique(forms), forms)).to_pylist()
    return firsts


def _any(values: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())


def _kind_of(text: str) -> str:
    if text.lower() in _TRUTHS:
        return "boolean"
    if re.fullmatch(_IP_ADDRESS, text):
        return "text"
    # A leading zero or plus, or a bare exponent, is part of a code and would be lost.
    if any(read_number(text)) and not re.match(r"-?0[0-9]|\+|[0-9]+[eE][0-9]+$", text):
        return "number"
    if (time := next(filter(None, read_time(text)), None)) and not text.isdigit():
        return "date" if len(time) == len("2000-01-01") else "timestamp"
    return "json" if text[0] + text[-1] in ("{}", "[]") else "text"


def _names_offset(text: str) -> bool:
    return any(re.search("T.*[+-]", reading) for reading in read_time(text) if reading)


def _may_have_fraction(text: str) -> bool:
    """In either reading: proposing an integer for 1,234 would itself decide that the comma marks thousands."""
    return any(not reading.lstrip("-").isdigit() for reading in read_number(text) if reading)


@dataclass(frozen=True)
class Circumstances:
    """What is known of a table besides its values."""

    # Whether its format tells text from numbers and from null. CSV does not, and the people who fill sheets do not.
    typed: bool
    timezone: str | None
    # The sides that the user gave for a file.
    stated: Mapping[Setting, bool]
    # For temporary files.
    folder: Path


@dataclass
class ColumnProfile:
    original: str
    name: str = ""
    declared: str = ""
    type: ColumnType = "text"
    kinds: set[str] = field(default_factory=set)
    markers: set[str] = field(default_factory=set)
    truths: set[str] = field(default_factory=set)
    has_fraction: bool = False
    # Some number surely has too many digits, which spares trying that type on all.
    exceeds_decimal: bool = False
    has_email: bool = False
    has_offset: bool = False
    has_nanoseconds: bool = False
    lacks_offset: bool = False
    # The source has it as text, and a cast would change how some value is spelt.
    spelling_matters: bool = False
    # How many values have another decimal mark or day order than the rest, and so will be quarantined.
    misspelt: int = 0
    sometimes_absent: bool = False
    filled: int = 0
    # The first value that made it text, its place, and how many more of its values are numbers than are not.
    stray: str = ""
    stray_place: str = ""
    numbers_lead: int = 0
    least: Decimal | None = None
    most: Decimal | None = None
    longest: int = 0
    hashes: list[NDArray[np.uint64]] = field(default_factory=list)

    def look_at(self, values: pa.Array, places: pa.Array | None) -> None:
        values = trimmed(values)
        is_text = "text" in self.kinds
        distinct, counts = (values, 1) if is_text else pc.value_counts(values).flatten()
        plain = pc.match_substring_regex(distinct, _PLAIN_NUMBER)
        if plain.true_count and not plain.false_count:
            self.numbers_lead += len(values) - values.null_count
            self._look_at_plain_numbers(distinct.drop_null())
            return
        numbers = pc.match_substring_regex(distinct, r"^-?[0-9][0-9.,]*$")
        self.numbers_lead += pc.sum(pc.multiply(pc.if_else(numbers, 1, -1), counts), min_count=0).as_py()
        others = distinct.filter(pc.invert(plain))
        self.has_email = self.has_email or _any(others, r"[\w.+-]@[\w-]+\.[A-Za-z]")
        if plain.true_count:
            self._look_at_plain_numbers(distinct.filter(plain))
        for text in () if is_text else _one_of_each_form(others):
            if text in _NULL_MARKERS:
                self.markers.add(text)
            elif text:
                self.kinds.add(kind := _kind_of(text))
                self.truths |= {text.lower()} if kind == "boolean" else set()
                self.has_offset = self.has_offset or (kind == "timestamp" and _names_offset(text))
                self.has_fraction |= kind == "number" and _may_have_fraction(text)
                if kind == "text":
                    self.stray = text
                    self.stray_place = str(place_at(places, pc.index(values, text).as_py()))
                    break
        if "timestamp" in self.kinds and "text" not in self.kinds:
            self.has_nanoseconds |= _any(others, _NANOSECONDS)

    def _look_at_plain_numbers(self, numbers: pa.Array) -> None:
        self.kinds.add("number")
        self.has_fraction = self.has_fraction or not is_made_of(numbers, b"-0123456789")
        lengths = pc.binary_length(numbers)
        if not self.exceeds_decimal and (length := pc.max(lengths).as_py()) > _DECIMAL_DIGITS:
            longest = numbers.slice(pc.index(lengths, length).as_py(), 1)
            self.exceeds_decimal = bool(cast(longest, Column(type="decimal"), decimal_digits=_DECIMAL_DIGITS).failures)

    def look_at_spelling(self, values: pa.Array, *, surely_text: bool) -> None:
        """For values that the source may have as text. Times are exempt, as JSON and SQLite can only have them so."""
        if "text" in self.kinds or self.spelling_matters:
            return
        distinct = pc.unique(values).drop_null()
        if self.markers or _any(distinct, r"^\s*$"):
            self.spelling_matters = True
        elif self.kinds == {"json"}:
            as_json = cast(distinct, Column(type="json"), decimal_digits=_DECIMAL_DIGITS).values
            self.spelling_matters = not as_json.equals(distinct)
        elif self.kinds in ({"number"}, {"boolean"}):
            kept = f"{_CAST_NUMBER if surely_text else _STORED_NUMBER}|^(true|false)$"
            self.spelling_matters = pc.all(pc.match_substring_regex(distinct, kept)).as_py() is False

    def first_guess(self, timezone: str | None) -> ColumnType:
        stated: dict[str, ColumnType] = {kind: kind for kind in ("boolean", *NUMBERS, "date", "json")}
        if self.declared in stated:
            return stated[self.declared]
        zoned = timezone or self.has_offset or (self.declared == "timestamp" and not self.kinds)
        time: ColumnType = "timestamp" if zoned else "local_timestamp"
        if self.has_nanoseconds:
            return "text"
        if self.declared in ("timestamp", "local_timestamp"):
            return time
        if self.spelling_matters:
            return "text"
        if self.kinds == {"number"}:
            # A version 1.10 is not 1.1, but a mobile_share of 0.10 is a number.
            if suggests(self.name, "code") and (not self.has_fraction or suggests(self.name.split("_")[-1], "code")):
                return "text"
            return "integer" if not self.has_fraction else "float" if self.exceeds_decimal else "decimal"
        if self.kinds == {"boolean"}:
            # A lone "no" could be Norway.
            return "boolean" if len(self.truths) > 1 or self.truths & {"true", "false", "yes"} else "text"
        if self.kinds and self.kinds <= {"date", "timestamp"}:
            return time if "timestamp" in self.kinds else "date"
        return "json" if self.kinds == {"json"} else "text"

    @property
    def sensitive(self) -> bool:
        about_it = self.type == "boolean" or self.name.endswith(("_id", "_count"))
        return self.has_email or (suggests(self.name, "personal") and not about_it)

    def contract(self, circumstances: Circumstances) -> Column:
        return Column(
            type=self.type,
            sensitive=self.sensitive,
            timezone=circumstances.timezone or "UTC" if self.type == "timestamp" else None,
            keep_empty=circumstances.typed,
            null_markers=tuple(sorted(self.markers)) if self.type != "text" else (),
        )

    def measure(
        self, written: pa.Array, places: pa.Array | None, respelt: Respelt, contract: Column, may_be_key: bool
    ) -> bool:
        """Returns whether they fit the type as they are, but for strays."""
        result, values = cast_respelt(written, respelt, contract, decimal_digits=_DECIMAL_DIGITS), respelt.values
        unfit = (row for row, (problem, _) in result.failures.items() if problem not in STRAY_PROBLEMS)
        if self.type != "text" and (row := next(unfit, None)) is not None:
            if _kind_of(text := result.failures[row][1]) == "text":  # Such as 30 February.
                self.stray, self.stray_place = text, str(place_at(places, row))
            return False
        if self.type == "float" and not _exact_as_floats(values):
            return False
        self.misspelt += len(result.failures) if self.type != "text" else 0
        good = result.values.drop_null()
        self.filled += len(good)
        if not len(good):
            return True
        if self.type in NUMBERS:
            ends = pc.min_max(good if self.type == "integer" else good.cast(pa.float64())).as_py().values()
            least, most = (Decimal(str(float(end))) for end in ends)
            self.least = least if self.least is None else min(least, self.least)
            self.most = most if self.most is None else max(most, self.most)
            self.longest = max(self.longest, *(len(str(end)) for end in ends))
        if self.type == "text":
            self.longest = max(self.longest, pc.max(pc.binary_length(good)).as_py())
        for kind, pattern in (("fraction", r"\."), ("fine fraction", r"\.[0-9]{3}")):
            if self.type == "decimal" and kind not in self.kinds and _any(good, pattern):
                self.kinds.add(kind)
        if self.type == "timestamp" and not self.lacks_offset:
            times = pc.unique(values.filter(result.values.is_valid()))
            self.lacks_offset = not all(map(_names_offset, _one_of_each_form(trimmed(times))))
        if may_be_key:
            self.hashes.append(record_digests(pa.table({"key": good.cast(pa.string())})))
        return True

    def settle(self) -> None:
        """Choose, among the types that fit, the one that next month's values will fit too."""
        if self.declared in NUMBERS:
            return
        if self.type == "decimal" and suggests(self.name, "id") and "fraction" not in self.kinds:
            self.type = "integer"
        elif (
            self.type == "integer"
            and suggests(self.name, "money")
            and not suggests(self.name, "id")
            and self.longest < 13
        ):
            self.type = "decimal"
        elif self.type == "decimal" and "fine fraction" in self.kinds and not suggests(self.name, "money"):
            self.type = "float"

    @property
    def distinct(self) -> NDArray[np.uint64]:
        return np.unique(np.concatenate(self.hashes)) if self.hashes else np.array([], np.uint64)

    def could_be_key(self, rows: int) -> bool:
        return (
            self.filled == rows == len(self.distinct)
            and self.longest <= LONGEST_KEY_BYTES
            and self.type in ("text", "integer")
        )


def _exact_as_floats(values: pa.Array) -> bool:
    long = values.filter(pc.match_substring_regex(values, r"^\s*[+-]?[0-9][0-9.]{15,}([eE][+-]?[0-9]+)?\s*$"))
    long = trimmed(long)
    # One that is the shortest spelling of a float needs no closer look.
    others = long.filter(pc.not_equal(long.cast(pa.float64()).cast(pa.string()), long))
    return all(map(survives_as_float, pc.unique(others).to_pylist()))
