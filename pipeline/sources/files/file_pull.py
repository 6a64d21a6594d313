"""A pull of files: those that are waiting, and those that are new, in order."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace

from pipeline.errors import Advice, Failure
from pipeline.sources.files import FileSource
from pipeline.sources.files.arrivals import Arrivals
from pipeline.sources.files.backlog import FileBacklog, last_delivery
from pipeline.sources.files.folder import Listing, is_as_found
from pipeline.sources.files.sequence import Sequencer
from pipeline.sources.files.storage import open_storage
from pipeline.sources.paths import is_url
from pipeline.sources.pull import Batch, Chunk, Pull, Request, Stream
from pipeline.store.saved_pulls import File
from pipeline.wording import count


@contextmanager
def open_files(settings: FileSource, request: Request) -> Iterator[Pull]:
    with ExitStack() as resources:
        yield FilePull(settings, request, Listing(open_storage(settings, request, resources)))


def require_whole(file: File, label: str) -> None:
    if file.fault:
        raise Failure(f"{label} cannot be read: {file.fault}.", Advice.retrying("Correct the file, or pack it again."))


class FilePull(Pull):
    def __init__(self, settings: FileSource, request: Request, listing: Listing) -> None:
        super().__init__()
        self._settings, self._request, self._listing = settings, request, listing
        self._backlog = backlog = FileBacklog(listing, request, self._read)
        self._arrivals = Arrivals(listing, request.loaded or [])
        if request.full and request.saved:
            request.saved.forget_rejected_files()
        if request.validator is None:
            backlog.try_unreadable()
        self._sequencer = Sequencer([*backlog.files, *self._arrivals.new], request.loaded or [], settings.day_first)
        # The ledger says what a folder has brought. These two are only there to come back as None, when the next run
        # wants everything again or the definition has changed.
        self.cursor = True
        self.validator = True if listing.is_folder else next(iter(listing.files.values())).digest
        is_unchanged = not listing.is_folder and self.validator == request.validator
        backlog.add([] if is_unchanged else self._arrivals.new, self._sequencer)
        backlog.drop_covered()
        self._line_up()

    def _line_up(self) -> None:
        backlog = self._backlog
        self.saved, self.faulty = sorted(file.saved for file in backlog.files if file.saved), set()
        self.warnings = [
            f"{file.name} was read but not published, and has since been replaced or removed. Its saved copy is"
            " loaded, until it is published or rejected."
            for file in backlog.files
            if not backlog.is_there(file)
        ]
        self.warnings += [f"{name} could not be read, and a new file has taken its place." for name in backlog.replaced]
        self.warnings += [
            f"{fault} It waits until it is replaced or rejected, and other files load."
            for fault in backlog.unreadable.values()
        ]
        if not self._listing.files and not self._request.loaded and is_url(self._listing.name):
            self.warnings.append(f"No file matches {self._listing.name} yet.")
        self._batches = {file: Batch(self._label(file), file.saved) for file in backlog.files}
        if self._listing.is_folder or self._request.loaded is not None:
            self._place_in_ledger()

    def _place_in_ledger(self) -> None:
        arrivals, new = self._arrivals, self._batches
        again = arrivals.known if self._request.cursor is None else {}
        self._batches = {file: Batch(self._label(file), load=load) for file, load in again.items()}
        # Only without a key would a file that has grown under another name double its rows.
        needs_bytes = any(table.is_keyless and table.write != "mirror" for table in self._request.read_by)
        for file, batch in new.items():
            with self._backlog.path(file) if needs_bytes else nullcontext() as path:
                self._batches[file] = arrivals.take(file, batch, path)
        self.loads = [*arrivals.news, *(batch.load for file in new if (batch := self._batches[file]).load)]

    def set_aside_unreadable(self) -> bool:
        request, backlog = self._request, self._backlog
        if not self.faulty or not self._listing.is_folder or request.keeps_order or backlog.are_snapshots:
            return False
        has_mirror = any(table.write == "mirror" for table in request.read_by)
        needed = last_delivery(backlog.files) if has_mirror else ()
        if not backlog.set_aside(needed, self._sequencer, has_company=len(self._batches) > len(backlog.files)):
            return False
        self._arrivals = Arrivals(self._listing, request.loaded or [])
        self._line_up()
        return True

    def read(self, stream: str) -> Stream:
        if not (files := list(self._batches)):
            return Stream("skipped")
        is_whole = not self._listing.is_folder and files == last_delivery(files)
        return self._stream(files, is_whole=is_whole, is_snapshot=False)

    def read_newest(self, stream: str) -> Stream:
        files = list(self._batches)
        if not files and self._request.validator is None and (last := self._arrivals.last_loaded()):
            files = last_delivery([*(file for file in self._arrivals.known if file not in last), *last])
        newest = last_delivery(files)
        accounted = {*self._arrivals.known, *newest}
        if passed_over := [file.name for file in files if file not in accounted]:
            self.warnings.append(
                f"{files[-1].name} is the newest snapshot, so a mirror passes over {count(len(passed_over), 'file')}"
                f" before it, such as {passed_over[-1]}."
            )
        return self._stream(newest, is_whole=True, is_snapshot=True) if newest else Stream("skipped")

    def _stream(self, files: list[File], *, is_whole: bool, is_snapshot: bool) -> Stream:
        batches = []
        for file in files:
            behind = None
            if not is_snapshot or file == files[-1]:  # A snapshot of several files is as old as its last.
                behind = self._arrivals.newer_than(file, self._sequencer, is_snapshot=is_snapshot)
            batches.append(replace(self._batches.get(file) or Batch(self._label(file)), behind=behind))
        chunks = (chunk for batch, file in enumerate(files) for chunk in self._read_for_loading(file, batch))
        return Stream("complete" if is_whole else "partial", chunks, batches=batches)

    def _label(self, file: File) -> str:
        name = self._listing.label(file.name)
        return name if self._listing.has(file) else f"the saved copy of {name}"

    def _read(self, file: File, batch: int = 0, warnings: list[str] | None = None) -> Iterator[Chunk]:
        from pipeline.sources.files.reader import FileReader

        require_whole(file, self._label(file))
        with self._backlog.path(file) as path:
            if file.saved and not self._backlog.is_there(file) and not is_as_found(path, file):
                raise Failure(
                    f"{self._label(file)} is damaged: it is not what was saved.",
                    "Discard it with `lockgate reject`, and supply that file again.",
                )
            reader = FileReader(path, self._label(file), self._settings, self._request)
            yield from reader.chunks(batch)
        if warnings is not None:
            warnings += reader.warnings
        if self._backlog.is_there(file):
            self._listing.check_unchanged(file)

    def _read_for_loading(self, file: File, batch: int) -> Iterator[Chunk]:
        try:
            yield from self._read(file, batch, self.warnings)
        except Failure:
            self.faulty.add(file.saved)
            raise
