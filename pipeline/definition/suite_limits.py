"""Refuses the expectations that could not be evaluated, and says what to write instead."""

import re

from pipeline.definition.schema import Table
from pipeline.definition.suites import Rule
from pipeline.values import NUMBERS, TIMES, ColumnType
from pipeline.wording import shown, suggestion

_SQL_TEST = "Write a SQL test in the dataset's tests folder instead."
_REFUSED = {
    "expect_column_values_to_be_increasing": "a table's rows have no order",
    "expect_column_values_to_be_decreasing": "a table's rows have no order",
    "expect_table_row_count_to_equal_other_table": "a suite sees only its own table",
    "expect_query_results_to_match_comparison": "a suite sees only its own table",
}
# By words in an expectation's name, the types of column on which both databases can evaluate it.
_TYPES: dict[str, tuple[ColumnType, ...]] = {
    "_(mean|median|stdev|sum|quantile|z_scores|outliers)": NUMBERS,
    "_(strftime|dateutil|like_pattern)": ("text",),
    "_json_": ("text", "json"),
    "column_(min|max)_": (*NUMBERS, *TIMES),
    "_(distinct_values|most_common)": ("text", "boolean", "date", *NUMBERS),
    "_kl_divergence": ("text", "boolean", *NUMBERS),
}


def require_evaluable(rule: Rule, name: str, table: Table) -> None:
    if rule.type in _REFUSED:
        raise rule.invalid(f"cannot be checked, because {_REFUSED[rule.type]}.", _SQL_TEST)
    try:
        rule.query.format(batch="")
    except (LookupError, ValueError, AttributeError):
        raise rule.invalid("may have {batch} in its query, and must double any other brace") from None
    for column in rule.columns:
        if column not in table.columns:
            raise rule.invalid(f"cannot be checked: {name} has no column {column}. {suggestion(column, table.columns)}")
        for words, kinds in _TYPES.items():
            if re.search(words, rule.type) and (kind := table.columns[column].type) not in kinds:
                raise rule.invalid(f"is for a column of {', '.join(kinds)}, and {column} is {kind}.", _SQL_TEST)
        # Postgres compares no number with a text.
        values = rule.arguments.get("value_set") if "_distinct_values" in rule.type else None
        for value in values if isinstance(values, list) else ():
            if not is_of_type(value, kind := table.columns[column].type):
                raise rule.invalid(f"compares {column}, which is {kind}, with {shown(value)}")


def is_of_type(value: object, kind: ColumnType) -> bool:
    """Whether JSON would write a value of that type so."""
    if kind in NUMBERS:
        return type(value) in (int, float)
    return type(value) is (bool if kind == "boolean" else str)
