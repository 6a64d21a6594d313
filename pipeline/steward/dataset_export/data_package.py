"""An edition as CSV files with a Frictionless datapackage.json."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.steward.dataset_export.edition import Edition
from pipeline.steward.writers import reversibly_guarded, write_tables
from pipeline.store.database import Database
from pipeline.store.output.extracts import Extract
from pipeline.values import ColumnType

DESCRIPTOR = "datapackage.json"
# The property by which an earlier export is known.
MARK = "lockgate"

_TYPES: dict[ColumnType, str] = {
    "text": "string",
    "integer": "integer",
    "float": "number",
    "decimal": "number",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "datetime",
    "local_timestamp": "datetime",
    "json": "string",
}
_DIALECT = {"delimiter": ",", "quoteChar": '"', "doubleQuote": True, "skipInitialSpace": False}
_GUARDED = "Text that starts like a formula, after any apostrophes, has been given one more apostrophe in front."
_ROW_NUMBER = "_row"


class _Ambiguous(Exception):
    """The file must be written again, in a way that has just been found."""


class _CsvFile:
    """Nearly every table can be written in the plainest way, so that is tried first."""

    def __init__(self, db: Database, extract: Extract, path: Path) -> None:
        self._db, self._extract, self.path = db, extract, path
        self.missing = ""
        self.is_numbered = False
        self.guarded: set[str] = set()

    @property
    def columns(self) -> dict[str, ColumnType]:
        added: dict[str, ColumnType] = {_ROW_NUMBER: "integer"} if self.is_numbered else {}
        return added | self._extract.shape.columns

    def write(self) -> int:
        while True:
            with suppress(_Ambiguous), closing(self._extract.read(self._db)) as tables:
                header = {_field_name(name): kind for name, kind in self.columns.items()}
                return write_tables(self.path, header, self._prepared(tables), missing=self.missing)

    def _prepared(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        texts, written = [name for name, kind in self.columns.items() if kind == "text"], 0
        for table in tables:
            self._require_plain(table, texts)
            for name in texts:
                if (values := reversibly_guarded(table[name])) is not None:
                    table = table.set_column(table.schema.get_field_index(name), name, values)
                    self.guarded.add(name)
            numbers = pa.arange(written + 1, (written := written + len(table)) + 1)
            yield table.add_column(0, _ROW_NUMBER, numbers) if self.is_numbered else table

    def _require_plain(self, table: pa.Table, texts: list[str]) -> None:
        if any(pc.any(pc.equal(table[name], self.missing)).as_py() for name in texts):
            self.missing = f"_{self.missing}_" if self.missing else "NULL"
            raise _Ambiguous
        # Frictionless takes a row without any value for a fault.
        may_be_blank = not self.is_numbered and all(column.null_count for column in table.columns)
        if may_be_blank and pc.any(reduce(pc.and_, map(pc.is_null, table.columns))).as_py():
            self.is_numbered = True
            raise _Ambiguous

    @property
    def notes(self) -> Iterator[str]:
        if guarded := [name for name in self.columns if name in self.guarded]:
            where = f"In {', '.join(guarded)} of {self.path.name}"
            yield f"{where}, text that a spreadsheet would run as a formula has an apostrophe in front."
        if self.missing:
            yield f"{self.path.name} has empty text, so there a missing value is written {self.missing}."
        if self.is_numbered:
            yield f"{self.path.name} has rows without any value, so its rows are numbered in {_ROW_NUMBER}."


def write_package(folder: Path, db: Database, edition: Edition) -> dict[str, int]:
    """Returns each file's number of rows, and adds to the edition's notes."""
    totals, resources = {}, []
    for name, extract in edition.extracts.items():
        file = _CsvFile(db, extract, folder / f"{name}.csv")
        totals[name] = file.write()
        edition.notes += file.notes
        resources.append(_resource(edition, name, file))
    about, licence = edition.about, edition.about.license
    package = {
        "name": edition.dataset,
        "title": about.title,
        "description": about.description,
        "profile": "tabular-data-package",
        "licenses": licence and [_given({"name": licence.name, "path": licence.url})],
        MARK: {"version": edition.version},
        "resources": resources,
    }
    text = json.dumps(_given(package), indent=2, ensure_ascii=False)
    (folder / DESCRIPTOR).write_text(f"{text}\n", encoding="utf-8")
    return totals


def _resource(edition: Edition, name: str, file: _CsvFile) -> dict[str, Any]:
    shape = edition.extracts[name].shape

    def described(column: str) -> str:
        remarks = ["JSON text." * (file.columns[column] == "json"), _GUARDED * (column in file.guarded)]
        return " ".join(filter(None, [edition.descriptions.get((name, column)), *remarks]))

    fields = [
        _given({"name": _field_name(column), "type": _TYPES[kind], "description": described(column)})
        for column, kind in file.columns.items()
    ]
    links = [
        {
            "fields": list(map(_field_name, key.columns)),
            "reference": {
                "resource": "" if key.parent == name else key.parent,
                "fields": list(map(_field_name, key.parent_columns)),
            },
        }
        for key in shape.references
    ]
    key = list(map(_field_name, shape.key))
    resource = {
        "name": name,
        "path": file.path.name,
        "description": edition.descriptions.get((name, "")),
        "profile": "tabular-data-resource",
        "format": "csv",
        "mediatype": "text/csv",
        "encoding": "utf-8",
        "dialect": _DIALECT,
        "schema": _given({"fields": fields, "missingValues": [file.missing], "primaryKey": key, "foreignKeys": links}),
    }
    return _given(resource)


def _field_name(column: str) -> str:
    """As a reader finds it in the header."""
    guarded = reversibly_guarded(pa.array([column.strip()]))
    return column.strip() if guarded is None else str(guarded[0])


def _given(properties: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in properties.items() if value}
