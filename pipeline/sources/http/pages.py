"""The request for one page, and how each kind of paging gets from there to the next."""

import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from pipeline.errors import Failure
from pipeline.sources.http import IN_BODY, Paging
from pipeline.sources.http.envelope import at_path, is_token, whole_number
from pipeline.sources.web.client import Client
from pipeline.sources.web.exchange import Response
from pipeline.values import Row

_IN_HEADER = "header."
_POSITION = re.compile(r"(.*[^a-z])?((?<!per.)p|(?<!per.)page|offset|skip|start)[^a-z]*(number|index|at|no)?\]?", re.I)


@dataclass(frozen=True)
class Page:
    url: str
    params: dict[str, Any]
    body: dict[str, Any] | None
    # It is asked for by a number, so it skips a record if one has gone from an earlier page.
    by_position: bool = False

    @property
    def parameters(self) -> dict[str, Any]:
        """With those in the URL."""
        return dict(parse_qsl(urlsplit(self.url).query)) | self.params

    def fetch(self, http: Client) -> Response:
        return http.get(self.url, self.params) if self.body is None else http.post(self.url, self.body, self.params)

    def value(self, parameter: str) -> Any:
        if parameter.startswith(IN_BODY):
            return at_path(self.body, parameter.removeprefix(IN_BODY))
        return self.parameters.get(parameter)

    def having(self, parameter: str, value: Any, *, by_position: bool = False) -> "Page":
        if parameter.startswith(IN_BODY):
            body = _with_value(self.body, parameter.removeprefix(IN_BODY), value)
            return replace(self, body=body, by_position=by_position)
        return replace(self, params=self.params | {parameter: value}, by_position=by_position)


def _with_value(document: Any, path: str, value: Any) -> dict[str, Any]:
    name, _, rest = path.partition(".")
    fields: dict[str, Any] = document if isinstance(document, dict) else {}
    return fields | {name: _with_value(fields.get(name), rest, value) if rest else value}


def _is_position(parameter: str, value: Any) -> bool:
    return whole_number(value) is not None and bool(_POSITION.fullmatch(parameter))


def page_at_link(paging: Paging, page: Page, response: Response, http: Client) -> Page | None:
    link = response.next_link if paging.next == "link" else at_path(response.json, str(paging.next))
    if not (link := link.get("href", link) if isinstance(link, dict) else link):
        return None
    if not isinstance(link, str):
        raise Failure(f"{paging.next} is no URL", "If the answer has a token there, set paging to {token, param}.")
    url = urljoin(response.url, link)
    if page.body is not None and not http.is_home(url):
        raise Failure("its next page is on another host, which may not see the request's body")
    return Page(url, {}, page.body, any(_is_position(*pair) for pair in parse_qsl(urlsplit(url).query)))


def page_at_token(paging: Paging, page: Page, response: Response, records: list[Row]) -> Page | None:
    path, parameter = str(paging.token), str(paging.param)
    is_header = path.startswith(_IN_HEADER) and at_path(response.json, path) is None
    token = response.headers.get(path.removeprefix(_IN_HEADER)) if is_header else at_path(response.json, path)
    # An empty page may well have more after it. At the end, some services hand the token back.
    if not is_token(token) or (not records and token == page.value(parameter)):
        return None
    return page.having(parameter, token, by_position=_is_position(parameter, token))


def page_after_last(paging: Paging, page: Page, records: list[Row]) -> Page:
    if (last := at_path(records[-1], str(paging.last))) in (None, ""):
        raise Failure(f"the last record of a page has no {paging.last}, which its paging names")
    return page.having(str(paging.param), last)
