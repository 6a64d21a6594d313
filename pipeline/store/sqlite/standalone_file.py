"""A new SQLite file with rows from either store, which needs nothing of Lockgate."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import sqlite_utils

from pipeline.errors import Failure
from pipeline.overlap import in_threads
from pipeline.store.database import Database
from pipeline.store.output.extracts import Extract, long_decimals
from pipeline.store.shapes import Shape
from pipeline.store.sqlite.bulk_insert import insert_into_file
from pipeline.values import ColumnType

_NOT_TEXT: dict[ColumnType, type] = {"integer": int, "boolean": int, "float": float, "decimal": float}


def write_file(db: Database, path: Path, extracts: Mapping[str, Extract], application_id: int) -> dict[str, int]:
    """Returns each table's number of rows. A failure may leave the file damaged."""
    shapes = {name: _with_exact_decimals(db, extract) for name, extract in extracts.items()}
    try:
        # Python's SQLite has the file open only before and after ADBC's has.
        with _open(path) as file:
            file.execute(f"PRAGMA application_id = {application_id:d}")
            _create_tables(file, shapes)
        totals = {name: _fill(db, path, extracts[name], shape) for name, shape in shapes.items()}
        with _open(path) as file:
            for shape in shapes.values():
                _create_indexes(file, shape)
    except sqlite3.Error as error:
        raise Failure(f"{path.name} could not be written: {db.explain(error)}.") from error
    return totals


def _with_exact_decimals(db: Database, extract: Extract) -> Shape:
    as_text = dict.fromkeys(long_decimals(db, extract), "text")
    return extract.shape.model_copy(update={"columns": extract.shape.columns | as_text})


def _open(path: Path) -> sqlite_utils.Database:
    file = sqlite_utils.Database(path, execute_plugins=False)
    for setting in ("journal_mode = OFF", "synchronous = OFF"):
        file.execute(f"PRAGMA {setting}")
    return file


def _create_tables(file: sqlite_utils.Database, shapes: Mapping[str, Shape]) -> None:
    """Twice, since sqlite-utils declares a foreign key only if its parent is there, and they may form a circle."""
    for is_linked in (False, True):
        for name, shape in shapes.items():
            links = [
                (key.columns, key.parent, key.parent_columns)
                for key in shape.references
                # A decimal that is text on one side only would match nothing.
                if is_linked and all(shape.columns[c] == shapes[key.parent].columns[p] for c, p in key.pairs.items())
            ]
            columns = {column: _NOT_TEXT.get(kind, str) for column, kind in shape.columns.items()}
            file.create_table(name, columns, pk=shape.key or None, foreign_keys=links, replace=True)


def _create_indexes(file: sqlite_utils.Database, shape: Shape) -> None:
    table = file.table(shape.name)
    if shape.surrogate and shape.key != (shape.surrogate,):
        table.create_index([shape.surrogate], unique=True, find_unique_name=True)
    for columns in shape.indexes:
        table.create_index(columns, find_unique_name=True)


def _fill(db: Database, path: Path, extract: Extract, shape: Shape) -> int:
    def insert(rows: pa.Table) -> int:
        stored = list(map(_as_in_production, rows.columns, shape.columns.values()))
        insert_into_file(f"{path.as_uri()}?mode=rw", shape.name, pa.table(stored, rows.column_names))
        return len(rows)

    with closing(extract.read(db)) as tables:
        return sum(in_threads(insert, zip(tables)))


def _as_in_production(plain: pa.ChunkedArray, kind: ColumnType) -> pa.ChunkedArray:
    if kind in ("timestamp", "local_timestamp"):
        return pc.ascii_rtrim(pc.replace_substring(plain, "T", " "), "Z")
    return plain.cast(pa.float64()) if kind == "decimal" else plain
