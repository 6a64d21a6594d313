"""Stages one table that comes from a source: read, replay, diff, set aside, and judge."""

from collections.abc import Callable
from contextlib import closing, nullcontext

from pipeline.checks import drift, thresholds
from pipeline.checks.file_order import judge_late_files
from pipeline.checks.freshness import newest_value
from pipeline.checks.row_checks import judge_null_rows, judge_row_checks, report_quarantined
from pipeline.checks.stored_rows import recheck_unread_rows
from pipeline.checks.suite_rules import judge_row_rules
from pipeline.definition.schema import OWN_KEY
from pipeline.errors import Failure
from pipeline.records import Counts, PullProfile
from pipeline.rows.locale import Undecided
from pipeline.run import settling
from pipeline.run.context import Staging
from pipeline.run.file_rows import settle_namesakes
from pipeline.run.intake import Intake
from pipeline.run.skipping import Skipping, may_skip
from pipeline.run.windows import in_window
from pipeline.sources.pull import Pull, Stream
from pipeline.sources.spool import Spool
from pipeline.store.marked_rows import MarkedRows, has_mark
from pipeline.store.quarantine import StagedQuarantine
from pipeline.store.sql_text import names, quote
from pipeline.store.staged import Selection, StagedTable
from pipeline.store.truncation import set_aside_if_cut_off


def stage_source_table(staging: Staging, name: str, pull: Pull, stream: Stream, spool: Spool) -> None:
    staging.changes.create(name)
    rows, state = StagedTable(staging.changes, name), staging.table_state(name)
    # Whatever else touches the table, what was known of its records no longer holds.
    known, state.known = state.known, None
    skipping = Skipping(staging, rows, known) if may_skip(staging, name, stream, spool.length) else None
    with closing(spool), closing(skipping) if skipping else nullcontext():
        table = staging.dataset.tables[name]
        is_marked = table.is_keyless and table.write != "mirror"
        marks = [batch.load.mark for batch in stream.batches if batch.load and is_marked]
        _SourceTable(staging, rows, pull, stream, Intake(staging, name, spool, marks, skipping), skipping).stage()


