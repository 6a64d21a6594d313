"""Collects a run's check results and findings, and gives the verdict."""

from collections.abc import Iterable, Sequence
from typing import Any

from pipeline.definition.dataset import Dataset
from pipeline.definition.tolerances import CheckSetting
from pipeline.quoting import masked, unsafe_cells
from pipeline.records import Cause, CheckResult, Example, Finding, Outcome, RunRecord, Severity
from pipeline.values import Row, digest

_VERDICTS: dict[Severity, Outcome] = {"error": "error", "block": "blocked", "hold": "held"}


class Gate:
    def __init__(self, dataset: Dataset, record: RunRecord) -> None:
        self.dataset = dataset
        self.record = record

    def judge(
        self,
        check: str,
        table: str | None,
        *,
        failed: int,
        checked: int,
        message: str,
        setting: CheckSetting | None = None,
        subject: str = "",
        **details: Any,
    ) -> Severity | None:
        """Record a check's result and, if it is past its tolerance, a finding with these details."""
        setting = setting or self.dataset.check_setting(check, table)
        if setting.severity == "off":
            return None
        severity = None if setting.tolerates(failed, checked) else setting.severity
        self.record.checks.append(
            CheckResult(
                check=check, table=table, subject=subject, checked=checked, failed=failed, result=severity or "pass"
            )
        )
        if severity:
            self.report(Finding(check=check, severity=severity, table=table, message=message, **details))
        return severity

    def report(self, finding: Finding) -> None:
        finding.summary = finding.summary or finding.message
        finding.signature = digest(finding.check, finding.table, finding.column, finding.signature or finding.message)
        self.record.findings.append(finding)

    def hidden(self, table: str, place: str | None = None, causes: Sequence[Cause] = ()) -> set[str]:
        """The columns whose values a finding may not quote, in a row that was read at this place."""
        settings = self.dataset.tables[table]
        kinds = {name: column.type for name, column in settings.columns.items()}
        return unsafe_cells(kinds, settings.key, settings.sensitive, place, causes)

    def example(
        self, table: str, row: Row, columns: Iterable[str] = (), place: str | None = None, causes: Sequence[Cause] = ()
    ) -> Example:
        settings, hidden = self.dataset.tables[table], self.hidden(table, place, causes)
        return Example(
            key={} if settings.is_keyless else masked({name: row.get(name) for name in settings.key}, hidden),
            values=masked({name: row.get(name) for name in columns if name not in settings.key}, hidden),
            place=place,
        )

    @property
    def verdict(self) -> Outcome | None:
        """None if the run passed."""
        present = {finding.severity for finding in self.record.findings}
        return next((outcome for severity, outcome in _VERDICTS.items() if severity in present), None)
