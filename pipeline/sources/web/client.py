"""The HTTP client that all web sources share."""

import json
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx
import jiter
import tenacity

from pipeline.errors import Failure, Throttled
from pipeline.quoting import error_kind, quoted
from pipeline.secrets import scrub
from pipeline.sources.web import WebSource
from pipeline.values import as_utc, digest, utc_now
from pipeline.wording import duration, one_line

FIRST_BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 90
_MOST_REDIRECTS = 10
# 202 is how some services say "not ready, ask again".
_WORTH_RETRYING = (202, 408, 429, 500, 502, 503, 504)
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
# RFC 8288. A quoted value may hold any of the marks that otherwise end a parameter or a link.
_LINK_PARAMETER = re.compile(r"""\s*;\s*([^\s=;,]*)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;,]*)))?""")
_LINK = re.compile(rf"<([^<>]*)>((?:{_LINK_PARAMETER.pattern})*+)")
_WAIT_IN_WORDS = re.compile(
    r"(?:try again|retry) (?:(?:in|after) (an?|one|the next|[0-9]{1,6}) (second|minute|hour|day)|tomorrow)", re.I
)
_UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}


class HttpError(Failure):
    """A request that failed for good. `status` is None if no whole answer came, and `body` is its JSON, if any."""

    def __init__(self, message: str, status: int | None = None, body: Any = None) -> None:
        super().__init__(message)
        self.status, self.body = status, body


class _Transient(HttpError):
    wait: float | None = None


@dataclass(frozen=True)
class Response:
    url: str
    headers: Mapping[str, str]
    # Numbers with a fraction are Decimals, so that they keep every digit.
    json: Any
    next_link: str | None


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # Loading the certificates takes longer than a whole poll.


class Client:
    def __init__(
        self,
        settings: WebSource,
        home: str,
        headers: Mapping[str, str],
        known: Any,
        stop: threading.Event,
        progress: Callable[[str], None],
    ) -> None:
        self._settings = settings
        self._home = _origin(httpx.URL(home))
        self._headers = {name: value.strip() for name, value in headers.items() if value.strip()}
        self._known: dict[str, dict[str, str]] = known or {}
        self._stop = stop
        self._progress = progress
        self._client = httpx.Client(
            timeout=settings.timeout.total_seconds(), verify=_tls(), headers={"User-Agent": "lockgate"}
        )
        # What the next pull's conditional requests will send.
        self.validators: dict[str, dict[str, str]] = {}

    def close(self) -> None:
        self._client.close()

    def get(self, url: str, params: Mapping[str, Any] | None = None) -> Response:
        response = self._with_retries(_address(url, params), {})
        if response is None:
            raise HttpError(f"{_shown(httpx.URL(url))} answered 304 to a request that was not conditional", 304)
        return response

    def get_if_changed(self, url: str, params: Mapping[str, Any] | None = None) -> Response | None:
        """None if the server says that it is as it was at the last promoted pull."""
        address = _address(url, params)
        name = digest(str(address))
        if not (conditions := self._known.get(name)):
            response: Response | None = self.get(url, params)
        else:
            response = self._with_retries(address, conditions)
        if response:
            conditions = {ask: response.headers[told] for told, ask in _CONDITIONS.items() if told in response.headers}
        self.validators[name] = conditions or {}
        return response

    def _with_retries(self, address: httpx.URL, conditions: dict[str, str]) -> Response | None:
        backoff = tenacity.wait_exponential(FIRST_BACKOFF_SECONDS, max=30) + tenacity.wait_random(
            0, FIRST_BACKOFF_SECONDS
        )

        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome and state.outcome.exception()
            return max(backoff(state), getattr(error, "wait", None) or 0)

        def sleep(seconds: float) -> None:
            self._progress(f"waiting {seconds:.0f}s to ask {address.host} again")
            if self._stop.wait(seconds):
                raise HttpError(f"Lockgate was told to stop while {_shown(address)} was not answering")

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient),
            stop=tenacity.stop_after_attempt(self._settings.retries + 1),
            wait=wait,
            sleep=sleep,
            reraise=True,
        )
        try:
            return retrying(self._follow, address, conditions)
        except _Transient as error:
            if error.wait:
                raise Throttled(error.message, utc_now() + timedelta(seconds=error.wait)) from error
            raise

    def _follow(self, address: httpx.URL, conditions: dict[str, str]) -> Response | None:
        # By hand, because the library keeps every header but Authorization when it goes to another host.
        for _ in range(_MOST_REDIRECTS):
            headers = conditions | (self._headers if _origin(address) == self._home else {})
            self._progress(f"asking {address.host}")
            try:
                with self._client.stream("GET", address, headers=headers) as reply:
                    if reply.next_request:
                        address = reply.next_request.url
                        continue
                    if reply.status_code == 304 and conditions and _next_link(reply):
                        conditions = {}  # That this page is unchanged says nothing about the next.
                        continue
                    return None if reply.status_code == 304 else self._answer(reply)
            except httpx.TimeoutException:
                raise _Transient(
                    f"{_shown(address)} did not answer within {duration(self._settings.timeout)}"
                ) from None
            except (httpx.UnsupportedProtocol, httpx.InvalidURL):
                raise HttpError(f"{_shown(address)} is not an http or https URL") from None
            except (httpx.LocalProtocolError, UnicodeEncodeError):
                raise HttpError("one of its headers has a character that HTTP does not allow") from None
            except httpx.HTTPError as error:
                cause = error if isinstance(error, httpx.NetworkError) else quoted(error, error_kind(error))
                raise _Transient(f"the request to {_shown(address)} failed: {cause}") from error
        raise HttpError(f"{_shown(address)} redirects more than {_MOST_REDIRECTS} times")

    def _answer(self, reply: httpx.Response) -> Response:
        where, content = _shown(reply.url), self._content(reply)
        try:
            body, problem = _parsed(content), None
        except (ValueError, RecursionError) as error:
            body, problem = None, error
        if reply.status_code == 200:
            if problem:
                cause = quoted(problem, type(problem).__name__)
                raise _Transient(f"the answer of {where} is cut off, or is not JSON ({cause})")
            return Response(str(reply.url), reply.headers, body, _next_link(reply))
        detail = f": {quoted(one_line(scrub(json.dumps(body, default=str))[:300]))}" if body else ""
        message = f"{where} answered {reply.status_code} {reply.reason_phrase}{detail}"
        if reply.status_code not in _WORTH_RETRYING:
            raise HttpError(message, reply.status_code, body)
        transient = _Transient(message, reply.status_code, body)
        transient.wait = _requested_wait(reply)
        if transient.wait is None and reply.status_code == 429:
            transient.wait = _wait_in_words(content[:2000].decode(errors="replace"))
        if transient.wait and transient.wait > LONGEST_WAIT_SECONDS:
            raise Throttled(message, utc_now() + timedelta(seconds=min(transient.wait, 86_400)))
        raise transient

    def _content(self, reply: httpx.Response) -> bytes:
        limit, allowed = self._settings.max_megabytes * 1_000_000, self._settings.timeout * 10
        deadline, content = time.monotonic() + allowed.total_seconds(), bytearray()
        for piece in reply.iter_bytes():
            content += piece
            self._progress(f"{len(content) / 1_000_000:.1f} MB from {reply.url.host}")
            if len(content) > limit:
                size = self._settings.max_megabytes
                raise HttpError(f"the answer of {_shown(reply.url)} is larger than max_megabytes, which is {size:g}")
            if time.monotonic() > deadline:
                raise HttpError(f"the answer of {_shown(reply.url)} took longer than {duration(allowed)}")
        return bytes(content)


