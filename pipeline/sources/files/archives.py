"""The files in a zip archive."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pipeline import limits
from pipeline.errors import Failure
from pipeline.sources.files.file_text import check_unpacked_size
from pipeline.sources.files.storage import without_litter

_NO_DATA = re.compile(
    r"(^|/)(\.|(read[ _-]?me|licen[cs]e|copying|notice)(\.(txt|md))?$)|\.(md|pdf|html?|docx?|rtf|png|jpe?g)$", re.I
)
# Workbooks and other documents are zip files too, with one of these in them.
_DOCUMENT_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800


def is_archive(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, NotImplementedError, UnicodeError), zipfile.ZipFile(path) as archive:
        return _DOCUMENT_PARTS.isdisjoint(archive.namelist())
    return False


def is_chosen(name: str, pattern: str) -> bool:
    """A pattern without a slash finds a member in any folder."""
    return any(own == pattern or fnmatchcase(own, pattern) for own in (name, PurePosixPath(name).name))


def unpack(path: Path, pattern: str | None, new_path: Callable[[], Path]) -> dict[str, Path]:
    """Each member that has data, in the order of their names. No name becomes part of a path."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = _members(archive, pattern)
            # The library gives no more than a member's stated size, and the checksum then shows if that was a lie.
            check_unpacked_size(sum(member.file_size for member in members.values()), path.stat().st_size)
            paths = {name: new_path() for name in members}
            for name, member in members.items():
                with archive.open(member) as packed, paths[name].open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            return paths
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError):
        raise Failure("it is cut off, damaged, or not a zip archive") from None


def _members(archive: zipfile.ZipFile, pattern: str | None) -> dict[str, zipfile.ZipInfo]:
    named = [(_name_of(member), member) for member in archive.infolist()]
    wanted = [name for name, _ in named if (is_chosen(name, pattern) if pattern else not _NO_DATA.search(name))]
    if not (names := without_litter(wanted, "")):
        raise Failure(f"none of its files matches {pattern}" if pattern else "it has no file with data")
    if len(names) > limits.ARCHIVE_MEMBERS:
        raise Failure(f"it has more than the limit of {limits.ARCHIVE_MEMBERS:,} files")
    every = dict(named)
    members = {name: every[name] for name in names}
    if len(members) < len(names):
        raise Failure("two of its files have the same name")
    for member in members.values():
        if member.flag_bits & _IS_ENCRYPTED:
            raise Failure("it needs a password")
        if member.header_offset < 0:
            raise zipfile.BadZipFile
        # The library unpacks the others with no bound on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Failure("it is packed by another method than Deflate, the usual one")
    return members


def _name_of(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _IS_UTF8:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
            name = name.encode("cp437").decode()
    return re.sub(r"^(\.*/)+", "", name.replace("\\", "/"))
