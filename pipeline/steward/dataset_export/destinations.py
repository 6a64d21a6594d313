"""Where an export may go, and how it gets there whole. It replaces nothing but an earlier export."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.sources.paths import public
from pipeline.steward.dataset_export.data_package import DESCRIPTOR, MARK

# What an exported database has in the place of its header that SQLite keeps for an application.
APPLICATION_ID = b"Lkgt"
_APPLICATION_ID_OFFSET = 68
_OWN_FOLDERS = ("prod", "staging", "datasets", "expectations", "logs", "bin")
_ELSEWHERE = "Choose another name, or remove it yourself."


def check_place(workspace: Workspace, path: Path) -> None:
    """Takes a resolved path, as do the others."""
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}.")
    for name in _OWN_FOLDERS:
        if path.is_relative_to((workspace.root / name).resolve()):
            raise Invalid(f"An export cannot go into the workspace's own folder {name}.", "Choose another place.")


def check_database(path: Path, metadata: Path) -> None:
    if path.exists() and not (path.is_file() and _is_export(path.open("rb"))):
        raise Invalid(f"{path} is there already, and is no earlier export.", _ELSEWHERE)
    if metadata.exists() and not _earlier_description(metadata):
        raise Invalid(f"{metadata} is there already, and is not of an earlier export.", _ELSEWHERE)
    for ending in ("-wal", "-journal"):  # SQLite would apply it to the new file.
        if (log := path.with_name(path.name + ending)).exists():
            raise Invalid(f"{path} is in use, or was not closed: {log.name} lies beside it.", _ELSEWHERE)


def check_bucket(workspace: Workspace, url: str) -> None:
    from pipeline.sources.buckets import connect, explaining

    system, path = connect(workspace, url, {})
    with explaining(f"{public(url)} cannot be read"):
        is_taken = system.exists(path) and not _is_export(system.open(path, block_size=_APPLICATION_ID_OFFSET))
    if is_taken:
        raise Invalid(f"{public(url)} is there already, and is no earlier export.", _ELSEWHERE)


def _is_export(file: IO[bytes]) -> bool:
    with file:
        file.seek(_APPLICATION_ID_OFFSET)
        return file.read(len(APPLICATION_ID)) == APPLICATION_ID


def check_folder(path: Path) -> None:
    if path == Path.cwd():
        raise Invalid("An export cannot take the place of the current folder.", "Name a folder of its own.")
    if not path.exists():
        return
    if not path.is_dir():
        raise Invalid(f"{path} is there already, and is no folder.", _ELSEWHERE)
    earlier = _earlier_description(path / DESCRIPTOR)
    own = [DESCRIPTOR, *(resource.get("path") for resource in earlier.get("resources", ()))] if earlier else []
    if others := sorted(entry.name for entry in path.iterdir() if entry.name not in own):
        raise Invalid(f"{path} has {others[0]}, which is not of an earlier export.", "Name a new or empty folder.")


def _earlier_description(path: Path) -> dict[str, list[dict[str, str]]]:
    with suppress(OSError, ValueError):
        if isinstance(found := json.loads(path.read_bytes()), dict) and MARK in found:
            return found
    return {}


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives the path at which to make a file or folder. It takes the other's place once it is on the disk."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".lockgate-") as folder:
        yield (draft := Path(folder, path.name))
        for written in draft.iterdir() if draft.is_dir() else [draft]:
            with written.open("rb") as file:
                os.fsync(file.fileno())
        if path.is_dir():
            path.rename(draft.with_name(f"{path.name}.earlier"))
        draft.replace(path)
