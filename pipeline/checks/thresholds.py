"""The limits on what one run may do without a steward: set aside, delete, or bring nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import Deletions, Reading, TableResult
from pipeline.checks.tallies import worst_pull
from pipeline.store.selections import GOOD, NOT_UNCHANGED
from pipeline.wording import count, percent

_INCOMPLETE = "Check that the source is whole, and not a failed or half-finished export."


@check(
    TableResult,
    "hold",
    "too many of the new or changed rows are newly quarantined, or every row read is",
    "So many bad rows usually have one cause at the source. The reasons are listed with this run.",
    is_tunable=True,
    rows=20,
    share=0.1,
)
def quarantine_limit(result: TableResult) -> Iterator[Measure]:
    if not (reading := result.reading):
        return
    counts, batches = result.counts, reading.stream.batches
    setting = quarantine_limit.setting(result.dataset, result.name)
    if reading.new and len(batches) > 1:
        changed = result.rows.count_by_batch(GOOD & NOT_UNCHANGED)
        good: dict[int, int] = Counter(result.rows.count_by_batch(GOOD)) + reading.skipped
    else:
        changed = {0: counts.inserted + counts.updated}
        good = {0: changed[0] + counts.unchanged}
    checked = Counter(changed) + reading.new
    # A pull without one good row fails however small it is, unless `share` tolerates every row.
    wholly_bad = {batch: rows for batch, rows in reading.new.items() if not good.get(batch) and setting.share != 1}
    if wholly_bad:
        tally = worst_pull(batches, wholly_bad, checked, lambda *_: False)
    else:
        tally = worst_pull(batches, reading.new, checked, setting.tolerates)
    measure = Measure(
        "", tally.failed, tally.checked, rows=tally.failed, pulls=tally.pulls, signature=reading.signature
    )
    if not result.table.clean and _may_be_retyped(reading):
        adopting = f"If the source has changed a column's type, follow it with `lockgate adopt {result.dataset.name}`."
        measure = replace(measure, advice=f"{quarantine_limit.advice} {adopting}")
    if wholly_bad:
        message = f"Every row read{tally.where} would be set aside ({count(tally.failed)})."
        yield replace(measure, message=message, severity=setting.severity)
    else:
        among, share = count(tally.checked, "new or changed row"), percent(tally.failed / (tally.checked or 1))
        yield replace(measure, message=f"{tally.failed:,} of {among}{tally.where} ({share}) would be set aside.")


def _may_be_retyped(reading: Reading) -> bool:
    """Whether different values of a column fail their cast. One wrong value over and over is a fault, not a type."""
    unfit = (group.examples for group in reading.set_aside if group.cause.check == "cast")
    return any(row.values != examples[0].values for examples in unfit for row in examples)


@check(TableResult, "hold", "a complete pull is empty although rows are published", _INCOMPLETE, is_tunable=True)
def empty_pull(result: TableResult) -> Iterator[Measure]:
    reading, published = result.reading, result.before.rows
    if reading and reading.stream.coverage == "complete" and not reading.stream.live:
        message = f"The source is empty, although production has {count(published)}."
        yield Measure(message, 0 if reading.records else published, published, rows=published)


@check(
    TableResult,
    "hold",
    "too many of the rows that the pull covers would be removed",
    _INCOMPLETE,
    is_tunable=True,
    rows=20,
    share=0.1,
)
def deletion_limit(result: TableResult) -> Iterator[Measure]:
    if (gone := result.deleted) is not None:
        message = (
            f"{gone.rows:,} of {count(result.covered)} ({percent(gone.rows / (result.covered or 1))}) would be removed."
        )
        yield Measure(
            message, gone.rows, result.covered, rows=gone.rows, examples=result.examples(gone), signature=gone.signature
        )


@check(
    TableResult,
    "warn",
    "a parent's new record lacks a row, which stays because a row that is set aside may be it",
    "Correct the set-aside rows at the source. The parent's next record then removes those that are gone.",
    is_tunable=True,
)
def not_replaced(result: TableResult) -> Iterator[Measure]:
    if result.reading and (key := result.table.replaced_with) and (rows := result.reading.spared):
        message = f"Not in the new records of {key.parent}, but kept because a bad row has no sure key: {count(rows)}."
        yield Measure(message, rows, rows=rows)


@check(
    Deletions,
    "warn",
    "a row is gone from the source, but kept because others refer to it",
    "Each is removed by itself once nothing refers to it.",
    is_tunable=True,
)
def still_referenced(table: Deletions) -> Iterator[Measure]:
    kept, children = table.kept, " or ".join(table.referring)
    message = f"Gone from the source, but kept because {children} still refers to it: {count(kept.rows)}."
    examples = table.examples(kept)
    yield Measure(
        message, kept.rows, kept.rows + table.deleted, rows=kept.rows, examples=examples, signature=kept.signature
    )
