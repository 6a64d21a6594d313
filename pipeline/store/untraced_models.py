"""A late mark is traced through today's SQL, which says nothing of the rows that an earlier one has made."""

from pipeline.store.database import Database
from pipeline.store.shapes import Contract, Shape
from pipeline.store.state import Progress, State


def note_untraced_models(db: Database, state: State, old: Contract, new: Contract, version: int) -> None:
    models = [name for name, shape in new.tables.items() if shape.derived_from and name in old.tables]
    if models and _has_late_marks(old, new):
        _note_edits(db, state, new, models)
    # Such rows live on in a model that never deletes, and in whatever reads that or a history.
    untraced = state.last_untraced
    for name, shape in new.tables.items():
        keeps_them = name in untraced and state.tables[name].has_older_rows
        reads_them = any(untraced.get(read) == version for read in shape.derived_from)
        if keeps_them or reads_them or untraced.keys() & shape.histories_read:
            untraced[name] = version


def _note_edits(db: Database, state: State, new: Contract, models: list[str]) -> None:
    untraced, versions = state.last_untraced, db.published("_progress")
    first = db.value(f"SELECT min(version) FROM {versions}")
    for name in models:
        # With a `retain` of its own, its history may outlast what tells its SQL.
        if db.finds_any(f"SELECT 1 FROM {db.published(new.tables[name].history)} WHERE _until <= $1", first):
            untraced.setdefault(name, first - 1)
        if state.tables[name].has_older_rows:
            untraced.setdefault(name, first)
    for version, text in db.each_row(f"SELECT version, progress FROM {versions}"):
        then = Progress.model_validate_json(text).tables
        for name in (name for name in models if name in then):
            was, now = then[name], state.tables[name]
            if was.definition != now.definition or was.may_have_older_rows:
                untraced[name] = max(version, untraced.get(name, 0))
    for name in models:
        if read := [untraced[table] for table in new.tables[name].derived_from if table in untraced]:
            untraced[name] = max(*read, untraced.get(name, 0))


def _has_late_marks(old: Contract, new: Contract) -> bool:
    """A column that is gone may have been renamed and marked at once."""
    pairs = [(old.tables[name], shape) for name, shape in new.tables.items() if name in old.tables]
    return any({*now.sensitive} - {*was.sensitive} and _unmarked(was) - _unmarked(now) for was, now in pairs)


def _unmarked(shape: Shape) -> set[str]:
    return shape.columns.keys() - shape.sensitive
