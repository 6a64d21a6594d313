"""Spares Great Expectations the values whose verdict follows from one that it has given.

It calls Python for each value, and each question costs milliseconds. So a rule about single values sees each one once.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.suites import IN_RANGE, NOT_NULL
from pipeline.rows.usual_values import only_where
from pipeline.values import NUMBERS, TIMES, ColumnType

_ABOUT_NULLS = ("expect_column_values_to_be_null", NOT_NULL)
_ABOUT_LENGTHS = ("expect_column_value_lengths_to_be_between", "expect_column_value_lengths_to_equal")
_BYTES_REMEMBERED = 100_000
_PROBES = 32
_FAR = 10**15

# Takes values and their type, and returns the offsets of those that fail.
Ask = Callable[[pa.Array, ColumnType], list[int]]


class Verdicts:
    """Those of one rule with its arguments, on any column of one type."""

    def __init__(self, rule_type: str, arguments: Mapping[str, Any], kind: ColumnType) -> None:
        self._kind = kind
        self._sees_nulls = rule_type in _ABOUT_NULLS
        self._sees_lengths = rule_type in _ABOUT_LENGTHS and kind == "text"
        self._is_range = rule_type == IN_RANGE and kind in (*NUMBERS, *TIMES)
        bounds = (arguments.get(name, far) for name, far in (("min_value", -_FAR), ("max_value", _FAR)))
        self._ends = [int(bound) for bound in bounds if isinstance(bound, int | float) and abs(bound) <= _FAR]
        self._judged: pa.Array | None = None
        self._failed: pa.Array | None = None
        # The least and the greatest value that passed a range. All between them do.
        self._passed: pa.Array | None = None

    def judge(self, column: pa.Array, ask: Ask) -> tuple[int, list[int]]:
        """How many values were checked, and the offsets of those that fail."""
        values = self._as_seen(column)
        if values.null_count == len(values) and not self._judged and not self._passed:
            self._ask(values[:0], ask)  # So that a wrong rule is found even without a value.
        if self._judged is None:
            self._judged = self._failed = self._passed = pa.array([], values.type)
            if self._is_range and self._kind in NUMBERS:
                # If the ends of the range pass, no healthy value needs another question.
                self._ask(pa.array([end + step for end in self._ends for step in (-1, 0, 1)], values.type), ask)
        judged, failed, new = self._judged, self._failed, self._beyond_range(values)
        new = pc.unique(new if self._sees_nulls else new.drop_null())
        new = new.filter(pc.invert(pc.is_in(new, judged)))
        if self._is_range and len(new) > _PROBES:
            self._ask(new.sort().take(np.linspace(0, len(new) - 1, _PROBES).astype(int)), ask)
            new = self._beyond_range(new)
        if len(new):
            judged, failed = pa.concat_arrays([judged, new]), pa.concat_arrays([failed, self._ask(new, ask)])
            if judged.nbytes < _BYTES_REMEMBERED:
                self._judged, self._failed = judged, failed
        offsets = pc.indices_nonzero(pc.is_in(values, failed)).to_pylist() if failed else []
        return len(values) - (0 if self._sees_nulls else values.null_count), offsets

    def _as_seen(self, column: pa.Array) -> pa.Array:
        """Without what the rule cannot tell apart."""
        if self._sees_nulls:
            return only_where(column.is_valid(), column.is_valid())
        if self._sees_lengths:
            return pc.utf8_length(column)
        return column.cast(pa.float64()) if self._is_range and self._kind == "decimal" else column

    def _beyond_range(self, values: pa.Array) -> pa.Array:
        if not self._passed:
            return values
        return values.filter(pc.or_(pc.less(values, self._passed[0]), pc.greater(values, self._passed[1])))

    def _ask(self, values: pa.Array, ask: Ask) -> pa.Array:
        """Returns those that fail."""
        shown = pc.binary_repeat("x", values) if self._sees_lengths else values
        failed = values.take(pa.array(ask(shown, "boolean" if self._sees_nulls else self._kind), pa.int64()))
        if self._is_range and len(failed) < len(values):
            passed = pa.concat_arrays([self._passed, values.filter(pc.invert(pc.is_in(values, failed)))]).sort()
            self._passed = passed.take([0, len(passed) - 1])
        return failed
