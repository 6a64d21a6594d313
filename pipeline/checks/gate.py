"""Runs the checks of each phase, keeps their results and findings, and gives the verdict."""

from pipeline.checks.catalogue import catalogue
from pipeline.checks.check import Check, Measure
from pipeline.checks.phases import Phase
from pipeline.records import CheckResult, Finding, Outcome, Severity

_VERDICTS: dict[Severity, Outcome] = {"error": "error", "block": "blocked", "hold": "held"}


class Gate:
    def __init__(self) -> None:
        self._catalogue = catalogue()
        self.findings: list[Finding] = []
        self.results: list[CheckResult] = []

    def judge(self, subject: Phase) -> set[str]:
        """Returns the names of the checks that block."""
        found: list[Finding] = []
        try:
            for check in self._catalogue.values():
                if check.phase is type(subject):
                    for measure in check.evaluate(subject):
                        found += self._weigh(check, measure, subject)
        finally:
            # Of the reasons for quarantine, the commonest first.
            self.findings += sorted(found, key=lambda f: -(f.rows or 0) if f.severity == "quarantine" else 0)
        return {finding.check for finding in found if finding.severity == "block"}

    def _weigh(self, check: Check, measure: Measure, subject: Phase) -> list[Finding]:
        table = subject.name or None
        setting = measure.setting or check.setting(subject.dataset, table, measure.column)
        if (severity := measure.severity or setting.severity) == "off":
            return []
        if not measure.failed or (not measure.severity and setting.tolerates(measure.failed, measure.checked or 0)):
            severity = None
        if measure.checked is not None:
            figures = {"subject": measure.subject, "checked": measure.checked, "failed": measure.failed}
            self.results.append(CheckResult(check=check.name, table=table, result=severity or "pass", **figures))
        return [check.finding(measure, table, severity)] if severity and measure.message else []

    def report(self, finding: Finding) -> None:
        """Adds a finding about something that happened to the run. The same failure is told once."""
        is_told = finding.severity == "error" and any(told.message == finding.message for told in self.findings)
        if not is_told:
            self.findings.append(finding)

    @property
    def verdict(self) -> Outcome | None:
        """None if the run passed."""
        present = {finding.severity for finding in self.findings}
        return next((outcome for severity, outcome in _VERDICTS.items() if severity in present), None)
