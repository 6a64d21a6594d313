"""Remembers the records of a table's last complete pull, so that those which return unchanged are not cleaned again.

It is only a cache: a file under staging/, whose digest production's state names. Without it every record is cleaned.
It lists every key that a mirror may have. Beside a key stands its record's digest if that record alone, by its own
content, made the published row or the quarantine entry.
"""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.sources.record_digests import Digests, record_digests

DIGEST, BAD = "_digest", "_bad"
# One for production, and one for each run that may be waiting.
_FILES_KEPT = 4
MOST_RECORDS = 2**31


def _key_digests(keys: pa.Table) -> Digests:
    if keys.schema.types == [pa.int64()]:
        return np.asarray(keys.column(0).to_numpy().view(np.uint64))
    return record_digests(keys)


def among(values: NDArray[Any], ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """Unlike `np.isin`, it does not go through all of `ordered` for each chunk."""
    return ordered[_places(values, ordered)] == values if len(ordered) else np.zeros(len(values), bool)


def _places(values: NDArray[Any], ordered: NDArray[Any]) -> NDArray[np.int64]:
    """Where each value stands, if it is there at all."""
    order, places = np.argsort(values), np.empty(len(values), np.int64)  # Searching in order is several times faster.
    places[order] = np.minimum(np.searchsorted(ordered, values[order]), len(ordered) - 1)
    return places


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def forget_all(folder: Path) -> None:
    for path in folder.glob("known-*"):
        path.unlink()


def save(folder: Path, table: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> str:
    """Returns the name under which `Known.open` finds it."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"known-{table}.draft"
    with pa.ipc.new_file(str(draft), schema) as writer:
        for part in parts:
            writer.write_table(part.cast(schema))
    name = _file_digest(draft)
    draft.replace(folder / f"known-{table}.{name}")
    for old in sorted(folder.glob(f"known-{table}.*"), key=lambda path: path.stat().st_mtime_ns)[:-_FILES_KEPT]:
        old.unlink()
    return name


class Known:
    """Ask `unknown` of every chunk, and then `recall` once. It holds 12 bytes a row, and leaves the keys on disk."""

    def __init__(self, file: pa.NativeFile) -> None:
        self._file, self._reader = file, pa.ipc.open_file(file)
        self._digests, start = np.empty(sum(map(len, self._parts())), np.uint64), 0
        for part in self._parts():
            self._digests[start : start + len(part)] = part[DIGEST].to_numpy()
            start += len(part)
        self._digests.sort()
        # Beside each digest, the number of the record that matched it, or -1.
        self._records = np.full(len(self._digests), -1, np.int32)
        # For each part of the file, which of its rows stand for a skipped record.
        self._skipped: list[NDArray[np.bool_]] = []

    @classmethod
    def open(cls, folder: Path, table: str, name: str) -> "Known | None":
        path = folder / f"known-{table}.{name}"
        if not path.is_file() or _file_digest(path) != name:
            return None
        path.touch()
        return cls(pa.OSFile(str(path)))

    def close(self) -> None:
        self._file.close()

    def _parts(self) -> Iterator[pa.Table]:
        return (pa.Table.from_batches([self._reader.get_batch(n)]) for n in range(self._reader.num_record_batches))

    def unknown(self, digests: Digests, first_record: int) -> NDArray[np.int64]:
        """Which of a chunk's records must be cleaned: the new ones, and any copy of one that has matched already."""
        if not len(self._digests):
            return np.arange(len(digests))
        places = _places(digests, self._digests)
        found = np.flatnonzero((self._digests[places] == digests) & (self._records[places] < 0))
        self._records[places[found]] = found + first_record
        return np.flatnonzero(self._records[places] != np.arange(len(digests)) + first_record)

    def recall(self, cleaned_keys: Iterable[pa.Table]) -> NDArray[np.int64]:
        """Take back the matches that share a key with a cleaned row, or with a record that did not return.

        Returns their records' numbers. Keys are compared by digest, since one recalled in vain does no harm.
        """
        rivals = [np.empty(0, np.uint64), *map(_key_digests, cleaned_keys)]
        for part in self._parts():
            self._skipped.append(self._matches(part) >= 0)
            rivals.append(_key_digests(keys_of(part.filter(~self._skipped[-1]))))
        contested, numbers = np.concatenate(rivals), [np.empty(0, np.int64)]
        contested.sort()
        for part, skipped in zip(self._parts(), self._skipped, strict=True):
            shared = skipped & among(_key_digests(keys_of(part)), contested)
            numbers.append(self._matches(part.filter(shared)))
            skipped &= ~shared
        del self._digests, self._records
        return np.sort(np.concatenate(numbers))

    def _matches(self, part: pa.Table) -> NDArray[Any]:
        return self._records[_places(part[DIGEST].to_numpy(), self._digests)]

    def rows(self, *, skipped: bool) -> Iterator[pa.Table]:
        """Those that a skipped record stands for, or the rest. No key is among both."""
        return (part.filter(own == skipped) for part, own in zip(self._parts(), self._skipped, strict=True))


def keys_of(rows: pa.Table) -> pa.Table:
    return rows.drop_columns([DIGEST, BAD])
