"""Every check. A new family is one module and one line here."""

from types import ModuleType

from pipeline.checks import (
    consent,
    correction_checks,
    drift,
    events,
    file_order,
    freshness,
    learned,
    model_rows,
    offending_rows,
    row_checks,
    slips,
    suite_rules,
    thresholds,
    totals,
    views,
    whole_table_rules,
)
from pipeline.checks.check import Check

FAMILIES: list[ModuleType] = [
    drift,
    row_checks,
    suite_rules,
    whole_table_rules,
    model_rows,
    totals,
    thresholds,
    file_order,
    learned,
    freshness,
    views,
    offending_rows,
    slips,
    consent,
    correction_checks,
    events,
]


def catalogue() -> dict[str, Check]:
    return {entry.name: entry for family in FAMILIES for entry in vars(family).values() if isinstance(entry, Check)}
