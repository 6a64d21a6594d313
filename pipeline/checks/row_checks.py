"""Findings about single rows: those set aside, those without any value, and tolerated orphans."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pipeline.checks.gate import Gate
from pipeline.checks.tallies import worst_pull
from pipeline.definition.tolerances import ROW_CHECKS, CheckSetting
from pipeline.reasons import reason
from pipeline.records import EXAMPLES, Cause, CheckResult, Example, Finding
from pipeline.sources.pull import Batch
from pipeline.store.quarantine import Raised
from pipeline.store.staged import StagedTable
from pipeline.wording import count

# Unknown parents are named one by one up to this many, and then counted together.
_NAMED_PARENTS = 5
_MOST_FINDINGS = 50
_FIX_AT_SOURCE = "Correct these rows at the source. The next run then publishes them."
_ADVICE = {
    "reference": "They are published by themselves once the missing row arrives, or the value is corrected.",
    "duplicate_key": "Correct or remove one of the rows at the source, or set latest_by to say which one wins. A"
    " source with a cursor shows a removal only to `lockgate run --full`.",
}


@dataclass
class _Group:
    cause: Cause
    rows: int = 0
    examples: list[Example] = field(default_factory=list)


@dataclass
class NewlyQuarantined:
    rows: int = 0
    signature: int = 0
    by_reason: Counter[str] = field(default_factory=Counter)
    # The rows of each batch, in all and by the check that they fail.
    by_batch: Counter[int] = field(default_factory=Counter)
    by_check: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))


def report_quarantined(
    gate: Gate, name: str, news: Iterable[Raised], batch_at: Callable[[int], int]
) -> NewlyQuarantined:
    total = NewlyQuarantined()
    groups: dict[str, _Group] = {}
    for raised in news:
        total.rows += 1
        total.signature += int(raised.entry, 16)
        total.by_batch[batch := batch_at(raised.position)] += 1
        for check in {cause.check for cause in raised.causes}:
            total.by_check[check][batch] += 1
        for cause in raised.causes:
            title = cause.summary
            if cause.check == "reference":
                named = reason(cause, raised.cleaned, gate.hidden(name, raised.place, raised.causes))
                if named in groups or sum(group.cause == cause for group in groups.values()) < _NAMED_PARENTS:
                    title = named
            if title not in groups and len(groups) >= _MOST_FINDINGS:
                title, cause = "other reasons", Cause(check=cause.check, problem="other reasons")
            total.by_reason[cause.summary] += 1
            group = groups.setdefault(title, _Group(cause))
            group.rows += 1
            if len(group.examples) < EXAMPLES:
                group.examples.append(_example(gate, name, raised, cause))
    for title, group in sorted(groups.items(), key=lambda item: -item[1].rows):
        gate.report(
            Finding(
                check=group.cause.check,
                severity="quarantine",
                table=name,
                column=group.cause.column,
                rows=group.rows,
                message=f"{title} ({count(group.rows)})",
                summary=group.cause.summary,
                topic=title,
                examples=group.examples,
                advice=_advice(gate, name, group.cause.check),
            )
        )
    return total


def _advice(gate: Gate, name: str, check: str) -> str:
    if check == "duplicate_key" and gate.dataset.tables[name].write == "append":
        return "A published row of an append table never changes. Ask at the source if this happens often."
    return _ADVICE.get(check, _FIX_AT_SOURCE)


def _example(gate: Gate, name: str, raised: Raised, cause: Cause) -> Example:
    row = raised.cleaned | ({cause.column: cause.value} if cause.column and cause.value is not None else {})
    telling = cause.column and row.get(cause.column) is not None and cause.check != "reference"
    return gate.example(name, row, [cause.column] if cause.column and telling else [], raised.place, raised.causes)


def judge_row_checks(
    gate: Gate,
    name: str,
    batches: Sequence[Batch],
    loaded: Mapping[int, int],
    failed: Counter[str],
    new: NewlyQuarantined,
) -> None:
    """`loaded` counts the rows of each batch."""
    table = gate.dataset.tables[name]
    unused = {
        "unreadable": not gate.dataset.settings.sources[table.source].reads_files,
        "cleaning": not table.clean,
        "reference": not table.references,
        "expectation": name not in gate.dataset.suites,
    }
    for check in ROW_CHECKS:
        if unused.get(check):
            continue
        setting = gate.dataset.check_setting(check, name)
        tally = worst_pull(batches, new.by_check[check], loaded, setting.tolerates)
        if setting.severity in ("hold", "block") and not setting.tolerates(tally.failed, tally.checked):
            gate.judge(
                check,
                name,
                failed=tally.failed,
                checked=tally.checked,
                rows=tally.failed,
                pulls=tally.pulls,
                message=f"{count(tally.failed)}{tally.where} failed the {check} check,"
                f" which is set to {setting.severity}.",
                signature=str(new.signature),
                advice=_FIX_AT_SOURCE,
            )
        else:
            result = CheckResult(
                check=check, table=name, checked=sum(loaded.values()), failed=failed[check], result="pass"
            )
            gate.record.checks.append(result.model_copy(update={"result": "quarantine"} if failed[check] else {}))


def judge_null_rows(gate: Gate, name: str, places: list[str], rows: int, read: int) -> None:
    gate.judge(
        "null_rows",
        name,
        failed=rows,
        checked=read,
        rows=rows,
        message=f"The source has {count(rows)} with no value in any column.",
        examples=[Example(place=place) for place in places],
        advice="This often means that an export went wrong. Remove the empty rows at the source, or export again.",
    )


def warn_of_orphans(gate: Gate, rows: StagedTable, column: str) -> None:
    changed = "c._op IN ('i', 'u') AND c._causes IS NULL"
    found, parent = rows.select(f"{changed} AND {rows.orphans(column)}"), rows.shape.references[column][0]
    gate.judge(
        "reference",
        rows.name,
        setting=CheckSetting(severity="warn"),
        subject=column,
        failed=found.count,
        checked=rows.count(changed),
        column=column,
        rows=found.count,
        message=f"{column} is not in {parent} ({count(found.count)})",
        examples=[gate.example(rows.name, row, [column]) for row in found.examples],
        advice=f"The rows are published all the same. An inner join to {parent} leaves them out.",
    )
