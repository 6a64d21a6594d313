"""Staging and production. `sqlite.py` and `postgres.py` hold every difference between the databases."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.definition.dataset import quoting_for
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.store.database import Database


def connect(workspace: Workspace, dataset: str, *, write: bool = False, wait: float = 0) -> Database:
    """Open a dataset's store. A writer holds the dataset's lock, for which it waits up to `wait` seconds."""
    url = workspace.database
    if url == "sqlite":
        from pipeline.store.sqlite import Sqlite

        return Sqlite(workspace.root, dataset, write=write, wait=wait)
    if url.startswith(("postgresql://", "postgres://", "postgresql+")):
        from pipeline.store.postgres import Postgres

        return Postgres(url, dataset, write=write, wait=wait)
    raise Invalid("The database must be `sqlite` or a URL that starts with postgresql://.")


@contextmanager
def explaining_errors(db: Database) -> Iterator[None]:
    try:
        yield
    except db.ERRORS as error:
        raise Failure(f"The database of {db.dataset} reported: {db.explain(error)}.") from error


@contextmanager
def reading(workspace: Workspace, dataset: str, change_set: int | None = None) -> Iterator[Database]:
    """One snapshot of the store, without the lock."""
    with quoting_for(workspace, dataset), connect(workspace, dataset) as db, explaining_errors(db):
        if change_set is not None:
            db.open_change_set(change_set)
        with db.transaction():
            yield db
