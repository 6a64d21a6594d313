"""Erases one record from production, history, quarantine and staging."""

from collections.abc import Sequence

import pyarrow as pa

from pipeline.definition.schema import Table
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, Refused
from pipeline.records import Decision, RunRecord
from pipeline.rows.cast import cast
from pipeline.run.context import Staging
from pipeline.run.session import Session
from pipeline.run.staging import build
from pipeline.steward.decisions import decide
from pipeline.store.erasure import Erasure
from pipeline.store.quarantine import StagedQuarantine
from pipeline.store.staged import StagedTable
from pipeline.values import Row, plain
from pipeline.wording import count, shown, suggestion


def forget(
    workspace: Workspace, dataset: str, table: str, key: Sequence[str], note: str
) -> tuple[RunRecord, dict[str, int]]:
    """Also returns how many rows were erased, by where they were."""
    erased: dict[str, int] = {}

    def work(session: Session, decision: Decision) -> RunRecord:
        production, tables = session.production, session.dataset.tables
        if table not in tables:
            raise Invalid(f"{dataset} has no table {table}. {suggestion(table, tables)}")
        state = production.state()
        if any(
            name not in state.tables or state.tables[name].definition != session.dataset.table_fingerprint(name)
            for name in tables
        ):
            raise Invalid("The definitions have changed since the last run.", f"Run `lockgate run {dataset}` first.")
        erasure = Erasure(session.db, production.contract(), state, table, _parse_key(tables[table], key))
        if erasure.is_published() and tables[table].write == "mirror":
            raise Refused(
                "That record is still published, so the next run would bring it back.",
                f"Remove it at the source, run `lockgate run {dataset} --full`, and then forget it.",
            )

        def stage(record: RunRecord) -> str | None:
            record.decision = decision
            return session.pull_and_check(record, lambda staging: _stage_removal(staging, erasure))

        # A run's findings may quote it even if it never got further.
        session.journal.remove_examples(erasure.key)
        if not erasure.is_stored() and not any(map(erasure.is_staged, session.db.change_sets())):
            raise Invalid(f"{table} has no such record in production, history, quarantine or staging.")
        record = session.stage(stage)
        if record.outcome in ("staged", "held"):
            record = session.promote(record, also=lambda: erased.update(erasure.erase_history()))
        if record.outcome == "promoted":
            session.db.compact()
        else:
            session.db.drop_change_set(record.number)  # A later `promote` would publish it without erasing.
        return record

    return decide(workspace, dataset, note, work), erased


def _parse_key(table: Table, values: Sequence[str]) -> Row:
    if len(values) != len(table.key):
        raise Invalid(f"Give {count(len(table.key), 'value')} for the key: {', '.join(table.key)}.")
    key = {}
    for name, text in zip(table.key, values, strict=True):
        column = table.columns[name].model_copy(update={"timezone": "UTC"})
        result = cast(pa.array([text]), column, decimal_digits=1000)
        if (value := result.values[0].as_py()) is None:
            raise Invalid(f"{name} {shown(text)} {result.failures[0][0] if result.failures else 'is empty'}.")
        key[name] = plain(value, column.type)
    return key


def _stage_removal(staging: Staging, erasure: Erasure) -> bool:
    changes, name = staging.changes, erasure.table

    def remove() -> None:
        changes.create(name)
        changes.index(name)
        rows = StagedTable(changes, name)
        rows.add_deletions(erasure.matches("p"))
        quarantine = StagedQuarantine(changes, rows)
        quarantine.retire(erasure.matches_entry("q"))
        quarantine.settle()
        staging.table_state(name).quarantined += quarantine.growth()
        quarantine.entries.purge()

    staging.summary.kind = "erasure"
    staging.summary.notes.append(f"One record of {name} was erased from production, history, quarantine and staging.")
    build(staging, instead_of_pulling=remove)
    if any(finding.check == "still_referenced" for finding in staging.record.findings):
        raise Refused("Other rows still refer to that record.", "Remove or forget them first.")
    # It may still be at the source, and then the next run should show that rather than skip the source.
    for source in staging.state.sources.values():
        source.validator = None
    return True
