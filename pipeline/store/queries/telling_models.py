"""A model that picks its rows by a sensitive column tells of that column, whichever others it shows."""

from pipeline.definition.dataset import Dataset
from pipeline.definition.remembered import remembered
from pipeline.store.queries.view_columns import rows_tell_of
from pipeline.values import digest


def telling_columns(dataset: Dataset) -> dict[str, tuple[str, ...]]:
    """By model, the columns that are not sensitive, and yet may not be shared."""
    marked = sorted((name, column) for name, table in dataset.tables.items() for column in table.sensitive)
    if not dataset.models or not marked:
        return {}
    columns = {name: [list(table.columns), table.inputs, table.said_safe] for name, table in dataset.tables.items()}
    of_views = {name: view.said_safe for name, view in dataset.settings.views.items()}
    key = digest(marked, columns, of_views, dataset.models, dataset.views)
    found = remembered(dataset.lineage_cache.with_suffix(".telling"), key, lambda: _find(dataset, set(marked)))
    return {model: tuple(telling) for model, telling in found.items()}


def _find(dataset: Dataset, hidden: set[tuple[str, str]]) -> dict[str, list[str]]:
    from pipeline.definition.lineage import trace_model

    found = {}
    for name in (name for name in dataset.tables if name in dataset.models):
        table = dataset.tables[name]
        if rows_tell_of(dataset, name, dataset.tables, hidden):
            telling = list(table.columns)
        else:
            lineage = trace_model(table, dataset.models[name], dataset.tables, dataset.views)
            telling = [c for c, inputs in lineage.items() if any((i.table, i.column) in hidden for i in inputs)]
        if telling := [column for column in telling if column not in (*table.sensitive, *table.said_safe)]:
            found[name] = telling
            hidden |= {(name, column) for column in telling}
    return found
