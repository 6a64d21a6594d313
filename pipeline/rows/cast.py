"""Casting by the contract. A value that does not fit is reported, never bent."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import Column
from pipeline.rows.locale import Respelt
from pipeline.rows.usual_values import only_where, trimmed, usual_values, without
from pipeline.sources.text_bytes import has_nul
from pipeline.sources.typed_columns import ARROW_TYPES, is_cast_already
from pipeline.values import ColumnType, decimal_text, json_text

# Postgres cannot index a longer value.
LONGEST_KEY_BYTES = 800

_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?$"
_SURELY_SHALLOW = 100
_NOT_TEXT = "contains a NUL character, or bytes that are not UTF-8"
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "on", "wahr", "vrai", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "off", "falsch", "faux", "0", "0.0"), False
)


class Unfit(Exception):
    """Its text follows the column and value in a message: "is not a whole number"."""


@dataclass(frozen=True)
class Cast:
    values: pa.Array
    # Row number to the problem and the value as it arrived.
    failures: dict[int, tuple[str, str]]


def arrow_field(name: str, kind: ColumnType) -> pa.Field:
    return pa.field(name, ARROW_TYPES[kind], metadata={"type": kind})


def cast(values: pa.Array, column: Column, *, decimal_digits: int, indexed: bool = False) -> Cast:
    # A format says how text is read, and a time that cleaning has made is none.
    if is_cast_already(values, column.model_copy(update={"format": None}) if column.format else column):
        return Cast(values, {})
    if pa.types.is_floating(values.type) and column.type != "float":
        return _from_floats(values, column, decimal_digits, indexed)
    text = values.cast(pa.string())
    text = text if column.type == "text" else trimmed(text)
    text = without(text, [*column.null_markers, *([] if column.empty_is_value else [""])])
    usual = _usual_texts(text, indexed) if column.type == "text" else usual_values(text, column, decimal_digits)
    if usual.null_count == text.null_count:
        return Cast(usual, {})

    parse = _parser(column, decimal_digits, indexed)
    encoded = only_where(usual.is_null(), text).dictionary_encode()
    parsed: list[Any] = []
    unfit: dict[int, tuple[str, str]] = {}
    for number, distinct in enumerate(encoded.dictionary.to_pylist()):
        try:
            parsed.append(parse(distinct))
        except Unfit as problem:
            parsed.append(None)
            unfit[number] = str(problem), distinct
    rows = pc.indices_nonzero(pc.is_in(encoded.indices, pa.array(unfit, encoded.indices.type)))
    failures = dict(zip(rows.to_pylist(), map(unfit.__getitem__, encoded.indices.take(rows).to_pylist()), strict=True))
    return Cast(pc.coalesce(usual, pa.array(parsed, usual.type).take(encoded.indices)), failures)


def cast_respelt(
    written: pa.Array, respelt: Respelt, column: Column, *, decimal_digits: int, indexed: bool = False
) -> Cast:
    """Its failures quote the value as it was written."""
    result = cast(respelt.values, column, decimal_digits=decimal_digits, indexed=indexed)
    failures = {
        row: (respelt.strays.get(text, problem), text if respelt.values is written else written[row].as_py().strip())
        for row, (problem, text) in result.failures.items()
    }
    return Cast(result.values, failures)


def _from_floats(values: pa.Array, column: Column, decimal_digits: int, indexed: bool) -> Cast:
    """One null makes pandas turn whole numbers into floats. Past 2**53 they may have lost digits on the way."""
    large = pc.greater_equal(pc.abs(values), 2.0**53)
    usable = pc.if_else(large, None, values)
    whole = pc.if_else(pc.equal(pc.floor(usable), usable), usable, None).cast(pa.int64())
    text = pc.coalesce(whole.cast(pa.string()), usable.cast(pa.string()))
    result = cast(text, column, decimal_digits=decimal_digits, indexed=indexed)
    problem = "may have lost digits, as cleaning made it a float"
    lost = {row: (problem, str(values[row])) for row in pc.indices_nonzero(large).to_pylist()}
    return Cast(result.values, result.failures | lost)


def _usual_texts(text: pa.Array, indexed: bool) -> pa.Array:
    if has_nul(text):
        text = only_where(pc.invert(pc.match_substring(text, "\0")), text)
    return only_where(pc.less_equal(pc.binary_length(text), LONGEST_KEY_BYTES), text) if indexed else text


def _parser(column: Column, decimal_digits: int, indexed: bool) -> Callable[[str], Any]:
    parsers: dict[ColumnType, Callable[[str], Any]] = {
        "text": partial(_text, indexed),
        "integer": _integer,
        "float": _float,
        "decimal": partial(_decimal, decimal_digits),
        "boolean": _boolean,
        "date": partial(_date, column),
        "timestamp": partial(_timestamp, column),
        "local_timestamp": partial(_local_timestamp, column),
        "json": _json,
    }
    return parsers[column.type]


def _text(indexed: bool, text: str) -> str:
    if "\0" in text:
        raise Unfit(_NOT_TEXT)
    if indexed and len(text.encode()) > LONGEST_KEY_BYTES:
        raise Unfit(f"is longer than the {LONGEST_KEY_BYTES} bytes that a key or indexed value may have")
    return text


def _integer(text: str) -> int:
    # No exponents: 1.23E+17 is what is left of an id after a spreadsheet has rounded it.
    if not (match := re.fullmatch(r"([+-]?[0-9]{1,100})(\.0*)?", text)):
        raise Unfit("is not a whole number")
    if not -(2**63) <= (number := int(match[1])) < 2**63:
        raise Unfit("is too large for an integer")
    return number


def _number(text: str) -> float:
    if not re.match(_NUMBER, text) or not math.isfinite(number := float(text)):
        raise Unfit("is not a number")
    return number


def _float(text: str) -> float:
    number = _number(text)
    # A long fraction is rounded, as any float is. A whole number would become another one.
    if re.fullmatch(r"[+-]?[0-9]+(\.0*)?", text) and not survives_as_float(text):
        raise Unfit("has more digits than a float keeps")
    return number


def survives_as_float(number: str) -> bool:
    """Whether the nearest float, written with as many digits, is the same number."""
    digits = len(re.sub("[eE].*|[^0-9]", "", number).strip("0")) or 1
    return Decimal(number) in (Decimal(f"{float(number):.{digits - 1}e}"), Decimal(repr(float(number))))


def _decimal(most_digits: int, text: str) -> str:
    _number(text)
    written = decimal_text(Decimal(text))
    if len(written.replace(".", "").lstrip("-0")) > most_digits or (written != "0" and not float(written)):
        raise Unfit(f"has more than the {most_digits} digits that this database keeps exactly")
    return written


def _boolean(text: str) -> bool:
    if (value := _BOOLEANS.get(text.lower())) is None:
        raise Unfit("is neither true nor false")
    return value


def _moment(column: Column, text: str, noun: str) -> datetime:
    if column.format:
        try:
            return datetime.strptime(text, column.format)  # noqa: DTZ007
        except ValueError:
            pass  # ISO 8601 cannot be misread, so it is accepted beside any format.
    try:
        if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($|[T ])", text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    raise Unfit(f"is not a valid {noun}" + (f" of the form {column.format}" if column.format else ""))


def _date(column: Column, text: str) -> date:
    moment = _moment(column, text, "date")
    if moment.time() != time():
        raise Unfit("has a time of day, which a date would lose")
    return moment.date()


def _timestamp(column: Column, text: str) -> datetime:
    moment = _moment(column, text, "time")
    if moment.tzinfo is None and column.timezone is None:
        raise Unfit("has no UTC offset, and dataset.yml names no timezone")
    local = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(column.timezone or ""))
    try:
        universal = local.astimezone(UTC)
    except OverflowError:
        raise Unfit("is not a valid time") from None
    if moment.tzinfo is None and universal.astimezone(local.tzinfo).replace(tzinfo=None) != moment:
        raise Unfit(f"never occurred in {column.timezone}, where the clocks skipped that hour")
    return universal


def _local_timestamp(column: Column, text: str) -> datetime:
    moment = _moment(column, text, "time")
    if moment.tzinfo is None:
        return moment
    if column.timezone is None:
        raise Unfit("has a UTC offset, and dataset.yml names no timezone to convert it to")
    try:
        return moment.astimezone(ZoneInfo(column.timezone)).replace(tzinfo=None)
    except OverflowError:
        raise Unfit("is not a valid time") from None


def _exact(written: str) -> Decimal:
    _number(written)
    return Decimal(written)


_read_json = json.JSONDecoder(parse_float=_exact, parse_constant=_exact).decode
_write_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


def _json_text(document: Any, brackets: int) -> str:
    """The library is quicker, but knows no Decimal, and takes deeper nesting than `json_text` could show later."""
    if brackets < _SURELY_SHALLOW:
        with suppress(TypeError):
            return _write_json(document)
    return json_text(document)


def _json(text: str) -> str | None:
    try:
        document = _read_json(text)
        written = _json_text(document, text.count("[") + text.count("{"))
        written.encode()
    except (ValueError, RecursionError, Unfit):
        raise Unfit("is not valid JSON") from None
    if "\\u0000" in written.replace("\\\\", ""):
        raise Unfit(_NOT_TEXT)
    return None if document is None else written
