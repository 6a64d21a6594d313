"""An answer's records, and what it says about them: how many there are in all, and whether more follow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.sources.web.exchange import Response
from pipeline.values import Row

# Names are compared in lower case and without punctuation, so that hasMore and has_more are one.
_WRAPPERS = re.compile(
    r"meta(data)?|responsemetadata|additionaldata|info|links|cursors?|pag(es?|er|ing|ination)(info|meta)?"
)
_MORE = re.compile(
    r"(has|is)?more(results|records|items|pages|data)?(available|incollection)?|hasnext(page)?|(is)?truncated"
)
_LAST = re.compile(r"is(last|lastpage)")
_NEXT = re.compile(
    r"(odata)?next(page|records)?(token|cursor|url|uri|link|offset|start|key|marker)?"
    r"|continuation(token)?|lastevaluatedkey"
)
# Some services name the next page so, and others the present one, or the end of the last.
_MAYBE_NEXT = re.compile(r"(end|after)?cursor|after|offset")
_PAGES = re.compile(r"(total|num|nb|numberof)?pages|(total)?pages?count|totalpage|lastpage")
_PAGE = re.compile(r"(current)?page(number)?")
_TOTAL = re.compile(r"total(count|results|records|items|entries|elements|rows|size|hits)?|odatacount|nbhits|numfound")
# Without one of these beside it, a `count` may well be the size of a page.
_BESIDE_A_TOTAL_COUNT = re.compile(r"next|limit|perpage|pagesize")
_BESIDE_A_NESTED_TOTAL = re.compile(r"limit|perpage|pagesize|maxresults")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_HEADERS = ("x-total-count", "x-total", "x-wp-total", "x-total-pages", "x-wp-totalpages", "x-next-page")


def at_path(document: Any, path: str) -> Any:
    """None if there is nothing there."""
    if isinstance(document, dict) and path in document:
        return document[path]
    for step in filter(None, path.split(".")):
        document = document.get(step) if isinstance(document, dict) else None
    return document


def has_path(document: Any, path: str) -> bool:
    """Even if what is there is null."""
    above, _, name = path.rpartition(".")
    holders = ((document, path), (at_path(document, above), name))
    return any(isinstance(holder, dict) and key in holder for holder, key in holders)


def records_in(response: Response | None, path: str, is_first: bool) -> list[Row]:
    """After the first page, null or no content is an empty one."""
    body = response.json if response else None
    records = at_path(body, path)
    if records is None and not is_first and (body is None or has_path(body, path)):
        return []
    if not isinstance(records, list):
        found = f" It has {', '.join(list(body)[:10])}." if isinstance(body, dict) else ""
        raise Failure(f"the answer has no list of records{f' at {path}' if path else ''}.{quoted(found, '')}")
    return records


def whole_number(value: Any) -> int | None:
    return int(value) if isinstance(value, int | str) and re.fullmatch(r"[0-9]{1,18}", str(value)) else None


@dataclass(frozen=True)
class _Field:
    place: str
    name: str
    value: Any


class Envelope:
    """The fields beside an answer's records or in a wrapper such as `meta`, and its headers."""

    def __init__(self, response: Response, records: str) -> None:
        self._in_body = list(_fields(response.json, "", records))
        self._fields, self._url, self._holder = self._in_body.copy(), unquote(response.url), records.rpartition(".")[0]
        for header in (header for header in _HEADERS if header in response.headers):
            name = re.sub(r"^x-(wp-)?|-", "", header)
            self._fields.append(_Field(f"the header {header}", name, response.headers[header]))
        if response.next_link:
            self._fields.append(_Field("the Link header", "next", response.next_link))

    def _named(self, pattern: re.Pattern[str]) -> list[_Field]:
        return [field for field in self._fields if pattern.fullmatch(field.name)]

    def _numbers(self, pattern: re.Pattern[str]) -> list[tuple[str, int]]:
        numbers = ((field.place, whole_number(field.value)) for field in self._named(pattern))
        return [(place, number) for place, number in numbers if number is not None]

    def total(self) -> tuple[str, int] | None:
        """Where it stands, and what it is."""
        counts = self._numbers(re.compile("count")) if self._named(_BESIDE_A_TOTAL_COUNT) else []
        return next(iter(self._numbers(_TOTAL) + counts), None)

    def _flags(self) -> list[tuple[_Field, bool]]:
        """Each with whether it says that more follow."""
        flags = [(field, True) for field in self._named(_MORE)] + [(field, False) for field in self._named(_LAST)]
        stated = ((field, means_more, str(field.value).lower()) for field, means_more in flags)
        return [(field, _TRUTH[text] == means_more) for field, means_more, text in stated if text in _TRUTH]

    def page_number(self) -> int | None:
        return next((number for _, number in self._numbers(_PAGE)), None)

    def is_last(self, pages_read: int, *, by_count: bool) -> bool:
        """Whether it says so beyond doubt. `truncated` may be about the records, and a `last_page` may count from 0."""
        if flags := [more for field, more in self._flags() if "truncated" not in field.name]:
            return not any(flags)
        reached = self.page_number()
        return by_count and any(
            number <= ((reached or 0) if "last" in place.lower() else pages_read)
            for place, number in self._numbers(_PAGES)
        )

    def next_tokens(self) -> Iterator[tuple[str, Any]]:
        """The paths in the body that seem to name the next page, each with its value."""
        for field in (field for field in self._in_body if _NEXT.fullmatch(field.name)):
            inner = field.value.items() if isinstance(field.value, dict) else [("", field.value)]
            yield from ((f"{field.place}.{name}".rstrip("."), value) for name, value in inner if is_token(value))
        yield from ((field.place, field.value) for field in self._possible_tokens())

    def _possible_tokens(self) -> list[_Field]:
        """A number, a time or an echo of the request is more likely about the present page."""
        texts = (field for field in self._named(_MAYBE_NEXT) if isinstance(field.value, str))
        return [field for field in texts if field.value.strip("0123456789+-:.TZ ") and field.value not in self._url]

    def sign_of_more(self, pages_read: int, *, by_count: bool, by_token: bool) -> str | None:
        """In words. Some services name a next page on every one, so a plain no or a count overrules that."""
        if flags := self._flags():
            return next((f"{field.place} is {str(field.value).lower()}" for field, more in flags if more), None)
        page = max([pages_read, *(number for _, number in self._numbers(_PAGE))])
        if by_count and (pages := self._numbers(_PAGES)):
            return next((f"{place} is {number:,}" for place, number in pages if number > page), None)
        tokens = [field for field in self._named(_NEXT) if is_token(field.value)]
        if page == 1:
            tokens += [field for field in self._possible_tokens() if field.place.rpartition(".")[0] == self._holder]
        return f"{tokens[0].place} names a next page" if tokens and by_token else None


