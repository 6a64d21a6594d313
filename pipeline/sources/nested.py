"""Nested records to flat chunks of text, with names such as attributes.color."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from pipeline import limits
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.sources.text import text_table
from pipeline.values import Row


def _too_deep(value: Any, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value or ()
    return levels == 0 or any(_too_deep(item, levels - 1) for item in inner if isinstance(item, dict | list))


class Flattener:
    def __init__(self, expected: Collection[str]) -> None:
        """An object whose own name is expected stays whole, as JSON. Lists always do."""
        self._expected = set(expected)
        self._below: dict[str, list[str]] = defaultdict(list)
        for name in expected:
            for end in (position for position, character in enumerate(name) if character == "."):
                self._below[name[:end]].append(name)

    def tables(self, records: Iterable[Any], size: int) -> Iterator[pa.Table]:
        remaining = iter(records)
        while batch := list(islice(remaining, size)):
            yield text_table([self.flatten(record) for record in batch])

    def flatten(self, record: Any) -> Row:
        if record is not None and not isinstance(record, dict):
            raise Failure(
                f"a record is {'a list' if isinstance(record, list) else 'a single value'}, and not an object"
            )
        if _too_deep(record, limits.NESTING):
            raise Failure(f"a record is nested deeper than the limit of {limits.NESTING} levels")
        flat: Row = {}
        self._add(flat, "", record or {})
        return flat

    def _add(self, flat: Row, prefix: str, fields: Row) -> None:
        for field, value in fields.items():
            name = f"{prefix}{field}"
            if name in flat:
                raise Failure(f"two fields of one record would both be named {quoted(name, 'alike')}")
            nested, whole = isinstance(value, dict), name in self._expected
            if whole or not (nested or (value is None and name in self._below)):
                flat[name] = value
            if nested and (not whole or name in self._below):
                self._add(flat, f"{name}.", value)
            elif value is None and name in self._below:
                flat |= dict.fromkeys(self._below[name])  # They are empty, which is not the same as gone.
