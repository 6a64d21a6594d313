"""Arrow text as the bytes that it lies in, and the other way round. Nothing here copies a value."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int64]


def bytes_and_bounds(text: pa.Array) -> tuple[Bytes, NDArray[np.int32]]:
    """All the values, end to end. Beside them where each starts, and then where the last one ends."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return np.empty(0, np.uint8), np.zeros(len(text) + 1, np.int32)
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def is_made_of(text: pa.Array, characters: bytes) -> bool:
    """Many times quicker than a pattern."""
    return not bytes_and_bounds(text)[0].tobytes().translate(None, characters)


def has_nul(text: pa.Array) -> bool:
    return not bytes_and_bounds(text)[0].min(initial=1)


def line_ends(data: bytes) -> Positions:
    """Where each line but the first starts, and then where the last one ends."""
    letters = np.frombuffer(data, np.uint8)
    is_end = letters == ord("\n")
    if b"\r" in data:
        is_end[:-1] |= (letters[:-1] == ord("\r")) & ~is_end[1:]
    is_end[-1:] = True
    return np.flatnonzero(is_end) + 1


def pieces(data: bytes | Bytes, bounds: Positions | NDArray[np.int32]) -> pa.Array:
    """The text between each bound and the next. None may lie within a character."""
    offsets = pa.py_buffer(bounds.astype(np.int32, copy=False))
    return pa.Array.from_buffers(pa.string(), len(bounds) - 1, [None, offsets, pa.py_buffer(data)])
