"""What a run did and found. The terminal, `--json`, the log and the changelog all render these."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from pipeline.exit_codes import BLOCKED, BUSY, ERROR, HELD, INVALID

Outcome = Literal["running", "staged", "promoted", "unchanged", "held", "blocked", "error", "busy", "rejected"]
Severity = Literal["warn", "quarantine", "hold", "block", "error"]
Coverage = Literal["complete", "window", "partial", "skipped"]

EXAMPLES = 3
# The check whose findings belong to no table, and yet quote rows.
SQL_TEST = "sql_test"
_EXIT_CODES: dict[Outcome, int] = {"error": ERROR, "blocked": BLOCKED, "held": HELD, "busy": BUSY}


class Cause(BaseModel, frozen=True):
    """One reason to quarantine a row."""

    check: str
    column: str | None = None
    # What is wrong, to follow the column and value: "is not in jobs".
    problem: str
    # The value as it arrived, where casting has lost it.
    value: str | None = None
    # The rest of a reference of several columns.
    other_columns: tuple[str, ...] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, *(self.other_columns or ())) if self.column else ()

    @property
    def line(self) -> str:
        return self.model_dump_json(exclude_none=True) + "\n"

    @property
    def may_be_waived(self) -> bool:
        """The other checks keep what the contract promises to analysts."""
        return self.check in ("expectation", "cleaning")

    @property
    def summary(self) -> str:
        return f"{' with '.join(self.columns)} {self.problem}" if self.column else self.problem


class Example(BaseModel):
    """One offending row, with sensitive values already masked."""

    key: dict[str, Any] = {}
    values: dict[str, Any] = {}
    place: str | None = None


class Bar(BaseModel):
    """A range of values, a label or a form of text, with its share of the rows."""

    label: str
    before: float
    after: float


class Distribution(BaseModel):
    """A column before and after, with sensitive values already left out."""

    # Published rows beside the new ones, or the updated rows beside what they were.
    of: Literal["new", "updated"]
    # The bars are ranges of numbers or times, in their order.
    is_ordered: bool = False
    bars: list[Bar] = []


class Finding(BaseModel):
    check: str
    severity: Severity
    message: str
    table: str | None = None
    column: str | None = None
    rows: int | None = None
    examples: list[Example] = []
    # The number under which the run's change set has all the rows.
    listing: int | None = None
    distribution: Distribution | None = None
    advice: str = ""
    # The finding without any cell value, for the changelog.
    summary: str = ""
    # Equal in two runs only if they raise the same finding for the same rows.
    signature: str = ""
    # Equal in two runs if they raise it for the same reason, whatever the rows.
    topic: str = ""
    # The saved pulls that cause it, where that is known.
    pulls: list[int] = Field(default=[], exclude=True)


class CheckResult(BaseModel):
    """One evaluation of one check, passed or not."""

    check: str
    table: str | None = None
    subject: str = ""
    checked: int
    failed: int
    result: Literal["pass"] | Severity


class Counts(BaseModel):
    """read = inserted + updated + unchanged + duplicate + filtered + quarantined."""

    read: int = 0
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    duplicate: int = 0
    filtered: int = 0
    quarantined: int = 0
    deleted: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{name: figure + getattr(other, name) for name, figure in self})

    @property
    def changed(self) -> int:
        return self.inserted + self.updated + self.deleted

    @property
    def balanced(self) -> bool:
        kept = self.inserted + self.updated + self.unchanged
        return self.read == kept + self.duplicate + self.filtered + self.quarantined


def added(earlier: dict[str, Counts], later: dict[str, Counts]) -> dict[str, Counts]:
    """Table by table."""
    return {name: earlier.get(name, Counts()) + later.get(name, Counts()) for name in earlier | later}


class PullProfile(BaseModel):
    """A pull's figures, for the journal's table of pulls."""

    coverage: Coverage
    rows: int = 0
    null_rates: dict[str, float] = {}


class Decision(BaseModel):
    by: str
    at: datetime
    note: str = ""


class RunRecord(BaseModel):
    dataset: str
    run: int | None = None
    outcome: Outcome = "running"
    # The version in production when the run ended; 0 before the first promotion.
    version: int | None = None
    # The commit failed in a way that leaves open whether it took effect.
    in_doubt: bool = False
    started: datetime
    clock_was_set: bool = False
    seconds: float = 0
    tables: dict[str, Counts] = {}
    findings: list[Finding] = []
    checks: list[CheckResult] = []
    # Saved in a table of their own.
    pulls: dict[str, PullProfile] = Field(default={}, exclude=True)
    decision: Decision | None = None
    # Per source, the first and last of the saved pulls that it loaded, and those that are known to have stopped it.
    saved_pulls: dict[str, tuple[int, int]] = {}
    faulty_pulls: dict[str, list[int]] = {}
    # The sources whose saved pulls had no part in stopping it.
    sound_sources: list[str] = []
    # What its rejection discarded.
    discarded: list[str] = []
    # For a backfill, what it loads.
    backfill: str = ""
    # A source has more to bring, and the next run goes on with it.
    more: bool = False
    logged: bool = False
    # A rollback, an erasure or a correction, which says nothing about the source.
    by_steward: bool = False
    # What a correction did, in the changelog's words.
    corrected: list[str] = []

    @property
    def number(self) -> int:
        """`run`, for a record that got as far as the lock."""
        assert self.run is not None
        return self.run

    @property
    def exit_code(self) -> int:
        if self.outcome != "rejected" and any(finding.check == "definition" for finding in self.findings):
            return INVALID
        return _EXIT_CODES.get(self.outcome, 0)

    @property
    def may_be_promoted(self) -> bool:
        """If its change set is still there. After an error that means that only the promotion failed."""
        return self.outcome in ("staged", "held", "error")

    @property
    def stopping(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity in ("hold", "block", "error")]

    @property
    def sets_rows_aside(self) -> bool:
        return any(finding.severity == "quarantine" for finding in self.findings)

    @property
    def pulls_at_fault(self) -> dict[str, list[tuple[int, int]]]:
        """The spans of saved pulls that a rejection discards, by source."""
        return {
            source: [(number, number) for number in self.faulty_pulls.get(source, ())] or [span]
            for source, span in self.saved_pulls.items()
            if source not in self.sound_sources
        }

    def has_stopped(self, version: int) -> bool:
        """Whether there is something to reject, even without a change set. `version` is production's."""
        stopped = self.outcome == "blocked" or (self.outcome in ("held", "error") and bool(self.pulls_at_fault))
        return stopped and self.version == version

    @property
    def holds(self) -> set[str]:
        return {finding.signature for finding in self.findings if finding.severity == "hold"}
