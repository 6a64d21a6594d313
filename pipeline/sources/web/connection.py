"""The settings that say how a web service is asked, as against what is asked of it."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from pipeline.definition.settings import Duration, Settings, parse_duration

Scalar = str | int | float | bool
_Text = Annotated[str, Field(coerce_numbers_to_str=True)]


class Auth(Settings):
    bearer: _Text | None = None
    """A token that is sent as it is."""
    username: _Text | None = None
    """For basic authentication."""
    password: _Text = ""
    token_url: str | None = None
    """For OAuth 2: where tokens are issued."""
    client_id: _Text = ""
    client_secret: _Text = ""
    scope: str = ""
    refresh_token: _Text = ""
    """Get tokens with this, and not with the client's credentials alone."""
    token_params: dict[str, _Text] = {}
    """Anything else that the request for a token needs, such as audience."""
    credentials_in: Literal["body", "header"] = "body"
    """Where the request for a token has the client's id and secret."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = self.model_fields_set
        is_oauth = given >= {"token_url", "client_id"} and given.isdisjoint({"bearer", "username", "password"})
        if not (is_oauth or given in ({"bearer"}, {"username"}, {"username", "password"})):
            raise ValueError("set either bearer, or username and password, or token_url, client_id and client_secret")
        return self


def seconds_apart(rate: str) -> float:
    if not (match := re.fullmatch(r"([1-9]\d*) per ([\d.]*)(.+)", rate)):
        raise ValueError("write a number of requests and a time, such as 5 per second or 100 per 10s")
    return parse_duration((match[2] or "1") + match[3]).total_seconds() / int(match[1])


def _check_rate(rate: str) -> str:
    seconds_apart(rate)
    return rate


class Connection(Settings):
    headers: dict[str, Scalar] = {}
    """Sent to the source's own host only. One whose value is empty is left out."""
    auth: Auth | None = None
    """Bearer, basic or OAuth 2 authentication, for the source's own host only."""
    timeout: Duration = timedelta(seconds=30)
    """How long the server may stay silent. A whole response may take ten times as long."""
    retries: int = Field(default=3, ge=0, le=10)
    rate_limit: Annotated[_Text, AfterValidator(_check_rate)] | None = None
    """The most requests in a time, such as 100 per 10s. They are spaced evenly."""
    max_megabytes: float = Field(default=256, gt=0)
    """The largest response, after decompression."""
