"""What comes of a request: a response, or an error."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.errors import Failure


class HttpError(Failure):
    """A request that failed for good. `status` is None if no whole answer came, and `body` is its JSON, if any."""

    def __init__(self, message: str, status: int | None = None, body: Any = None, advice: str = "") -> None:
        super().__init__(message, advice)
        self.status, self.body = status, body


class NotJson(HttpError):
    """The server says that its answer is a file of another format."""

    def __init__(self, message: str, format: str | None) -> None:
        super().__init__(message, advice="If it is meant to be a file, write type: file, and path in place of url.")
        self.format = format


@dataclass(frozen=True)
class Response:
    url: str
    headers: Mapping[str, str]
    # Numbers with a fraction are Decimals, so that they keep every digit.
    json: Any
    next_link: str | None
