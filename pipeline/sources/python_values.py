"""Columns of Python values to Arrow text. The values of one type are converted together, not one by one."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain, compress, repeat
from operator import is_
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline import limits
from pipeline.errors import Failure
from pipeline.sources.text import text_array, text_field
from pipeline.values import json_text

Converter = Callable[[Sequence[Any]], pa.Array]
_AS_JSON = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"), check_circular=False).encode


def _each(function: Callable[[Any], str]) -> Converter:
    return lambda values: text_array(list(map(function, values)))


def _decimals(values: Sequence[Decimal]) -> pa.Array:
    texts = list(map(str, values))
    return text_array(values if "E" in "".join(texts) else texts)


def _documents(values: Sequence[Any]) -> pa.Array:
    """The standard encoder is the quicker, and spells them alike unless they hold more than it knows."""
    level, is_plain = values, True
    for _ in range(limits.NESTING):
        if not level:
            return _each(_AS_JSON if is_plain else json_text)(values)
        objects, lists = (list(compress(level, map(isinstance, level, repeat(kind)))) for kind in (dict, list))
        inner = [*chain.from_iterable(map(dict.values, objects)), *chain.from_iterable(lists)]
        is_plain &= set(map(type, inner)) <= {str, int, float, bool, NoneType, dict, list}
        is_plain &= set(map(type, chain.from_iterable(objects))) <= {str}
        level = list(compress(inner, map(isinstance, inner, repeat((dict, list)))))
    raise too_deep()


def too_deep() -> Failure:
    return Failure(f"a record is nested deeper than the limit of {limits.NESTING} levels")


# Each gives what `as_text` would.
_CONVERTERS: dict[type, Converter] = {
    bool: lambda values: pa.array(values, pa.bool_()).cast(pa.string()),
    float: _each(repr),
    Decimal: _decimals,
    dict: _documents,
    list: _documents,
    **{kind: _each(kind.isoformat) for kind in (date, datetime, time)},
}


class FieldValues(ABC):
    """One value of each record, such as those of a field."""

    kinds: set[type]
    # Whether a record has null for it, as against lacking it.
    has_null: bool

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def to_python(self) -> Sequence[Any]: ...

    @abstractmethod
    def are(self, kinds: Iterable[type]) -> NDArray[np.bool_]:
        """Which have exactly one of these types."""

    @abstractmethod
    def only(self, kept: NDArray[np.bool_]) -> "FieldValues":
        """None in place of the others."""

    @abstractmethod
    def fields(self) -> Mapping[Any, "FieldValues"]:
        """Of those that are objects, in the order in which the fields first come."""

    @abstractmethod
    def text(self) -> pa.Array: ...

    @abstractmethod
    def typed(self) -> pa.Array:
        """Integers as they are, and anything else as text."""

    def kinds_of(self, *bases: type) -> list[type]:
        return [kind for kind in self.kinds if issubclass(kind, bases)]


class Values(FieldValues):
    def __init__(self, values: Sequence[Any]) -> None:
        self.values, self.kinds = values, set(map(type, values))
        self.has_null = NoneType in self.kinds
        self._masks: dict[type, NDArray[np.bool_]] = {}

    def __len__(self) -> int:
        return len(self.values)

    def to_python(self) -> Sequence[Any]:
        return self.values

    def only(self, kept: NDArray[np.bool_], other: Any = None) -> "Values":
        if kept.all():
            return self
        objects = np.fromiter(self.values, object, len(kept))
        objects[~kept] = other
        return Values(objects.tolist())

    def fields(self) -> dict[Any, "Values"]:
        return by_field(self.only(self.are(self.kinds_of(dict)), {}).values)

    def are(self, kinds: Iterable[type]) -> NDArray[np.bool_]:
        found = np.zeros(len(self.values), np.bool_)
        for kind in self.kinds.intersection(kinds):
            found |= len(self.kinds) == 1 or self._mask(kind)
        return found

    def _mask(self, kind: type) -> NDArray[np.bool_]:
        if kind not in self._masks:
            if len(self._masks) == len(self.kinds) - 1:
                self._masks[kind] = ~np.logical_or.reduce(list(self._masks.values()))
            else:
                self._masks[kind] = np.frombuffer(bytes(map(is_, map(type, self.values), repeat(kind))), np.bool_)
        return self._masks[kind]

    def text(self, converters: Mapping[type, Converter] = {}) -> pa.Array:
        converters, kinds = {**_CONVERTERS, **converters}, self.kinds - {NoneType}
        if len(kinds) == 1 and not kinds & converters.keys():
            return text_array(self.values, kinds)
        if len(self.kinds) == len(kinds) == 1:
            return converters[kinds.pop()](self.values)
        texts = pa.nulls(len(self.values), pa.string())
        for kind in kinds:
            own = self.are([kind])
            converted = converters.get(kind, text_array)(list(compress(self.values, own.tobytes())))
            texts = pc.replace_with_mask(texts, pa.array(own), converted)
        return texts

    def typed(self) -> pa.Array:
        if self.kinds - {NoneType} == {int}:
            with suppress(OverflowError):
                return pa.array(self.values, pa.int64())
        return self.text()


def values_table(columns: Mapping[str, FieldValues], length: int, *, keeps_integers: bool = False) -> pa.Table:
    columns = columns or {"": Values([None] * length)}
    try:
        arrays = [values.typed() if keeps_integers else values.text() for values in columns.values()]
        fields = [
            text_field(name, had_strings=str in values.kinds).with_type(array.type)
            for (name, values), array in zip(columns.items(), arrays, strict=True)
        ]
        table = pa.table(arrays, pa.schema(fields))
    except UnicodeEncodeError:
        raise Failure("a record has text that is not valid Unicode") from None
    check_lengths(table)
    return table


def check_lengths(records: pa.Table) -> None:
    strings = (values for values in records.columns if values.type == pa.string())
    long = (texts for texts in strings if texts.get_total_buffer_size() > limits.FIELD_CHARACTERS)
    if any((pc.max(pc.utf8_length(texts)).as_py() or 0) > limits.FIELD_CHARACTERS for texts in long):
        raise Failure(f"a field is longer than the limit of {limits.FIELD_CHARACTERS:,} characters")


def check_fields(count: int) -> None:
    if count > limits.COLUMNS:
        raise Failure(f"its records have {count:,} different fields, and the limit is {limits.COLUMNS:,}")


def by_field(records: Sequence[dict[Any, Any]]) -> dict[Any, Values]:
    """In the order in which the fields first come. A record that lacks one has None."""
    shapes = dict.fromkeys(map(tuple, records))
    names = dict.fromkeys(chain.from_iterable(shapes))
    check_fields(len(names))
    if len(shapes) == 1 and set(map(type, records)) == {dict}:
        cells = list(chain.from_iterable(map(dict.values, records)))
        return {name: Values(cells[column :: len(names)]) for column, name in enumerate(names)}
    columns = {name: Values(list(map(dict.get, records, repeat(name)))) for name in names}
    for name, values in columns.items():
        values.has_null = values.has_null and NoneType in map(type, map(dict.get, records, repeat(name), repeat(0)))
    return columns


def text_table(records: Sequence[dict[str, Any]]) -> pa.Table:
    return values_table(by_field(records), len(records))
