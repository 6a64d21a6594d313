"""The rules of a suite that are about the table as a whole, such as uniqueness, a mean or a query."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from pipeline.checks.check import Measure, check
from pipeline.checks.offending_rows import with_rows
from pipeline.checks.phases import Candidate
from pipeline.checks.suite_rules import advice_on, subject_of, warn_if_idle, with_listing
from pipeline.definition.suites import UNIQUE, Rule
from pipeline.errors import Failure
from pipeline.records import EXAMPLES
from pipeline.store.queries.candidate import as_query
from pipeline.store.queries.rule_queries import RuleQuery
from pipeline.store.staged.failed_rows import has_repeats, sharing_values
from pipeline.values import Row
from pipeline.wording import count, shown

_UNIQUENESS = (UNIQUE, "expect_compound_columns_to_be_unique")


@check(Candidate, "block", "the table as a whole breaks a rule of its suite, such as uniqueness or a query")
def table_expectation(table: Candidate) -> Iterator[Measure]:
    yield from _by_queries(table)
    if table.has_changed or table.is_redefined:
        yield from _by_expectations(table)


def _by_queries(table: Candidate) -> Iterator[Measure]:
    changes = table.changes
    afresh = table.is_redefined or changes.contract != changes.published
    for rule in table.dataset.suites.get(table.name, ()):
        if not rule.query:
            continue
        query = RuleQuery.of_rule(table.dataset, changes, table.name, rule)
        if set(query.reads).isdisjoint(table.failed) and (afresh or any(map(changes.has_changed, query.reads))):
            with changes.db.blaming(partial(_crashed, rule)):
                found = query.count()
                for measure in _measures(table, rule, passed=not found, observed=found, failed=found):
                    yield with_rows(measure, query, stops=measure.severity != "warn") if found else measure


def _by_expectations(table: Candidate) -> Iterator[Measure]:
    changes, asked = table.changes, []
    for rule in table.dataset.suites.get(table.name, ()):
        if rule.is_plain and rule.type != UNIQUE:
            continue
        if _plainly_passes(table, rule):
            yield from _measures(table, rule, passed=True)
        else:
            asked.append(rule)
    if asked:
        from pipeline.rows.expectations import check_table

        arguments = changes.db.expectation_connection(), as_query(changes, table.name), asked, table.table
        for rule, answer in table.nearby(check_table, *arguments):
            is_plain_uniqueness = rule.type in _UNIQUENESS and not rule.arguments.get("row_condition")
            rows = sharing_values(changes, table.name, rule.columns) if is_plain_uniqueness else answer.rows
            has_all = is_plain_uniqueness or len(answer.rows) == answer.failed
            yield from _measures(
                table,
                rule,
                passed=answer.passed,
                observed=answer.observed,
                failed=answer.failed,
                rows=rows,
                has_all=has_all,
            )


def _plainly_passes(table: Candidate, rule: Rule) -> bool:
    if rule.is_plain:
        return not has_repeats(table.changes, table.name, rule.columns)
    # Without values there is no distribution, and Great Expectations would divide by zero.
    return "kl_divergence" in rule.type and any(table.state.nulls.get(c, 0) == table.state.rows for c in rule.columns)


def _crashed(rule: Rule, cause: str) -> Failure:
    from pipeline.rows.expectations import CORRECT_IT

    return Failure(f"{rule.type} on the table ({rule.place}) crashed: {cause}", CORRECT_IT)


def _measures(
    table: Candidate,
    rule: Rule,
    *,
    passed: bool,
    observed: Any = None,
    failed: int | None = 0,
    rows: Iterable[Row] = (),
    has_all: bool = True,
) -> Iterator[Measure]:
    """`rows` are those that break the rule. They are listed for the steward only if it `has_all` of them."""
    state, column = table.state, next(iter(rule.columns), None)
    values = state.rows - state.nulls.get(column or "", 0)
    if state.rows and not values:
        yield from warn_if_idle(rule)
    summary = f'{", ".join(rule.columns) or "The table"} breaks the rule "{rule.label}"'
    detail = f" ({count(failed)})" if failed else ""
    if observed is not None and not table.table.sensitive & set(rule.columns):
        detail = f": found {shown(observed)}"
    rows = iter(rows)
    first = [] if passed else list(islice(rows, EXAMPLES))
    measure = Measure(
        summary + detail,
        0 if passed else failed or 1,
        values,
        severity=rule.severity or "block",
        subject=subject_of(rule),
        column=column,
        rows=failed,
        examples=[table.example(row, rule.columns) for row in first],
        summary=summary,
        advice=advice_on(rule),
    )
    yield with_listing(measure, table.changes.db, chain(first, rows)) if first and has_all else measure
