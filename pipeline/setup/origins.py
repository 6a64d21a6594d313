"""What `add` was pointed at: a file, a database or a URL, as a source's settings and a way to read it."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from pipeline import secrets
from pipeline.definition.code import Code
from pipeline.definition.schema import Column
from pipeline.definition.source_settings import FileSource, HttpSource, Source, SqlSource
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.setup.profile import Reader
from pipeline.setup.proposal import Declared
from pipeline.sources.files import is_pattern, matching_files
from pipeline.sources.files.reader import FileReader
from pipeline.sources.nested import Flattener
from pipeline.sources.pull import Chunk, Pull, Request
from pipeline.store.source_files import engine_of
from pipeline.values import utc_now

_USUAL_NEXT_LINKS = (
    "next",
    "links.next",
    "next_page",
    "next_url",
    "paging.next",
    "meta.next",
    "info.next",
    "@odata.nextLink",
)
_USUAL_DAY = r"^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[1-3][0-9])([T ][0-9:.+-]+)?$"
_USUAL_LISTS = ("data", "results", "items", "records", "rows", "value", "features")


@dataclass
class Part:
    """One table of the origin."""

    read: Reader
    types: dict[str, str] = field(default_factory=dict)
    declared: Declared = field(default_factory=Declared)


@dataclass
class Origin:
    # As they will stand in dataset.yml. Reading may add what it has found out.
    settings: dict[str, Any]
    parts: dict[str, Part] = field(default_factory=dict)
    is_tabular: bool = False
    notes: list[str] = field(default_factory=list)


def _validated(settings: dict[str, Any]) -> Any:
    try:
        return TypeAdapter(Source).validate_python(settings)
    except ValidationError as error:
        first = error.errors()[0]
        name = first.get("ctx", {}).get("name") or first["loc"][-1]
        raise Invalid(f"--set {name}: {first['msg'].removeprefix('Value error, ')}") from None


@contextmanager
def open_origin(workspace: Workspace, name: str, location: str, given: dict[str, Any]) -> Iterator[Origin]:
    request = Request(workspace, name, utc_now(), None, None, {}, Code("", {}), {})
    if re.match("https?://", location):
        yield _web(request, {"type": "http", "url": location} | given)
        return
    engine, _, typed = location.partition(":///") if re.match("(sqlite|duckdb):///", location) else ("", "", location)
    if "://" not in typed:
        path = _from_workspace(workspace.root, typed)
        if not (found := engine or engine_of(workspace.root / path)):
            yield _files(request, {"type": "file", "path": path} | given)
            return
        location = f"{found}:///{path}"
    from pipeline.sources.sql import open_sql

    settings = {"type": "sql", "url": location} | given
    source: SqlSource = _validated(settings)
    with open_sql(source.model_copy(update={"cursor": None}), request) as pull:
        yield _database(pull, settings)


def _from_workspace(root: Path, location: str) -> str:
    """As typed, a path starts at the current folder. In a definition it starts at the workspace."""
    for start in (Path.cwd(), root):
        path = start / Path(location).expanduser()
        if path.is_dir():
            raise Invalid(f"{location} is a folder.", f"Name its files, in quotes: '{Path(location) / '*.csv'}'.")
        if path.is_file() or (is_pattern(start, location) and any(glob.iglob(str(path), recursive=True))):  # noqa: PTH207
            relative = os.path.relpath(path.parent.resolve() / path.name, root)
            return str(path.parent.resolve() / path.name) if relative.startswith("../..") else relative
    raise Invalid(f"There is no file {location}.")


def _database(pull: Pull, settings: dict[str, Any]) -> Origin:
    from pipeline.sources.sql import SqlPull

    assert isinstance(pull, SqlPull)
    origin, database, layout = Origin(settings), pull.database, pull.database.layout()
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
    return origin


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


def _choose_records(origin: Origin, paths: list[str]) -> None:
    usual = [path for path in paths if path.rpartition(".")[2] in _USUAL_LISTS]
    if len(paths) > 1 and len(usual) != 1:
        raise Failure(
            f"The records could be at {' or '.join(paths[:10])}.", "Set records for the source to one of them."
        )
    origin.settings["records"] = path = (usual or paths)[0]
    origin.notes.append(f"The records are the list at {path}, and what stands beside it is left out.")


def _files(request: Request, settings: dict[str, Any]) -> Origin:
    root, path, origin = request.workspace.root, settings["path"], Origin(settings)
    names = matching_files(root, path) if is_pattern(root, path) else [path]
    if not names:
        raise Invalid(f"There is no file {path}.")

    def reader(name: str, columns: Mapping[str, Column | None]) -> FileReader:
        source: FileSource = _validated(settings)
        return FileReader(root / name, Path(name).name, source, replace(request, expected=columns))

    first = reader(names[0], {})
    origin.is_tabular = first.format in ("csv", "xlsx")
    if first.format == "json" and "records" not in settings:
        from pipeline.sources.files.documents import lists_of_records

        with first.explaining():
            paths = lists_of_records(first.open_text)
        if paths:
            _choose_records(origin, paths)

    def read(columns: Mapping[str, Column | None]) -> Iterator[Chunk]:
        known, guesses = dict(columns), []
        for batch, name in enumerate(names):
            file = reader(name, known)
            with file.explaining() if not columns else nullcontext():
                for chunk in file.chunks(batch) if columns else file.raw_chunks():
                    # Later files may spell the header differently.
                    known = dict.fromkeys(chunk.records.column_names) | known
                    origin.parts[""].types |= file.declared_types
                    yield chunk
            _note_layout(file, origin)
            guesses.append(file.guesses)
        if not columns:
            _keep_guesses(guesses, origin)

    origin.parts[""] = Part(read)
    return origin


def _keep_guesses(guesses: list[dict[str, Any]], origin: Origin) -> None:
    """Those on which all files agree, since a run would hold each file to them."""
    for setting, value in guesses[0].items():
        if setting not in origin.settings and all(other.get(setting) == value for other in guesses):
            origin.settings[setting] = value
            if setting == "header_line":
                skipped = ", and what stands above it is skipped" if value > 1 else ""
                origin.notes.append(f"The header is on line {value}{skipped}.")


def _note_layout(file: FileReader, origin: Origin) -> None:
    found = [file.sheet and f"The sheet {file.sheet} is read.", *file.warnings]
    origin.notes += [str(note) for note in found if note and note not in origin.notes]


def _web(request: Request, settings: dict[str, Any]) -> Origin:
    from pipeline.sources.envelope import at_path
    from pipeline.sources.feeds import running_feed

    secrets.remember_within(settings["url"])
    source: HttpSource = _validated(settings)
    with running_feed(source, request, Pull()) as (feed, _):
        first = feed.http.get(feed.url, feed.settings)
    origin = Origin(settings)
    if "records" not in settings and (paths := list(_lists_in(first.json))):
        _choose_records(origin, paths)
    links = [path for path in _USUAL_NEXT_LINKS if re.match(r"https?://|[/?]", str(at_path(first.json, path)))]
    if links or first.next_link:
        settings.setdefault("paging", {"next": links[0] if links else "link"})
    elif "paging" not in settings:
        origin.notes.append("The answer names no next page. If the service pages by offset, set paging.")
    with running_feed(_validated(settings), request, Pull()) as (feed, parts):
        records = [record for part in parts for record in part.rows]
    origin.notes += feed.warnings
    size = request.workspace.settings.chunk_rows
    origin.parts[""] = Part(lambda columns: map(Chunk, Flattener(columns).tables(records, size)))
    return origin


def _lists_in(document: Any, path: str = "") -> Iterator[str]:
    for name, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{path}{name}"
        yield from _lists_in(value, f"{path}{name}.")
