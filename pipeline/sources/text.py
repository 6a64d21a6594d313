"""Python values to Arrow text, and what is kept of the form that they had."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pyarrow as pa

from pipeline.values import as_text

_SEPARATOR, _HAD_STRINGS = b"separator", b"had strings"


def text_array(values: Sequence[Any], kinds: set[type] | None = None) -> pa.Array:
    """`kinds` has the types of those that are not None, if they are known."""
    kinds = kinds or set(map(type, values)) - {type(None)}
    if kinds == {int}:
        with suppress(OverflowError):
            return pa.array(values, pa.int64()).cast(pa.string())
    texts = values if kinds <= {str} else [as_text(value) for value in values]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # JSON can spell half of an emoji.
        return pa.array([text and _decode(text.encode(errors="surrogatepass")) for text in texts], pa.string())


def decoded_array(values: Sequence[Any]) -> pa.Array:
    """For a column whose text arrives as bytes. Text that is not UTF-8 gains a NUL, so that it is quarantined."""
    if isinstance(next((value for value in values if value is not None), b""), bytes):
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
            return pa.array(values, pa.binary()).cast(pa.string())
    has_bytes = bytes in set(map(type, values))
    return text_array(
        [_decode(value) if isinstance(value, bytes) else value for value in values] if has_bytes else values
    )


def _decode(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode(errors="backslashreplace") + "\0"


def text_field(name: str, *, had_strings: bool) -> pa.Field:
    return pa.field(name, pa.string(), metadata={_HAD_STRINGS: ""} if had_strings else None)


def had_strings(records: pa.Table, name: str) -> bool:
    """For a table of Python values: whether any of the column's values was text to begin with."""
    return _HAD_STRINGS in (records.field(name).metadata or {})


def from_file(records: pa.Table, separator: str) -> pa.Table:
    """Mark them as a file's, whose numbers and dates may be written as people do. Only CSV has a separator."""
    return records.replace_schema_metadata({_SEPARATOR: separator})


def separator_of(records: pa.Table) -> str | None:
    """None unless they are a file's."""
    separator: bytes | None = (records.schema.metadata or {}).get(_SEPARATOR)
    return None if separator is None else separator.decode()


@lru_cache(4096)
def bare(name: str) -> str:
    """Without case, spacing or punctuation. A currency sign stays, as Price ($) is not Price (€)."""
    return re.sub(r"[^\w$€£¥]|_", "", unicodedata.normalize("NFKC", name).casefold()) or name
