"""Pulls that cannot be had again, kept in staging from before they are cleaned until they are promoted or rejected.

A pull of a live source is kept as its records, and a file as a copy. A file that cannot be read may be set aside: it
then waits whatever is promoted after it, with the reason in place of the records.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable, Mapping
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
_IS_SET_ASIDE = "(file IS NOT NULL AND content IS NOT NULL)"


class File(NamedTuple):
    """A file as it was found."""

    name: str
    digest: str
    inode: int
    modified: float
    size: int = 0
    # The number of its saved pull, or 0.
    saved: int = 0
    # Equal for the members of an archive that must be loaded together.
    archive: str = ""
    # Why it cannot be unpacked, if it is such an archive.
    fault: str = ""


class SavedPulls:
    """The saved pulls of one source. Production has those up to `promoted_through`, and the rest are waiting."""

    def __init__(self, journal: Journal, source: str, promoted_through: int = 0) -> None:
        self.journal, self.db = journal, journal.db
        self.source = source
        self.promoted_through = promoted_through
        self._last_discarded = f"discarded {source}"
        self._rejected = f"rejected files {source}"
        self._table = self.db.journal("saved_pulls")
        self._waiting = f"FROM {self._table} WHERE source = $1 AND number > {promoted_through:d}"

    def _next_number(self) -> int:
        """Never one that a discarded pull had, since an old run's record may still name it."""
        latest = self.db.value(f"SELECT max(number) FROM {self._table} WHERE source = $1", self.source) or 0
        return max(latest, self.promoted_through, int(self.journal.note(self._last_discarded) or 0)) + 1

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
        last_number = latest[0] if latest else self.promoted_through
        number = self._next_number() if is_new else last_number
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
        sql = f"SELECT file {self._waiting} AND file IS NOT NULL AND NOT {_IS_SET_ASIDE} ORDER BY number"
        return [File(*json.loads(file)) for (file,) in self.db.query(sql, self.source)]

    def save_files(self, files: Mapping[File, Path], check_unchanged: Callable[[File], None]) -> list[File]:
        """Returns them with their numbers, perhaps while they are still being copied."""
        numbered = [file._replace(saved=number) for number, file in enumerate(files, self._next_number())]

        def save() -> None:
            with self.db.savepoint():
                for file, path in zip(numbered, files.values(), strict=True):
                    self.db.keep_file(self._name_of_copy(file.saved), path)
                    check_unchanged(file)
                    self.db.insert(self._table, {"source": self.source, "number": file.saved, "file": json.dumps(file)})
                # Before the commit. Otherwise a power cut could leave part of a copy, to be loaded as the whole.
                self.db.sync_kept_files(self._name_of_copy(file.saved) for file in numbered)

        if numbered:
            self.db.background.start(save)
        return numbered

    def copy(self, number: int) -> AbstractContextManager[Path]:
        return self.db.kept_file(self._name_of_copy(number))

    def _name_of_copy(self, number: int) -> str:
        return f"{self.source}-{number}"

    # Files that are set aside

    def unreadable_files(self) -> dict[File, str]:
        """Each with the reason."""
        return {file: reason for source, file, reason in unreadable_files(self.db) if source == self.source}

    def set_aside(self, file: File, reason: str) -> None:
        sql = f"UPDATE {self._table} SET content = $1 WHERE source = $2 AND number = $3"
        self.db.execute(sql, json.dumps(reason), self.source, file.saved)

    def take_up(self, file: File) -> File:
        """Puts it back in turn. That needs a new number, since production may be past its own."""
        with self.copy(file.saved) as path:
            (again,) = self.save_files({file: path}, lambda file: None)
            self.drop(file)
        return again

    def rejected_files(self) -> set[tuple[str, str]]:
        """The names and digests of those that are not to be tried again, though they may still be in their folder."""
        return set(map(tuple, json.loads(self.journal.note(self._rejected) or "[]")))

    def reject_file(self, file: File) -> None:
        self.journal.set_note(self._rejected, json.dumps([*self.rejected_files(), (file.name, file.digest)]))
        self.drop(file)

    def forget_rejected_files(self) -> None:
        self.journal.set_note(self._rejected, None)

    # Discarding

    def drop(self, file: File) -> None:
        self._retire(file.saved)
        self.db.execute(f"DELETE FROM {self._table} WHERE source = $1 AND number = $2", self.source, file.saved)

    def _retire(self, number: int) -> None:
        self.journal.set_note(self._last_discarded, str(max(number, int(self.journal.note(self._last_discarded) or 0))))

    def reject(self, first: int, last: int) -> list[str | None]:
        """Returns the name of each pull that it discarded, if that was a file. An archive goes whole."""
        files = self.files()
        archives = {file.archive for file in files if file.archive and first <= file.saved <= last}
        rest = [file for file in files if file.archive in archives and not first <= file.saved <= last]
        for file in rest:
            self.drop(file)
        self._retire(last)
        return [*self.discard(first, last), *(file.name for file in rest)]

    def discard(self, first: int, last: int) -> list[str | None]:
        chosen = f"source = $1 AND number BETWEEN $2 AND $3 AND NOT {_IS_SET_ASIDE}"
        sql = f"DELETE FROM {self._table} WHERE {chosen} RETURNING file"
        return [file and File(*json.loads(file)).name for (file,) in self.db.query(sql, self.source, first, last)]


def drop_spare_copies(db: Database) -> None:
    """Drop the copies of files whose pulls were discarded, or that a killed run never finished saving."""
    if kept := db.kept_files():
        pulls = db.query(f"SELECT source, number FROM {db.journal('saved_pulls')} WHERE file IS NOT NULL")
        db.drop_kept_files(set(kept) - {f"{source}-{number}" for source, number in pulls})


def unreadable_files(db: Database) -> list[tuple[str, File, str]]:
    """The source, the file and the reason, for each file that is set aside."""
    sql = f"SELECT source, file, content FROM {db.journal('saved_pulls')} WHERE {_IS_SET_ASIDE} ORDER BY source, number"
    return [(source, File(*json.loads(file)), json.loads(reason)) for source, file, reason in db.query(sql)]


def count_waiting(db: Database, promoted_through: dict[str, int]) -> int:
    pulls = db.query(f"SELECT source, number, {_IS_SET_ASIDE} FROM {db.journal('saved_pulls')}")
    return sum(bool(is_set_aside) or number > promoted_through.get(source, 0) for source, number, is_set_aside in pulls)
