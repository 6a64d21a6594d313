"""Opens each source once, and keeps it open while its tables are staged."""

from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from pipeline.checks import drift
from pipeline.definition.source_settings import Source, WebSource, is_live, needs
from pipeline.records import CheckResult, Counts, Finding
from pipeline.run.asking import Asking
from pipeline.run.backfill import Backfill, DeletingNothing, standing_in
from pipeline.run.context import Staging
from pipeline.run.windows import published_in
from pipeline.secrets import scrub
from pipeline.sources import open_source
from pipeline.sources.pull import Pull, Stream
from pipeline.values import Row

if TYPE_CHECKING:
    from pipeline.sources.spool import Spool

_Fetched: TypeAlias = "tuple[Stream | None, Spool | None] | Exception"


class Pulls:
    def __init__(self, staging: Staging) -> None:
        self._staging = staging
        self._asking = Asking(
            staging.workspace, staging.dataset, staging.options, staging.journal, staging.before, staging.now
        )
        self._resources = ExitStack()
        # None for a source that failed, so that it is reported once and not for each table.
        self._open: dict[str, Pull | None] = {}
        self._fetched: dict[str, dict[str, _Fetched]] = {}
        self._asked: set[str] = set()
        self._backfilled = staging.options.backfill.sources(staging.dataset) if staging.options.backfill else []

    def close(self) -> None:
        self._resources.close()
        dataset, tables = self._staging.dataset, self._staging.dataset.tables
        for source in self._asked:
            if pull := self._open[source]:
                self._staging.state.sources[source] = self._asking.state_after(source, pull)
        for source in self._backfilled:
            # Without a key, only the ledger keeps the same file from being loaded twice.
            if (pull := self._open.get(source)) and any(tables[name].is_keyless for name in dataset.tables_of(source)):
                self._staging.state.sources[source] = self._asking.with_files(
                    self._asking.promoted(source), source, pull
                )
        for source, pull in self._open.items():
            for warning in map(scrub, dict.fromkeys(pull.warnings if pull else ())):
                self._staging.gate.report(
                    Finding(check="source", severity="warn", message=f"{source}: {warning}", topic=warning)
                )
        self._staging.record.more = any(pull and pull.more for pull in self._open.values())

    def place_blame(self) -> None:
        """Note which saved pulls have stopped the run, so that rejecting it discards no others."""
        staging, record = self._staging, self._staging.record
        stopping = [finding for finding in record.findings if finding.severity in ("hold", "block", "error")]
        for source, pull in self._open.items():
            if not pull or not pull.saved or not stopping:
                continue
            own = staging.dataset.tables_of(source)
            # A hold without a table is about the change as a whole.
            reached = {*own, *staging.changes.contract.downstream(own)}
            concerned = [f for f in stopping if f.table in reached or (not f.table and f.severity == "hold")]
            named = {number for finding in concerned if finding.table in own for number in finding.pulls}
            if faulty := sorted((pull.faulty | named) - {0}):
                record.faulty_pulls[source] = faulty
            elif not concerned:
                record.sound_sources.append(source)

    def open(self, source: str) -> Pull | None:
        if source not in self._open:
            self._open[source] = None
            if backfill := source in self._backfilled and self._staging.options.backfill:
                pull = self._backfill(source, backfill)
            else:
                pull = (
                    self._poll(source)
                    if is_live(self._staging.dataset.settings.sources[source])
                    else self._start(source)
                )
            self._open[source] = pull
            if pull.saved:
                self._staging.record.saved_pulls[source] = pull.saved[0], pull.saved[-1]
        return self._open[source]

    def _start(self, source: str) -> Pull:
        staging, settings = self._staging, self._staging.dataset.settings.sources[source]
        if not self._asking.is_due(source) and not any(map(staging.has_changed, needs(settings))):
            return Pull()
        staging.options.progress(f"opening {source}")
        self._asked.add(source)
        return self._read(source, settings)

    def _read(self, source: str, settings: Source, **differently: Any) -> Pull:
        request = self._asking.request(source, {table: self._candidate_rows(table) for table in needs(settings)})
        request = replace(request, published=partial(published_in, self._staging))
        with self._asking.politely(source) if isinstance(settings, WebSource) else nullcontext():
            return self._resources.enter_context(open_source(settings, replace(request, **differently)))

    def _backfill(self, source: str, backfill: Backfill) -> Pull:
        settings, unfinished = self._staging.dataset.settings.sources[source], self._staging.state.backfills
        if file := backfill.files.get(source):
            return DeletingNothing(
                self._read(source, standing_in(settings, file), cursor=None, validator=None, saved=None)
            )
        cursor = unfinished.pop(name := f"{source} {backfill.span}", None)
        pull = self._read(source, settings, cursor=cursor, validator=None, since=backfill.since, until=backfill.until)
        if pull.more:
            unfinished[name] = pull.cursor
        return pull

    def _candidate_rows(self, table: str) -> list[Row]:
        changes = self._staging.changes
        return changes.db.read_whole(changes.shape(table), changes.candidate(table))

    def _poll(self, source: str) -> Pull:
        from pipeline.run.live import Backlog

        staging, asking = self._staging, self._asking
        staging.options.progress(f"polling {source}")
        staging.state.sources[source], warnings = asking.poll_and_save(source)
        backlog = Backlog(asking.saved(source), staging.dataset.expected(source), staging.workspace.settings.chunk_rows)
        backlog.warnings = warnings
        return backlog

    def _new_spool(self) -> "Spool":
        from pipeline.sources.spool import Spool

        return self._resources.enter_context(closing(Spool(self._staging.workspace.root / "staging")))

    def _streams(self, source: str, pull: Pull) -> dict[str, _Fetched]:
        """All the source's tables are read at once. Any workers start up meanwhile."""
        if source not in self._fetched:
            fetched = self._fetched[source] = {}
            self._staging.workers.expect(pull.likely_records)
            for name in self._staging.dataset.tables_of(source):
                try:
                    fetched[name] = self._fetch(name, pull)
                except OSError:
                    raise
                except Exception as error:
                    fetched[name] = error  # It is that table's problem, and is reported in its turn.
        return self._fetched[source]

    def _fetch(self, name: str, pull: Pull) -> "tuple[Stream | None, Spool | None]":
        staging, table = self._staging, self._staging.dataset.tables[name]
        stream = pull.read_newest(table.stream) if table.write == "mirror" else pull.read(table.stream)
        if not stream or stream.coverage == "skipped":
            return stream, None
        spool = self._new_spool()
        for chunk in stream.chunks:
            spool.append(chunk)
            staging.workers.expect(spool.length)
            staging.options.progress(f"{name}: {spool.length:,} records read")
        return stream, spool

    def stage(self, name: str) -> None:
        staging, table = self._staging, self._staging.dataset.tables[name]
        if (pull := self.open(table.source)) is None:
            staging.failed.add(name)
            return
        if isinstance(fetched := self._streams(table.source, pull)[name], Exception):
            raise fetched
        stream, spool = fetched
        if not drift.check_present(staging.gate, name, stream is not None, pull.streams):
            staging.failed.add(name)
            return
        stream = stream or Stream("skipped")
        staging.record.tables[name] = Counts()
        parents_moved = any(staging.has_changed(reference.table) for reference in table.references.values())
        may_replay = parents_moved and staging.table_state(name).quarantined
        if stream.coverage != "skipped" or may_replay or staging.must_recheck(name):
            # Imported late, so that a run with nothing new does not pay for pandas.
            from pipeline.run.source_table import stage_source_table

            stage_source_table(staging, name, pull, stream, spool or self._new_spool())
        if stream.coverage == "skipped":
            result = CheckResult(
                check="anything_new", table=name, subject="nothing new", checked=0, failed=0, result="pass"
            )
            staging.record.checks.append(result)
            if table.source in self._asked and (last := staging.journal.earlier_pulls(name, "complete", 1)):
                staging.record.pulls[name] = last[0]  # An unchanged source would have given the same figures.
        self._note_definition(name, stream)

    def _note_definition(self, name: str, stream: Stream) -> None:
        staging, state = self._staging, self._staging.table_state(name)
        redefined = staging.is_redefined(name) and state.rows > 0
        # A live source cannot be read again, so there would be nothing to do about it.
        reread = stream.coverage == "complete" or stream.live or staging.options.full
        state.outdated = (state.outdated or redefined) and not reread
        if state.outdated:
            staging.gate.report(
                Finding(
                    check="outdated_rows",
                    severity="warn",
                    table=name,
                    message="The table's definition changed, and the rows from before that have not been read again.",
                    advice=f"Run `lockgate run {staging.dataset.name} --full`.",
                )
            )
