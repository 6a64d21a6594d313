"""What the journal cannot say of a dataset's runs: whether one is alive, and anything while it cannot be written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pipeline.values import digest


class PulseFile:
    """It is there while a run has the lock, and is touched while that run gets on. One that is left shows a kill."""

    def __init__(self, root: Path, dataset: str) -> None:
        self._path = root / "staging" / f"{dataset}.running"

    def touch(self) -> None:
        with suppress(OSError):  # The run itself reports a disk that it cannot write.
            self._path.parent.mkdir(exist_ok=True)
            self._path.touch()

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def last_touched(self) -> datetime | None:
        try:
            return datetime.fromtimestamp(self._path.stat().st_mtime, UTC)
        except OSError:
            return None


class NoteFile:
    """A note under staging/, or in the user's temporary folder while that is read-only or full."""

    def __init__(self, root: Path, dataset: str, name: str) -> None:
        self._root, self._name = root, f"{dataset}.{name}"

    def _places(self, *, create: bool = False) -> Iterator[Path]:
        yield self._root / "staging" / self._name
        with suppress(OSError):
            folder = Path(tempfile.gettempdir(), f"lockgate-{os.getuid()}-{digest(str(self._root))}")
            if create:
                folder.mkdir(0o700, exist_ok=True)
            # Anyone can make a folder there.
            if folder.lstat().st_uid == os.getuid():
                yield folder / self._name

    def read(self) -> str | None:
        # The temporary one first: it is the newer, since writing under staging/ removes it.
        for path in reversed(list(self._places())):
            with suppress(OSError):
                return path.read_text(encoding="utf-8")
        return None

    def write(self, text: str) -> None:
        self.remove()
        for path in self._places(create=True):
            draft = path.with_name(f"{path.name}.{os.getpid()}")
            with suppress(OSError):
                path.parent.mkdir(exist_ok=True)
                try:
                    draft.write_text(text, encoding="utf-8")
                    draft.rename(path)
                finally:
                    draft.unlink(missing_ok=True)
                return

    def remove(self) -> None:
        for path in self._places():
            with suppress(OSError):
                path.unlink()
