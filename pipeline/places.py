"""Where a record was read. Quarantine holds that as text, which is taken apart here and nowhere else."""

from typing import NamedTuple

_OF_THE_PULL = " of the pull"
_WITH_NAMED_FIELDS = (".json", ".jsonl", ".ndjson", ".parquet")
# Where `format` overrules such a name, a place says that its cells go by position: "x.json, table line 7".
_OF_A_TABLE = "table "


def place_in_pull(index: int) -> str:
    return f"row {index + 1:,}{_OF_THE_PULL}"


def is_named_for_fields(file: str) -> bool:
    return file.lower().removesuffix(".gz").endswith(_WITH_NAMED_FIELDS)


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
            return is_named_for_fields(self.file) and not self.position.startswith(_OF_A_TABLE)
        return self.position.endswith(_OF_THE_PULL)
