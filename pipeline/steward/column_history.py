"""One column from version to version, by the figures that were stored with each."""

from dataclasses import dataclass

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import require_known
from pipeline.profiles import ColumnFigures
from pipeline.report.masks import sensitive_columns
from pipeline.steward.trends import LATEST
from pipeline.steward.undone_versions import Rollbacks
from pipeline.store.production import Production
from pipeline.store.stored_profiles import StoredProfiles


@dataclass(frozen=True)
class ColumnHistory:
    column: str
    is_sensitive: bool
    # Oldest first, and only the versions that still stand.
    figures: dict[int, ColumnFigures]
    rolled_back: list[int]
    # The oldest version of its table whose rows can still be read.
    oldest_kept: int


def column_history(workspace: Workspace, dataset: str, table: str, column: str) -> ColumnHistory:
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        tables = production.contract().tables
        require_known("table", table, tables)
        require_known("column", column, tables[table].measured)
        stored = StoredProfiles(db).column_history(table, column, LATEST)
        is_sensitive = column in sensitive_columns(workspace, production)[table]
        oldest_kept = production.state().horizons.get(table, 0)
        rollbacks = Rollbacks(production, since=min(stored, default=0))
    rolled_back = [version for version in stored if rollbacks.undoing(version, [table])]
    figures = {
        # It may have been marked since they were stored.
        version: ColumnFigures(rows=found.rows, empty=found.empty, distinct=found.distinct) if is_sensitive else found
        for version, found in stored.items()
        if version not in rolled_back
    }
    return ColumnHistory(column, is_sensitive, figures, rolled_back, oldest_kept)
