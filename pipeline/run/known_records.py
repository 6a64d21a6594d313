"""Remembers the records of a table's last pull, so that those which return unchanged are not cleaned again.

It is only a cache: a file under staging/, whose digest production's state names. Without it every record is cleaned.
For a mirror it lists every key. Beside a key stands its record's digest if that record alone, by its own
content, made the published row or the quarantine entry.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.sources.record_digests import Digests, record_digests
from pipeline.values import file_digest

DIGEST, BAD = "_digest", "_bad"
# One for production, and one for each run that may be waiting.
_FILES_KEPT = 4
_ENTRY = np.dtype([("digest", np.uint64), ("number", np.int64)])
_RECORDS_PER_SHARE, _MOST_SHARES = 2**17, 100


def _key_digests(keys: pa.Table) -> Digests:
    if keys.schema.types == [pa.int64()]:
        return np.asarray(keys.column(0).to_numpy().view(np.uint64))
    return record_digests(keys)


def is_in(values: NDArray[Any], ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """Unlike `np.isin`, it does not go through all of `ordered` for each chunk."""
    found, order = np.zeros(len(values), bool), np.argsort(values)  # Searching in order is several times faster.
    if len(ordered):
        found[order] = ordered.take(np.searchsorted(ordered, values[order]), mode="clip") == values[order]
    return found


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
    name = file_digest(draft)
    draft.replace(folder / f"known-{table}.{name}")
    for old in sorted(folder.glob(f"known-{table}.*"), key=lambda path: path.stat().st_mtime_ns)[:-_FILES_KEPT]:
        old.unlink()
    return name


class _NumberedDigests:
    """On disk, in shares by their value. So equal digests meet, though only one share is in memory at a time."""

    def __init__(self, parts: Iterable[Digests], files: list[IO[bytes]]) -> None:
        self._files, self.length = files, 0
        for digests in parts:
            shares = (digests % len(files)).astype(np.uint8)
            order = np.argsort(shares, kind="stable")
            entries = np.rec.fromarrays([digests[order], order + self.length], _ENTRY)
            ends = np.bincount(shares, minlength=len(files)).cumsum()
            for file, own in zip(files, np.split(entries, ends[:-1]), strict=True):
                file.write(own.tobytes())
            self.length += len(digests)

    def __iter__(self) -> Iterator[tuple[Digests, NDArray[np.int64]]]:
        """Each share's digests with their numbers, in the order of those."""
        for file in self._files:
            file.seek(0)
            entries = np.frombuffer(file.read(), _ENTRY)
            yield entries["digest"], entries["number"]


class Known:
    """Call `match`, ask `unknown` of every chunk, and then `recall` once. It holds a byte for each row and record."""

    def __init__(self, path: Path) -> None:
        self._folder, self._resources = path.parent, ExitStack()
        self._reader = pa.ipc.open_file(self._resources.enter_context(pa.OSFile(str(path))))

    @classmethod
    def open(cls, folder: Path, table: str, name: str) -> "Known | None":
        path = folder / f"known-{table}.{name}"
        if not path.is_file() or file_digest(path) != name:
            return None
        path.touch()
        return cls(path)

    def close(self) -> None:
        self._resources.close()

    def _parts(self) -> Iterator[pa.Table]:
        return (pa.Table.from_batches([self._reader.get_batch(n)]) for n in range(self._reader.num_record_batches))

    def match(self, pulled: Iterable[Digests], records: int) -> None:
        """Of several records with a known digest only the first matches, since the others are copies."""
        shares = min(records // _RECORDS_PER_SHARE + 1, _MOST_SHARES)

        def on_disk(parts: Iterable[Digests]) -> _NumberedDigests:
            files = (tempfile.TemporaryFile(dir=self._folder) for _ in range(shares))  # noqa: SIM115
            return _NumberedDigests(parts, list(map(self._resources.enter_context, files)))

        self._pulled, known = on_disk(pulled), on_disk(part[DIGEST].to_numpy() for part in self._parts())
        self._is_matched, self._is_skipped = np.zeros(self._pulled.length, bool), np.zeros(known.length, bool)
        for (digests, numbers), (known_digests, rows) in zip(self._pulled, known, strict=True):
            firsts = pc.index_in(known_digests, pa.array(digests))
            self._is_skipped[rows[firsts.is_valid().to_numpy(False)]] = True
            self._is_matched[numbers[firsts.drop_null().to_numpy()]] = True

    def unknown(self, first_record: int, records: int) -> NDArray[np.int64]:
        """Which of a chunk's records must be cleaned."""
        return np.flatnonzero(~self._is_matched[first_record : first_record + records])

    def recall(self, cleaned_keys: Iterable[pa.Table]) -> NDArray[np.int64]:
        """Take back the matches that share a key with a cleaned row, or with a record that did not return.

        Returns their records' numbers. Keys are compared by digest, since one recalled in vain does no harm.
        """
        rivals = [np.empty(0, np.uint64), *map(_key_digests, cleaned_keys)]
        rivals += (_key_digests(keys_of(part)) for part in self.rows(skipped=False))
        contested, taken_back = np.concatenate(rivals), [np.empty(0, np.uint64)]
        contested.sort()
        for part, skipped in self._marked_parts():
            shared = skipped & is_in(_key_digests(keys_of(part)), contested)
            taken_back.append(part[DIGEST].to_numpy()[shared])
            skipped &= ~shared
        if not len(wanted := np.sort(np.concatenate(taken_back))):
            return np.empty(0, np.int64)
        found = [numbers[is_in(digests, wanted) & self._is_matched[numbers]] for digests, numbers in self._pulled]
        return np.sort(np.concatenate(found))

    def _marked_parts(self) -> Iterator[tuple[pa.Table, NDArray[np.bool_]]]:
        """Each with a view of which of its rows stand for a skipped record."""
        start = 0
        for part in self._parts():
            yield part, self._is_skipped[start : start + len(part)]
            start += len(part)

    def rows(self, *, skipped: bool) -> Iterator[pa.Table]:
        """Those that a skipped record stands for, or the rest. No key is among both."""
        return (part.filter(own == skipped) for part, own in self._marked_parts())


def keys_of(rows: pa.Table) -> pa.Table:
    return rows.drop_columns([DIGEST, BAD])
