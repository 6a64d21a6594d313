"""Each row's bytes, end to end, however wide the table is."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# Arrow reads all of them side by side, and very many would push each other out of the processor's cache.
_AT_ONCE = 16


def joined_columns(columns: Sequence[pa.Array | bytes], *, between: bytes = b"", null: bytes = b"") -> pa.Array:
    if len(columns) > 2 * _AT_ONCE:
        groups = (columns[start : start + _AT_ONCE] for start in range(0, len(columns), _AT_ONCE))
        return joined_columns([joined_columns(group, between=between, null=null) for group in groups], between=between)
    return pc.binary_join_element_wise(*columns, between, null_handling="replace", null_replacement=null)
