"""The files that a path or a pattern names, wherever they lie. An archive stands for the files in it."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from pipeline.errors import Failure
from pipeline.sources.files.storage import Entry, Storage
from pipeline.store.saved_pulls import File
from pipeline.values import digest, file_digest

_BLOCK_BYTES = 1 << 20


def digests_of_beginnings(path: Path, sizes: Iterable[int]) -> Iterator[str]:
    """Of the file's first so many bytes, for each of these rising sizes."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for size in sizes:
            while block := file.read(min(size - file.tell(), _BLOCK_BYTES)):
                digest.update(block)
            yield digest.hexdigest()


def _is_archive(name: str, path: Path) -> bool:
    """By its name, since a damaged one shows nothing else, or by its content, since a download may have any name."""
    if (suffix := PurePath(name).suffix.lower()) in (".zip", ".xlsx", ".xlsm"):
        return suffix == ".zip"
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            return False
    from pipeline.sources.files.archives import is_archive

    return is_archive(path)


def is_as_found(copy: Path, file: File) -> bool:
    return file.digest.startswith(file_digest(copy))  # That of an archive may follow.


class Listing:
    """The files that are there now, by name. A member of an archive has a name such as inbox/may.zip/orders.csv."""

    def __init__(self, storage: Storage, *, with_digests: bool = True) -> None:
        self._storage, self.is_folder, self.name = storage, storage.is_folder, storage.name
        self._digest = file_digest if with_digests else lambda path: ""
        self.files: dict[str, File] = {}
        # By the name of a file or of its archive: what the storage has listed, and the bytes that are at hand.
        self._entries: dict[str, Entry] = {}
        self._paths: dict[str, Path] = {}
        request = storage.request
        # A folder's ledger lets an archive's members load one by one. A mirror needs them all, as one snapshot.
        self._keeps_together = request.loaded is None or any(table.write == "mirror" for table in request.read_by)
        # What is unchanged is not downloaded, unpacked or hashed again.
        is_costly = self.is_folder or storage.is_remote or self.name.lower().endswith(".zip")
        journal = request.saved.journal if request.saved and is_costly else None
        note = f"digests {request.source}"
        cached = json.loads((journal and journal.note(note)) or "{}")
        contents = {}
        try:
            for entry in storage.entries():
                self._entries[entry.name] = entry
                stamp = f"{entry.name} {entry.stamp} {storage.settings.members or '*'}"
                contents[stamp] = (entry.stamp and cached.get(stamp)) or self._content(entry)
                self._take(entry, contents[stamp])
        except OSError as error:
            if not error.filename:
                raise  # The fault of Lockgate's own disk.
            raise Failure(f"{error.filename} cannot be read: {error.strerror}.") from error
        if journal and contents != cached:
            journal.set_note(note, json.dumps(contents))

    def _content(self, entry: Entry) -> Any:
        """Its digest. For an archive, each member's name, digest and size, or else its digest and its fault."""
        if not _is_archive(entry.name, path := self.path(entry.name)):
            return self._digest(path)
        try:
            members = self._unpack(entry)
        except Failure as failure:
            return {"digest": self._digest(path), "fault": failure.message}
        return [[name, self._digest(own), own.stat().st_size] for name, own in members.items()]

    def _unpack(self, entry: Entry) -> dict[str, Path]:
        from pipeline.sources.files.archives import unpack

        members = unpack(self.path(entry.name), self._storage.settings.members, self._storage.new_path)
        self._paths |= {f"{entry.name}/{name}": path for name, path in members.items()}
        return members

    def _take(self, entry: Entry, content: Any) -> None:
        if not isinstance(content, list):
            found = content if isinstance(content, dict) else {"digest": content, "fault": ""}
            self.files[entry.name] = File(
                entry.name, found["digest"], entry.inode, entry.modified, entry.size, fault=found["fault"]
            )
            return
        # With this in their digests, all members are new whenever one changes, comes or goes.
        whole = digest(content) if self._keeps_together else ""
        for member, own, size in content:
            self._entries[name := f"{entry.name}/{member}"] = entry
            self.files[name] = File(
                name, own + whole, 0, entry.modified, size, archive=whole and f"{entry.name} {whole}"
            )

    def has(self, file: File) -> bool:
        return file.name in self.files and self.files[file.name].digest == file.digest

    def lies_in(self, name: str) -> str:
        """The name of a listed file's archive, or else its own."""
        return self._entries[name].name

    def label(self, name: str) -> str:
        """What messages call it. Only a folder's files need their path."""
        if self.is_folder:
            return name
        is_member = name.startswith(f"{self.name}/")
        return PurePath(self.name).name + name.removeprefix(self.name) if is_member else PurePath(name).name

    def needs_download(self, name: str) -> bool:
        return self._storage.is_remote and self._entries[name].name not in self._paths

    def path(self, name: str) -> Path:
        if name not in self._paths:
            if (entry := self._entries[name]).name == name:
                self._paths[name] = self._storage.fetch(entry)
            else:
                self._storage.check_unchanged(entry)
                self._unpack(entry)
        return self._paths[name]

    def check_unchanged(self, file: File) -> None:
        self._storage.check_unchanged(self._entries[file.name])
