"""The paths and patterns by which a source names its files."""

import glob
import os
import re
from pathlib import Path

from pipeline.errors import Invalid


def is_pattern(root: Path, path: str) -> bool:
    return bool(re.search(r"[*?[]", path)) and not (root / path).is_file()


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
