"""Opens each source once, and keeps it open while its tables are staged."""

from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import Workspace
from pipeline.run.backfill import Backfill
from pipeline.run.options import Options
from pipeline.run.workers import Workers
from pipeline.secrets import scrub
from pipeline.sources.live import Backlog
from pipeline.sources.pull import DeletingNothing, Pull, Stream
from pipeline.sources.schedule import Schedule
from pipeline.sources.source import Source
from pipeline.store.changeset import ChangeSet
from pipeline.store.journal import Journal
from pipeline.store.queries.candidate import published_in
from pipeline.store.state import SourceState, State
from pipeline.without_pandas import do_without_pandas

if TYPE_CHECKING:
    from pipeline.sources.spool import Spool


@dataclass(frozen=True)
class Fetched:
    """One table's share of a pull."""

    pull: Pull
    # None if the source has no such table.
    stream: Stream | None
    _spool: Callable[[], "Spool"]

    @cached_property
    def spool(self) -> "Spool":
        """The stream's records. An empty one is made only on demand, so that an idle run imports no pyarrow."""
        return self._spool()


@dataclass(frozen=True)
class Pulled:
    """What a run's pulls came to."""

    # The next state of each source whose state moves, and all of the next `State.backfills`.
    sources: dict[str, SourceState]
    backfills: dict[str, Any]
    # Each with its source.
    warnings: list[tuple[str, str]]
    more: bool
    # For each source that loaded saved pulls: their numbers, and those of the ones that were found faulty.
    saved: dict[str, list[int]]
    faulty: dict[str, set[int]]


def schedule_for(
    workspace: Workspace, dataset: Dataset, options: Options, journal: Journal, before: State, now: datetime
) -> Schedule:
    return Schedule(
        workspace,
        dataset,
        journal,
        before,
        now,
        full=options.full,
        backfilling=bool(options.backfill),
        continuing=options.continuing,
        paced=options.paced,
        stop=options.stop,
        progress=options.progress,
    )


def _may_use_pandas(workspace: Workspace, dataset: Dataset) -> bool:
    in_sources = any(source.may_use_pandas(workspace) for source in dataset.settings.sources.values())
    return in_sources or any(dataset.suites.values()) or any(table.clean for table in dataset.tables.values())


