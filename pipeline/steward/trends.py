"""A dataset over time: volume, missing values and quarantine, from the figures that runs kept."""

from dataclasses import dataclass

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import require_known
from pipeline.records import Counts
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.state import TableState
from pipeline.values import Row

LATEST = 60


@dataclass(frozen=True)
class Trends:
    # Each with its columns.
    tables: dict[str, list[str]]
    # Each oldest first: what became of the rows that a run read, and a version's rows and quarantine.
    runs: list[Row]
    versions: list[Row]
    # Per version, the share of empty cells in each table or, if one table is asked for, in each column.
    missing: dict[int, dict[str, float]]


def trends(workspace: Workspace, dataset: str, table: str | None = None) -> Trends:
    """Of one table, or of all together."""
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        tables = {name: shape.measured for name, shape in production.contract().tables.items()}
        last = production.state().version
        require_known("table", table, tables)
        records = Journal(db).recent(LATEST)
        states = {version: production.progress_at(version) for version in range(max(0, last - LATEST) + 1, last + 1)}
    found = Trends(tables, [], [], {})
    for record in (record for record in reversed(records) if not record.by_steward):
        counts = sum((counts for name, counts in record.tables.items() if table in (None, name)), Counts())
        found.runs.append({"run": f"Run {record.run}", **counts.model_dump()})
    for version, progress in states.items():
        if progress:
            chosen = {name: state for name, state in progress.tables.items() if table in (None, name)}
            rows = sum(state.rows for state in chosen.values())
            quarantined = sum(state.quarantined for state in chosen.values())
            found.versions.append({"version": f"v{version}", "rows": rows, "quarantined": quarantined})
            found.missing[version] = _missing(chosen, by_column=bool(table))
    return found


def _missing(tables: dict[str, TableState], *, by_column: bool) -> dict[str, float]:
    filled = {name: state for name, state in tables.items() if state.rows and state.nulls}
    if by_column:
        return {column: empty / state.rows for state in filled.values() for column, empty in state.nulls.items()}
    return {name: sum(state.nulls.values()) / (state.rows * len(state.nulls)) for name, state in filled.items()}
