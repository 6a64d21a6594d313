"""A run in plain words."""

from collections import Counter

from pipeline.records import Counts, Decision, Example, Finding, RunRecord, Severity
from pipeline.wording import cells, count, moment, one_line

LABELS: dict[Severity, str] = {
    "error": "Error",
    "block": "Blocked",
    "hold": "Held",
    "quarantine": "Set aside",
    "warn": "Warning",
}


def title(record: RunRecord) -> str:
    return f"{record.dataset} run {record.run}" if record.run else record.dataset


def by_severity(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(LABELS).index(finding.severity))


def changes(counts: Counts) -> str:
    figures = {
        "added": counts.inserted,
        "updated": counts.updated,
        "removed": counts.deleted,
        "in quarantine": counts.quarantined,
    }
    return ", ".join(f"{number:,} {what}" for what, number in figures.items() if number)


def example(row: Example) -> str:
    text = ": ".join(filter(None, (cells(row.key), cells(row.values, "is "))))
    place = one_line(row.place or "")
    return f"{text} ({place})" if text and place else text or place


def finding_lines(finding: Finding) -> list[str]:
    where = f"table {finding.table}, " if finding.table else ""
    lines = [f"{LABELS[finding.severity]} ({where}check {finding.check})"]
    lines += [f"  {one_line(line)}" for line in finding.message.split("\n")]
    lines += [f"    {example(row)}" for row in finding.examples]
    if finding.examples and (more := (finding.rows or 0) - len(finding.examples)) > 0:
        hint = ", which `lockgate failures` lists" if finding.listing else ""
        lines.append(f"    and {more:,} more{hint}")
    if finding.advice:
        lines += [f"  {one_line(line)}" for line in f"What to do: {finding.advice}".split("\n")]
    return lines


def effect(record: RunRecord) -> str:
    """What happened to production."""
    if record.outcome == "promoted":
        return f"Production is now version {record.version}."
    if record.in_doubt:
        return (
            f"Production is either the whole of version {record.version} or the whole of the next. `lockgate"
            " status` says which."
        )
    if record.outcome == "staged":
        return f"The run passed, and is staged to become version {(record.version or 0) + 1}."
    return unchanged(record)


def unchanged(record: RunRecord) -> str:
    if record.version is None:
        return "Production is unchanged."
    if record.version == 0:
        return "Production is unchanged and still empty."
    return f"Production is unchanged and still at version {record.version}."


def signed(verb: str, decision: Decision) -> str:
    return f"{verb} by {decision.by} at {moment(decision.at)}" + (f": {decision.note}" if decision.note else ".")


def decided(record: RunRecord) -> str:
    return one_line(signed("Decided", record.decision).replace("\n", " ")) if record.decision else ""


def discarded(record: RunRecord) -> str:
    pulls = [f"{what} ({times:,} times)" if times > 1 else what for what, times in Counter(record.discarded).items()]
    return one_line(f"Discarded {', '.join(pulls)}.") if pulls else ""


def next_step(record: RunRecord) -> str:
    run = f"{record.dataset} {record.run}"
    if record.outcome == "held":
        return f"Review it with `lockgate diff {run}`. Then `lockgate approve {run}`, or `lockgate reject {run}`."
    is_blocked_load = record.outcome == "blocked" and not record.by_steward
    steps = []
    if record.outcome in ("blocked", "error") and record.faulty_pulls:
        steps.append(
            "What was read is saved, and loads once the cause is corrected. To discard only the pulls or files at"
            f" fault, type `lockgate reject {run}`."
        )
    elif is_blocked_load:
        steps.append("Nothing is published until the cause is corrected. The next run then goes through by itself.")
        if record.pulls_at_fault:
            steps.append(f"What was read is saved until then, or until `lockgate reject {run}`.")
    breaks_a_rule = any(finding.listing or finding.check == "expectation" for finding in record.stopping)
    if is_blocked_load and record.version and (breaks_a_rule or record.sets_rows_aside):
        steps.append(f"To correct its rows yourself, add `--stopped` to `lockgate correct {record.dataset}`.")
    return " ".join(steps)


def brief(finding: Finding) -> str:
    where = f" in {finding.table}" if finding.table else ""
    return one_line(f"{LABELS[finding.severity]}{where}: {finding.message.splitlines()[0]}")


def gist(record: RunRecord) -> str:
    """One line: what a run that passed changed, or else its gravest finding."""
    if record.outcome == "rejected":
        return decided(record)
    if record.corrected and record.outcome == "promoted":
        return one_line(" ".join(record.corrected))
    changed = "; ".join(f"{name}: {changes(counts)}" for name, counts in record.tables.items() if counts.changed)
    if not record.findings or (changed and record.outcome in ("promoted", "staged")):
        return changed
    others = len(record.findings) - 1
    return brief(by_severity(record.findings)[0]) + (f" [{count(others, 'more finding')}]" if others else "")


def account(record: RunRecord) -> list[str]:
    """Every finding, what happened to production, and what comes next."""
    lines = [line for finding in by_severity(record.findings) for line in finding_lines(finding)]
    return [*lines, *filter(None, (decided(record), discarded(record), effect(record), next_step(record)))]
