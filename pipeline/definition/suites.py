"""Expectation suites, read as plain JSON because importing Great Expectations takes seconds."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pipeline.errors import Invalid
from pipeline.records import Cause

_QUERY_RULE = "unexpected_rows_expectation"
IN_SET = "expect_column_values_to_be_in_set"
IN_RANGE = "expect_column_values_to_be_between"
MATCHING = "expect_column_values_to_match_regex"
NOT_NULL = "expect_column_values_to_not_be_null"
UNIQUE = "expect_column_values_to_be_unique"
# Great Expectations compares numbers as floats.
GREATEST_NUMBER = 10**15


@dataclass(frozen=True)
class Rule:
    """One expectation."""

    file: str
    type: str
    arguments: dict[str, Any]
    description: str
    # None leaves it to the kind of rule: quarantine the row, or block for a whole table.
    severity: Literal["warn", "hold", "block"] | None
    # Stored fingerprints are made of the repr, so these stay out of it.
    line: int = field(default=1, repr=False)
    is_on_column: bool = field(default=False, repr=False)
    # Lockgate can tell by itself that it passes, and needs Great Expectations only if it may not.
    is_plain: bool = field(default=False, repr=False)

    @property
    def place(self) -> str:
        return self.file if self.is_on_column else f"{self.file}, line {self.line}"

    def invalid(self, problem: str, advice: str = "") -> Invalid:
        return Invalid(f"{self.place}: {self.type} {problem}", advice)

    @property
    def columns(self) -> list[str]:
        named = [self.arguments.get(name) for name in ("column", "column_A", "column_B")]
        listed = self.arguments.get("column_list", []) if "table_columns" not in self.type else []
        return [name for name in (*named, *listed) if name]

    @property
    def query(self) -> str:
        """The SQL of an UnexpectedRowsExpectation. Empty for any other."""
        return str(self.arguments.get("unexpected_rows_query", "")) if self.type == _QUERY_RULE else ""

    @property
    def quarantines(self) -> bool:
        """For a row rule. Otherwise failing rows stay in, and the rule is judged for the run as a whole."""
        return self.severity is None and self.arguments.get("mostly", 1) == 1

    @property
    def cause(self) -> Cause:
        return Cause(check="expectation", column=self.columns[0], problem=f'breaks the rule "{self.label}"')

    @property
    def label(self) -> str:
        """The rule in words, to follow "breaks the rule"."""
        if self.description:
            return self.description
        technical = ("column", "column_A", "column_B", "column_list", "result_format", "catch_exceptions")
        settings = [f"{name} {value}" for name, value in self.arguments.items() if name not in technical]
        words = self.type.removeprefix("expect_").replace("_", " ")
        return f"expect {words}" + (f" ({', '.join(settings)})" if settings else "")


def parse_suite(file: str, text: str) -> tuple[Rule, ...]:
    try:
        suite = json.loads(text)
    except json.JSONDecodeError as error:
        raise Invalid(f"{file}, line {error.lineno}: this is not valid JSON: {error.msg}") from None
    expectations = suite.get("expectations") if isinstance(suite, dict) else None
    if not expectations or not isinstance(expectations, list):
        raise Invalid(f"{file} has no expectations, so it would check nothing.", "Add one, or delete the file.")
    lines = defaultdict[str, list[int]](list)
    for found in re.finditer(r'"type"\s*:\s*"(\w+)"', text):
        lines[found[1]].append(text.count("\n", 0, found.start()) + 1)
    rules = (_rule(file, number, entry, lines) for number, entry in enumerate(expectations, 1))
    return tuple(_with_parameters(rule, suite.get("suite_parameters") or {}) for rule in rules)


def _rule(file: str, number: int, entry: Any, lines: dict[str, list[int]]) -> Rule:
    """`lines` has the lines on which each type stands in the file. The rule's own is taken out of it."""
    match entry:
        case {"type": str(kind), "kwargs": dict(arguments)}:
            lenient = entry.get("severity") in ("warning", "info")
            severity = (entry.get("meta") or {}).get("severity", "warn" if lenient else None)
            rule = Rule(file, kind, arguments, entry.get("description") or "", severity, (lines[kind] or [1]).pop(0))
            if severity not in (None, "warn", "hold", "block"):
                raise rule.invalid("has a meta.severity that is not warn, hold or block")
            return rule
    raise Invalid(f'{file}: expectation {number} needs a "type" and "kwargs"')


def _with_parameters(rule: Rule, parameters: dict[str, Any]) -> Rule:
    def filled(value: Any) -> Any:
        if not isinstance(value, dict) or "$PARAMETER" not in value:
            return value
        if (name := str(value["$PARAMETER"])) not in parameters:
            raise rule.invalid(
                f"needs the parameter {name}, which is not among the file's suite_parameters.",
                "Give it a value there. For one that must be computed, write a SQL test.",
            )
        return parameters[name]

    return replace(rule, arguments={name: filled(value) for name, value in rule.arguments.items()})


def whole_value(pattern: str) -> str:
    """The pattern, made to match only a whole value."""
    # `$` would let a last line break pass. And with a look-ahead, pandas leaves the pattern to Python's engine.
    flags = re.match(r"(\(\?[aimsu]+\))*", pattern)
    assert flags
    return rf"{flags[0]}\A(?:{pattern[flags.end() :]})(?![\s\S])"
