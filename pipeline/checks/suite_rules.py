"""The rules of a suite that are about single rows. Great Expectations is slow to import, so that waits for rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import Phase, Reading, TableResult
from pipeline.checks.row_checks import SET_WAIVE_OR_DISMISS, set_aside_by
from pipeline.checks.tallies import worst_pull
from pipeline.definition.suites import Rule
from pipeline.store import selections
from pipeline.store.database import Database
from pipeline.store.selections import ACCEPTED, ALL, NEW_OR_UPDATED, Sample, Selection
from pipeline.store.staged import failed_rows
from pipeline.store.staged.failed_rows import selected
from pipeline.values import Row
from pipeline.wording import count, percent


def subject_of(rule: Rule) -> str:
    return f"{', '.join(rule.columns)}: {rule.label}" if rule.columns else rule.label


def advice_on(rule: Rule) -> str:
    return f"Correct the data or, if the rule is wrong, {rule.file}."


def warn_if_idle(rule: Rule) -> Iterator[Measure]:
    """For a rule that has checked no value. One that stands beside a column's type has no condition to get wrong."""
    if not rule.is_on_column:
        yield Measure(
            f'0 values of {rule.columns[0]} were checked by the rule "{rule.label}".',
            severity="warn",
            column=rule.columns[0],
            advice="The column is empty, or the rule's condition matches no row. Check that this is intended.",
        )


def _is_within(rule: Rule, failed: int, checked: int) -> bool:
    """Within the rule's `mostly`."""
    return bool(checked - failed >= round(rule.arguments.get("mostly", 1) * checked, 6))


def _share(table: Phase, rule: Rule, failing: Sample, checked: int, where: str = "") -> Measure:
    figures = f"{failing.rows:,} of {count(checked)}{where}, {percent(failing.rows / (checked or 1))}"
    return Measure(
        f"{rule.cause.summary} ({figures})",
        failing.rows,
        checked,
        severity="warn" if _is_within(rule, failing.rows, checked) else rule.severity or "block",
        subject=subject_of(rule),
        column=rule.columns[0],
        rows=failing.rows,
        examples=table.examples(failing, rule.columns),
        signature=f"{rule.label} {failing.signature}",
        advice=advice_on(rule),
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
    is_whole = reading.stream.coverage == "complete" and not reading.skipped
    for number, rule in rules.items():
        values = reading.checked_by_rule[number]
        # Values that failed their cast have been reported.
        if not values and is_whole and not reading.failed["cast"]:
            yield from warn_if_idle(rule)
        if rule.quarantines:
            yield Measure(failed=broken[number], checked=values, severity="quarantine", subject=subject_of(rule))
        else:
            checked = min(values, sizes[_checked_by(rule, reading)])
            if broken[number]:
                yield _pulled_share(result, reading, number, checked)
            else:
                yield _share(result, rule, Sample(), checked)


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
            return with_listing(replace(worst, pulls=tally.pulls), rows.db, selected(rows, failing, rule.columns))
    sample = rows.sample(failing)
    share = _share(result, rule, sample, max(sample.rows, values))
    return with_listing(share, rows.db, selected(rows, failing, rule.columns))


def with_listing(measure: Measure, db: Database, rows: Iterable[Row]) -> Measure:
    """If it stops the run, a steward may want more than examples."""
    stops = measure.failed and measure.severity != "warn"
    return replace(measure, listing=failed_rows.keep(db, rows)) if stops else measure


def _on_model_rows(result: TableResult) -> Iterator[Measure]:
    built = ACCEPTED if result.afresh else NEW_OR_UPDATED
    if result.rows.count(built):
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
