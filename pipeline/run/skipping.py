"""Lets a complete pull of a mirror skip the records that it brought last time. See `known`."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.rows import known
from pipeline.rows.cast import arrow_field
from pipeline.rows.known import BAD, DIGEST, Digests, Known
from pipeline.rows.prepare import ROWS_PER_RECORD
from pipeline.rows.recast import recast
from pipeline.run.context import Staging
from pipeline.sources.pull import Chunk, Stream
from pipeline.sources.spool import Spool
from pipeline.store.sql_text import names
from pipeline.store.staged import StagedTable


def may_skip(staging: Staging, name: str, stream: Stream, records: int) -> bool:
    table, rules = staging.dataset.tables[name], staging.dataset.suites.get(name, ())
    # Such a rule is judged on all the rows of each pull.
    counts_rows = any("mostly" in rule.arguments or rule.severity in ("hold", "block") for rule in rules)
    whole = stream.coverage == "complete" and table.write == "mirror" and not stream.live and not table.is_keyless
    return whole and not counts_rows and staging.workspace.settings.chunk_rows < records < known.MOST_RECORDS


class Skipping:
    def __init__(self, staging: Staging, rows: StagedTable, last: str | None) -> None:
        self._staging, self._rows = staging, rows
        self._folder = staging.workspace.root / "staging" / staging.dataset.name
        # It holds only under the definitions that it was made with.
        fingerprint, _, name = (last or "").partition(" ")
        usable = fingerprint == staging.dataset.fingerprint and not staging.options.full
        self._known = Known.open(self._folder, rows.name, name) if usable else None
        self._key = rows.shape.key
        fields = [arrow_field(name, rows.shape.columns[name]) for name in self._key]
        self._schema = pa.schema([*fields, (DIGEST, pa.uint64()), (BAD, pa.bool_())])
        # The key, digest and position of each row that was cleaned.
        self._cleaned = Spool(staging.workspace.root / "staging")
        self.good = self.bad = 0

    def close(self) -> None:
        self._cleaned.close()
        if self._known:
            self._known.close()

    def to_clean(self, chunk: Chunk, first_record: int) -> NDArray[np.int64] | None:
        """The offsets of the records that are not known. None for all."""
        return self._known.unknown(known.record_digests(chunk.records), first_record) if self._known else None

    def note(self, rows: pa.Table, digests: Digests) -> None:
        """Takes cleaned rows, each with its record's digest."""
        records = rows["_position"].to_numpy() // ROWS_PER_RECORD
        _, places, siblings = np.unique(records, return_inverse=True, return_counts=True)
        noted = rows.select([*self._key, "_position"]).append_column(
            DIGEST, pa.array(digests * (siblings[places] == 1))
        )
        self._cleaned.append(Chunk(noted.drop_null()))

    def recall(self) -> NDArray[np.int64]:
        """The skipped records that must be cleaned after all, as a cleaned row has their key."""
        if not self._known:
            return np.array([], np.int64)
        return self._known.recall(chunk.records.select(self._key) for chunk in self._cleaned)

    def _staged_keys(self, prefix: str, parts: Iterable[pa.Table]) -> str:
        db, name = self._rows.db, f"{prefix}_{self._rows.name}"
        db.create_staged(
            name, db.column_definitions({column: self._rows.shape.columns[column] for column in self._key})
        )
        for part in filter(len, parts):
            db.load(db.staged(name), known.keys_of(part))
        db.analyze(db.staged(name))
        return db.staged(name)

    def settle(self) -> tuple[str, str] | None:
        """Tables of the keys that were skipped as still bad, and of those that were not skipped. None if none were."""
        if not self._known:
            return None
        for part in self._known.rows(skipped=True):
            bad = int(part[BAD].to_numpy().sum())
            self.good, self.bad = self.good + len(part) - bad, self.bad + bad
        if not self.good + self.bad:
            return None
        still_bad = (part.filter(part[BAD]) for part in self._known.rows(skipped=True))
        return self._staged_keys("b", still_bad), self._staged_keys("g", self._known.rows(skipped=False))

    def save(self) -> str:
        """Call it while the change table still has every row's fate."""
        skipped = self._known.rows(skipped=True) if self._known else ()
        missing = self._missing_rows() if self._rows.changes.is_published(self._rows.name) else ()
        rows = chain(skipped, self._cleaned_rows(), missing)
        return f"{self._staging.dataset.fingerprint} {known.save(self._folder, self._rows.name, self._schema, rows)}"

    def _cleaned_rows(self) -> Iterator[pa.Table]:
        # What became of these depends on other rows.
        depends = "_op = 'x' OR _causes LIKE '%\"reference\"%' OR _causes LIKE '%\"duplicate_key\"%'"
        batches = self._rows.db.batches(
            f"SELECT _position, CASE WHEN {depends} THEN 1 ELSE 0 END FROM {self._rows.table} WHERE _op IN ('q', 'x')"
        )
        aside = np.concatenate([np.empty((0, 2), np.int64), *(np.array(batch, np.int64) for batch in batches)])
        bad, dependent = (np.sort(aside[aside[:, 1] == flag, 0]) for flag in (0, 1))
        for rows in (chunk.records for chunk in self._cleaned):
            positions = rows["_position"].to_numpy()
            digests = rows[DIGEST].to_numpy() * ~known.among(positions, dependent)
            yield (
                rows.select(self._key)
                .append_column(DIGEST, pa.array(digests))
                .append_column(BAD, pa.array(known.among(positions, bad)))
            )

    def _missing_rows(self) -> Iterator[pa.Table]:
        """Those that the pull lacks. Some of them may yet be kept, and the next pull must look at them again."""
        rows, table = self._rows, self._staging.dataset.tables[self._rows.name]
        kinds = {name: rows.shape.columns[name] for name in self._key}
        for batch in rows.db.batches(f"SELECT {names(kinds)} FROM {rows.table} WHERE _op IN ('d', 'k')"):
            keys = recast(batch, kinds, table, rows.db.DECIMAL_DIGITS)[0].select(self._key)
            yield keys.append_column(DIGEST, pa.repeat(0, len(keys))).append_column(BAD, pa.repeat(False, len(keys)))
