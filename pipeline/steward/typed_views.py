"""A view's rows in the contract's types, so that both databases export the same."""

from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from pipeline.store.database import Database
from pipeline.store.output.extracts import Extract, selected, typed, unfit_columns
from pipeline.store.queries.view_columns import ViewColumn
from pipeline.store.shapes import Contract, Shape
from pipeline.values import ColumnType, as_text, plain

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


def typed_view(db: Database, contract: Contract, name: str, rows: str, columns: Mapping[str, ViewColumn]) -> Extract:
    """`contract` has the tables as the view reads them. A text column may have any value, such as bytes or a list."""

    def is_from_decimals(column: ViewColumn) -> bool:
        origins = {contract.tables[table].columns[origin] for table, origin in column.origins}
        return column.type == "decimal" or (column.type == "float" and "decimal" in origins)

    kinds = {column: found.type for column, found in columns.items() if found.type}
    if db.has_float_noise(rows, [column for column, found in columns.items() if is_from_decimals(found)]):
        rows = db.with_exact_arithmetic(rows)
    if untold := (columns.keys() - kinds.keys()) | unfit_columns(db, rows, kinds):
        kinds |= _types_by_values(db, contract, name, selected(rows, untold))
    shape = Shape(name=name, columns={column: kinds[column] for column in columns}, key=())
    return Extract(shape, typed(db, rows, shape.columns, as_they_are=("text",)))


def _types_by_values(db: Database, contract: Contract, view: str, rows: str) -> dict[str, ColumnType]:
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
