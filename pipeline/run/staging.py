"""Builds a run's change set, and checks production as it would be with it."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from pipeline.checks import consent, thresholds
from pipeline.checks.freshness import judge_freshness, newest_value
from pipeline.checks.query_rules import judge_query_rules
from pipeline.checks.volume import COMPARED_RUNS, judge_trends
from pipeline.definition.source_settings import is_live, needs
from pipeline.errors import Invalid, Refused
from pipeline.records import CheckResult, Counts
from pipeline.run.context import Staging
from pipeline.run.failures import as_finding
from pipeline.run.model_table import stage_model
from pipeline.run.pulling import Pulls
from pipeline.run.settling import note_lost_parents
from pipeline.store.contracts import with_views
from pipeline.store.shapes import QUARANTINE
from pipeline.store.sql_text import literal, names
from pipeline.store.staged import StagedTable, keep_referenced
from pipeline.store.state import MissingData

_VIEW_TRIAL_ROWS = 1000


@contextmanager
def _step(staging: Staging, table: str | None) -> Iterator[None]:
    """A step that fails stops the promotion but not the other steps, so that one run reports all its problems."""
    try:
        yield
    except (staging.changes.db.ERRORS, OSError):
        raise  # With the store itself failing, whatever followed would only mislead.
    except Exception as error:
        finding = as_finding(staging.workspace, staging.dataset.name, error, staging.changes.db, table)
        if all(finding.message != earlier.message for earlier in staging.record.findings):
            staging.record.findings.append(finding)
        staging.failed.add(table or "")


def build(staging: Staging, instead_of_pulling: Callable[[str], None] | None = None) -> bool:
    """Returns whether the change set would change anything that analysts see.

    With `instead_of_pulling`, no source is read, and that is called for each table in its turn.
    """
    changes, tables = staging.changes, staging.dataset.tables
    with closing(Pulls(staging)) as pulls:
        for source in staging.dataset.sources_in_use:
            # Before anything else can go wrong, since what a live source shows now cannot be had later.
            if is_live(staging.dataset.settings.sources[source]) and not instead_of_pulling:
                with _step(staging, None):
                    pulls.open(source)
        _change_contract(staging)
        _stage_tables(staging, pulls, instead_of_pulling)
    changes.tables = [name for name in changes.tables if name not in staging.failed]
    _keep_referenced(staging, list(tables), built=list(tables))
    for name in tables:
        if name not in staging.failed:
            with _step(staging, name):
                _judge_candidate(staging, name)
                if not instead_of_pulling:
                    note_lost_parents(staging, name)
                    _judge_trends(staging, name)
                    _judge_freshness(staging, name)
    if not staging.failed:
        _try_views(staging)
    changes.tables = [name for name in changes.tables if staging.has_changed(name)]
    changed = bool(changes.tables) or changes.contract != changes.published
    if changed and not instead_of_pulling:
        consent.judge_any_change(staging.gate, changes, staging.before.rolled_back_to)
        staging.state.rolled_back_to = None
    if not instead_of_pulling:
        consent.judge_waiting_backfills(staging.gate, staging.journal.waiting(staging.before.version))
    pulls.place_blame()
    _summarise(staging)
    return changed


def _stage_tables(staging: Staging, pulls: Pulls, instead_of_pulling: Callable[[str], None] | None) -> None:
    dataset, settled = staging.dataset, list[str]()
    for name, table in dataset.tables.items():
        inputs = dataset.reads(name) if table.model else needs(dataset.settings.sources[table.source])
        if staging.failed & {name, *inputs}:
            staging.failed.add(name)
            continue
        if any(map(staging.has_changed, inputs)):
            # A table that never deletes will go on referring to what it does now, staged or not.
            _keep_referenced(
                staging,
                [*settled, *(other for other, t in dataset.tables.items() if t.write != "mirror")],
                built=settled,
            )
        with _step(staging, name):
            if table.model:
                stage_model(staging, name)
            if instead_of_pulling:
                instead_of_pulling(name)
            elif table.origin:
                pulls.stage(name)
        if name not in staging.failed:
            settled.append(name)
            if table.model or not instead_of_pulling:
                state = staging.table_state(name)
                state.recheck, state.origins = False, table.origins
                state.definition, state.rules = dataset.table_fingerprint(name), dataset.rules_fingerprint(name)


def _change_contract(staging: Staging) -> None:
    changes = staging.changes
    if changes.contract == changes.published:
        return
    consent.judge_contract(staging.gate, changes)
    for name in changes.published.tables:
        if name not in changes.contract.tables:
            changes.begin_quarantine()
            StagedTable(changes, QUARANTINE.name).add_deletions(f"p.table_name = {literal(name)}")
        elif changes.is_rebuilt(name):
            from pipeline.run.migration import stage_migration

            staging.options.progress(f"{name}: migrating to the new contract")
            if not stage_migration(staging.gate, changes, name, staging.state.surrogates):
                staging.failed.add(name)


def _keep_referenced(staging: Staging, children: list[str], built: list[str]) -> None:
    tables = staging.dataset.tables
    for name, (kept, deleted, referring) in keep_referenced(staging.changes, children).items():
        if kept.count or len(built) == len(tables):
            thresholds.report_kept(staging.gate, name, kept, deleted, referring)
        if not kept.count:
            continue
        if misled := [model for model in staging.changes.contract.downstream([name]) if model in built]:
            raise Refused(
                f"Rows of {name} must stay, as {' or '.join(referring)} refers to them, but {misled[0]} was built"
                " without them.",
                "Correct the model that still refers to them, or put them back at the source.",
            )
        # The next run must look again, to see whether they can go.
        staging.table_state(name).recheck = bool(tables[name].model)
        if source := staging.state.sources.get(tables[name].source):
            source.validator = None


def _judge_candidate(staging: Staging, name: str) -> None:
    changes, state = staging.changes, staging.table_state(name)
    counts = staging.record.tables.setdefault(name, Counts())
    if name in changes.tables:
        before = state.rows
        state.rows, state.nulls = StagedTable(changes, name).profile_after(state.rows, state.nulls)
        counts.deleted = before + counts.inserted - state.rows
    if counts.changed or state.changed_at is None:
        state.changed_at = staging.now
    if name not in staging.dataset.suites:
        return
    redefined = staging.is_redefined(name)
    judge_query_rules(
        staging.gate, changes, name, state, has_changed=staging.has_changed, failed=staging.failed, redefined=redefined
    )
    if counts.changed or redefined:
        from pipeline.checks.suite_rules import judge_table_rules
        from pipeline.rows.expectations import check_table

        staging.options.progress(f"{name}: checking the table as a whole")
        table, connection = staging.dataset.tables[name], changes.db.expectation_connection()
        query = f"SELECT {names(table.columns)} FROM {changes.candidate(name)} AS candidate"
        answers = staging.workers.nearby(check_table, connection, query, staging.dataset.suites[name], table)
        judge_table_rules(staging.gate, name, answers, state)


def _judge_trends(staging: Staging, name: str) -> None:
    pulls, state = staging.record.pulls, staging.table_state(name)
    if staging.options.backfill or staging.options.continuing:
        pulls.pop(name, None)  # It is no ordinary pull, so it neither is compared nor sets the measure.
    elif (pull := pulls.get(name)) and name in staging.changes.tables:
        if pull.coverage == "complete" and staging.dataset.tables[name].write == "mirror":
            # From the table, as records that are known to be unchanged are not looked at.
            pull.null_rates = {
                column: round(nulls / state.rows, 4) for column, nulls in state.nulls.items() if state.rows
            }
        judge_trends(staging.gate, name, pull, staging.journal.earlier_pulls(name, pull.coverage, COMPARED_RUNS))


def _judge_freshness(staging: Staging, name: str) -> None:
    changes, table, state = staging.changes, staging.dataset.tables[name], staging.table_state(name)
    # While a source is catching up, its last step tells.
    if table.freshness and not staging.record.more:
        column = table.freshness.column
        if column and column not in state.newest:
            newest = newest_value(changes.db, changes.candidate(name), table, column, staging.now)
            state.newest = {column: newest} if newest else {}
        judge_freshness(staging.gate, name, table.freshness, state, staging.now, lenient=bool(staging.options.backfill))


def _try_views(staging: Staging) -> None:
    changes, db = staging.changes, staging.changes.db
    relation = with_views(staging.dataset, db, changes.contract.tables, changes.candidate)
    if changes.contract == changes.published:
        return
    for name, sql in staging.dataset.views.items():
        with _step(staging, name):
            try:
                db.query(f"SELECT * FROM {relation(name)} AS v LIMIT {_VIEW_TRIAL_ROWS}")
            except db.ERRORS as error:
                if not db.blames_statement(error):
                    raise
                raise Invalid(f"{sql.name}: the view does not run: {db.explain(error)}") from None
            columns = db.column_names(relation(name))
            if repeated := [column for column in columns if columns.count(column) > 1 or re.search(r":\d+$", column)]:
                raise Invalid(f"{sql.name}: the view has two columns named {repeated[0].partition(':')[0]}")
            for column in staging.dataset.settings.views[name].columns.keys() - columns:
                raise Invalid(f"{staging.dataset.file} describes {name}.{column}, which the view does not have.")
            staging.record.checks.append(CheckResult(check="view_runs", table=name, checked=1, failed=0, result="pass"))


def _summarise(staging: Staging) -> None:
    summary, record, state = staging.summary, staging.record, staging.state
    state.tables = {name: table for name, table in state.tables.items() if name in staging.dataset.tables}
    touched = summary.quarantined.keys() | summary.resolved.keys()
    summary.tables = {name: counts for name, counts in record.tables.items() if counts.changed or name in touched}
    summary.before, summary.after = MissingData.of(staging.before), MissingData.of(state)
    summary.notes += staging.changes.contract.differences(staging.changes.published)
    for finding in record.findings:
        text = f"{finding.table}: {finding.summary}" if finding.table else finding.summary
        if finding.severity == "warn":
            summary.warnings.append(text)
        elif finding.severity == "hold":
            summary.notes.append(f"Held: {text}")
