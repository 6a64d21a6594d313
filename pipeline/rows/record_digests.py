"""A 64-bit digest of each record, by which the cache knows it again."""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Digests = NDArray[np.uint64]


def record_digests(records: pa.Table) -> Digests:
    """Never 0, which stands for none."""
    as_bytes = [column.cast(pa.binary()) for column in records.columns]
    # Neither byte occurs in UTF-8, so different records never give the same bytes.
    joined = pc.binary_join_element_wise(*as_bytes, b"\xff", null_handling="replace", null_replacement=b"\xfe")
    names = hashlib.sha256("\0".join(records.column_names).encode()).hexdigest()[:16]
    return np.maximum(pd.util.hash_array(joined.to_numpy(), hash_key=names, categorize=False), np.uint64(1))
