"""The files that a run is to load: those that earlier runs read and did not publish, and those that have arrived.

Each is saved before it is read, and waits until it is published, rejected, or covered by a later one.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from pipeline.errors import Failure, Invalid
from pipeline.sources.files.folder import Listing
from pipeline.sources.files.sequence import Sequencer, name_order
from pipeline.sources.pull import Chunk, Request
from pipeline.store.saved_pulls import File

Read = Callable[[File], Iterator[Chunk]]


def last_delivery(files: Sequence[File]) -> list[File]:
    """The last file, with any that must be loaded together with it."""
    return [file for file in files if file == files[-1] or (file.archive and file.archive == files[-1].archive)]


def _has_name_of(later: str, earlier: str) -> bool:
    """Also as a member of an archive of that name."""
    return f"{later}/".startswith(f"{earlier}/")


class FileBacklog:
    def __init__(self, listing: Listing, request: Request, read: Read) -> None:
        self._listing, self._saved, self._request, self._read = listing, request.saved, request, read
        self._keys = [table.source_key for table in request.read_by if table.write != "mirror"]
        # Those that wait out of turn, each with the reason. The others are oldest first.
        self.unreadable = request.saved.unreadable_files() if request.saved else {}
        self.files = request.saved.files() if request.saved else []
        self._saved_earlier = {*self.unreadable, *self.files}
        # The names of unreadable files that others have just taken the place of.
        self.replaced: list[str] = []

    @property
    def are_snapshots(self) -> bool:
        """Only mirrors read them, so the newest covers all before it."""
        return not self._keys

    def is_there(self, file: File) -> bool:
        return self._listing.has(file)

    def path(self, file: File) -> AbstractContextManager[Path]:
        is_far = not self.is_there(file) or (file in self._saved_earlier and self._listing.needs_download(file.name))
        if self._saved and file.saved and is_far:
            return self._saved.copy(file.saved)
        return nullcontext(self._listing.path(file.name))

    def add(self, arrived: Sequence[File], sequencer: Sequencer) -> None:
        waiting, listing = {file.name: file.digest for file in self.files}, self._listing
        # A file that is put back as it was published is news too, to the one that waits under its name.
        names = {file.name for file in arrived} | waiting.keys()
        new = [file for file in listing.files.values() if file.name in names and waiting.get(file.name) != file.digest]
        if new and self._saved and listing.is_folder:
            left_out = self._saved.rejected_files() | {(file.name, file.digest) for file in self.unreadable}
            new = [self._backdated(file) for file in new if (file.name, file.digest) not in left_out]
        if self.are_snapshots:
            new.sort(key=lambda file: (file.modified, name_order(file.name)))
        files = sequencer.in_order([*self.files, *new]) or [*self.files, *new]
        # Whatever takes the place of a single snapshot covers it, so that needs no copy.
        needed = files
        if self.are_snapshots:
            needed = last_delivery(files) if listing.is_folder else []
        unsaved = {file: listing.path(file.name) for file in needed if not file.saved}
        saved = self._saved.save_files(unsaved, listing.check_unchanged) if self._saved else list(unsaved)
        numbered = dict(zip(unsaved, saved, strict=True))
        self.files = [numbered.get(file, file) for file in files]

    def _backdated(self, file: File) -> File:
        """One that replaces an unreadable file is as late as that is."""
        times = (earlier.modified for earlier in self.unreadable if _has_name_of(file.name, earlier.name))
        return file._replace(modified=min([file.modified, *times]))

    # Unreadable files

    def _fault(self, file: File) -> str | None:
        try:
            deque(self._read(file), 0)
        except Invalid:
            raise
        except Failure as failure:
            if self.is_there(file):
                self._listing.check_unchanged(file)  # It may be half written, and the next run will see.
            return f"{failure.message} {getattr(failure.advice, 'in_doctor', failure.advice)}".strip()
        return None

    def set_aside(self, needed: Collection[File], sequencer: Sequencer, *, has_company: bool) -> bool:
        """Lets the unreadable files wait out of turn, if that lets others load. False if the run must stop.

        With `has_company`, the run also reads files again that are already loaded.
        """
        if not self._saved or len(self.files) + has_company < 2:
            return False
        # All are tried now, or each would make the run start again.
        faults = {file: fault for file in self.files if (fault := self._fault(file))}
        others = [file for file in self.files if file not in faults]
        if not faults or not (others or has_company) or not faults.keys().isdisjoint(needed):
            return False
        for file, fault in faults.items():
            self._saved.set_aside(file, fault)
        self.unreadable |= faults
        self.files = sequencer.in_order(others) or others
        return True

    def try_unreadable(self) -> None:
        """After the definition has changed, since other settings may read them."""
        if not self._saved:
            return
        for file in list(self.unreadable):
            if fault := self._fault(file):
                self._saved.set_aside(file, fault)
                self.unreadable[file] = fault
            else:
                del self.unreadable[file]
                self.files.append(self._saved.take_up(file))

    # Covered files

    def drop_covered(self) -> None:
        for file in [file for file in (*self.unreadable, *self.files) if not self.is_there(file)]:
            after = self.files if file in self.unreadable else self.files[self.files.index(file) + 1 :]
            later = [other for other in after if not file.archive or other.archive != file.archive]
            if self._saved and later and (self.are_snapshots or self._covers(later, file)):
                self._saved.drop(file)
                if not self.unreadable.pop(file, None):
                    self.files.remove(file)

    def _covers(self, later: list[File], file: File) -> bool:
        from pipeline.sources.files.coverage import has_all_keys, is_continued_by, is_corrected_by

        namesakes = [other for other in later if _has_name_of(other.name, file.name)]

        def is_followed(resembles: Callable[[Path, Path], bool]) -> bool:
            if not namesakes:
                return False
            is_whole_archive = namesakes[-1].name != file.name and self.is_there(namesakes[-1])
            own = nullcontext(self._listing.path(file.name)) if is_whole_archive else self.path(namesakes[-1])
            with self.path(file) as earlier, own as path:
                return resembles(earlier, path)

        if any(other.digest == file.digest for other in later) or is_followed(is_continued_by):
            return True
        readers = [partial(self._read, other) for other in later]
        if (verdict := has_all_keys(partial(self._read, file), readers, self._keys)) is not None:
            return verdict
        return is_followed(is_corrected_by) or (bool(namesakes) and self._is_replaced(file))

    def _is_replaced(self, file: File) -> bool:
        """Whether a later file of its name stands for it because it is unreadable.

        A name that a folder has had before may bring another day's rows each time, so that proves nothing.
        """
        is_reused = any(_has_name_of(load.name, file.name) for load in self._request.loaded or ())
        if not self._listing.is_folder or is_reused or not (file in self.unreadable or self._fault(file)):
            return False
        self.replaced.append(file.name)
        return True
