"""What the engine asks of a source, and what it gets back."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pipeline.definition.code import Code
from pipeline.definition.schema import Column, Table
from pipeline.definition.workspace import Workspace
from pipeline.records import Coverage
from pipeline.store.file_ledger import LoadedFile
from pipeline.store.saved_pulls import SavedPulls
from pipeline.values import Row

if TYPE_CHECKING:
    import pyarrow as pa

    from pipeline.definition.dataset import Dataset


# A source gives a record that it could not read properly this extra field, with the reason on its first line.
UNREADABLE = "_unreadable"
Fate = Literal["rewritten", "replaced", "moved away", "continued"]


@dataclass(frozen=True)
class Request:
    workspace: Workspace
    source: str
    now: datetime
    # Both are None when everything is wanted. See `SourceState`.
    cursor: Any
    validator: Any
    # The columns that the source's tables expect, each with the contract's column that it feeds, if any.
    expected: Mapping[str, Column | None]
    code: Code
    tables: dict[str, list[Row]]
    progress: Callable[[str], None] = lambda activity: None
    stop: threading.Event = field(default_factory=threading.Event)
    full: bool = False
    since: date | None = None
    until: date | None = None
    # See `Feed.published`.
    published: Callable[[str, "Window"], tuple[Any, Any] | None] = lambda table, window: None
    # The tables that the source feeds. Without any, as for `add`, every column of a chunk must be text.
    read_by: Sequence[Table] = ()
    # Those with `replaced_with_parent`, each with that parent.
    replaced: Sequence[tuple[Table, Table]] = ()
    # Where to keep what cannot be had again. None if this pull is not to wait.
    saved: SavedPulls | None = None
    # What production has of a drop folder. None for any other source.
    loaded: Sequence[LoadedFile] | None = None
    # A table would be wrong, and nothing would tell, if a file were loaded out of turn.
    keeps_order: bool = False


@dataclass(frozen=True)
class Chunk:
    # Every column is text, or stands for text as `typed_columns` tells. So the size of a chunk changes nothing.
    records: "pa.Table"
    # Where each record stands, such as line 88 of orders.csv. See `record_places`.
    places: "pa.Array | None" = None
    # Which of several pulls or files it belongs to. A later one supersedes an earlier one.
    batch: int = 0
    # Lines that were no records, such as blank ones.
    filtered: int = 0
    # The column in which a file ends without a line end, on the chunk whose last record that is.
    open_ended: str | None = None

    def filled(self) -> list[tuple[Row, str | None]]:
        """Each record without its empty fields, and with its place."""
        from pipeline.sources.record_places import places_in
        from pipeline.sources.typed_columns import as_texts

        places = [None] * len(self.records) if self.places is None else [str(p) or None for p in places_in(self.places)]
        records = as_texts(self.records).to_pylist()
        rows = ({name: value for name, value in row.items() if value is not None} for row in records)
        return list(zip(rows, places, strict=True))

    def take(self, offsets: Any) -> "Chunk":
        from pipeline.sources.record_places import places_at

        places = None if self.places is None else places_at(self.places, offsets)
        return Chunk(self.records.take(offsets), places, self.batch)


@dataclass(frozen=True)
class Window:
    """The pull has every row whose value in this column of the table is from `start` until just before `end`."""

    column: str
    start: datetime | date | int
    end: datetime | date | int


class Namesake(NamedTuple):
    """The file that had a name before, or whose bytes it begins with."""

    mark: str
    fate: Fate


@dataclass(frozen=True)
class Batch:
    """One of the files or saved pulls in a stream. A chunk's `batch` is its place among them."""

    label: str
    # The number of its saved pull, or 0.
    saved: int = 0
    # The rest is for a drop folder. First, its entry in the ledger.
    load: LoadedFile | None = None
    # Earlier files with the same bytes, and with the same name.
    copy_of: str | None = None
    namesake: Namesake | None = None
    # A newer file that is already loaded.
    behind: str | None = None


@dataclass
class Stream:
    """One of a source's tables."""

    coverage: Coverage
    chunks: Iterable[Chunk] = ()
    # Its columns with their declared types, where the source knows them before any record is read.
    columns: dict[str, str] | None = None
    # It reads some old records again, so a record's presence does not mean that it is new.
    overlaps: bool = False
    # With each parent that the pull has, it has all the rows that this parent replaces. See `Request.replaced`.
    follows_parents: bool = False
    live: bool = False
    batches: Sequence[Batch] = ()
    windows: list[Window] = field(default_factory=list)


@dataclass
class Pull:
    """As it stands, a pull that was skipped. `cursor` and `validator` are final once the source is closed."""

    cursor: Any = None
    validator: Any = None
    streams: list[str] = field(default_factory=list)
    # How long the source would like `watch` to stay away.
    wait: timedelta | None = None
    warnings: list[str] = field(default_factory=list)
    # A guess at how many records it will bring, where that is known before reading any.
    likely_records: int = 0
    # It stopped at a convenient point, and the next run should go on at once.
    more: bool = False
    # The numbers of the saved pulls that it loads, and of those that could not be read.
    saved: list[int] = field(default_factory=list)
    faulty: set[int] = field(default_factory=set)
    # What a drop folder's ledger gains, and for each corrected file's mark that of the file which it corrects.
    loads: list[LoadedFile] = field(default_factory=list)
    marks: dict[str, str] = field(default_factory=dict)

    def read(self, stream: str) -> Stream | None:
        """None if the source has no such table."""
        return Stream("skipped")

    def read_newest(self, stream: str) -> Stream | None:
        """Of several pulls that each show everything, only the last."""
        return self.read(stream)

    def set_aside_unreadable(self) -> bool:
        """After reading has failed. True if it can go on without what is at fault, and is to be read from the start."""
        return False

    def for_table(self, stream: Stream, dataset: "Dataset", name: str) -> Stream:
        """One of its streams, with the records as this table takes them."""
        if not dataset.unnesting(name):
            return stream
        from pipeline.sources.unnesting import as_read_by

        return as_read_by(dataset, name, stream, self.faulty)


class SpooledPull(Pull):
    """One whose records have all been fetched before any table reads them."""

    def __init__(self) -> None:
        super().__init__()
        self.spooled: dict[str, Stream] = {}

    def read(self, stream: str) -> Stream:
        return self.spooled.get(stream) or Stream("skipped")


class DeletingNothing(Pull):
    """The pull of a file that stands in for a source. Nobody can say that a download is everything."""

    def __init__(self, pull: Pull) -> None:
        super().__init__(streams=pull.streams, warnings=pull.warnings, loads=pull.loads)
        self._pull = pull

    def read(self, stream: str) -> Stream | None:
        found = self._pull.read(stream)
        return replace(found, coverage="partial") if found and found.coverage != "skipped" else found
