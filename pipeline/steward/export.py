"""Any table or view, at any retained version, as a file."""

from contextlib import closing, suppress
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

from pipeline import store
from pipeline.definition.loader import dataset_if_valid, load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.sources.paths import is_among, is_url, public
from pipeline.sources.source import Source
from pipeline.steward.writers import check_suffix, write_rows, write_tables
from pipeline.store import history
from pipeline.store.contracts import contract_of, views_as_of
from pipeline.store.database import Database
from pipeline.store.production import FOR_ANALYSTS, Production
from pipeline.store.shapes import OWN_SHAPES, Contract, Shape
from pipeline.values import ColumnType, as_text, plain
from pipeline.wording import suggestion

_KINDS: dict[type, ColumnType] = {
    bool: "boolean",
    int: "integer",
    float: "float",
    Decimal: "decimal",
    date: "date",
    datetime: "timestamp",
}
# What SQLite returns for the types that it lacks.
_STAND_INS: dict[ColumnType, set[type]] = {
    "boolean": {int},
    "decimal": {int, float},
    "float": {int, float},
    "date": {str},
    "timestamp": {str},
    "local_timestamp": {str, datetime},
    "json": {str},
}


def export(workspace: Workspace, dataset: str, name: str, target: Path | str, as_of: int | str | None = None) -> int:
    """To a path or a URL. Returns how many rows it wrote."""
    refuse_source(workspace, dataset, str(target))
    if not is_url(str(target)):
        return _export(workspace, dataset, name, Path(target), as_of)
    from pipeline.sources.buckets import uploading

    with uploading(workspace, str(target)) as path:
        return _export(workspace, dataset, name, path, as_of)


def _export(workspace: Workspace, dataset: str, name: str, path: Path, as_of: int | str | None) -> int:
    check_suffix(path)
    with store.reading(workspace, dataset) as db:
        relation, shape, columns = _find(workspace, Production(db), name, as_of)
        if shape:
            with closing(db.read_plain(relation, shape)) as tables:
                return write_tables(path, columns, tables)
        # A view's values may be of any type.
        spellings = [as_text if kind == "text" else partial(plain, kind=kind) for kind in columns.values()]
        rows = (map(call, spellings, row) for batch in db.read(relation) for row in batch)
        return write_rows(path, columns, rows)


def refuse_source(workspace: Workspace, name: str, target: str) -> None:
    def reads(source: Source) -> bool:
        with suppress(Invalid):  # A variable may be set only for the runs.
            return is_among(workspace.root, source.location(workspace), target)
        return False

    dataset = dataset_if_valid(workspace, name)
    for source, settings in dataset.settings.sources.items() if dataset else ():
        if reads(settings):
            raise Invalid(f"The source {source} of {name} reads {public(target)}.", "Export to another place.")


def _find(
    workspace: Workspace, production: Production, name: str, as_of: int | str | None
) -> tuple[str, Shape | None, dict[str, ColumnType]]:
    """The rows, their shape unless they are a view's, and their columns."""
    db, contract, state = production.db, production.contract(), production.state()
    version = None if as_of is None else history.version_at(db, state, as_of)
    history.require_version(db, state, version or state.version)
    tables = [*history.table_names(contract, state), *OWN_SHAPES]

    def past(table: str) -> history.Past:
        if found := history.as_of(db, contract, state, table, version or state.version):
            return found
        raise Invalid(f"The table {table} was dropped before version {version or state.version}.")

    if name in tables:
        shape = past(name).shape
        rows = past(name).rows if version else db.published(name)
        return rows, shape, shape.columns
    if version and name in contract.views:
        dataset = load_dataset(workspace, db.dataset)
        if contract_of(dataset, db, None).views != contract.views:
            raise Invalid("The views' files differ from what is published.", "Publish them, or put them back.")
        rows = views_as_of(dataset, db, contract.tables, lambda table: past(table).rows, version)(name)
        try:
            db.column_names(rows)
        except db.ERRORS as error:
            problem = f"Today's view {name} does not fit the tables of version {version}: {db.explain(error)}."
            raise Invalid(problem, "Export the tables instead.") from None
    elif not version and db.exists(db.published(name)):
        rows = db.published(name)
    else:
        known = [*tables, *contract.views, *([] if version else FOR_ANALYSTS)]
        raise Invalid(f"There is no table or view {name}. {suggestion(name, known)}")
    return rows, None, types_by_values(db, contract, name, rows) | _stated_types(workspace, db, name, rows)


def _stated_types(workspace: Workspace, db: Database, name: str, rows: str) -> dict[str, ColumnType]:
    try:
        stated = load_dataset(workspace, db.dataset).settings.views[name].types
    except (Invalid, KeyError):
        return {}  # What is published can be exported whatever has become of the definition.
    return {column: stated[column] for column in db.column_names(rows) if column in stated}


def types_by_values(db: Database, contract: Contract, view: str, rows: str) -> dict[str, ColumnType]:
    """SQLite has no type for a computed column, so go by its values, and by any column of the same name."""
    declared = {name: kind for shape in contract.tables.values() for name, kind in shape.columns.items()}
    kinds = {spelling: kind for kind, spelling in db.TYPES.items()}
    declared |= {name: kinds[spelling] for name, spelling in db.declared_types(view).items() if spelling in kinds}
    seen: dict[str, set[type]] = {name: set() for name in db.column_names(rows)}
    for batch in db.read(rows):
        for name, values in zip(seen, zip(*batch, strict=True), strict=True):
            seen[name] |= set(map(type, values)) - {type(None)}
            if name in declared and not all(_keeps(value, declared[name]) for value in set(map(_hashable, values))):
                del declared[name]
    return {name: _kind(types, declared.get(name)) for name, types in seen.items()}


def _hashable(value: Any) -> Any:
    return as_text(value) if isinstance(value, list | dict) else value


def _keeps(value: Any, kind: ColumnType) -> bool:
    try:
        plain(value, kind)
        return value is None or {"boolean": value in (0, 1), "date": len(str(value)) == 10}.get(kind, True)
    except (ValueError, TypeError, ArithmeticError):
        return False


def _kind(types: set[type], declared: ColumnType | None) -> ColumnType:
    if declared and types <= _STAND_INS.get(declared, set()):
        return declared
    if types == {int, float}:
        return "float"
    return _KINDS.get(types.pop(), "text") if len(types) == 1 else "text"
