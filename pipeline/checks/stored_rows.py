"""Row rules on rows that are already in the database: a model's, and published ones after a rule has changed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from pipeline.checks.gate import Gate
from pipeline.checks.suite_rules import judge_share
from pipeline.records import EXAMPLES, Cause, Finding
from pipeline.rows.prepare import Job, apply_rules, rule_cause
from pipeline.rows.recast import recast
from pipeline.store.sql_text import equal, names
from pipeline.store.staged import Selection, StagedTable
from pipeline.values import Row, digest, plain_row
from pipeline.wording import count


@dataclass
class _Offenders:
    rows: int = 0
    examples: list[Row] = field(default_factory=list)
    # A sum, so that the order of the rows does not matter.
    signature: int = 0


def _scan(gate: Gate, table: StagedTable, sql: str) -> tuple[dict[Cause, _Offenders], Counter[int]]:
    """The offenders by cause, and how many values each rule checked."""
    dataset, columns = gate.dataset, table.shape.columns
    job = Job(dataset.tables[table.name], dataset.suites.get(table.name, ()), dataset.code, table.db.DECIMAL_DIGITS)
    offenders: dict[Cause, _Offenders] = defaultdict(_Offenders)
    checked: Counter[int] = Counter()
    for batch in table.db.batches(sql, size=50_000):
        rows, causes = recast(batch, columns, job.table, job.decimal_digits)
        for number, answer in apply_rules(rows, job).items():
            checked[number] += answer.checked
            for row in answer.failed:
                causes[row].append(rule_cause(job.rules[number]))
        for row, found in causes.items():
            values = plain_row(batch[row], columns)
            for cause in {cause.model_copy(update={"value": None}) for cause in found}:
                group = offenders[cause]
                group.rows += 1
                group.examples = [*group.examples, values][:EXAMPLES]
                group.signature += int(digest([values[name] for name in table.shape.key]), 16)
    return offenders, checked


def judge_model_rules(gate: Gate, rows: StagedTable, sql: str) -> None:
    offenders, checked = _scan(gate, rows, sql)
    for number, values in checked.items():
        rule = gate.dataset.suites[rows.name][number]
        group = offenders[rule_cause(rule)]
        judge_share(gate, rows.name, rule, Selection(group.rows, group.examples, str(group.signature)), values)


def recheck_unread_rows(gate: Gate, rows: StagedTable) -> None:
    """Call it while the change table still holds every row that was read."""
    was_read = f"SELECT 1 FROM {rows.table} AS c WHERE {equal(rows.shape.key, 'c', 'p')}"
    offenders, _ = _scan(
        gate, rows, f"SELECT {names(rows.shape.columns)} FROM {rows.base} AS p WHERE NOT EXISTS ({was_read})"
    )
    for cause, group in sorted(offenders.items(), key=lambda item: (-item[1].rows, item[0].summary)):
        gate.report(
            Finding(
                check="published_rows",
                severity="warn",
                table=rows.name,
                column=cause.column,
                rows=group.rows,
                message=f"Under the changed definition, {cause.summary} in {count(group.rows)} published earlier.",
                examples=[gate.example(rows.name, row, filter(None, [cause.column])) for row in group.examples],
                advice="This pull did not bring them, so they stay as they are until the source sends them again.",
            )
        )
