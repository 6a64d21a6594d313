"""The HTTP client that all web sources share. Several threads may use one."""

import json
import re
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from functools import cache
from io import BytesIO
from typing import IO, Any

import httpx
import jiter
import tenacity

from pipeline import secrets
from pipeline.errors import Advice, Throttled
from pipeline.quoting import error_kind, quoted
from pipeline.sources.pull import Request
from pipeline.sources.web.authentication import Authentication
from pipeline.sources.web.connection import Connection, seconds_apart
from pipeline.sources.web.exchange import HttpError, NotJson, Response
from pipeline.sources.web.pacing import Pace, is_rate_limited, requested_wait, wait_in_words
from pipeline.values import as_text, digest, json_text, utc_now
from pipeline.wording import duration, one_line

FIRST_BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 90
_MOST_REDIRECTS = 10
_CHECK_AUTH = Advice.to_set("auth", "Check the source's secrets. If it has none, set {}.")
# Each group is named for the format that such a content type stands for.
_FILE_TYPES = re.compile(
    r"(?P<csv>csv|separated)|(?P<jsonl>ndjson|jsonl)|(?P<parquet>parquet)|(?P<xlsx>spreadsheetml)|zip|octet-stream",
    re.I,
)
# 202 is how some services say "not ready, ask again".
_WORTH_RETRYING = (202, 408, 429, 500, 502, 503, 504)
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
# RFC 8288. A quoted value may hold any of the marks that otherwise end a parameter or a link.
_LINK_PARAMETER = re.compile(r"""\s*;\s*([^\s=;,]*)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;,]*)))?""")
_LINK = re.compile(rf"<([^<>]*)>((?:{_LINK_PARAMETER.pattern})*+)")


class _Transient(HttpError):
    wait: float | None = None
    is_limited = False


@dataclass(frozen=True)
class _Call:
    address: httpx.URL
    # For the host of `address` only.
    headers: Mapping[str, str] = field(default_factory=dict)
    # With one it is a POST.
    body: bytes | None = None
    conditions: Mapping[str, str] = field(default_factory=dict)
    # Where the answer goes, if it is not to be read as JSON.
    file: IO[bytes] | None = None
    is_for_token: bool = False


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # Loading the certificates takes longer than a whole poll.