class _SourceTable:
    def __init__(
        self, staging: Staging, rows: StagedTable, pull: Pull, stream: Stream, intake: Intake, skipping: Skipping | None
    ) -> None:
        self.staging, self.gate, self.rows, self.name = staging, staging.gate, rows, rows.name
        self.pull, self.stream, self.intake, self.skipping = pull, stream, intake, skipping
        self.table = staging.dataset.tables[self.name]
        self.state = staging.table_state(self.name)
        self.quarantine = StagedQuarantine(staging.changes, rows)
        # Conditions for the open entries and published rows that no skipped record stands for.
        self._unskipped_entries = self._unskipped_rows = "1 = 1"

    def stage(self) -> None:
        if not self._read():
            self.staging.failed.add(self.name)
            return
        self._note_skipped()
        self.staging.options.progress(f"{self.name}: comparing with production")
        self.staging.changes.index(self.name)
        for origin, written, positions in self.intake.open_ends:
            for column in (name for name, given in self.table.inputs.items() if given == origin):
                set_aside_if_cut_off(self.rows, column, written, positions)
        if (backfill := self.staging.options.backfill) and self.table.source in backfill.files:
            # A download that lacks a column says nothing about it.
            lacking = {column.name for column in self.table.source_columns}.difference(
                *self.intake.columns_seen.values()
            )
            self.rows.keep_published([name for name, origin in self.table.inputs.items() if origin in lacking])
        self._profile_pull()
        self._number_repeats()
        if self.intake.marks:
            settle_namesakes(self.gate, MarkedRows(self.rows), self.stream.batches, self.pull.marks)
        self._retire_and_replay()
        self._number_repeats()
        settling.compare(
            self.staging,
            self.rows,
            replaces_all=self.stream.coverage == "complete" and self.table.write == "mirror",
            few_values=self.intake.few_values,
        )
        if repeats := self.table.only_changes:
            # An ignored reference still decides when a row is released.
            ignored = set(repeats.ignore) - self.table.references.keys()
            compared = [name for name in self.rows.shape.compared if name not in ignored]
            self.quarantine.drop_repeats(repeats.entity, repeats.order_by, compared)
        self._account()
        self._delete(self.intake.pulled)
        judge_late_files(self.gate, self.rows, self.stream.batches)
        self._note_newest()
        if self.state.rules != self.staging.dataset.rules_fingerprint(self.name):
            recheck_unread_rows(self.gate, self.rows)
        if self.skipping:
            self.state.known = self.skipping.save()
        self.quarantine.entries.purge()
        settling.finish(self.staging, self.rows)

    def _note_skipped(self) -> None:
        if self.skipping and (keys := self.skipping.settle()):
            still_bad, unskipped, key = *keys, self.table.key
            self._unskipped_entries = self.quarantine.not_among(still_bad)
            self._unskipped_rows = f"({names(key, 'p')}) IN (SELECT {names(key)} FROM {unskipped})"

    @property
    def _skipped(self) -> Counts:
        good, bad = (self.skipping.good, self.skipping.bad) if self.skipping else (0, 0)
        return Counts(read=good + bad, unchanged=good, quarantined=bad)

    def _read(self) -> bool:
        """Returns whether the source's columns let the rows be cleaned."""
        declared, earlier = self.stream.columns, self.state.source_types
        if declared is not None:
            if not drift.check_columns(self.gate, self.name, declared, earlier):
                return False
            self.state.source_types = {column: kind for column, kind in declared.items() if kind}
        try:
            self.intake.take()
        except Undecided:
            if self.stream.batches:
                self.pull.faulty.add(self.stream.batches[self.intake.batch_under_way].saved)
            raise
        if declared is None and (seen := list(self.intake.columns_seen.values())):
            present = dict.fromkeys((column for columns in seen for column in columns), "")
            fit = drift.check_columns(self.gate, self.name, present, earlier, set.intersection(*map(set, seen)))
            self._note_faulty_pulls()
            return fit
        return True

    def _note_faulty_pulls(self) -> None:
        """So that a steward can discard the saved pulls that block, and keep the rest."""
        expected, intake = self.table.source_columns, self.intake

        def blocks(check: str) -> bool:
            return self.staging.dataset.check_setting(check, self.name).severity == "block"

        for number, columns in intake.columns_seen.items() if self.stream.batches else ():
            missing = any(column.name not in columns and not column.optional for column in expected)
            added = columns.keys() - {column.name for column in expected}
            faults = {"column_missing": missing, "column_added": added, "null_rows": number in intake.null_batches}
            if any(found and blocks(check) for check, found in faults.items()):
                self.pull.faulty.add(self.stream.batches[number].saved)

    def _profile_pull(self) -> None:
        intake = self.intake
        if self.stream.coverage != "skipped" and len(intake.columns_seen) <= 1:
            rates = {column: round(nulls / intake.loaded, 4) for column, nulls in intake.nulls.items() if intake.loaded}
            rows = intake.loaded + self._skipped.read
            self.staging.record.pulls[self.name] = PullProfile(
                coverage=self.stream.coverage, rows=rows, null_rates=rates
            )

    def _number_repeats(self) -> None:
        if self.table.is_keyless:
            self.rows.number_repeats()

    def _marks_read_again(self) -> list[str]:
        """Those under which production may have rows that this pull's files replace."""
        return [
            self.pull.marks.get(mark, mark)
            for mark, batch in zip(self.intake.marks, self.stream.batches, strict=False)
            if batch.namesake or not batch.saved
        ]

    def _retire_and_replay(self) -> None:
        quarantine, intake = self.quarantine, self.intake
        if self.stream.overlaps and (rivals := quarantine.rivals_of_reread_rows(intake.record_at)):
            intake.replay(quarantine.replay(rivals), intake.last_batch)
        if self.stream.coverage == "complete":
            # Without a key nothing could ever supersede an entry, so there the pull has to.
            whole = self.table.write == "mirror" or self.table.is_keyless
            quarantine.retire(self._unskipped_entries if whole else "q.row_key IS NULL")
        elif marks := self._marks_read_again():
            quarantine.retire(has_mark(quarantine.field(OWN_KEY), marks))
        elif self.stream.windows and self.table.write == "mirror":
            quarantine.retire(self._in_windows(quarantine.field))
        quarantine.retire_superseded(None if self.stream.coverage == "complete" else self.table.latest_by)
        replayed = intake.replay(quarantine.replay("1 = 1")) if self.staging.must_recheck(self.name) else 0
        while (waiting := quarantine.parent_arrived()) and intake.replay(quarantine.replay(waiting)):
            replayed += 1
        if replayed:
            quarantine.drop_stale_replays()

    def _account(self) -> None:
        gate, name, intake, summary = self.gate, self.name, self.intake, self.staging.summary
        failed = intake.set_aside(self.quarantine)
        entries = self.quarantine.settle()
        counts = Counts.of(self.staging.changes.operations(name), intake.read)
        counts.filtered = intake.filtered + intake.null_rows
        # Copies of one bad record share an entry.
        counts.duplicate, counts.quarantined = counts.duplicate + counts.quarantined - entries, entries
        counts = self.staging.record.tables[name] = counts + self._skipped
        if not counts.balanced:
            raise Failure(
                f"The rows of {name} do not add up: {counts}.", "This is a fault in Lockgate. Please report it."
            )

        judge_null_rows(gate, name, intake.null_places, intake.null_rows, intake.read)
        new = report_quarantined(gate, name, self.quarantine.news(), intake.batch_at)
        judge_row_checks(gate, name, self.stream.batches, intake.loaded_by_batch, failed, new)
        judge_row_rules(
            gate,
            self.rows,
            self.stream.batches,
            intake.checked_by_rule,
            complete=self.stream.coverage == "complete" and not self._skipped.read,
            overlaps=self.stream.overlaps,
        )
        changed, good = {0: counts.inserted + counts.updated}, {0} if counts.changed + counts.unchanged else set()
        if new.rows and len(self.stream.batches) > 1:
            changed = self.rows.count_by_batch("_op <> '=' AND _causes IS NULL")
            good = set(self.rows.count_by_batch("_causes IS NULL"))
        thresholds.judge_quarantine(gate, name, self.stream.batches, new, changed, good)

        growth = self.quarantine.growth()
        self.state.quarantined += growth
        if new.rows:
            summary.quarantined[name] = dict(new.by_reason.most_common())
        if new.rows > growth:
            summary.resolved[name] = new.rows - growth
        if new.rows or growth:
            self.state.changed_at = self.staging.now

    def _in_windows(self, value_of: Callable[[str], str]) -> str:
        ranges = [in_window(self.staging, self.name, w, value_of) for w in self.stream.windows]
        return f"({' OR '.join(ranges)})"

    def _delete(self, pulled: int) -> None:
        complete, covered = self.stream.coverage == "complete", self.state.rows
        if complete and not self.stream.live:
            thresholds.judge_emptiness(self.gate, self.name, pulled, covered)
        if self.table.write == "merge" and (marks := self._marks_read_again()):
            # Without a key an edited row looks like a new one, so a changed file replaces what it brought before.
            condition = has_mark(f"p.{OWN_KEY}", marks)
        elif self.table.write == "mirror" and (complete or self.stream.windows):
            condition = self._unskipped_rows if complete else self._in_windows(lambda column: f"p.{quote(column)}")
        else:
            return
        if not complete:
            covered = self.rows.db.value(f"SELECT count(*) FROM {self.rows.base} AS p WHERE {condition}")
        deleted = Selection(0, [], "")
        if self.rows.add_deletions(condition):
            self._spare_rows_of_unsplit_records()
            deleted = self.rows.select("_op = 'd'")
        thresholds.judge_deletions(self.gate, self.name, deleted, covered)

    def _spare_rows_of_unsplit_records(self) -> None:
        """A bad record may lack the part of its key that cleaning makes. It was seen all the same."""
        given = {column.name for column in self.table.source_columns}
        known = [name for name in self.table.key if self.table.inputs.get(name) in given]
        if known and (made := [name for name in self.table.key if name not in known]):
            self.rows.cancel_deletions(known, made)

    def _note_newest(self) -> None:
        column = self.table.freshness and self.table.freshness.column
        if not column or column not in self.state.newest:
            return
        if self.stream.coverage == "complete":
            del self.state.newest[column]  # It is then taken from the candidate.
            return
        good = f"(SELECT * FROM {self.rows.table} WHERE _op IN ('i', 'u', '='))"
        if newest := newest_value(self.rows.db, good, self.table, column, self.staging.now):
            self.state.newest[column] = max(newest, self.state.newest[column])
