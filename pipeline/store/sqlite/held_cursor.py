"""A query's result in batches, which can let go of the database before it has been read to the end."""

import pickle
import sqlite3
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from pipeline.store.database import Record
from pipeline.watchdog import heartbeat


class HeldCursor:
    def __init__(self, cursor: sqlite3.Cursor, size: int) -> None:
        self._cursor, self._size, self._resources = cursor, size, ExitStack()
        self._rest: IO[bytes] | None = None

    def next_batch(self) -> list[Record]:
        """Empty at the end."""
        heartbeat()
        batch: list[Record] = pickle.load(self._rest) if self._rest else self._cursor.fetchmany(self._size)
        return batch

    def hold(self, folder: Path) -> None:
        """Move the rest of the result to a nameless file."""
        if not self._rest:
            rest = self._resources.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            while batch := self.next_batch():
                pickle.dump(batch, rest)
            pickle.dump([], rest)
            rest.seek(0)
            self._rest = rest

    def close(self) -> None:
        with suppress(OSError):  # After a full disk, it tries once more to write what nobody will read.
            self._resources.close()
        with suppress(sqlite3.ProgrammingError):  # An abandoned generator can outlive the connection.
            self._cursor.close()
