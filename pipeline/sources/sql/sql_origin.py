"""What `add` learns from a database: its tables, with their types, keys and references."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import pyarrow.compute as pc

from pipeline.definition.schema import Column
from pipeline.errors import Failure
from pipeline.sources.origin import Declared, Origin, Part
from pipeline.sources.pull import Chunk, Request
from pipeline.sources.sql import SqlSource
from pipeline.sources.sql.sql_pull import SqlPull, open_sql

_USUAL_DAY = r"^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[1-3][0-9])([T ][0-9:.+-]+)?$"


@contextmanager
def explore_database(source: SqlSource, origin: Origin, request: Request) -> Iterator[None]:
    with open_sql(source, request) as pull:
        assert isinstance(pull, SqlPull)
        _find_tables(pull, origin)
        yield


def _find_tables(pull: SqlPull, origin: Origin) -> None:
    origin.is_database = True
    settings, database, layout = origin.settings, pull.database, pull.database.layout()
    if layout.only and "only" not in settings:
        settings["only"] = layout.only
        pull.settings = pull.settings.model_copy(update={"only": tuple(layout.only)})
        origin.notes.append(
            f"The tables that inherit from {', '.join(layout.only)} differ in their columns, so each is read by itself."
        )
    for name in layout.tables:
        kinds, foreign = pull.columns(name), database.references(name)
        # SQLite's types promise nothing, so there the values decide.
        times = [c for c, kind in kinds.items() if kind.family in ("date", "timestamp") and kind.form != "encoded"]

        def read(columns: Mapping[str, Column | None], name: str = name, times: list[str] = times) -> Iterator[Chunk]:
            stream = pull.read(name)
            return (_without_odd_times(chunk, name, times, origin) for chunk in (stream.chunks if stream else ()))

        declared = Declared(
            key=database.primary_key(name),
            not_null=[column for column, kind in kinds.items() if not kind.nullable],
            references={
                key.columns[0]: (key.table, next(iter(key.parent_columns), ""))
                # A reference to a partitioned table is listed once more for each partition. The last one counts.
                for key in sorted(foreign, key=lambda key: key.table in layout.tables)
                if len(key.columns) == 1
            },
        )
        # So that a column without values gets the right kind of time too.
        types = {column: "local_timestamp" if kind.is_local_time else kind.family for column, kind in kinds.items()}
        origin.parts[name] = Part(read, types, declared)
        if any(len(key.columns) > 1 for key in foreign):
            origin.notes.append(f"A reference of {name} has several columns, so it is not checked.")
    if not origin.parts:
        raise Failure("The database has no tables.")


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
