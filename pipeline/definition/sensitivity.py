"""A column is sensitive if it is marked so, or if it gets its values from one that is and does not say otherwise."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pipeline.definition.schema import Table
from pipeline.definition.templates import SqlFile
from pipeline.values import digest

# Per table and column, the tables and columns that it gets its values from.
Feeds = dict[str, dict[str, list[tuple[str, str]]]]


def with_inherited_marks(
    tables: dict[str, Table], models: Mapping[str, SqlFile], views: Mapping[str, SqlFile], cache: Path
) -> dict[str, Table]:
    marked = {(name, column) for name, table in tables.items() for column in table.sensitive}
    if not marked:
        return tables
    lineage = _lineage(tables, models, views, cache) if models else {}
    undecided = {
        (name, column): {*_declared_feeds(tables, name, column), *lineage.get(name, {}).get(column, ())}
        for name, table in tables.items()
        for column, settings in table.columns.items()
        if "sensitive" not in settings.model_fields_set
    }
    while heirs := {column for column, feeds in undecided.items() if column not in marked and feeds & marked}:
        marked |= heirs

    def with_marks(name: str, table: Table) -> Table:
        columns = {
            column: settings.model_copy(update={"sensitive": True}) if (name, column) in marked else settings
            for column, settings in table.columns.items()
        }
        return table.model_copy(update={"columns": columns})

    return {name: with_marks(name, table) for name, table in tables.items()}


def _declared_feeds(tables: Mapping[str, Table], name: str, column: str) -> list[tuple[str, str]]:
    """The key that it refers to, and the marked columns that take the same field of the same source as it is."""
    table = tables[name]
    settings = table.columns[column]
    twins = [
        (other, twin)
        for other, sibling in tables.items()
        if table.origin and sibling.origin == table.origin and sibling.clean == table.clean
        for twin, marks in sibling.columns.items()
        if marks.sensitive and (marks.origin or twin) == (settings.origin or column)
    ]
    return [*twins, (settings.references.table, settings.references.column)] if settings.references else twins


def _lineage(
    tables: Mapping[str, Table], models: Mapping[str, SqlFile], views: Mapping[str, SqlFile], cache: Path
) -> Feeds:
    """Kept in a file, so that only the first command after an edit loads the SQL parser."""
    traced = digest({name: [list(table.columns), table.inputs] for name, table in tables.items()}, models, views)
    with suppress(OSError, ValueError, KeyError):
        return {
            model: {column: [(table, read) for table, read in feeds] for column, feeds in columns.items()}
            for model, columns in json.loads(cache.read_bytes())[traced].items()
        }
    from pipeline.definition.lineage import trace_model

    lineage = {
        model: {
            column: sorted({(given.table, given.column) for given in inputs})
            for column, inputs in trace_model(tables[model], sql, tables, views).items()
        }
        for model, sql in models.items()
    }
    with suppress(OSError):
        cache.write_text(json.dumps({traced: lineage}))
    return lineage
