"""A dataset's own SQL tests."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import DueTest
from pipeline.errors import Failure, Invalid
from pipeline.quoting import masked
from pipeline.records import EXAMPLES, Example
from pipeline.store.queries.rule_queries import RuleQuery
from pipeline.store.staged import failed_rows
from pipeline.values import Row, digest
from pipeline.wording import count


def with_rows(measure: Measure, query: RuleQuery, *, stops: bool) -> Measure:
    """With examples of what the query finds. If that stops the run, all its rows are listed for the steward."""
    hidden, rows = query.hidden, query.rows()
    if not stops:
        return replace(measure, examples=[Example(values=masked(row, hidden)) for row in islice(rows, EXAMPLES)])
    examples: list[Example] = []
    signature = 0

    def noted(row: Row) -> Row:
        nonlocal signature
        shown = masked(row, hidden)
        signature += int(digest(shown), 16)  # A sum, so that their order does not matter.
        if len(examples) < EXAMPLES:
            examples.append(Example(values=shown))
        return row

    listing = failed_rows.keep(query.db, map(noted, rows), query.origins)
    return replace(measure, examples=examples, listing=listing, signature=f"{measure.message} {signature}")


@check(DueTest, "block", "a query in the dataset's `tests` folder finds rows", is_tunable=True)
def sql_test(test: DueTest) -> Iterator[Measure]:
    sql, setting = test.dataset.tests[test.test], test.setting
    query = RuleQuery(test.dataset, test.changes, sql)
    failure = Invalid if test.is_new else Failure
    with query.db.blaming(lambda cause: failure(f"{sql.place_of(cause)}: the test does not run: {cause}")):
        found = query.count()
        measure = Measure(failed=found, checked=test.checked, setting=setting, subject=test.test)
        if setting.tolerates(found, test.checked):
            yield measure
            return
        # Of several offending rows, a steward may correct one at a time.
        only_warns = test.may_stop == "never" or (
            test.may_stop == "if_worse" and found <= query.count(as_published=True)
        )
        measure = replace(
            measure,
            message=f"The test {test.test} finds {count(found)}.",
            severity="warn" if only_warns else setting.severity,
            rows=found,
            advice=f"Correct the data or, if the test is wrong, {sql.name}.",
        )
        yield with_rows(measure, query, stops=measure.severity != "warn")