class Client:
    def __init__(
        self,
        settings: Connection,
        home: str,
        request: Request,
        progress: Callable[[str], None],
        status_within: Callable[[Any], int | None] = lambda body: None,
    ) -> None:
        """Only the host of `home` gets the credentials. `status_within` finds an error in an answer that says 200."""
        self._settings, self._status_within = settings, status_within
        self._home = _origin(_address(home, None))
        self._headers = _filled(request.workspace.expand_all(settings.headers))
        self._authentication = settings.auth and Authentication(settings.auth, request.workspace)
        self._known: dict[str, dict[str, str]] = request.validator or {}
        self._stop, self._progress = request.stop, progress
        self._pace = Pace(seconds_apart(settings.rate_limit) if settings.rate_limit else 0, self._sleep)
        self._answers = 0
        self._client = httpx.Client(
            timeout=settings.timeout.total_seconds(), verify=_tls(), headers={"User-Agent": "lockgate"}
        )
        # What the next pull's conditional requests will send.
        self.validators: dict[str, dict[str, str]] = {}

    def close(self) -> None:
        self._client.close()

    def is_home(self, url: str) -> bool:
        return _origin(_address(url, None)) == self._home

    def get(
        self, url: str, params: Mapping[str, Any] | None = None, *, headers: Mapping[str, Any] | None = None
    ) -> Response:
        return self._unconditionally(_Call(_address(url, params), _filled(headers)))

    def post(
        self, url: str, body: Any, params: Mapping[str, Any] | None = None, *, headers: Mapping[str, Any] | None = None
    ) -> Response:
        """The body is sent as JSON. It may be sent again, so it must only ask, and change nothing."""
        own = {"content-type": "application/json"} | _filled(headers)
        return self._unconditionally(_Call(_address(url, params), own, json_text(body).encode()))

    def get_if_changed(
        self,
        url: str,
        params: Mapping[str, Any] | None = None,
        *,
        headers: Mapping[str, Any] | None = None,
        file: IO[bytes] | None = None,
    ) -> Response | None:
        """None if the server says that it is as it was at the last promoted pull. A `file` gets it unparsed."""
        address = _address(url, params)
        name = digest(str(address))
        conditions = self._known.get(name) or {}
        call = _Call(address, _filled(headers), conditions=conditions, file=file)
        if response := self._with_retries(call) if conditions else self._unconditionally(call):
            conditions = {ask: response.headers[told] for told, ask in _CONDITIONS.items() if told in response.headers}
        self.validators[name] = conditions
        return response

    def _post_form(self, url: str, form: str, headers: dict[str, str]) -> Any:
        own = headers | {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
        return self._unconditionally(_Call(_address(url, None), own, form.encode(), is_for_token=True)).json

    def _unconditionally(self, call: _Call) -> Response:
        if (response := self._with_retries(call)) is None:
            raise HttpError(f"{_shown(call.address)} answered 304 to a request that was not conditional", 304)
        return response

    def _sleep(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise HttpError("Lockgate was told to stop while it was waiting to ask again")

    def _with_retries(self, call: _Call) -> Response | None:
        backoff = tenacity.wait_exponential(FIRST_BACKOFF_SECONDS, max=30) + tenacity.wait_random(
            0, FIRST_BACKOFF_SECONDS
        )
        failures, answers = 0, self._answers

        def gives_up(state: tenacity.RetryCallState) -> bool:
            """To lose a rate limit's places to other calls is no failure, since the pull gets on."""
            nonlocal failures, answers
            is_limited = getattr(state.outcome and state.outcome.exception(), "is_limited", False)
            if not is_limited or answers == self._answers:
                failures += 1
            answers = self._answers
            return failures > self._settings.retries

        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome and state.outcome.exception()
            return max(backoff(state), getattr(error, "wait", None) or 0)

        def sleep(seconds: float) -> None:
            self._progress(f"waiting {seconds:.0f}s to ask {call.address.host} again")
            self._pace.pause(seconds)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient), stop=gives_up, wait=wait, sleep=sleep, reraise=True
        )
        try:
            return retrying(self._authenticated, call)
        except _Transient as error:
            if error.wait:
                raise Throttled(error.message, utc_now() + timedelta(seconds=error.wait)) from error
            raise

    def _authenticated(self, call: _Call) -> Response | None:
        self._pace.take_turn()
        if call.is_for_token or not self._authentication:
            return self._follow(call, "")
        authorization = self._authentication.header(self._post_form)
        try:
            return self._follow(call, authorization)
        except HttpError as error:
            if error.status != 401 or not self._authentication.can_renew:
                raise
        self._pace.take_turn()
        return self._follow(call, self._authentication.header(self._post_form, refused=authorization))

    def _follow(self, call: _Call, authorization: str) -> Response | None:
        # By hand, because the library keeps every header but Authorization when it goes to another host.
        address, asked = call.address, _origin(call.address)
        for _ in range(_MOST_REDIRECTS):
            headers = httpx.Headers()
            self._progress(f"asking {address.host}")
            try:
                headers.update(call.conditions)
                if _origin(address) == self._home:
                    headers.update(self._headers | ({"authorization": authorization} if authorization else {}))
                if _origin(address) == asked:
                    headers.update(call.headers)
                elif call.body is not None:
                    raise HttpError(f"{_shown(call.address)} redirects to another host, which may not see the request")
                method = "GET" if call.body is None else "POST"
                with self._client.stream(method, address, headers=headers, content=call.body) as reply:
                    if reply.next_request:
                        address = reply.next_request.url
                        # Any other status moves the request as it is. Without its body it would ask for something else.
                        if reply.status_code == 303:
                            call = replace(call, body=None)
                        continue
                    if reply.status_code == 304 and call.conditions and _next_link(reply):
                        call = replace(call, conditions={})  # That this page is unchanged says nothing about the next.
                        continue
                    response = None if reply.status_code == 304 else self._answer(call, reply)
                    self._answers += 1
                    return response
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

    def _answer(self, call: _Call, reply: httpx.Response) -> Response:
        status = reply.status_code
        if call.file and status == 200:
            self._receive(reply, call.file)
            return Response(str(reply.url), reply.headers, None, _next_link(reply))
        self._receive(reply, buffer := BytesIO())
        content, body = buffer.getvalue(), None
        try:
            body = _parsed(content)
        except (ValueError, RecursionError) as problem:
            if status == 200:
                cause = quoted(problem, type(problem).__name__)
                if told := _FILE_TYPES.search(reply.headers.get("content-type", "")):
                    raise NotJson(f"the answer of {_shown(reply.url)} is not JSON", told.lastgroup) from None
                raise _Transient(f"the answer of {_shown(reply.url)} is cut off, or is not JSON ({cause})") from None
        if status == 200:
            status = self._status_within(body) or 200
        if status == 200:
            return Response(str(reply.url), reply.headers, body, _next_link(reply))
        if call.is_for_token:
            secrets.remember_named(body)
        detail = f": {quoted(one_line(secrets.scrub(json.dumps(body, default=str))[:300]))}" if body else ""
        words = "with an error" if reply.status_code == 200 else f"{status} {reply.reason_phrase}"
        message, is_limited = f"{_shown(reply.url)} answered {words}{detail}", is_rate_limited(status, reply.headers)
        if status not in _WORTH_RETRYING and not is_limited:
            raise HttpError(message, status, body, _CHECK_AUTH if status == 401 else "")
        transient = _Transient(message, status, body)
        transient.is_limited, transient.wait = is_limited, requested_wait(reply.headers, is_limited=is_limited)
        if transient.wait is None and is_limited:
            transient.wait = wait_in_words(content[:2000].decode(errors="replace"))
        if transient.wait and transient.wait > LONGEST_WAIT_SECONDS:
            raise Throttled(message, utc_now() + timedelta(seconds=min(transient.wait, 86_400)))
        raise transient

    def _receive(self, reply: httpx.Response, file: IO[bytes]) -> None:
        limit, allowed = self._settings.max_megabytes * 1_000_000, self._settings.timeout * 10
        deadline, received = time.monotonic() + allowed.total_seconds(), 0
        # An earlier attempt may have left a part.
        file.seek(0)
        file.truncate()
        for piece in reply.iter_bytes():
            received += file.write(piece)
            self._progress(f"{received / 1_000_000:.1f} MB from {reply.url.host}")
            if received > limit:
                size = self._settings.max_megabytes
                raise HttpError(f"the answer of {_shown(reply.url)} is larger than max_megabytes, which is {size:g}")
            if time.monotonic() > deadline:
                raise HttpError(f"the answer of {_shown(reply.url)} took longer than {duration(allowed)}")


def _filled(headers: Mapping[str, Any] | None) -> dict[str, str]:
    texts = {name.lower(): (as_text(value) or "").strip() for name, value in (headers or {}).items()}
    secrets.remember_named(texts)
    return {name: text for name, text in texts.items() if text}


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
