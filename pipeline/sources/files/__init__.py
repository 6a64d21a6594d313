"""The source type `file`: one path, or a pattern for a drop folder."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from pipeline.definition.workspace import Workspace
from pipeline.sources.origin import Origin
from pipeline.sources.paths import from_workspace, is_pattern
from pipeline.sources.pull import Pull, Request
from pipeline.sources.source import Source
from pipeline.store.source_files import engine_of

FileFormat = Literal["csv", "json", "jsonl", "parquet", "xlsx"]
Quoting = Literal["double", "backslash", "none"]
LineNumber = Annotated[int, Field(ge=1)]


def _check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("name an encoding such as utf-8, cp1252 or shift_jis") from None
    return name


class FileSource(Source):
    """What is not set is found out from each file, where it has only one reading. What is set is never overruled."""

    type: Literal["file"]
    path: str
    """A file, or a pattern such as inbox/*.csv. A relative path starts at the workspace."""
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

    incidental = ("decimal", "day_first")
    reads_files = True

    def open(self, request: Request) -> AbstractContextManager[Pull]:
        from pipeline.sources.files.file_pull import FilePull

        return nullcontext(FilePull(self, request))

    def stand_in(self, file: Path) -> Source:
        return self.model_copy(update={"path": str(file)})

    @property
    def locale(self) -> tuple[str | None, bool | None]:
        return self.decimal, self.day_first

    def may_use_pandas(self, workspace: Workspace) -> bool:
        return False

    def is_drop_folder(self, workspace: Workspace) -> bool:
        return is_pattern(workspace.root, workspace.expand(self.path))

    @classmethod
    def settings_for(cls, location: str, root: Path) -> dict[str, Any] | None:
        if "://" in location or engine_of(root / (path := from_workspace(root, location))):
            return None
        return {"type": "file", "path": path}

    def divide(self, origin: Origin, request: Request) -> list[Origin]:
        from pipeline.sources.files.file_origin import divide_files

        return divide_files(origin, request)

    def explore(self, origin: Origin, request: Request) -> AbstractContextManager[object]:
        from pipeline.sources.files.file_origin import explore_files

        explore_files(origin, request)
        return nullcontext()
