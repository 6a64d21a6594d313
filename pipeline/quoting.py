"""What a message or report may quote: only what is known to hold no sensitive value.

Text that Lockgate did not write is never known to be safe: a library's error, a service's answer, a cell that may
stand in the wrong column. It enters a message through `quoted`, which withholds it unless the work in hand is known to
concern nothing sensitive.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile

from pipeline.places import Place
from pipeline.records import Cause
from pipeline.secrets import MASK
from pipeline.values import Row

WITHHELD = "(its text is withheld, as it may quote a sensitive value)"
# A shorter text may stand in a note by chance.
_TELLING_LENGTH = 4

_is_harmless: ContextVar[Callable[[], bool]] = ContextVar("is_harmless", default=lambda: False)
_is_barred = ContextVar("is_barred", default=False)


@contextmanager
def quoting_if(is_harmless: Callable[[], bool]) -> Iterator[None]:
    """`is_harmless` tells whether the work inside concerns nothing sensitive. It is asked only on a failure."""
    before = _is_harmless.set(is_harmless)
    try:
        yield
    finally:
        _is_harmless.reset(before)


@contextmanager
def quoting_barred(is_barred: bool) -> Iterator[None]:
    """Whatever the work inside believes of itself."""
    before = _is_barred.set(is_barred)
    try:
        yield
    finally:
        _is_barred.reset(before)


def quoted(text: object, otherwise: str = WITHHELD) -> str:
    return str(text) if not _is_barred.get() and _is_harmless.get()() else otherwise


def error_kind(error: BaseException) -> str:
    """What can be said of any error: its class and, if it is a database's, its code."""
    code = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)
    return f"{type(error).__name__}{f' {code}' if code else ''} {WITHHELD}"


def quoted_os_error(error: OSError) -> str:
    """A dataset's code may name a file or a URL after a value."""
    return quoted(error, os.strerror(error.errno) if isinstance(error.errno, int) else error_kind(error))


def masked(row: Row, hidden: Collection[str]) -> Row:
    return {name: MASK if name in hidden and value is not None else value for name, value in row.items()}


def quoted_in(note: str, values: Iterable[str]) -> list[str]:
    folded = note.casefold()
    return [text for text in values if len(text) >= _TELLING_LENGTH and text.casefold() in folded]


def masked_note(note: str, secrets: Iterable[str]) -> str:
    """A steward's note goes into the changelog and the logs."""
    for text in sorted(quoted_in(note, secrets), key=len, reverse=True):
        note = re.sub(re.escape(text), MASK, note, flags=re.IGNORECASE)
    return note


def unsafe_cells(
    columns: Mapping[str, str], key: Collection[str], sensitive: set[str], place: str | None, causes: Collection[Cause]
) -> set[str]:
    """Of a bad row's columns, each with its type, those that may hold a sensitive value.

    In a line of a CSV file or a sheet, one stray separator moves all that follows it. So a cell is safe there only if
    its type vouches for it, in a line whose cells all fit, or if it is a sound key before every sensitive column.
    """
    if not sensitive or not place or Place.from_stored(place).has_named_fields:
        return sensitive
    checks, faulty = {cause.check for cause in causes}, {name for cause in causes for name in cause.columns}
    if "unreadable" in checks:
        return {*columns, *sensitive}
    safe = {name for name in takewhile(lambda name: name not in sensitive, columns) if name in key} - faulty
    if not checks & {"cast", "required", "cleaning"}:
        safe |= {name for name, kind in columns.items() if kind != "text"}
    return (columns.keys() - safe) | sensitive


def safe_names(present: Mapping[str, str], always: Collection[str], expected: Mapping[str, bool]) -> dict[str, str]:
    """A source's columns and their declared types, with a mask for each new name that may really be a value.

    `expected` tells for each name whether it must be there. The header is beyond doubt if it has all of those, or
    two thirds of them and no more new names than it lacks. A nested field may be named after a value, unless an
    expected field stands beside it.
    """
    new = [name for name in present if name not in expected]
    found = sum(name in always for name in expected)
    missing = sum(needed and name not in always for name, needed in expected.items())
    is_header = found > 0 and (not missing or len(new) <= missing <= found / 2)
    parents = {"", *(name.rpartition(".")[0] for name in expected)}

    def is_safe(name: str) -> bool:
        return bool(present[name]) or name in expected or (is_header and name.rpartition(".")[0] in parents)

    return {
        name if is_safe(name) else f"{MASK} (column {number})": kind
        for number, (name, kind) in enumerate(present.items(), 1)
    }
