"""Reads a file that a person hands over, rather than one that a source brings."""

from collections.abc import Iterable
from pathlib import Path

from pipeline.definition.code import Code
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.sources.files import FileSource
from pipeline.sources.files.reader import FileReader
from pipeline.sources.pull import Request
from pipeline.values import Row, utc_now


def read_handed_file(
    workspace: Workspace, code: Code, path: Path, label: str, names: Iterable[str]
) -> tuple[list[tuple[Row, str]], str]:
    """Returns each record with its place, and the separator if it is CSV. An empty cell is empty text."""
    if not path.is_file():
        raise Invalid(f"There is no file {path}.")
    request = Request(workspace, "", utc_now(), None, None, dict.fromkeys(names), code, {})
    reader, records = FileReader(path, label, FileSource(type="file", path=label), request), []
    try:
        for chunk in reader.chunks():
            empty = dict.fromkeys(chunk.records.column_names, "")
            records += [(empty | record, place or label) for record, place in chunk.filled()]
    except Failure as failure:
        raise Invalid(failure.message, "Save it as CSV UTF-8 or as a workbook, and hand it back again.") from None
    return records, reader.separator
