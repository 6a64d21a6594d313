"""Why a row is in quarantine, as its entry says it."""

import json
from collections.abc import Iterable
from functools import lru_cache

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.records import Cause
from pipeline.values import Row
from pipeline.wording import shown


def orphaned(key: ForeignKey) -> Cause:
    first, *others = key.columns
    return Cause(
        check="reference", column=first, other_columns=tuple(others) or None, problem=f"is not in {key.parent}"
    )


def reason(cause: Cause, cleaned: Row, sensitive: set[str]) -> str:
    """The cause in words, with the values where they may be shown."""
    values = {name: cleaned.get(name) if cause.value is None else cause.value for name in cause.columns}
    if not values or None in values.values() or not sensitive.isdisjoint(values):
        return cause.summary
    return f"{' with '.join(f'{name} {shown(value)}' for name, value in values.items())} {cause.problem}"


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
