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

_PAGE_SIZES = ("limit", "per_page", "page_size")
_TOKEN_PARAMETERS = ("cursor", "after", "start_cursor")
_OFFSETS = ("offset", "skip", "startAt")
# An answer with more records is no page of a longer list, unless it says so.
_LARGEST_PAGE = 1000
# How services refuse a parameter that they do not know.
_REFUSALS = (400, 404, 422)
Guess = dict[str, str]


def proven_paging(source: HttpSource, feed: Feed, first: Response) -> Guess | None:
    records = records_in(first, source.records, is_first=True)
    envelope = Envelope(first, source.records)
    says_more = envelope.sign_of_more(1, by_count=True, by_token=True) or (envelope.total() or ("", 0))[1] > len(
        records
    )
    if says_more and (found := _first_proven(source, feed, first)):
        return found
    # A list that fits one page shows its paging if the pages are made smaller.
    for size in _places(source, _PAGE_SIZES) if 1 < len(records) <= _LARGEST_PAGE else ():
        try:
            small = PagedList(source, feed, {}).first.having(size, 1).fetch(feed.http)
            if len(records_in(small, source.records, is_first=True)) == 1:
                return _first_proven(source, feed, small, size)
        except Failure as failure:
            _unless_about_the_guess(failure)
    return None


def _first_proven(source: HttpSource, feed: Feed, first: Response, size: str | None = None) -> Guess | None:
    """A link needs no proof, since the service itself says where it leads."""
    proven = (guess for guess in _guesses(source, first) if "next" in guess or _is_proven(source, feed, guess, size))
    return next(proven, None)


def _places(source: HttpSource, names: tuple[str, ...]) -> list[str]:
    return [f"{IN_BODY}{name}" for name in names if source.body is not None] + list(dict.fromkeys(names))


def _guesses(source: HttpSource, first: Response) -> Iterator[Guess]:
    """The likeliest first."""
    envelope = Envelope(first, source.records)
    for path, token in envelope.next_tokens():
        if re.match(r"https?://|[/?]", str(token)):
            yield {"next": path.removesuffix(".href")}
        else:
            # next_cursor goes back as cursor, and nextPageToken as pageToken.
            name = path.rpartition(".")[2]
            bare = re.sub(r"^[nN]ext[_-]?(.)", lambda match: match[1].lower(), name)
            yield from ({"token": path, "param": one} for one in _places(source, (bare, name, *_TOKEN_PARAMETERS)))
    if first.next_link:
        yield {"next": "link"}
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
        _unless_about_the_guess(failure)
        return False
    return bool(second) and not are_mostly_alike(second, first)


def _unless_about_the_guess(failure: Failure) -> None:
    """A service that is down proves nothing either way."""
    if isinstance(failure, Throttled) or (isinstance(failure, HttpError) and failure.status not in _REFUSALS):
        raise failure
