"""The files that a path or a pattern names."""

import glob
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.errors import Advice, Failure
from pipeline.sources.files.sequence import name_order
from pipeline.sources.paths import is_pattern
from pipeline.store.saved_pulls import File, SavedPulls
from pipeline.store.source_files import file_digest

_BLOCK_BYTES = 1 << 20


def matching_files(root: Path, pattern: str) -> list[str]:
    """In the order of their names. Office's lock files are left out."""
    fixed = root / Path(re.split(r"[*?[]", pattern)[0] + "x").parent
    if not fixed.is_dir():
        raise Failure(f"The folder of {pattern} does not exist.", Advice.retrying("Check the path."))
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    files = [name for name in names if (root / name).is_file() and not Path(name).name.startswith("~$")]
    return sorted(files, key=name_order)


def digests_of_beginnings(path: Path, sizes: Iterable[int]) -> Iterator[str]:
    """Of the file's first so many bytes, for each of these rising sizes."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for size in sizes:
            while block := file.read(min(size - file.tell(), _BLOCK_BYTES)):
                digest.update(block)
            yield digest.hexdigest()


class Listing:
    """The files that are there now, by name."""

    def __init__(self, root: Path, path: str, saved: SavedPulls | None) -> None:
        self.root, self.is_folder = root, is_pattern(root, path)
        if not self.is_folder and not (root / path).is_file():
            raise Failure(f"The file {path} does not exist.", Advice.retrying("Put it in place, or correct the path."))
        # A folder of old files is not hashed again at every run.
        journal, note = (saved.journal, f"digests {saved.source}") if saved and self.is_folder else (None, "")
        cached = json.loads((journal and journal.note(note)) or "{}")
        self.files: dict[str, File] = {}
        self._stamps: dict[str, str] = {}
        try:
            for name in matching_files(root, path) if self.is_folder else [path]:
                stamp = self._stamps[name] = self._stamp(name)
                found, digest = (root / name).stat(), cached.get(stamp) or file_digest(root / name)
                self.files[name] = File(name, digest, found.st_ino % 2**63, found.st_mtime, found.st_size)
        except OSError as error:
            raise Failure(f"{error.filename} cannot be read: {error.strerror}.") from error
        if journal and (digests := {self._stamps[name]: file.digest for name, file in self.files.items()}) != cached:
            journal.set_note(note, json.dumps(digests))

    def _stamp(self, name: str) -> str:
        found = (self.root / name).stat()
        return f"{name} {found.st_ino} {found.st_size} {found.st_ctime_ns}"

    def has(self, file: File) -> bool:
        return file.name in self.files and self.files[file.name].digest == file.digest

    def check_unchanged(self, file: File) -> None:
        if not (self.root / file.name).exists() or self._stamp(file.name) != self._stamps[file.name]:
            raise Failure(f"{file.name} changed while it was being read.", Advice.retrying())
