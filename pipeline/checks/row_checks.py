"""Checks of single rows. A failing row is quarantined whatever the setting; `hold` and `block` also stop the run."""

from collections import Counter
from collections.abc import Iterator

from pipeline.checks.check import Check, Measure, check
from pipeline.checks.phases import TableResult
from pipeline.checks.tallies import worst_pull
from pipeline.reasons import orphaned
from pipeline.records import Example
from pipeline.store.selections import GOOD, NEW_OR_UPDATED
from pipeline.wording import count

SET_OR_DISMISS = (
    "Correct these rows at the source. Or set a value or dismiss them, with `lockgate correct` or in the console."
)
SET_WAIVE_OR_DISMISS = SET_OR_DISMISS.replace("set a value", "set a value, waive the rule")


def set_aside_by(row_check: Check, result: TableResult, *, applies: bool = True, advice: str = "") -> Iterator[Measure]:
    """The rows that it has newly quarantined, by reason, and whether they stop the run.

    `applies` is false for a table that cannot fail it, so that it is not listed among that table's checks.
    """
    if not (reading := result.reading):
        return
    name = row_check.name
    for group in reading.set_aside:
        if group.cause.check == name:
            yield Measure(
                f"{group.title} ({count(group.rows)})",
                severity="quarantine",
                column=group.cause.column,
                rows=group.rows,
                examples=group.examples,
                advice=advice,
                summary=group.cause.summary,
                topic=group.title,
            )
    if not applies:
        return
    setting = row_check.setting(result.dataset, result.name)
    tally = worst_pull(
        reading.stream.batches, reading.new_by_check.get(name, Counter()), reading.loaded, setting.tolerates
    )
    if setting.severity in ("hold", "block") and not setting.tolerates(tally.failed, tally.checked):
        yield Measure(
            f"{count(tally.failed)}{tally.where} failed the {name} check, which is set to {setting.severity}.",
            tally.failed,
            tally.checked,
            rows=tally.failed,
            pulls=tally.pulls,
            signature=reading.signature,
        )
    else:
        yield Measure(failed=reading.failed[name], checked=sum(reading.loaded.values()), severity="quarantine")


@check(
    TableResult,
    "block",
    "a record has no value in any column",
    "This often means that an export went wrong. Remove the empty rows at the source, or export again.",
    is_tunable=True,
)
def null_rows(result: TableResult) -> Iterator[Measure]:
    if reading := result.reading:
        yield Measure(
            f"The source has {count(reading.null_rows)} with no value in any column.",
            reading.null_rows,
            sum(reading.loaded.values()) + result.counts.filtered,
            rows=reading.null_rows,
            examples=[Example(place=place) for place in reading.null_places],
            pulls=[batch.saved for n, batch in enumerate(reading.stream.batches) if n in reading.null_batches],
        )


@check(
    TableResult,
    None,
    "a line of a file is no proper row: it does not fit the header, is a total, or is cut off",
    "Correct these lines at the source. Or dismiss them with `lockgate correct`.",
    is_tunable=True,
)
def unreadable(result: TableResult) -> Iterator[Measure]:
    has_lines = bool(result.reading) and result.dataset.settings.sources[result.table.source].reads_files
    return set_aside_by(unreadable, result, applies=has_lines)


@check(TableResult, None, "the cleaning function rejects the row", SET_WAIVE_OR_DISMISS, is_tunable=True)
def cleaning(result: TableResult) -> Iterator[Measure]:
    return set_aside_by(cleaning, result, applies=bool(result.table.clean))


@check(TableResult, None, "a value does not fit its type", SET_OR_DISMISS, is_tunable=True)
def cast(result: TableResult) -> Iterator[Measure]:
    return set_aside_by(cast, result)


@check(TableResult, None, "a key or required column is empty", SET_OR_DISMISS, is_tunable=True)
def required(result: TableResult) -> Iterator[Measure]:
    return set_aside_by(required, result)


@check(
    TableResult,
    None,
    "another row of the pull has the same key and other content, and `latest_by` does not decide",
    "Dismiss one of the rows or give it another key with `lockgate correct`, do so at the source, or set latest_by to"
    " say which one wins. A source with a cursor shows a removal only to `lockgate run --full`.",
    is_tunable=True,
)
def duplicate_key(result: TableResult) -> Iterator[Measure]:
    appended = "A published row of an append table is changed by no run. `lockgate correct` can dismiss these rows."
    return set_aside_by(duplicate_key, result, advice=appended if result.table.write == "append" else "")


@check(
    TableResult,
    None,
    "the row's parent is neither published nor about to be",
    "They are published by themselves once the missing row arrives, or the value is corrected at the source or"
    " with `lockgate correct`.",
    is_tunable=True,
)
def reference(result: TableResult) -> Iterator[Measure]:
    changed = NEW_OR_UPDATED & GOOD
    for key in result.tolerated:
        orphans, cause = result.rows.sample(changed & result.rows.orphans(key)), orphaned(key)
        yield Measure(
            f"{cause.summary} ({count(orphans.rows)})",
            orphans.rows,
            result.rows.count(changed),
            severity="warn",
            subject=", ".join(key.columns),
            column=cause.column,
            rows=orphans.rows,
            examples=result.examples(orphans, key.columns),
            advice=f"The rows are published all the same. An inner join to {key.parent} leaves them out.",
        )
    yield from set_aside_by(reference, result, applies=bool(result.table.references))
