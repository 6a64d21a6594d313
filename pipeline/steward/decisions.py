"""Approving and rejecting a held run."""

from collections.abc import Callable

from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, Refused
from pipeline.records import Decision, RunRecord
from pipeline.report import logs
from pipeline.run.commands import in_session
from pipeline.run.context import Options
from pipeline.run.publishing import current_user
from pipeline.run.session import Approval, Session
from pipeline.steward.access import standing_for, waiting_runs
from pipeline.store.saved_pulls import SavedPulls
from pipeline.values import utc_now

# Long enough to get in between two polls of `watch`.
_WAIT_SECONDS = 30


def decide(workspace: Workspace, dataset: str, note: str, work: Callable[[Session, Decision], RunRecord]) -> RunRecord:
    decision = Decision(by=current_user(), at=utc_now(), note=note)
    return in_session(workspace, dataset, Options(wait=_WAIT_SECONDS), lambda session: work(session, decision))


def _chosen(session: Session, run: int | None) -> RunRecord:
    """By default the latest run that came to a verdict, so that a source that is down hides nothing."""
    journal, waiting = session.journal, session.db.change_sets()
    verdict = journal.latest("held", "staged", "blocked", "promoted", "unchanged", "rejected")
    faulty = [last.number for last in journal.recent(1) if last.faulty_pulls]
    number = run or max([verdict.number if verdict else 0, *waiting, *faulty])
    if (record := journal.get(number)) is None:
        raise Invalid(f"{session.db.dataset} has no record of run {run}." if run else "No run is waiting.")
    return record


def _still_waiting(session: Session) -> list[RunRecord]:
    return waiting_runs(session.journal, session.production.state().version)


def approve(workspace: Workspace, dataset: str, run: int | None, note: str) -> RunRecord:
    def work(session: Session, decision: Decision) -> RunRecord:
        read, waiting = _chosen(session, run), _still_waiting(session)
        if read.outcome == "blocked":
            raise Refused(
                f"Run {read.run} is blocked, and a blocked run cannot be approved.",
                f"`lockgate show {dataset} {read.run}` says what to correct.",
            )
        if not read.holds or not read.may_be_promoted:
            raise Invalid(f"Run {read.run} is not held: it ended as {read.outcome}.")
        approval = Approval(version=read.version, holds=read.holds, decision=decision)
        covered = standing_for(read, waiting)
        if covered is None:
            later = f"Review run {waiting[0].run} with `lockgate diff {dataset} {waiting[0].run}`." if waiting else ""
            raise Invalid(f"Run {read.run} is no longer waiting, as later runs have replaced it.", later)
        session.journal.set_note("approval", approval.model_dump_json())
        covered.decision = decision
        record = session.promote(covered)
        if record.outcome == "blocked":
            session.journal.set_note("approval", None)  # Only a promotion that could not finish leaves it standing.
        return record

    return decide(workspace, dataset, note, work)


def reject(workspace: Workspace, dataset: str, run: int | None, note: str) -> RunRecord:
    def work(session: Session, decision: Decision) -> RunRecord:
        read, waiting = _chosen(session, run), _still_waiting(session)
        # Earlier runs go too, and later ones with the same holds, or the rejection would be pointless.
        rejected = [
            record for record in waiting if record.number <= read.number or (read.holds and record.holds == read.holds)
        ]
        if read.outcome == "blocked" or read.faulty_pulls:
            rejected = [read] if read.faulty_pulls and read.outcome != "rejected" else []
        if not rejected:
            raise Invalid(f"Run {read.run} is not waiting: it ended as {read.outcome}, or later runs have replaced it.")
        session.journal.set_note("approval", None)
        for record in rejected:
            _discard_saved_pulls(session, record)
            record.outcome, record.decision = "rejected", decision
            session.journal.save(record)
            session.db.drop_change_set(record.number)
        # A later run that is still waiting has loaded the discarded pulls too. Its own pulls stay for the next.
        for record in waiting if any(record.saved_pulls for record in rejected) else ():
            session.db.drop_change_set(record.number)
        logs.write_outcome(workspace, rejected[0])
        return rejected[0]

    return decide(workspace, dataset, note, work)


def _discard_saved_pulls(session: Session, record: RunRecord) -> None:
    """Otherwise every later run would load them again. If only some are at fault, only those."""
    for source, span in record.saved_pulls.items():
        faulty = [(number, number) for number in record.faulty_pulls.get(source, ())]
        for first, last in faulty if record.faulty_pulls else [span]:
            SavedPulls(session.journal, source).reject(first, last)
