"""The changelog's entries, with what can still be seen and done of each."""

from dataclasses import dataclass
from itertools import islice

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.run.rollback import WayBack
from pipeline.steward.undone_versions import Rollbacks
from pipeline.store import history
from pipeline.store.journal import Journal
from pipeline.store.production import Entry, Production


@dataclass(frozen=True)
class ListedVersion:
    entry: Entry
    has_run: bool
    has_cells: bool
    can_be_restored: bool
    undone_by: Entry | None


def listed_versions(workspace: Workspace, dataset: str, offset: int, limit: int) -> list[ListedVersion]:
    """Newest first."""
    with store.reading(workspace, dataset) as db:
        production, journal = Production(db), Journal(db)
        contract, state = production.contract(), production.state()
        entries = list(islice(production.entries(), offset, offset + limit))
        rollbacks = Rollbacks(production, since=entries[-1].version if entries else state.version)
        return [
            ListedVersion(
                entry,
                has_run=journal.get(entry.run) is not None,
                has_cells=history.can_compare(db, contract, state, entry.first_version - 1, entry.version),
                can_be_restored=_can_be_restored(production, entry.version),
                undone_by=rollbacks.undoing(entry.version, entry.summary.tables),
            )
            for entry in entries
        ]


def _can_be_restored(production: Production, version: int) -> bool:
    try:
        WayBack(production, version, remove_appended=False)
    except Invalid:
        return False
    return True


def latest_version(workspace: Workspace, dataset: str) -> int:
    with store.reading(workspace, dataset) as db:
        return Production(db).state().version
