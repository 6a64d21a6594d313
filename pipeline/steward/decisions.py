"""Approving and rejecting a run that waits, and rolling back."""

from collections.abc import Callable, Iterable

from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, Refused, require_known
from pipeline.records import Decision, RunRecord
from pipeline.report import logs
from pipeline.run.commands import in_session
from pipeline.run.options import Options
from pipeline.run.publication import current_user
from pipeline.run.rollback import Rollback
from pipeline.run.session import Session
from pipeline.steward.rollback_preview import require_as_previewed
from pipeline.steward.runs import no_longer_waiting
from pipeline.store.changeset import ChangeSet
from pipeline.store.contracts import contract_of
from pipeline.store.saved_pulls import SavedPulls, drop_spare_copies, unreadable_files
from pipeline.store.table_changes import content_digest
from pipeline.values import utc_now

# Long enough to get in between two polls of `watch`.
_WAIT_SECONDS = 30


def decide(workspace: Workspace, dataset: str, note: str, work: Callable[[Session, Decision], RunRecord]) -> RunRecord:
    decision = Decision(by=current_user(), at=utc_now(), note=note)
    return in_session(workspace, dataset, Options(wait=_WAIT_SECONDS), lambda session: work(session, decision))


def require_published_definitions(session: Session, names: Iterable[str]) -> None:
    """The contract, and all that makes the rows of these tables, must be as production has them."""
    dataset, tables = session.dataset, session.production.state().tables
    edited = any(name in tables and tables[name].definition != dataset.table_fingerprint(name) for name in names)
    if edited or contract_of(dataset, session.db, session.workspace.settings) != session.production.contract():
        raise Invalid(
            "The definitions describe other tables or views than production has.",
            f"Publish them with `lockgate run {dataset.name}`, or put them back.",
        )


def _chosen(session: Session, run: int | None) -> RunRecord:
    """By default the latest run that came to a verdict, so that a source that is down hides nothing."""
    journal = session.journal
    verdict = journal.latest_that_counts("held", "staged", "blocked", "promoted", "unchanged", "rejected")
    candidates = [verdict.number if verdict else 0, *session.db.change_sets()]
    if (last := journal.latest_that_counts()) and last.pulls_at_fault:
        candidates.append(last.number)
    number = run or max(candidates)
    if (record := journal.get(number)) is None:
        raise Invalid(f"{session.db.dataset} has no record of run {run}." if run else "No run is waiting.")
    return record


def _digest_of_changes(session: Session, run: int) -> str:
    session.db.open_change_set(run)
    changes, _ = ChangeSet.finished(session.db, session.production.contract())
    return content_digest(changes)


def _require_one_candidate(session: Session, latest: RunRecord, waiting: list[RunRecord]) -> None:
    """Without a run's number, it must be beyond doubt which changes the steward has seen."""
    others = [record.number for record in waiting if record.run != latest.run]
    reviewed = session.db.reviewed_change_sets()
    if not others or reviewed == [latest.number]:
        return
    changes = _digest_of_changes(session, latest.number)
    if other := next((run for run in others if _digest_of_changes(session, run) != changes), None):
        raise Invalid(
            f"Runs {other} and {latest.run} are both waiting, with different changes.",
            f"Name the one that you reviewed: `lockgate approve {latest.dataset} {max(reviewed, default='RUN')}`.",
        )


def approve(workspace: Workspace, dataset: str, run: int | None, note: str) -> RunRecord:
    """It publishes that run's own change set. The decision is stored with that version, and nowhere else."""

    def work(session: Session, decision: Decision) -> RunRecord:
        record, waiting = _chosen(session, run), session.waiting_runs()
        if record.outcome == "blocked":
            held = f" Run {waiting[0].run} is still waiting, and can be approved by its number." if waiting else ""
            raise Refused(
                f"Run {record.run} is blocked, and a blocked run cannot be approved.",
                f"`lockgate show {dataset} {record.run}` says what to correct.{held}",
            )
        if not record.holds or not record.may_be_promoted:
            raise Invalid(f"Run {record.run} is not held: it ended as {record.outcome}.")
        if record not in waiting:
            raise no_longer_waiting(dataset, record.number, waiting)
        if run is None:
            _require_one_candidate(session, record, waiting)
        return session.promote(record, approval=decision)

    return decide(workspace, dataset, note, work)


def reject(workspace: Workspace, dataset: str, run: int | None, note: str) -> RunRecord:
    def work(session: Session, decision: Decision) -> RunRecord:
        record, waiting = _chosen(session, run), session.waiting_runs()
        version = session.production.state().version
        if record not in waiting and not record.has_stopped(version):
            raise Invalid(
                f"Run {record.run} is not waiting: it ended as {record.outcome}, or later runs have replaced it.",
                "To discard a file that cannot be read, name it with --file." if unreadable_files(session.db) else "",
            )
        # Earlier runs go too, and later ones with the same holds, or the rejection would be pointless.
        others = [other for other in waiting if other.run != record.run and other.backfill == record.backfill]
        repeats = [other for other in others if other.number < record.number or other.holds == record.holds]
        discarded = _discard_saved_pulls(session, record)
        for rejected in [record, *repeats] if record.holds else [record]:
            rejected.outcome, rejected.decision = "rejected", decision
            session.journal.save(rejected)
            session.db.drop_change_set(rejected.number)
        # Any other run that has loaded a discarded pull must not publish it. Its own pulls stay for the next.
        for other in waiting:
            last_loaded = {source: last for source, (_, last) in other.saved_pulls.items()}
            if any(last_loaded.get(source, 0) >= first for source, first in discarded.items()):
                session.db.drop_change_set(other.number)
        logs.write_outcome(workspace, record)
        return record

    return decide(workspace, dataset, note, work)


def reject_file(workspace: Workspace, dataset: str, name: str, note: str) -> RunRecord:
    """Discards an unreadable file that waits. The decision is recorded as a run of its own."""

    def work(session: Session, decision: Decision) -> RunRecord:
        waiting = unreadable_files(session.db)
        require_known("unreadable file", name, [file.name for _, file, _ in waiting])
        record = session.begin().model_copy(update={"outcome": "rejected", "by_steward": True, "decision": decision})
        for source, file, _ in waiting:
            if file.name == name:
                SavedPulls(session.journal, source).reject_file(file)
                record.discarded.append(f"the saved copy of {name}")
        drop_spare_copies(session.db)
        session.journal.save(record)
        logs.write_outcome(workspace, record)
        return record

    return decide(workspace, dataset, note, work)


def _discard_saved_pulls(session: Session, record: RunRecord) -> dict[str, int]:
    """Discards those at fault, which every later run would load again. Returns the first one's number, by source."""
    first_discarded: dict[str, int] = {}
    for source, spans in record.pulls_at_fault.items():
        for first, last in spans:
            if pulls := SavedPulls(session.journal, source).reject(first, last):
                first_discarded.setdefault(source, first)
                record.discarded += [f"the saved copy of {name}" if name else f"a pull of {source}" for name in pulls]
    drop_spare_copies(session.db)
    return first_discarded


def rollback(
    workspace: Workspace, dataset: str, to: int, note: str, remove_appended: bool = False, seen: int | None = None
) -> RunRecord:
    """`seen` is the version against which the steward was shown what would change."""

    def work(session: Session, decision: Decision) -> RunRecord:
        if seen is not None:
            require_as_previewed(session.production, to, remove_appended, seen)
        return session.run(Rollback(session, to, remove_appended).plan(decision))

    return decide(workspace, dataset, note, work)
