"""A 64-bit digest of each record or key, by which it is known again. None is stored outside a cache."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from pipeline.joined_columns import joined_columns
from pipeline.sources.typed_columns import one_piece

Digests = NDArray[np.uint64]


def record_digests(records: pa.Table) -> Digests:
    """Never 0, which stands for none."""
    layout = "\0".join(f"{field.name}\0{field.type}" for field in records.schema)
    digests, texts = np.full(len(records), xxh3_64_intdigest(layout.encode()), np.uint64), []
    for values in map(one_piece, records.columns):
        if values.type == pa.string():
            texts.append(values.view(pa.binary()))
            continue
        bits = values.cast(pa.int64()) if values.type == pa.bool_() else values.view(f"int{values.type.bit_width}")
        _mix(digests, pc.fill_null(bits.cast(pa.int64()), 0).to_numpy().view(np.uint64))
        _mix(digests, values.is_valid().cast(pa.uint64()).to_numpy())
    if texts:
        # Neither byte occurs in UTF-8, so different records never give the same bytes.
        joined = joined_columns(texts, between=b"\xff", null=b"\xfe")
        _mix(digests, np.fromiter(map(xxh3_64_intdigest, joined.to_numpy(False)), np.uint64, len(records)))
    return np.maximum(digests, np.uint64(1))


def _mix(digests: Digests, words: Digests) -> None:
    """The last step of SplitMix64, in which each bit changes half of the others."""
    digests ^= words
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        digests ^= digests >> np.uint64(shift)
        digests *= np.uint64(factor)
    digests ^= digests >> np.uint64(31)
