"""The source type `http`: a URL that answers with JSON, in one page or several."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from pipeline.definition.code import Code
from pipeline.definition.settings import Settings
from pipeline.definition.workspace import Workspace
from pipeline.sources.origin import Origin
from pipeline.sources.pull import Request
from pipeline.sources.source import Source
from pipeline.sources.web import WebSource
from pipeline.sources.web.connection import Scalar

if TYPE_CHECKING:
    from pipeline.sources.feed import Feed, Records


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

    holding_secrets = ("params",)

    @property
    def feed_settings(self) -> dict[str, Scalar]:
        return self.params

    def parts(self, feed: "Feed", code: Code) -> Iterator["Records"]:
        from pipeline.sources.http.paging import pull_pages

        return pull_pages(self, feed)

    def may_use_pandas(self, workspace: Workspace) -> bool:
        return False

    def stand_in(self, file: Path) -> Source:
        return super().stand_in(file).model_copy(update={"records": self.records})

    @classmethod
    def settings_for(cls, location: str, root: Path) -> dict[str, Any] | None:
        return {"type": "http", "url": location} if re.match("https?://", location) else None

    def explore(self, origin: Origin, request: Request) -> AbstractContextManager[object]:
        from pipeline.sources.http.http_origin import explore_url

        explore_url(self, origin, request)
        return nullcontext()
