"""Which columns of production the masked readers may see. Whatever is not listed here, they may not."""

from pipeline.definition.schema import OWN_KEY
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS, QUARANTINE, Contract, DictionaryEntry, Shape
from pipeline.store.state import State

# By table, the columns that can hold no sensitive value.
Clearance = dict[str, set[str]]

_VERSIONING = {"_version", "_until"}
# Without people's notes, files' names, records, keys, and the digests from which those could be guessed.
_OF_BOOKKEEPING: Clearance = {
    "_versions": {"version", "run", "promoted_at", "promoted_by", "kind", "approved_by"},
    "_changes": {"table_name", "version", "inserted", "updated", "deleted", "quarantined"},
    "_dictionary": set(DictionaryEntry.model_fields),
    "_files": {"number", "previous", "source", "load", "modified", "size", "gone"},
} | {
    table: {"table_name", *columns, *_VERSIONING}
    for shape, columns in (
        (QUARANTINE, ()),
        (CORRECTED_ROWS, ("corrections", "fate")),
        (CORRECTIONS, ("number", "action", "column_name", "corrected_by", "corrected_at")),
    )
    for table in (shape.name, shape.history)
}


def note_marks(state: State, contract: Contract, version: int) -> None:
    """A mark can go while the values stay: in history, in quarantine, or in rows that no run rewrites."""
    for name, shape in contract.tables.items():
        if marked := (*shape.sensitive, *contract.telling.get(name, ())):
            state.last_marked[name] = state.last_marked.get(name, {}) | dict.fromkeys(marked, version)


def note_restored_marks(state: State, version: int) -> None:
    """A rollback brings back the values that a column had while it was marked, until a load follows it."""
    if restored := state.rolled_back_to:
        for marked in (*state.last_marked.values(), state.last_untraced):
            marked.update({name: version for name, last in marked.items() if restored <= last})


def never_marked(shape: Shape, state: State) -> set[str]:
    marked = {*shape.sensitive, *state.last_marked.get(shape.name, ())}
    # Without a key of its own, a row's key is a digest of its values.
    return shape.columns.keys() - marked - ({OWN_KEY} if marked else set())


def clearance(contract: Contract, state: State, version: int) -> Clearance:
    """Once the marks of that version are noted."""
    cleared = dict(_OF_BOOKKEEPING)
    for name, shape in contract.tables.items():
        cleared[shape.history] = never_marked(shape, state) | _VERSIONING
        marked = state.last_marked.get(name, {})
        vouched = {column for column in contract.said_safe.get(name, ()) if marked.get(column, 0) < version}
        cleared[name] = cleared[shape.history] | vouched
        if untraced := state.last_untraced.get(name):
            cleared[shape.history] = set(_VERSIONING)
            cleared[name] = cleared[name] if untraced < version else set(_VERSIONING)
    for archive in state.archives:
        # A column that is gone may live on under another name, and have been marked since.
        present = contract.tables.get(archive.shape.name)
        kept = never_marked(present, state) if present and present.name not in state.last_untraced else set()
        cleared[archive.name] = never_marked(archive.shape, state) & kept | _VERSIONING
    return cleared
