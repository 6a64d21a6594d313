"""A dataset over time: volume, missing values, quarantine and the changelog, from the figures that runs kept."""

from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import Counts
from pipeline.store.journal import Journal
from pipeline.store.production import Entry, Production
from pipeline.store.state import TableState
from pipeline.wording import suggestion

LATEST = 60


@dataclass(frozen=True)
class RunVolume:
    run: int
    started: datetime
    counts: Counts


@dataclass(frozen=True)
class VersionFigures:
    version: int
    rows: int
    quarantined: int
    # The share of empty cells per table or, if one table is asked for, per column.
    missing: dict[str, float]


@dataclass(frozen=True)
class Trends:
    tables: list[str]
    # Oldest first.
    runs: list[RunVolume]
    versions: list[VersionFigures]


def trends(workspace: Workspace, dataset: str, table: str | None = None) -> Trends:
    """Of one table, or of all together."""
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        tables, last = list(production.contract().tables), production.state().version
        if table and table not in tables:
            raise Invalid(f"There is no table {table}. {suggestion(table, tables)}")
        records = Journal(db).recent(LATEST)
        states = {version: production.progress_at(version) for version in range(max(0, last - LATEST) + 1, last + 1)}
    runs = [
        RunVolume(r.number, r.started, sum((c for name, c in r.tables.items() if table in (None, name)), Counts()))
        for r in reversed(records)
        if not r.by_steward
    ]
    return Trends(tables, runs, [_figures(version, state.tables, table) for version, state in states.items() if state])


def _figures(version: int, states: dict[str, TableState], table: str | None) -> VersionFigures:
    chosen = {name: state for name, state in states.items() if table in (None, name)}
    missing: dict[str, float] = {}
    for name, state in chosen.items():
        if state.rows and table:
            missing |= {column: empty / state.rows for column, empty in state.nulls.items()}
        elif state.rows and state.nulls:
            missing[name] = sum(state.nulls.values()) / (state.rows * len(state.nulls))
    rows, quarantined = sum(s.rows for s in chosen.values()), sum(s.quarantined for s in chosen.values())
    return VersionFigures(version, rows, quarantined, missing)


def changelog_entries(workspace: Workspace, dataset: str, offset: int, limit: int) -> list[Entry]:
    """Newest first."""
    with store.reading(workspace, dataset) as db:
        return list(islice(Production(db).entries(), offset, offset + limit))
