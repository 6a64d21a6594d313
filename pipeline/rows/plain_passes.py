"""Spares a healthy run the import of Great Expectations, where its rules are plain.

It can only say that every value passes. If one might not, Great Expectations is asked, and its verdict counts.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.suites import IN_RANGE, IN_SET, MATCHING, NOT_NULL, Rule
from pipeline.values import ColumnType


@dataclass(frozen=True)
class RowAnswer:
    checked: int
    failed: list[int]


def plain_pass(rule: Rule, column: pa.ChunkedArray, kind: ColumnType) -> RowAnswer | None:
    if rule.type == NOT_NULL:
        return None if column.null_count else RowAnswer(len(column), [])
    values = column.drop_null().cast(pa.float64()) if kind == "decimal" else column.drop_null()
    return RowAnswer(len(values), []) if not len(values) or _all_pass(rule, values) else None


def _all_pass(rule: Rule, values: pa.ChunkedArray) -> bool:
    def typed(written: list[Any]) -> pa.Array:
        return pa.array(written).cast(values.type)

    if rule.type == IN_SET:
        return bool(pc.all(pc.is_in(values, typed(rule.arguments["value_set"]))).as_py())
    if rule.type == MATCHING:
        return _all_match(rule.arguments["regex"], values)
    assert rule.type == IN_RANGE
    bounds = (("min_value", pc.greater_equal), ("max_value", pc.less_equal))
    within = (compare(values, typed([rule.arguments[name]])[0]) for name, compare in bounds if name in rule.arguments)
    return all(pc.all(side).as_py() for side in within)


def _all_match(regex: str, values: pa.ChunkedArray) -> bool:
    """By the call that Great Expectations makes, since pandas chooses between two engines that differ on \\w and $."""
    import pandas as pd

    try:
        with warnings.catch_warnings(action="ignore"):  # Of a pattern with groups.
            return bool(pd.Series(pc.unique(values), dtype="str").str.contains(regex).all())
    except pa.ArrowInvalid:
        return False
