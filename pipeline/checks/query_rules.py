"""Rules that are a query for offending rows. Such a query may join any table or view of the dataset."""

from collections.abc import Callable, Collection

from pipeline.checks.gate import Gate
from pipeline.definition.suites import Rule
from pipeline.errors import Failure
from pipeline.store.changeset import ChangeSet
from pipeline.store.rule_queries import RuleQuery
from pipeline.store.state import TableState


def judge_query_rules(
    gate: Gate,
    changes: ChangeSet,
    name: str,
    state: TableState,
    *,
    has_changed: Callable[[str], bool],
    failed: Collection[str],
    redefined: bool,
) -> None:
    """Each runs when anything that it reads has changed."""
    afresh = redefined or changes.contract != changes.published
    for rule in (rule for rule in gate.dataset.suites[name] if rule.query):
        query = RuleQuery(gate.dataset, changes, name, rule.query)
        if query.reads.isdisjoint(failed) and (afresh or any(map(has_changed, query.reads))):
            _judge(gate, changes, name, state, rule, query)


def _judge(gate: Gate, changes: ChangeSet, name: str, state: TableState, rule: Rule, query: RuleQuery) -> None:
    from pipeline.checks.suite_rules import judge_table_rules
    from pipeline.rows.expectations import CORRECT_IT, TableAnswer

    db = changes.db
    try:
        found = query.count()
    except db.ERRORS as error:
        if not db.blames_statement(error):
            raise
        raise Failure(f"{rule.type} on the table ({rule.file}) crashed: {db.explain(error)}", CORRECT_IT) from None
    judge_table_rules(gate, name, [(rule, TableAnswer(passed=not found, observed=found, failed=None))], state)
