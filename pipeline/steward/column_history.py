"""One column from version to version, by the figures that were stored with each."""

from dataclasses import dataclass

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import require_known
from pipeline.profiles import ColumnFigures
from pipeline.report.masks import sensitive_columns
from pipeline.steward.trends import LATEST
from pipeline.store.production import Production
from pipeline.store.stored_profiles import StoredProfiles


@dataclass(frozen=True)
class ColumnHistory:
    column: str
    is_sensitive: bool
    # Oldest first, and only the versions that still stand.
    figures: dict[int, ColumnFigures]
    rolled_back: list[int]


def column_history(workspace: Workspace, dataset: str, table: str, column: str) -> ColumnHistory:
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        tables = production.contract().tables
        require_known("table", table, tables)
        require_known("column", column, tables[table].measured)
        stored = StoredProfiles(db).column_history(table, column, LATEST)
        is_sensitive = column in sensitive_columns(workspace, production)[table]
        undone = _undone(production, table, since=min(stored)) if stored else []
    rolled_back = [version for version in stored if any(version in span for span in undone)]
    figures = {
        # It may have been marked since they were stored.
        version: ColumnFigures(rows=found.rows, empty=found.empty, distinct=found.distinct) if is_sensitive else found
        for version, found in stored.items()
        if version not in rolled_back
    }
    return ColumnHistory(column, is_sensitive, figures, rolled_back)


def _undone(production: Production, table: str, since: int) -> list[range]:
    """The versions that rollbacks took back. One may leave a table as it is, or be taken back itself."""
    spans: list[range] = []
    for entry in production.entries():
        if entry.version <= since:
            break
        restored, counts = entry.summary.restored, entry.summary.tables.get(table)
        if restored is not None and counts and counts.changed and not any(entry.version in span for span in spans):
            spans.append(range(restored + 1, entry.version))
    return spans
