"""Expectation suites, read as plain JSON because importing Great Expectations takes seconds."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from pipeline.errors import Invalid
from pipeline.records import Cause

_QUERY_RULE = "unexpected_rows_expectation"


@dataclass(frozen=True)
class Rule:
    """One expectation."""

    file: str
    type: str
    arguments: dict[str, Any]
    description: str
    # None leaves it to the kind of rule: quarantine the row, or block for a whole table.
    severity: Literal["warn", "hold", "block"] | None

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
    return tuple(_rule(file, number, entry) for number, entry in enumerate(expectations, 1))


def _rule(file: str, number: int, entry: Any) -> Rule:
    match entry:
        case {"type": str(kind), "kwargs": dict(arguments)}:
            lenient = entry.get("severity") in ("warning", "info")
            severity = (entry.get("meta") or {}).get("severity", "warn" if lenient else None)
            if severity not in (None, "warn", "hold", "block"):
                raise Invalid(f"{file}: meta.severity of expectation {number} must be warn, hold or block")
            rule = Rule(file, kind, arguments, entry.get("description") or "", severity)
            try:
                rule.query.format(batch="")
            except (LookupError, ValueError, AttributeError):
                problem = f"the query of expectation {number} may have {{batch}}, and must double any other brace"
                raise Invalid(f"{file}: {problem}") from None
            return rule
    raise Invalid(f'{file}: expectation {number} needs a "type" and "kwargs"')
