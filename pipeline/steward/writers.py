"""Streams tables of plain values into CSV, JSON Lines or Parquet."""

import codecs
import tempfile
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import Invalid
from pipeline.joined_columns import joined_columns
from pipeline.overlap import in_threads
from pipeline.plain_columns import has_exponent, patched, plain_schema, table_of
from pipeline.values import TIMES, ColumnType, json_text

Columns = Mapping[str, ColumnType]
_Writer = Callable[[IO[bytes], Columns, Iterable[pa.RecordBatch]], None]

_FORMULA = r"^([\s\v\p{Z}\x{1c}-\x{1f}\x{85}]*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r\n])"
_NUMBER = r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_MARK = rf"([ .,:/%$€£()+\-etz]|[ap]m|{_MONTH})"
# What a spreadsheet may take for a number, a time or a truth value, and save in another spelling.
_REINTERPRETED = rf"(?i)^({_MARK}*[0-9]([0-9]|{_MARK})*|true|false)$"
_KEPT_NUMBER = r"^(0|-?[1-9][0-9]{0,10}|-?(0|[1-9][0-9]{0,5})\.[0-9]{0,3}[1-9])$"
_ROWS_AT_ONCE = 10_000
_WIDEST_DECIMAL = 38


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".jsonl", ".ndjson", ".parquet"):
        raise Invalid(f"The name {path.name} must end in .csv, .jsonl or .parquet.")
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}.")


def write_rows(path: Path, columns: Columns, rows: Iterable[Iterable[Any]], *, for_spreadsheet: bool = False) -> int:
    """Returns how many. A CSV file `for_spreadsheet` is one that a person opens, rather than a program."""
    remaining = map(tuple, rows)
    batches = iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])
    tables = (table_of(batch, plain_schema(columns)) for batch in batches)
    return write_tables(path, columns, tables, for_spreadsheet=for_spreadsheet)


def write_tables(
    path: Path, columns: Columns, tables: Iterable[pa.Table], *, for_spreadsheet: bool = False, missing: str = ""
) -> int:
    """Returns how many rows. `missing` is what a CSV file has for no value."""
    check_suffix(path)
    as_csv = partial(_csv, for_spreadsheet=for_spreadsheet, missing=missing)
    writers: dict[str, _Writer] = {".csv": as_csv, ".parquet": _parquet}
    write, total = writers.get(path.suffix.lower(), _json_lines), 0

    def counted() -> Iterator[pa.RecordBatch]:
        nonlocal total
        for table in tables:
            total += len(table)
            yield from filter(len, table.to_batches())

    # An export that fails must leave neither half a file nor a damaged earlier one.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".lockgate-") as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            write(file, columns, counted())
        draft.replace(path)
    return total


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _write_lines(file: IO[bytes], lines: pa.Array) -> None:
    file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer())


def _float_texts(floats: pa.Array) -> pa.Array:
    """As Python writes them, unless they have an exponent."""
    texts = floats.cast(pa.string())
    return pc.if_else(pc.equal(pc.floor(floats), floats), _joined(texts, ".0"), texts)


def _is_formula(texts: pa.Array) -> pa.Array:
    found = pc.match_substring_regex(texts, _FORMULA)
    return pc.and_not(found, pc.match_substring_regex(texts, _NUMBER)) if pc.any(found).as_py() else found


def _is_at_risk(texts: pa.Array) -> pa.Array:
    """In a spreadsheet. Apostrophes of its own are passed over, so that the one that is added can be told from them."""
    bare = pc.utf8_ltrim(texts, "'")
    changed = pc.and_not(pc.match_substring_regex(bare, _REINTERPRETED), pc.match_substring_regex(bare, _KEPT_NUMBER))
    return pc.or_(_is_formula(bare), changed)


def guarded_among(texts: Collection[str]) -> set[str]:
    """Those that get an apostrophe in a file for spreadsheets."""
    every = pa.array(texts, pa.string())
    return set(every.filter(_is_at_risk(every)).to_pylist())


def reversibly_guarded(texts: pa.Array) -> pa.Array | None:
    """With an apostrophe before each formula, and before what looks like a guarded one. None if there is none."""
    found = _is_formula(pc.utf8_ltrim(texts, "'"))
    return pc.if_else(found, _joined("'", texts), texts) if pc.any(found).as_py() else None


