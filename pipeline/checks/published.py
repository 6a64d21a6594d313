"""After a definition changed: do the published rows that no pull brings back still obey it?"""

from collections import Counter, defaultdict

from pipeline.checks.gate import Gate
from pipeline.records import EXAMPLES, Cause, Example, Finding
from pipeline.rows.prepare import Job, apply_rules, rule_cause
from pipeline.rows.stored import recast
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import equal, names
from pipeline.values import plain
from pipeline.wording import count


def recheck_unread_rows(gate: Gate, changes: ChangeSet, name: str, job: Job) -> None:
    """Call it while the change table still holds every row that was read."""
    shape = changes.shape(name)
    was_read = f"SELECT 1 FROM {changes.table(name)} AS c WHERE {equal(shape.key, 'c', 'p')}"
    failed: Counter[Cause] = Counter()
    examples: dict[Cause, list[Example]] = defaultdict(list)
    sql = f"SELECT {names(shape.columns)} FROM {changes.base(name)} AS p WHERE NOT EXISTS ({was_read})"
    for batch in changes.db.batches(sql):
        rows, causes = recast(batch, shape.columns, job.table, job.decimal_digits)
        for number, answer in apply_rules(rows, job).items():
            for row in answer.failed:
                causes[row].append(rule_cause(job.rules[number]))
        for row, found in causes.items():
            for cause in (cause.model_copy(update={"value": None}) for cause in found):
                failed[cause] += 1
                if failed[cause] <= EXAMPLES:
                    values = dict(zip(shape.columns, map(plain, batch[row], shape.columns.values()), strict=True))
                    examples[cause].append(gate.example(name, values, filter(None, [cause.column])))
    for cause, total in failed.most_common():
        gate.report(
            Finding(
                check="published_rows",
                severity="warn",
                table=name,
                column=cause.column,
                rows=total,
                message=f"Under the changed definition, {cause.summary} in {count(total)} published earlier.",
                examples=examples[cause],
                advice="This pull did not bring them, so they stay as they are until the source sends them again.",
            )
        )
