"""Pulls that cannot be had again, kept in staging from before they are cleaned until they are promoted or rejected.

A pull of a live source is kept as its records, and a file as a copy.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from pipeline.store.database import Database
from pipeline.store.journal import Journal
from pipeline.store.state import SourceState
from pipeline.values import Row, json_text

# Each of the source's tables, with its records.
Content = dict[str, list[Row]]


class File(NamedTuple):
    """A file as it was found."""

    name: str
    digest: str
    inode: int
    modified: float
    size: int = 0
    # The number of its saved pull, or 0.
    saved: int = 0


class SavedPulls:
    """One source's. Production has those up to `promoted_through`, and the rest are waiting."""

    def __init__(self, journal: Journal, source: str, promoted_through: int = 0) -> None:
        self.journal, self.db = journal, journal.db
        self.source = source
        self.promoted_through = promoted_through
        self._last_discarded = f"discarded {source}"
        self._table = self.db.journal("saved_pulls")
        self._waiting = f"FROM {self._table} WHERE source = $1 AND number > {promoted_through:d}"

    def _next_number(self) -> int:
        """Never one that a discarded pull had, since an old run's record may still name it."""
        latest = self.db.value(f"SELECT max(number) {self._waiting}", self.source) or self.promoted_through
        return max(latest, int(self.journal.note(self._last_discarded) or 0)) + 1

    # Live sources

    def numbers(self) -> list[int]:
        sql = f"SELECT number {self._waiting} AND file IS NULL ORDER BY number"
        return [number for (number,) in self.db.query(sql, self.source)]

    def _latest(self) -> tuple[int, str, str] | None:
        sql = f"SELECT number, state, digest {self._waiting} AND file IS NULL ORDER BY number DESC LIMIT 1"
        return next(iter(self.db.query(sql, self.source)), None)

    def latest_state(self, promoted: SourceState) -> SourceState:
        """Where polling stands, which is ahead of production while pulls are waiting."""
        latest = self._latest()
        return SourceState.model_validate_json(latest[1]) if latest else promoted

    def save(self, content: Content, state: SourceState) -> SourceState:
        """Returns the state that production gets once this pull is in it."""
        text, latest = json_text(content).encode("utf-8", "surrogatepass"), self._latest()
        digest = hashlib.sha256(text).hexdigest()
        # A feed that is frozen or answers 304 must not fill the disk while its runs are blocked.
        is_new = bool(content) and not (latest and latest[2] == digest)
        number = self._next_number() if is_new else latest[0] if latest else self.promoted_through
        state = state.model_copy(update={"saved_through": number})
        if is_new:
            packed = base64.b64encode(zlib.compress(text, 1)).decode()
            row = {"number": number, "state": state.model_dump_json(), "digest": digest, "content": packed}
            self.db.insert(self._table, {"source": self.source} | row)
        elif latest:
            sql = f"UPDATE {self._table} SET state = $1 WHERE source = $2 AND number = $3"
            self.db.execute(sql, state.model_dump_json(), self.source, number)
        return state

    def content(self, number: int) -> Content:
        sql = f"SELECT content FROM {self._table} WHERE source = $1 AND number = $2"
        packed = self.db.value(sql, self.source, number)
        content: Content = json.loads(zlib.decompress(base64.b64decode(packed)), parse_float=Decimal)
        return content

    # Files

    def files(self) -> list[File]:
        sql = f"SELECT file {self._waiting} AND file IS NOT NULL ORDER BY number"
        return [File(*json.loads(file)) for (file,) in self.db.query(sql, self.source)]

    def save_files(self, files: Sequence[File], root: Path, check_unchanged: Callable[[File], None]) -> list[File]:
        """Returns them with their numbers, perhaps while they are still being copied."""
        numbered = [file._replace(saved=number) for number, file in enumerate(files, self._next_number())]

        def save() -> None:
            with self.db.savepoint():
                for file in numbered:
                    self.db.keep_file(f"{self.source}-{file.saved}", root / file.name)
                    check_unchanged(file)
                    self.db.insert(self._table, {"source": self.source, "number": file.saved, "file": json.dumps(file)})

        if numbered:
            self.db.background.start(save)
        return numbered

    def copy(self, number: int) -> AbstractContextManager[Path]:
        return self.db.kept_file(f"{self.source}-{number}")

    # Their end

    def reject(self, first: int, last: int) -> list[str | None]:
        """Returns the name of each pull that it discarded, if that was a file."""
        self.journal.set_note(self._last_discarded, str(max(last, int(self.journal.note(self._last_discarded) or 0))))
        return self.discard(first, last)

    def discard(self, first: int, last: int) -> list[str | None]:
        sql = f"DELETE FROM {self._table} WHERE source = $1 AND number BETWEEN $2 AND $3 RETURNING file"
        return [file and json.loads(file)[0] for (file,) in self.db.query(sql, self.source, first, last)]


def drop_spare_copies(db: Database) -> None:
    """Those of pulls that were discarded, or that a killed run never finished saving."""
    if kept := db.kept_files():
        pulls = db.query(f"SELECT source, number FROM {db.journal('saved_pulls')} WHERE file IS NOT NULL")
        db.drop_kept_files(set(kept) - {f"{source}-{number}" for source, number in pulls})


def count_waiting(db: Database, promoted_through: dict[str, int]) -> int:
    pulls = db.query(f"SELECT source, number FROM {db.journal('saved_pulls')}")
    return sum(number > promoted_through.get(source, 0) for source, number in pulls)