class Pulls:
    def __init__(
        self,
        workspace: Workspace,
        dataset: Dataset,
        options: Options,
        journal: Journal,
        before: State,
        now: datetime,
        changes: ChangeSet,
        workers: Workers,
    ) -> None:
        self._workspace, self._dataset, self._options = workspace, dataset, options
        self._changes, self._workers = changes, workers
        self._schedule = schedule_for(workspace, dataset, options, journal, before, now)
        self._backfilled = options.backfill.sources(dataset) if options.backfill else []
        self._unfinished = dict(before.backfills)
        self._resources = ExitStack()
        # None for a source that failed, so that it is reported once and not for each table.
        self._pulls: dict[str, Pull | None] = {}
        self._fetched: dict[str, Fetched | Exception] = {}
        self._asked: set[str] = set()
        self._polled: dict[str, SourceState] = {}
        if options.is_last and not _may_use_pandas(workspace, dataset):
            do_without_pandas()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def poll(self, source: str) -> None:
        """Poll a live source and save its pull, ahead of any `fetch`."""
        self._open(source, needs_changed=False)

    def fetch(self, table: str, *, needs_changed: bool) -> Fetched | None:
        """None if its source has already failed. A source is pulled even before it is due if `needs_changed`."""
        source = self._dataset.tables[table].source
        try:
            with self._changes.db.background.allowed():  # Files are saved while they are read.
                if (pull := self._open(source, needs_changed)) is None:
                    return None
                if table not in self._fetched:
                    self._fetch_all(source, pull)
        except Exception:
            self._pulls[source] = None
            raise
        if isinstance(fetched := self._fetched[table], Exception):
            raise fetched
        return fetched

    def is_complete(self, table: str) -> bool:
        """For a table whose source has been fetched."""
        fetched = self._fetched.get(table)
        return isinstance(fetched, Fetched) and fetched.stream is not None and fetched.stream.coverage == "complete"

    def finish(self) -> Pulled:
        """Closes the sources, which makes their cursors final."""
        self._resources.close()
        dataset, schedule, states = self._dataset, self._schedule, dict(self._polled)
        pulls = {source: pull for source, pull in self._pulls.items() if pull}
        for source, pull in pulls.items():
            if source in self._asked:
                states[source] = schedule.state_after(source, pull)
            elif source in self._backfilled and any(dataset.tables[t].is_keyless for t in dataset.tables_of(source)):
                # Without a key, only the ledger keeps the same file from being loaded twice.
                states[source] = schedule.with_files(schedule.promoted(source), source, pull)
        return Pulled(
            sources=states,
            backfills=self._unfinished,
            warnings=[(source, scrub(text)) for source, pull in pulls.items() for text in dict.fromkeys(pull.warnings)],
            more=any(pull.more for pull in pulls.values()),
            saved={source: pull.saved for source, pull in pulls.items() if pull.saved},
            faulty={source: pull.faulty - {0} for source, pull in pulls.items() if pull.saved},
        )

    def _open(self, source: str, needs_changed: bool) -> Pull | None:
        if source not in self._pulls:
            self._pulls[source] = None
            self._pulls[source] = self._start(source, needs_changed)
        return self._pulls[source]

    def _start(self, source: str, needs_changed: bool) -> Pull:
        settings = self._dataset.settings.sources[source]
        if self._options.backfill and source in self._backfilled:
            return self._backfill(source, settings, self._options.backfill)
        if settings.is_live:
            return self._poll(source)
        if not self._schedule.is_due(source) and not needs_changed:
            return Pull()
        self._options.progress(f"opening {source}")
        self._asked.add(source)
        return self._read(source, settings)

    def _read(self, source: str, settings: Source, **differently: Any) -> Pull:
        changes = self._changes
        tables = {
            name: changes.db.read_whole(changes.shape(name), changes.candidate(name)) for name in settings.needed_tables
        }
        published = partial(published_in, changes)
        request = replace(self._schedule.request(source, tables), published=published, **differently)
        with self._schedule.politely(source) if settings.may_throttle else nullcontext():
            return self._resources.enter_context(settings.open(request))

    def _backfill(self, source: str, settings: Source, backfill: Backfill) -> Pull:
        if file := backfill.files.get(source):
            return DeletingNothing(self._read(source, settings.stand_in(file), cursor=None, validator=None, saved=None))
        cursor = self._unfinished.pop(name := f"{source} {backfill.span}", None)
        pull = self._read(source, settings, cursor=cursor, validator=None, since=backfill.since, until=backfill.until)
        if pull.more:
            self._unfinished[name] = pull.cursor
        return pull

    def _poll(self, source: str) -> Pull:
        self._options.progress(f"polling {source}")
        self._polled[source], warnings = self._schedule.poll_and_save(source)
        backlog = Backlog(
            self._schedule.saved(source), self._dataset.expected(source), self._workspace.settings.chunk_rows
        )
        backlog.warnings = warnings
        return backlog

    def _fetch_all(self, source: str, pull: Pull) -> None:
        """All the source's tables are read at once. Any workers start up meanwhile."""
        for name in self._dataset.tables_of(source):
            self._expect(name, pull.likely_records)
            try:
                self._fetched[name] = self._fetch(name, pull)
            except OSError:
                raise
            except Exception as error:
                if pull.set_aside_unreadable():
                    self._fetch_all(source, pull)
                    return
                self._fetched[name] = error  # It is that table's problem, and is reported in its turn.

    def _fetch(self, name: str, pull: Pull) -> Fetched:
        table = self._dataset.tables[name]
        stream = pull.read_newest(table.stream) if table.write == "mirror" else pull.read(table.stream)
        if not stream or stream.coverage == "skipped":
            return Fetched(pull, stream, self._new_spool)
        stream, spool = pull.for_table(stream, self._dataset, name), self._new_spool()
        for chunk in stream.chunks:
            spool.append(chunk)
            self._expect(name, spool.length)
            self._options.progress(name, f"{spool.length:,} records read")
        return Fetched(pull, stream, lambda: spool)

    def _expect(self, name: str, records: int) -> None:
        # Plain rules need Great Expectations only for a chunk that breaks one.
        demanding = [table for table, rules in self._dataset.suites.items() if not all(r.is_plain for r in rules)]
        runs_python = bool(self._dataset.tables[name].clean or name in demanding)
        self._workers.expect(records, runs_python=runs_python, with_suites=bool(demanding))

    def _new_spool(self) -> "Spool":
        from pipeline.sources.spool import Spool

        return self._resources.enter_context(closing(Spool(self._workspace.staging)))
