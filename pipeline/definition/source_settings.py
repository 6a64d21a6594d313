"""The settings of each kind of source."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from pipeline.definition.settings import Duration, Settings

FileFormat = Literal["csv", "json", "jsonl", "parquet", "xlsx"]
Quoting = Literal["double", "backslash", "none"]
LineNumber = Annotated[int, Field(ge=1)]
Scalar = str | int | float | bool


class SourceSettings(Settings):
    description: str = ""
    every: Duration | None = None
    """The least time between two pulls."""


class SqlSource(SourceSettings):
    type: Literal["sql"]
    url: str
    """A SQLAlchemy URL. A relative SQLite or DuckDB path starts at the workspace."""
    cursor: str | dict[str, str] | None = None
    """A column that grows with each new or edited row, or one such column per source table."""
    lookback: Annotated[int, Field(ge=0)] | Duration | None = None
    """How far behind the cursor a pull starts: by default 1h for times, and the last 100 rows for numbers."""
    timeout: Duration = timedelta(seconds=30)
    """How long to wait for a lock that another connection holds."""
    isolation: str | None = None
    """A level such as READ COMMITTED. By default, one that gives a snapshot and blocks no writer."""
    only: tuple[str, ...] = ()
    """Postgres tables to read without the rows of the tables that inherit from them."""


def _check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("name an encoding such as utf-8, cp1252 or shift_jis") from None
    return name


class FileSource(SourceSettings):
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


class WebSource(SourceSettings):
    url: str | None = None
    headers: dict[str, Scalar] = {}
    """Sent to the host of `url` only. One whose value is empty is left out."""
    live: bool = False
    """It shows only the present, so each pull is saved until it has been promoted."""
    timeout: Duration = timedelta(seconds=30)
    """How long the server may stay silent. A whole response may take ten times as long."""
    retries: int = Field(default=3, ge=0, le=10)
    max_megabytes: float = Field(default=256, gt=0)
    """The largest response, after decompression."""


class Paging(Settings):
    next: str | None = None
    """The path of the next page's URL in a response, or `link` for the Link header."""
    offset: str | None = None
    """The query parameter that says how many records to skip."""
    max_pages: int = Field(default=10_000, ge=1)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.next is None) == (self.offset is None):
            raise ValueError("set either next or offset")
        return self


class HttpSource(WebSource):
    type: Literal["http"]
    url: str
    params: dict[str, Scalar] = {}
    """Query parameters. One whose value is empty is left out."""
    records: str = ""
    """The path of the list of records in a response, such as data.items. By default the response is that list."""
    paging: Paging | Literal[False] | None = None
    """How to get the next page. With false, the first answer is all that is wanted, even if it says there is more."""
    total: str | Literal[False] | None = None
    """The path of the number of records on all pages, or false to trust no count. By default, a usual name."""


class PythonSource(WebSource):
    type: Literal["python"]
    function: str = Field(pattern=r"^\w+\.\w+$")
    """A function beside this file, as module.function. It takes a Feed and yields Records."""
    settings: dict[str, Scalar] = {}
    """Handed to the function as text, with variables filled in."""
    needs: tuple[str, ...] = ()
    """Tables that the function reads, as they will be after this run."""
    backfills: bool = False
    """The function honours --since and --until."""


Source = Annotated[SqlSource | FileSource | HttpSource | PythonSource, Field(discriminator="type")]


def is_live(source: Source) -> bool:
    return isinstance(source, WebSource) and source.live


def needs(source: Source) -> tuple[str, ...]:
    return source.needs if isinstance(source, PythonSource) else ()
