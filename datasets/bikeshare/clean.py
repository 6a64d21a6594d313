"""Gives GBFS 1.x, 2.x and 3.0 one shape. What cannot be read is passed on, so that the contract sets it aside."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import pandas as pd

# Stations that never called in report 0 or 86400. No bike-share feed is older than this, the year 2001.
_EARLIEST_EPOCH = 10**9


def regions(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(name=_each(_wording, frame["name"].fillna(frame["region_name"])))


def stations(frame: pd.DataFrame) -> pd.DataFrame:
    words = {name: _each(_wording, frame[name]) for name in ("name", "short_name", "address")}
    return frame.assign(rental_methods=_each(_methods, frame["rental_methods"]), **words)


def status(frame: pd.DataFrame) -> pd.DataFrame:
    ebikes = frame["num_ebikes_available"].fillna(_each(_ebikes_by_label, frame["num_bikes_available_types"]))
    untold = frame[ebikes.isna()]
    by_type = _each(_ebikes_by_type, untold["vehicle_types_available"], untold["ebike_type_ids"])
    return frame.assign(
        last_updated=_each(_time, frame["last_updated"]),
        last_reported=_each(_time, frame["last_reported"]),
        num_bikes_available=frame["num_bikes_available"].fillna(frame["num_vehicles_available"]),
        num_bikes_disabled=frame["num_bikes_disabled"].fillna(frame["num_vehicles_disabled"]),
        num_ebikes_available=ebikes.fillna(by_type),
    )


def _each(function: Callable[..., str | None], *columns: "pd.Series[str]") -> "pd.Series[str]":
    """Calls the function once for each distinct row that has all its values."""
    rows = list(zip(*(column.fillna("").tolist() for column in columns), strict=True))
    results = {row: function(*row) for row in set(rows) if all(row)}
    return pd.Series([results.get(row) for row in rows], index=columns[0].index, dtype="string")


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _objects(text: str) -> list[dict[str, Any]]:
    found = _json(text)
    return [part for part in (found if isinstance(found, list) else [found]) if isinstance(part, dict)]


def _wording(text: str) -> str:
    """From 3.0 a name is a list of translations, whose order must not decide."""
    if isinstance(_json(text), list) and ((translations := _objects(text)) or text == "[]"):
        by_language = {str(part.get("language")): part.get("text") for part in translations}
        language = min(by_language, key=lambda tag: (tag.partition("-")[0] != "en", tag), default="")
        text = str(by_language.get(language) or "")
    return " ".join(text.split())


def _methods(text: str) -> str:
    methods = found if isinstance(found := _json(text), list) else text.split(",")
    return ",".join(sorted({str(method).strip().lower() for method in methods if method}))


def _time(text: str) -> str | None:
    """Epoch seconds or milliseconds as ISO 8601, which is what 3.0 sends."""
    if not re.fullmatch(r"-?[0-9]{1,13}(\.[0-9]+)?", text):
        return text
    seconds = float(text) / 1000 if float(text) >= _EARLIEST_EPOCH * 100 else float(text)
    return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds >= _EARLIEST_EPOCH else None


def _ebikes_by_label(text: str) -> str | None:
    """Vendors' own breakdowns: an object of counts, or a list of such objects."""
    return _total([part[label] for part in _objects(text) for label in ("ebike", "electric") if label in part] or None)


def _ebikes_by_type(counts: str, type_ids: str) -> str | None:
    ebikes = _json(type_ids)
    return _total([part.get("count") for part in _objects(counts) if str(part.get("vehicle_type_id")) in ebikes])


def _total(counts: list[Any] | None) -> str | None:
    if counts is None or None in counts:
        return None
    try:
        return str(sum(int(str(count)) for count in counts))
    except ValueError:
        return ", ".join(map(str, counts))
