"""Checks that the parts of a `dataset.yml` fit each other."""

from collections.abc import Iterator, Sequence

from pipeline.definition.foreign_keys import ForeignKey, circles
from pipeline.definition.schema import OF_PARENT, DatasetSettings, Table
from pipeline.definition.settings import Location
from pipeline.values import TIMES
from pipeline.wording import suggestion

_STAMP_TYPES = {"version": "integer", "time": "timestamp", "operation": "text", "user": "text"}
Problems = Iterator[tuple[Location, str]]


def problems(settings: DatasetSettings) -> Problems:
    for name in settings.views.keys() & settings.tables.keys():
        yield ("views", name), "a table has the same name"
    for name, source in settings.sources.items():
        for table_name in source.needed_tables:
            if table_name not in settings.tables:
                yield (
                    ("sources", name, "for_each" if source.parent_table else "needs"),
                    f"there is no table {table_name}. {suggestion(table_name, settings.tables)}",
                )
        if source.needed_tables and source.is_live:
            yield ("sources", name, "needs"), "a live source is polled before any table is ready, so it cannot need one"
        yield from _parent_columns(settings, name)
    circle_of = circles({name: table.parents for name, table in settings.tables.items()})
    for name, table in settings.tables.items():
        for location, problem in (
            *_origin(settings, table),
            *_columns(table),
            *_writing(table),
            *_references(settings, table, circle_of[name]),
        ):
            yield ("tables", name, *location), problem


def _parent_columns(settings: DatasetSettings, name: str) -> Problems:
    """For a source that is asked for each row of a table."""
    source = settings.sources[name]
    if not (parent := settings.tables.get(source.parent_table or "")):
        return
    named: list[tuple[Location, str]] = [(("sources", name), column) for column in source.parent_columns]
    for own, table in settings.tables.items():
        if table.source != name:
            continue
        for field in table.source_columns:
            path = table.path_of(field.name)
            if not path.startswith(OF_PARENT):
                continue
            named.append((("tables", own), path.removeprefix(OF_PARENT)))
            if field.name not in table.inputs.values():
                problem = f"a column must take {field.name}, which shows whether it is sensitive"
                yield ("tables", own, "expects"), problem
    for location, column in named:
        if column not in parent.columns:
            yield location, f"{source.parent_table} has no column {column}. {suggestion(column, parent.columns)}"


def _origin(settings: DatasetSettings, table: Table) -> Problems:
    if bool(table.origin) == bool(table.model):
        yield (), "set either from or model"
    if table.model and (table.clean or table.expects):
        yield ("model",), "a model takes neither clean nor expects"
    if table.model and table.unnest:
        yield ("unnest",), "this needs from, since a model has the rows that its query gives"
    source = settings.sources.get(table.source)
    if table.is_keyless and (table.model or (source and source.comes_in_parts)):
        yield (), "the setting key is missing. Only a table that is read whole, or from files, can do without one"
    if table.model or not table.origin:
        return
    if source is None:
        yield ("from",), f"there is no source {table.source}. {suggestion(table.source, settings.sources)}"
    elif source.streams == "named" and not table.stream:
        yield ("from",), f"name the source's table too, as {table.source}.TABLE"
    elif source.streams == "one" and table.stream:
        yield ("from",), f"a source of type {source.type} has one table only, so write {table.source}"
    if table.clean and table.expects is None:
        yield ("clean",), "a table with a cleaning function must list the source's columns under expects"
    expected = [column.name for column in table.source_columns]
    for name, origin in table.inputs.items():
        if not table.clean and origin not in expected:
            yield ("columns", name), f"{origin} is not under expects, and no cleaning function makes it"


def named_columns(table: Table) -> dict[str, Sequence[str | None]]:
    """The columns that each of the table's settings names."""
    return {
        "key": table.key,
        "latest_by": [table.latest_by],
        "per": [table.per],
        "indexes": [name for index in table.indexes for name in index],
        "references": [name for reference in table.own_references for name in reference.columns],
        "freshness": [table.freshness.column] if table.freshness else [],
        "only_changes": table.only_changes.ignore if table.only_changes else (),
    }


