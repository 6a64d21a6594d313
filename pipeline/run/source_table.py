"""The steps that stage one table from a source. `source_staging` takes them in turn."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from pipeline.checks.phases import Reading, SourceColumns, TableResult
from pipeline.errors import Failure
from pipeline.records import Counts, PullProfile
from pipeline.run.comparison import Comparison, references
from pipeline.run.corrected_table import CorrectedTable
from pipeline.run.namesakes import settle_namesakes
from pipeline.run.plan import Draft, Run
from pipeline.run.pulls import Fetched
from pipeline.run.replacement import replacement, replaces_children
from pipeline.run.set_aside import NewlySetAside
from pipeline.sources.pull import Stream
from pipeline.store.queries.candidate import newest_value
from pipeline.store.selections import DELETED, Sample, Scope, either, everything, in_windows, with_marks
from pipeline.store.staged.quarantine import StagedQuarantine
from pipeline.store.staged.replaced_children import note_parents
from pipeline.store.staged.truncation import set_aside_if_cut_off
from pipeline.store.state import TableState
from pipeline.store.table_changes import TableChanges

if TYPE_CHECKING:
    from pipeline.run.intake import Intake
    from pipeline.run.record_cache import Skipped

Correcting = Callable[[StagedQuarantine], CorrectedTable]


class SourceTable:
    """One table's steps, in their order."""

    def __init__(self, run: Run, name: str, fetched: Fetched, correcting: Correcting = CorrectedTable) -> None:
        self._run, self._name, self._fetched, self._correcting = run, name, fetched, correcting
        self.pull, self.stream = fetched.pull, fetched.stream or Stream("skipped")

    def read(self, draft: Draft, resources: ExitStack) -> bool:
        """False if the source's columns do not let its records be cleaned."""
        # Imported late, so that a run with nothing new does not pay for pyarrow.
        from pipeline.run.intake import Intake
        from pipeline.run.record_cache import RecordCache

        run, name, stream = self._run, self._name, self.stream
        run.changes.create(name)
        rows = self._rows = TableChanges(run.changes, name)
        self._quarantine = StagedQuarantine(rows)
        self._corrected = self._correcting(self._quarantine)
        spool = resources.enter_context(closing(self._fetched.spool))
        self._cache = resources.enter_context(closing(RecordCache(run, self._quarantine, stream, spool)))
        intake = self._intake = Intake(run, rows, self._fetched, stream, self._cache, self._corrected.corrections)
        if not _read(run, name, stream, intake):
            return False
        self._skipped = self._cache.settle()
        run.options.progress(name, "comparing with production")
        if may_repeat := intake.keys.may_repeat():
            run.changes.index(name)
        _mend_gaps(run, rows, intake)
        self._profile = _profile(stream, intake, self._skipped)
        if run.dataset.tables[name].is_keyless and may_repeat:
            rows.number_repeats(is_one_pull=stream.coverage == "complete")
        self._reuses = settle_namesakes(rows, stream.batches, self.pull.marks) if intake.marks else []
        if not may_repeat and (len(stream.batches) > 1 or _is_looked_up(run, name)):
            run.changes.index(name)  # As late as can be, since a file that corrects its namesake changes every key.
        self._scope = _spoken_for(run, rows, stream, intake.marks, self.pull.marks)
        self._replaced = replacement(run, draft, rows, stream, intake.columns_seen)
        if self._replaced:
            self._quarantine.retire_within(self._replaced.scope)
        self._replayed = _retire_and_replay(run, self._quarantine, stream, intake, self._scope, self._skipped)
        self._replayed += self._corrected.take_up(intake)
        return True

    def release(self, *, all_orphans: bool) -> int:
        """Returns how many records came back from quarantine."""
        waiting = self._quarantine.parent_arrived(or_may_yet=all_orphans)
        released = self._intake.replay(self._quarantine.replay(waiting)) if waiting else 0
        self._replayed += released
        return released

    def compare(self) -> Comparison:
        rows, intake, table = self._rows, self._intake, self._run.dataset.tables[self._name]
        if self._replayed:
            self._quarantine.drop_stale_replays()
            if table.is_keyless:
                rows.number_repeats()
        replaces_all = _is_snapshot(self._run, self._name, self.stream)
        scope = everything if replaces_all else either(self._scope, self._replaced.scope if self._replaced else None)
        self._dismissed = self._corrected.before_comparing(intake, scope)
        self._table = self._corrected.as_compared(table)
        # Since then records may have been replayed, and a file may have taken over the keys of its namesake.
        may_repeat = bool(intake.marks) or intake.keys.may_repeat()
        return Comparison(
            rows, self._table, replaces_all=replaces_all, few_values=intake.few_values, may_repeat=may_repeat
        )

    def replace_children(self) -> bool:
        """Returns whether that may have taken rows out of the pull."""
        self._spared = self._replaced.choose(self._corrected.corrections) if self._replaced else 0
        return bool(self._replaced) and self._rows.has_several_batches()

    def settle(self, draft: Draft) -> TableResult:
        run, name, stream, rows = self._run, self._name, self.stream, self._rows
        quarantine, intake, skipped = self._quarantine, self._intake, self._skipped
        if self._table.only_changes:
            quarantine.drop_repeats(self._table.only_changes)
        failed = intake.set_aside(quarantine)
        self._corrected.settle(intake)
        counts = _account(rows, quarantine.settle(), self._dismissed, intake, skipped)
        new, growth = NewlySetAside(run.dataset, name, quarantine.news(), intake.batch_at), quarantine.growth()
        deleted, covered = _delete(run, rows, stream, self._scope, skipped)
        if self._replaced:
            # Edited parents may well lose many of their children, so the share is one of the whole table.
            deleted = rows.sample(DELETED) if self._replaced.delete() else deleted or Sample()
            covered = run.state_of(name).rows
        if stream.coverage != "skipped" and replaces_children(run, name):
            note_parents(rows, self._table.latest_by, intake.last_batch, self._replaced)
        quarantine.purge()
        # Files that repeat each other leave most of their records superseded, and those are never skipped.
        known = None if len(stream.batches) > 1 and intake.keys.may_repeat() else self._cache.save()
        state = _next_state(run, name, stream, growth, has_news=bool(new.by_batch or growth), known=known)
        reading = Reading(
            stream=stream,
            records=intake.pulled,
            # Known records count among those checked, or a tolerated share would be of the changed ones alone.
            loaded=intake.loaded_by_batch + intake.skipped_by_batch,
            checked_by_rule=intake.checked_by_rule,
            null_rows=intake.null_rows,
            null_batches=intake.null_batches,
            null_places=intake.null_places,
            failed=failed,
            set_aside=new.groups,
            new=new.by_batch,
            new_by_check=new.by_check,
            signature=str(new.signature),
            reuses=self._reuses,
            spared=self._spared,
            skipped=+intake.skipped_by_batch,
        )
        return TableResult(
            run.dataset,
            name,
            rows,
            counts,
            draft.table(name),
            state,
            deleted,
            covered,
            reading,
            profile=self._profile,
            quarantined=dict(new.by_reason.most_common()),
            tolerated=references(run, draft, name, tolerant=True),
        )


