"""What a view's SQL tells of its columns."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import Table
from pipeline.errors import Invalid
from pipeline.values import ColumnType


class ViewColumn(NamedTuple):
    # None if neither the SQL nor the view's `types` tell it.
    type: ColumnType | None
    # The tables and columns whose values it may show.
    origins: list[tuple[str, str]]


def view_columns(dataset: Dataset, view: str, names: list[str], tables: Mapping[str, Table]) -> dict[str, ViewColumn]:
    """`names` are its columns as the database gives them, when it reads these `tables`."""
    from pipeline.definition.lineage import trace_query
    from pipeline.definition.query_types import column_types

    sql, stated = dataset.views[view], dataset.settings.views[view].types
    told: dict[str, ColumnType | None] = {}
    with suppress(Invalid):
        told = column_types(sql, tables, dataset.views)
    origins = trace_query(sql, names, tables, dataset.views)
    return {name: ViewColumn(stated.get(name) or told.get(name.lower()), origins[name]) for name in names}
