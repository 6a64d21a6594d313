"""Files as a source: one path, or a pattern for a drop folder."""

import glob
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.definition.sources import FileSource
from pipeline.errors import Failure
from pipeline.sources.pull import Chunk, Pull, Request, Stream


def is_pattern(root: Path, path: str) -> bool:
    return bool(re.search(r"[*?[]", path)) and not (root / path).is_file()


def matching_files(root: Path, pattern: str) -> list[str]:
    """In the order of their names, with numbers as numbers. Office's lock files are left out."""
    fixed = root / Path(re.split(r"[*?[]", pattern)[0] + "x").parent
    if not fixed.is_dir():
        raise Failure(f"The folder of {pattern} does not exist.", "Check the path. The next run tries again.")
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    files = [name for name in names if (root / name).is_file() and not Path(name).name.startswith("~$")]
    return sorted(
        files, key=lambda name: [int(part) if n % 2 else part for n, part in enumerate(re.split("([0-9]+)", name))]
    )


def _stamp(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_ino, found.st_size, found.st_ctime_ns]


def _identify(path: Path, known: Any) -> dict[str, Any]:
    """Its digest. A folder of old files is not hashed again at every run."""
    stamp = _stamp(path)
    if known and known["stamp"] == stamp:
        return dict(known)
    with path.open("rb") as file:
        return {"stamp": stamp, "digest": hashlib.file_digest(file, "sha256").hexdigest()}


class FilePull(Pull):
    def __init__(self, settings: FileSource, request: Request) -> None:
        super().__init__()
        self._settings, self._request, self._root = settings, request, request.workspace.root
        path = str(Path(request.workspace.expand(settings.path)).expanduser())
        self._folder = is_pattern(self._root, path)
        if not self._folder and not (self._root / path).is_file():
            raise Failure(
                f"The file {path} does not exist.", "Put it in place, or correct the path. The next run tries again."
            )
        self._names = matching_files(self._root, path) if self._folder else [path]
        # A single file is read again under changed definitions, and a folder's old files only with --full.
        loaded = (request.cursor if self._folder else request.validator) or {}
        try:
            self._present = {
                name: _identify(self._root / name, self._folder and loaded.get(name)) for name in self._names
            }
        except OSError as error:
            raise Failure(f"{error.filename} cannot be read: {error.strerror}.") from error
        self._new = [
            name for name, file in self._present.items() if file["digest"] != loaded.get(name, {}).get("digest")
        ]
        if self._folder:
            self.cursor = loaded | self._present
        else:
            self.validator = self._present

    def read(self, stream: str) -> Stream:
        if not self._new:
            return Stream("skipped")
        if self._folder:
            return Stream("partial", self._chunks(self._new), files=self._new)
        return Stream("complete", self._chunks(self._new))

    def read_newest(self, stream: str) -> Stream:
        newest = [name for name in self._names[-1:] if name in self._new]
        return Stream("complete", self._chunks(newest)) if newest else Stream("skipped")

    def _label(self, name: str) -> str:
        return name if self._folder else Path(name).name

    def _chunks(self, names: list[str]) -> Iterator[Chunk]:
        from pipeline.sources.files.reading import FileReader

        for batch, name in enumerate(names):
            reader = FileReader(self._root / name, self._label(name), self._settings, self._request)
            yield from reader.chunks(batch)
            self.warnings += reader.warnings
            if _stamp(self._root / name) != self._present[name]["stamp"]:
                raise Failure(f"{name} changed while it was being read.", "The next run tries again.")


@contextmanager
def open_file(settings: FileSource, request: Request) -> Iterator[Pull]:
    yield FilePull(settings, request)
