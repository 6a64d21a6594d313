"""What a suite's answers mean for the run."""

from pipeline.checks.gate import Gate
from pipeline.definition.checks import CheckSetting
from pipeline.definition.suites import Rule
from pipeline.records import CheckResult, Finding
from pipeline.rows.expectations import check_table, is_row_rule
from pipeline.rows.prepare import RuleTally, quarantines
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import names
from pipeline.wording import count, percent, shown


def _subject(rule: Rule) -> str:
    return f"{', '.join(rule.columns)}: {rule.label}" if rule.columns else rule.label


def _advice(rule: Rule) -> str:
    return f"Correct the data at the source or, if the rule is wrong, {rule.file}."


def judge_row_rules(gate: Gate, name: str, tallies: dict[int, RuleTally], whole_table: bool) -> None:
    for number, tally in sorted(tallies.items()):
        rule = gate.dataset.suites[name][number]
        column = rule.columns[0]
        if not tally.checked and whole_table:
            gate.report(
                Finding(
                    check="expectation",
                    severity="warn",
                    table=name,
                    column=column,
                    message=f'0 values of {column} were checked by the rule "{rule.label}".',
                    advice="The column is empty, or the rule's condition matches no row. Check that this is intended.",
                )
            )
        if quarantines(rule):
            result = CheckResult(
                check="expectation",
                table=name,
                subject=_subject(rule),
                checked=tally.checked,
                failed=tally.failed,
                result="quarantine" if tally.failed else "pass",
            )
            gate.record.checks.append(result)
            continue
        within = tally.checked - tally.failed >= round(rule.arguments.get("mostly", 1) * tally.checked, 6)
        share = percent(tally.failed / (tally.checked or 1))
        gate.judge(
            "expectation",
            name,
            setting=CheckSetting(severity="warn" if within else rule.severity or "block"),
            subject=_subject(rule),
            failed=tally.failed,
            checked=tally.checked,
            column=column,
            rows=tally.failed,
            message=f'{column} breaks the rule "{rule.label}" ({tally.failed:,} of {count(tally.checked)}, {share})',
            examples=[gate.example(name, row, rule.columns) for row in tally.examples],
            signature=f"{rule.label} {tally.signature}",
            advice=_advice(rule),
        )


def judge_table_rules(gate: Gate, changes: ChangeSet, name: str) -> None:
    table = gate.dataset.tables[name]
    if not (rules := [rule for rule in gate.dataset.suites[name] if not is_row_rule(rule)]):
        return
    query = f"SELECT {names(table.columns)} FROM {changes.candidate(name)} AS candidate"
    for rule, answer in zip(rules, check_table(changes.db.expectation_connection(), query, rules, table), strict=True):
        summary = f'{", ".join(rule.columns) or "The table"} breaks the rule "{rule.label}"'
        detail = f" ({count(answer.failed)})" if answer.failed else ""
        if answer.observed is not None and not table.sensitive & set(rule.columns):
            detail = f": found {shown(answer.observed)}"
        gate.judge(
            "table_expectation",
            name,
            setting=CheckSetting(severity=rule.severity or "block"),
            subject=_subject(rule),
            failed=int(not answer.passed),
            checked=1,
            column=next(iter(rule.columns), None),
            rows=answer.failed,
            message=summary + detail,
            summary=summary,
            advice=_advice(rule),
        )
