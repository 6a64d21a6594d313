"""How a table refers to another, as it is written and as the engine has it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from pipeline.definition.settings import Settings


class ForeignKey(NamedTuple):
    """Each of `columns` holds the value of the parent's column in the same place."""

    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]

    @property
    def pairs(self) -> dict[str, str]:
        return dict(zip(self.columns, self.parent_columns, strict=True))

    def target_of(self, column: str) -> str:
        """In words, for the data dictionary."""
        others = ", ".join(name for name in self.columns if name != column)
        target = f"{self.parent}.{self.pairs[column]}"
        return f"{target} (with {others})" if others else target


class Reference(Settings):
    severity: Literal["quarantine", "warn"] = "quarantine"
    """`warn` publishes a row whose parent is unknown."""
    replaced_with_parent: bool = False
    """A parent's new record comes with all its rows in this table, so its other rows here are removed."""


class ColumnReference(Reference):
    to: str = Field(pattern=r"^\w+\..+")
    """The parent's key, as table.column."""

    def of(self, column: str) -> ForeignKey:
        parent, _, key = self.to.partition(".")
        return ForeignKey((column,), parent, (key,))


def _same_names(columns: Any) -> Any:
    if isinstance(columns, list) and all(isinstance(name, str) for name in columns):
        return dict(zip(columns, columns, strict=True))
    if not isinstance(columns, dict):
        raise ValueError("write them as [shop, order_no], or with the parent's names as {shop: shop, order_no: number}")
    return columns


class TableReference(Reference):
    columns: Annotated[dict[str, str], Field(min_length=1), BeforeValidator(_same_names, list[str] | dict[str, str])]
    """Each column with the one of the parent's key that it holds. A list will do if they have the same names."""
    to: str
    """The parent table."""

    @property
    def foreign_key(self) -> ForeignKey:
        return ForeignKey(tuple(self.columns), self.to, tuple(self.columns.values()))


def circles(parents: Mapping[str, set[str]]) -> dict[str, list[str]]:
    """For each table, itself and those that it refers to which also refer to it, directly or not."""
    ancestors: dict[str, set[str]] = {}
    for name in parents:
        ancestors[name], new = set(), {name}
        while new:
            ancestors[name] |= new
            new = {parent for child in new for parent in parents.get(child, ())} - ancestors[name]
    return {
        name: [other for other in parents if other in ancestors[name] and name in ancestors[other]] for name in parents
    }
