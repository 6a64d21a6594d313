"""Staging and production. `sqlite/` and `postgres/` hold every difference between the databases."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pipeline.definition.loader import quoting_for, require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.store import formats
from pipeline.store.database import Database
from pipeline.store.output.extracts import Extract
from pipeline.store.scratch import Scratch

_MIGRATION_WAIT_SECONDS = 2


@contextmanager
def connect(workspace: Workspace, dataset: str, *, write: bool = False, wait: float = 0) -> Iterator[Database]:
    """Open a dataset's store, in the present format.

    A writer holds the dataset's lock, for which it waits up to `wait` seconds.
    """
    with _open(workspace, dataset, write=write, wait=wait) as db, _explaining_errors(db):
        if formats.is_outdated(db):
            if write:
                formats.migrate(db)
            else:
                _migrate_for(db, workspace)
        yield db


def _migrate_for(reader: Database, workspace: Workspace) -> None:
    name = reader.dataset
    try:
        with connect(workspace, name, write=True, wait=_MIGRATION_WAIT_SECONDS):
            return
    except (Failure, OSError) as error:
        if formats.is_outdated(reader):  # Otherwise the run that holds the lock has seen to it.
            raise Failure(
                f"{name} is stored in an older format, and could not be migrated. {str(error).rstrip('.')}.",
                f"Stop any older Lockgate, and run `lockgate status {name}` once as the user who does its runs.",
            ) from error


def _open(workspace: Workspace, dataset: str, *, write: bool, wait: float) -> Database:
    if _is_sqlite(workspace):
        from pipeline.store.sqlite.sqlite_database import Sqlite

        return Sqlite(workspace.root, dataset, write=write, wait=wait)
    from pipeline.store.postgres.postgres_database import Postgres

    return Postgres(workspace.database, dataset, write=write, wait=wait)


def _is_sqlite(workspace: Workspace) -> bool:
    if (url := workspace.database) != "sqlite" and not url.startswith(("postgresql://", "postgres://", "postgresql+")):
        raise Invalid("The database must be `sqlite` or a URL that starts with postgresql://.")
    return url == "sqlite"


@contextmanager
def creating(workspace: Workspace, dataset: str, *, private: bool) -> Iterator[Database]:
    """A store where nothing is published yet. It appears whole when the block ends, or not at all.

    With `private`, only this user can read its files.
    """
    from pipeline.store.output.transfer import require_nothing_to_lose

    if _is_sqlite(workspace):
        from pipeline.store.sqlite.sqlite_draft import drafting

        with drafting(workspace.root, dataset, private=private) as draft, _explaining_errors(draft):
            yield draft
        return
    with _open(workspace, dataset, write=True, wait=0) as db, _explaining_errors(db), db.transaction():
        advice = f"Choose another database, or rename or drop the schemas {dataset} and {dataset}_staging."
        require_nothing_to_lose(db, "That database", advice)
        yield db


def in_memory(dataset: str) -> Database:
    """An empty SQLite store that has no files."""
    from pipeline.store.sqlite.sqlite_database import Sqlite

    return Sqlite(Path(os.devnull), dataset, write=False, wait=0)


def write_sqlite_file(db: Database, path: Path, extracts: Mapping[str, Extract], application_id: int) -> dict[str, int]:
    """Write a new file with rows from either store. Returns each table's number of rows."""
    from pipeline.store.sqlite.standalone_file import write_file

    return write_file(db, path, extracts, application_id)


@contextmanager
def on_scratch(workspace: Workspace, dataset: str) -> Iterator[Scratch]:
    """The store as a dry run sees it. The workspace must have a scratch folder."""
    with _open_scratch(workspace, dataset) as db, _explaining_errors(db):
        is_outdated = formats.is_outdated(db)
        if not formats.has_current_production(db):
            db.copy_production()
        if is_outdated:
            formats.migrate(db)
        yield db


def _open_scratch(workspace: Workspace, dataset: str) -> Scratch:
    assert workspace.scratch
    if _is_sqlite(workspace):
        from pipeline.store.sqlite.sqlite_scratch import SqliteScratch

        return SqliteScratch(workspace.root, workspace.scratch, dataset)
    from pipeline.store.postgres.postgres_scratch import PostgresScratch

    return PostgresScratch(workspace.database, dataset)


@contextmanager
def _explaining_errors(db: Database) -> Iterator[None]:
    try:
        yield
    except db.ERRORS as error:
        raise Failure(f"The database of {db.dataset} reported: {db.explain(error)}.") from error


@contextmanager
def reading(workspace: Workspace, dataset: str, change_set: int | None = None) -> Iterator[Database]:
    """One snapshot of the store, without the lock."""
    require_dataset(workspace, dataset)
    with quoting_for(workspace, dataset), connect(workspace, dataset) as db:
        if change_set is not None:
            db.open_change_set(change_set)
        with db.transaction():
            yield db


@contextmanager
def reading_changelog(workspace: Workspace, dataset: str) -> Iterator[Database]:
    """Every format keeps the changelog alike, so the run of one dataset need not migrate the others."""
    with _open(workspace, dataset, write=False, wait=0) as db, _explaining_errors(db), db.transaction():
        formats.is_outdated(db)  # Only to refuse a newer one.
        yield db
