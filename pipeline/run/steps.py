"""The steps that several plans share."""

from dataclasses import replace
from operator import call

from pipeline.checks.check import Measure
from pipeline.checks.events import PROMOTION
from pipeline.checks.phases import Candidate, ChangedView, Deletions, ViewRows
from pipeline.records import Counts
from pipeline.run.plan import CircleStep, Draft, Run, for_each
from pipeline.store.queries.view_trials import describe_views
from pipeline.store.staged.orphans import keep_referenced
from pipeline.store.table_changes import TableChanges


def in_dependency_order(run: Run, draft: Draft, stage: CircleStep) -> Draft:
    """Stage each table once its parents and inputs are settled. Tables that refer to each other go together."""
    dataset, settled = run.dataset, list[str]()
    # A table that never deletes will go on referring to what it does now, staged or not.
    lasting = [name for name, table in dataset.tables.items() if table.write != "mirror" and not table.replaced_with]
    for circle in dataset.circles:
        for name in circle:
            if draft.failed.intersection(inputs := dataset.inputs(name)):
                draft = draft.failing(name)
            elif name not in draft.failed and any(map(run.changes.has_changed, inputs)):
                draft = _keep_referenced(run, draft, [*settled, *lasting], built=settled)
        draft = stage(run, draft, circle)
        settled += [name for name in circle if name not in draft.failed]
    run.changes.leave_out(draft.failed)
    return draft


def keep_referenced_rows(run: Run, draft: Draft) -> Draft:
    """A row that is gone from its source stays while others refer to it. The next run must look at it again."""
    tables = run.dataset.tables
    draft = _keep_referenced(run, draft, list(tables), built=list(tables))
    for name in draft.kept:
        draft = draft.with_table(name, recheck=bool(tables[name].model))
        if source := draft.state.sources.get(tables[name].source):
            unseen = source.model_copy(update={"validator": None})
            draft = draft.with_state(sources={**draft.state.sources, tables[name].source: unseen})
    return draft


def _keep_referenced(run: Run, draft: Draft, children: list[str], built: list[str]) -> Draft:
    for name, (kept, deleted, referring) in keep_referenced(run.changes, children).items():
        if kept.rows or len(built) == len(run.dataset.tables):
            run.gate.judge(Deletions(run.dataset, name, kept, deleted, referring))
        if not kept.rows:
            continue
        if misled := [model for model in run.changes.contract.downstream([name]) if model in built]:
            message = (
                f"Rows of {name} must stay, as {' or '.join(referring)} refers to them, but {misled[0]} was built"
                " without them."
            )
            advice = "Correct the model that still refers to them, or put them back at the source."
            run.gate.report(PROMOTION.finding(Measure(message, advice=advice), name))
            draft = replace(draft, failed=draft.failed.union(misled))
        draft = replace(draft, kept=draft.kept | {name})
    return draft


def judge_tables(run: Run, draft: Draft) -> Draft:
    return for_each(run, draft, run.dataset.tables, _judge_table)


def _judge_table(run: Run, draft: Draft, name: str) -> Draft:
    before, counts = draft.table(name), draft.counts.get(name, Counts())
    if name in run.changes.tables:
        rows, nulls = TableChanges(run.changes, name).profile_after(before.rows, before.nulls)
        counts = counts.model_copy(update={"deleted": before.rows + counts.inserted - rows})
        draft = draft.with_table(name, rows=rows, nulls=nulls)
    if counts.changed or before.changed_at is None:
        draft = draft.with_table(name, changed_at=run.now)
    state, is_redefined = draft.table(name), run.is_redefined(name)
    nearby = run.workers.nearby if run.changes.db.admits_other_processes else call
    run.gate.judge(
        Candidate(run.dataset, name, run.changes, state, bool(counts.changed), is_redefined, draft.failed, nearby)
    )
    return draft.with_counts(name, counts)


def try_views(run: Run, draft: Draft) -> Draft:
    def try_view(run: Run, draft: Draft, name: str) -> Draft:
        run.gate.judge(ChangedView(run.dataset, name, run.changes))
        return draft

    if draft.failed or run.changes.contract == run.changes.published:
        return draft
    draft = for_each(run, draft, run.dataset.views, try_view)
    if not draft.failed:
        describe_views(run.dataset, run.changes)
    return draft


def judge_view_rows(run: Run, draft: Draft) -> Draft:
    def judge(run: Run, draft: Draft, name: str) -> Draft:
        changes = run.changes
        is_new = run.options.full or changes.contract != changes.published
        if is_new or any(map(changes.has_changed, run.dataset.read_by(run.dataset.views[name]))):
            run.gate.judge(ViewRows(run.dataset, name, changes))
        return draft

    return draft if draft.failed else for_each(run, draft, run.dataset.views, judge)
