"""The published contract: what production's tables and views look like, whatever the definitions now say."""

from collections.abc import Iterable

from pydantic import BaseModel, field_validator

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.store.sql_text import quote
from pipeline.values import ColumnType


class Shape(BaseModel):
    name: str
    columns: dict[str, ColumnType]
    key: tuple[str, ...]
    sensitive: tuple[str, ...] = ()
    # The columns that cleaning has been seen to make from sensitive ones.
    traced: tuple[str, ...] = ()
    indexes: tuple[tuple[str, ...], ...] = ()
    # The columns by which models with `per` look rows up in its history.
    history_indexes: tuple[str, ...] = ()
    references: tuple[ForeignKey, ...] = ()
    append_only: bool = False
    surrogate: str | None = None
    # Column to what promotion fills it with.
    stamps: dict[str, str] = {}
    # The tables that its model reads.
    derived_from: tuple[str, ...] = ()
    # Those of them whose history it reads.
    histories_read: tuple[str, ...] = ()

    @field_validator("references", mode="before")
    @classmethod
    def _from_format_1(cls, stored: object) -> object:
        """Format 1 maps each column to its parent's table and column. A sealed change set cannot be migrated."""
        if isinstance(stored, dict):
            return tuple(ForeignKey((column,), parent, (key,)) for column, (parent, key) in stored.items())
        return stored

    @property
    def referring_columns(self) -> list[str]:
        return [name for key in self.references for name in key.columns]

    @property
    def history(self) -> str:
        return f"_history_{self.name}"

    @property
    def versioned_columns(self) -> dict[str, ColumnType]:
        return {**self.columns, "_version": "integer"}

    @property
    def history_columns(self) -> dict[str, ColumnType]:
        """A replaced row was current from `_version` until just before `_until`."""
        return {**self.versioned_columns, "_until": "integer"}

    @property
    def of_history(self) -> "Shape":
        return Shape(name=self.history, columns={**self.columns, "_until": "integer"}, key=())

    @property
    def unordered(self) -> "Shape":
        """Without its key, so that reading it sorts nothing."""
        return self.model_copy(update={"key": ()})

    @property
    def compared(self) -> list[str]:
        """The columns in which a difference makes an update."""
        return [name for name in self.columns if name not in (*self.key, self.surrogate, *self.stamps)]

    @property
    def measured(self) -> list[str]:
        """The columns that count towards the share of missing data: not those that Lockgate fills."""
        return [name for name in (*self.key, *self.compared) if not name.startswith("_")]

    def losses(self, published: "Shape") -> list[str]:
        """How this shape would alter or drop what is published."""
        found = []
        for name, kind in published.columns.items():
            if name not in self.columns:
                found.append(f"{name} is dropped")
            elif self.columns[name] != kind:
                found.append(f"{name} changes from {kind} to {self.columns[name]}")
        if self.key != published.key:
            found.append(f"the key changes from {', '.join(published.key)} to {', '.join(self.key)}")
        if self.surrogate and self.surrogate != published.surrogate:
            found.append(f"every row is numbered in {self.surrogate}")
        return found


class DictionaryEntry(BaseModel):
    """A line of the data dictionary: a table or view itself when `column_name` is empty."""

    table_name: str
    column_name: str = ""
    type: str
    description: str = ""
    grain: str = ""
    is_key: bool = False
    required: bool = False
    sensitive: bool = False
    refers_to: str = ""

    @property
    def full_description(self) -> str:
        return " ".join(filter(None, (self.description, self.grain and f"Each row: {self.grain}")))


