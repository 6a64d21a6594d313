"""A run's record says how it ended. This adds what has become of it since."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.records import Decision, RunRecord
from pipeline.report import prose
from pipeline.steward.undone_versions import Rollbacks
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.wording import one_line

_REJECTIONS_RECALLED = 50


class Fact(NamedTuple):
    text: str
    # The other run that it is about.
    run: int | None = None


class PastRun(RunRecord):
    # Its change set is there to be read.
    is_staged: bool = False
    latest_run: int | None = None
    rolled_back_by: int | None = None
    # The last run that was held for the same reason and rejected.
    rejected_before: int | None = None
    rejection: Decision | None = None

    @property
    def is_waiting(self) -> bool:
        return self.is_staged and self.may_be_promoted

    @property
    def is_replaced(self) -> bool:
        return self.outcome in ("held", "staged") and not self.is_staged

    @property
    def state(self) -> str:
        """Its outcome as it stands now."""
        if self.is_replaced:
            return "replaced"
        if self.rolled_back_by:
            return "rolled back"
        return "held again" if self.outcome == "held" and self.rejection else self.outcome

    @property
    def is_published(self) -> bool:
        return self.outcome in ("promoted", "unchanged")

    @property
    def _is_current(self) -> bool:
        return self.is_waiting or (self.run == self.latest_run and not self.is_replaced)

    @property
    def effect(self) -> str:
        if self._is_current or self.in_doubt:
            return prose.effect(self)
        return f"It made version {self.version}." if self.outcome == "promoted" else "It left production as it was."

    @property
    def next_step(self) -> str:
        return prose.next_step(self) if self._is_current else ""

    @property
    def facts(self) -> list[Fact]:
        return list(self._facts())

    @property
    def account(self) -> list[str]:
        """Like `prose.account`, as things stand now. The further lines of a note are indented."""
        decided = prose.signed("Decided", self.decision) if self.decision else ""
        told = (decided, prose.discarded(self), self.effect, *(fact.text for fact in self.facts), self.next_step)
        lines = [line for finding in prose.by_severity(self.findings) for line in prose.finding_lines(finding)]
        for text in filter(None, told):
            first, *further = map(one_line, text.splitlines())
            lines += [first, *(f"  {line}" for line in further)]
        return lines

    def _facts(self) -> Iterator[Fact]:
        if self.is_replaced:
            yield Fact(f"It was {self.outcome}, and can no longer be published.")
        if self.run != self.latest_run and self.outcome in ("held", "staged", "blocked", "error"):
            yield Fact("There have been later runs.", self.latest_run)
        if self.rolled_back_by:
            yield Fact(f"Run {self.rolled_back_by} has rolled its changes back.", self.rolled_back_by)
        if self.rejection:
            signed = prose.signed("rejected", self.rejection)
            yield Fact(f"Run {self.rejected_before} was held for the same reason, and {signed}", self.rejected_before)
        if self.sets_rows_aside and not self.is_published:
            yield Fact(
                "The rows that it would set aside are not in quarantine yet. They get there when it is published."
                if self.is_waiting
                else "It was not published, so it put no rows into quarantine."
            )


def with_aftermath(production: Production, records: list[RunRecord]) -> list[PastRun]:
    journal = Journal(production.db)
    if not (latest := journal.latest()):
        return []
    staged = {record.run for record in journal.staged(production.state().version)}
    rollbacks = Rollbacks(production, since=min((record.version or 0 for record in records), default=0))
    rejections = journal.recent(_REJECTIONS_RECALLED, "rejected") if any(record.holds for record in records) else []
    runs = [PastRun(**dict(record), is_staged=record.run in staged, latest_run=latest.run) for record in records]
    for run in runs:
        changed = [name for name, counts in run.tables.items() if counts.changed]
        if run.outcome == "promoted" and (rollback := rollbacks.undoing(run.version or 0, changed)):
            run.rolled_back_by = rollback.run
        same = next((old for old in rejections if _repeats(run, old)), None)
        if same and run.outcome in ("held", "promoted"):
            run.rejected_before, run.rejection = same.run, same.decision
    return runs


def _repeats(run: RunRecord, earlier: RunRecord) -> bool:
    """Nothing has been published in between, and the same check holds the same table."""
    now, then = ({(f.check, f.table) for f in record.findings if f.severity == "hold"} for record in (run, earlier))
    built_on = (run.version or 0) - (1 if run.outcome == "promoted" else 0)
    return earlier.number < run.number and earlier.version == built_on and bool(now & then)
