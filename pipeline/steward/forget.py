"""Erases one record from production, history, quarantine, staging and the logs, or refuses."""

from collections.abc import Callable, Sequence

from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import Decision, Finding, RunRecord
from pipeline.run.context import Staging
from pipeline.run.session import Session
from pipeline.run.staging import build
from pipeline.steward.decisions import decide
from pipeline.steward.erasure_plan import ErasurePlan
from pipeline.steward.forgotten_keys import TypedKey
from pipeline.store.contracts import contract_of
from pipeline.store.state import State


def forget(
    workspace: Workspace, dataset: str, table: str, key: Sequence[str], note: str, *, rebuild: bool = False
) -> tuple[RunRecord, dict[str, int]]:
    """Also returns how many rows were erased, by where they were.

    With `rebuild`, a model in which the record's rows cannot be told from the others starts again without a past.
    """
    erased: dict[str, int] = {}

    def work(session: Session, decision: Decision) -> RunRecord:
        _require_published_definitions(session)
        erasure = ErasurePlan(session, TypedKey(session, table, key), rebuild=rebuild)
        record = _publish(session, decision, erasure.stage, lambda state: erased.update(erasure.erase_past(state)))
        if record.outcome == "promoted":
            record.findings += [Finding(check="erasure", severity="warn", message=text) for text in erasure.finish()]
        return record

    return decide(workspace, dataset, note, work), erased


def readmit(workspace: Workspace, dataset: str, table: str, key: Sequence[str], note: str) -> RunRecord:
    """Lets the source bring a forgotten key again. Nothing that was erased comes back by it."""

    def work(session: Session, decision: Decision) -> RunRecord:
        _require_published_definitions(session)
        typed = TypedKey(session, table, key)
        if not typed.let_in(session.production.state()):
            raise Invalid(f"That key of {table} has not been forgotten.")

        def stage(staging: Staging) -> None:
            typed.let_in(staging.state)
            staging.summary.notes.append(f"One forgotten key of {table} may be loaded again.")
            build(staging, instead_of_pulling=lambda name: None)

        return _publish(session, decision, stage)

    return decide(workspace, dataset, note, work)


def _publish(
    session: Session,
    decision: Decision,
    steps: Callable[[Staging], None],
    also: Callable[[State], None] = lambda state: None,
) -> RunRecord:
    def change(staging: Staging) -> bool:
        steps(staging)
        # The next run then reads each source, rather than skip one that has not changed.
        for source in staging.state.sources.values():
            source.validator = None
        for table in staging.state.tables.values():
            table.known = None
        return True

    def stage(record: RunRecord) -> str | None:
        record.decision = decision
        return session.pull_and_check(record, change)

    record = session.stage(stage)
    if record.outcome == "staged":
        record = session.promote(record, also=also)
    if record.outcome != "promoted":
        session.db.drop_change_set(record.number)  # A later `promote` would publish it without erasing.
    return record


def _require_published_definitions(session: Session) -> None:
    """Lineage is read from the models as they are now, which must be those that built production."""
    dataset, tables = session.dataset, session.production.state().tables
    edited = any(
        name in tables and tables[name].definition != dataset.table_fingerprint(name) for name in dataset.models
    )
    if edited or contract_of(dataset, session.db, session.workspace.settings.readers) != session.production.contract():
        raise Invalid(
            "The definitions describe other tables or views than production has.",
            f"Publish them with `lockgate run {dataset.name}`, or put them back.",
        )
