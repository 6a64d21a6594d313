"""Streams rows of plain values into CSV, JSON Lines or Parquet."""

import csv
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.errors import Invalid
from pipeline.values import TIMES, ColumnType, as_text, json_text

Columns = Mapping[str, ColumnType]
Rows = Iterable[Sequence[Any]]

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_PARQUET_BATCH = 50_000
_WIDEST_DECIMAL = 38


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".jsonl", ".ndjson", ".parquet"):
        raise Invalid(f"The name {path.name} must end in .csv, .jsonl or .parquet.")
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}.")


def write_rows(path: Path, columns: Columns, rows: Rows, decimals: Mapping[str, tuple[int, int]] = {}) -> int:
    """Returns how many. `decimals` has each decimal column's most digits before and after the point."""
    check_suffix(path)
    total = 0

    def counted() -> Iterator[Sequence[Any]]:
        nonlocal total
        for row in rows:
            total += 1
            yield row

    # An export that fails must leave neither half a file nor a damaged earlier one.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".lockgate-") as folder:
        draft = Path(folder, path.name)
        match path.suffix.lower():
            case ".csv":
                _csv(draft, columns, counted())
            case ".parquet":
                _parquet(draft, columns, counted(), decimals)
            case _:
                _json_lines(draft, columns, counted())
        draft.replace(path)
    return total


def _cell(value: Any) -> str | None:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = as_text(value)
    return f"'{text}" if text and _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _csv(path: Path, columns: Columns, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows(map(_cell, row) for row in rows)


def _json_lines(path: Path, columns: Columns, rows: Rows) -> None:
    # Decimals and JSON are already JSON text, with digits that parsing would lose.
    fields = [(json.dumps(name, ensure_ascii=False), kind in ("decimal", "json")) for name, kind in columns.items()]
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            pairs = (
                f"{name}: {value if verbatim and value is not None else json_text(value)}"
                for (name, verbatim), value in zip(fields, row, strict=True)
            )
            file.write(f"{{{', '.join(pairs)}}}\n")


def _parquet(
    path: Path, columns: Columns, rows: Iterator[Sequence[Any]], decimals: Mapping[str, tuple[int, int]]
) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    from pipeline.sources.typed_columns import ARROW_TYPES

    exact = {
        name: pa.decimal128(_WIDEST_DECIMAL, after)
        for name, (before, after) in decimals.items()
        if before + after <= _WIDEST_DECIMAL
    }
    schema = pa.schema([(name, exact.get(name, ARROW_TYPES[kind])) for name, kind in columns.items()])

    def array(values: Sequence[Any], field: pa.Field) -> pa.Array:
        if field.name in exact:
            return pa.array([value and Decimal(value) for value in values], field.type)
        is_time = columns[field.name] in TIMES
        return pa.array(values, pa.string()).cast(field.type) if is_time else pa.array(values, field.type)

    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while batch := list(islice(rows, _PARQUET_BATCH)):
            writer.write_table(pa.table(list(map(array, zip(*batch, strict=True), schema)), schema))
