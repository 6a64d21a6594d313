"""What a view's SQL tells of its columns."""

from collections.abc import Container, Mapping
from contextlib import suppress
from typing import NamedTuple

from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import Table
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid
from pipeline.store.production import COLUMNS_FOR_ANALYSTS, LEDGER
from pipeline.store.shapes import Shape
from pipeline.values import ColumnType


class ViewColumn(NamedTuple):
    # None if neither the SQL nor the view's `types` tell it.
    type: ColumnType | None
    # The tables and columns that it is made from.
    origins: list[tuple[str, str]]
    # The same, without those that come by a column with `sensitive: false`.
    shows: list[tuple[str, str]]


def stand_ins(shapes: Mapping[str, Shape]) -> dict[str, Table]:
    """For the definitions of stored tables, with as much as tracing needs."""
    return {name: Table.model_validate({"key": shape.key, "columns": shape.columns}) for name, shape in shapes.items()}


def view_columns(dataset: Dataset, view: str, names: list[str], tables: Mapping[str, Table]) -> dict[str, ViewColumn]:
    """`names` are its columns as the database gives them, when it reads these `tables`."""
    from pipeline.definition.lineage import trace_query
    from pipeline.definition.query_types import column_types

    sql, stated, readable = dataset.views[view], dataset.settings.views[view].types, _with_ledger(tables)
    told: dict[str, ColumnType | None] = {}
    with suppress(Invalid):
        told = column_types(sql, readable, dataset.views)

    def traced(query: SqlFile, safe: Mapping[str, tuple[str, ...]]) -> dict[str, list[tuple[str, str]]]:
        found = trace_query(query, names, readable, dataset.views, safe)
        return {name: [(table, column) for table, column in found[name] if table in tables] for name in names}

    origins, safe = traced(sql, {}), _said_safe(dataset)
    shows = traced(_all_of(view), safe) if safe else origins
    shows = shows | {name: [] for name in safe.get(view, ())}
    return {name: ViewColumn(stated.get(name) or told.get(name.lower()), origins[name], shows[name]) for name in names}


def rows_tell_of(dataset: Dataset, query: str, tables: Mapping[str, Table], hidden: Container[tuple[str, str]]) -> bool:
    """Whether that view's or model's choice or order of rows may depend on one of these columns."""
    from pipeline.definition.query_parser import QueryParser
    from pipeline.store.queries.view_exposure import is_withheld

    readable = _with_ledger(tables)
    cleared = {
        name: {column: (name, column) not in hidden for column in (*table.columns, "_version")}
        for name, table in readable.items()
    }
    views, safe = dataset.views, _said_safe(dataset)
    if query in dataset.models:
        model = dataset.tables[query]
        safe[query] = tuple(origin for column, origin in model.inputs.items() if column in model.said_safe)
        views = views | {query: dataset.models[query]}
    return is_withheld(_all_of(query), QueryParser(readable, views, safe), cleared)


def _all_of(view: str) -> SqlFile:
    """What a view says of its columns holds for those who read it."""
    return SqlFile.parse(view, f"SELECT * FROM {{{{ ref({view!r}) }}}}")


def _said_safe(dataset: Dataset) -> dict[str, tuple[str, ...]]:
    return {name: view.said_safe for name, view in dataset.settings.views.items() if view.said_safe}


def _with_ledger(tables: Mapping[str, Table]) -> dict[str, Table]:
    ledger = {name: Shape(name=name, columns=dict(COLUMNS_FOR_ANALYSTS[name]), key=("version",)) for name in LEDGER}
    return {**tables, **stand_ins(ledger)}
