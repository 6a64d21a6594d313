"""Nested records to flat chunks of text, with names such as attributes.color. It goes field by field."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, repeat
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline import limits
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.sources.python_values import Values, by_field, check_fields, too_deep, values_table

Columns = dict[str, Values]


class Clash(Failure):
    """Two fields would get one name. That is a fault only if one record has both."""


def _only(values: Values, kept: NDArray[np.bool_], other: Any) -> Sequence[Any]:
    if kept.all():
        return values.values
    objects = np.fromiter(values.values, object, len(kept))
    objects[~kept] = other
    return list(objects.tolist())


class Flattener:
    def __init__(self, expected: Collection[str], renamed: Callable[[Columns, int], Columns] | None = None) -> None:
        """An object whose own name is expected stays whole, as JSON. Lists always do."""
        self._expected, self._renamed = set(expected), renamed
        self._below: dict[str, list[str]] = defaultdict(list)
        for name in expected:
            for end in (position for position, character in enumerate(name) if character == "."):
                self._below[name[:end]].append(name)

    def tables(self, records: Iterable[Any], size: int) -> Iterator[pa.Table]:
        remaining = iter(records)
        while batch := list(islice(remaining, size)):
            yield values_table(self.columns(batch), len(batch))

    def columns(self, records: Sequence[Any]) -> Columns:
        whole = Values(records)
        if others := whole.kinds - {NoneType, *whole.kinds_of(dict)}:
            raise Failure(f"a record is {'a list' if list in others else 'a single value'}, and not an object")
        try:
            flat: Columns = {}
            self._add(flat, "", _only(whole, ~whole.are([NoneType]), {}), limits.NESTING)
            return self._renamed(flat, len(records)) if self._renamed else flat
        except Clash:
            if len(records) == 1:
                raise
        alone = (self.columns([record]) for record in records)
        return by_field([{name: own.values[0] for name, own in columns.items()} for columns in alone])

    def _add(self, flat: Columns, prefix: str, objects: Sequence[dict[Any, Any]], levels: int) -> None:
        if not levels:
            raise too_deep()
        for field, values in by_field(objects).items():
            name = f"{prefix}{field}"
            if name in flat:
                raise Clash(f"two fields of one record would both be named {quoted(name, 'alike')}")
            nested, whole, below = values.kinds_of(dict), name in self._expected, self._below.get(name)
            # As against a field that is only absent.
            has_null = (nested or below) and NoneType in map(type, map(dict.get, objects, repeat(field), repeat(0)))
            has_others = bool(values.kinds - {NoneType, *nested})
            if whole or has_others or (not below and (has_null or not nested)):
                # Without a contract, an empty object among other values would go unseen.
                as_they_are = whole or not nested or (has_others and not self._expected)
                flat[name] = values if as_they_are else Values(_only(values, ~values.are(nested), None))
            if nested and (below or not whole):
                self._add(flat, f"{name}.", _only(values, values.are(nested), {}), levels - 1)
            for inner in below if below and has_null else ():
                flat.setdefault(inner, Values([None] * len(objects)))  # They are empty, which is not the same as gone.
            check_fields(len(flat))
