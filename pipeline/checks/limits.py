"""The limits on what one run may do without a steward: set aside, delete, or bring nothing."""

from pipeline.checks.gate import Gate
from pipeline.checks.rows import NewlyQuarantined
from pipeline.definition.checks import CheckSetting
from pipeline.records import Counts
from pipeline.store.staged import Selection
from pipeline.wording import count, percent

_INCOMPLETE = "Check that the source is whole, and not a failed or half-finished export."


def judge_quarantine(gate: Gate, name: str, counts: Counts, new: NewlyQuarantined) -> None:
    changed = counts.inserted + counts.updated + new.rows
    setting = gate.dataset.check_setting("quarantine_limit", name)
    message = (
        f"{new.rows:,} of {count(changed, 'new or changed row')} ({percent(new.rows / (changed or 1))}) would"
        " be set aside."
    )
    if not counts.inserted + counts.updated + counts.unchanged and (setting.share or 0) < 1:
        setting, message = (
            CheckSetting(severity=setting.severity),
            f"Every row read would be set aside ({count(new.rows)}).",
        )
    gate.judge(
        "quarantine_limit",
        name,
        setting=setting,
        failed=new.rows,
        checked=changed,
        rows=new.rows,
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