def _is_looked_up(run: Run, name: str) -> bool:
    """Whether anything looks for a staged row by its key. Nothing does in the first load of a table on its own."""
    dataset, table = run.dataset, run.dataset.tables[name]
    in_suites = any(rule.query for rules in dataset.suites.values() for rule in rules)
    has_queries = dataset.views or dataset.models or dataset.tests or in_suites
    is_parent = any(name in other.parents for other in dataset.tables.values())
    return bool(run.changes.is_published(name) or has_queries or is_parent or table.surrogate or table.only_changes)


def _is_snapshot(run: Run, name: str, stream: Stream) -> bool:
    return stream.coverage == "complete" and run.dataset.tables[name].write == "mirror"


def _read(run: Run, name: str, stream: Stream, intake: "Intake") -> bool:
    """A database declares its columns beforehand. Those of other sources are known once the records are read."""

    def fit(pulls: Sequence[tuple[int, dict[str, str]]]) -> bool:
        columns = SourceColumns(run.dataset, name, pulls, run.state_of(name).source_types)
        return not pulls or "column_missing" not in run.gate.judge(columns)

    if stream.columns is not None and not fit([(0, stream.columns)]):
        return False
    intake.take()
    seen = intake.columns_seen.items() if stream.columns is None else ()
    return fit([(stream.batches[batch].saved if stream.batches else 0, columns) for batch, columns in seen])


def _mend_gaps(run: Run, rows: TableChanges, intake: "Intake") -> None:
    """A file's last value may be cut off, and a download that lacks a column says nothing about it."""
    table = run.dataset.tables[rows.name]
    for origin, written, positions in intake.open_ends:
        for column in (name for name, given in table.inputs.items() if given == origin):
            set_aside_if_cut_off(rows, column, written, positions)
    if run.options.replaces_source(table.source):
        lacking = {column.name for column in table.source_columns}.difference(*intake.columns_seen.values())
        # There is no telling what a cleaning function makes of which column.
        unknown = [name for name, origin in table.inputs.items() if origin in lacking or (lacking and table.clean)]
        rows.keep_published([name for name in unknown if name not in table.key])


