"""Which expectations of a suite are so plain that Arrow can tell when every value passes."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

from pipeline.definition.schema import Table
from pipeline.definition.suites import GREATEST_NUMBER, IN_RANGE, IN_SET, MATCHING, NOT_NULL, Rule
from pipeline.values import NUMBERS, ColumnType


def is_plain(rule: Rule, table: Table) -> bool:
    """Anything unusual is left to Great Expectations, which also says what is wrong with it."""
    arguments = dict(rule.arguments)
    if (column := arguments.pop("column", None)) not in rule.columns:
        return False
    kind = table.columns[column].type
    if rule.type == NOT_NULL:
        return not arguments
    if rule.type == IN_SET and arguments.keys() == {"value_set"}:
        values = arguments["value_set"]
        return isinstance(values, list) and bool(values) and all(_is_value(value, kind) for value in values)
    if rule.type == IN_RANGE and arguments and arguments.keys() <= {"min_value", "max_value"} and kind != "text":
        bounds = [arguments[name] for name in ("min_value", "max_value") if name in arguments]
        return all(_is_value(bound, kind) for bound in bounds) and bounds == sorted(bounds)
    if rule.type == MATCHING and arguments.keys() == {"regex"} and kind == "text":
        with suppress(re.error, TypeError):
            return bool(re.compile(arguments["regex"]).pattern)
    return False


def _is_value(written: Any, kind: ColumnType) -> bool:
    if kind in NUMBERS:
        fitting = (int,) if kind == "integer" else (int, float)
        return type(written) in fitting and abs(written) <= GREATEST_NUMBER
    if kind == "date":
        with suppress(ValueError, TypeError):
            return bool(date.fromisoformat(written).isoformat() == written)
    return kind == "text" and isinstance(written, str)
