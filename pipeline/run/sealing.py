"""The end of every plan: the run's record, and the seal of its change set."""

import re

from pipeline.checks.consent import contract_change, migration
from pipeline.checks.events import SOURCE
from pipeline.definition.dataset import Dataset
from pipeline.records import SQL_TEST, Finding, RunRecord
from pipeline.run.plan import Draft, Plan, Run
from pipeline.store.changeset import Manifest
from pipeline.store.formats import current_format
from pipeline.store.state import MissingData, Summary
from pipeline.store.table_changes import TableChanges
from pipeline.values import digest

_RUNS_RECALLED = 20


def fingerprint_of(dataset: Dataset | None) -> str:
    return dataset.fingerprint if dataset else "rollback"


def as_record(begun: RunRecord, plan: Plan, run: Run, draft: Draft) -> RunRecord:
    makes_version = plan.decision or run.changes.changes_anything
    record = begun.model_copy(
        update={
            "outcome": run.gate.verdict or ("staged" if makes_version else "unchanged"),
            "tables": dict(draft.counts),
            "findings": list(run.gate.findings),
            "checks": run.gate.results,
            "pulls": dict(draft.pulls),
            "corrected": list(draft.notes) if plan.kind == "correction" and not run.gate.verdict else [],
            "more": bool(draft.pulled and draft.pulled.more),
        },
        deep=True,
    )
    if draft.pulled:
        for source, numbers in draft.pulled.saved.items():
            record.saved_pulls[source] = numbers[0], numbers[-1]
            _place_blame(record, run, source, numbers, draft.pulled.faulty[source])
    return record


def _place_blame(record: RunRecord, run: Run, source: str, saved: list[int], unreadable: set[int]) -> None:
    """Note which saved pulls have stopped the run, so that rejecting it discards no others."""
    own = run.dataset.tables_of(source)
    reached = {*own, *run.changes.contract.downstream(own)}
    tests = [name for name, sql in run.dataset.tests.items() if reached.intersection(run.dataset.read_by(sql))]

    def is_concerned(finding: Finding) -> bool:
        """A hold without a table is about the change as a whole, and one for the contract about none of the pulls."""
        if finding.check in (contract_change.name, migration.name):
            return False
        if finding.check == SQL_TEST:
            return finding.topic in tests
        return finding.table in reached or (not finding.table and finding.severity == "hold")

    concerned = list(filter(is_concerned, record.stopping))
    named = {number for finding in concerned if finding.table in own for number in finding.pulls}
    if faulty := sorted((unreadable | named) - {0}) or _first_stopped(record, run, source, saved, concerned):
        record.faulty_pulls[source] = faulty
    elif record.stopping and not concerned:
        record.sound_sources.append(source)


def _first_stopped(record: RunRecord, run: Run, source: str, saved: list[int], concerned: list[Finding]) -> list[int]:
    """If an earlier run met the same with fewer pulls, those that have come since are not the cause."""
    causes = {(finding.check, finding.table) for finding in concerned if finding.table or finding.check == SQL_TEST}
    if not causes:
        return []
    for earlier in run.journal.recent(_RUNS_RECALLED, "held", "blocked", "error"):
        if earlier.version == record.version and causes <= {(f.check, f.table) for f in earlier.stopping}:
            spans = earlier.pulls_at_fault.get(source, [])
            return [number for number in saved if any(first <= number <= last for first, last in spans)]
    return []


def seal(record: RunRecord, plan: Plan, run: Run, draft: Draft) -> str:
    changes, dataset = run.changes, run.definitions if plan.decision is None else None
    changes.leave_out([name for name in changes.tables if name in draft.failed or not changes.has_changed(name)])
    manifest = Manifest(
        run=record.number,
        format=current_format(),
        fingerprint=fingerprint_of(run.definitions),
        holds=record.holds,
        state=draft.state,
        contract=changes.contract,
        tables=changes.tables,
        unstaged=sorted(draft.failed),
        summary=_summary(record, plan, run, draft),
        profiles=dict(draft.lessons),
        retain=dataset and dataset.settings.retain,
        retain_by_table=dataset.settings.retain_by_table if dataset else {},
        time=changes.time,
        roll_up=bool(dataset and dataset.is_live),
        damage=changes.damage,
    )
    return changes.finish(manifest)


def _summary(record: RunRecord, plan: Plan, run: Run, draft: Draft) -> Summary:
    quarantined = {name: dict(reasons) for name, reasons in draft.quarantined.items() if reasons}
    resolved = {name: rows for name, rows in draft.resolved.items() if rows > 0}
    told = [(f.severity, f"{f.table}: {f.summary}" if f.table else f.summary) for f in record.findings]
    holds = [f"Held: {text}" for severity, text in told if severity == "hold"]
    updated = [name for name, counts in record.tables.items() if counts.updated and name in run.changes.tables]
    return Summary(
        kind=plan.kind,
        tables={
            name: counts for name, counts in record.tables.items() if counts.changed or name in quarantined | resolved
        },
        columns={name: TableChanges(run.changes, name).updates_by_column() for name in updated},
        restored=draft.state.rolled_back_to if plan.kind == "rollback" else None,
        quarantined=quarantined,
        resolved=resolved,
        before=MissingData.of(run.before),
        after=MissingData.of(draft.state),
        notes=[*draft.notes, *run.changes.contract.differences(run.changes.published), *holds],
        warnings=[text for severity, text in told if severity == "warn"],
        topics=[_topic(finding) for finding in record.findings if finding.severity == "warn"],
    )


def _topic(warning: Finding) -> str:
    # A source's warning is its own topic, in words that are not ours and with figures that vary.
    topic = re.sub("[0-9.,]+", "", warning.topic) if warning.check == SOURCE.name else warning.topic
    return digest(warning.check, warning.table, warning.column, topic)