def _plain(key: str) -> str:
    return re.sub(r"[^a-z]", "", key.lower())


def telling_part(path: str) -> str | None:
    """Of a field beside a nested list: the step of its path, if any, that may say that the list is longer."""
    patterns = (_MORE, _LAST, _NEXT, _TOTAL, _BESIDE_A_NESTED_TOTAL)
    return next((step for step in path.split(".") if any(one.fullmatch(_plain(step)) for one in patterns)), None)


def sign_of_truncation(beside: Row, length: int) -> str | None:
    """For a nested list. There a bare `total` is more likely an amount of money, unless a page's size is stated."""
    if not any(_BESIDE_A_NESTED_TOTAL.fullmatch(_plain(name)) for name in beside):
        beside = {name: value for name, value in beside.items() if _plain(name) != "total"}
    envelope = Envelope(Response("", {}, beside, None), "")
    if (total := envelope.total()) and total[1] > length:
        return f"{total[0]} is {total[1]:,} and it has {length:,}"
    return envelope.sign_of_more(1, by_count=False, by_token=True)


def _fields(document: Any, prefix: str, records: str) -> Iterator[_Field]:
    for key, value in document.items() if isinstance(document, dict) else ():
        path, name = f"{prefix}{key}", _plain(key)
        if path != records:
            yield _Field(path, name, value)
            if records.startswith(f"{path}.") or (_WRAPPERS.fullmatch(name) and path.count(".") < 5):
                yield from _fields(value, f"{path}.", records)


def is_token(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(is_token, value.values()))
    return bool(value) and value not in ("0", -1, "-1")