def _profile(stream: Stream, intake: "Intake", skipped: "Skipped") -> PullProfile | None:
    if stream.coverage == "skipped" or len(intake.columns_seen) > 1:
        return None
    is_counted = intake.loaded and not skipped.counts.read
    rates = {column: round(nulls / intake.loaded, 4) for column, nulls in intake.nulls.items() if is_counted}
    return PullProfile(coverage=stream.coverage, rows=intake.loaded + skipped.counts.read, null_rates=rates)


def _spoken_for(
    run: Run, rows: TableChanges, stream: Stream, marks: Sequence[str], renamed: dict[str, str]
) -> Scope | None:
    """The part of the table that a pull which is not complete still has in whole."""
    # Without a key an edited row looks like a new one, so a file that comes again replaces what it brought before.
    files = zip(marks, stream.batches, strict=False)
    if again := [renamed.get(mark, mark) for mark, file in files if file.namesake or not file.saved]:
        return with_marks(again)
    is_windowed = stream.windows and stream.coverage != "complete" and run.dataset.tables[rows.name].write == "mirror"
    return in_windows(rows.db, rows.shape, stream.windows) if is_windowed else None


def _retire_and_replay(
    run: Run, quarantine: StagedQuarantine, stream: Stream, intake: "Intake", scope: Scope | None, skipped: "Skipped"
) -> int:
    """Close the entries that the pull supersedes. Returns how many others were taken through cleaning again."""
    table, is_complete = run.dataset.tables[quarantine.rows.name], stream.coverage == "complete"
    if stream.overlaps and (rivals := quarantine.rivals_of_reread_rows(intake.record_at)):
        intake.replay(quarantine.replay(rivals), intake.last_batch)
    if is_complete and not (table.write == "mirror" or table.is_keyless):
        quarantine.retire_keyless()
    elif skipped.still_bad:
        quarantine.retire_all_but(skipped.still_bad)
    elif is_complete or scope:
        quarantine.retire_within(scope or everything)
    quarantine.retire_superseded(None if is_complete else table.latest_by)
    return intake.replay(quarantine.replay()) if run.must_recheck(quarantine.rows.name) else 0


def _account(rows: TableChanges, entries: int, dismissed: int, intake: "Intake", skipped: "Skipped") -> Counts:
    counts = rows.counts(intake.read)
    counts.filtered = intake.filtered + intake.null_rows + dismissed
    # Copies of one bad record share an entry.
    counts.duplicate, counts.quarantined = counts.duplicate + counts.quarantined - entries, entries
    if not (counts := counts + skipped.counts).balanced:
        raise Failure(
            f"The rows of {rows.name} do not add up: {counts}.", "This is a fault in Lockgate. Please report it."
        )
    return counts


def _delete(
    run: Run, rows: TableChanges, stream: Stream, scope: Scope | None, skipped: "Skipped"
) -> tuple[Sample | None, int]:
    """Returns the rows that go, and how many the pull speaks for. None if it removes nothing in any case."""
    table = run.dataset.tables[rows.name]
    if _is_snapshot(run, rows.name, stream):
        scope, covered = skipped.others, run.state_of(rows.name).rows
    elif scope and table.write != "append":
        covered = rows.count_published(scope)
    else:
        return None, 0
    if not rows.add_deletions(scope):
        return Sample(), covered
    # A bad record may lack the part of its key that cleaning makes. It was seen all the same.
    given = {column.name for column in table.source_columns}
    known = [name for name in table.key if table.inputs.get(name) in given]
    if known and (made := [name for name in table.key if name not in known]):
        rows.cancel_deletions(known, made)
    return rows.sample(DELETED), covered


def _next_state(run: Run, name: str, stream: Stream, growth: int, *, has_news: bool, known: str | None) -> TableState:
    table, state = run.dataset.tables[name], run.state_of(name).model_copy(deep=True)
    state.known, state.quarantined = known, state.quarantined + growth
    state.changed_at = run.now if has_news else state.changed_at
    if stream.columns is not None:
        state.source_types = {column: kind for column, kind in stream.columns.items() if kind}
    if (column := table.freshness and table.freshness.column) and column in state.newest:
        if stream.coverage == "complete":
            del state.newest[column]  # It is then taken from the candidate.
        elif newest := newest_value(run.changes, name, table, column, run.now, pulled=True):
            state.newest[column] = max(newest, state.newest[column])
    return state
