"""Keys for a table that has none: a digest of each row's values."""

from collections import Counter
from hashlib import sha256

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import OWN_KEY, Table
from pipeline.sources.typed_columns import ARROW_TYPES, one_piece

_DIGEST_LENGTH = 24


def mark_of(key: str) -> str:
    """A key is its drop folder file's mark, if any, then the digest, and then a repeat's number such as -2."""
    return key.partition("-")[0][:-_DIGEST_LENGTH]


def content_of(key: str) -> str:
    """The digest alone."""
    return key.partition("-")[0][-_DIGEST_LENGTH:]


def with_content_keys(rows: pa.Table, table: Table, causes: pa.Array) -> pa.Table:
    """Empty values and the order of columns do not count, so that a new column changes no key by itself."""
    pieces = []
    for name in sorted(table.inputs):
        values = _spelt(one_piece(rows[name]))
        pieces += [pc.if_else(values.is_valid(), name, None) if values.null_count else name, values]
    # With its causes, or a bad row would pass for a good one that lacks the value. No cast text has a NUL.
    texts = pc.binary_join_element_wise(*pieces, pc.fill_null(causes, ""), "\0", null_handling="skip")
    digests = [sha256(text).hexdigest() for text in texts.view(pa.binary()).to_numpy(False)]
    keys = pc.binary_slice(pa.array(digests, pa.binary()), 0, _DIGEST_LENGTH).view(pa.string())
    return rows.set_column(rows.column_names.index(OWN_KEY), rows.field(OWN_KEY), keys)


def with_numbered_keys(rows: pa.Table, table: Table, seen: Counter[str]) -> pa.Table:
    """For published rows that had another key. `seen` counts the digests from batch to batch."""
    keys = []
    for key in with_content_keys(rows, table, pa.nulls(len(rows), pa.string()))[OWN_KEY].to_pylist():
        seen[key] += 1
        keys.append(key if seen[key] == 1 else f"{key}-{seen[key]}")
    return rows.set_column(rows.column_names.index(OWN_KEY), rows.field(OWN_KEY), pa.array(keys, pa.string()))


def _spelt(values: pa.Array) -> pa.Array:
    if values.type == ARROW_TYPES["timestamp"]:  # The same text, many times sooner than through the zone's rules.
        return pc.binary_join_element_wise(values.cast(pa.timestamp("us")).cast(pa.string()), "Z", "")
    return values.cast(pa.string())
