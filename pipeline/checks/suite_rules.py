"""What a suite's answers mean for the run. Great Expectations is slow to import, so that waits until there are rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from pipeline.checks.check import Measure, check
from pipeline.checks.offending_rows import with_rows
from pipeline.checks.phases import Candidate, Phase, Reading, TableResult
from pipeline.checks.row_checks import SET_WAIVE_OR_DISMISS, set_aside_by
from pipeline.checks.tallies import worst_pull
from pipeline.definition.suites import UNIQUE, Rule
from pipeline.errors import Failure
from pipeline.records import EXAMPLES
from pipeline.store import failed_rows, selections
from pipeline.store.candidate import as_query
from pipeline.store.database import Database
from pipeline.store.failed_rows import has_repeats, selected, sharing_values
from pipeline.store.rule_queries import RuleQuery
from pipeline.store.selections import ACCEPTED, ALL, NEW_OR_UPDATED, Sample, Selection
from pipeline.values import Row
from pipeline.wording import count, percent, shown

_UNIQUENESS = (UNIQUE, "expect_compound_columns_to_be_unique")


def _subject(rule: Rule) -> str:
    return f"{', '.join(rule.columns)}: {rule.label}" if rule.columns else rule.label


def _advice(rule: Rule) -> str:
    return f"Correct the data or, if the rule is wrong, {rule.file}."


def _idle(rule: Rule) -> Iterator[Measure]:
    """A rule on the column has no condition to get wrong, and `required` says whether the column may be empty."""
    if not rule.is_on_column:
        yield Measure(
            f'0 values of {rule.columns[0]} were checked by the rule "{rule.label}".',
            severity="warn",
            column=rule.columns[0],
            advice="The column is empty, or the rule's condition matches no row. Check that this is intended.",
        )


def _is_within(rule: Rule, failed: int, checked: int) -> bool:
    return bool(checked - failed >= round(rule.arguments.get("mostly", 1) * checked, 6))


def _share(table: Phase, rule: Rule, failing: Sample, checked: int, where: str = "") -> Measure:
    figures = f"{failing.rows:,} of {count(checked)}{where}, {percent(failing.rows / (checked or 1))}"
    return Measure(
        f"{rule.cause.summary} ({figures})",
        failing.rows,
        checked,
        severity="warn" if _is_within(rule, failing.rows, checked) else rule.severity or "block",
        subject=_subject(rule),
        column=rule.columns[0],
        rows=failing.rows,
        examples=table.examples(failing, rule.columns),
        signature=f"{rule.label} {failing.signature}",
        advice=_advice(rule),
    )


@check(TableResult, None, "the row breaks a rule of its table's suite", SET_WAIVE_OR_DISMISS, is_tunable=True)
def expectation(result: TableResult) -> Iterator[Measure]:
    rules = result.dataset.suites.get(result.name, ())
    yield from set_aside_by(expectation, result, applies=bool(rules))
    if result.reading:
        yield from _on_pulled_rows(result, result.reading)
    elif rules and not result.counts.quarantined:
        yield from _on_model_rows(result)


def _on_pulled_rows(result: TableResult, reading: Reading) -> Iterator[Measure]:
    broken = result.rows.count_broken(reading.checked_by_rule)
    rules = {number: result.dataset.suites[result.name][number] for number in sorted(reading.checked_by_rule)}
    sizes = result.rows.count_each(_checked_by(rule, reading) for rule in rules.values() if not rule.quarantines)
    for number, rule in rules.items():
        values = reading.checked_by_rule[number]
        is_whole = reading.stream.coverage == "complete" and not reading.skipped
        # Values that failed their cast have been reported.
        if not values and is_whole and not reading.failed["cast"]:
            yield from _idle(rule)
        if rule.quarantines:
            yield Measure(failed=broken[number], checked=values, severity="quarantine", subject=_subject(rule))
        else:
            checked = min(values, sizes[_checked_by(rule, reading)])
            yield (
                _pulled_share(result, reading, number, checked)
                if broken[number]
                else _share(result, rule, Sample(), checked)
            )


def _counted(reading: Reading) -> Selection:
    """Only what the pull adds to production counts: not duplicates, bad rows, or rows that were read before."""
    return NEW_OR_UPDATED if reading.stream.overlaps else ACCEPTED


def _checked_by(rule: Rule, reading: Reading) -> Selection:
    return _counted(reading) & (ALL if "null" in rule.type else selections.with_any_value(rule.columns))


def _pulled_share(result: TableResult, reading: Reading, number: int, values: int) -> Measure:
    rule, rows, batches = result.dataset.suites[result.name][number], result.rows, reading.stream.batches
    checked, failing = _checked_by(rule, reading), _counted(reading) & selections.breaking(number)
    if len(batches) > 1 and (failed := rows.count_by_batch(failing)):
        tally = worst_pull(batches, failed, rows.count_by_batch(checked), partial(_is_within, rule))
        if tally.pulls:
            failing &= selections.in_batch(tally.batch)
            worst = _share(result, rule, rows.sample(failing), tally.checked, tally.where)
            return _listed(replace(worst, pulls=tally.pulls), rows.db, selected(rows, failing, rule.columns))
    sample = rows.sample(failing)
    share = _share(result, rule, sample, max(sample.rows, values))
    return _listed(share, rows.db, selected(rows, failing, rule.columns))


def _listed(measure: Measure, db: Database, rows: Iterable[Row]) -> Measure:
    """If it stops the run, a steward may want more than examples."""
    stops = measure.failed and measure.severity != "warn"
    return replace(measure, listing=failed_rows.keep(db, rows)) if stops else measure


def _on_model_rows(result: TableResult) -> Iterator[Measure]:
    if result.rows.count(built := ACCEPTED if result.afresh else NEW_OR_UPDATED):
        from pipeline.rows.recast import scan

        offenders, checked = scan(result.dataset, result.name, result.rows.read(built), result.rows.db.DECIMAL_DIGITS)
        for number, values in checked.items():
            rule = result.dataset.suites[result.name][number]
            yield _share(result, rule, offenders.get(rule.cause, Sample()), values)


@check(
    TableResult,
    "warn",
    "a rule has changed, and published rows that the pull did not bring no longer fit",
    "This pull did not bring them, so they stay as they are until the source sends them again.",
)
def published_rows(result: TableResult) -> Iterator[Measure]:
    if result.reading and result.before.rows and result.before.rules != result.dataset.rules_fingerprint(result.name):
        from pipeline.rows.recast import scan

        offenders, _ = scan(result.dataset, result.name, result.rows.read_unpulled(), result.rows.db.DECIMAL_DIGITS)
        for cause, unfit in sorted(offenders.items(), key=lambda item: (-item[1].rows, item[0].summary)):
            yield Measure(
                f"Under the changed definition, {cause.summary} in {count(unfit.rows)} published earlier.",
                column=cause.column,
                rows=unfit.rows,
                examples=result.examples(unfit, [cause.column] if cause.column else []),
            )


@check(Candidate, "block", "the table as a whole breaks a rule of its suite, such as uniqueness or a query")
def table_expectation(table: Candidate) -> Iterator[Measure]:
    changes, rules = table.changes, table.dataset.suites.get(table.name, ())
    afresh = table.is_redefined or changes.contract != changes.published
    for rule in (rule for rule in rules if rule.query):
        query = RuleQuery.of_rule(table.dataset, changes, table.name, rule)
        if set(query.reads).isdisjoint(table.failed) and (afresh or any(map(changes.has_changed, query.reads))):
            with changes.db.blaming(partial(_crashed, rule)):
                found = query.count()
                for measure in _on_table(table, rule, not found, found, found, iter(())):
                    yield with_rows(measure, query, stops=measure.severity != "warn") if found else measure
    if not table.has_changed and not table.is_redefined:
        return
    asked = []
    for rule in (rule for rule in rules if not rule.is_on_column or rule.type == UNIQUE):
        if _plainly_passes(table, rule):
            yield from _on_table(table, rule, True, None, 0, iter(()))
        else:
            asked.append(rule)
    if asked:
        from pipeline.rows.expectations import check_table

        arguments = changes.db.expectation_connection(), as_query(changes, table.name), asked, table.table
        for rule, answer in table.nearby(check_table, *arguments):
            is_plain_uniqueness = rule.type in _UNIQUENESS and not rule.arguments.get("row_condition")
            rows = sharing_values(changes, table.name, rule.columns) if is_plain_uniqueness else iter(answer.rows)
            has_all = is_plain_uniqueness or len(answer.rows) == answer.failed
            yield from _on_table(table, rule, answer.passed, answer.observed, answer.failed, rows, has_all=has_all)


def _plainly_passes(table: Candidate, rule: Rule) -> bool:
    if rule.is_on_column:
        return not has_repeats(table.changes, table.name, rule.columns)
    # Without values there is no distribution, and Great Expectations would divide by zero.
    return "kl_divergence" in rule.type and any(table.state.nulls.get(c, 0) == table.state.rows for c in rule.columns)


def _crashed(rule: Rule, cause: str) -> Failure:
    from pipeline.rows.expectations import CORRECT_IT

    return Failure(f"{rule.type} on the table ({rule.place}) crashed: {cause}", CORRECT_IT)


def _on_table(
    table: Candidate,
    rule: Rule,
    passed: bool,
    observed: Any,
    failed: int | None,
    rows: Iterator[Row],
    *,
    has_all: bool = True,
) -> Iterator[Measure]:
    state, column = table.state, next(iter(rule.columns), None)
    values = state.rows - state.nulls.get(column or "", 0)
    if state.rows and not values:
        yield from _idle(rule)
    summary = f'{", ".join(rule.columns) or "The table"} breaks the rule "{rule.label}"'
    detail = f" ({count(failed)})" if failed else ""
    if observed is not None and not table.table.sensitive & set(rule.columns):
        detail = f": found {shown(observed)}"
    first = [] if passed else list(islice(rows, EXAMPLES))
    measure = Measure(
        summary + detail,
        0 if passed else failed or 1,
        values,
        severity=rule.severity or "block",
        subject=_subject(rule),
        column=column,
        rows=failed,
        examples=[table.example(row, rule.columns) for row in first],
        summary=summary,
        advice=_advice(rule),
    )
    yield _listed(measure, table.changes.db, chain(first, rows)) if first and has_all else measure
