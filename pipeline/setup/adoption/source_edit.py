"""The edit that one source calls for: of its tables' columns, of its new tables, and of its cursor."""

from collections.abc import Callable, Mapping

from pipeline.checks.drift import retyped_columns
from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import Workspace
from pipeline.setup.adoption.delivery import Delivery, looking_at
from pipeline.setup.adoption.drifted_table import DriftedTable
from pipeline.setup.adoption.new_tables import NewTables
from pipeline.setup.adoption.pending_edit import Choices, Edit
from pipeline.setup.adoption.table_edit import follow_columns
from pipeline.sources.pull import Pull, Stream
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.state import SourceState, TableState
from pipeline.wording import suggestion


class SourceEdit:
    def __init__(self, workspace: Workspace, dataset: Dataset, source: str, production: Production, edit: Edit) -> None:
        self._workspace, self._dataset, self._source = workspace, dataset, source
        self._production, self._state, self._edit = production, production.state(), edit
        self._settings = dataset.settings.sources[source]

    def make(self, choices: Choices, progress: Callable[[str], None]) -> None:
        dataset, source = self._dataset, self._source
        if unpublished := [name for name in self._settings.needed_tables if name not in self._state.tables]:
            self._edit.account.notes.append(f"{source} is not read until {', '.join(unpublished)} is published.")
            return
        streams = {name: dataset.tables[name].stream for name in dataset.tables_of(source)}
        cursors = self._settings.cursor_columns(streams.values())
        with looking_at(self._workspace, dataset, source, self._production, progress) as pull:
            for name, stream in streams.items():
                renamed = self._follow_table(name, pull, choices)
                if cursors.get(stream) in renamed:
                    cursors[stream] = renamed[cursors[stream]]
        # No table is added while one is gone, since that one may be among the new ones under another name.
        if self._settings.streams == "named" and all("." in s or s in pull.streams for s in streams.values()):
            known = self._state.sources.get(source, SourceState()).streams
            new_tables = NewTables(self._workspace, dataset, source, self._edit)
            for table in new_tables.add(pull.streams, known, choices, progress):
                streams[table.name] = table.stream
                usual = self._settings.cursor_columns([table.stream]).get(table.stream)
                if usual and usual in table.profile.columns:
                    cursors[table.stream] = usual
        self._write_cursor(cursors, list(streams.values()))

    def _follow_table(self, name: str, pull: Pull, choices: Choices) -> dict[str, str]:
        dataset, table = self._dataset, self._dataset.tables[name]
        stream = None if table.write == "mirror" else pull.read(table.stream)
        if not stream or stream.coverage == "skipped":
            # With no new file in a drop folder, the last one shows what the source sends.
            stream = pull.read_newest(table.stream)
        if not stream:
            self._edit.account.for_engineer.append(
                f"{name}: the source has no table {table.stream}. Restore it, correct `from` in {dataset.file}, or"
                f" remove {name} there. {suggestion(table.stream, pull.streams)}"
            )
            return {}
        stream = pull.for_table(stream, dataset, name)
        if not choices.renamed and self._is_as_it_was(name, stream):
            return {}
        with Delivery.of(stream, self._workspace.root / "staging") as delivery:
            if not delivery.columns:
                return {}
            return follow_columns(
                DriftedTable(self._workspace, dataset, name, delivery, self._production, self._edit), choices
            )

    def _is_as_it_was(self, name: str, stream: Stream) -> bool:
        """Whether a database's table has its columns and types, and no finding, so that it need not be read."""
        table, last = self._dataset.tables[name], Journal(self._production.db).latest()
        earlier = self._state.tables.get(name, TableState()).source_types
        return (
            stream.columns is not None
            and stream.columns.keys() == {column.name for column in table.source_columns}
            and not retyped_columns(table, stream.columns, earlier)
            and not (last and any(finding.table == name for finding in last.findings))
        )

    def _write_cursor(self, cursors: Mapping[str, str], streams: list[str]) -> None:
        if cursors != self._settings.cursor_columns(streams):
            names = set(cursors.values())
            is_common = len(names) == 1 and cursors.keys() == set(streams)
            written = self._edit.content["sources"][self._source]
            written["cursor"] = names.pop() if is_common and isinstance(written["cursor"], str) else dict(cursors)
            self._edit.account.changes.append(f"{self._source}: the cursor changes, so the next run reads everything.")
