"""Stages a table that comes from a source, or several that refer to each other. `settle_tables` has the order."""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import ExitStack

from pipeline.checks.phases import Opened, TableResult
from pipeline.records import Counts
from pipeline.run.comparison import Comparison, conclude, note_definition, set_aside_orphans
from pipeline.run.learning_step import judge_by_the_past
from pipeline.run.plan import Draft, Run, for_each
from pipeline.run.source_table import SourceTable
from pipeline.store.staged.orphans import GENERATIONS_ONE_BY_ONE


def stage_source_tables(run: Run, draft: Draft, circle: Sequence[str]) -> Draft:
    tables: dict[str, SourceTable] = {}

    def fetch(run: Run, draft: Draft, name: str) -> Draft:
        fetched = run.pulls.fetch(name, needs_changed=any(map(run.changes.has_changed, run.dataset.inputs(name))))
        if not fetched or run.gate.judge(Opened(run.dataset, name, fetched.stream, fetched.pull.streams)):
            return draft.failing(name)
        tables[name] = SourceTable(run, name, fetched)
        return draft.with_counts(name, Counts())

    def judge(draft: Draft, result: TableResult) -> Draft:
        return judge_by_the_past(run, conclude(run, draft, result), result, has_more=tables[result.name].pull.more)

    def note(run: Run, draft: Draft, name: str) -> Draft:
        stream, before = tables[name].stream, run.state_of(name)
        # A live source cannot be read again, so there would be nothing to do about outdated rows.
        is_reread = stream.coverage == "complete" or stream.live or run.options.full
        outdated = (before.outdated or (run.is_redefined(name) and before.rows > 0)) and not is_reread
        return note_definition(run, draft.with_table(name, outdated=outdated), name)

    draft = for_each(run, draft, circle, fetch)
    due = [name for name, table in tables.items() if table.stream.coverage != "skipped" or run.must_recheck(name)]
    return for_each(run, settle_tables(run, draft, tables, due, judge), tables, note)


def settle_tables(
    run: Run,
    draft: Draft,
    circle: Mapping[str, SourceTable],
    due: Container[str],
    judge: Callable[[Draft, TableResult], Draft],
) -> Draft:
    """Give every record its fate, in the tables that are `due` and those whose quarantine may get its parents.

    Tables that refer to each other take each step together.
    """
    is_stirred = any(name in due or _may_release(run, draft, name) for name in circle)
    tables = {name: circle[name] for name in circle if name in due or (is_stirred and draft.table(name).quarantined)}
    comparisons, results = dict[str, Comparison](), dict[str, TableResult]()

    def read(run: Run, draft: Draft, name: str) -> Draft:
        return draft if tables[name].read(draft, resources) else draft.failing(name)

    def compare(run: Run, draft: Draft, name: str) -> Draft:
        comparisons[name] = tables[name].compare()
        return draft

    def settle(run: Run, draft: Draft, name: str) -> Draft:
        results[name] = tables[name].settle(draft)
        return draft

    with ExitStack() as resources:
        draft = _release(run, for_each(run, draft, tables, read), tables)
        draft = for_each(run, draft, tables, compare)
        set_aside_orphans(run, draft, comparisons.values())
        for name, comparison in comparisons.items():
            comparison.finish()
            if tables[name].replace_children() and run.dataset.tables[name].parents & tables.keys():
                set_aside_orphans(run, draft, comparisons.values())
        draft = for_each(run, draft, tables, settle)
    return for_each(run, draft, tables, lambda run, draft, name: judge(draft, results[name]))


def _may_release(run: Run, draft: Draft, name: str) -> bool:
    """Whether a row in the table's quarantine may have got its parent."""
    return bool(draft.table(name).quarantined) and any(map(run.changes.has_changed, run.dataset.tables[name].parents))


def _release(run: Run, draft: Draft, tables: Mapping[str, SourceTable]) -> Draft:
    """Replay the orphans whose parents arrive. Each round frees one generation, so a long chain is tried at once."""
    released: list[int] = []

    def release(run: Run, draft: Draft, name: str) -> Draft:
        released.append(tables[name].release(all_orphans=generation >= GENERATIONS_ONE_BY_ONE))
        return draft

    generation = 0
    while not generation or any(released):
        released.clear()
        draft = for_each(run, draft, tables, release)
        generation += 1
    return draft
