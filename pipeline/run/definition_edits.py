"""What the user's own edits of a table's definition can explain, so that the learned checks hold only the rest."""

from collections.abc import Sequence

from pipeline.checks.catalogue import catalogue
from pipeline.checks.phases import TableResult
from pipeline.definition.tolerances import LEARNED
from pipeline.learning.observations import Field
from pipeline.profiles import Norm
from pipeline.run.plan import Run

_RUNS_RECALLED = 20


def weigh_edits(run: Run, result: TableResult, fields: Sequence[Field], norm: Norm) -> set[str]:
    """Leaves a column's definition in `norm` unlike its present one only if an edit could explain new values there.

    Returns the columns in which an edit could explain no more than which values are missing.
    """
    earlier = norm.admission
    norm.admission = {field.name: run.dataset.admission_digests(result.name, field.name) for field in fields}
    edited = [
        field
        for field in fields
        if (known := norm.columns.get(field.name))
        and (known.definition != field.definition or earlier.get(field.name) not in (None, norm.admission[field.name]))
    ]
    if not edited:
        return set()
    suspects, is_innocent = _unusual_before(run, result.name), _was_read_under_these_definitions(run, result)
    emptied = set()
    for field in edited:
        gaps, *rules = norm.admission[field.name]
        old_gaps, *old_rules = earlier.get(field.name) or [gaps]
        if is_innocent or suspects & {field.name, None}:
            norm.columns[field.name].definition = field.definition
        elif not set(old_rules) <= set(rules):  # What a rule kept out may now come in.
            norm.columns[field.name].definition = "loosened"
        elif gaps != old_gaps:
            emptied.add(field.name)
    return emptied


def _unusual_before(run: Run, name: str) -> set[str | None]:
    """The columns, or None for a whole pull, that stopped a run since the last version. No later edit is the cause."""
    learned = {check.name for check in catalogue().values() if check.family == LEARNED}
    return {
        finding.column
        for record in run.journal.recent(_RUNS_RECALLED)
        if record.version == run.before.version and record.outcome != "promoted"
        for finding in record.findings
        if finding.table == name and finding.check in learned and finding.severity != "warn"
    }


def _was_read_under_these_definitions(run: Run, result: TableResult) -> bool:
    """In whole, and that changed nothing."""
    source = run.before.sources.get(result.table.source)
    was_read = bool(source and source.definitions == run.dataset.pull_fingerprint) and not run.is_redefined(result.name)
    return (
        was_read
        and not result.before.outdated
        and bool(result.reading and result.reading.stream.coverage == "complete")
    )
