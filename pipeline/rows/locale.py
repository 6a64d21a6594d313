"""A file's decimal mark and day order, as a note on each of its records, and their use when a value is cast.

The record keeps the file's own text. One without a note is cast by the contract's spellings alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from pipeline.definition.schema import Column
from pipeline.errors import Advice, Failure
from pipeline.rows.alike import Alike
from pipeline.rows.spelling import CLEARLY_POINT, PLAIN_NUMBER, PLAIN_TIME, SHORT_YEAR, Readings, Setting, setting_for
from pipeline.rows.usual_values import trimmed
from pipeline.sources.real_numbers import is_real_number
from pipeline.values import LOCALE, NOTES

# False for a decimal point or the month first, and True for a decimal comma or the day first.
# With None, a value is taken if it has one reading, whichever that is.
Side = bool | None

_UNEXPECTED: dict[tuple[Setting, Side], str] = {
    ("decimal", False): "has a decimal comma where a point is expected",
    ("decimal", True): "has a decimal point where a comma is expected",
    ("day_first", False): "has the day first where the month is expected",
    ("day_first", True): "has the month first where the day is expected",
}
STRAY_PROBLEMS = frozenset(_UNEXPECTED.values())


class Undecided(Failure):
    """A file's values have two readings that nothing decides between, or contradict a setting."""


class Locale(BaseModel):
    # The file's. They are all that is known for a column that cleaning makes or renames.
    sides: dict[Setting, bool] = {}
    # By the source's name, the columns that are read otherwise.
    columns: dict[str, Side] = {}
    # The message and advice for each column that cannot be decided. Cleaning may yet convert its values.
    stops: dict[str, tuple[str, str]] = {}


@lru_cache(64)
def note_to_keep(note: str) -> str:
    """Without the messages, which quote other records."""
    return Locale.model_validate_json(note).model_dump_json(exclude={"stops"}, exclude_defaults=True)


@dataclass(frozen=True)
class Respelt:
    values: pa.Array
    # The texts that only the other side can read, each with its problem.
    strays: Mapping[str, str] = field(default_factory=dict)


def respell(values: pa.Array, name: str, column: Column, records: pa.Table, as_read: pa.Array | None = None) -> Respelt:
    """In the contract's spelling. `records` has each value's record, and `as_read` tells which cleaning left alone."""
    setting = setting_for(column)
    if not setting or LOCALE not in records.column_names:
        return Respelt(values)
    written = pc.if_else(is_real_number(records, name), None, values)
    written = written if as_read is None else pc.if_else(as_read, written, None)
    notes, strays = records[LOCALE].combine_chunks(), {}
    for note in pc.unique(notes).drop_null():
        locale, own = Locale.model_validate_json(note.as_py()), pc.if_else(pc.equal(notes, note), written, None)
        if name not in locale.columns and setting not in locale.sides:
            continue
        side, stop = locale.columns.get(name, locale.sides.get(setting)), locale.stops.get(name)
        settled = PLAIN_TIME if setting == "day_first" else CLEARLY_POINT if side or stop else PLAIN_NUMBER
        odd = pc.unique(own.filter(pc.invert(pc.match_substring_regex(own, settled))))
        odd = odd.filter(pc.invert(pc.is_in(trimmed(odd), pa.array(column.null_markers, pa.string()))))
        if not len(odd):
            continue
        alike = Alike(odd, setting)
        if stop and any(map(partial(_needs_decision, setting), alike.patterns, alike.readings)):
            raise Undecided(stop[0], Advice.to_set(setting, stop[1]))
        if side is not None:
            for text in alike.members([read.on(side) is None and any(read) for read in alike.readings]):
                strays[text.strip()] = _UNEXPECTED[setting, side]
        values = pc.coalesce(alike.on(side).take(pc.index_in(own, odd)), values)
    return Respelt(values, strays)


def _needs_decision(setting: Setting, text: str, read: Readings) -> bool:
    return read.is_ambiguous if setting == "decimal" else read.usual != read.other or bool(SHORT_YEAR.fullmatch(text))


def without_unit(values: pa.Array) -> pa.Array:
    """From the first digit to the last."""
    return pc.replace_substring_regex(values, r"^[^0-9]+|[^0-9]+$", "")


def _digits(values: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(values, "[^0-9]+", "")


class Cells:
    """The records behind a cleaning function's rows, one for each."""

    def __init__(self, records: pa.Table) -> None:
        self._records = records
        self._spellings: dict[str, tuple[pa.Array, pa.Array]] = {}

    def left_as_read(self, values: pa.Array, name: str) -> pa.Array:
        """Which values are still spelt as in their record, but for a unit around them.

        A value stems from the cell of its own name if that has its digits, and otherwise from any cell that has them.
        """
        digits, spelling, origins = _digits(values), without_unit(values), self._records.column_names

        def alike(origin: str) -> pa.Array:
            """Null where the cell has other digits."""
            cell_digits, cell_spelling = self._spelling(origin)
            return pc.if_else(pc.equal(cell_digits, digits), pc.equal(cell_spelling, spelling), None)

        named = alike(name) if name in origins else pa.nulls(len(values), pa.bool_())
        others = [origin for origin in origins if origin not in (name, *NOTES)]
        if others and named.null_count > values.null_count:
            all_alike = pc.min_element_wise(*(alike(other).cast(pa.int8()) for other in others))
            named = pc.coalesce(named, all_alike.cast(pa.bool_()))
        return pc.fill_null(named, False)

    def _spelling(self, origin: str) -> tuple[pa.Array, pa.Array]:
        """A real number has digits, but no spelling of the file's."""
        if origin not in self._spellings:
            cells = self._records[origin].combine_chunks()
            spelt = pc.if_else(is_real_number(self._records, origin), "", without_unit(cells))
            self._spellings[origin] = _digits(cells), spelt
        return self._spellings[origin]
