"""What corrections know of one record, for its erasure."""

from collections.abc import Callable, Collection
from typing import Any

from pipeline.errors import Refused
from pipeline.store.correcting.corrections import Correction, numbers_in, read_corrections
from pipeline.store.erasing.kept_rows import KeptRows, Patterns
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS, Shape
from pipeline.values import ColumnType, Row, as_text


def _ever_made(kept: KeptRows, table: str) -> list[tuple[Correction, bool]]:
    """Each with whether it is in force."""
    return [
        (correction, place == CORRECTIONS.name)
        for place in (CORRECTIONS.name, CORRECTIONS.history)
        for correction in read_corrections(kept.db, kept.db.published(place), table)
    ]


def earlier_keys(
    kept: KeptRows, shape: Shape, keys: Patterns, cast: Callable[[str, ColumnType, str], Any]
) -> list[tuple[Row, bool]]:
    """Those that corrections have turned into one of `keys`, each with whether a correction still does."""
    moves: dict[tuple[object, ...], tuple[Row, Row, bool]] = {}
    for correction, is_in_force in _ever_made(kept, shape.name):
        if correction.column_name in shape.key and correction.row_match.keys() == set(shape.key):
            sent = {name: cast(name, shape.columns[name], correction.row_match[name] or "") for name in shape.key}
            # Each column of a key has its own correction, and those of one command share their time.
            group = (*correction.row_match.values(), is_in_force or correction.corrected_at)
            _, given, _ = moves.setdefault(group, (sent, dict(sent), is_in_force))
            name = correction.column_name or ""
            given[name] = cast(name, shape.columns[name], correction.new_value or "")
    if any(sent in keys and sent != given and is_in_force for sent, given, is_in_force in moves.values()):
        raise Refused("A correction has given that record another key.", "Forget it under the key that it has now.")
    is_published = shape.name in kept.contract.tables
    return [
        (sent, is_in_force)
        for sent, given, is_in_force in moves.values()
        # A key that is published again is another record's.
        if given in keys and None not in sent.values() and not (is_published and kept.has(shape.name, shape, [sent]))
    ]


def corrections_of(
    kept: KeptRows,
    shape: Shape,
    keys: Patterns,
    entries: Collection[str],
    values: Collection[str],
    sensitive: Collection[str],
) -> set[int]:
    """`entries` are the record's among the corrected rows, and `values` the texts that only it has.

    A replacement stays if it serves other rows too, or tells nothing about the record.
    """
    own, others = set[int](), set[int]()
    for place in (CORRECTED_ROWS.name, CORRECTED_ROWS.history):
        for entry, marks in kept.db.query(f"SELECT entry, corrections FROM {kept.db.published(place)}"):
            (own if entry in entries else others).update(numbers_in(marks))
    texts = [{name: as_text(value) for name, value in key.items()} for key in keys]

    def is_own(correction: Correction) -> bool:
        if correction.number in others:
            return False
        if correction.action == "replace":
            return correction.number in own and (correction.column_name in sensitive or correction.new_value in values)
        return correction.number in own or any(key.items() <= correction.row_match.items() for key in texts)

    return {correction.number for correction, _ in _ever_made(kept, shape.name) if is_own(correction)}
