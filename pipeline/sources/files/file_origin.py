"""What `add` learns from files: their records, and the guesses that are worth writing down."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from pipeline.definition.schema import Column
from pipeline.errors import Failure, Invalid
from pipeline.sources.files import FileSource
from pipeline.sources.files.documents import lists_of_records
from pipeline.sources.files.folder import matching_files
from pipeline.sources.files.reader import FileReader
from pipeline.sources.origin import Origin, Part
from pipeline.sources.paths import is_pattern
from pipeline.sources.pull import UNREADABLE, Chunk, Request
from pipeline.sources.text import bare
from pipeline.values import NOTES


def divide_files(origin: Origin, request: Request) -> list[Origin]:
    """Files with much the same columns are one table. Otherwise each is its own, or each series such as a_1, a_2."""
    root, path = request.workspace.root, origin.settings["path"]
    if len(names := matching_files(root, path) if is_pattern(root, path) else []) < 2:
        return [origin]
    columns, failures = {}, []
    for name in names:
        try:
            columns[name] = _columns_of(_part_of(origin, name), request)
        except Invalid:
            raise
        except Failure as failure:
            failures.append(failure)
    series = defaultdict(list)
    for name in columns:
        series[re.sub(r"[0-9]+(?:[-_. T][0-9]+)*", "*", name)].append(name)
    if not columns or (not origin.pick.each_file and _are_alike(list(columns.values()))):
        if len(series) > 1:
            origin.notes.append(
                f"The {len(names):,} files have like columns, so they make one table. For a table of each, add"
                " `--each-file`."
            )
        return [origin]
    paths = []
    for pattern, own in series.items():
        is_series = len(own) > 1 and not origin.pick.each_file and _are_alike([columns[name] for name in own])
        paths += [pattern] if is_series and matching_files(root, pattern) == own else own
    parts = [_part_of(origin, path) for path in paths]
    why = "" if origin.pick.each_file else "The files have different columns, so they make several tables. "
    parts[0].notes += [f"{why}Only what is named in dataset.yml is read, and no other file that comes to match {path}."]
    parts[0].notes += [f"Left out: {failure.message}" for failure in failures]
    return parts


def _part_of(origin: Origin, path: str) -> Origin:
    stem = Path(path.removesuffix(".gz")).stem
    return Origin(origin.settings | {"path": path}, label=stem.replace("*", "") or Path(path).parent.name)


def _columns_of(origin: Origin, request: Request) -> set[str]:
    explore_files(origin, request)
    first = next(iter(origin.parts[""].read({})), None)
    return {bare(name) for name in (first.records.column_names if first else ()) if name not in (UNREADABLE, *NOTES)}


def _are_alike(files: list[set[str]]) -> bool:
    """Each shares over half of its columns with the one before, or has only gained or lost some."""
    return all(
        2 * len(one & other) > max(len(one), len(other)) or one <= other or other <= one
        for one, other in pairwise(files)
    )


def explore_files(origin: Origin, request: Request) -> None:
    root, path = request.workspace.root, origin.settings["path"]
    origin.is_drop_folder = is_pattern(root, path)
    names = matching_files(root, path) if origin.is_drop_folder else [path]
    if not names:
        raise Invalid(f"There is no file {path}.")

    def reader(name: str, columns: Mapping[str, Column | None]) -> FileReader:
        return FileReader(root / name, Path(name).name, origin.source(FileSource), replace(request, expected=columns))

    first = reader(names[0], {})
    origin.is_tabular = first.format in ("csv", "xlsx")
    if first.format == "json" and "records" not in origin.settings:
        with first.explaining():
            paths = lists_of_records(first.open_text)
        if paths:
            origin.choose_records(paths)

    def read(columns: Mapping[str, Column | None]) -> Iterator[Chunk]:
        known, guesses = dict(columns), []
        for batch, name in enumerate(names):
            file = reader(name, known)
            for chunk in file.chunks(batch):
                # Later files may spell the header differently.
                known = dict.fromkeys(chunk.records.column_names) | known
                origin.parts[""].types |= file.declared_types
                yield chunk
            _note_layout(file, origin)
            guesses.append(file.guesses)
        if not columns:
            _keep_guesses(guesses, origin)

    origin.parts[""] = Part(read)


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
