"""Shows that no key of a pull repeats, which is usual, far sooner than the database could."""

import numpy as np
import pyarrow as pa

from pipeline.sources.record_digests import Digests, record_digests
from pipeline.store.shapes import Shape

# Memory must follow the chunk, so the database is left to answer for a larger pull.
_MOST_KEYS = 4_000_000
# Values of these types can be equal and yet be written differently, such as 0 and -0.
_AMBIGUOUS = {"float", "json"}


class SeenKeys:
    def __init__(self, shape: Shape) -> None:
        self._key, self._count = list(shape.key), 0
        self._is_complete = _AMBIGUOUS.isdisjoint(shape.columns[name] for name in shape.key)
        self._digests: list[Digests] = [np.empty(0, np.uint64)]

    def note(self, rows: pa.Table) -> None:
        self._count += len(rows)
        self._is_complete &= self._count <= _MOST_KEYS
        if self._is_complete:
            self._digests.append(record_digests(rows.select(self._key)))
        else:
            self._digests.clear()

    def may_repeat(self) -> bool:
        if not self._is_complete:
            return True
        if len(self._digests) > 1:
            self._digests = [np.concatenate(self._digests)]
            self._digests[0].sort()
        (digests,) = self._digests
        return bool((digests[1:] == digests[:-1]).any())
