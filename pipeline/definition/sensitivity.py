"""A column is sensitive if it is marked so, or if it gets its values from one that is and does not say otherwise."""

from collections.abc import Collection, Mapping
from pathlib import Path

from pipeline.definition.remembered import remembered
from pipeline.definition.schema import OF_PARENT, OWN_KEY, DatasetSettings, Table
from pipeline.definition.templates import SqlFile
from pipeline.values import digest

# Per table and column, the tables and columns that it gets its values from.
Feeds = dict[str, dict[str, list[tuple[str, str]]]]


def with_inherited_marks(
    tables: dict[str, Table],
    dataset: DatasetSettings,
    models: Mapping[str, SqlFile],
    views: Mapping[str, SqlFile],
    cache: Path,
    traced: Collection[tuple[str, str]] = (),
) -> dict[str, Table]:
    """`traced` are the columns that cleaning has been seen to make from something sensitive in their records."""
    marked = {(name, column) for name, table in tables.items() for column in table.sensitive}
    if not marked:
        return tables
    lineage = _lineage(tables, models, views, cache) if models else {}
    undecided = {
        (name, column): {
            *_declared_feeds(tables, name, column),
            *_from_parent(table, column, dataset),
            *lineage.get(name, {}).get(column, ()),
        }
        for name, table in tables.items()
        for column, settings in table.columns.items()
        if "sensitive" not in settings.model_fields_set
    }
    # Lockgate's own key is a digest of the whole row, against which a guess can be tested.
    for feeds in undecided.values():
        feeds |= {(name, fed) for name, column in feeds if column == OWN_KEY for fed in tables[name].columns}
    for name, column in undecided.keys() & traced:
        undecided[name, column] |= {(other, fed) for other in _siblings(tables, name) for fed in tables[other].columns}
    while heirs := {column for column, feeds in undecided.items() if column not in marked and feeds & marked}:
        marked |= heirs

    def with_marks(name: str, table: Table) -> Table:
        columns = {
            column: settings.model_copy(update={"sensitive": True}) if (name, column) in marked else settings
            for column, settings in table.columns.items()
        }
        return table.model_copy(update={"columns": columns})

    return {name: with_marks(name, table) for name, table in tables.items()}


def _siblings(tables: Mapping[str, Table], name: str) -> list[str]:
    """The tables that are made of the same records, itself included."""
    return [other for other, sibling in tables.items() if sibling.origin and sibling.origin == tables[name].origin]


def sensitive_fields(tables: Mapping[str, Table], name: str, traced: Collection[tuple[str, str]] = ()) -> set[str]:
    """The names by which records, as read or as cleaned, supply the sensitive columns of a table or its siblings."""
    marked = [
        (tables[other], origin)
        for other in _siblings(tables, name)
        for column, origin in tables[other].inputs.items()
        if tables[other].columns[column].sensitive and (other, column) not in traced
    ]
    own = (column.name for column in tables[name].source_columns)
    shared = {field for field in own if any(_share_values(tables[name], field, *other) for other in marked)}
    return shared | {origin for _, origin in marked}


def _share_values(table: Table, field: str, other: Table, other_field: str) -> bool:
    """For tables of the same records. A list that one keeps whole has the fields that another unnests."""
    shorter, longer = sorted((table.path_of(field), other.path_of(other_field)), key=len)
    return shorter == longer or (bool(table.unnest or other.unnest) and longer.startswith(f"{shorter}."))


def _from_parent(table: Table, column: str, dataset: DatasetSettings) -> list[tuple[str, str]]:
    field = table.path_of(table.inputs.get(column, ""))
    parent = dataset.sources[table.source].parent_table if table.origin and field.startswith(OF_PARENT) else None
    return [(parent, field.removeprefix(OF_PARENT))] if parent else []


def _declared_feeds(tables: Mapping[str, Table], name: str, column: str) -> list[tuple[str, str]]:
    """The keys that it refers to, and the marked columns that take the same field of the same source."""
    table = tables[name]
    settings = table.columns[column]
    twins = [
        (other, twin)
        for other in _siblings(tables, name)
        for twin, marks in tables[other].columns.items()
        if marks.sensitive and _share_values(table, settings.origin or column, tables[other], marks.origin or twin)
    ]
    return [*twins, *((key.parent, key.pairs[column]) for key in table.references if column in key.columns)]


def _lineage(
    tables: Mapping[str, Table], models: Mapping[str, SqlFile], views: Mapping[str, SqlFile], cache: Path
) -> Feeds:
    def trace() -> Feeds:
        from pipeline.definition.lineage import trace_model

        return {
            model: {
                column: sorted({(given.table, given.column) for given in inputs})
                for column, inputs in trace_model(tables[model], sql, tables, views).items()
            }
            for model, sql in models.items()
        }

    key = digest({name: [list(table.columns), table.inputs] for name, table in tables.items()}, models, views)
    return {
        model: {column: [(table, read) for table, read in feeds] for column, feeds in columns.items()}
        for model, columns in remembered(cache, key, trace).items()
    }
