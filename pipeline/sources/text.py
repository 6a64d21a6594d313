"""Python values to Arrow text, and what is kept of the form that they had."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.definition.schema import Column
from pipeline.values import NUMBERS, REAL_NUMBERS, as_text

_BETWEEN_NAMES = "\x1f"
_SEPARATOR, _HAD_STRINGS = b"separator", b"had strings"


def text_array(values: Sequence[Any], kinds: set[type] | None = None) -> pa.Array:
    """`kinds` has the types of those that are not None, if they are known."""
    kinds = kinds or set(map(type, values)) - {type(None)}
    if kinds == {int}:
        with suppress(OverflowError):
            return pa.array(values, pa.int64()).cast(pa.string())
    texts = values if kinds <= {str} else [as_text(value) for value in values]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # JSON can spell half of an emoji.
        return pa.array([text and _decode(text.encode(errors="surrogatepass")) for text in texts], pa.string())


def decoded_array(values: Sequence[Any]) -> pa.Array:
    """For a column whose text arrives as bytes. Text that is not UTF-8 gains a NUL, so that it is quarantined."""
    if isinstance(next((value for value in values if value is not None), b""), bytes):
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
            return pa.array(values, pa.binary()).cast(pa.string())
    has_bytes = bytes in set(map(type, values))
    return text_array(
        [_decode(value) if isinstance(value, bytes) else value for value in values] if has_bytes else values
    )


def _decode(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode(errors="backslashreplace") + "\0"


def text_field(name: str, *, had_strings: bool) -> pa.Field:
    return pa.field(name, pa.string(), metadata={_HAD_STRINGS: ""} if had_strings else None)


def had_strings(records: pa.Table, name: str) -> bool:
    """For a table of Python values: whether any of the column's values was text to begin with."""
    return _HAD_STRINGS in (records.field(name).metadata or {})


def from_file(records: pa.Table, separator: str) -> pa.Table:
    """Mark them as a file's, whose numbers and dates may be written as people do. Only CSV has a separator."""
    return records.replace_schema_metadata({_SEPARATOR: separator})


def separator_of(records: pa.Table) -> str | None:
    """None unless they are a file's."""
    separator: bytes | None = (records.schema.metadata or {}).get(_SEPARATOR)
    return None if separator is None else separator.decode()


def may_feed_number(expected: Mapping[str, Column | None], name: str) -> bool:
    return (column := expected.get(name)) is None or column.type in NUMBERS


def with_real_numbers(records: pa.Table, cells: Mapping[str, NDArray[np.bool_]]) -> pa.Table:
    """Note which cells of these columns held a real number, whose point is a decimal point in any language."""
    marks = [pc.if_else(pa.array(real, pa.bool_()), _mark(name), "") for name, real in cells.items() if real.any()]
    if not marks:
        return records
    joined = pc.binary_join_element_wise(*marks, "")
    return records.append_column(REAL_NUMBERS, pc.if_else(pc.equal(joined, ""), None, joined))


def with_real_numbers_renamed(records: pa.Table, old: str, new: str) -> pa.Table:
    if (number := records.schema.get_field_index(REAL_NUMBERS)) < 0:
        return records
    return records.set_column(number, REAL_NUMBERS, pc.replace_substring(records[number], _mark(old), _mark(new)))


@dataclass(frozen=True)
class _Notes:
    """Equal to those that lie in the same memory. It keeps that memory from being used again."""

    where: tuple[Any, ...]
    notes: pa.ChunkedArray = field(compare=False)


@lru_cache(2)
def _real_numbers(held: _Notes) -> dict[str, pa.Array]:
    """For all columns at once, since a search for each would take the square of their number."""
    notes = held.notes.combine_chunks().dictionary_encode()
    lists = pc.split_pattern(pc.utf8_slice_codeunits(notes.dictionary, 1, -1), 2 * _BETWEEN_NAMES)
    names = lists.flatten().dictionary_encode()
    has = np.zeros((len(names.dictionary), len(lists)), np.bool_)
    has[names.indices.to_numpy(), pc.list_parent_indices(lists).to_numpy()] = True
    cells = (pc.fill_null(pa.array(own).take(notes.indices), False) for own in has)
    return dict(zip(names.dictionary.to_pylist(), cells, strict=True))


def is_real_number(records: pa.Table, name: str) -> pa.Array:
    none = pa.repeat(False, len(records))
    if records.schema.get_field_index(REAL_NUMBERS) < 0:
        return none
    notes = records[REAL_NUMBERS]
    where = ((part.offset, len(part), *(held.address for held in part.buffers() if held)) for part in notes.chunks)
    return _real_numbers(_Notes(tuple(where), notes)).get(name, none)


def _mark(name: str) -> str:
    return f"{_BETWEEN_NAMES}{name}{_BETWEEN_NAMES}"


@lru_cache(4096)
def bare(name: str) -> str:
    """Without case, spacing or punctuation. A currency sign stays, as Price ($) is not Price (€)."""
    return re.sub(r"[^\w$€£¥]|_", "", unicodedata.normalize("NFKC", name).casefold()) or name
