"""`for_each`: one list for each row of a parent table, a few at a time."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from secrets import token_hex
from typing import Any, NamedTuple

from pipeline.definition.schema import OF_PARENT, VALUE
from pipeline.errors import Failure, Throttled
from pipeline.overlap import in_threads
from pipeline.quoting import quoted
from pipeline.sources.feed import Feed, Records
from pipeline.sources.http import HttpSource
from pipeline.sources.http.paging import PagedList
from pipeline.sources.web.exchange import HttpError
from pipeline.values import Row, digest
from pipeline.wording import count

_GONE = (404, 410)
# Each batch of records costs the same to flatten, however small it is.
_RECORDS_TOGETHER = 1000


class _Answer(NamedTuple):
    records: list[Row]
    is_complete: bool
    # How the service said that it does not know the parent.
    refusal: str | None = None


def pull_for_each(settings: HttpSource, feed: Feed, expected: Iterable[str]) -> Iterator[Records]:
    """Each record gets those of its parent's columns that are `expected` of it."""
    wanted = [name.removeprefix(OF_PARENT) for name in expected if name.startswith(OF_PARENT)]
    salt = feed.cursor.setdefault("salt", token_hex(16))
    parents = _distinct(feed.tables[str(settings.for_each)], settings.parent_columns, wanted, salt)
    # Each parent has a state of its own, so that a new one is read from its beginning.
    states = {name: feed.cursor.get("parents", {}).get(name, {}) for name in parents}
    waiting, is_complete, refusals, newly_gone = list[Row](), True, list[str](), 0
    calls = ((settings, feed, states[name], parent, wanted) for name, parent in parents.items())
    with closing(in_threads(_ask, calls, settings.parallel)) as answers:
        for number, (name, answer) in enumerate(zip(parents, answers, strict=True), 1):
            feed.progress(f"{number:,} of {len(parents):,} in {settings.for_each}")
            waiting += answer.records
            is_complete &= answer.is_complete
            if answer.refusal:
                refusals.append(answer.refusal)
                newly_gone += "gone" not in states[name]
                states[name] = {"gone": True}
            else:
                states[name].pop("gone", None)
            if len(waiting) >= _RECORDS_TOGETHER or number == 1:  # The first is all that `doctor` waits for.
                yield Records(waiting, complete=is_complete)
                waiting = []
    if refusals and len(refusals) == len(parents):
        raise Failure(f"it knows no row of {settings.for_each}: {refusals[0]}", "Check the source's url and auth.")
    if newly_gone:
        feed.warnings.append(f"The service does not know {count(newly_gone)} of {settings.for_each}, taken as deleted.")
    feed.cursor["parents"] = {name: state for name, state in states.items() if state}
    yield Records(waiting, complete=is_complete)


def _distinct(rows: list[Row], asked_by: list[str], wanted: list[str], salt: str) -> dict[str, Row]:
    """By a digest of the columns in use, which is salted as it outlasts a parent that is forgotten.

    A row that lacks a value for the request has nothing to ask for.
    """
    used = ({name: row[name] for name in (*asked_by, *wanted)} for row in rows)
    return {digest(salt, row)[:16]: row for row in used if all(row[name] not in (None, "") for name in asked_by)}


def _ask(settings: HttpSource, feed: Feed, state: dict[str, Any], parent: Row, wanted: list[str]) -> _Answer:
    pages = PagedList(settings, feed, state, parent)
    try:
        parts = list(pages.read())
    except Throttled:
        raise
    except Failure as failure:
        if isinstance(failure, HttpError) and failure.status in _GONE and not pages.has_begun:
            return _Answer([], True, failure.message)
        values = ", ".join(f"{name} {parent[name]}" for name in settings.parent_columns)
        which = quoted(f"{settings.for_each} with {values}", f"a row of {settings.for_each}")
        raise Failure(f"for {which}, {failure.message}", failure.advice) from failure
    shared = {f"{OF_PARENT}{name}": parent[name] for name in wanted}
    records = [(item if isinstance(item, dict) else {VALUE: item}) | shared for part in parts for item in part.rows]
    return _Answer(records, all(part.complete for part in parts))
