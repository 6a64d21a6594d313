"""How `add` finds out a service's paging: it tries what the first answer suggests, until a second page proves one."""

import re
from collections.abc import Iterator
from typing import Any

from pipeline.errors import Failure, Throttled
from pipeline.sources.feed import Feed
from pipeline.sources.http import IN_BODY, HttpSource, Paging
from pipeline.sources.http.envelope import Envelope, at_path, records_in
from pipeline.sources.http.paging import PagedList
from pipeline.sources.http.tally import are_mostly_alike
from pipeline.sources.web.exchange import HttpError, Response
from pipeline.values import Row

_PAGE_SIZES = ("limit", "per_page", "page_size", "pageSize")
_TOKEN_PARAMETERS = ("cursor", "after", "start_cursor")
_OFFSETS = ("offset", "skip", "startAt", "$offset")
# An answer with more records is no page of a longer list, unless it says so.
_LARGEST_PAGE = 1000
# How services refuse a parameter that they do not know, or that a URL's signature does not cover.
_REFUSALS = (400, 401, 403, 404, 422)
Guess = dict[str, str]


def proven_paging(source: HttpSource, feed: Feed, first: Response) -> Guess | None:
    records = records_in(first, source.records, is_first=True)
    envelope = Envelope(first, source.records)
    _, total = envelope.total() or ("", 0)
    says_more = envelope.sign_of_more(1, by_count=True, by_token=True) or total > len(records)
    if says_more and (found := _first_proven(source, feed, first)):
        return found
    if not 0 < len(records) <= _LARGEST_PAGE:
        return None
    # A list that fits one page shows its paging if the pages are made smaller.
    for size in _places(source, _PAGE_SIZES) if len(records) > 1 else ():
        small = _answer(source, feed, {size: 1})
        if small and len(small[1]) == 1 and (found := _first_proven(source, feed, small[0], size)):
            return found
    if says_more:
        return None
    return next((guess for guess in _positions(source, first) if _is_heeded(source, feed, guess, records)), None)


def _answer(source: HttpSource, feed: Feed, changes: dict[str, Any]) -> tuple[Response, list[Row]] | None:
    """To the first request with other parameters. None if the service refuses them."""
    page = PagedList(source, feed, {}).first
    for parameter, value in changes.items():
        page = page.having(parameter, value)
    try:
        response = page.fetch(feed.http)
        return response, records_in(response, source.records, is_first=False)
    except Failure as failure:
        _raise_unless_refusal(failure)
        return None


def _is_heeded(source: HttpSource, feed: Feed, guess: Guess, records: list[Row]) -> bool:
    """For an answer that tells nothing of more: the place after it has other records or none, and the start has these.

    The start is asked for too, since a service may filter by what it does not know, or change with each request.
    """

    def is_alike(changes: dict[str, Any]) -> bool | None:
        answer = _answer(source, feed, changes)
        return answer and are_mostly_alike(answer[1], records)

    if "last" in guess:
        after = _answer(source, feed, {guess["param"]: at_path(records[-1], guess["last"])})
        return bool(after and not after[1] and Envelope(after[0], source.records).is_last(1, by_count=False))
    (name,) = guess.values()
    if PagedList(source, feed, {}).first.value(name) is not None:
        return False  # The user has asked for one page.
    following, starts = (2, (1, 0)) if "page" in guess else (len(records), (0,))
    return is_alike({name: following}) is False and any(is_alike({name: start}) for start in starts)


def _first_proven(source: HttpSource, feed: Feed, first: Response, size: str | None = None) -> Guess | None:
    """A link needs no proof, since the service itself says where it leads."""
    proven = (guess for guess in _guesses(source, first) if "next" in guess or _is_proven(source, feed, guess, size))
    return next(proven, None)


def _places(source: HttpSource, names: tuple[str, ...]) -> list[str]:
    return [f"{IN_BODY}{name}" for name in names if source.body is not None] + list(dict.fromkeys(names))


def _guesses(source: HttpSource, first: Response) -> Iterator[Guess]:
    """The likeliest first."""
    for path, token in Envelope(first, source.records).next_tokens():
        if re.match(r"https?://|[/?]", str(token)):
            yield {"next": path.removesuffix(".href")}
        else:
            # next_cursor goes back as cursor, and nextPageToken as pageToken.
            name = path.rpartition(".")[2]
            bare = re.sub(r"^[nN]ext[_-]?(.)", lambda match: match[1].lower(), name)
            yield from ({"token": path, "param": one} for one in _places(source, (bare, name, *_TOKEN_PARAMETERS)))
    if first.next_link:
        yield {"next": "link"}
    yield from _positions(source, first)


def _positions(source: HttpSource, first: Response) -> Iterator[Guess]:
    """The forms that need nothing from the answer but its records."""
    envelope = Envelope(first, source.records)
    by_number = [{"page": name} for name in _places(source, ("page",))]
    yield from by_number if envelope.page_number() is not None else ()
    if any(at_path(record, "id") for record in records_in(first, source.records, is_first=True)[-1:]):
        yield from ({"last": "id", "param": name} for name in _places(source, ("starting_after",)))
    yield from by_number if envelope.page_number() is None else ()
    yield from ({"offset": name} for name in _places(source, _OFFSETS))


def _is_proven(source: HttpSource, feed: Feed, guess: dict[str, Any], size: str | None) -> bool:
    """A service ignores a parameter that it does not know, and sends the first page again."""
    pages = PagedList(source.model_copy(update={"paging": Paging(**guess)}), feed, {})
    pages.first = pages.first.having(size, 1) if size else pages.first
    filled: Iterator[list[Row]] = filter(None, (list(part.rows) for part in pages.read()))
    try:
        first, second = next(filled, []), next(filled, [])
    except Failure as failure:
        _raise_unless_refusal(failure)
        return False
    return bool(second) and not are_mostly_alike(second, first)


def _raise_unless_refusal(failure: Failure) -> None:
    """A service that is down proves nothing either way."""
    if isinstance(failure, Throttled) or (isinstance(failure, HttpError) and failure.status not in _REFUSALS):
        raise failure
