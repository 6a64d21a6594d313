"""What `add` learns from files: their records, and the guesses that are worth writing down."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from pipeline.definition.schema import Column
from pipeline.errors import Failure, Invalid
from pipeline.sources.files import FileSource
from pipeline.sources.files.archives import is_chosen
from pipeline.sources.files.documents import lists_of_records
from pipeline.sources.files.file_pull import require_whole
from pipeline.sources.files.folder import Listing
from pipeline.sources.files.reader import FileReader
from pipeline.sources.files.storage import open_storage
from pipeline.sources.origin import Origin, Part
from pipeline.sources.paths import is_url, public
from pipeline.sources.pull import UNREADABLE, Chunk, Request
from pipeline.sources.text import bare
from pipeline.store.saved_pulls import File
from pipeline.values import NOTES


def divide_files(origin: Origin, request: Request) -> list[Origin]:
    """Files with much the same columns are one table. Otherwise each is its own, or each series such as a_1, a_2."""
    with ExitStack() as resources:
        if open_storage(origin.source(FileSource), request, resources).lacks_slash():
            origin.settings["path"] += "/"
        path = origin.settings["path"]
        listing, columns, failures = _listing(origin, request, resources), {}, []
        # Archives are divided by their members' names, which come again in each.
        is_packed = all(listing.lies_in(name) != name for name in listing.files)
        setting, files = "members" if is_packed else "path", dict[str, File]()
        for file in listing.files.values():
            holder = listing.lies_in(file.name)
            files.setdefault(file.name.removeprefix(f"{holder}/") if is_packed else holder, file)
        has_credentials = public(path) != path
        if len(files) < 2 or (has_credentials and not is_packed):
            return [origin]
        for name, file in files.items():
            try:
                columns[name] = _columns_of(_part_of(origin, setting, name), request, listing, file)
            except Invalid:
                raise
            except Failure as failure:
                failures.append(failure)
    series = defaultdict(list)
    for name in columns:
        start = len(listing.name.split("*")[0].rpartition("/")[0]) if is_url(name) else 0
        series[name[:start] + re.sub(r"[0-9]+(?:[-_. T][0-9]+)*", "*", name[start:])].append(name)
    if not columns or (not origin.pick.each_file and _are_alike(list(columns.values()))):
        if len(series) > 1:
            origin.notes.append(
                f"The {len(files):,} files have like columns, so they make one table. For a table of each, add"
                " `--each-file`."
            )
        return [origin]

    def matching(pattern: str) -> list[str]:
        if is_packed:
            return [name for name in files if is_chosen(name, pattern)]
        with ExitStack() as resources:
            storage = open_storage(_part_of(origin, setting, pattern).source(FileSource), request, resources)
            return [entry.name for entry in storage.entries()]

    chosen = []
    for pattern, own in series.items():
        is_series = len(own) > 1 and not origin.pick.each_file and _are_alike([columns[name] for name in own])
        chosen += [pattern] if is_series and matching(pattern) == own else own
    parts = [_part_of(origin, setting, name) for name in chosen]
    why = "" if origin.pick.each_file else "The files have different columns, so they make several tables. "
    others = f"of {public(path)}" if is_packed else f"that comes to match {path}"
    parts[0].notes += [f"{why}Only what is named in dataset.yml is read, and no other file {others}."]
    parts[0].notes += [f"Left out: {failure.message}" for failure in failures]
    return parts


def _listing(origin: Origin, request: Request, resources: ExitStack) -> Listing:
    listing = Listing(open_storage(origin.source(FileSource), request, resources), with_digests=False)
    if not listing.files:
        raise Invalid(f"There is no file {listing.name}.", "To look in the folders below it too, write **/*.")
    return listing


def _part_of(origin: Origin, setting: str, name: str) -> Origin:
    stem = Path(name.removesuffix(".gz")).stem
    return Origin(origin.settings | {setting: name}, label=stem.replace("*", "") or Path(name).parent.name or "data")


def _columns_of(origin: Origin, request: Request, listing: Listing, file: File) -> set[str]:
    _explore(origin, request, listing, [file])
    first = next(iter(origin.parts[""].read({})), None)
    return {bare(name) for name in (first.records.column_names if first else ()) if name not in (UNREADABLE, *NOTES)}


def _are_alike(files: list[set[str]]) -> bool:
    """Each shares over half of its columns with the one before, or has only gained or lost some."""
    return all(
        2 * len(one & other) > max(len(one), len(other)) or one <= other or other <= one
        for one, other in pairwise(files)
    )


@contextmanager
def explore_files(origin: Origin, request: Request) -> Iterator[None]:
    with ExitStack() as resources:
        listing = _listing(origin, request, resources)
        origin.is_drop_folder = listing.is_folder
        _explore(origin, request, listing, list(listing.files.values()))
        yield


def _explore(origin: Origin, request: Request, listing: Listing, files: list[File]) -> None:
    def reader(file: File, columns: Mapping[str, Column | None]) -> FileReader:
        require_whole(file, label := Path(file.name).name)
        return FileReader(listing.path(file.name), label, origin.source(FileSource), replace(request, expected=columns))

    first = reader(files[0], {})
    origin.is_tabular = first.format in ("csv", "xlsx")
    if first.format == "json" and "records" not in origin.settings:
        with first.explaining():
            paths = lists_of_records(first.open_text)
        if paths:
            origin.choose_records(paths)

    def read(columns: Mapping[str, Column | None]) -> Iterator[Chunk]:
        known, guesses = dict(columns), []
        for batch, listed in enumerate(files):
            file = reader(listed, known)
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
