"""The plan of an ordinary run: pull, stage, and judge. `LOAD`, at the end, has the order."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.checks.check import Measure
from pipeline.checks.events import NO_ROWS, SOURCE
from pipeline.checks.phases import ChangedQueries, History, NewReferences, Quarantined, WholeChange
from pipeline.run.comparison import note_lost_parents, note_tolerated_references
from pipeline.run.contract_change import change_contract
from pipeline.run.erasure.forgotten_parents import hide_forgotten_parents
from pipeline.run.failures import as_finding
from pipeline.run.idle_corrections import yield_to_sources
from pipeline.run.model_table import build_models
from pipeline.run.plan import Draft, Plan, Run, for_each
from pipeline.run.repair import report_hand_edits, take_stock
from pipeline.run.source_staging import stage_source_tables
from pipeline.run.steps import in_dependency_order, judge_tables, judge_view_rows, keep_referenced_rows, try_views
from pipeline.run.testing_step import run_tests
from pipeline.store.queries.candidate import newest_value
from pipeline.store.state import TableState


def poll_live_sources(run: Run, draft: Draft) -> Draft:
    """It comes before anything else can go wrong, since what a live source shows now cannot be had later."""
    for source in run.dataset.live_sources:
        try:
            run.pulls.poll(source)
        except (run.changes.db.ERRORS, OSError):
            raise
        except Exception as error:
            finding = as_finding(run.workspace, run.dataset.name, error, run.changes.db)
            run.gate.report(finding.model_copy(update={"topic": f"{source} {finding.topic}"}))
    return draft


def stage_tables(run: Run, draft: Draft) -> Draft:
    def stage(run: Run, draft: Draft, circle: Sequence[str]) -> Draft:
        return (build_models if circle[0] in run.dataset.models else stage_source_tables)(run, draft, circle)

    return in_dependency_order(run, draft, stage)


def close_sources(run: Run, draft: Draft) -> Draft:
    pulled = run.pulls.finish()
    for source, warning in pulled.warnings:
        run.gate.report(SOURCE.finding(Measure(f"{source}: {warning}", topic=warning)))
    sources = {**draft.state.sources, **pulled.sources}
    return replace(draft.with_state(sources=sources, backfills=dict(pulled.backfills)), pulled=pulled)


def restate_orphans(run: Run, draft: Draft) -> Draft:
    return for_each(run, draft, run.dataset.tables, note_lost_parents)


def judge_new_references(run: Run, draft: Draft) -> Draft:
    changes = run.changes
    for name, published in changes.published.tables.items():
        if name in changes.contract.tables and not draft.failed:
            earlier = run.before.guaranteed(published)
            if keys := [key for key in draft.state.guaranteed(changes.shape(name)) if key not in earlier]:
                run.gate.judge(NewReferences(run.dataset, name, changes, keys))
    return draft


def judge_totals(run: Run, draft: Draft) -> Draft:
    """A model or a view lacks whatever its inputs have in quarantine."""
    if draft.failed or not (run.dataset.models or run.dataset.views):
        return draft
    built = [name for name in run.dataset.models if name in run.changes.tables]
    views = [name for name, sql in run.changes.contract.views.items() if sql != run.changes.published.views.get(name)]
    for name in run.dataset.tables:
        if rows := draft.table(name).quarantined:
            redefined = [*filter(run.is_redefined, built), *views]
            run.gate.judge(Quarantined(run.dataset, name, rows, bool(draft.quarantined.get(name)), redefined))
    return draft


def judge_history(run: Run, draft: Draft) -> Draft:
    return for_each(run, draft, run.dataset.tables, _judge_history_of)


def _judge_history_of(run: Run, draft: Draft, name: str) -> Draft:
    table, state, is_catching_up = run.dataset.tables[name], draft.table(name), bool(draft.pulled and draft.pulled.more)
    if (column := table.freshness and table.freshness.column) and column not in state.newest and not is_catching_up:
        newest = newest_value(run.changes, name, table, column, run.now)
        draft = draft.with_table(name, newest={column: newest} if newest else {})
    profile = draft.pulls.get(name) if name in run.changes.tables else None
    if profile and profile.coverage == "complete":
        # From the table, as records that are known to be unchanged are not looked at.
        rates = {column: round(nulls / state.rows, 4) for column, nulls in state.nulls.items() if state.rows}
        profile = profile.model_copy(update={"null_rates": rates})
        draft = replace(draft, pulls={**draft.pulls, name: profile})
    is_backfill = bool(run.options.backfill)
    run.gate.judge(History(run.dataset, name, draft.table(name), run.now, is_backfill, is_catching_up))
    return draft


def judge_queries(run: Run, draft: Draft) -> Draft:
    is_edited = draft.state.tests != run.before.tests or any(map(run.is_redefined, run.dataset.models))
    if is_edited or run.options.full or run.changes.contract != run.changes.published:
        run.gate.judge(ChangedQueries(run.dataset, "", run.changes))
    return draft


def await_first_rows(run: Run, draft: Draft) -> Draft:
    """Publish no first version while every table is empty, since that would pass for data.

    The cursors are kept, so that a catch-up gets through an empty stretch.
    """
    pulled = [draft.table(name) for name in run.dataset.tables if name not in run.dataset.models]
    if run.before.version or run.gate.verdict or not pulled or any(t.rows or t.quarantined for t in pulled):
        return draft
    advice = "Check the sources. To bring the rows of another store or of a backup, use `lockgate copy` with --from."
    run.gate.report(NO_ROWS.finding(Measure("No source has any rows, so nothing is published yet.", advice=advice)))
    run.changes.abandon()
    # To the run that finds rows, every table and test is then still new.
    tables = {name: TableState(changed_at=table.changed_at) for name, table in draft.state.tables.items()}
    counts = {name: counts for name, counts in draft.counts.items() if name not in run.dataset.models}
    return replace(draft.with_state(tables=tables, tests={}), counts=counts)


def judge_whole_change(run: Run, draft: Draft) -> Draft:
    waiting = run.journal.waiting(run.before.version)
    run.gate.judge(WholeChange(run.dataset, "", run.changes, run.before, str(run.options.backfill or ""), waiting))
    return draft.with_state(rolled_back_to=None) if run.changes.changes_anything else draft


LOAD = Plan(
    "load",
    [
        poll_live_sources,
        change_contract,
        note_tolerated_references,
        stage_tables,
        close_sources,
        keep_referenced_rows,
        restate_orphans,
        yield_to_sources,
        judge_tables,
        judge_new_references,
        judge_totals,
        judge_history,
        try_views,
        judge_view_rows,
        run_tests,
        judge_queries,
        report_hand_edits,
        await_first_rows,
        judge_whole_change,
        hide_forgotten_parents,
    ],
    prepare=take_stock,
)
