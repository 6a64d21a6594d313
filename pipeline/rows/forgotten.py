"""Keeps a forgotten record out when a source sends it again. Only salted digests are at hand."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.definition.schema import OWN_KEY, Table
from pipeline.rows.content_keys import content_of
from pipeline.rows.prepare import ROWS_PER_RECORD, Prepared
from pipeline.sources.pull import UNREADABLE
from pipeline.store.state import ForgottenCells, ForgottenKeys, State
from pipeline.values import Row, digest

Records = Callable[[Sequence[int]], list[tuple[Row, str | None]]]


def key_origin(table: Table) -> str:
    """Equal for two tables whose keys mean the same."""
    fields = [table.path_of(table.columns[name].origin or name) for name in table.key]
    return digest(table.origin, table.clean, fields) if table.origin else ""


def key_digest(salt: str, texts: Iterable[str | None]) -> str:
    text = "\0".join(text or "" for text in texts)
    return hashlib.blake2b(text.encode(errors="replace"), key=salt.encode(), digest_size=16).hexdigest()


def _loose_digest(salt: str, *texts: str) -> str:
    """A record's cells are not yet cleaned."""
    return key_digest(salt, (text.strip().casefold() for text in texts))


def cell_digests(salt: str, key: Sequence[str], values: Iterable[str]) -> ForgottenCells:
    return ForgottenCells(
        key=[_loose_digest(salt, part) for part in key],
        values=sorted({_loose_digest(salt, *key, value) for value in values}),
    )


def key_texts(name: str, values: pa.Array | pa.ChunkedArray) -> list[str | None]:
    """One spelling for each value of a key column that has been cast."""
    texts = values.cast(pa.string()).to_pylist()
    return [content_of(text) for text in texts] if name == OWN_KEY else list(texts)


def without_forgotten(prepared: Prepared, table: Table, name: str, state: State, records: Records) -> Prepared:
    """Their rows count as filtered. `records` gives records by their numbers."""
    lists = state.forgotten_in(name, key_origin(table))
    if not lists or not len(prepared.rows):
        return prepared
    stays = ~np.logical_or.reduce([_forgotten(prepared.rows, table, keys, records) for keys in lists])
    return replace(
        prepared,
        rows=prepared.rows.filter(stays),
        filtered=prepared.filtered + int((~stays).sum()),
        digests=None if prepared.digests is None else prepared.digests[stays],
    )


def _forgotten(rows: pa.Table, table: Table, keys: ForgottenKeys, records: Records) -> NDArray[np.bool_]:
    digests = {spelling for spellings in keys.digests for spelling in spellings}
    found, uncast = np.zeros(len(rows), bool), list(range(len(rows)))
    if keys.columns.keys() <= table.columns.keys():
        cast = list(zip(*(key_texts(name, rows[name]) for name in keys.columns), strict=True))
        found[:] = [key_digest(keys.salt, key) in digests for key in cast]
        if all(table.columns[name].type == kind for name, kind in keys.columns.items()):
            uncast = [row for row, key in enumerate(cast) if None in key]
    # Where the key does not fit its type, or the contract has changed since, the source's own text tells.
    numbers = rows["_position"].to_numpy()[uncast] // ROWS_PER_RECORD
    for row, (record, _) in zip(uncast, records(numbers.tolist()), strict=True):
        found[row] |= key_digest(keys.salt, map(record.get, keys.fields)) in digests
    if keys.cells and "_causes" in rows.column_names:
        bad = np.flatnonzero(pc.is_valid(rows["_causes"]).to_numpy())
        numbers = rows["_position"].to_numpy()[bad] // ROWS_PER_RECORD
        keyless = set(uncast)
        for row, (record, _) in zip(bad.tolist(), records(numbers.tolist()), strict=True):
            found[row] |= (row in keyless or UNREADABLE in record) and _has_slipped(record, keys)
    return found


def _has_slipped(record: Row, keys: ForgottenKeys) -> bool:
    """Whether its cells have a forgotten key and a text of that record's. The key alone could be anyone's age."""
    surplus = record.get(UNREADABLE, "").partition("\n")[2]
    cells = [cell for cell in (*record.values(), *json.loads(surplus or "[]")) if isinstance(cell, str)]
    by_digest = {_loose_digest(keys.salt, cell): cell for cell in cells}
    return any(
        _loose_digest(keys.salt, *(by_digest[part] for part in known.key), cell) in known.values
        for known in keys.cells.values()
        if all(part in by_digest for part in known.key)
        for cell in cells
    )
