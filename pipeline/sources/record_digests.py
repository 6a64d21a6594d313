"""A 64-bit digest of each record or key, by which it is known again. None is stored outside a cache."""

from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Digests = NDArray[np.uint64]


def record_digests(records: pa.Table) -> Digests:
    """Never 0, which stands for none."""
    as_bytes = [column.cast(pa.string()).cast(pa.binary()) for column in records.columns]
    # Neither byte occurs in UTF-8, so different records never give the same bytes.
    joined = pc.binary_join_element_wise(*as_bytes, b"\xff", null_handling="replace", null_replacement=b"\xfe")
    names = xxh3_64_intdigest("\0".join(records.column_names).encode())
    digests = np.fromiter(map(xxh3_64_intdigest, joined.to_pylist(), repeat(names)), np.uint64, len(records))
    return np.maximum(digests, np.uint64(1))