def _columns(table: Table) -> Problems:
    aged_by = table.freshness.column if table.freshness else None
    for setting, names in named_columns(table).items():
        for name in names:
            if name is not None and name not in table.columns:
                yield (setting,), f"there is no column {name}. {suggestion(name, table.columns)}"
    if aged_by in table.columns and table.columns[aged_by].type not in TIMES:
        yield ("freshness", "column"), f"{aged_by} must be a date, a timestamp or a local_timestamp"
    spellings: dict[str, str] = {}
    for name in table.columns:
        if (first := spellings.setdefault(name.lower(), name)) != name:
            yield ("columns", name), f"{first} and {name} differ only in case, which SQL ignores"


def _writing(table: Table) -> Problems:
    if repeats := table.only_changes:
        if table.write != "append":
            yield ("only_changes",), "this needs write: append"
        if table.key != (*repeats.entity, repeats.order_by):
            yield ("key",), f"with only_changes the key must be [{', '.join((*repeats.entity, repeats.order_by))}]"
    if table.per and not table.may_be_mirror_model:
        yield ("per",), "this needs a model, and write: mirror"
    if table.write == "append" and table.latest_by:
        yield ("latest_by",), "in an append table the first row for a key stays, so latest_by has no say"
    for name, column in table.columns.items():
        needed = _STAMP_TYPES[column.stamp] if column.stamp else "integer" if name == table.surrogate else None
        if needed and (column.type != needed or name in table.key):
            yield ("columns", name), f"Lockgate fills this column, so it must be {needed}, and outside the key"


def _references(settings: DatasetSettings, table: Table, circle: list[str]) -> Problems:
    for location, key, reference in table.stated_references:
        if (parent := settings.tables.get(key.parent)) is None:
            yield location, f"there is no table {key.parent}. {suggestion(key.parent, settings.tables)}"
            continue
        yield from ((location, problem) for problem in _target(table, key, parent))
        if reference.replaced_with_parent and (problem := _against_replacing(table, key, parent, circle)):
            yield (*location, "replaced_with_parent"), problem
        if key.parent in circle and parent.only_changes:
            yield location, f"{key.parent} drops rows by only_changes, so no circle of references can lead to it"
        if key.parent in circle and bool(parent.model) != bool(table.model):
            yield location, f"{' and '.join(circle)} refer to each other, so they must all be models, or none"


def _against_replacing(table: Table, key: ForeignKey, parent: Table, circle: list[str]) -> str | None:
    if table.model:
        return "a model has the rows that its query gives. To remove the others, use write: mirror"
    if table.source != parent.source:
        return f"the table must have the same source as {key.parent}, or a parent could arrive without its children"
    if table.write == "append":
        return "an append table loses no row"
    if key.parent in circle:
        return "no circle of references can have this"
    if key.parent_columns == (parent.surrogate,):
        return f"this needs the key of {key.parent}, and not its surrogate"
    return "only one parent can replace a table's rows" if key != table.replaced_with else None


def _target(table: Table, key: ForeignKey, parent: Table) -> Iterator[str]:
    if sorted(key.parent_columns) != sorted(parent.key) and key.parent_columns != (parent.surrogate,):
        whole_key = f"{key.parent}, which is [{', '.join(parent.key)}]"
        if len(key.columns) > 1:
            yield f"[{', '.join(key.parent_columns)}] is not the key of {whole_key}"
        elif len(parent.key) > 1:
            advice = "Refer to a key of several columns under the table's own references"
            yield f"{key.parent_columns[0]} is neither the key nor the surrogate of {key.parent}. {advice}"
        else:
            yield f"{key.parent_columns[0]} is neither the key nor the surrogate of {key.parent}"
        return
    for name, held in key.pairs.items():
        column, target = table.columns.get(name), parent.columns.get(held)
        if column and target and target.type != column.type:
            yield f"{name} is {column.type}, but {key.parent}.{held} is {target.type}"
        elif column and target and target.sensitive and column.is_said_safe:
            yield f"{key.parent}.{held} is sensitive, so {name} must be too"
