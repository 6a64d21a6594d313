"""Which of a drop folder's files are new, and how each stands to those that were loaded."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePath

from pipeline.sources.files.folder import Listing, digests_of_beginnings
from pipeline.sources.files.sequence import Sequencer, place_in_series
from pipeline.sources.pull import Batch, Fate, Namesake
from pipeline.store.file_ledger import MARK_LENGTH, LoadedFile
from pipeline.store.saved_pulls import File
from pipeline.values import digest


def _traits_of_load(load: LoadedFile) -> list[object]:
    """What shows that the same bytes under a new name are the same file. Only an inode shows it after an absence."""
    by_name = [] if load.gone else [PurePath(load.name).name, place_in_series(load.name)]
    return [(load.inode, load.modified), *by_name]


def _traits_of_file(file: File) -> list[object]:
    """On a disk that is the inode, or else that only the folder has changed.

    An object has no inode, and a move copies it. So its name must not claim another place in a series, as that of a
    later day with the same rows does.
    """
    name = PurePath(file.name).name
    return [(file.inode, file.modified), name] if file.inode else [place_in_series(file.name) or name]


class Arrivals:
    def __init__(self, listing: Listing, loaded: Sequence[LoadedFile]) -> None:
        self._loaded, self._loads = loaded, len(loaded)
        self._by_name = {load.name: load for load in loaded}
        # A corrected file takes over the mark, so only the last load with a mark still has rows under it.
        self._by_content = {load.digest: load for load in {load.mark: load for load in loaded}.values()}
        self._marks = {load.mark for load in loaded}
        absent = [load for load in self._by_name.values() if load.name not in listing.files]
        self._movable = {(load.digest, trait): load for load in absent for trait in _traits_of_load(load)}
        known = {file: load for file in listing.files.values() if (load := self._load_of(file))}
        # The files that were loaded as they are, in the order of their loads.
        self.known = dict(sorted(known.items(), key=lambda item: item[1].load))
        self.new = [file for file in listing.files.values() if file not in known]
        self._there = {load.load for load in known.values()}
        self._last_lost = max((load.load for load in loaded if load.load not in self._there), default=-1)
        moved = [
            load._replace(name=file.name, gone=False)
            for file, load in known.items()
            if load.gone or load.name != file.name
        ]
        gone = [load._replace(gone=True) for load in absent if not load.gone and load.load not in self._there]
        # What the ledger has yet to learn of its files.
        self.news = [*moved, *gone] if listing.is_folder else []

    def _load_of(self, file: File) -> LoadedFile | None:
        if (load := self._by_name.get(file.name)) and load.digest == file.digest:
            return load
        found = (self._movable.get((file.digest, trait)) for trait in _traits_of_file(file))
        return next(filter(None, found), None)

    def last_loaded(self) -> list[File]:
        """The file that was loaded last, or nothing if it has left the folder."""
        return [file for file, load in self.known.items() if load is self._loaded[-1]]

    def newer_than(self, file: File, sequencer: Sequencer, *, is_snapshot: bool) -> str | None:
        """The name of a loaded file whose values this one must not replace unasked."""
        if not self._loaded:
            return None
        if load := self.known.get(file):
            # It is read again, and a file that was loaded after it cannot be.
            return self._loaded[self._last_lost].name if load.load < self._last_lost else None
        if newer := sequencer.newer_than(file, is_snapshot=is_snapshot):
            return newer.name
        last = self._loaded[-1]
        twin = next((load for load in reversed(self._loaded) if load.digest == file.digest), last)
        is_sent_again = twin is not last and twin.name != file.name and not sequencer.is_named_after(file, last)
        return last.name if is_sent_again else None

    def _beginning_of(self, file: File, path: Path) -> LoadedFile | None:
        """The longest loaded file with whose bytes this one begins."""
        sizes = sorted({load.size for load in self._by_content.values() if 0 < load.size < file.size})
        loaded = [start for start in digests_of_beginnings(path, sizes) if start in self._by_content]
        return self._by_content[loaded[-1]] if loaded else None

    def take(self, file: File, batch: Batch, path: Path | None) -> Batch:
        """Gives a new file its place in the ledger. Call it for each in turn. `path` shows if it has grown."""
        copied, earlier = self._by_content.get(file.digest), self._by_name.get(file.name)
        begun = self._beginning_of(file, path) if path else None
        unused = (mark for n in count() if (mark := digest(file.digest, n)[:MARK_LENGTH]) not in self._marks)
        mark = copied.mark if copied else next(unused)
        load = LoadedFile(self._loads, file.name, file.digest, mark, file.inode, file.modified, file.size)
        self._by_name[file.name] = self._by_content[file.digest] = load
        self._marks.add(mark)
        self._loads += 1
        if copied:
            return replace(batch, load=load, copy_of=copied.name)
        if begun and not (earlier and earlier.digest == begun.digest and not earlier.gone):
            return replace(batch, load=load, namesake=Namesake(begun.mark, "continued"))
        if earlier:
            is_same = earlier.inode == file.inode != 0
            fate: Fate = "moved away" if earlier.gone else "rewritten" if is_same else "replaced"
            return replace(batch, load=load, namesake=Namesake(earlier.mark, fate))
        return replace(batch, load=load)
