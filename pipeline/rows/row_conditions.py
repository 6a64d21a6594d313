"""An expectation's `row_condition`. Great Expectations compares its values with a column just as they are written."""

from collections.abc import Callable
from typing import Any

from pipeline.definition.schema import Table
from pipeline.definition.suite_limits import is_of_type
from pipeline.values import NUMBERS, TIMES, ColumnType
from pipeline.wording import suggestion

_LISTS = ("IN", "NOT_IN")
_EXAMPLE = """"row_condition": "col(\\"total\\") > 0", "condition_parser": "great_expectations\""""


def _parts(condition: Any) -> list[Any]:
    if condition.type in ("and", "or"):
        return [found for part in condition.conditions for found in _parts(part)]
    return [condition]


def require_fit_for_sql(condition: Any, table: Table) -> None:
    """Raises `ValueError` for what only pandas can evaluate."""
    times = [name for name, kind in table.types.items() if kind in TIMES]
    for part in _parts(condition):
        if part.type == "pass_through":
            raise ValueError(f"a rule about the whole table runs in the database, so write {_EXAMPLE}")
        if part.type == "comparison" and part.operator in _LISTS and part.column.name in times:
            raise ValueError("a rule about the whole table takes no list of times. Compare with each by itself")


def fit_to_columns(condition: Any, table: Table, as_time: Callable[[Any, ColumnType], Any]) -> None:
    """In place. Raises `ValueError` for a comparison that could not be made."""
    for part in (part for part in _parts(condition) if part.type != "pass_through"):
        names = [part.column.name, *([part.other_column.name] if part.type == "column_comparison" else [])]
        for name in names:
            if name not in table.columns:
                raise ValueError(f"its row_condition names no column: {name}. {suggestion(name, table.columns)}")
        kind, *others = (table.columns[name].type for name in names)
        if others and others != [kind] and not {kind, *others} <= set(NUMBERS):
            raise ValueError(f"its row_condition compares {' with '.join(names)}, which differ in type")
        if part.type == "comparison":
            is_list = part.operator in _LISTS
            values = [_fitted(v, names[0], kind, as_time) for v in (part.parameter if is_list else [part.parameter])]
            part.parameter = values if is_list else values[0]


def _fitted(value: Any, name: str, kind: ColumnType, as_time: Callable[[Any, ColumnType], Any]) -> Any:
    if kind in TIMES:
        return as_time(value, kind)
    if kind == "boolean" and value in (0, 1):
        return bool(value)
    if kind != "json" and is_of_type(value, kind):
        return value
    raise ValueError(f"its row_condition compares {name}, which is {kind}, with {value!r}")
