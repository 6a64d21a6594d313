"""What a steward means by a key that is typed to find a row."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime

from pipeline.errors import Invalid
from pipeline.store.output.row_pairs import Cells
from pipeline.store.shapes import Shape
from pipeline.values import ColumnType, Row, as_text, timestamp_text


def _readings(typed: str, key: Sequence[str]) -> list[dict[str, str]]:
    """What was typed may be the value of any one of the key's columns, or those of the first few with commas."""
    found = [{name: text} for name in key for text in dict.fromkeys((typed, typed.strip()))]
    parts = typed.split(",")
    if 1 < len(parts) <= len(key):
        found.append({name: part.strip() for name, part in zip(key, parts, strict=False)})
    return found


def has_key(key: Row, typed: str) -> bool:
    return any(
        all(as_text(key[name]) == text for name, text in reading.items()) for reading in _readings(typed, list(key))
    )


def stored_cells(typed: str, shape: Shape) -> list[Cells]:
    """Cells by which the database narrows the rows down, before `has_key` decides."""
    return [
        {name: _stored(text, shape.columns[name]) for name, text in reading.items() if shape.columns[name] != "json"}
        for reading in _readings(typed, shape.key)
    ]


def _stored(text: str, kind: ColumnType) -> list[object]:
    """The value as it would be stored, in a list that is empty if the text does not fit the type."""
    try:
        match kind:
            case "integer":
                return [int(text)] if -(2**63) <= int(text) < 2**63 else []
            case "float" | "decimal":
                return [float(text)]
            case "boolean":
                return [text == "true"]
            case "date":
                return [date.fromisoformat(text).isoformat()]
            case "timestamp" | "local_timestamp":
                return [timestamp_text(datetime.fromisoformat(text))]
        return [] if b"\0" in text.encode() else [text]
    except (ValueError, OverflowError):
        return []


def require_visible_key(shapes: Collection[Shape], hidden: Mapping[str, set[str]]) -> None:
    """Whether a guess finds a row would give a masked key away."""
    if shapes and all(hidden.get(shape.name, set()).issuperset(shape.key) for shape in shapes):
        raise Invalid(
            f"The key of {' and '.join(shape.name for shape in shapes)} is sensitive, so it cannot be searched here.",
            "The command can search it, with `--reveal`.",
        )
