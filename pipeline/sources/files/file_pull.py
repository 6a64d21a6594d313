"""A pull of files: those that are waiting, and those that are new, in order."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from pipeline.errors import Failure
from pipeline.sources.files import FileSource
from pipeline.sources.files.arrivals import Arrivals
from pipeline.sources.files.backlog import FileBacklog
from pipeline.sources.files.folder import Listing
from pipeline.sources.files.sequence import Sequencer
from pipeline.sources.pull import Batch, Chunk, Pull, Request, Stream
from pipeline.store.saved_pulls import File
from pipeline.wording import count


class FilePull(Pull):
    def __init__(self, settings: FileSource, request: Request) -> None:
        super().__init__()
        self._settings, self._request = settings, request
        path = str(Path(request.workspace.expand(settings.path)).expanduser())
        self._listing = listing = Listing(request.workspace.root, path, request.saved)
        self._backlog = backlog = FileBacklog(listing, request.saved, request.read_by)
        self._arrivals = Arrivals(listing, request.loaded or [])
        self._sequencer = Sequencer([*backlog.files, *self._arrivals.new], request.loaded or [], settings.day_first)
        # The ledger says what a folder has brought. These only tell whether the engine has asked for more than that.
        self.cursor, self.validator = True, listing.is_folder or listing.files[path].digest
        is_unchanged = not listing.is_folder and self.validator == request.validator
        backlog.add([] if is_unchanged else self._arrivals.new, self._sequencer)
        backlog.drop_covered(self._read)
        self.saved = sorted(file.saved for file in backlog.files if file.saved)
        self.warnings = [
            f"{file.name} was read but not published, and has since been replaced or removed. Its saved copy is"
            " loaded, until it is published or rejected."
            for file in backlog.files
            if not backlog.is_there(file)
        ]
        self._batches = {file: Batch(self._label(file), file.saved) for file in backlog.files}
        if listing.is_folder or request.loaded is not None:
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

    def read(self, stream: str) -> Stream:
        if not self._batches:
            return Stream("skipped")
        is_whole = not self._listing.is_folder and len(self._batches) == 1
        return self._stream(list(self._batches), is_whole=is_whole, is_snapshot=False)

    def read_newest(self, stream: str) -> Stream:
        files = list(self._batches)
        if not files and self._request.validator is None:
            files = self._arrivals.last_loaded()
        if passed_over := [file.name for file in files[:-1] if file not in self._arrivals.known]:
            self.warnings.append(
                f"{files[-1].name} is the newest snapshot, so a mirror passes over {count(len(passed_over), 'file')}"
                f" before it, such as {passed_over[-1]}."
            )
        return self._stream(files[-1:], is_whole=True, is_snapshot=True) if files else Stream("skipped")

    def _stream(self, files: list[File], *, is_whole: bool, is_snapshot: bool) -> Stream:
        batches = [
            replace(
                self._batches.get(file) or Batch(self._label(file)),
                behind=self._arrivals.newer_than(file, self._sequencer, is_snapshot=is_snapshot),
            )
            for file in files
        ]
        chunks = (chunk for batch, file in enumerate(files) for chunk in self._read_for_loading(file, batch))
        return Stream("complete" if is_whole else "partial", chunks, batches=batches)

    def _label(self, file: File) -> str:
        name = file.name if self._listing.is_folder else Path(file.name).name
        return name if self._backlog.is_there(file) else f"the saved copy of {name}"

    def _read(self, file: File, batch: int = 0, warnings: list[str] | None = None) -> Iterator[Chunk]:
        from pipeline.sources.files.reader import FileReader

        with self._backlog.path(file) as path:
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
