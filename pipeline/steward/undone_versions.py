"""Which versions a rollback has taken back."""

from collections.abc import Iterable
from itertools import takewhile

from pipeline.store.production import Entry, Production


class Rollbacks:
    """The rollbacks that came after the version `since`, newest first."""

    def __init__(self, production: Production, since: int) -> None:
        later = takewhile(lambda entry: entry.version > since, production.entries())
        self._entries = [entry for entry in later if entry.summary.restored is not None]

    def undoing(self, version: int, tables: Iterable[str]) -> Entry | None:
        """The rollback that took this version back in any of these tables, unless it was taken back itself."""
        for table in tables:
            standing = None  # The version to which later rollbacks have returned the table.
            for entry in self._entries:
                counts, restored = entry.summary.tables.get(table), entry.summary.restored or 0
                if counts and counts.changed and (standing is None or entry.version <= standing):
                    if restored < version < entry.version:
                        return entry
                    standing = restored
        return None
