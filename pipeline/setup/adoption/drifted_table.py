"""A table that is being edited, with what its source sends and what production has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.checks.check import Check
from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import Workspace
from pipeline.rows.evidence import stated_sides
from pipeline.setup.adoption.comparing import Comparison
from pipeline.setup.adoption.delivery import Delivery
from pipeline.setup.adoption.pending_edit import Edit
from pipeline.setup.column_profile import Circumstances, ColumnProfile
from pipeline.setup.doubts import doubts
from pipeline.setup.profile import TableProfile, objects_of, profile
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.store.production import Production
from pipeline.store.state import TableState
from pipeline.values import NOTES


class DriftedTable:
    def __init__(
        self, workspace: Workspace, dataset: Dataset, name: str, delivery: Delivery, production: Production, edit: Edit
    ) -> None:
        self.root, self.dataset, self.name, self.delivery, self.edit = workspace.root, dataset, name, delivery, edit
        self.settings = dataset.tables[name]
        self.source = dataset.settings.sources[self.settings.source]
        self.state = production.state().tables.get(name, TableState())
        self.comparison = Comparison(dataset, name, delivery, production)
        # The source's columns before the edit, and after it.
        self.expected = {column.name: column for column in self.settings.source_columns}
        self.expects = dict(self.expected)
        # Whether `--full` would read the older files again.
        self.rereads_files = self.source.is_drop_folder(workspace) and self.settings.write != "mirror"

    def is_on(self, check: Check) -> bool:
        return check.setting(self.dataset, self.name).severity != "off"

    def fed_by(self, origin: str) -> list[str]:
        return [column for column, given in self.settings.inputs.items() if given == origin]

    def say(self, change: str, *, is_destructive: bool = False) -> None:
        held = " The next run is held for approval." if is_destructive and self.state.definition else ""
        self.edit.account.changes.append(f"{self.name}: {change}{held}")

    def note(self, text: str) -> None:
        self.edit.account.notes.append(f"{self.name}: {text}")

    def leave_to_engineer(self, task: str) -> None:
        self.edit.account.for_engineer.append(f"{self.name}: {task}")

    @property
    def timezone(self) -> str | None:
        """The table's zone, or else the one that all its times share."""
        zones = {column.timezone for column in self.settings.columns.values() if column.type == "timestamp"} - {None}
        return self.settings.timezone or (zones.pop() if len(zones) == 1 else None)

    def profiled(self, names: Sequence[str]) -> dict[str, ColumnProfile]:
        """These of the source's columns, as `add` would see them."""
        if not names:
            return {}
        delivery, wanted = self.delivery, {*names, UNREADABLE, *NOTES}

        def read(_: object) -> Iterator[Chunk]:
            for chunk in delivery.spool:
                yield replace(
                    chunk, records=chunk.records.select([n for n in chunk.records.column_names if n in wanted])
                )

        stated = stated_sides(*self.source.locale)
        circumstances = Circumstances(not delivery.is_delimited, self.timezone, stated, self.root / "staging")
        declared = {name: "float" if name in delivery.floats else delivery.columns[name] for name in names}
        columns = profile(read, declared, circumstances, lambda column: False).columns
        for name in objects_of(names) & columns.keys():
            columns[name].type = "text"  # It has objects as well as plain values, and a run keeps those whole.
        return columns

    def note_doubts(self, columns: dict[str, ColumnProfile]) -> None:
        """What `add` would say of these columns. It holds only if they get the type that `add` would give them."""
        for doubt in doubts(TableProfile(columns, self.delivery.spool.length)):
            self.note(doubt)
