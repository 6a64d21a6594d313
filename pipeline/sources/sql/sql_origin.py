"""What `add` learns from a database: its tables, with their types, keys and references."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import filter as filter_names

import pyarrow.compute as pc

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.schema import Column
from pipeline.errors import Failure, Invalid, require_known
from pipeline.sources.origin import Declared, Origin, Part
from pipeline.sources.pull import Chunk, Request
from pipeline.sources.sql import SqlSource
from pipeline.sources.sql.sql_pull import SqlPull, open_sql
from pipeline.store.source.source_databases import Layout, Reference, SourceDatabase
from pipeline.wording import count, listed, suggestion

_USUAL_DAY = r"^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[1-3][0-9])([T ][0-9:.+-]+)?$"


@contextmanager
def explore_database(source: SqlSource, origin: Origin, request: Request) -> Iterator[None]:
    with open_sql(source, request) as pull:
        assert isinstance(pull, SqlPull)
        _find_tables(pull, origin)
        yield


def _find_tables(pull: SqlPull, origin: Origin) -> None:
    origin.is_database = True
    settings, database, layout = origin.settings, pull.database, _picked(pull.database, origin)
    if layout.only and "only" not in settings:
        settings["only"] = layout.only
        pull.settings = pull.settings.model_copy(update={"only": tuple(layout.only)})
        origin.notes.append(
            f"The tables that inherit from {', '.join(layout.only)} differ in their columns, so each is read by itself."
        )
    for name in layout.tables:
        kinds = pull.columns(name)
        # SQLite's types promise nothing, so there the values decide.
        times = [c for c, kind in kinds.items() if kind.family in ("date", "timestamp") and kind.form != "encoded"]

        def read(columns: Mapping[str, Column | None], name: str = name, times: list[str] = times) -> Iterator[Chunk]:
            stream = pull.read(name)
            return (_without_odd_times(chunk, name, times, origin) for chunk in (stream.chunks if stream else ()))

        declared = Declared(
            key=database.primary_key(name),
            not_null=[column for column, kind in kinds.items() if not kind.nullable],
            references=_foreign_keys(database.references(name), layout),
        )
        # So that a column without values gets the right kind of time too.
        types = {column: "local_timestamp" if kind.is_local_time else kind.family for column, kind in kinds.items()}
        origin.parts[name] = Part(read, types, declared)


def _foreign_keys(stated: list[Reference], layout: Layout) -> list[ForeignKey]:
    """A reference to a partitioned table is listed once more for each partition, which is none of the tables."""
    followed = {tuple(key.columns) for key in stated if key.table in layout.tables}
    found = []
    for key in (key for key in stated if key.table in layout.tables or tuple(key.columns) not in followed):
        # SQLite takes a reference to a table that has no such key, or none at all.
        held = key.parent_columns if len(key.parent_columns) == len(key.columns) else [""] * len(key.columns)
        parent_columns, columns = zip(*sorted(zip(held, key.columns, strict=True)), strict=True)
        found.append(ForeignKey(columns, key.table, parent_columns))
    return list(dict.fromkeys(found))


def _picked(database: SourceDatabase, origin: Origin) -> Layout:
    """What the user asked for. The notes say what else there is."""
    pick, others = origin.pick, database.schemas()
    # The default schema may be named too.
    schemas = ["" if name == database.default_schema else name for name in pick.schemas]
    schemas = schemas if schemas or pick.tables else [""]
    for name in filter(None, schemas):
        require_known("schema", name, [*others, database.default_schema])
    named = [name for name in others if name in schemas or any(t.startswith(f"{name}.") for t in pick.tables)]
    layouts = {name: database.layout(name or None) for name in ("", *named)}
    tables = [table for layout in layouts.values() for table in layout.tables]
    views = [view for name in layouts for view in database.views(name or None)]
    taken = [table for name in schemas for table in layouts[name].tables]
    for pattern in pick.tables:
        # A partition is not listed, but can be read.
        found = [pattern] if pattern in (*tables, *views, *database.names) else filter_names([*tables, *views], pattern)
        if not found:
            raise Invalid(f"The database has no table or view {pattern}. {suggestion(pattern, [*tables, *views])}")
        taken += found
    left_out = {
        ("table", "--table"): [table for table in tables if table not in taken],
        ("view", "--table"): [view for view in views if view not in taken],
        ("schema", "--schema"): [name for name in others if name not in named],
    }
    notes = [
        f"Left out {count(len(names), kind)}: {listed(names)}. To take one, add `{option} NAME`."
        for (kind, option), names in left_out.items()
        if names
    ]
    if not taken:
        raise Failure(
            "The database has no tables" + (f" in {', '.join(pick.schemas)}." if pick.schemas else "."), " ".join(notes)
        )
    origin.notes += notes
    only = [table for layout in layouts.values() for table in layout.only if table in taken]
    return Layout(list(dict.fromkeys(taken)), only)


def _without_odd_times(chunk: Chunk, table: str, columns: list[str], origin: Origin) -> Chunk:
    """One infinity must not turn a column of times into text."""
    records = chunk.records
    for column in columns:
        usual = pc.match_substring_regex(records[column], _USUAL_DAY)
        if not pc.all(usual, min_count=0).as_py():
            kept = pc.if_else(usual, records[column], None)
            records = records.set_column(records.column_names.index(column), column, kept)
            note = (
                f"{table}.{column} has values such as infinity, whose rows will be set aside."
                " To publish them without a value there, list these under the column's null_markers."
            )
            origin.notes += [note] if note not in origin.notes else []
    return replace(chunk, records=records)