class Contract(BaseModel):
    tables: dict[str, Shape] = {}
    # In dependency order, as SQL for this database.
    views: dict[str, str] = {}
    dictionary: list[DictionaryEntry] = []
    readers: str | None = None
    masked_readers: str | None = None
    # For them: per table and view, the columns that say `sensitive: false`.
    said_safe: dict[str, tuple[str, ...]] = {}
    # Per table, the other columns that may not be shared, since a model makes them tell of a sensitive one.
    telling: dict[str, tuple[str, ...]] = {}
    # Every column of every view. That takes a SQL parser, so only a run that changes the rest finds them.
    view_columns: list[DictionaryEntry] = []

    def __eq__(self, other: object) -> bool:
        """Without `view_columns`, which follows from the rest."""
        return isinstance(other, Contract) and vars(self) | {"view_columns": []} == vars(other) | {"view_columns": []}

    @property
    def full_dictionary(self) -> list[DictionaryEntry]:
        return list({(e.table_name, e.column_name): e for e in (*self.dictionary, *self.view_columns)}.values())

    @property
    def models_on_history(self) -> list[str]:
        return [name for name, shape in self.tables.items() if shape.histories_read]

    def views_naming(self, table: str) -> list[str]:
        return [name for name, sql in self.views.items() if quote(table) in sql]

    def reads_history_of(self, name: str) -> bool:
        by_view = bool(self.views_naming(self.tables[name].history))
        return by_view or any(name in shape.histories_read for shape in self.tables.values())

    def downstream(self, tables: Iterable[str]) -> list[str]:
        """The tables that derive from any of these, directly or not."""
        found: list[str] = []
        for name, shape in self.tables.items():
            if set(shape.derived_from) & {*tables, *found}:
                found.append(name)
        return found

    def differences(self, published: "Contract") -> list[str]:
        """In words, for the changelog. A first contract has none."""
        notes = [f"Table {name} is dropped." for name in published.tables if name not in self.tables]
        for name, shape in self.tables.items():
            if old := published.tables.get(name):
                added = [f"{column} is added" for column in shape.columns if column not in old.columns]
                notes += [f"In {name}, {change}." for change in (*added, *shape.losses(old))]
            else:
                notes.append(f"Table {name} is added.")
        for name in published.views | self.views:
            if published.views.get(name) != self.views.get(name):
                what = "added" if name not in published.views else "changed" if name in self.views else "dropped"
                notes.append(f"View {name} is {what}.")
        if not notes and self != published:
            notes.append("Descriptions, constraints, indexes or grants are changed.")
        return notes if published.tables else []


# Versioned like any table, so its history holds the resolved entries and a rollback restores it.
QUARANTINE = Shape(
    name="_quarantine",
    key=("entry",),
    indexes=(("table_name", "row_key"),),
    columns={
        "entry": "text",
        "table_name": "text",
        "row_key": "text",
        "reasons": "text",
        "causes": "json",
        "cleaned": "json",
        # Text, as Postgres' JSON type cannot hold every character that a source can send.
        "record": "text",
        "place": "text",
    },
)
CORRECTIONS = Shape(
    name="_corrections",
    key=("number",),
    columns={
        "number": "integer",
        "table_name": "text",
        "action": "text",
        "row_match": "json",
        "column_name": "text",
        "wrong_value": "text",
        "new_value": "text",
        "rule": "text",
        "unsafe_columns": "json",
        "corrected_by": "text",
        "corrected_at": "timestamp",
        "note": "text",
    },
)
# An entry for each row to which corrections apply, with the record from which it can be made again without them.
CORRECTED_ROWS = Shape(
    name="_corrected_rows",
    key=QUARANTINE.key,
    indexes=QUARANTINE.indexes,
    columns=QUARANTINE.columns | {"corrections": "text", "fate": "text"},
)
# Each of their rows is an entry: a record as it was read, with its key, cleaned values and causes.
TABLES_OF_ENTRIES = (QUARANTINE.name, QUARANTINE.history, CORRECTED_ROWS.name, CORRECTED_ROWS.history)
# The versioned tables that every dataset has. Each of their rows belongs to the table in its `table_name`.
OWN_SHAPES = {shape.name: shape for shape in (QUARANTINE, CORRECTIONS, CORRECTED_ROWS)}
