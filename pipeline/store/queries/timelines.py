"""The SQL behind `history('t')`: every kept version of a table's rows, with the times between which it was current."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from pipeline.store import history
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database
from pipeline.store.production import Production
from pipeline.store.promotion import stamped
from pipeline.store.queries.conversions import conversion
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import equal, names, quote
from pipeline.store.state import Archive
from pipeline.values import ColumnType

# From a table's name to how a query refers to it.
Names = Callable[[str], str]


def in_view(db: Database, shapes: Mapping[str, Shape], name: str) -> str:
    """For a view that is stored in production, once that has these shapes."""
    production, shape = Production(db), shapes[name]
    state, published = production.state(), production.contract().tables.get(name)
    archives = state.archives
    if published and shape.losses(published):
        archives.append(Archive(version=state.version + 1, shape=published))
    return _dated(shape, _kept(db, shape, archives, db.as_stored_in_view), db.as_stored_in_view)


def as_stored(db: Database, shapes: Mapping[str, Shape], version: int, name: str) -> str:
    """What `in_view` gave for a version that is published."""
    archives = [archive for archive in Production(db).state().archives if archive.version <= version]
    return _dated(shapes[name], _kept(db, shapes[name], archives, db.as_stored_in_view), db.as_stored_in_view)


def as_of(db: Database, version: int, name: str) -> str:
    """In the shape that the table had at that version, and without what later ones have done."""
    production = Production(db)
    state = production.state()
    past = history.as_of(db, production.contract(), state, name, version)
    assert past, "a published table has a past"
    archives = [archive for archive in state.archives if archive.shape.name == name]
    if ended := [archive for archive in archives if archive.version > version]:
        pasts = [(archive.name, archive.shape) for archive in archives if archive.version <= ended[0].version]
        parts = list(_replaced(db, past.shape, pasts, db.published).values())
    else:
        parts = _kept(db, past.shape, archives, db.published)
    columns = f"{names(past.shape.versioned_columns)}, CASE WHEN _until <= {version:d} THEN _until END AS _until"
    then = f"SELECT {columns} FROM ({' UNION ALL '.join(parts)}) AS k WHERE _version <= {version:d}"
    return _dated(past.shape, [then], db.published)


def on_candidate(changes: ChangeSet, name: str, narrowed: Callable[[str], str] = lambda rows: rows) -> str:
    """As it will be once the change set is promoted. Each part is narrowed by itself, so that its indexes serve."""
    db, shape, published = changes.db, changes.shape(name), changes.published.tables.get(name)
    version, never = db.cast(str(changes.version), "integer"), db.cast("NULL", "integer")
    own = f"{version} AS _version, {never} AS _until"
    # Who promotes it is not known yet.
    values = stamped(db, shape, changes.version, changes.time, user=None)
    parts, is_replaced = [], "1 = 0"
    if name in changes.tables:
        parts.append(f"SELECT {values}, {own} FROM {changes.table(name)} AS r WHERE _op IN ('i', 'u')")
        twin = f"c._op IN ('u', 'd') AND {equal(shape.key, 'c', 'r')}"
        is_replaced = f"EXISTS (SELECT 1 FROM {changes.table(name)} AS c WHERE {twin})"
    is_rebuilt = changes.is_rebuilt(name)
    staying = own if is_rebuilt else f"_version, {never} AS _until"
    parts.append(f"SELECT {names(shape.columns)}, {staying} FROM {changes.base(name)} AS r WHERE NOT {is_replaced}")

    def unless_erased(place: str) -> str:
        return f"NOT coalesce({changes.erased[place]}, 1 = 0)" if place in changes.erased else "1 = 1"

    pasts = [(archive.name, archive.shape) for archive in Production(db).state().archives]
    pasts += [(published.history, published)] if published else []
    replaced = _replaced(db, shape, pasts, db.published)
    lost = shape.history if changes.lacks_history(name) else None
    parts += [f"{rows} WHERE {unless_erased(place)}" for place, rows in replaced.items() if place != lost]
    if published and published.history in replaced:
        ending = f"{'1 = 1' if is_rebuilt else is_replaced} AND {unless_erased(published.history)}"
        parts.append(f"{_select(db, shape, published, changes.stored(name), version)} WHERE {ending}")
    time = db.timestamp(changes.time)

    def time_of(listed: str, number: str) -> str:
        return f"CASE WHEN {number} = {version} THEN {time} ELSE {listed} END"

    return _dated(shape, [f"SELECT * FROM {narrowed(f'({part})')} AS p" for part in parts], db.published, time_of)


def unconverted(changes: ChangeSet, name: str) -> Counter[str]:
    """By column, how many earlier values cannot be given in the type that it will have."""
    db, shape, published = changes.db, changes.shape(name), changes.published.tables[name]
    pasts = [(archive.name, archive.shape) for archive in Production(db).state().archives]
    pasts += [] if changes.lacks_history(name) else [(published.history, published)]
    places = [(db.published(place), old) for place, old in _own(db, shape, pasts)]
    places += [(changes.stored(name), old) for _, old in _own(db, shape, [(name, published)])]
    found = Counter[str]()
    for rows, old in places:
        for column, kind in shape.columns.items():
            if old.columns.get(column, kind) != kind:
                is_lost = f"{quote(column)} IS NOT NULL AND {_converted(db, column, old, kind)} IS NULL"
                found[column] += db.value(f"SELECT count(*) FROM {rows} AS r WHERE {is_lost}")
    return +found


def _kept(db: Database, shape: Shape, archives: list[Archive], named: Names) -> list[str]:
    """A query for the table's current rows, and one for each place that keeps its replaced ones."""
    pasts = [*((archive.name, archive.shape) for archive in archives), (shape.history, shape)]
    current = _select(db, shape, shape, named(shape.name), db.cast("NULL", "integer"))
    return [current, *_replaced(db, shape, pasts, named).values()]


