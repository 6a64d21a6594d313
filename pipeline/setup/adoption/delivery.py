"""What a source sends now. It is read as the next run would read it, but nothing is saved and no cursor moves."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import Workspace
from pipeline.places import is_named_for_fields
from pipeline.setup.profile import readable
from pipeline.sources.live import Backlog
from pipeline.sources.pull import UNREADABLE, Chunk, Pull, Stream
from pipeline.sources.real_numbers import as_file_texts
from pipeline.sources.schedule import Schedule
from pipeline.sources.spool import Spool
from pipeline.sources.text import separator_of
from pipeline.sources.typed_columns import as_texts
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.saved_pulls import File, SavedPulls
from pipeline.values import NOTES, utc_now

_SAMPLED_CELLS, _SAMPLED_RECORDS = 1_000_000, 10_000


class _UntouchedJournal(Journal):
    def set_note(self, name: str, value: str | None) -> None:
        return


class _UntouchedPulls(SavedPulls):
    def save_files(self, files: Mapping[File, Path], check_unchanged: Callable[[File], None]) -> list[File]:
        return list(files)

    def set_aside(self, file: File, reason: str) -> None:
        return

    def drop(self, file: File) -> None:
        return


@contextmanager
def looking_at(
    workspace: Workspace, dataset: Dataset, source: str, production: Production, progress: Callable[[str], None]
) -> Iterator[Pull]:
    settings, db, journal = dataset.settings.sources[source], production.db, _UntouchedJournal(production.db)
    schedule = Schedule(
        workspace,
        dataset,
        journal,
        production.state(),
        utc_now(),
        full=not journal.exists,
        backfilling=False,
        continuing=False,
        paced=False,
        stop=threading.Event(),
        progress=lambda step, detail: progress(detail),
    )
    shapes = (shape for name, shape in production.contract().tables.items() if name in settings.needed_tables)
    request = schedule.request(source, {shape.name: db.read_whole(shape, db.published(shape.name)) for shape in shapes})
    saved = _UntouchedPulls(journal, source, schedule.promoted(source).saved_through) if journal.exists else None
    if settings.is_live and saved and saved.numbers():
        yield Backlog(saved, request.expected, workspace.settings.chunk_rows)
        return
    if settings.cursor_columns(table.stream for table in request.read_by):
        # Only the rows behind the cursor can be compared with published ones.
        settings = settings.model_copy(update={"cursor": None})
    with ExitStack() as resources:
        with schedule.politely(source):
            # Even an unchanged source may have a column that was only warned of.
            pull = resources.enter_context(settings.open(replace(request, validator=None, saved=saved)))
        yield pull


@dataclass
class Delivery:
    """One table's records, all as text."""

    stream: Stream
    spool: Spool
    # Of each file or pull, oldest first: its columns, with their declared types or "".
    batches: dict[int, dict[str, str]] = field(default_factory=dict)
    # The columns that a file holds as floats, however round their values are so far.
    floats: set[str] = field(default_factory=set)
    is_delimited: bool = False
    is_from_files: bool = False

    @classmethod
    @contextmanager
    def of(cls, stream: Stream, folder: Path) -> Iterator["Delivery"]:
        with closing(Spool(folder)) as spool:
            delivery = cls(stream, spool, {0: stream.columns} if stream.columns else {})
            for chunk in stream.chunks:
                delivery._take(chunk)
            yield delivery

    def _take(self, chunk: Chunk) -> None:
        separator = separator_of(chunk.records)
        self.is_from_files, self.is_delimited = separator is not None, bool(separator)
        self.floats |= {field.name for field in chunk.records.schema if pa.types.is_floating(field.type)}
        self.spool.append(replace(chunk, records=(as_file_texts if self.is_from_files else as_texts)(chunk.records)))
        for name in chunk.records.column_names:
            if name not in ("", UNREADABLE, *NOTES):
                self.batches.setdefault(chunk.batch, {}).setdefault(name, "")

    @property
    def newest(self) -> dict[str, str]:
        return self.batches[max(self.batches)]

    @property
    def columns(self) -> dict[str, str]:
        """Of any batch."""
        return {name: kind for columns in self.batches.values() for name, kind in columns.items()}

    def always_has(self, name: str) -> bool:
        return all(name in columns for columns in self.batches.values())

    @property
    def may_omit_nulls(self) -> bool:
        if self.is_from_files:
            return is_named_for_fields(self.stream.batches[-1].label)
        return self.stream.columns is None

    @cached_property
    def sample(self) -> list[Chunk]:
        """Readable records from all over the pull."""
        wanted = min(_SAMPLED_RECORDS, _SAMPLED_CELLS // len(self.columns), self.spool.length)
        numbers = np.linspace(0, self.spool.length, wanted, endpoint=False).astype(np.int64)
        return [readable(chunk) for chunk, _ in self.spool.pick(numbers)]

    def sampled(self, name: str) -> list[str | None]:
        return [text for chunk in self.sample for text in texts_in(chunk, name).to_pylist()]


def texts_in(chunk: Chunk, name: str) -> pa.Array:
    if name not in chunk.records.column_names:
        return pa.nulls(len(chunk.records), pa.string())
    return chunk.records[name].combine_chunks()
