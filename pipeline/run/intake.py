"""Takes one table's records, chunk by chunk, through cleaning and into its change table."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.definition.schema import OWN_KEY
from pipeline.places import place_in_pull
from pipeline.records import EXAMPLES
from pipeline.rows.content_keys import mark_of
from pipeline.rows.entries import as_json, make_entries
from pipeline.rows.evidence import Locales, as_now_stated
from pipeline.rows.forgotten import without_forgotten
from pipeline.rows.locale import Undecided
from pipeline.rows.prepare import ROWS_PER_RECORD, Job, Prepared, prepare
from pipeline.run.cleaning_marks import trace_cleaning
from pipeline.run.plan import Run
from pipeline.run.pulls import Fetched
from pipeline.run.record_cache import RecordCache
from pipeline.run.seen_keys import SeenKeys
from pipeline.sources.pull import UNREADABLE, Chunk, Stream
from pipeline.sources.python_values import text_table
from pipeline.sources.record_places import stored_places
from pipeline.sources.typed_columns import joined
from pipeline.store.correcting.corrections import Correction
from pipeline.store.database import Record
from pipeline.store.staged.quarantine import StagedQuarantine, Stored
from pipeline.store.table_changes import WORTH_STATISTICS, TableChanges
from pipeline.values import AS_PUBLISHED, NOTES

_FEW_VALUES = 200
_MOST_BYTES_GATHERED = 2**24
# Where few records are unknown, a larger pull then makes more chunks of them, and not larger ones.
_MOST_CHUNKS_SPANNED = 5
# A chunk, with the numbers of its records in the spool.
Part = tuple[Chunk, NDArray[np.int64]]


class Intake:
    def __init__(
        self,
        run: Run,
        rows: TableChanges,
        fetched: Fetched,
        stream: Stream,
        cache: RecordCache,
        corrections: Sequence[Correction],
    ) -> None:
        dataset, table, spool = run.dataset, run.dataset.tables[rows.name], fetched.spool
        self._run, self._rows, self._name, self._spool, self._cache = run, rows, rows.name, spool, cache
        self._source = dataset.settings.sources[table.source]
        self._batches, self._faulty = stream.batches, fetched.pull.faulty
        # By batch, what the keys of its rows start with.
        is_marked = table.is_keyless and table.write != "mirror"
        self.marks = [batch.load.mark for batch in stream.batches if batch.load and is_marked]
        self.job = Job.of(dataset, rows.name, rows.db.DECIMAL_DIGITS, corrections, wants_digests=cache.is_used)
        self.pulled = spool.length
        self.last_batch = 0
        self.keys = SeenKeys(rows.shape)
        # By batch.
        self.columns_seen: dict[int, dict[str, str]] = {}
        # For each file that lacks its last line end: the source's column, the value there, and its rows' positions.
        self.open_ends: list[tuple[str, str | None, range]] = []
        self.null_batches: set[int] = set()
        self.loaded_by_batch: Counter[int] = Counter()
        self.skipped_by_batch: Counter[int] = Counter()
        self.nulls: Counter[str] = Counter()
        # The distinct values of each reference of one column, for as long as they are few.
        self.few_values: dict[str, set[int | str]] = {
            column: set()
            for column, *others in (key.columns for key in self.job.table.references)
            if not others and self.job.table.columns[column].type in ("integer", "text")
        }
        self.filtered = 0
        self.null_rows = 0
        self.null_places: list[str] = []
        self.checked_by_rule: Counter[int] = Counter()
        # The batch and first record of each chunk that is being prepared.
        self._under_way: deque[tuple[int, int]] = deque()

    @property
    def loaded(self) -> int:
        return self.loaded_by_batch.total()

    @property
    def read(self) -> int:
        return self.loaded + self.filtered + self.null_rows

    def take(self) -> None:
        self._spool.annotate(Locales.of(self._spool, self.job.table, self._source).noted)
        self._cache.match()
        self._trace_cleaning(range(self._spool.length))
        try:
            self._load(_gathered(self._parts(), self._run.workspace.settings.chunk_rows))
        except Undecided:
            if self._batches:
                self._faulty.add(self._batches[self._under_way[0][0]].saved)
            raise
        self._load(self._recalled())

    def _parts(self) -> Iterator[Part]:
        for first, chunk in self._spool.numbered():
            names = (name for name in chunk.records.column_names if name not in ("", UNREADABLE, *NOTES))
            self.columns_seen.setdefault(chunk.batch, {}).update(dict.fromkeys(names, ""))
            self.filtered += chunk.filtered
            self.last_batch = chunk.batch
            if chunk.open_ended in chunk.records.column_names and len(chunk.records):
                number, written = first + len(chunk.records) - 1, chunk.records[chunk.open_ended][-1].as_py()
                positions = range(number * ROWS_PER_RECORD, (number + 1) * ROWS_PER_RECORD)
                self.open_ends.append((chunk.open_ended or "", written, positions))
            offsets = self._cache.unknown(chunk, first)
            if offsets is None:
                yield chunk, np.arange(len(chunk.records)) + first
            else:
                self.skipped_by_batch[chunk.batch] += len(chunk.records) - len(offsets)
                yield chunk.take(offsets), offsets + first

    def _recalled(self) -> Iterator[Part]:
        for chunk, numbers in self._spool.pick(self._cache.recall()):
            self.skipped_by_batch[chunk.batch] -= len(numbers)
            yield chunk, numbers

    def replay(self, batches: Iterable[list[Stored]], batch: int = -1) -> int:
        """Returns how many records came back. By default any pulled record supersedes them."""
        total, renamed = 0, {}
        if self._run.is_redefined(self._name):
            # A record from before the source renamed a column would otherwise come back without its value.
            renamed = self.job.table.renamed_since(self._run.state_of(self._name).origins)
        for stored in _unmixed(batches):
            places = stored_places([entry.place for entry in stored])
            records = [
                {new: e.record[old] for old, new in renamed.items() if old in e.record} | e.record for e in stored
            ]
            chunk = Chunk(text_table([as_now_stated(r, self.job.table, self._source) for r in records]), places, batch)
            first = self._spool.append(chunk)
            if AS_PUBLISHED not in stored[0].record:
                self._trace_cleaning(range(first, first + len(stored)))
            self._load([(chunk, np.arange(len(stored)) + first)], stored)
            total += len(stored)
        if total > WORTH_STATISTICS:
            self._rows.changes.analyze(self._name)
        return total

    def _trace_cleaning(self, numbers: range) -> None:
        trace_cleaning(self._run, self._name, self._spool, numbers)
        self.job = replace(self.job, table=self._run.dataset.tables[self._name])

    def _load(self, parts: Iterable[Part], replayed: list[Stored] | None = None) -> None:
        def calls() -> Iterator[tuple[object, ...]]:
            for chunk, numbers in parts:
                self._under_way.append((chunk.batch, numbers[0]))
                yield self.job, chunk.records, numbers

        each = self._run.workers.map if self.job.runs_python else self._run.workers.ahead
        for prepared in each(prepare, calls()):
            prepared = without_forgotten(prepared, self.job.table, self._name, self._run.before, self._spool.records)
            rows, (batch, first) = prepared.rows, self._under_way.popleft()
            if batch:
                rows = rows.append_column("_batch", pa.repeat(batch, len(rows)))
            if replayed:
                records = rows["_position"].to_numpy() // ROWS_PER_RECORD - first
                rows = rows.append_column("_replayed", pa.array([e.version for e in replayed]).take(records))
                rows = _marked(rows, pa.array([mark_of(entry.own_key) for entry in replayed]).take(records))
            elif self.marks:
                rows = _marked(rows, self.marks[batch])
            self._rows.load(rows)
            self.keys.note(rows)
            self._tally(prepared, batch)

    def _tally(self, prepared: Prepared, batch: int) -> None:
        self._cache.note(prepared)
        self.loaded_by_batch[self._pull_of(batch)] += len(prepared.rows)
        self.nulls.update({name: prepared.rows[name].null_count for name in self.job.table.inputs})
        for column, values in list(self.few_values.items()):
            values.update(pc.unique(prepared.rows[column]).drop_null()[: _FEW_VALUES + 1].to_pylist())
            if len(values) > _FEW_VALUES:
                del self.few_values[column]
        self.filtered += prepared.filtered
        self.null_rows += len(prepared.null_records)
        if prepared.null_records:
            self.null_batches.add(batch)
        examples = prepared.null_records[: EXAMPLES - len(self.null_places)]
        self.null_places += [
            place or place_in_pull(n) for n, (_, place) in zip(examples, self._spool.records(examples), strict=True)
        ]
        self.checked_by_rule.update(prepared.checked)
        self._run.options.progress(self._name, f"{self.read:,} rows checked")

    def batch_at(self, position: int) -> int:
        return self._pull_of(self._spool.batch_of(position // ROWS_PER_RECORD))

    def _pull_of(self, batch: int) -> int:
        """Replayed records count with the last pull."""
        return batch if batch >= 0 else self.last_batch

    def record_at(self, position: int) -> str:
        return as_json(self._spool.records([position // ROWS_PER_RECORD])[0][0])

    def with_records(self, batch: list[Record]) -> tuple[Any, ...]:
        """What `make_entries` needs for these rows."""
        numbers = np.array([row[-3] for row in batch], np.int64) // ROWS_PER_RECORD
        return self._name, self.job.table, self._rows.shape.columns, batch, self._spool.gather(numbers)

    def set_aside(self, quarantine: StagedQuarantine) -> Counter[str]:
        """Move the bad rows to quarantine, each with its record. Returns how many failed each check."""
        failed = Counter[str]()
        for entries, counted in self._run.workers.map(make_entries, map(self.with_records, quarantine.bad_rows())):
            quarantine.entries.load(entries)
            failed += counted
        return failed


def _unmixed(batches: Iterable[list[Stored]]) -> Iterator[list[Stored]]:
    """Published rows that stand in for their records are not cleaned, so they share no chunk with the others."""
    for stored in batches:
        for is_published in (False, True):
            if own := [entry for entry in stored if (AS_PUBLISHED in entry.record) == is_published]:
                yield own


def _marked(rows: pa.Table, marks: str | pa.Array) -> pa.Table:
    if OWN_KEY not in rows.column_names:
        return rows
    keys = pc.binary_join_element_wise(marks, rows[OWN_KEY], "")
    return rows.set_column(rows.column_names.index(OWN_KEY), rows.field(OWN_KEY), keys)


def _gathered(parts: Iterable[Part], size: int) -> Iterator[Part]:
    """Joins small parts of one batch, since a chunk costs a run of the suite however small it is."""
    waiting: list[Part] = []

    def gathered() -> Part:
        chunks = [chunk for chunk, _ in waiting]
        if len(chunks) == 1:
            return waiting[0]
        records = joined([chunk.records for chunk in chunks])
        return Chunk(records, batch=chunks[0].batch), np.concatenate([numbers for _, numbers in waiting])

    def is_apart(chunk: Chunk, numbers: NDArray[np.int64]) -> bool:
        first, its_numbers = waiting[0]
        return chunk.batch != first.batch or numbers[-1] - its_numbers[0] > _MOST_CHUNKS_SPANNED * size

    rows = weight = 0
    for chunk, numbers in (part for part in parts if len(part[1])):
        own = chunk.records.get_total_buffer_size()
        rows, weight = rows + len(numbers), weight + own
        if waiting and (is_apart(chunk, numbers) or rows > size or weight > _MOST_BYTES_GATHERED):
            rows, weight = len(numbers), own
            yield gathered()
            waiting = []
        waiting.append((chunk, numbers))
    if waiting:
        yield gathered()
