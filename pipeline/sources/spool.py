"""Keeps a pull's records on disk, so that memory follows the chunk and any record can be had again."""

import os
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.sources.pull import Chunk
from pipeline.sources.record_places import no_places
from pipeline.sources.typed_columns import joined
from pipeline.values import Row

# A piece of a few records takes many times their memory.
_PIECES_AT_ONCE = 50


class _Extent(NamedTuple):
    """Where a chunk lies in the file, and what it has besides its records."""

    start: int
    size: int
    has_places: bool
    batch: int
    filtered: int
    open_ended: str | None


class Spool:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        # It has no name, so not even a killed run leaves records behind.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._first_records: list[int] = []
        self._extents: list[_Extent] = []
        self._cached: tuple[int, Chunk] | None = None
        self._annotated: Callable[[Chunk], Chunk] = lambda chunk: chunk
        self.length = self.size = 0

    def annotate(self, annotated: Callable[[Chunk], Chunk]) -> None:
        """From now on, each chunk goes through this function as it is read back."""
        self._annotated, self._cached = annotated, None

    def close(self) -> None:
        self._file.close()

    def append(self, chunk: Chunk) -> int:
        """Returns the number of the chunk's first record."""
        table = chunk.records if chunk.places is None else chunk.records.append_column("place", chunk.places)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        start = self._file.seek(0, os.SEEK_END)
        size = self._file.write(sink.getvalue())
        has_places = chunk.places is not None
        self._extents.append(_Extent(start, size, has_places, chunk.batch, chunk.filtered, chunk.open_ended))
        self._first_records.append(self.length)
        self.length, self.size = self.length + len(table), start + size
        return self._first_records[-1]

    def _chunk(self, index: int) -> Chunk:
        if not self._cached or self._cached[0] != index:
            extent = self._extents[index]
            self._file.seek(extent.start)
            records, places = pa.ipc.open_stream(self._file.read(extent.size)).read_all(), None
            if extent.has_places:
                last = records.num_columns - 1
                records, places = records.remove_column(last), records.column(last).combine_chunks()
            chunk = Chunk(records, places, extent.batch, extent.filtered, extent.open_ended)
            self._cached = index, self._annotated(chunk)
        return self._cached[1]

    def __iter__(self) -> Iterator[Chunk]:
        return (self._chunk(index) for index in range(len(self._extents)))

    def batch_of(self, number: int) -> int:
        return self._extents[bisect_right(self._first_records, number) - 1].batch

    def numbered(self) -> Iterator[tuple[int, Chunk]]:
        """Each chunk with the number of its first record."""
        return zip(self._first_records.copy(), self, strict=False)

    def pick(self, numbers: NDArray[np.int64]) -> Iterator[tuple[Chunk, NDArray[np.int64]]]:
        """These records, which must be in order, as chunks with their numbers."""
        indexes = np.searchsorted(self._first_records, numbers, side="right") - 1
        for index in np.unique(indexes).tolist():
            own = numbers[indexes == index]
            yield self._chunk(index).take(own - self._first_records[index]), own

    def gather(self, numbers: NDArray[np.int64]) -> Chunk:
        """These records, which must be in order and at least one, as a single chunk of no batch."""
        pieces = (chunk for chunk, _ in self.pick(numbers))
        groups = iter(lambda: list(islice(pieces, _PIECES_AT_ONCE)), [])
        return _as_one(list(map(_as_one, groups)))

    def records(self, numbers: Sequence[int]) -> list[tuple[Row, str | None]]:
        """As `Chunk.filled` gives them. The numbers must be in order."""
        return [pair for chunk, _ in self.pick(np.array(numbers, np.int64)) for pair in chunk.filled()]


def _as_one(chunks: Sequence[Chunk]) -> Chunk:
    places = [no_places(len(chunk.records)) if chunk.places is None else chunk.places for chunk in chunks]
    return Chunk(joined([chunk.records for chunk in chunks]), pa.concat_arrays(places))
