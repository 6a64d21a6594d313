"""Takes from a settled table what the learned checks look at."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from pipeline.checks.phases import TableResult
from pipeline.learning.observations import Columns, Field, PullSample
from pipeline.profiles import Norm, Undoing
from pipeline.sources.pull import Batch
from pipeline.store.selections import INSERTED, UPDATED
from pipeline.store.staged.row_samples import RowSamples

PULLS_LEARNED = 12
# A sample is a twentieth of a pull, so that its cost stays a small part of the run's, within these bounds.
_ONE_IN, _FEWEST_ROWS, _MOST_ROWS = 20, 200, 2000
_SMALLEST_GROUP = 20


class Sampler:
    def __init__(self, result: TableResult, fields: Sequence[Field]) -> None:
        assert result.reading
        self._result, self._reading, self._fields = result, result.reading, fields
        self._rows = RowSamples(result.rows, [field.name for field in fields])
        self._size = max(_FEWEST_ROWS, min(_MOST_ROWS, result.counts.changed // _ONE_IN))
        self.deleted = result.deleted.rows if result.deleted else 0

    def file(self, number: int) -> Batch | None:
        batches = self._reading.stream.batches
        return batches[number] if number < len(batches) else None

    def published(self) -> Columns:
        return self._rows.some_published(self._size)

    def earlier_pulls(self) -> list[PullSample]:
        """As far as the published rows still show them."""
        return [PullSample(new=rows) for rows in self._rows.published_by_version(self._size, PULLS_LEARNED)]

    def _counted(self) -> dict[int, PullSample]:
        result, reading, counts = self._result, self._reading, self._result.counts
        if len(reading.stream.batches) < 2:
            rows, matched = counts.read - counts.filtered, counts.updated + counts.unchanged
            return {0: PullSample(rows=rows, inserted=counts.inserted, updated=counts.updated, matched=matched)}
        inserted, updated = result.rows.count_by_batch(INSERTED), result.rows.count_by_batch(UPDATED)
        sizes = {number: reading.loaded.get(number, 0) for number in range(len(reading.stream.batches))}
        if result.table.write == "mirror" or not result.before.rows:
            sizes = dict([entry for entry in sizes.items() if entry[1]][-PULLS_LEARNED:])
        return {
            number: PullSample(
                rows=rows,
                inserted=inserted.get(number, 0),
                updated=updated.get(number, 0),
                matched=max(rows - inserted.get(number, 0) - reading.new[number], updated.get(number, 0)),
            )
            for number, rows in sizes.items()
        }

    def pulls(
        self, norm: Norm, now: datetime, *, is_ordinary: bool, is_backfill: bool, with_deletions: bool
    ) -> dict[int, PullSample]:
        """Each file or saved pull by itself, so that good ones cannot hide a bad one."""
        result, stream, pulls = self._result, self._reading.stream, self._counted()
        size = max(_FEWEST_ROWS, self._size // (len(pulls) or 1))
        new = self._rows.new({number: pull.inserted for number, pull in pulls.items() if pull.inserted}, size)
        # Rows from before an edit differ by that edit, whenever they are read again.
        since = norm.edited_in if result.before.outdated else 0
        pairs = self._rows.updated({n: pull.updated for n, pull in pulls.items() if pull.updated}, size, since)
        undoing = self._rows.undone_updates() if pairs else Undoing()
        if with_deletions and self.deleted > undoing.undone and not result.counts.inserted:
            undoing = max(undoing, self._rows.undone_inserts(self.deleted), key=lambda found: found.undone)
        keeps_values = cache(self._rows.keeps_values)
        is_cursor = stream.coverage != "complete" and not stream.batches and not stream.live
        for number, pull in pulls.items():
            # A file that is late, or a copy, need not be like the latest.
            is_late = bool((file := self.file(number)) and (file.behind or file.copy_of))
            is_in_turn = is_ordinary and not is_late
            before, after = pairs.get(number, ({}, {}))
            pulls[number] = replace(
                pull,
                new=new.get(number, {}),
                before=before,
                after=after,
                published=result.before.rows,
                undoing=undoing if len(pulls) == 1 or number == undoing.pull else Undoing(),
                vanished=self._vanished(norm) if with_deletions and len(pulls) == 1 else None,
                keeps_values=keeps_values,
                count_twins=partial(self._rows.twins, new.get(number, {})) if len(pulls) == 1 else None,
                series=stream.coverage if is_in_turn else None,
                pulled_at=now if is_cursor and is_in_turn else None,
                seen_at=now,
                is_backfill=is_backfill or is_late,
            )
        return pulls

    def _vanished(self, norm: Norm) -> tuple[str, str, int] | None:
        gone = self._rows.deleted(_SMALLEST_GROUP) if self.deleted >= _SMALLEST_GROUP else {}
        for name in (field.name for field in self._fields if field.kind == "text" and field.name in gone):
            label, *others = set(gone[name])
            if label and not others and name not in norm.losing_labels and self._rows.is_deleted_whole(name, label):
                return name, label, self.deleted
        return None
