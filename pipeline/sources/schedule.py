"""When a source is due, and what it is asked for."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from pipeline.definition.dataset import Dataset
from pipeline.definition.tolerances import CheckSetting
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Throttled
from pipeline.sources.pull import Pull, Request
from pipeline.store.file_ledger import LoadedFile, loaded_files
from pipeline.store.journal import Journal
from pipeline.store.saved_pulls import SavedPulls
from pipeline.store.state import SourceState, State
from pipeline.values import Row, utc_now
from pipeline.wording import moment

# How often `watch` pulls a source that sets no `every`.
_LIVE_PACE = timedelta(seconds=10)
_OTHER_PACE = timedelta(minutes=5)


@dataclass(frozen=True)
class Schedule:
    workspace: Workspace
    dataset: Dataset
    journal: Journal
    production: State
    now: datetime
    # As in a run's options.
    full: bool
    backfilling: bool
    continuing: bool
    paced: bool
    stop: threading.Event
    progress: Callable[[str, str], None]

    def saved(self, source: str) -> SavedPulls:
        return SavedPulls(self.journal, source, self.promoted(source).saved_through)

    def promoted(self, source: str) -> SourceState:
        return self.production.sources.get(source, SourceState())

    def last(self, source: str) -> SourceState:
        """The last pull, without whatever no longer holds."""
        last = self.promoted(source)
        if self.dataset.settings.sources[source].is_live:
            last = self.saved(source).latest_state(last)
        elif any(name not in self.production.tables for name in self.dataset.tables_of(source)):
            return SourceState()
        if self.full or last.settings != self.dataset.settings.sources[source].identity(self.workspace):
            return SourceState(saved_through=last.saved_through)
        if last.definitions != self.dataset.pull_fingerprint:
            return SourceState(saved_through=last.saved_through, cursor=last.cursor)
        return last

    def pace(self, source: str) -> timedelta:
        settings = self.dataset.settings.sources[source]
        if not self.paced:
            return settings.every or timedelta()
        usual = settings.every or (_LIVE_PACE if settings.is_live else _OTHER_PACE)
        return max(usual, self.last(source).wait or timedelta())

    def time_until_due(self, source: str) -> timedelta:
        last = self.last(source)
        pulled = None if last.more else last.pulled_at
        return pulled + self.pace(source) - self.now if pulled and pulled <= self.now else timedelta()

    def is_due(self, source: str) -> bool:
        if self.backfilling or self.continuing:
            # The others only if they have never been published, since the rest may need their tables.
            unpublished = any(name not in self.production.tables for name in self.dataset.tables_of(source))
            return unpublished or (not self.backfilling and self.last(source).more)
        # A schedule with the same period as `every` fires a moment early half of the time.
        return self.time_until_due(source) <= min(timedelta(seconds=2), self.pace(source) / 20)

    def request(self, source: str, tables: dict[str, list[Row]]) -> Request:
        last, defined = self.last(source), self.dataset.tables
        read_by = [defined[name] for name in self.dataset.tables_of(source)]
        return Request(
            workspace=self.workspace,
            source=source,
            now=self.now,
            cursor=last.cursor,
            validator=last.validator,
            expected=self.dataset.expected(source),
            code=self.dataset.code,
            tables=tables,
            progress=lambda activity: self.progress(source, activity),
            stop=self.stop,
            full=self.full,
            read_by=read_by,
            replaced=[(table, defined[key.parent]) for table in read_by if (key := table.replaced_with)],
            saved=self.saved(source),
            loaded=self._loaded_files(source),
            keeps_order=any(map(self._depends_on_order, self.dataset.tables_of(source))),
        )

    def _depends_on_order(self, name: str) -> bool:
        table = self.dataset.tables[name]
        late_file = self.dataset.check_setting(["late_file"], name, None, CheckSetting(severity="hold"))
        is_guarded = late_file.severity in ("hold", "block")
        return bool(table.only_changes) or (table.write == "merge" and not table.is_keyless and not is_guarded)

    def _loaded_files(self, source: str) -> list[LoadedFile] | None:
        if not self.dataset.settings.sources[source].is_drop_folder(self.workspace):
            return None
        return loaded_files(self.journal.db, source, self.promoted(source).last_file or 0)

    def with_files(self, state: SourceState, source: str, pull: Pull) -> SourceState:
        if not self.dataset.settings.sources[source].reads_files:
            return state
        loads = [load._replace(mark=pull.marks.get(load.mark, load.mark)) for load in pull.loads]
        return state.model_copy(update={"last_file": self.promoted(source).last_file or 0, "new_files": loads})

    def state_after(self, source: str, pull: Pull) -> SourceState:
        promoted = self.promoted(source)
        state = SourceState(
            cursor=pull.cursor,
            validator=pull.validator,
            settings=self.dataset.settings.sources[source].identity(self.workspace),
            definitions=self.dataset.pull_fingerprint,
            pulled_at=self.now,
            wait=pull.wait,
            more=pull.more,
            streams=(promoted.streams if promoted.definitions == self.dataset.pull_fingerprint else []) or pull.streams,
            saved_through=max([promoted.saved_through, *pull.saved]),
        )
        return self.with_files(state, source, pull)

    @contextmanager
    def politely(self, source: str) -> Iterator[None]:
        """When a service asks for a long wait, later runs keep away too."""
        note, advice = f"throttled {source}", "The first run after that tries again."
        if (saved := self.journal.note(note)) and (until := datetime.fromisoformat(saved)) > utc_now():
            raise Failure(f"The source {source} has asked to be left alone until {moment(until)}.", advice)
        try:
            yield
        except Throttled as throttled:
            self.journal.set_note(note, throttled.until.isoformat())
            wish = f"It asks to be left alone until {moment(throttled.until)}."
            raise Failure(f"The source {source} cannot be read: {throttled.message}. {wish}", advice) from throttled

    def poll_and_save(self, source: str) -> tuple[SourceState, list[str]]:
        """For a live source. Returns the state that its saved pulls lead to, and the source's warnings."""
        settings, saved, promoted = self.dataset.settings.sources[source], self.saved(source), self.promoted(source)
        if not self.is_due(source):
            return saved.latest_state(promoted), []
        with self.politely(source):
            content, pull = settings.poll(self.request(source, {}))
        return saved.save(content, self.state_after(source, pull)), pull.warnings
