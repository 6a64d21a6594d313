"""What a suite's answers mean for the run."""

from collections.abc import Sequence
from functools import partial

from pipeline.checks.gate import Gate
from pipeline.checks.tallies import Tally, worst_pull
from pipeline.definition.suites import Rule
from pipeline.definition.tolerances import CheckSetting
from pipeline.records import CheckResult, Finding
from pipeline.rows.expectations import TableAnswer
from pipeline.rows.prepare import broken_mark, quarantines, rule_cause
from pipeline.sources.pull import Batch
from pipeline.store.sql_text import quote
from pipeline.store.staged import Selection, StagedTable
from pipeline.store.state import TableState
from pipeline.wording import count, percent, shown


def _subject(rule: Rule) -> str:
    return f"{', '.join(rule.columns)}: {rule.label}" if rule.columns else rule.label


def _advice(rule: Rule) -> str:
    return f"Correct the data at the source or, if the rule is wrong, {rule.file}."


def _warn_of_idle_rule(gate: Gate, name: str, rule: Rule) -> None:
    gate.report(
        Finding(
            check="expectation",
            severity="warn",
            table=name,
            column=rule.columns[0],
            message=f'0 values of {rule.columns[0]} were checked by the rule "{rule.label}".',
            advice="The column is empty, or the rule's condition matches no row. Check that this is intended.",
        )
    )


def judge_row_rules(
    gate: Gate, rows: StagedTable, batches: Sequence[Batch], checked: dict[int, int], *, complete: bool, overlaps: bool
) -> None:
    """`checked` has the number of values that each rule saw."""
    sql = f"SELECT _broken, count(*) FROM {rows.table} WHERE _broken IS NOT NULL GROUP BY _broken"
    tallies = rows.db.query(sql) if checked else []
    for number, values in sorted(checked.items()):
        rule, broken = gate.dataset.suites[rows.name][number], f"c._broken LIKE '%{broken_mark(number)}%'"
        if not values and complete:
            _warn_of_idle_rule(gate, rows.name, rule)
        if quarantines(rule):
            failed = sum(total for marks, total in tallies if broken_mark(number) in marks)
            result = CheckResult(
                check="expectation",
                table=rows.name,
                subject=_subject(rule),
                checked=values,
                failed=failed,
                result="quarantine" if failed else "pass",
            )
            gate.record.checks.append(result)
        else:
            # Only what the pull adds to production counts: not duplicates, bad rows, or rows that were read before.
            counted = "c._op IN ('i', 'u')" if overlaps else "c._op IN ('i', 'u', '=')"
            any_value = " OR ".join(f"c.{quote(column)} IS NOT NULL" for column in rule.columns)
            filled = "" if "null" in rule.type else f" AND ({any_value})"
            if len(batches) > 1 and (failed_in := rows.count_by_batch(f"{counted} AND {broken}")):
                tally = worst_pull(batches, failed_in, rows.count_by_batch(counted + filled), partial(_is_within, rule))
                if tally.pulls:
                    failing = rows.select(f"{counted} AND {broken} AND coalesce(_batch, 0) = {tally.batch}")
                    judge_share(gate, rows.name, rule, failing, tally.checked, tally)
                    continue
            failing = rows.select(f"{counted} AND {broken}")
            judge_share(gate, rows.name, rule, failing, max(failing.count, min(values, rows.count(counted + filled))))


def _is_within(rule: Rule, failed: int, checked: int) -> bool:
    return bool(checked - failed >= round(rule.arguments.get("mostly", 1) * checked, 6))


def judge_share(gate: Gate, name: str, rule: Rule, failing: Selection, checked: int, pull: Tally | None = None) -> None:
    within = _is_within(rule, failing.count, checked)
    figures = (
        f"{failing.count:,} of {count(checked)}{pull.where if pull else ''}, {percent(failing.count / (checked or 1))}"
    )
    gate.judge(
        "expectation",
        name,
        setting=CheckSetting(severity="warn" if within else rule.severity or "block"),
        subject=_subject(rule),
        failed=failing.count,
        checked=checked,
        column=rule.columns[0],
        rows=failing.count,
        message=f"{rule_cause(rule).summary} ({figures})",
        pulls=pull.pulls if pull else (),
        examples=[gate.example(name, row, rule.columns) for row in failing.examples],
        signature=f"{rule.label} {failing.signature}",
        advice=_advice(rule),
    )


def judge_table_rules(gate: Gate, name: str, answers: list[tuple[Rule, TableAnswer]], state: TableState) -> None:
    table = gate.dataset.tables[name]
    for rule, answer in answers:
        values = state.rows - state.nulls.get(rule.columns[0], 0) if rule.columns else state.rows
        if rule.columns and state.rows and not values:
            _warn_of_idle_rule(gate, name, rule)
        summary = f'{", ".join(rule.columns) or "The table"} breaks the rule "{rule.label}"'
        detail = f" ({count(answer.failed)})" if answer.failed else ""
        if answer.observed is not None and not table.sensitive & set(rule.columns):
            detail = f": found {shown(answer.observed)}"
        gate.judge(
            "table_expectation",
            name,
            setting=CheckSetting(severity=rule.severity or "block"),
            subject=_subject(rule),
            failed=0 if answer.passed else answer.failed or 1,
            checked=values,
            column=next(iter(rule.columns), None),
            rows=answer.failed,
            message=summary + detail,
            summary=summary,
            advice=_advice(rule),
        )
