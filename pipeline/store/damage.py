"""How production differs from what Lockgate has published."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from pipeline.values import ColumnType

# A trigger answers any write that is not Lockgate's own with a row in `_state`: this, followed by the table's name.
EDIT_MARK = "edited "


class Structure(NamedTuple):
    """A table as the database has it."""

    # None for a type that no contract has.
    columns: dict[str, ColumnType | None]
    key: tuple[str, ...]

    @classmethod
    def of(cls, columns: Sequence[tuple[str, str, int | None]], kinds: Mapping[str, ColumnType]) -> "Structure":
        """From each column's name, declared type and place in the key. `kinds` goes by the declared type."""
        key = sorted((place, name) for name, _, place in columns if place)
        return cls({name: kinds.get(declared) for name, declared, _ in columns}, tuple(name for _, name in key))


class TableDamage(BaseModel):
    # Each completes a sentence that starts with the table's name.
    faults: list[str] = []
    # What the triggers left in `_state`. Each further edit of its rows changes it.
    mark: str | None = None
    # It is gone, or its columns or key are not the contract's.
    is_misshapen: bool = False
    lacks_history: bool = False
    # How many fewer it has than were published.
    missing_rows: int = 0
    # Columns that are not the contract's, and have values.
    foreign_columns: list[str] = []


class Damage(BaseModel):
    tables: dict[str, TableDamage] = {}
    # Each damaged view, with its fault.
    views: dict[str, str] = {}
    # The faults of tables that no source can fill again.
    beyond_repair: list[str] = []

    @property
    def needs_repair(self) -> bool:
        return bool(self.tables or self.views)

    def describe(self, name: str) -> str:
        faults = self.tables[name].faults if name in self.tables else [self.views[name]]
        return f"{name} {', and '.join(faults)}."

    def describe_all(self) -> list[str]:
        return [*map(self.describe, [*self.tables, *self.views]), *self.beyond_repair]
