"""A model that picks its rows by a sensitive column tells of that column, whichever others it shows."""

from collections.abc import Collection

from pipeline.definition.dataset import Dataset
from pipeline.definition.remembered import remembered
from pipeline.definition.schema import OWN_KEY
from pipeline.store.queries.view_columns import rows_tell_of
from pipeline.values import digest

Columns = set[tuple[str, str]]


def telling_columns(dataset: Dataset) -> dict[str, tuple[str, ...]]:
    """By table, the columns that are not sensitive, and yet may not be shared."""
    marked = {(name, column) for name, table in dataset.tables.items() for column in table.sensitive}
    if not dataset.models or not marked:
        return {}
    tables = {
        name: [list(table.columns), table.key, table.inputs, table.said_safe, [repr(key) for key in table.references]]
        for name, table in dataset.tables.items()
    }
    of_views = {name: view.said_safe for name, view in dataset.settings.views.items()}
    key = digest(sorted(marked), tables, of_views, dataset.models, dataset.views)
    cache = dataset.lineage_cache.with_suffix(".telling")
    found: dict[str, tuple[str, ...]] = {}
    for name, column in remembered(cache, key, lambda: sorted(with_telling(dataset, marked) - marked)):
        found[name] = (*found.get(name, ()), column)
    return found


def with_telling(dataset: Dataset, hidden: Columns) -> Columns:
    """These columns, and all that would tell of them: those of models, and references to such."""
    hidden, before = set(hidden), 0
    while len(hidden) > before:  # Tables may refer to each other, so no order does it in one pass.
        before = len(hidden)
        for name, table in dataset.tables.items():
            telling = set(_of_model(dataset, name, hidden) if name in dataset.models else ()) - set(table.said_safe)
            telling |= {own for key in table.references for own, to in key.pairs.items() if (key.parent, to) in hidden}
            hidden |= {(name, column) for column in telling}
            if OWN_KEY in table.columns and telling - table.sensitive:
                hidden.add((name, OWN_KEY))
    return hidden


def _of_model(dataset: Dataset, name: str, hidden: Columns) -> Collection[str]:
    from pipeline.definition.lineage import trace_query

    table = dataset.tables[name]
    if rows_tell_of(dataset, name, dataset.tables, hidden):
        return table.columns
    origins = trace_query(dataset.models[name], list(table.inputs.values()), dataset.tables, dataset.views)
    return [column for column, origin in table.inputs.items() if hidden.intersection(origins[origin])]
