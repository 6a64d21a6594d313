"""A record that is edited while pages are read may come twice. Its cursor tells which of the two is out of date."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from pipeline.definition.schema import Table
from pipeline.sources.http.http_cursor import magnitude
from pipeline.sources.pull import Chunk
from pipeline.sources.typed_columns import text_list


def with_newest_editions(chunks: Iterable[Chunk], tables: Sequence[Table], cursor: str) -> Iterable[Chunk]:
    """As they are, unless all the tables know a record by its key, and want only one row for it."""
    own = [table for table in tables if not table.unnest]
    if not own or any(not table.source_key or table.write == "append" for table in own):
        return chunks
    return _NewestEditions(chunks, sorted({name for table in own for name in table.source_key}), cursor)


@dataclass
class _NewestEditions:
    """Like its chunks, it can be read more than once. What it leaves out counts as filtered."""

    chunks: Iterable[Chunk]
    key: Sequence[str]
    cursor: str

    def __iter__(self) -> Iterator[Chunk]:
        outdated, first = self._outdated(), 0
        for chunk in self.chunks:
            numbers = first + np.arange(len(chunk.records))
            first += len(numbers)
            kept = np.flatnonzero(~np.isin(numbers, outdated))
            yield chunk if len(kept) == len(numbers) else replace(chunk.take(kept), filtered=len(numbers) - len(kept))

    def _values(self) -> Iterator[tuple[Any, ...]]:
        for records in (chunk.records for chunk in self.chunks):
            yield from zip(*(text_list(records, name) for name in (self.cursor, *self.key)), strict=True)

    def _outdated(self) -> list[int]:
        # Hashes first, so that only the few keys that repeat are kept in memory.
        hashes = np.fromiter((hash(values[1:]) for values in self._values()), np.int64)
        distinct, times = np.unique(hashes, return_counts=True)
        if not (repeated := set(distinct[times > 1].tolist())):
            return []
        editions: dict[tuple[Any, ...], dict[int, Decimal]] = {}
        for number, values in enumerate(self._values()):
            if hash(key := values[1:]) in repeated and None not in key and (age := magnitude(values[0])) is not None:
                editions.setdefault(key, {})[number] = age
        newest = ((ages, max(ages.values())) for ages in editions.values())
        return [number for ages, greatest in newest for number, age in ages.items() if age < greatest]
