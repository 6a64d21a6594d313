"""The paths, URLs and patterns by which a source names its files."""

import glob
import os
import re
from pathlib import Path

from pipeline import secrets
from pipeline.errors import Invalid

# A key's secret may have a slash in it. What looks like a port is one.
_USER = re.compile(r"(?<=://)(?:[^/@]*|[^/@:]*:(?!\d+/)[^@]*)@")
# Elsewhere than on the web, a question mark may also be a pattern's.
_QUERY = re.compile(r"\?[\w.-]+=.*")
_FILE_ON_THE_WEB = r"(?i)https?://.*/.*\.(csv|tsv|tab|psv|txt|jsonl|ndjson|parquet|xls[xm]|zip|gz)$"


def is_url(path: str) -> bool:
    return bool(re.match(r"[\w+:-]+://", path))


def is_on_the_web(path: str) -> bool:
    return bool(re.match("https?://", path, re.I))


def names_a_file(url: str) -> bool:
    """By its ending. Plain JSON is left out, as that may be one page of many."""
    return bool(re.match(_FILE_ON_THE_WEB, public(url)))


def public(path: str) -> str:
    """Without a URL's user and query, where credentials travel. Only this is shown or stored."""
    if not is_url(path):
        return path
    secrets.remember_within(path)
    return _USER.sub("", re.split("[?#]", path)[0] if is_on_the_web(path) else _QUERY.sub("", path), count=1)


def user_of(url: str) -> str:
    """With any password, after a colon."""
    return found[0].removesuffix("@") if (found := _USER.search(url)) else ""


def as_pattern(path: str) -> str:
    """A folder stands for the files in it."""
    if is_on_the_web(path):
        return path
    return f"{path.rstrip('/')}/*" if re.search(r"(/|://[^/]+)$", path) else path


def is_pattern(root: Path, path: str) -> bool:
    has_marks = not is_on_the_web(path) and bool(re.search(r"[*?[]", as_pattern(public(path))))
    return has_marks and not (root / path).is_file()


def as_local(location: str) -> str:
    """A URL of this machine's own files as a path."""
    return re.sub(r"^(file|local)://", "", location)


def is_among(root: Path, path: str, file: str) -> bool:
    """Whether a source's path, URL or pattern names this file, which need not be there yet."""
    from fsspec.utils import glob_translate

    def in_full(location: str, start: Path) -> str:
        location = as_local(location)
        # From the workspace on, as its own name may have a pattern's marks.
        return public(location) if is_url(location) else os.path.relpath((start / location).resolve(), root)

    named, file = in_full(as_pattern(path), root), in_full(file, Path.cwd())
    return bool(re.match(glob_translate(named), file)) if is_pattern(root, path) else named == file


def from_workspace(root: Path, location: str) -> str:
    """As typed, a path starts at the current folder. In a definition it starts at the workspace."""
    for start in (Path.cwd(), root):
        path = start / Path(location).expanduser()
        if path.is_dir():
            raise Invalid(f"{location} is a folder.", f"Name its files, in quotes: '{Path(location) / '*.csv'}'.")
        if path.is_file() or (is_pattern(start, location) and any(glob.iglob(str(path), recursive=True))):  # noqa: PTH207
            relative = os.path.relpath(path.parent.resolve() / path.name, root)
            return str(path.parent.resolve() / path.name) if relative.startswith("../..") else relative
    raise Invalid(f"There is no file {location}.")
