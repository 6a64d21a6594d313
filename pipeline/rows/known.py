"""Remembers the records of a mirror's last complete pull, so that those which return unchanged are not cleaned again.

It is only a cache: a file under staging/, whose digest production's state names. Without it every record is cleaned.
It lists every key that production may have. Beside a key stands its record's digest if that record alone, by its own
content, made the published row or the quarantine entry.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Digests = NDArray[np.uint64]
DIGEST, BAD = "_digest", "_bad"
# One for production, and one for each run that may be waiting.
_FILES_KEPT = 4


def _joined(columns: Iterable[pa.Array]) -> pa.Array:
    # Neither byte occurs in UTF-8, so different records never give the same bytes.
    as_bytes = [column.cast(pa.string()).cast(pa.binary()) for column in columns]
    return pc.binary_join_element_wise(*as_bytes, b"\xff", null_handling="replace", null_replacement=b"\xfe")


def record_digests(records: pa.Table) -> Digests:
    """Never 0, which stands for none."""
    names = hashlib.sha256("\0".join(records.column_names).encode()).hexdigest()[:16]
    digests = pd.util.hash_array(_joined(records.columns).to_numpy(), hash_key=names, categorize=False)
    return np.maximum(digests, np.uint64(1))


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
    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        digests = rows[DIGEST].to_numpy()
        self._order = np.argsort(digests)
        self._sorted = digests[self._order]
        # For each row, the number of the record that matched it, or -1.
        self._matched = np.full(len(rows), -1, np.int64)

    @classmethod
    def open(cls, folder: Path, table: str, name: str) -> "Known | None":
        path = folder / f"known-{table}.{name}"
        if not path.is_file() or _file_digest(path) != name:
            return None
        path.touch()
        rows = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        return cls(rows) if len(rows) else None

    def unknown(self, digests: Digests, first_record: int) -> NDArray[np.int64]:
        """Which of a chunk's records must be cleaned: the new ones, and any copy of one that has matched already."""
        order = np.argsort(digests)  # Searching in order is several times faster.
        places = np.empty(len(digests), np.int64)
        places[order] = np.minimum(np.searchsorted(self._sorted, digests[order]), len(self._sorted) - 1)
        rows = self._order[places]
        found = np.flatnonzero((self._sorted[places] == digests) & (self._matched[rows] < 0))
        self._matched[rows[found]] = found + first_record
        return np.flatnonzero(self._matched[rows] != np.arange(len(digests)) + first_record)

    def recall(self, keys: Iterable[pa.Table]) -> NDArray[np.int64]:
        """Take back the matches that share a key with a cleaned row, and return their records' numbers."""
        wanted = [chunk for part in keys for chunk in _joined(part.columns).chunks]
        own = _joined(self._rows.drop_columns([DIGEST, BAD]).columns)
        shared = pc.is_in(own, pa.chunked_array(wanted, pa.binary())).to_numpy() & (self._matched >= 0)
        numbers = np.sort(self._matched[shared])
        self._matched[shared] = -1
        return numbers

    def matched(self) -> pa.Table:
        return self._rows.filter(self._matched >= 0)

    def unmatched_keys(self) -> pa.Table:
        """Those that no skipped record has. A key may be listed twice, if it came twice last time."""
        keys = self._rows.drop_columns([DIGEST, BAD])
        unmatched = keys.filter(self._matched < 0)
        shared = _joined(keys.columns).filter(self._matched >= 0)
        shared = shared.filter(pc.is_in(shared, _joined(unmatched.columns)))
        return unmatched.filter(pc.invert(pc.is_in(_joined(unmatched.columns), shared)))
