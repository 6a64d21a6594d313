"""Which cells a file stored as real numbers, as JSON and workbooks do. Their point is a decimal point in any language.

Once such a number is text, only a further column tells it apart. For each record, that names the columns concerned.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.definition.schema import Column
from pipeline.sources.typed_columns import as_texts
from pipeline.values import NUMBERS, REAL_NUMBERS

_BETWEEN_NAMES = "\x1f"


def may_feed_number(expected: Mapping[str, Column | None], name: str) -> bool:
    return (column := expected.get(name)) is None or column.type in NUMBERS


def with_real_numbers(records: pa.Table, cells: Mapping[str, NDArray[np.bool_]]) -> pa.Table:
    """Notes these cells of these columns, beside any that are noted already."""
    marks = [pc.if_else(pa.array(real, pa.bool_()), _mark(name), "") for name, real in cells.items() if real.any()]
    if not marks:
        return records
    if REAL_NUMBERS in records.column_names:
        marks.append(pc.fill_null(records[REAL_NUMBERS], ""))
        records = records.drop_columns(REAL_NUMBERS)
    joined = pc.binary_join_element_wise(*marks, "")
    return records.append_column(REAL_NUMBERS, pc.if_else(pc.equal(joined, ""), None, joined))


def as_file_texts(records: pa.Table) -> pa.Table:
    """With every column as text, and a note on the cells that were floats."""
    floats = [column.name for column in records.schema if column.type == pa.float64()]
    return with_real_numbers(as_texts(records), {name: records[name].is_valid().to_numpy() for name in floats})


def with_real_numbers_renamed(records: pa.Table, old: str, new: str) -> pa.Table:
    if (number := records.schema.get_field_index(REAL_NUMBERS)) < 0:
        return records
    return records.set_column(number, REAL_NUMBERS, pc.replace_substring(records[number], _mark(old), _mark(new)))


@dataclass(frozen=True)
class _Notes:
    """The column of notes as a cache's key: its address in memory. Holding the column keeps that address taken."""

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
