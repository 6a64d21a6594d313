"""The settings of each kind of source."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline.definition.base import Duration, Settings


class SourceSettings(Settings):
    description: str = ""
    every: Duration | None = None
    """The least time between two pulls."""


class SqlSource(SourceSettings):
    type: Literal["sql"]
    url: str
    """A SQLAlchemy URL. A relative SQLite path starts at the workspace."""
    cursor: str | dict[str, str] | None = None
    """A column that grows with each new or edited row, or one such column per source table."""
    lookback: Annotated[int, Field(ge=0)] | Duration | None = None
    """How far behind the cursor a pull starts: by default 1h for times, and the last 100 rows for numbers."""


Source = SqlSource
