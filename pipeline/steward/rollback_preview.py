"""What a rollback would change, before anyone decides on it."""

from dataclasses import dataclass

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Refused
from pipeline.run.rollback import WayBack
from pipeline.steward.diff import Diff, DiffChoice, diff
from pipeline.steward.run_review import ROWS_SHOWN
from pipeline.store import history
from pipeline.store.journal import Journal
from pipeline.store.production import Production


@dataclass(frozen=True)
class RollbackPreview:
    diff: Diff
    # The tables that it would leave as they are: append tables, and what derives from them.
    left: list[str]
    # The tables that had other columns or another key then.
    reshaped: list[str]
    # The runs that it would discard.
    waiting: list[int]


def preview_rollback(workspace: Workspace, dataset: str, to: int, remove_appended: bool) -> RollbackPreview:
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        way, shapes = WayBack(production, to, remove_appended), production.contract().tables
        found = Diff(dataset=dataset, from_version=production.state().version, to_version=to)
        reshaped = [name for name in way.restored if (past := way.pasts[name]) and shapes[name].losses(past.shape)]
        waiting = [record.number for record in Journal(db).waiting(found.from_version)]
    for name in way.restored:
        choice = DiffChoice(dataset, old=found.from_version, new=to, table=name)
        found.tables |= diff(workspace, choice, limit=ROWS_SHOWN).tables
    return RollbackPreview(found, way.left, reshaped, waiting)


def require_as_previewed(production: Production, to: int, remove_appended: bool, seen: int) -> None:
    """Refuses if a table that it would restore has changed since. Others may have, as live ones always do."""
    state = production.state()
    history.require_version(production.db, state, seen)
    changed = history.changed_between(production.db, production.contract(), state, seen, state.version)
    if set(changed) & set(WayBack(production, to, remove_appended).restored):
        raise Refused(
            f"Production has gone from version {seen} to version {state.version} since you saw what would change.",
            "Go back, reload the page, and look again.",
        )
