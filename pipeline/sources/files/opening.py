"""A file's bytes, unpacked, and its text."""

import gzip
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import chardet

from pipeline import limits
from pipeline.errors import Failure

_SAMPLE_BYTES = 1 << 17
# No other code page, since on a few accented letters the library takes Köln for Chinese.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ANOTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")


def check_unpacked_size(unpacked: int, packed: int) -> None:
    if unpacked > limits.UNPACKED_BYTES:
        raise Failure(f"it unpacks to more than the limit of {limits.UNPACKED_BYTES // 10**9} GB")
    if unpacked > max(limits.UNPACKED_BYTES_ALWAYS_ALLOWED, packed * limits.PACKING_RATIO):
        raise Failure(f"it unpacks to more than {limits.PACKING_RATIO} times its size, which is the limit")


class _LimitedGzip(gzip.GzipFile):
    def _checked(self, data: bytes) -> bytes:
        check_unpacked_size(self.tell(), self.myfileobj.tell() if self.myfileobj else 0)
        return data

    def read(self, size: int | None = -1) -> bytes:
        return self._checked(super().read(size))

    def read1(self, size: int = -1) -> bytes:
        return self._checked(super().read1(size))


def is_packed(path: Path) -> bool:
    """By its content, since browsers unpack a download and keep its name."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> Any:
    return _LimitedGzip(path) if is_packed(path) else path.open("rb")


def detect_encoding(path: Path) -> str:
    with open_bytes(path) as file:
        # Plain ASCII reads the same in any of them, so the first stretch that is not tells most.
        blocks = iter(lambda: file.read(_SAMPLE_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii() or block.count(0) > len(block) / 4), b"")
        sample += file.read(4)  # Its only accented letter may be cut in two.
    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding=None)["encoding"]
    if found is None or (not found.lower().startswith("utf") and _ANOTHER_SCRIPT.search(sample)):
        raise Failure(
            "it is neither Unicode nor Western European text", "Save it as UTF-8, or set encoding for the source."
        )
    return str(found)


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def lines(text: IO[str]) -> Iterator[str]:
    """Without a byte-order mark, and never more than the limit in memory."""
    for number, line in enumerate(iter(lambda: text.readline(limits.LINE_CHARACTERS), ""), 1):
        if len(line) >= limits.LINE_CHARACTERS:
            raise Failure(f"line {number:,} is longer than the limit of {limits.LINE_CHARACTERS:,} characters")
        yield line.removeprefix("\ufeff") if number == 1 else line
