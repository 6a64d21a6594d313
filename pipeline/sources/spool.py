"""Keeps a pull's records on disk, so that memory follows the chunk and any record can be had again."""

import os
import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from pipeline.sources.pull import Chunk
from pipeline.values import Row


class Spool:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        # It has no name, so not even a killed run leaves records behind.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._first_records: list[int] = []
        self._extents: list[tuple[int, int, bool, int, int]] = []
        self._cached: tuple[int, Chunk] | None = None
        self.length = 0

    def close(self) -> None:
        self._file.close()

    def append(self, chunk: Chunk) -> int:
        """Returns the number of the chunk's first record."""
        table = chunk.records if chunk.places is None else chunk.records.append_column("place", chunk.places)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        start = self._file.seek(0, os.SEEK_END)
        self._extents.append(
            (start, self._file.write(sink.getvalue()), chunk.places is not None, chunk.batch, chunk.filtered)
        )
        self._first_records.append(self.length)
        self.length += len(table)
        return self._first_records[-1]

    def _chunk(self, index: int) -> Chunk:
        if not self._cached or self._cached[0] != index:
            start, size, has_places, batch, filtered = self._extents[index]
            self._file.seek(start)
            table = pa.ipc.open_stream(self._file.read(size)).read_all()
            last = table.num_columns - 1
            records, places = (table.remove_column(last), table.column(last)) if has_places else (table, None)
            self._cached = index, Chunk(records, places, batch, filtered)
        return self._cached[1]

    def __iter__(self) -> Iterator[Chunk]:
        return (self._chunk(index) for index in range(len(self._extents)))

    def record(self, number: int) -> tuple[Row, str | None]:
        """The record without its empty fields, and its place. Fastest when asked in order."""
        index = bisect_right(self._first_records, number) - 1
        chunk, offset = self._chunk(index), number - self._first_records[index]
        fields = chunk.records.slice(offset, 1).to_pylist()[0]
        place = None if chunk.places is None else chunk.places[offset].as_py()
        return {name: value for name, value in fields.items() if value is not None}, place


class Joined:
    """A spool of bare records in chunks of up to `size`, since a chunk costs a run of the suite however small it is."""

    def __init__(self, spool: Spool, size: int) -> None:
        self._spool, self._size = spool, size

    def __iter__(self) -> Iterator[Chunk]:
        parts: list[pa.Table] = []
        length = 0
        for chunk in self._spool:
            if parts and length + len(chunk.records) > self._size:
                yield _join(parts)
                parts, length = [], 0
            parts.append(chunk.records)
            length += len(chunk.records)
        if parts:
            yield _join(parts)


def _join(parts: list[pa.Table]) -> Chunk:
    return Chunk(pa.concat_tables(parts, promote_options="default").combine_chunks())
