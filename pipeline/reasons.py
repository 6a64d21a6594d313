"""Why a row is in quarantine, as its entry says it."""

import json
from collections.abc import Iterable
from functools import lru_cache

from pipeline.records import Cause
from pipeline.values import Row
from pipeline.wording import shown


def reason(cause: Cause, cleaned: Row, sensitive: set[str]) -> str:
    """The cause in words, with the value where it may be shown."""
    value = cause.value if cause.value is not None else cleaned.get(cause.column or "")
    if value is None or cause.column in sensitive:
        return cause.summary
    return f"{cause.column} {shown(value)} {cause.problem}"


def reasons(causes: Iterable[Cause], cleaned: Row, sensitive: set[str]) -> str:
    return "; ".join(reason(cause, cleaned, sensitive) for cause in causes)


def as_arrived(cleaned: Row, causes: Iterable[Cause]) -> Row:
    """With each value that does not fit its type as the source sent it."""
    return cleaned | {cause.column: cause.value for cause in causes if cause.column and cause.value is not None}


def as_stored(causes: Iterable[Cause]) -> tuple[list[Cause], str]:
    """In one order, whichever was found first, and as JSON."""
    ordered = sorted(causes, key=lambda cause: cause.summary if cause.check == "reference" else "")
    return ordered, json.dumps([cause.model_dump(exclude_none=True) for cause in ordered])


@lru_cache(256)
def from_stored(causes: str) -> list[Cause]:
    return [Cause(**cause) for cause in json.loads(causes)]
