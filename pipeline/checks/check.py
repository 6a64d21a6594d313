"""What a check is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pipeline.definition.dataset import Dataset
from pipeline.definition.tolerances import CheckSetting, Strictness
from pipeline.records import Distribution, Example, Finding, Severity
from pipeline.values import digest

Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Measure:
    """What a check saw. The gate makes a finding of it if it is past the check's tolerance."""

    # Without a message it makes no finding.
    message: str = ""
    failed: int = 1
    # Only with this count is it listed among the run's checks.
    checked: int | None = None
    # In place of the check's setting. Any failure is then past the tolerance.
    severity: Severity | Literal["off"] | None = None
    # Where its subject has a setting of its own.
    setting: CheckSetting | None = None
    # Which column, rule or file it is about, where a check measures several.
    subject: str = ""
    # The rest is as in `Finding`.
    column: str | None = None
    rows: int | None = None
    examples: Sequence[Example] = ()
    listing: int | None = None
    distribution: Distribution | None = None
    advice: str = ""
    summary: str = ""
    signature: str = ""
    topic: str = ""
    pulls: Sequence[int] = ()


@dataclass(frozen=True)
class Check:
    name: str
    # What happens by default when it fails. A row check has none: its rows are quarantined whatever the setting.
    default: Strictness | Literal["error"] | None
    # For the manual, to follow "It fails when".
    fails_when: str
    advice: str = ""
    # Whether `checks` in dataset.yml may name it, and its tolerances until then.
    is_tunable: bool = False
    # A name by which `checks` sets several at once.
    family: str = ""
    # Whether a column's own `checks` may name it.
    is_per_column: bool = False
    rows: int | None = None
    share: float | None = None
    # The class in `phases` that it judges. A check without one stands for something that happens to a run.
    phase: type | None = None
    evaluate: Callable[[Any], Iterable[Measure]] = lambda subject: ()

    def setting(self, dataset: Dataset, table: str | None, column: str | None = None) -> CheckSetting:
        severity = "block" if self.default == "error" else self.default
        default = CheckSetting(severity=severity, rows=self.rows, share=self.share)
        return dataset.check_setting((self.family, self.name), table, column, default)

    def finding(self, measure: Measure, table: str | None = None, severity: Severity | None = None) -> Finding:
        return Finding.model_validate(
            vars(measure)
            | {
                "check": self.name,
                "severity": severity or measure.severity or self.default,
                "table": table,
                "advice": measure.advice or self.advice,
                "summary": measure.summary or measure.message,
                "topic": measure.topic or measure.subject,
                "signature": digest(self.name, table, measure.column, measure.signature or measure.message),
            }
        )


def check(
    phase: type[Subject], default: Strictness | None, fails_when: str, advice: str = "", **tuning: Any
) -> Callable[[Callable[[Subject], Iterable[Measure]]], Check]:
    """Makes a check of a function, under that function's name."""
    return lambda evaluate: Check(
        evaluate.__name__, default, fails_when, advice, phase=phase, evaluate=evaluate, **tuning
    )
