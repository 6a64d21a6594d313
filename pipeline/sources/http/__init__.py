"""The source type `http`: a URL that answers with JSON, in one page or several."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline import secrets
from pipeline.definition.settings import Settings
from pipeline.definition.workspace import Workspace
from pipeline.sources.http.placeholders import placeholders_in
from pipeline.sources.lookback import Lookback
from pipeline.sources.origin import Origin
from pipeline.sources.pull import Pull, Request
from pipeline.sources.source import Source
from pipeline.sources.web import WebSource
from pipeline.sources.web.connection import Scalar
from pipeline.values import as_text

if TYPE_CHECKING:
    from pipeline.sources.feed import Feed, Records


# Before the name of a parameter that goes into the request's body, and not into its query.
IN_BODY = "body."
# The statuses for which Slack, and those that follow it, have words in an answer that says 200.
_ERROR_WORDS = {
    429: "rate_?limited",
    401: "token_expired|invalid_auth",
    503: "internal_error|fatal_error|service_unavailable|request_timeout",
    404: r"\w+_not_found",
}


class Paging(Settings):
    """A parameter is one of the query, or of the body if it is written as body.NAME."""

    next: str | None = None
    """The path of the next page's URL in a response, or `link` for the Link header."""
    offset: str | None = None
    """The parameter that says how many records to skip."""
    page: str | None = None
    """The parameter for the page's number."""
    token: str | None = None
    """The path of the next page's token in a response, or header.NAME."""
    last: str | None = None
    """The field of a page's last record that says where the next page starts."""
    param: str | None = None
    """The parameter that sends the token, or the last record's field."""
    max_pages: int = Field(default=10_000, ge=1)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.next, self.offset, self.page, self.token, self.last))) != 1:
            raise ValueError("set one of next, offset, page, token and last")
        if bool(self.param) != bool(self.token or self.last):
            raise ValueError("token and last need param, and the others take none")
        return self


class HttpSource(WebSource):
    type: Literal["http"]
    url: str
    params: dict[str, Scalar] = {}
    """Query parameters. One whose value is empty is left out."""
    body: dict[str, Any] | None = None
    """With one, each request is a POST of this JSON."""
    records: str = ""
    """The path of the list of records in a response, such as data.items. By default the response is that list."""
    paging: Paging | Literal[False] | None = None
    """How to get the next page. With false, the first answer is all that is wanted, even if it says there is more."""
    total: str | Literal[False] | None = None
    """The path of the number of records on all pages, or false to trust no count. By default, a usual name."""

    cursor: str | None = None
    """A field that grows with each new or edited record. The request has {cursor} where the pull is to start."""
    lookback: Lookback = None
    """How far behind the cursor a pull starts: by default 1h for times, and the last 100 records for numbers."""
    cursor_start: Annotated[str | None, BeforeValidator(as_text, str | int | None)] = None
    """What {cursor} is in the first pull. By default, the parameter is then left out."""
    for_each: str | None = None
    """A table for each of whose rows the service is asked. The request has {parent.COLUMN} for its values."""
    parallel: int = Field(default=4, ge=1, le=32)
    """How many rows of that table are asked for at a time."""

    incidental = (*WebSource.incidental, "parallel")
    holding_secrets = ("params", "body")

    @model_validator(mode="after")
    def _request_fits(self) -> Self:
        cursors = [stands_alone for name, stands_alone in self._placeholders() if name == "cursor"]
        paging = self.paging.model_dump().values() if self.paging else ()
        if bool(self.cursor) != bool(cursors):
            raise ValueError('cursor and "{cursor}" go together, as in params: {updated_since: "{cursor}"}')
        if not all(cursors) and self.cursor_start is None:
            raise ValueError("set cursor_start, since {cursor} stands where the first pull cannot leave it out")
        if not self.cursor and (self.lookback is not None or self.cursor_start is not None):
            raise ValueError("lookback and cursor_start need a cursor")
        if bool(self.for_each) != bool(self.parent_columns):
            raise ValueError("for_each and {parent.COLUMN} go together, as in url: …/orders/{parent.id}/refunds")
        if self.live and (self.cursor or self.for_each):
            raise ValueError(
                "a live source is read whole, before any table is ready, so it takes no cursor or for_each"
            )
        if self.body is None and any(str(name).startswith(IN_BODY) for name in paging):
            raise ValueError("its paging names a part of the body, so set body, even if only to {}")
        return self

    def _placeholders(self) -> list[tuple[str, bool]]:
        return list(placeholders_in([self.url, self.params, self.body]))

    @property
    def parent_columns(self) -> list[str]:
        return sorted({name.removeprefix("parent.") for name, _ in self._placeholders() if name != "cursor"})

    @property
    def parent_table(self) -> str | None:
        return self.for_each

    @property
    def needed_tables(self) -> tuple[str, ...]:
        return (self.for_each,) if self.for_each else ()

    @property
    def comes_in_parts(self) -> bool:
        return self.live or bool(self.cursor)

    def cursor_columns(self, streams: Iterable[str]) -> dict[str, str]:
        return dict.fromkeys(streams, self.cursor) if self.cursor else {}

    @property
    def feed_settings(self) -> dict[str, Scalar]:
        return self.params

    def status_within(self, body: Any) -> int | None:
        if not isinstance(body, dict) or not (error := body.get("error") or body.get("errors")):
            return None
        # GraphQL sends what it could find beside the errors about the rest.
        if body.get("ok") is False or body.get("success") is False or "query" in (self.body or {}):
            return next((status for status, words in _ERROR_WORDS.items() if re.fullmatch(words, str(error))), 400)
        return None

    def with_body_expanded(self, workspace: Workspace) -> Self:
        secrets.remember_named(body := workspace.expand_all(self.body))
        return self.model_copy(update={"body": body})

    def parts(self, feed: "Feed", request: Request) -> Iterator["Records"]:
        from pipeline.overlap import read_ahead
        from pipeline.sources.http.paging import PagedList
        from pipeline.sources.http.parent_calls import pull_for_each

        settings = self.with_body_expanded(request.workspace)
        if self.for_each:
            return pull_for_each(settings, feed, request.expected)
        return read_ahead(PagedList(settings, feed, feed.cursor).read())

    @contextmanager
    def open(self, request: Request) -> Iterator[Pull]:
        with super().open(request) as pull:
            if self.cursor and (stream := pull.read("")):
                from pipeline.sources.http.editions import with_newest_editions

                stream.overlaps = stream.coverage == "partial"
                stream.chunks = with_newest_editions(stream.chunks, request.read_by, self.cursor)
            yield pull

    def may_use_pandas(self, workspace: Workspace) -> bool:
        return False

    def stand_in(self, file: Path | str) -> Source:
        return super().stand_in(file).model_copy(update={"records": self.records})

    @classmethod
    def settings_for(cls, location: str, root: Path) -> dict[str, Any] | None:
        return {"type": "http", "url": location} if re.match("https?://", location) else None

    def explore(self, origin: Origin, request: Request) -> AbstractContextManager[object]:
        from pipeline.sources.http.http_origin import explore_url

        explore_url(self, origin, request)
        return nullcontext()
