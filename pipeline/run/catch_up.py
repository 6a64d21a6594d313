"""A catch-up is a series of runs. It may span several processes, so the journal keeps count of its steps."""

from pydantic import BaseModel

from pipeline.errors import Failure
from pipeline.records import RunRecord, added
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.values import digest

# A source may pass through a stretch that has no records, or read again what is already published.
MOST_EMPTY_STEPS = 100
MOST_UNCHANGED_STEPS = 1000
_POSITIONS_KEPT = 100
_NOTE = "catching up"


class _Steps(BaseModel):
    """The unbroken series of runs that said `more`, up to `run`."""

    run: int = 0
    positions: list[str] = []
    empty: int = 0
    unchanged: int = 0


def combined(earlier: RunRecord, step: RunRecord) -> RunRecord:
    """The step's record, with the rows and findings of those before it too."""
    tables = added(earlier.tables, step.tables)
    findings = [
        finding for finding in earlier.findings if finding.check != "freshness" and finding not in step.findings
    ]
    outcome = earlier.outcome if step.outcome == "unchanged" else step.outcome
    return step.model_copy(update={"tables": tables, "findings": findings + step.findings, "outcome": outcome})


def lack_of_headway(journal: Journal, production: Production) -> Failure | None:
    """Call it before each run. It gives the reason not to take another step, if there is one."""
    last = journal.latest()
    if not last or not last.more or last.outcome not in ("promoted", "unchanged"):
        return None
    steps, state = _Steps.model_validate_json(journal.note(_NOTE) or "{}"), production.state()
    if steps.run != last.number - 1:
        steps = _Steps()
    places = [(name, s.cursor, s.saved_through) for name, s in sorted(state.sources.items())]
    position = digest(places, state.backfills)
    repeated = position in steps.positions
    steps = _Steps(
        run=last.number,
        positions=[*steps.positions, position][-_POSITIONS_KEPT:],
        empty=0 if any(counts.read for counts in last.tables.values()) else steps.empty + 1,
        unchanged=steps.unchanged + 1 if last.outcome == "unchanged" else 0,
    )
    journal.set_note(_NOTE, steps.model_dump_json())
    if repeated:
        reason = "its cursor has come back to where it was"
    elif steps.empty >= MOST_EMPTY_STEPS:
        reason = f"{steps.empty:,} steps in a row have brought no record"
    elif steps.unchanged >= MOST_UNCHANGED_STEPS:
        reason = f"{steps.unchanged:,} steps in a row have changed nothing"
    else:
        return None
    sources = " and ".join(name for name, source in state.sources.items() if source.more)
    return Failure(
        f"{f'The source {sources}' if sources else 'A source'} keeps saying that it has more, but {reason}.",
        "Ask the dataset's author to look at how it sets `more` and its cursor. The next run goes on from here.",
    )
