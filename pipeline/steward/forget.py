"""Erases one record from production, history, quarantine and staging."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from pipeline.definition.schema import Column
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid, Refused
from pipeline.records import Decision, Finding, RunRecord
from pipeline.rows.cast import cast
from pipeline.rows.known import forget_all
from pipeline.run.context import Staging
from pipeline.run.session import Session
from pipeline.run.staging import build
from pipeline.steward.decisions import decide
from pipeline.store import history
from pipeline.store.contracts import contract_of
from pipeline.store.database import names
from pipeline.store.erasure import Erasure, Target
from pipeline.store.quarantine import StagedQuarantine
from pipeline.store.saved_pulls import count_waiting
from pipeline.store.staged import StagedTable
from pipeline.values import ColumnType, plain
from pipeline.wording import count, suggestion


def forget(
    workspace: Workspace, dataset: str, table: str, key: Sequence[str], note: str
) -> tuple[RunRecord, dict[str, int]]:
    """Also returns how many rows were erased, by where they were."""
    erased: dict[str, int] = {}

    def work(session: Session, decision: Decision) -> RunRecord:
        erasure = _prepare(session, table, key)

        def stage(record: RunRecord) -> str | None:
            record.decision = decision
            return session.pull_and_check(record, lambda staging: _stage_removal(staging, erasure))

        record = session.stage(stage)
        if record.outcome == "staged":
            record = session.promote(record, also=lambda state: erased.update(erasure.erase_history(state)))
        if record.outcome == "promoted":
            record.findings += [
                Finding(check="erasure", severity="warn", message=text) for text in _leftovers(session, erasure)
            ]
        else:
            session.db.drop_change_set(record.number)  # A later `promote` would publish it without erasing.
        return record

    return decide(workspace, dataset, note, work), erased


def _prepare(session: Session, table: str, key: Sequence[str]) -> Erasure:
    db, dataset, contract, state = (
        session.db,
        session.dataset,
        session.production.contract(),
        session.production.state(),
    )
    run = f"`lockgate run {dataset.name}`"
    if table not in (tables := history.table_names(contract, state)):
        raise Invalid(f"{dataset.name} has no table {table}. {suggestion(table, tables)}")
    if contract_of(dataset, db, session.workspace.settings.readers) != contract:
        raise Invalid(
            "The definitions describe other tables or views than production has.",
            f"Publish them with {run}, or put them back.",
        )
    if count_waiting(db, {name: source.saved_through for name, source in state.sources.items()}):
        raise Refused(
            "Saved pulls are waiting, and they may hold that record.", f"Publish them with {run}, or reject them."
        )
    erasure = Erasure(db, contract, state, _target(session, table, key))
    if erasure.is_published() and dataset.tables[table].write == "mirror":
        raise Refused(
            "That record is still published, so the next run would bring it back.",
            f"Remove it at the source, run `lockgate run {dataset.name} --full`, and then forget it.",
        )
    # A run's findings may quote it even if it never got further.
    session.journal.remove_examples(erasure.target.key or erasure.target.typed)
    if not erasure.is_stored() and not any(map(erasure.is_staged, db.change_sets())):
        raise Invalid(f"{table} has no such record in production, history, quarantine or staging.")
    return erasure


def _target(session: Session, name: str, values: Sequence[str]) -> Target:
    if table := session.dataset.tables.get(name):
        columns = {column: table.columns[column] for column in table.key}
    else:
        shape = next(old.shape for old in reversed(session.production.state().archives) if old.shape.name == name)
        columns = {column: Column(type=shape.columns[column]) for column in shape.key}
    if len(values) != len(columns):
        raise Invalid(f"Give {count(len(columns), 'value')} for the key: {', '.join(columns)}.")

    def cast_one(column: str, kind: ColumnType, text: str) -> Any:
        declared = table.columns.get(column) if table else None
        settings = Column(type=kind, timezone="UTC", format=declared.format if declared else None)
        return plain(cast(pa.array([text]), settings, decimal_digits=1000).values[0].as_py(), kind)

    typed = dict(zip(columns, values, strict=True))
    key = {column: cast_one(column, columns[column].type, text) for column, text in typed.items()}
    return Target(
        name,
        None if None in key.values() else key,
        {columns[c].origin or c: text for c, text in typed.items()},
        cast_one,
    )


def _stage_removal(staging: Staging, erasure: Erasure) -> bool:
    changes, own, tables = staging.changes, erasure.target.table, staging.dataset.tables

    def remove(name: str) -> None:
        """From its own table, and from those derived from it that never delete by themselves."""
        if name not in changes.tables:
            changes.create(name)
            changes.index(name)
        rows = StagedTable(changes, name)
        key = rows.shape.key
        rows.add_deletions(
            f"({names(key, 'p')}) IN (SELECT {names(key, 'r')} FROM {rows.base} AS r WHERE {erasure.in_table(name)})"
        )
        if name == own:
            quarantine = StagedQuarantine(changes, rows)
            entries = quarantine.entries.base
            quarantine.retire(f"q.entry IN (SELECT r.entry FROM {entries} AS r WHERE {erasure.in_quarantine(entries)})")
            quarantine.settle()
            staging.table_state(name).quarantined += quarantine.growth()
            quarantine.entries.purge()

    staging.summary.kind = "erasure"
    staging.summary.notes.append(f"One record of {own} was erased from production, history, quarantine and staging.")
    affected = {own, *(name for name in changes.contract.downstream([own]) if tables[name].write != "mirror")}
    build(staging, instead_of_pulling=lambda name: remove(name) if name in affected else None)
    if any(finding.check == "still_referenced" and finding.table == own for finding in staging.record.findings):
        raise Refused("Other rows still refer to that record.", "Remove or forget them first.")
    # It may still be at the source, and then the next run should show that rather than skip the source.
    for source in staging.state.sources.values():
        source.validator = None
    for table in staging.state.tables.values():
        table.known = None
    return True


def _leftovers(session: Session, erasure: Erasure) -> list[str]:
    """Finishes on disk, and says where the record could still be."""
    dropped = {old.shape.name for old in erasure.state.archives} - {*erasure.contract.tables, erasure.target.table}
    found = [
        f"The dropped table {name} is still retained. If the record was in it, forget it there too."
        for name in sorted(dropped)
    ]
    forget_all(session.workspace.root / "staging" / session.db.dataset)
    try:
        session.db.compact()
    except Failure as failure:
        found.append(failure.message)
    return found
