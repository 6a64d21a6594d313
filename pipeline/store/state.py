"""What production remembers between runs, beside its rows."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.records import Counts, Decision, added
from pipeline.store.file_ledger import LoadedFile
from pipeline.store.shapes import Shape
from pipeline.values import ColumnType, digest

_MOST_ROLLED_UP_WARNINGS = 20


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
    wait: timedelta | None = None
    more: bool = False
    # The source's tables when it was first read under these definitions. To `adopt`, any other is new.
    streams: list[str] = []
    # The number of the last saved pull that production has.
    saved_through: int = 0
    # For a source of files, its last row in the ledger of files, or 0. Saving the state moves `new_files` there.
    last_file: int | None = None
    new_files: list[LoadedFile] = []

    def rolled_back_to(self, earlier: "SourceState") -> "SourceState":
        """Saved pulls go on being numbered from where they are, and a live source cannot be read again."""
        is_live = self.saved_through and self.last_file is None
        return self if is_live else earlier.model_copy(update={"saved_through": self.saved_through})


class TableState(BaseModel):
    definition: str = ""
    rules: str = ""
    # The next run must rebuild it, or retry its quarantine, even if none of its inputs changes.
    recheck: bool = False
    # Names the cache of records that need no cleaning again.
    known: str | None = None
    # The definition changed, and the rows from before that were not all read again.
    outdated: bool = False
    # Of a model: a digest of its SQL and of the models that it reads, and whether it may keep rows of an earlier one.
    sql: str = ""
    has_older_rows: bool = False
    # The `from` of each column that has one.
    origins: dict[str, str] = {}
    source_types: dict[str, str] = {}
    changed_at: datetime | None = None
    # The newest value seen in the column by which freshness is judged.
    newest: dict[str, datetime] = {}
    # Kept up from each change set, so that no run has to count the whole table.
    rows: int = 0
    nulls: dict[str, int] = {}
    quarantined: int = 0

    @property
    def may_have_older_rows(self) -> bool:
        """Of a model. Format 1 did not note which SQL had made its rows."""
        return self.has_older_rows or (self.rows > 0 and not self.sql)


class Archive(BaseModel):
    """A table's rows and history from before `version`, which dropped or retyped some of its columns."""

    version: int
    shape: Shape

    @property
    def name(self) -> str:
        return f"_before_{self.version}_{self.shape.name}"


class ForgottenCells(BaseModel):
    """Digests by which a record's line is known when its cells have slipped into other columns."""

    # Of each part of the key.
    key: list[str]
    # Of the key together with each text that no other record had.
    values: list[str]


class ForgottenKeys(BaseModel):
    """The records of one table that were erased, and that no run may load again."""

    table: str
    # Where its key came from, by which the table is known under another name.
    origin: str
    # The key as it then was, and the source's names for its columns.
    columns: dict[str, ColumnType]
    fields: list[str]
    salt: str
    # For each record, a digest for each spelling of its key.
    digests: list[list[str]] = []
    # By the first of a record's digests.
    cells: dict[str, ForgottenCells] = {}


class Progress(BaseModel):
    """The part of the state that a rollback restores."""

    sources: dict[str, SourceState] = {}
    tables: dict[str, TableState] = {}


class State(Progress):
    version: int = 0
    # Grows with every write, also one that moves only cursors.
    revision: int = 0
    rolled_back_to: int | None = None
    # The last number given out per table, `_corrections` included. A rollback leaves it, so that none is used twice.
    surrogates: dict[str, int] = {}
    # The cursors of unfinished backfills, by source and range.
    backfills: dict[str, Any] = {}
    archives: list[Archive] = []
    # Per table, the oldest version that can still be read.
    horizons: dict[str, int] = {}
    # A rollback leaves these as they are.
    forgotten: list[ForgottenKeys] = []
    # Each SQL test as it was when a load last ran it.
    tests: dict[str, str] = {}
    # Per table, the references whose orphans the last load would have published.
    tolerated: dict[str, list[ForeignKey]] = {}
    # Per table, each column that is or was sensitive or telling, with the last version that has such values in it.
    last_marked: dict[str, dict[str, int]] = {}
    # Per model, the last version whose rows were made by another SQL than a later mark was traced through.
    last_untraced: dict[str, int] = {}
    # Per table, the last version that repaired edits by hand. The versions before it may still have them.
    repairs: dict[str, int] = {}

    def guaranteed(self, shape: Shape) -> list[ForeignKey]:
        """The references for which the gate lets no orphan in."""
        return [key for key in shape.references if key not in self.tolerated.get(shape.name, ())]

    def forgotten_in(self, table: str, origin: str) -> list[ForgottenKeys]:
        return [keys for keys in self.forgotten if keys.table == table or (origin and keys.origin == origin)]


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


Kind = Literal["load", "rollback", "erasure", "correction"]


class Summary(BaseModel):
    """A version as the changelog tells it: counts, never cell values."""

    kind: Kind = "load"
    tables: dict[str, Counts] = {}
    # Table, then column, to the number of updated rows that differ in it. An entry from format 1 has none.
    columns: dict[str, dict[str, int]] = {}
    # The version that a rollback went back to.
    restored: int | None = None
    # Table, then reason, to the number of rows newly set aside for it.
    quarantined: dict[str, dict[str, int]] = {}
    # Entries that left quarantine, per table.
    resolved: dict[str, int] = {}
    before: MissingData = MissingData()
    after: MissingData = MissingData()
    notes: list[str] = []
    warnings: list[str] = []
    # For each warning, what it is about. An entry from format 1 has none.
    topics: list[str] = []
    decision: Decision | None = None

    def followed_by(self, later: "Summary") -> "Summary":
        """Two routine loads as one."""
        # Of the warnings on one topic, the latest.
        warnings = self._warnings_by_topic() | later._warnings_by_topic()
        uncounted = {name for name, counts in self.tables.items() if counts.updated and name not in self.columns}
        columns = _added_up(self.columns, later.columns)
        return Summary(
            tables=added(self.tables, later.tables),
            columns={name: counts for name, counts in columns.items() if name not in uncounted},
            quarantined=_added_up(self.quarantined, later.quarantined),
            resolved=dict(Counter(self.resolved) + Counter(later.resolved)),
            before=self.before,
            after=later.after,
            warnings=list(warnings.values())[-_MOST_ROLLED_UP_WARNINGS:],
            topics=list(warnings)[-_MOST_ROLLED_UP_WARNINGS:],
        )

    def reword_reasons(self, reworded: Callable[[str, str], str]) -> None:
        """`reworded` takes a reason for quarantine and its table. Reasons that become equal are added up."""
        for table, reasons in self.quarantined.items():
            for reason in list(reasons):
                if (other := reworded(reason, table)) != reason:
                    reasons[other] = reasons.get(other, 0) + reasons.pop(reason)

    def _warnings_by_topic(self) -> dict[str, str]:
        return dict(zip(self.topics or map(digest, self.warnings), self.warnings, strict=True))

    @property
    def is_routine(self) -> bool:
        return self.kind == "load" and not self.notes and not self.decision


def _added_up(earlier: dict[str, dict[str, int]], later: dict[str, dict[str, int]]) -> dict[str, dict[str, int]]:
    return {table: dict(Counter(earlier.get(table)) + Counter(later.get(table))) for table in earlier | later}
