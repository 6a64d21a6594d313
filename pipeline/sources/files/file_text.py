"""A file's bytes, unpacked, and its text."""

import codecs
import gzip
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from pipeline import limits
from pipeline.errors import Advice, Failure
from pipeline.quoting import quoted
from pipeline.wording import shown

_EXAMINED_BYTES = 16_000_000
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = (*(f"cp{number}" for number in range(1250, 1259)), "cp874", "cp932", "cp949", "gb18030")
WESTERN = "cp1252"
_ACCENTED_WORD = re.compile(rb"(?<!\w)\w*[\x80-\xff][\w\x80-\xff]*")
# Names from several Western languages fit no one language well, so that code page may trail the best a little.
_WESTERN_MARGIN = 0.8
Opener = Callable[[], IO[str]]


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


def encoding_of(path: Path, stated: str | None) -> str:
    """Of the code pages only the Western one needs no setting, since a few letters do not tell them apart."""
    if stated and codecs.lookup(stated).name.startswith("utf"):
        return stated
    with open_bytes(path) as file:
        start = file.read(_EXAMINED_BYTES)
    if (found := _detected(start)) == "ascii":
        return stated or "utf-8"
    if found in _UNICODE:
        if stated:
            raise Failure(f"it is {found} text, but encoding is {stated}", f"Save it as {stated}, or correct encoding.")
        return found
    if stated:
        return stated
    found = _code_page(start)
    if (likely := start.decode(found, "replace")) != (western := start.decode(WESTERN, "replace")):
        at = next(n for n, (one, other) in enumerate(zip(likely, western, strict=False)) if one != other)
        number = len(re.findall(r"\r\n?|\n", likely[:at])) + 1
        one, other = quoted(_word_at(likely, at), "one way"), quoted(_word_at(western, at), "another")
        raise Failure(
            f"line {number:,} reads {one} in {found}, but {other} in {WESTERN}",
            Advice.to_set("encoding", "Save it as UTF-8, or set {} to the right one."),
        )
    return WESTERN


def _detected(start: bytes) -> str:
    """What decodes as UTF-8 is that, unless it has the NULs of UTF-16. Chardet takes many times as long to say so."""
    if b"\0" not in start:
        with suppress(UnicodeDecodeError):
            codecs.utf_8_decode(start, "strict", len(start) < _EXAMINED_BYTES)
            return "ascii" if start.isascii() else "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet

    result = chardet.detect(start, include_encodings=_UNICODE + _WINDOWS, max_bytes=_EXAMINED_BYTES, compat_names=False)
    return result["encoding"] or "ascii"


def _code_page(start: bytes) -> str:
    """By the words that code pages read differently, which the English of all the others would outvote."""
    import chardet

    words = b" ".join([b"", *_ACCENTED_WORD.findall(start), b""])
    ranked = chardet.detect_all(
        words, ignore_threshold=True, include_encodings=_WINDOWS, max_bytes=_EXAMINED_BYTES, compat_names=False
    )
    close = [one["encoding"] for one in ranked if one["confidence"] >= _WESTERN_MARGIN * ranked[0]["confidence"]]
    return WESTERN if WESTERN in close else close[0] or WESTERN


def _word_at(text: str, at: int) -> str:
    gaps = re.compile(r'[ \t\r\n,;|":]')
    return shown(gaps.split(text[max(0, at - 20) : at])[-1] + gaps.split(text[at : at + 20])[0])


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def lines(text: IO[str]) -> Iterator[str]:
    """Without a byte-order mark, and never more than the limit in memory."""
    for number, line in enumerate(iter(lambda: text.readline(limits.LINE_CHARACTERS), ""), 1):
        if len(line) >= limits.LINE_CHARACTERS:
            raise Failure(f"line {number:,} is longer than the limit of {limits.LINE_CHARACTERS:,} characters")
        yield line.removeprefix("\ufeff") if number == 1 else line


def whole_lines(text: IO[str], characters: int) -> Iterator[str]:
    """Many of those lines at a time, as one text of about this length."""
    mark = "\ufeff"
    while start := text.read(characters):
        if len(end := text.readline(limits.LINE_CHARACTERS)) >= limits.LINE_CHARACTERS:
            text.seek(0)
            deque(lines(text), 0)  # It names the line.
        yield start.removeprefix(mark) + end
        mark = ""
