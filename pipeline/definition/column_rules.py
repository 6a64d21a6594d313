"""A column's `one_of`, `min`, `max`, `pattern` and `unique`, as expectations of its table's suite."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from pipeline.definition.schema import Column, Table
from pipeline.definition.settings import Document
from pipeline.definition.suites import GREATEST_NUMBER, IN_RANGE, IN_SET, MATCHING, UNIQUE, Rule, whole_value
from pipeline.values import NUMBERS, TIMES, ColumnType, as_text
from pipeline.wording import listed

_TYPES: dict[str, tuple[ColumnType, ...]] = {
    "one_of": ("text", "boolean", *NUMBERS, *TIMES),
    "min": (*NUMBERS, *TIMES),
    "max": (*NUMBERS, *TIMES),
    "pattern": ("text",),
    "unique": ("text", "boolean", *NUMBERS, *TIMES),
}


def column_rules(document: Document, name: str, table: Table) -> Iterator[Rule]:
    for column in table.columns:
        yield from _ColumnRules(document, name, table, column).rules()


class _ColumnRules:
    def __init__(self, document: Document, name: str, table: Table, column: str) -> None:
        self._document, self._location = document, ("tables", name, "columns", column)
        self._table, self._name, self._column = table, column, table.columns[column]

    @contextmanager
    def _blaming(self, setting: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OverflowError, re.error) as error:
            raise self._document.invalid((*self._location, setting), str(error)) from None

    def _rule(self, kind: str, words: str, **arguments: Any) -> Rule:
        arguments = {"column": self._name, **arguments}
        return Rule(
            self._document.name, kind, arguments, words, self._column.severity, is_on_column=True, is_plain=True
        )

    def rules(self) -> Iterator[Rule]:
        column = self._column
        self._require_fit()
        if column.one_of:
            with self._blaming("one_of"):
                values = [_argument(self._typed(value)) for value in column.one_of]
            words = listed([str(as_text(value)) for value in column.one_of], most=10)
            yield self._rule(IN_SET, f"one of {words}", value_set=values)
        if column.min is not None or column.max is not None:
            yield self._range()
        if column.pattern is not None:
            with self._blaming("pattern"):
                re.compile(column.pattern)
                re.compile(regex := whole_value(column.pattern))
            yield self._rule(MATCHING, f"of the form {column.pattern}", regex=regex)
        if column.unique:
            yield self._rule(UNIQUE, "unique")

    def _require_fit(self) -> None:
        column = self._column
        stated = [s for s in _TYPES if (value := getattr(column, s)) is not None and value is not False]
        for setting in stated:
            with self._blaming(setting):
                if column.type not in _TYPES[setting]:
                    raise ValueError(f"this is for a column of {', '.join(_TYPES[setting])}, and not of {column.type}")
                if self._name not in self._table.inputs:
                    raise ValueError("Lockgate fills this column, so it takes no rule")
        if column.severity and not stated:
            raise self._document.invalid((*self._location, "severity"), f"this needs one of {', '.join(_TYPES)}")

    def _range(self) -> Rule:
        least, most, bounds = self._column.min, self._column.max, {}
        for setting, written in (("min", least), ("max", most)):
            with self._blaming(setting):
                if written is not None:
                    bounds[f"{setting}_value"] = self._typed(written, time.max if setting == "max" else time.min)
                if len(bounds) == 2 and bounds["min_value"] > bounds["max_value"]:
                    raise ValueError("this is less than min, so no value could pass")
        low, high = as_text(least), as_text(most)
        words = f"at least {low}" if high is None else f"at most {high}" if low is None else f"from {low} to {high}"
        return self._rule(IN_RANGE, words, **{name: _argument(bound) for name, bound in bounds.items()})

    def _typed(self, written: Any, time_of_day: time = time.min) -> Any:
        kind = self._column.type
        if kind in TIMES:
            return _time(written, self._table.column_as_cast(self._name), time_of_day)
        if written is None:
            raise ValueError("a missing value always passes, so leave it out. To refuse one, set required")
        if kind == "text" and not isinstance(written, str):
            raise ValueError(f"{as_text(written)} is not text. Put it in quotes")
        if kind == "boolean" and not isinstance(written, bool):
            raise ValueError(f"{written} is neither true nor false")
        if kind in NUMBERS and not (type(written) in (int, float) and abs(written) <= GREATEST_NUMBER):
            raise ValueError(f"{as_text(written)} is not a number of up to 15 digits, without quotes")
        if kind == "integer" and written != int(written):
            raise ValueError(f"{written} is not a whole number")
        return int(written) if kind == "integer" else written


def _time(written: Any, column: Column, time_of_day: time) -> date:
    text = str(written) if isinstance(written, str | date) else ""
    with suppress(ValueError):
        day = date.fromisoformat(text)
        if column.type == "date":
            return day
        text = datetime.combine(day, time_of_day).isoformat()
    if column.type != "date":
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            if column.type == "timestamp":
                return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(column.timezone or "UTC")).astimezone(UTC)
            if not moment.tzinfo:
                return moment
    example = "2026-04-30" if column.type == "date" else "2026-04-30 or 2026-04-30T18:00:00"
    raise ValueError(f"{as_text(written)} is not a {column.type}, such as {example}")


def _argument(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value
