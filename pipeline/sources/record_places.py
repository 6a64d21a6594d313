"""The places of a chunk's records, as a column. One is put into words only when it is asked for."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from pipeline.places import Place

Unit = Literal["line", "row", "record", "table line", "table row"]
_PARTS = ("file", "unit", "number")
_SPELT_OUT = pa.struct(zip(_PARTS, (pa.string(), pa.string(), pa.int64()), strict=True))


def numbered_places(file: str, unit: Unit, numbers: Any) -> pa.Array:
    first = pa.array(np.zeros(len(numbers), np.int8))
    labels = [pa.DictionaryArray.from_arrays(first, pa.array([label], pa.string())) for label in (file, unit)]
    return pa.StructArray.from_arrays([*labels, pa.array(numbers, pa.int64())], _PARTS)


def stored_places(texts: Sequence[str | None]) -> pa.Array:
    """Of records from quarantine, whose position is already in words."""
    return pa.array([(*Place.from_stored(text or ""), None) for text in texts], _SPELT_OUT)


def no_places(records: int) -> pa.Array:
    return pa.repeat(stored_places([None])[0], records)


def places_at(places: pa.Array, offsets: Any) -> pa.Array:
    """Spelt out, since a label that is shared would keep all of a spooled chunk in memory."""
    return places.take(offsets).cast(_SPELT_OUT)


def places_in(places: pa.Array) -> list[Place]:
    parts = zip(*(part.to_pylist() for part in places.flatten()), strict=True)
    return [Place(file, unit if number is None else f"{unit} {number}") for file, unit, number in parts]


def place_at(places: pa.Array | None, offset: int) -> Place:
    return Place("", "") if places is None else places_in(places.slice(offset, 1))[0]
