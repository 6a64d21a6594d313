"""The limits on what one run may do without a steward: set aside, delete, or bring nothing."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence

from pipeline.checks.gate import Gate
from pipeline.checks.row_checks import NewlyQuarantined
from pipeline.checks.tallies import worst_pull
from pipeline.definition.tolerances import CheckSetting
from pipeline.sources.pull import Batch
from pipeline.store.staged import Selection
from pipeline.wording import count, percent

_INCOMPLETE = "Check that the source is whole, and not a failed or half-finished export."


def judge_quarantine(
    gate: Gate,
    name: str,
    batches: Sequence[Batch],
    new: NewlyQuarantined,
    changed: Mapping[int, int],
    good: Container[int],
) -> None:
    """`changed` counts each batch's new and changed good rows, and `good` has the batches with any good row."""
    setting = gate.dataset.check_setting("quarantine_limit", name)
    checked = Counter(changed) + new.by_batch
    wholly_bad = {batch: rows for batch, rows in new.by_batch.items() if batch not in good}
    if wholly_bad and (setting.share or 0) < 1:
        setting = CheckSetting(severity=setting.severity)
        tally = worst_pull(batches, wholly_bad, checked, setting.tolerates)
        message = f"Every row read{tally.where} would be set aside ({count(tally.failed)})."
    else:
        tally = worst_pull(batches, new.by_batch, checked, setting.tolerates)
        share = percent(tally.failed / (tally.checked or 1))
        among = count(tally.checked, "new or changed row")
        message = f"{tally.failed:,} of {among}{tally.where} ({share}) would be set aside."
    gate.judge(
        "quarantine_limit",
        name,
        setting=setting,
        failed=tally.failed,
        checked=tally.checked,
        rows=tally.failed,
        pulls=tally.pulls,
        message=message,
        signature=str(new.signature),
        advice="So many bad rows usually have one cause at the source. The reasons are listed with this run.",
    )


def judge_deletions(gate: Gate, name: str, deleted: Selection, covered: int) -> None:
    gate.judge(
        "deletion_limit",
        name,
        failed=deleted.count,
        checked=covered,
        rows=deleted.count,
        message=f"{deleted.count:,} of {count(covered)} ({percent(deleted.count / (covered or 1))}) would be removed.",
        examples=[gate.example(name, row) for row in deleted.examples],
        signature=deleted.signature,
        advice=_INCOMPLETE,
    )


def judge_emptiness(gate: Gate, name: str, read: int, published: int) -> None:
    gate.judge(
        "empty_pull",
        name,
        failed=0 if read else published,
        checked=published,
        rows=published,
        message=f"The source is empty, although production has {count(published)}.",
        advice=_INCOMPLETE,
    )


def report_kept(gate: Gate, name: str, kept: Selection, deleted: int, children: list[str]) -> None:
    gate.judge(
        "still_referenced",
        name,
        failed=kept.count,
        checked=kept.count + deleted,
        rows=kept.count,
        message=f"Gone from the source, but kept because {' or '.join(children)} still refers to it:"
        f" {count(kept.count)}.",
        examples=[gate.example(name, row) for row in kept.examples],
        signature=kept.signature,
        advice="Each is removed by itself once nothing refers to it.",
    )
