"""Every check. A new family is one module and one line here."""

from pipeline.checks import (
    consent,
    drift,
    events,
    file_order,
    freshness,
    model_rows,
    row_checks,
    suite_rules,
    thresholds,
    views,
    volume,
)
from pipeline.checks.check import Check

FAMILIES = [
    drift,
    row_checks,
    suite_rules,
    model_rows,
    thresholds,
    file_order,
    volume,
    freshness,
    views,
    consent,
    events,
]


def catalogue() -> dict[str, Check]:
    return {entry.name: entry for family in FAMILIES for entry in vars(family).values() if isinstance(entry, Check)}
