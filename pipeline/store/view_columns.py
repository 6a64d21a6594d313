"""What a view's SQL tells of its columns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import Table
from pipeline.errors import Invalid
from pipeline.store.production import COLUMNS_FOR_ANALYSTS
from pipeline.values import ColumnType


class ViewColumn(NamedTuple):
    # None if neither the SQL nor the view's `types` tell it.
    type: ColumnType | None
    # The tables and columns whose values it may show.
    origins: list[tuple[str, str]]


def stand_in(columns: Mapping[str, ColumnType], key: Sequence[str]) -> Table:
    """For the definition of a stored table, with as much as tracing needs."""
    return Table.model_validate({"key": key, "columns": columns})


def view_columns(dataset: Dataset, view: str, names: list[str], tables: Mapping[str, Table]) -> dict[str, ViewColumn]:
    """`names` are its columns as the database gives them, when it reads these `tables`."""
    from pipeline.definition.lineage import trace_query
    from pipeline.definition.query_types import column_types

    sql, stated = dataset.views[view], dataset.settings.views[view].types
    ledger = {name: stand_in(COLUMNS_FOR_ANALYSTS[name], ["version"]) for name in ("_versions", "_changes")}
    readable = {**tables, **ledger}
    told: dict[str, ColumnType | None] = {}
    with suppress(Invalid):
        told = column_types(sql, readable, dataset.views)
    traced = trace_query(sql, names, readable, dataset.views)
    origins = {name: [(table, column) for table, column in found if table in tables] for name, found in traced.items()}
    return {name: ViewColumn(stated.get(name) or told.get(name.lower()), origins[name]) for name in names}
