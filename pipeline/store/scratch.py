"""A store for a dry run: one snapshot of production, and a journal and a change set that nobody else can see.

It takes no lock, and all its work lies in one transaction that is never committed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from pipeline.store.database import Database


class Scratch(Database, ABC):
    admits_other_processes = False
    # Whether the journal is a copy of the real one. It starts empty for a user who may read only production.
    sees_staging: bool
    # The real change sets, as they were at the start.
    _waiting: list[int]

    @abstractmethod
    def copy_production(self) -> None:
        """Go on with a private copy, for a production that must first be set up or migrated."""

    def change_sets(self) -> list[int]:
        return self._waiting

    def open_change_set(self, run: int) -> None:
        """There is only one, which is always open."""

    def sync_kept_files(self, names: Iterable[str]) -> None:
        """Nothing here need last."""

    def seal(self) -> str:
        return ""


class LentConnection:
    """For Great Expectations, since no other connection sees the candidate. It cannot end the transaction."""

    def __init__(self, connection: object, **overrides: Callable[..., object]) -> None:
        self._connection = connection
        self.__dict__.update(dict.fromkeys(("commit", "rollback", "close"), lambda: None) | overrides)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)
