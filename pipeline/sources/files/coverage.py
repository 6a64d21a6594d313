"""Whether later files cover one that was never published and is no longer there, so that it need not wait."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.errors import Failure
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.sources.record_digests import record_digests
from pipeline.sources.typed_columns import as_texts

_SAMPLED_LINES = 1000
_BLOCK_BYTES = 1 << 20


def is_continued_by(earlier: Path, later: Path) -> bool:
    """As when a run caught the file half written."""
    with earlier.open("rb") as start, later.open("rb") as whole:
        return all(block == whole.read(len(block)) for block in iter(lambda: start.read(_BLOCK_BYTES), b""))


def is_corrected_by(earlier: Path, later: Path) -> bool:
    """At least half of its lines are still there. The first does not count, since all of a source's files share it."""
    with earlier.open("rb") as file:
        lines = Counter(filter(None, map(bytes.strip, islice(file, 1, _SAMPLED_LINES))))
    with later.open("rb") as file:
        kept = lines & Counter(line for line in map(bytes.strip, file) if line in lines)
    return 2 * kept.total() >= lines.total() > 0


def _key_digests(chunks: Iterable[Chunk], key: Sequence[str]) -> tuple[NDArray[np.uint64], bool]:
    """Of the records that have a key, and whether all do."""
    found, all_have_one = [np.empty(0, np.uint64)], True
    for records in (chunk.records for chunk in chunks if len(chunk.records)):
        keyed = records.filter(pc.is_null(records[UNREADABLE])) if UNREADABLE in records.column_names else records
        keys = keyed.select(key).drop_null() if key and set(key) <= set(records.column_names) else records.slice(0, 0)
        all_have_one &= len(keys) == len(records)
        found.append(record_digests(as_texts(keys)) if len(keys) else found[0])
    return np.concatenate(found), all_have_one


Reader = Callable[[], Iterator[Chunk]]


def has_all_keys(earlier: Reader, later: Sequence[Reader], keys: Iterable[Sequence[str]]) -> bool | None:
    """None if the keys cannot tell: the earlier file is unreadable, or some of its records have none."""
    answer: bool | None = True
    for key in keys:
        try:
            wanted, all_have_one = _key_digests(earlier(), key)
        except Failure:
            return None
        for read in later:
            try:
                wanted = wanted[~np.isin(wanted, _key_digests(read(), key)[0])]
            except Failure:
                continue  # It covers nothing, and the run reports it.
        if len(wanted):
            return False
        answer = answer if all_have_one else None
    return answer
