"""Decides what to ask of each source, and keeps it open while its tables are staged."""

from contextlib import ExitStack

from pipeline import secrets
from pipeline.checks import drift
from pipeline.checks.trends import COMPARED_RUNS, judge_trends
from pipeline.records import CheckResult, Counts, Finding
from pipeline.run.context import Staging
from pipeline.sources import open_source
from pipeline.sources.pull import Pull, Request, Stream
from pipeline.store.state import SourceState
from pipeline.values import digest


class Pulls:
    def __init__(self, staging: Staging) -> None:
        self._staging = staging
        self._resources = ExitStack()
        # None for a source that failed, so that it is reported once and not for each table.
        self._open: dict[str, Pull | None] = {}
        self._pulled: dict[str, SourceState] = {}

    def close(self) -> None:
        self._resources.close()
        for source, state in self._pulled.items():
            if pull := self._open[source]:
                moved = {"cursor": pull.cursor, "validator": pull.validator}
                self._staging.state.sources[source] = state.model_copy(update=moved)

    def _pull(self, source: str) -> Pull | None:
        if source not in self._open:
            self._open[source] = None
            self._open[source] = self._start(source)
        return self._open[source]

    def _start(self, source: str) -> Pull:
        staging = self._staging
        settings = staging.dataset.settings.sources[source]
        written = settings.model_dump_json(exclude={"description", "every"}, exclude_defaults=True)
        identity = digest(secrets.scrub(staging.workspace.expand(written)))
        tables = [name for name, table in staging.dataset.tables.items() if table.source == source]
        last = staging.before.sources.get(source, SourceState())
        if (
            staging.options.full
            or last.settings != identity
            or any(name not in staging.before.tables for name in tables)
        ):
            last = SourceState()
        elif last.definitions != staging.dataset.fingerprint:
            last = SourceState(cursor=last.cursor)
        if settings.every and last.pulled_at and last.pulled_at <= staging.now < last.pulled_at + settings.every:
            return Pull()
        staging.options.progress(f"opening {source}")
        self._pulled[source] = SourceState(
            settings=identity, definitions=staging.dataset.fingerprint, pulled_at=staging.now
        )
        request = Request(staging.workspace, source, staging.now, last.cursor, last.validator)
        return self._resources.enter_context(open_source(settings, request))

    def stage(self, name: str) -> None:
        staging, table = self._staging, self._staging.dataset.tables[name]
        if (pull := self._pull(table.source)) is None:
            staging.failed.add(name)
            return
        stream = pull.read(table.stream)
        if (stream is None or stream.coverage != "skipped") and not drift.check_present(
            staging.gate, name, stream is not None, pull.streams
        ):
            staging.failed.add(name)
            return
        stream = stream or Stream("skipped")
        staging.record.tables[name] = Counts()
        parents_moved = any(reference.table in staging.changes.tables for reference in table.references.values())
        may_replay = parents_moved and staging.table_state(name).quarantined
        if stream.coverage != "skipped" or may_replay or staging.is_redefined(name):
            # Imported late, so that a run with nothing new does not pay for pandas.
            from pipeline.run.source_table import stage_source_table

            stage_source_table(staging, name, stream)
        if stream.coverage == "skipped":
            result = CheckResult(
                check="anything_new", table=name, subject="nothing new", checked=0, failed=0, result="pass"
            )
            staging.record.checks.append(result)
        self._compare_with_earlier(name, table.source in self._pulled)
        self._note_definition(name, stream)

    def _compare_with_earlier(self, name: str, asked: bool) -> None:
        journal, pulls = self._staging.journal, self._staging.record.pulls
        if name in pulls:
            judge_trends(
                self._staging.gate, name, pulls[name], journal.earlier_pulls(name, pulls[name].coverage, COMPARED_RUNS)
            )
        elif asked and (last := journal.earlier_pulls(name, "complete", 1)):
            pulls[name] = last[0]  # A source that says it is unchanged would have given the same figures.

    def _note_definition(self, name: str, stream: Stream) -> None:
        staging, state = self._staging, self._staging.table_state(name)
        redefined = staging.is_redefined(name) and state.rows > 0
        state.outdated = (state.outdated or redefined) and stream.coverage != "complete" and not staging.options.full
        state.definition = staging.dataset.table_fingerprint(name)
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
