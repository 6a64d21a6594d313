"""Where a dataset stands. `status`, the console and notifications all render this one description."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pipeline.records import RunRecord
from pipeline.report import prose
from pipeline.values import digest

Condition = Literal[
    # Nothing is wrong.
    "well",
    "new",
    "staged",
    # As the last run that read the sources ended.
    "held",
    "blocked",
    "error",
    "rejected",
    # A run was held or staged, and can no longer be published.
    "due",
    # A file is set aside, while runs go on.
    "unreadable",
    # These are noticed from outside, as no run can report them.
    "killed",
    "stuck",
    "overdue",
    "stale",
    "unwritable",
]


@dataclass(frozen=True)
class Standing:
    dataset: str
    condition: Condition
    # The run that it is about.
    record: RunRecord | None = None
    exit_code: int = 0
    # What needs a person, if anything does, and the command to type for it.
    message: str = ""
    next: str = ""
    # Equal for as long as the problem is the same. None if there is nothing to notify.
    problem: str | None = None
    # What the same problem was called while it stopped a run. Whoever has heard of that is not told again.
    earlier_problem: str | None = None

    @classmethod
    def after(cls, record: RunRecord) -> "Standing":
        name, run = record.dataset, f"{record.dataset} {record.run}"
        if record.outcome == "staged":
            return cls(name, "staged", record, 0, f"Run {record.run} is staged.", f"lockgate promote {name}")
        if record.outcome == "unchanged" and not record.version:
            return cls(name, "well", record, 0, f"Run {record.run} found no rows, so nothing is published yet.")
        if record.outcome not in ("held", "blocked", "error"):
            return cls(name, "rejected" if record.outcome == "rejected" else "well", record)
        subject = f"Run {record.run}" if record.run else "The last run could not start"
        message = f"{subject}: {prose.gist(record)}"
        step = f"lockgate show {run}" if record.run else f"lockgate run {name}"
        if record.outcome == "held":
            step = f"lockgate diff {run}, then lockgate approve {run} or lockgate reject {run}"
        problem = problem_name(record.outcome, ((f.check, f.table or "", f.column or "") for f in record.stopping))
        return cls(name, record.outcome, record, record.exit_code, message, step, problem)


def problem_name(kind: str, checks: Iterable[tuple[str, str, str]] = ()) -> str:
    """`checks` has each one's name, table and column."""
    return digest(kind, sorted(set(checks)))
