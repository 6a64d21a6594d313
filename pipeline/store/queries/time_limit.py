"""Stops a user's queries when their time is up, and leaves the snapshot fit for the next ones."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from pipeline.store.database import Database

# A database forgets a request to cancel that comes between two statements.
_REPEAT_SECONDS = 0.05


@contextmanager
def reading_within(db: Database, limit: timedelta) -> Iterator[None]:
    """Raises `TimeoutError` once the database has given the statement up."""
    done, late = threading.Event(), threading.Event()

    def watch() -> None:
        while not done.wait(_REPEAT_SECONDS if late.is_set() else limit.total_seconds()):
            late.set()
            with suppress(db.ERRORS):
                db.cancel()

    watcher = threading.Thread(target=watch, daemon=True)
    with db.only_reading():
        watcher.start()
        try:
            yield
        except db.ERRORS:
            if late.is_set():
                raise TimeoutError from None
            raise
        finally:
            done.set()
            watcher.join()
