"""Pulls of live sources, kept in staging from before they are cleaned until they are promoted."""

import base64
import hashlib
import json
import zlib
from decimal import Decimal

from pipeline.store.database import Database
from pipeline.store.journal import Journal
from pipeline.store.state import SourceState
from pipeline.values import Row, json_text

# Each of the source's tables, with its records.
Content = dict[str, list[Row]]


class SavedPulls:
    def __init__(self, journal: Journal, source: str) -> None:
        self._journal, self.db = journal, journal.db
        self._last_discarded = f"discarded {source}"
        self.source = source
        self._table = self.db.journal("saved_pulls")

    def numbers(self, after: int) -> list[int]:
        sql = f"SELECT number FROM {self._table} WHERE source = $1 AND number > $2 ORDER BY number"
        return [number for (number,) in self.db.query(sql, self.source, after)]

    def _latest(self, after: int) -> tuple[int, str, str] | None:
        sql = (
            f"SELECT number, state, digest FROM {self._table} WHERE source = $1 AND number > $2 ORDER BY number"
            " DESC LIMIT 1"
        )
        return next(iter(self.db.query(sql, self.source, after)), None)

    def latest_state(self, promoted: SourceState) -> SourceState:
        """Where polling stands, which is ahead of production while pulls are waiting."""
        latest = self._latest(promoted.saved_through)
        return SourceState.model_validate_json(latest[1]) if latest else promoted

    def save(self, content: Content, state: SourceState, promoted_through: int) -> SourceState:
        """Returns the state that production gets once this pull is in it."""
        text, latest = json_text(content).encode("utf-8", "surrogatepass"), self._latest(promoted_through)
        fingerprint, number = hashlib.sha256(text).hexdigest(), latest[0] if latest else promoted_through
        # A feed that is frozen or answers 304 must not fill the disk while its runs are blocked.
        is_new = bool(content) and not (latest and latest[2] == fingerprint)
        if is_new:
            # Never a number that a discarded pull had, since an old run's record may still name it.
            number = max(number, int(self._journal.note(self._last_discarded) or 0)) + 1
        state = state.model_copy(update={"saved_through": number})
        if is_new:
            packed = base64.b64encode(zlib.compress(text, 1)).decode()
            row = {
                "source": self.source,
                "number": number,
                "state": state.model_dump_json(),
                "digest": fingerprint,
                "content": packed,
            }
            self.db.insert(self._table, row)
        elif latest:
            self.db.execute(
                f"UPDATE {self._table} SET state = $1 WHERE source = $2 AND number = $3",
                state.model_dump_json(),
                self.source,
                number,
            )
        return state

    def content(self, number: int) -> Content:
        packed = self.db.value(
            f"SELECT content FROM {self._table} WHERE source = $1 AND number = $2", self.source, number
        )
        content: Content = json.loads(zlib.decompress(base64.b64decode(packed)), parse_float=Decimal)
        return content

    def reject(self, first: int, last: int) -> None:
        self._journal.set_note(self._last_discarded, str(max(last, int(self._journal.note(self._last_discarded) or 0))))
        self.discard(first, last)

    def discard(self, first: int, last: int) -> int:
        sql = f"DELETE FROM {self._table} WHERE source = $1 AND number BETWEEN $2 AND $3"
        return self.db.execute(sql, self.source, first, last)


def count_waiting(db: Database, promoted_through: dict[str, int]) -> int:
    pulls = db.query(f"SELECT source, number FROM {db.journal('saved_pulls')}")
    return sum(number > promoted_through.get(source, 0) for source, number in pulls)