def _cells(values: pa.Array, kind: ColumnType, needs_guard: Callable[[pa.Array], pa.Array]) -> pa.Array:
    if kind == "float":
        return patched(_float_texts(values), has_exponent(values), values, lambda v: repr(v).replace("-inf", "'-inf"))
    values = values.cast(pa.string())
    if kind not in ("text", "json"):
        return values
    if pc.any(guarded := needs_guard(values)).as_py():
        # After an apostrophe, a spreadsheet takes anything for text.
        values = pc.if_else(guarded, _joined("'", values), values)
    if pc.any(needs_quotes := pc.match_substring_regex(values, r'[",\r\n]')).as_py():
        values = pc.if_else(needs_quotes, _joined('"', pc.replace_substring(values, '"', '""'), '"'), values)
    return values


def _csv(
    file: IO[bytes], columns: Columns, batches: Iterable[pa.RecordBatch], *, for_spreadsheet: bool, missing: str
) -> None:
    spelt = partial(_cells, needs_guard=_is_at_risk if for_spreadsheet else _is_formula)
    header = spelt(pa.array(list(columns), pa.string()), "text").to_pylist()
    # Without the mark, Excel reads UTF-8 as the computer's own code page.
    file.write(codecs.BOM_UTF8 * for_spreadsheet + f"{','.join(header)}\r\n".encode())
    # A spreadsheet rounds a long whole number, such as a key.
    kinds: list[ColumnType] = ["text" if for_spreadsheet and kind == "integer" else kind for kind in columns.values()]
    for batch in batches:
        cells = map(spelt, batch.columns, kinds)
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace", null_replacement=missing)
        # A reader would pass over a blank line.
        _write_lines(file, _joined(pc.if_else(pc.equal(lines, ""), '""', lines), "\r\n"))


def _json_values(values: pa.Array, kind: ColumnType) -> pa.Array:
    if kind == "float":
        return patched(_float_texts(values), has_exponent(values), values, json_text)
    if kind in TIMES:
        return _joined('"', values, '"')
    if kind != "text":
        return values.cast(pa.string())  # Decimals and JSON are already JSON text.
    escaped = values
    for character in '\\"\n':
        escaped = pc.replace_substring(escaped, character, json_text(character)[1:-1])
    return patched(_joined('"', escaped, '"'), pc.match_substring_regex(escaped, r"[\x00-\x1f]"), values, json_text)


def _json_lines(file: IO[bytes], columns: Columns, batches: Iterable[pa.RecordBatch]) -> None:
    labels = [f"{', ' if number else '{'}{json_text(name)}: ".encode() for number, name in enumerate(columns)]

    def write(batch: pa.RecordBatch) -> None:
        values = (texts.view(pa.binary()) for texts in map(_json_values, batch.columns, columns.values()))
        parts = [part for pair in zip(labels, values, strict=True) for part in pair]
        _write_lines(file, joined_columns([*parts, b"}\n"], null=b"null").view(pa.string()))

    deque(in_threads(write, zip(batches)), 0)  # While the next batch is read.


def _parquet(file: IO[bytes], columns: Columns, batches: Iterable[pa.RecordBatch]) -> None:
    import pyarrow.parquet

    from pipeline.sources.typed_columns import ARROW_TYPES

    # A decimal's type follows from all its values, so the rows wait in a file until those have been seen.
    digits = {name: (0, 0) for name, kind in columns.items() if kind == "decimal"}
    with tempfile.TemporaryFile(dir=Path(file.name).parent) as spool:
        with pa.ipc.new_stream(spool, plain_schema(columns)) as stream:
            for batch in batches:
                stream.write_batch(batch)
                for name, (before, after) in digits.items():
                    whole, fraction = _most_digits(batch[name])
                    digits[name] = max(before, whole), max(after, fraction)
        exact = {
            name: pa.decimal128(_WIDEST_DECIMAL, after)
            for name, (before, after) in digits.items()
            if before + after <= _WIDEST_DECIMAL
        }
        schema = pa.schema([(name, exact.get(name, ARROW_TYPES[kind])) for name, kind in columns.items()])
        spool.seek(0)
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for batch in pa.ipc.open_stream(spool):
                writer.write_batch(batch.cast(schema))


def _most_digits(decimals: pa.Array) -> tuple[int, int]:
    """Before and after the point."""
    whole = pc.find_substring(_joined(decimals, "."), ".")
    fraction = pc.subtract(pc.binary_length(decimals), pc.add(whole, 1))
    return pc.max(whole).as_py() or 0, max(pc.max(fraction).as_py() or 0, 0)
