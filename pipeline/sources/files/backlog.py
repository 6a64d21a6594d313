"""The files that a run is to load: those that earlier runs read and did not publish, and those that have arrived.

Each is saved before it is read, and waits until it is published, rejected, or covered by a later one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from pipeline.definition.schema import Table
from pipeline.sources.files.folder import Listing
from pipeline.sources.files.sequence import Sequencer, name_order
from pipeline.sources.pull import Chunk
from pipeline.store.saved_pulls import File, SavedPulls


class FileBacklog:
    def __init__(self, listing: Listing, saved: SavedPulls | None, tables: Sequence[Table]) -> None:
        self._listing, self._saved = listing, saved
        self._keys = [table.source_key for table in tables if table.write != "mirror"]
        # Oldest first.
        self.files = saved.files() if saved else []

    @property
    def are_snapshots(self) -> bool:
        """Only mirrors read them, so the newest covers all before it."""
        return not self._keys

    def is_there(self, file: File) -> bool:
        return self._listing.has(file)

    def path(self, file: File) -> AbstractContextManager[Path]:
        if self._saved and file.saved and not self.is_there(file):
            return self._saved.copy(file.saved)
        return nullcontext(self._listing.root / file.name)

    def add(self, arrived: Sequence[File], sequencer: Sequencer) -> None:
        waiting, listing = {file.name: file.digest for file in self.files}, self._listing
        # A file that is put back as it was published is news too, to the one that waits under its name.
        names = {file.name for file in arrived} | waiting.keys()
        new = [file for file in listing.files.values() if file.name in names and waiting.get(file.name) != file.digest]
        if self.are_snapshots:
            new.sort(key=lambda file: (file.modified, name_order(file.name)))
        files = sequencer.in_order([*self.files, *new]) or [*self.files, *new]
        # Whatever takes the place of a single snapshot covers it, so that needs no copy.
        needed = files if not self.are_snapshots else files[-1:] if listing.is_folder else []
        unsaved = [file for file in needed if not file.saved]
        saved = self._saved.save_files(unsaved, listing.root, listing.check_unchanged) if self._saved else unsaved
        numbered = dict(zip(unsaved, saved, strict=True))
        self.files = [numbered.get(file, file) for file in files]

    def drop_covered(self, read: Callable[[File], Iterator[Chunk]]) -> None:
        for file in [file for file in self.files if not self.is_there(file)]:
            later = self.files[self.files.index(file) + 1 :]
            if self._saved and later and (self.are_snapshots or self._covers(later, file, read)):
                self._saved.reject(file.saved, file.saved)
                self.files.remove(file)

    def _covers(self, later: list[File], file: File, read: Callable[[File], Iterator[Chunk]]) -> bool:
        from pipeline.sources.files.coverage import has_all_keys, is_continued_by, is_corrected_by

        def is_followed(resembles: Callable[[Path, Path], bool]) -> bool:
            for namesake in [other for other in later if other.name == file.name][-1:]:
                with self.path(file) as earlier, self.path(namesake) as path:
                    return resembles(earlier, path)
            return False

        if any(other.digest == file.digest for other in later) or is_followed(is_continued_by):
            return True
        verdict = has_all_keys(partial(read, file), [partial(read, other) for other in later], self._keys)
        return is_followed(is_corrected_by) if verdict is None else verdict
