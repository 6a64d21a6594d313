"""A steward's corrections, as production keeps them."""

import json
from collections import Counter
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Json

from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database
from pipeline.store.selections import Scope
from pipeline.store.shapes import CORRECTIONS
from pipeline.store.sql_text import literal, names
from pipeline.store.table_changes import TableChanges
from pipeline.values import Row, plain_row

Action = Literal["set", "replace", "waive", "dismiss"]
# Values as the source sends them, each in one spelling.
SentCells = dict[str, str | None]


class Correction(BaseModel):
    number: int
    table_name: str
    action: Action
    # The row's key, or all its values where no key tells it from the others. A waiver adds what its rule looks at.
    row_match: SentCells = {}
    column_name: str | None = None
    wrong_value: str | None = None
    new_value: str | None = None
    # The reason that is waived.
    rule: str | None = None
    # Those into which a sensitive value may have slipped.
    unsafe_columns: list[str] = []
    corrected_by: str
    corrected_at: datetime
    note: str = ""

    @property
    def conditions(self) -> SentCells:
        """It applies to each row that is sent with these values."""
        cells = self.row_match | ({self.column_name: self.wrong_value} if self.column_name else {})
        return dict(sorted(cells.items()))

    def values_in(self, columns: Collection[str]) -> set[str]:
        cells = [*self.conditions.items(), (self.column_name, self.new_value)]
        return {text for name, text in cells if text and name in columns}

    @property
    def subject(self) -> tuple[object, ...]:
        """Of two corrections with the same, the later takes the place of the earlier."""
        return self.table_name, self.action, self.column_name, self.rule, *self.conditions.items()

    def as_stored(self) -> Row:
        return self.model_dump() | {name: json.dumps(getattr(self, name)) for name in ("row_match", "unsafe_columns")}


class _Stored(Correction):
    row_match: Json[SentCells]
    unsafe_columns: Json[list[str]]


def read_corrections(db: Database, rows: str, table: str | None = None) -> list[Correction]:
    """From a table like `_corrections`, oldest first."""
    chosen = f"table_name = {literal(table)}" if table else "1 = 1"
    found = db.query(f"SELECT {names(CORRECTIONS.columns)} FROM {rows} AS r WHERE {chosen} ORDER BY number")
    return [_Stored.model_validate(plain_row(row, CORRECTIONS.columns)) for row in found]


def numbers_in(marks: str) -> list[int]:
    """A corrected row's marks are the numbers of its corrections, with spaces between."""
    return [int(number) for number in marks.split()]


def count_corrected(db: Database, rows: str) -> Counter[int]:
    """In a table like `_corrected_rows`, how many rows each correction applies to."""
    counts = Counter[int]()
    for marks, total in db.query(f"SELECT corrections, count(*) FROM {rows} AS r GROUP BY corrections"):
        counts.update(dict.fromkeys(numbers_in(marks), total))
    return counts


def numbered(numbers: Collection[int]) -> Scope:
    return lambda value_of: f"{value_of('number')} IN ({', '.join(f'{number:d}' for number in numbers or [0])})"


def rewrite_notes(db: Database, rewrite: Callable[[str], str]) -> None:
    for table in map(db.published, (CORRECTIONS.name, CORRECTIONS.history)):
        for (note,) in db.query(f"SELECT DISTINCT note FROM {table}"):
            if (without := rewrite(note)) != note:
                db.execute(f"UPDATE {table} SET note = $1 WHERE note = $2", without, note)


def end_corrections(changes: ChangeSet, numbers: Collection[int]) -> None:
    if numbers:
        changes.begin(CORRECTIONS.name)
        TableChanges(changes, CORRECTIONS.name).add_deletions(numbered(numbers))
