"""Sorts numbers and times into groups that are read alike, so that Python reads only one pattern for each group."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.rows.spelling import Readings, Setting, read_number, read_time

_NUMBER = r"^-?[0-9]([0-9.,' ]*[0-9])?([eE][+-]?[0-9]+)?$"
_TIME = r"^(?P<day>[0-9./-]+) (?P<hour>[0-9]{1,2})(?P<minute>:[0-9]{2})(?P<second>:[0-9]{2})?(?P<half> ?[AaPp][Mm])?$"
_TO_ONES = bytes.maketrans(b"23456789", b"11111111")


class Alike:
    """A number's pattern keeps its marks and its zeros, and a time's keeps its day. Any other value is its own."""

    def __init__(self, values: pa.Array, setting: Setting) -> None:
        """None of them is null."""
        self._values, self._setting = values, setting
        if setting == "decimal":
            self._is_grouped = pc.match_substring_regex(values, _NUMBER)
            patterns = pc.if_else(self._is_grouped, _shapes(values), values)
        else:
            days, self._clocks = _days_and_clocks(values)
            patterns = pc.if_else(self._clocks.is_valid(), days, values)
        encoded = patterns.dictionary_encode()
        self._groups = encoded.indices
        # In the order of their first values.
        self.patterns: list[str] = encoded.dictionary.to_pylist()
        self.readings = list(map(read_number if setting == "decimal" else read_time, self.patterns))

    def examples(self) -> Iterator[tuple[str, Readings, int]]:
        """Each group's first value with the group's size, and then a second one with 0, where it has one."""
        groups = self._groups.to_numpy()
        _, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
        firsts = self._values.take(starts)
        yield from zip(firsts.to_pylist(), self.readings, sizes.tolist(), strict=True)
        others = pc.indices_nonzero(pc.not_equal(self._values, firsts.take(groups))).to_numpy()
        varied, starts = np.unique(groups[others], return_index=True)
        for text, group in zip(self._values.take(others[starts]).to_pylist(), varied.tolist(), strict=True):
            yield text, self.readings[group], 0

    def members(self, chosen: list[bool]) -> list[str]:
        """The values of these groups."""
        texts: list[str] = self._values.filter(pa.array(chosen, pa.bool_()).take(self._groups)).to_pylist()
        return texts

    def on(self, side: bool | None) -> pa.Array:
        """Each value in the contract's spelling, or null. See `Readings.on`."""
        plain = pa.array([read.on(side) for read in self.readings], pa.string()).take(self._groups)
        if self._setting == "day_first":
            return pc.binary_join_element_wise(plain, pc.fill_null(self._clocks, ""), "")
        by_point = pa.array([read.on(side) == read.usual for read in self.readings], pa.bool_()).take(self._groups)
        bare = _without(_without(self._values, " "), "'")
        numbers = pc.if_else(by_point, _without(bare, ","), pc.replace_substring(_without(bare, "."), ",", "."))
        return pc.if_else(pc.and_(self._is_grouped, plain.is_valid()), numbers, plain)


def _without(values: pa.Array, mark: str) -> pa.Array:
    return pc.replace_substring(values, mark, "")


def _shapes(numbers: pa.Array) -> pa.Array:
    # More than three digits in a row are no group of thousands, whichever they are.
    return translated(pc.replace_substring_regex(numbers, "[0-9]{4,}", "1111"), _TO_ONES)


def translated(values: pa.Array, table: bytes) -> pa.Array:
    """As by `bytes.translate`. None of them is null."""
    _, offsets, data = values.buffers()
    letters = pa.py_buffer(data.to_pybytes().translate(table))
    return pa.Array.from_buffers(pa.string(), len(values), [None, offsets, letters], offset=values.offset)


def _days_and_clocks(times: pa.Array) -> tuple[pa.Array, pa.Array]:
    """A clock is in the contract's spelling, from the T on. It is null for a time of any other form."""
    day, hour, minute, second, half = pc.extract_regex(times, _TIME).flatten()
    hours = pc.binary_join_element_wise("2000-01-01 ", hour, ":00", half, "").dictionary_encode()
    read = (read_time(text).usual for text in hours.dictionary.to_pylist())
    starts = pa.array([time and time[10:13] for time in read], pa.string()).take(hours.indices)
    return day, pc.binary_join_element_wise(starts, minute, pc.if_else(pc.equal(second, ""), ":00", second), "")
