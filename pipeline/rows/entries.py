"""Makes quarantine entries of bad rows and their records. It needs neither the workspace nor the database."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from pipeline.definition.schema import Table
from pipeline.places import place_in_pull
from pipeline.reasons import as_stored, reasons
from pipeline.records import Cause
from pipeline.rows.locale import note_to_keep
from pipeline.rows.prepare import ROWS_PER_RECORD
from pipeline.sources.pull import Chunk
from pipeline.store.shapes import QUARANTINE
from pipeline.values import LOCALE, NOTES, ColumnType, Row, plain_row

_SCHEMA = pa.schema(dict.fromkeys(QUARANTINE.columns, pa.string()) | {"_position": pa.int64()})


def as_json(row: Row) -> str:
    return to_json(dict(sorted(row.items()))).decode()


def make_entries(
    name: str, table: Table, kinds: Mapping[str, ColumnType], rows: Sequence[Sequence[Any]], chunk: Chunk
) -> tuple[pa.Table, Counter[str]]:
    """Each row ends with its position, causes and key as text. Also returns how many rows failed each check."""
    sensitive = table.sensitive
    # Where the key cannot lead a steward to the row, its place must.
    nameless = table.is_keyless or bool(sensitive & set(table.key))
    entries, failed = [], Counter[str]()
    for row, (record, place) in zip(rows, chunk.filled(), strict=True):
        cleaned, (position, lines, row_key) = plain_row(row, kinds), row[-3:]
        causes, causes_text, checks = _parsed(lines)
        failed.update(checks)
        number, part = divmod(position, ROWS_PER_RECORD)
        # A replay needs them. They go beside the cleaned values, so that the record and its entry stay the same.
        notes = {note: record.pop(note) for note in NOTES if note in record}
        notes |= {LOCALE: note_to_keep(notes[LOCALE])} if notes else {}
        key, text = [cleaned[column] for column in table.key], as_json(record)
        entries.append(
            {
                "entry": hashlib.sha256(f"{name} {part} {key!a} {text}".encode()).hexdigest()[:32],
                "table_name": name,
                "row_key": None if None in key else row_key,
                "reasons": reasons(causes, cleaned, sensitive),
                "causes": causes_text,
                "cleaned": as_json(cleaned | notes),
                "record": text,
                "place": place or (place_in_pull(number) if nameless or None in key else None),
                "_position": position,
            }
        )
    return pa.Table.from_pylist(entries, _SCHEMA), failed


@lru_cache(256)
def _parsed(lines: str) -> tuple[list[Cause], str, set[str]]:
    causes, text = as_stored(Cause.model_validate_json(line) for line in lines.split("\n")[:-1])
    return causes, text, {cause.check for cause in causes}