def _parsed(content: bytes) -> Any:
    """The standard library is slower, but also takes NaN, half an emoji and UTF-16, and names any fault."""
    try:
        return jiter.from_json(content, allow_inf_nan=False, float_mode="decimal")
    except ValueError:
        return json.loads(content, parse_float=Decimal)


def _address(url: str, params: Mapping[str, Any] | None) -> httpx.URL:
    given = {name: value for name, value in (params or {}).items() if value not in (None, "")}
    try:
        return httpx.URL(url).copy_merge_params(given) if given else httpx.URL(url)
    except httpx.InvalidURL as error:
        raise HttpError(f"a URL is malformed: {quoted(error)}") from None


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _shown(url: httpx.URL) -> str:
    """Without the query or user, where keys travel."""
    url = url.copy_with(query=None, fragment=None, userinfo=b"")
    return quoted(url, f"{url.scheme}://{url.netloc.decode()}/…")


def _next_link(reply: httpx.Response) -> str | None:
    """The library's own reading of this header ends a URL at a semicolon, and knows only one relation a link."""
    for link in _LINK.finditer(reply.headers.get("link", "")):
        relations = (text or bare for name, text, bare in _LINK_PARAMETER.findall(link[2]) if name.lower() == "rel")
        if "next" in next(relations, "").strip("' ").lower().split():
            return link[1].strip()
    return None


def _wait_in_words(text: str) -> float | None:
    """Some services ask only in the body: "Please try again in one minute"."""
    if not (match := _WAIT_IN_WORDS.search(text)):
        return None
    amount, unit = (match[1] or "the next").lower(), _UNIT_SECONDS[(match[2] or "day").lower()]
    if amount == "the next":
        return unit - time.time() % unit
    return unit * (int(amount) if amount.isdecimal() else 1)


def _requested_wait(reply: httpx.Response) -> float | None:
    resets = ("x-ratelimit-reset", "ratelimit-reset") if reply.status_code == 429 else ()
    for value in filter(None, map(reply.headers.get, ("retry-after", *resets))):
        try:
            until: datetime | float = (
                float(value) if value.replace(".", "", 1).isdecimal() else parsedate_to_datetime(value)
            )
        except ValueError:
            continue
        seconds = as_utc(until).timestamp() if isinstance(until, datetime) else until
        # A reset header is a delay for some services, and for others an epoch time in seconds or in parts of one.
        seconds /= next((parts for parts in (10**9, 10**6, 10**3) if seconds > 10**9 * parts), 1)
        return max(0, seconds - time.time() if seconds > 10**9 else seconds)
    return None
