"""What the user asks of `adopt`, and the definition as it is being edited, with all that is to be said about it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from pipeline.errors import Invalid
from pipeline.setup.adoption.renames import Question
from pipeline.setup.proposal import shortened


@dataclass
class Choices:
    """A column is named as COLUMN or TABLE.COLUMN."""

    # Each column's new name at the source, or None if it is gone.
    renamed: Mapping[str, str | None] = field(default_factory=dict)
    # New columns and tables that are not to be published.
    skipped: Collection[str] = ()
    # A database's tables to take, though they are not new.
    tables: Collection[str] = ()
    _used: set[str] = field(default_factory=set)

    def find(self, among: Collection[str], table: str, *names: str) -> str | None:
        """How the user has spelt one of these names, if at all. That choice then counts as used."""
        for spelling in (*(f"{table}.{name}" for name in names), *names):
            if spelling in among:
                self._used.add(spelling)
                return spelling
        return None

    def require_all_used(self) -> None:
        if unused := [name for name in (*self.renamed, *self.skipped, *self.tables) if name not in self._used]:
            raise Invalid(
                f"There is nothing to decide about {', '.join(unused)}, and nothing was changed.",
                "Use the names that `lockgate adopt` shows.",
            )


class Addition(BaseModel):
    """A column or a source's table that could be published."""

    # As SOURCE.TABLE or TABLE.COLUMN, by the source's name.
    name: str
    is_table: bool = False
    is_new: bool = True
    is_taken: bool = True


class Account(BaseModel):
    """All that the user is told of an edit."""

    changes: list[str] = []
    questions: list[Question] = []
    additions: list[Addition] = []
    # What stands in the way, and no edit of dataset.yml removes.
    for_engineer: list[str] = []
    notes: list[str] = []


@dataclass
class Edit:
    # All of dataset.yml.
    content: dict[str, Any]
    account: Account = field(default_factory=Account)

    def columns(self, table: str) -> dict[str, Any]:
        columns: dict[str, Any] = self.content["tables"][table]["columns"]
        return columns

    def set(self, table: str, column: str, settings: Mapping[str, Any]) -> None:
        """A setting that is None goes."""
        written = self.columns(table).get(column, {})
        merged = {**({"type": written} if isinstance(written, str) else written), **settings}
        kept = {name: value for name, value in merged.items() if value is not None}
        self.columns(table)[column] = kept if written and isinstance(written, dict) else shortened(kept)
