"""What the source types `http` and `python` share: a client, and a feed of records."""

import sys
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, ClassVar

from pipeline.errors import Failure
from pipeline.sources.pull import Pull, Request
from pipeline.sources.source import Source
from pipeline.sources.web.connection import Connection, Scalar
from pipeline.store.saved_pulls import Content

if TYPE_CHECKING:
    from pipeline.sources.feed import Feed, Records

# Httpx would import its own command line, with rich and pygments, which takes longer than all the rest of it.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


class WebSource(Connection, Source):
    url: str | None = None
    live: bool = False
    """It shows only the present, so each pull is saved until it has been promoted."""

    incidental: ClassVar[tuple[str, ...]] = tuple(Connection.model_fields)
    may_throttle = True

    @property
    @abstractmethod
    def feed_settings(self) -> dict[str, Scalar]: ...

    @abstractmethod
    def parts(self, feed: "Feed", request: Request) -> Iterator["Records"]: ...

    def status_within(self, body: Any) -> int | None:
        """For an answer with the status 200 that reports an error: the status that it stands for."""
        return None

    def open(self, request: Request) -> AbstractContextManager[Pull]:
        from pipeline.sources.web.feeds import open_feed

        return open_feed(self, request)

    @property
    def is_live(self) -> bool:
        return self.live

    def poll(self, request: Request) -> tuple[Content, Pull]:
        from pipeline.sources.web.feeds import running_feed

        content: Content = {}
        with running_feed(self, request, pull := Pull()) as (_, parts):
            for part in parts:
                content.setdefault(part.table, []).extend(part.rows)
            # Refused now, since a saved pull that cannot even be read would stop every later run.
            if any(not isinstance(record, dict) for records in content.values() for record in records):
                raise Failure("a record is not an object")
        return content, pull

    def ping(self, request: Request) -> bool:
        from pipeline.sources.web.feeds import running_feed

        with running_feed(self, request, Pull()) as (_, parts):
            next(parts, None)
        return True