def _replaced(db: Database, shape: Shape, pasts: list[tuple[str, Shape]], named: Names) -> dict[str, str]:
    return {place: _select(db, shape, old, named(place), "_until") for place, old in _own(db, shape, pasts)}


def _own(db: Database, shape: Shape, pasts: list[tuple[str, Shape]]) -> Iterator[tuple[str, Shape]]:
    """The table's own pasts, newest first, back to the last change of its key: before that its rows were others.

    `pasts` come oldest first.
    """
    for place, old in reversed([(place, old) for place, old in pasts if old.name == shape.name]):
        kinds = ((old.columns[column], shape.columns[column]) for column in shape.key)
        if {*old.key} != {*shape.key} or any(was != now and not conversion(db, was, now) for was, now in kinds):
            break
        yield place, old


def _converted(db: Database, column: str, old: Shape, kind: ColumnType) -> str:
    was = old.columns.get(column)
    if was == kind:
        return quote(column)
    way = was and conversion(db, was, kind)
    return way.format(quote(column)) if way else db.cast("NULL", kind)


def _select(db: Database, shape: Shape, old: Shape, rows: str, until: str) -> str:
    """Rows of an earlier shape, in the present one."""
    values = ", ".join(f"{_converted(db, name, old, kind)} AS {quote(name)}" for name, kind in shape.columns.items())
    return f"SELECT {values}, _version, {until} AS _until FROM {rows} AS r"


def _dated(
    shape: Shape, parts: list[str], named: Names, time_of: Callable[[str, str], str] = lambda listed, number: listed
) -> str:
    """Joins the parts, and gives each row `valid_from` and `valid_to` from `_versions`, which is never pruned."""
    ledger, rows = named("_versions"), " UNION ALL ".join(parts)
    return (
        f"(SELECT {names(shape.history_columns, 'h')}, {time_of('f.promoted_at', 'h._version')} AS valid_from,"
        f" {time_of('t.promoted_at', 'h._until')} AS valid_to FROM ({rows}) AS h"
        f" LEFT JOIN {ledger} AS f ON f.version = h._version LEFT JOIN {ledger} AS t ON t.version = h._until)"
    )
