"""Lets a complete pull of a large table, or a drop folder's next files, skip the records that the last run read.

Production's state names the cache together with a digest of all that it depends on, so nothing else need drop it.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.overlap import in_threads
from pipeline.records import Counts
from pipeline.rows.cast import arrow_field
from pipeline.rows.prepare import ROWS_PER_RECORD, Prepared
from pipeline.rows.recast import recast
from pipeline.run import known_records
from pipeline.run.known_records import BAD, DIGEST, Known, is_in, keys_of
from pipeline.run.plan import Run
from pipeline.run.replacement import is_replaceable, replaces_children
from pipeline.sources.pull import Chunk, Stream
from pipeline.sources.record_digests import record_digests
from pipeline.sources.spool import Spool
from pipeline.store.production import Production
from pipeline.store.selections import NOT_PULLED, Scope, among, everything
from pipeline.store.staged.quarantine import StagedQuarantine
from pipeline.values import digest

_COLUMNS_OF_A_USUAL_ROW, _BYTES_OF_A_USUAL_ROW = 20, 400


class Skipped(NamedTuple):
    counts: Counts = Counts()
    # The published rows that no skipped record stands for, and the staged list of the keys that are still bad.
    others: Scope = everything
    still_bad: str | None = None


class RecordCache:
    """`match` the pull, ask `unknown` of each chunk and `note` what is cleaned. Then `recall`, `settle` and `save`."""

    def __init__(self, run: Run, quarantine: StagedQuarantine, stream: Stream, pull: Spool) -> None:
        self._run, self._quarantine, self._rows, name = run, quarantine, quarantine.rows, quarantine.rows.name
        self._table, self._folder = run.dataset.tables[name], run.workspace.staging / run.dataset.name
        self._pull = pull
        # A rule that tolerates a share, or that stops the run, is judged on all the rows of each pull.
        counts_rows = any(
            "mostly" in r.arguments or r.severity in ("hold", "block") for r in run.dataset.suites.get(name, ())
        )
        table, self._is_whole = self._table, stream.coverage == "complete" and not stream.live
        is_from_folder = any(batch.load for batch in stream.batches)
        adds_files = is_from_folder and table.write != "mirror"
        # With `only_changes` a row's fate depends on its neighbours, and in a keyless table its key on its file.
        stands_alone = not table.only_changes and not (table.is_keyless and adds_files)
        weight = max(1, len(table.columns) // _COLUMNS_OF_A_USUAL_ROW)
        is_large = run.workspace.settings.chunk_rows < max(pull.length * weight, pull.size // _BYTES_OF_A_USUAL_ROW)
        # A whole pull also skips bad records, and the checks could not tell from which of several files.
        can_be_judged = len(stream.batches) < 2 if self._is_whole else adds_files
        self.is_used = can_be_judged and is_large and stands_alone and not counts_rows
        # A skipped child would seem to be gone, and a skipped parent would replace none.
        self.is_used = self.is_used and not (is_replaceable(run, name) or replaces_children(run, name))
        premises, _, file = (run.state_of(name).known or "").partition(" ")
        is_afresh = run.options.full or run.must_recheck(name)
        holds = self.is_used and not is_afresh and premises == self._premises(staged=False)
        self._known = Known.open(self._folder, name, file) if holds else None
        # The key, digest and position of each row that was cleaned.
        self._cleaned = Spool(run.workspace.staging)

    def _premises(self, *, staged: bool) -> str:
        """A bad record that has since lost its parent may no longer be skipped, hence the number of orphans."""
        run, orphans = self._run, self._quarantine.count_orphans(staged=staged)
        intervention = Production(run.changes.db).last_intervention()
        return digest(run.dataset.pull_fingerprint, intervention, run.before.forgotten, orphans, self._is_whole)

    def close(self) -> None:
        self._cleaned.close()
        if self._known:
            self._known.close()

    def match(self) -> None:
        if self._known:
            chunks = ((chunk.records,) for chunk in self._pull)
            self._known.match(in_threads(record_digests, chunks, threads=2), self._pull.length)

    def unknown(self, chunk: Chunk, first_record: int) -> NDArray[np.int64] | None:
        """The offsets of the records that must be cleaned. None for all."""
        offsets = self._known.unknown(first_record, len(chunk.records)) if self._known else None
        return offsets if offsets is not None and len(offsets) < len(chunk.records) else None

    def note(self, cleaned: Prepared) -> None:
        if cleaned.digests is not None:
            records = cleaned.rows["_position"].to_numpy() // ROWS_PER_RECORD
            _, places, siblings = np.unique(records, return_inverse=True, return_counts=True)
            digests = pa.array(cleaned.digests * (siblings[places] == 1))
            noted = cleaned.rows.select([*self._table.key, "_position"]).append_column(DIGEST, digests)
            self._cleaned.append(Chunk(noted.drop_null()))

    def recall(self) -> NDArray[np.int64]:
        """The skipped records that must be cleaned after all, as a cleaned row has their key."""
        if not self._known:
            return np.array([], np.int64)
        return self._known.recall(chunk.records.select(self._table.key) for chunk in self._cleaned)

    def settle(self) -> Skipped:
        read = bad = 0
        for part in self._known.rows(skipped=True) if self._known else ():
            read, bad = read + len(part), bad + int(part[BAD].to_numpy().sum())
        if not self._known or not read:
            return Skipped()
        if not self._is_whole:
            return Skipped(Counts(read=read, unchanged=read))
        still_bad = self._rows.stage_keys("b", (keys_of(p.filter(p[BAD])) for p in self._known.rows(skipped=True)))
        others = self._rows.stage_keys("g", map(keys_of, self._known.rows(skipped=False)))
        return Skipped(
            Counts(read=read, unchanged=read - bad, quarantined=bad), among(others, self._table.key), still_bad
        )

    def save(self) -> str | None:
        """Call it while the change table still has every row's fate. Returns the name for production's state."""
        if not self.is_used:
            return None
        keys = [arrow_field(name, self._table.types[name]) for name in self._table.key]
        schema = pa.schema([*keys, (DIGEST, pa.uint64()), (BAD, pa.bool_())])
        skipped = self._known.rows(skipped=True) if self._known else ()
        batches = (np.array(batch, np.int64) for batch in self._rows.positions_set_aside())
        aside = np.concatenate([np.empty((0, 2), np.int64), *batches])
        bad, dependent = (np.sort(aside[aside[:, 1] == flag, 0]) for flag in (0, 1))
        if self._is_whole:
            others = self._other_keys(with_repeats=self._table.is_keyless and len(dependent) > 0)
            parts = chain(skipped, self._cleaned_rows(bad, dependent), others)
        else:  # In a later file a bad record must be cleaned again, to supersede any other entry of its key.
            parts = chain(skipped, self._cleaned_rows(bad, np.union1d(bad, dependent)))
        file = known_records.save(self._folder, self._rows.name, schema, parts)
        return f"{self._premises(staged=True)} {file}"

    def _cleaned_rows(self, bad: NDArray[np.int64], dependent: NDArray[np.int64]) -> Iterator[pa.Table]:
        for rows in (chunk.records for chunk in self._cleaned):
            positions = rows["_position"].to_numpy()
            digests = rows[DIGEST].to_numpy() * ~is_in(positions, dependent)
            flags = pa.array(is_in(positions, bad))
            yield rows.select(self._table.key).append_column(DIGEST, pa.array(digests)).append_column(BAD, flags)

    def _other_keys(self, *, with_repeats: bool) -> Iterator[pa.Table]:
        """Those that the pull lacks, which may yet be kept, and numbered repeats. The next pull must look at them."""
        kinds = {name: self._table.types[name] for name in self._table.key}
        missing = self._rows.read(NOT_PULLED, kinds) if self._rows.changes.is_published(self._rows.name) else ()
        repeats = self._rows.read(self._rows.repeats, kinds) if with_repeats else ()
        for batch in chain(missing, repeats):
            keys = recast(batch, kinds, self._table, self._rows.db.DECIMAL_DIGITS)[0].select(self._table.key)
            yield keys.append_column(DIGEST, pa.repeat(0, len(keys))).append_column(BAD, pa.repeat(False, len(keys)))
