"""Rows in COPY's binary format, made by whole columns. The server reads it far faster than CSV."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.joined_columns import joined_columns
from pipeline.values import ColumnType

_SIGNATURE = b"PGCOPY\n\xff\r\n\0" + bytes(8)
# As a field's length it stands for null, and as a row's number of fields for the end.
_NULL, _END = b"\xff" * 4, b"\xff" * 2
_JSONB_VERSION = b"\x01"
_DAYS_TO_EPOCH = (date(2000, 1, 1) - date(1970, 1, 1)).days
_MICROSECONDS_TO_EPOCH = _DAYS_TO_EPOCH * 86_400 * 10**6
_NEGATIVE = 0x4000
# The server reads one part while the next is made.
_ROWS_PER_PART = 8000


def encoded(rows: pa.Table, types: Sequence[ColumnType]) -> Iterator[bytes | memoryview]:
    yield _SIGNATURE
    for part in filter(len, rows.combine_chunks().to_batches(_ROWS_PER_PART)):
        pieces = [piece for column, kind in zip(part.columns, types, strict=True) for piece in _field(column, kind)]
        yield memoryview(_content(joined_columns([len(types).to_bytes(2), *pieces])))
    yield _END


def _content(values: pa.Array) -> pa.Buffer:
    """Of an array that a kernel has just made, and that has no nulls: its values, one after another."""
    _, offsets, content = values.buffers()
    return content[: np.frombuffer(offsets, np.int32)[len(values)]]


def _field(values: pa.Array, kind: ColumnType) -> list[pa.Array]:
    match kind:
        case "text" | "json":
            content = values.cast(pa.string()).cast(pa.binary())
            content = pc.binary_join_element_wise(_JSONB_VERSION, content, b"") if kind == "json" else content
            return [_as_bytes(pc.binary_length(content).fill_null(-1).to_numpy().astype(">i4")), content]
        case "integer":
            numbers = _filled(values.cast(pa.int64()))
        case "float":
            numbers = _filled(values.cast(pa.float64()))
        case "boolean":
            numbers = _filled(values.cast(pa.int8()))
        case "date":
            numbers = _filled(values.cast(pa.date32()).cast(pa.int32())) - _DAYS_TO_EPOCH
        case "timestamp" | "local_timestamp":
            moments = values.cast(pa.timestamp("us", "UTC" if kind == "timestamp" else None))
            numbers = _filled(moments.cast(pa.int64())) - _MICROSECONDS_TO_EPOCH
        case _:
            numbers = _numeric(values.cast(pa.string()).fill_null("0"))
    sized = np.empty(len(values), [("length", ">i4"), ("value", numbers.dtype.newbyteorder(">"), numbers.shape[1:])])
    sized["length"], sized["value"] = numbers[0].nbytes, numbers
    return [pc.if_else(values.is_null(), _NULL, _as_bytes(sized)) if values.null_count else _as_bytes(sized)]


def _filled(numbers: pa.Array) -> NDArray[Any]:
    filled: NDArray[Any] = (numbers.fill_null(0) if numbers.null_count else numbers).to_numpy()
    return filled


def _as_bytes(items: NDArray[Any]) -> pa.Array:
    offsets = np.arange(len(items) + 1, dtype=np.int32) * items.itemsize
    return pa.Array.from_buffers(pa.binary(), len(items), [None, pa.py_buffer(offsets), pa.py_buffer(items)])


def _numeric(decimals: pa.Array) -> NDArray[np.int16]:
    """For each: how many digits of base 10,000, the weight of the first, the sign, the scale, and those digits.

    It takes them as `decimal_text` writes them. All get as many digits, and the server drops the spare zeros.
    """
    unsigned = pc.ascii_ltrim(decimals, "-")
    length, point = pc.binary_length(unsigned).to_numpy(), pc.find_substring(unsigned, ".").to_numpy()
    whole, scale = np.where(point < 0, length, point), np.where(point < 0, 0, length - point - 1)
    before, after = (-(-int(places.max()) // 4) for places in (whole, scale))
    # Each place takes its character from the text, by its distance from the point. Beyond the text it is 0.
    # A place is a row of these arrays, since NumPy is slow along a short one.
    distances = np.delete(np.arange(-4 * before, 4 * after + 1, dtype=np.int32), 4 * before)
    places, starts = distances[:, None] + whole, np.cumsum(length) - length
    characters = np.frombuffer(_content(unsigned), np.uint8).take(starts + places, mode="clip")
    digits = (characters - ord("0")) * ((places >= 0) & (places < length))
    if (digits > 9).any():
        raise ValueError("A decimal is not written out in digits.")
    fields = np.empty((len(decimals), 4 + before + after), np.int16)
    fields[:, 0], fields[:, 1], fields[:, 3] = before + after, before - 1, scale
    fields[:, 2] = (pc.binary_length(decimals).to_numpy() > length) * _NEGATIVE
    fields.T[4:] = sum(digits[place::4] * np.int16(10 ** (3 - place)) for place in range(4))
    return fields
