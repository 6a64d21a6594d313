"""The source type `file`: one path, or a pattern for a drop folder."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from pipeline.definition.workspace import Workspace
from pipeline.sources.origin import Origin
from pipeline.sources.paths import from_workspace, is_on_the_web, is_pattern, is_url, public
from pipeline.sources.pull import Pull, Request
from pipeline.sources.source import Source
from pipeline.sources.web.connection import Connection
from pipeline.store.source.source_files import engine_of

FileFormat = Literal["csv", "json", "jsonl", "parquet", "xlsx"]
Quoting = Literal["double", "backslash", "none"]
LineNumber = Annotated[int, Field(ge=1)]


def _check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("name an encoding such as utf-8, cp1252 or shift_jis") from None
    return name


class FileSource(Connection, Source):
    """What is not set is found out from each file, where it has only one reading. What is set is never overruled."""

    type: Literal["file"]
    path: str
    """A file, or a pattern such as inbox/*.csv, as a path or a URL. A relative path starts at the workspace."""
    members: str | None = None
    """Which files of a zip archive are read, such as orders*.csv. By default all that hold data."""
    options: dict[str, Any] = {}
    """For the file system of a URL, as fsspec names them, such as endpoint_url or anon."""
    format: FileFormat | None = None
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    separator: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    quoting: Quoting | None = None
    """Whether a quote inside a quoted cell is doubled or follows a backslash, or whether quotes are ordinary text."""
    header_line: LineNumber | Annotated[list[LineNumber], Field(min_length=1)] | Literal["none"] | None = None
    """The line or row that has the column names, or several whose names are joined. With none they are column_1 etc."""
    short_rows: Literal["quarantine", "fill"] = "quarantine"
    """What becomes of a line with fewer cells than the header. With fill, the missing ones are empty."""
    sheet: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    records: str = ""
    """In a JSON file, the path of the list of records. By default the file is that list."""
    decimal: Literal[".", ","] | None = None
    """Whether 1.234 is about one, or over a thousand."""
    day_first: bool | None = None
    """Whether 03/04/2025 is in April."""

    incidental = ("decimal", "day_first", "options", *Connection.model_fields)
    reads_files = may_throttle = True

    def open(self, request: Request) -> AbstractContextManager[Pull]:
        from pipeline.sources.files.file_pull import open_files

        return open_files(self, request)

    def identity(self, workspace: Workspace) -> str:
        """New credentials, or a new signature, do not make it another source."""
        path = workspace.expand(self.path, masked=True)
        return Source.identity(self.model_copy(update={"path": public(path)}) if is_url(path) else self, workspace)

    def location(self, workspace: Workspace) -> str:
        return workspace.expand(self.path)

    def stand_in(self, file: Path | str) -> Source:
        """Credentials go only to the server that they are for."""
        server = public(str(file)).split("/")[:3]
        changes: dict[str, Any] = {"path": str(file)}
        if server != public(self.path).split("/")[:3]:
            changes |= {"headers": {}, "auth": None, "options": self.options if server[0] == "s3:" else {}}
        return self.model_copy(update=changes)

    @property
    def locale(self) -> tuple[str | None, bool | None]:
        return self.decimal, self.day_first

    def may_use_pandas(self, workspace: Workspace) -> bool:
        return False

    def is_drop_folder(self, workspace: Workspace) -> bool:
        return is_pattern(workspace.root, workspace.expand(self.path))

    @classmethod
    def settings_for(cls, location: str, root: Path) -> dict[str, Any] | None:
        if is_on_the_web(location):
            return {"type": "file", "path": location}
        if is_url(location):
            from pipeline.sources.buckets import is_file_system

            return {"type": "file", "path": location} if is_file_system(location) else None
        if engine_of(root / (path := from_workspace(root, location))):
            return None
        return {"type": "file", "path": path}

    def divide(self, origin: Origin, request: Request) -> list[Origin]:
        from pipeline.sources.files.file_origin import divide_files

        return divide_files(origin, request)

    def explore(self, origin: Origin, request: Request) -> AbstractContextManager[object]:
        from pipeline.sources.files.file_origin import explore_files

        return explore_files(origin, request)
