"""Erases one record from production, history, quarantine, staging and the logs, or refuses."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.checks.check import Measure
from pipeline.checks.events import ERASURE
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import Decision, RunRecord
from pipeline.run.erasure.erasure_plan import ErasurePlan, read_sources_again
from pipeline.run.erasure.forgotten_keys import TypedKey
from pipeline.run.plan import Draft, Plan, Run
from pipeline.run.session import Session
from pipeline.steward.decisions import decide, require_published_definitions


def forget(
    workspace: Workspace, dataset: str, table: str, key: Sequence[str], note: str, *, rebuild: bool = False
) -> tuple[RunRecord, dict[str, int]]:
    """Also returns how many rows were erased, by where they were.

    With `rebuild`, a model in which the record's rows cannot be told from the others starts again without a past.
    """
    erased: dict[str, int] = {}

    def work(session: Session, decision: Decision) -> RunRecord:
        # Lineage is read from the models as they are now, which must be those that built production.
        require_published_definitions(session, session.dataset.models)
        erasure = ErasurePlan(session, TypedKey(session, table, key), rebuild=rebuild)
        record = session.run(erasure.plan(decision))
        if record.outcome == "promoted":
            erased.update(erasure.erased)
            record.findings += [ERASURE.finding(Measure(text)) for text in erasure.finish()]
        return record

    return decide(workspace, dataset, note, work), erased


def readmit(workspace: Workspace, dataset: str, table: str, key: Sequence[str], note: str) -> RunRecord:
    """Lets the source bring a forgotten key again. Nothing that was erased comes back by it."""

    def work(session: Session, decision: Decision) -> RunRecord:
        require_published_definitions(session, session.dataset.models)
        typed = TypedKey(session, table, key)
        if not typed.let_in(session.production.state()):
            raise Invalid(f"That key of {table} has not been forgotten.")

        def let_in(run: Run, draft: Draft) -> Draft:
            state = draft.state.model_copy(deep=True)
            typed.let_in(state)
            return replace(draft, state=state, notes=[f"One forgotten key of {table} may be loaded again."])

        return session.run(Plan("load", [let_in, read_sources_again], decision))

    return decide(workspace, dataset, note, work)
