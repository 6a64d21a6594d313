"""What checks are given to judge, in the order of a run. Each class's first line says when, for the manual."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pipeline.definition.dataset import Dataset
from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.schema import Table
from pipeline.definition.tolerances import CheckSetting
from pipeline.learning.observations import Anomaly, Columns
from pipeline.learning.pull_review import PullReview
from pipeline.quoting import masked, unsafe_cells
from pipeline.records import Cause, Counts, Example, PullProfile, RunRecord
from pipeline.sources.pull import Batch, Stream
from pipeline.store.changeset import ChangeSet
from pipeline.store.correcting.corrections import Correction
from pipeline.store.selections import Sample
from pipeline.store.state import State, TableState
from pipeline.store.table_changes import TableChanges
from pipeline.values import Row


@dataclass(frozen=True)
class Phase:
    dataset: Dataset
    # The table or view, or "" for the dataset as a whole.
    name: str

    @property
    def table(self) -> Table:
        return self.dataset.tables[self.name]

    def hidden(self, place: str | None = None, causes: Sequence[Cause] = ()) -> set[str]:
        """The columns whose values a finding may not quote, in a row that was read at this place."""
        return unsafe_cells(self.table.types, self.table.key, self.table.sensitive, place, causes)

    def example(
        self, row: Row, columns: Iterable[str] = (), place: str | None = None, causes: Sequence[Cause] = ()
    ) -> Example:
        table, hidden = self.table, self.hidden(place, causes)
        return Example(
            key={} if table.is_keyless else masked({name: row.get(name) for name in table.key}, hidden),
            values=masked({name: row.get(name) for name in columns if name not in table.key}, hidden),
            place=place,
        )

    def examples(self, sample: Sample, columns: Collection[str] = ()) -> list[Example]:
        return [self.example(row, columns) for row in sample.examples]


@dataclass(frozen=True)
class NewContract(Phase):
    """when the contract changes"""

    changes: ChangeSet


@dataclass(frozen=True)
class Migration(Phase):
    """when published rows are recast"""

    # By column and problem, the rows that do not fit.
    unfit: Mapping[tuple[str, str], Sample]


@dataclass(frozen=True)
class Opened(Phase):
    """when the source is opened"""

    # None if the source lacks the table.
    stream: Stream | None
    # The source's tables, if it can list them.
    listed: Sequence[str]


@dataclass(frozen=True)
class SourceColumns(Phase):
    """when the source's columns are known"""

    # For each pull or file: its number among the saved pulls, or 0, and its columns with their declared types or "".
    pulls: Sequence[tuple[int, Mapping[str, str]]]
    # The types at the last promotion.
    earlier: Mapping[str, str]


class SetAside(NamedTuple):
    """The rows that are newly quarantined for one reason."""

    cause: Cause
    title: str
    rows: int
    examples: list[Example]


class Reuse(NamedTuple):
    """A file whose name an earlier one had: how many of that one's rows it has too, and what it is taken for."""

    batch: int
    shared: int
    earlier_rows: int
    is_correction: bool
    is_sure: bool
    # The columns without which it would have most of them.
    differs_in: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    """What came of a table's records."""

    stream: Stream
    records: int
    # Rows by batch, and values by the rule that saw them.
    loaded: Mapping[int, int]
    checked_by_rule: Mapping[int, int]
    # Records without any value: how many, in which batches, and the first places.
    null_rows: int
    null_batches: Collection[int]
    null_places: Sequence[str]
    # Rows in quarantine by the check that they fail, known ones included.
    failed: Counter[str]
    # The new ones by reason, by batch, and by check and batch, with a signature of them all.
    set_aside: Sequence[SetAside]
    new: Counter[int]
    new_by_check: Mapping[str, Counter[int]]
    signature: str
    reuses: Sequence[Reuse]
    # The known records, which were not looked at, by batch.
    skipped: Counter[int]
    # The children that a parent's new record lacks, and that stay because a bad row may be one of them.
    spared: int = 0


@dataclass(frozen=True)
class TableResult(Phase):
    """when a table's rows are settled"""

    # It still holds every row that was read, each with its fate.
    rows: TableChanges
    counts: Counts
    before: TableState
    state: TableState
    # The rows that would be removed, and how many the pull spoke for. None if deletions are not judged.
    deleted: Sample | None = None
    covered: int = 0
    # A model has no reading, and is either built from all of its inputs or from their changes.
    reading: Reading | None = None
    afresh: bool = False
    profile: PullProfile | None = None
    # For the changelog.
    quarantined: Mapping[str, int] = field(default_factory=dict)
    # The references whose unknown parents are tolerated.
    tolerated: Sequence[ForeignKey] = ()


class ReviewedPull(NamedTuple):
    review: PullReview
    file: Batch | None
    # How many of its rows are newly quarantined.
    set_aside: int


@dataclass(frozen=True)
class Learned(Phase):
    """against what was published"""

    pulls: Sequence[ReviewedPull]
    erosion: Anomaly | None
    # The pull is empty, or past `deletion_limit`.
    is_cut: bool
    # Reads a sample of the published rows.
    published: Callable[[], Columns]
    # The columns whose settings for missing values have just been edited.
    emptied: Collection[str]
    # What is to be told of each pull, once the first check has worked that out for all.
    causes: list[tuple[ReviewedPull, list[Anomaly]]] = field(default_factory=list)


@dataclass(frozen=True)
class Deletions(Phase):
    """when deletions are final"""

    kept: Sample
    deleted: int
    referring: Sequence[str]


@dataclass(frozen=True)
class EndedCorrections(Phase):
    """when deletions are final"""

    # Each with its row's key, if that may be shown.
    ended: Sequence[tuple[Correction, Row]]


@dataclass(frozen=True)
class Candidate(Phase):
    """on the table as it would be"""

    changes: ChangeSet
    state: TableState
    has_changed: bool
    is_redefined: bool
    # The tables that could not be staged.
    failed: Collection[str]
    # Calls a function in a process that has already imported Great Expectations.
    nearby: Callable[..., Any]


@dataclass(frozen=True)
class NewReferences(Phase):
    """when a reference is added or tightened"""

    changes: ChangeSet
    keys: Sequence[ForeignKey]


@dataclass(frozen=True)
class Quarantined(Phase):
    """when the models are built"""

    # The table's rows in quarantine after the run, and whether any is new there.
    rows: int
    has_new_rows: bool
    # The models and views that are new or edited.
    redefined: Collection[str]


@dataclass(frozen=True)
class History(Phase):
    """against the clock and the definition"""

    state: TableState
    now: datetime
    is_backfill: bool
    is_catching_up: bool


@dataclass(frozen=True)
class ChangedView(Phase):
    """when a view may have changed"""

    changes: ChangeSet


@dataclass(frozen=True)
class ViewRows(Phase):
    """when a view's rows may have changed"""

    changes: ChangeSet


@dataclass(frozen=True)
class ChangedQueries(Phase):
    """when a model, a view, a test or the contract has changed"""

    changes: ChangeSet


MayStop = Literal["always", "if_worse", "never"]


@dataclass(frozen=True)
class DueTest(Phase):
    """when the test, or anything that it reads, has changed"""

    changes: ChangeSet
    test: str
    setting: CheckSetting
    # The rows of the first table that it reads.
    checked: int
    # It has not run in this form, or under this contract.
    is_new: bool
    may_stop: MayStop


@dataclass(frozen=True)
class WholeChange(Phase):
    """on the run as a whole"""

    changes: ChangeSet
    before: State
    # What this run loads if it is a backfill, and the earlier runs that wait.
    backfill: str
    waiting: Sequence[RunRecord]
