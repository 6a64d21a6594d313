"""What `add` learns from files: their records, and the guesses that are worth writing down."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.definition.schema import Column
from pipeline.errors import Invalid
from pipeline.sources.files import FileSource
from pipeline.sources.files.documents import lists_of_records
from pipeline.sources.files.folder import matching_files
from pipeline.sources.files.reader import FileReader
from pipeline.sources.origin import Origin, Part
from pipeline.sources.paths import is_pattern
from pipeline.sources.pull import Chunk, Request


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
