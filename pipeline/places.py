"""Where a record was read. Quarantine holds that as text, which is taken apart here and nowhere else."""

from collections.abc import Iterable
from typing import NamedTuple

_OF_THE_PULL = " of the pull"
# The endings of files with named fields, by what their places count. Where `format` overrules such a name, a place
# counts something else: "x.json, table line 7", or in an older entry "x.json, line 7".
_WITH_NAMED_FIELDS = {"record": (".json", ".jsonl", ".ndjson"), "line": (".jsonl", ".ndjson"), "row": (".parquet",)}
# For a database, which ignores case in it: the places of which `Place.has_named_fields` holds.
WITH_NAMED_FIELDS_PATTERN = "|".join(
    [
        f"^row [0-9,]+{_OF_THE_PULL}$",
        *(
            f"[.]({'|'.join(ending[1:] for ending in endings)})([.]gz)?, {unit} [0-9,]+$"
            for unit, endings in _WITH_NAMED_FIELDS.items()
        ),
    ]
)


def place_in_pull(index: int) -> str:
    return f"row {index + 1:,}{_OF_THE_PULL}"


def is_named_for_fields(file: str, units: Iterable[str] = _WITH_NAMED_FIELDS) -> bool:
    return any(file.lower().removesuffix(".gz").endswith(_WITH_NAMED_FIELDS.get(unit, ())) for unit in units)


class Place(NamedTuple):
    # Empty for a record that comes from no file.
    file: str
    # Such as "line 88".
    position: str

    def __str__(self) -> str:
        return ", ".join(filter(None, self))

    @classmethod
    def from_stored(cls, text: str) -> "Place":
        file, _, position = text.rpartition(", ")
        return cls(file, position)

    @property
    def has_named_fields(self) -> bool:
        """Then no value can have slipped into a neighbour's column."""
        if self.file:
            return is_named_for_fields(self.file, [self.position.partition(" ")[0]])
        return self.position.endswith(_OF_THE_PULL)
