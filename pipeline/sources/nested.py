"""Nested records to flat chunks of text, with names such as attributes.color. It goes field by field."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from types import NoneType
from typing import Any

import pyarrow as pa

from pipeline import limits
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.sources.python_values import FieldValues, Values, by_field, check_fields, too_deep, values_table

Columns = dict[str, FieldValues]


class Clash(Failure):
    """Two fields would get one name. That is a fault only if one record has both."""


class Flattener:
    def __init__(self, expected: Collection[str], renamed: Callable[[Columns, int], Columns] | None = None) -> None:
        """An object whose own name is expected stays whole, as JSON. Lists always do."""
        self._expected, self._renamed = set(expected), renamed
        self._below: dict[str, list[str]] = defaultdict(list)
        for name in expected:
            for end in (position for position, character in enumerate(name) if character == "."):
                self._below[name[:end]].append(name)

    def tables(self, records: Iterable[Any], size: int, *, keeps_integers: bool = False) -> Iterator[pa.Table]:
        remaining = iter(records)
        while batch := list(islice(remaining, size)):
            yield values_table(self.columns(Values(batch)), len(batch), keeps_integers=keeps_integers)

    def columns(self, records: FieldValues) -> Columns:
        if others := records.kinds - {NoneType, *records.kinds_of(dict)}:
            raise Failure(f"a record is {'a list' if list in others else 'a single value'}, and not an object")
        try:
            flat: Columns = {}
            self._add(flat, "", records, limits.NESTING)
            return self._renamed(flat, len(records)) if self._renamed else flat
        except Clash:
            if len(records) == 1:
                raise
        alone = (self.columns(Values([record])) for record in records.to_python())
        return {**by_field([{name: own.to_python()[0] for name, own in columns.items()} for columns in alone])}

    def _add(self, flat: Columns, prefix: str, objects: FieldValues, levels: int) -> None:
        if not levels:
            raise too_deep()
        for field, values in objects.fields().items():
            name = f"{prefix}{field}"
            if name in flat:
                raise Clash(f"two fields of one record would both be named {quoted(name, 'alike')}")
            nested, whole, below = values.kinds_of(dict), name in self._expected, self._below.get(name)
            has_null, has_others = values.has_null, bool(values.kinds - {NoneType, *nested})
            if whole or has_others or (not below and (has_null or not nested)):
                # Without a contract, an empty object among other values would go unseen.
                as_they_are = whole or not nested or (has_others and not self._expected)
                flat[name] = values if as_they_are else values.only(~values.are(nested))
            if nested and (below or not whole):
                self._add(flat, f"{name}.", values, levels - 1)
            for inner in below if below and has_null else ():
                flat.setdefault(inner, Values([None] * len(objects)))  # They are empty, which is not the same as gone.
            check_fields(len(flat))
