"""One JSON value as Python values, with every digit of its numbers."""

import json
from decimal import Decimal
from typing import Any

import jiter

from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.secrets import MASK
from pipeline.wording import shown


def _object(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(fields)) < len(fields):
        seen: set[str] = set()
        for name, _ in fields:
            note_field(seen, name)
    return record


def note_field(seen: set[str], name: str) -> None:
    if name in seen:
        raise Failure(f"an object has the field {quoted(shown(name), MASK)} twice")
    seen.add(name)


def _constant(name: str) -> float | None:
    """Python writes NaN for no value. An infinity is a value, and is left for the contract to judge."""
    return None if name == "NaN" else float(name)


DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=_constant, object_pairs_hook=_object)


def parse_value(text: str) -> Any:
    """The standard library is slower, but also takes NaN and half an emoji, and names any fault."""
    try:
        return jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True, float_mode="decimal")
    except ValueError:
        return DECODER.decode(text)
