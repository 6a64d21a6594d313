"""The source type `python`: a function of the dataset's own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from pipeline.sources.pull import Request
from pipeline.sources.web import WebSource
from pipeline.sources.web.connection import Scalar
from pipeline.watchdog import with_heartbeats

if TYPE_CHECKING:
    from pipeline.sources.feed import Feed, Records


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

    streams = "any"
    incidental = (*WebSource.incidental, "backfills")
    holding_secrets = ("settings",)

    @property
    def feed_settings(self) -> dict[str, Scalar]:
        return self.settings

    def parts(self, feed: "Feed", request: Request) -> Iterator["Records"]:
        return map(_heard, with_heartbeats(request.code.function(self.function)(feed)))

    @property
    def comes_in_parts(self) -> bool:
        return True

    @property
    def takes_dates(self) -> bool:
        return self.backfills

    @property
    def needed_tables(self) -> tuple[str, ...]:
        return self.needs

    @property
    def functions(self) -> dict[str, str]:
        return {"function": self.function}


def _heard(part: "Records") -> "Records":
    """Records that come one by one are progress too."""
    return replace(part, rows=with_heartbeats(part.rows)) if isinstance(part.rows, Iterator) else part
