"""What production remembers between runs, beside its rows."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from pipeline.records import Counts, Decision
from pipeline.store.shapes import Shape


class SourceState(BaseModel):
    # Where the next pull starts.
    cursor: Any = None
    # What lets the source answer "nothing new" without being read, such as a file's digest.
    validator: Any = None
    # A digest of the source's settings. The cursor holds only under the same ones.
    settings: str = ""
    # The dataset's fingerprint. Under other definitions the source must be read, whether or not it changed.
    definitions: str = ""
    pulled_at: datetime | None = None


class TableState(BaseModel):
    definition: str = ""
    # The definition changed, and the rows from before that were not all read again.
    outdated: bool = False
    source_types: dict[str, str] = {}
    changed_at: datetime | None = None
    # The newest value seen in the column by which freshness is judged.
    newest: dict[str, datetime] = {}
    # Kept up from each change set, so that no run has to count the whole table.
    rows: int = 0
    nulls: dict[str, int] = {}
    quarantined: int = 0


class Archive(BaseModel):
    """A table's rows and history from before `version`, which dropped or retyped some of its columns."""

    version: int
    shape: Shape

    @property
    def name(self) -> str:
        return f"_before_{self.version}_{self.shape.name}"


class Progress(BaseModel):
    """The part of the state that a rollback restores."""

    sources: dict[str, SourceState] = {}
    tables: dict[str, TableState] = {}


class State(Progress):
    version: int = 0
    # Grows with every write, also one that moves only cursors.
    revision: int = 0
    rolled_back_to: int | None = None
    archives: list[Archive] = []
    # Per table, the oldest version that can still be read.
    horizons: dict[str, int] = {}


class MissingData(BaseModel):
    cells: int = 0
    empty_cells: int = 0
    rows: int = 0
    quarantined: int = 0

    @classmethod
    def of(cls, state: Progress) -> "MissingData":
        tables = state.tables.values()
        return cls(
            cells=sum(table.rows * len(table.nulls) for table in tables),
            empty_cells=sum(sum(table.nulls.values()) for table in tables),
            rows=sum(table.rows for table in tables),
            quarantined=sum(table.quarantined for table in tables),
        )


class Summary(BaseModel):
    """A version as the changelog tells it: counts, never cell values."""

    kind: Literal["load", "rollback", "erasure"] = "load"
    tables: dict[str, Counts] = {}
    # Table, then reason, to the number of rows newly set aside for it.
    quarantined: dict[str, dict[str, int]] = {}
    # Entries that left quarantine, per table.
    resolved: dict[str, int] = {}
    before: MissingData = MissingData()
    after: MissingData = MissingData()
    notes: list[str] = []
    warnings: list[str] = []
    decision: Decision | None = None
