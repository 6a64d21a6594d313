"""Which files of a drop folder production has loaded.

Each row of `_files` names the one before it, and a source's state names its last. So a run writes only its own files,
and a rollback, which restores that state, restores the ledger with it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pipeline.store.database import Database
from pipeline.store.sql_text import names
from pipeline.values import ColumnType

MARK_LENGTH = 12


class LoadedFile(NamedTuple):
    # Counts the folder's loads. A later row with the same count says that the file was renamed, or has gone.
    load: int
    name: str
    digest: str
    # In a table without a key, the start of each of its rows' keys.
    mark: str
    inode: int
    modified: float
    size: int = 0
    gone: bool = False


FILE_COLUMNS: dict[str, ColumnType] = {
    "number": "integer",
    "previous": "integer",
    "source": "text",
    "load": "integer",
    "name": "text",
    "digest": "text",
    "mark": "text",
    "inode": "integer",
    "modified": "float",
    "size": "integer",
    "gone": "boolean",
}


def loaded_files(db: Database, source: str, last: int) -> list[LoadedFile]:
    """In the order in which they were loaded."""
    if not last:
        return []
    sql = f"SELECT number, previous, {names(LoadedFile._fields)} FROM {db.published('_files')} WHERE source = $1"
    rows, chain = {number: rest for number, *rest in db.query(sql, source)}, []
    while last:
        last, *fields = rows[last]
        chain.append(LoadedFile(*fields))
    return list({file.load: file for file in reversed(chain)}.values())


def record_files(db: Database, source: str, last: int, files: Iterable[LoadedFile]) -> int:
    """Returns the source's new last row."""
    table, rows = db.published("_files"), []
    for number, file in enumerate(files, (db.value(f"SELECT max(number) FROM {table}") or 0) + 1):
        rows.append((number, last, source, *file))
        last = number
    db.insert_many(table, FILE_COLUMNS, rows)
    return last
