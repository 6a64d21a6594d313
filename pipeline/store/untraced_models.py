"""A late mark is traced through today's SQL, which says nothing of the rows that an earlier one has made."""

from pipeline.store.database import Database
from pipeline.store.shapes import Contract
from pipeline.store.state import Progress, State


def note_untraced_models(db: Database, state: State, old: Contract, new: Contract) -> None:
    models = [name for name, shape in new.tables.items() if shape.derived_from and name in old.tables]
    if not models or not _has_late_marks(old, new):
        return
    untraced, versions = state.last_untraced, db.published("_progress")
    first = db.value(f"SELECT min(version) FROM {versions}")
    for name in models:
        # With a `retain` of its own, its history may outlast what tells its SQL.
        if db.finds_any(f"SELECT 1 FROM {db.published(new.tables[name].history)} WHERE _until <= $1", first):
            untraced.setdefault(name, first - 1)
    for version, text in db.each_row(f"SELECT version, progress FROM {versions}"):
        then = Progress.model_validate_json(text).tables
        for name in (name for name in models if name in then):
            if then[name].definition != state.tables[name].definition:
                untraced[name] = max(version, untraced.get(name, 0))


def _has_late_marks(old: Contract, new: Contract) -> bool:
    unmarked = {name: shape.columns.keys() - shape.sensitive for name, shape in old.tables.items()}
    return any(unmarked[name].intersection(shape.sensitive) for name, shape in new.tables.items() if name in unmarked)
