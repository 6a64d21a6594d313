"""A database's tables that the dataset does not read yet."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pipeline.definition.dataset import Dataset
from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.workspace import Workspace
from pipeline.setup.adoption.pending_edit import Addition, Choices, Edit
from pipeline.setup.dataset_file import table_settings
from pipeline.setup.exploration import propose_tables
from pipeline.setup.links import link, refer
from pipeline.setup.proposal import Proposal
from pipeline.sources.origin import Origin, Pick
from pipeline.sources.pull import Request
from pipeline.values import utc_now
from pipeline.wording import count


class NewTables:
    """Adds those that are new or asked for. One that was there when the definition was written is not new."""

    def __init__(self, workspace: Workspace, dataset: Dataset, source: str, edit: Edit) -> None:
        self._workspace, self._dataset, self._source, self._edit = workspace, dataset, source, edit
        self._settings = dataset.settings.sources[source]
        self._read = {dataset.tables[name].stream: name for name in dataset.tables_of(source)}

    def add(
        self, listed: Sequence[str], known: Sequence[str], choices: Choices, progress: Callable[[str], None]
    ) -> list[Proposal]:
        """`listed` has the database's tables now, and `known` those when the definitions last changed."""
        source, unread = self._source, [stream for stream in listed if stream not in self._read]
        new = [stream for stream in unread if known and stream not in known]
        skipped = [stream for stream in new if choices.find(choices.skipped, source, stream)]
        named = (name.removeprefix(f"{source}.") for name in choices.tables)
        asked = [s for s in named if self._may_have(s, unread) and choices.find(choices.tables, source, s)]
        tables = self._propose([s for s in new if s not in skipped], asked, progress) if new or asked else []
        taken = [table.stream for table in tables]
        self._edit.account.additions += (
            Addition(name=f"{source}.{s}", is_table=True, is_new=s in new and s not in asked, is_taken=s in taken)
            for s in dict.fromkeys([*taken, *unread])
        )
        return tables

    def _may_have(self, stream: str, unread: Sequence[str]) -> bool:
        """Whether `--table` may mean this source. A table of another schema is not listed, and has to be tried."""
        is_others = stream.partition(".")[0] in self._dataset.settings.sources
        return stream in unread or ("." in stream and not is_others and stream not in self._read)

    def _propose(self, new: Sequence[str], asked: Sequence[str], progress: Callable[[str], None]) -> list[Proposal]:
        dataset, written = self._dataset, self._edit.content["sources"][self._source]
        origin = Origin(dict(written), Pick(asked, [""]))
        request = Request(self._workspace, self._source, utc_now(), None, None, {}, dataset.code, {})
        with self._settings.explore(origin, request):
            origin.parts = {stream: part for stream, part in origin.parts.items() if stream in (*new, *asked)}
            links = {stream: self._take_links(origin, stream) for stream in origin.parts}
            taken = [*self._edit.content["tables"], *dataset.views]
            tables = propose_tables(self._workspace, self._source, self._settings, origin, progress, taken=taken)
        if self._settings.comes_in_parts:
            for table in (table for table in tables if not table.key):
                self._edit.account.for_engineer.append(
                    f"{table.stream} has no key, which each table of a source with a cursor needs. Add it by hand."
                )
            tables = [table for table in tables if table.key]
        link(tables)
        for table in tables:
            self._write(table, origin, links[table.stream])
        return tables

    def _take_links(self, origin: Origin, stream: str) -> list[ForeignKey]:
        """Its references to the dataset's present tables, by the names that those have there."""
        part = origin.parts[stream]
        links, others = [], []
        for key in part.declared.references:
            table = self._dataset.tables.get(self._read.get(key.parent, ""))
            if table and sorted(table.source_key) == sorted(key.parent_columns):
                held = (table.key[table.source_key.index(name)] for name in key.parent_columns)
                links.append(ForeignKey(key.columns, self._read[key.parent], tuple(held)))
            else:
                others.append(key)
        part.declared = replace(part.declared, references=others)
        return links

    def _write(self, table: Proposal, origin: Origin, links: list[ForeignKey]) -> None:
        account, tables = self._edit.account, self._dataset.tables.values()
        marked = {name for other in tables for column in other.sensitive for name in (column, other.inputs.get(column))}
        for key in links:
            held = {c: self._dataset.tables[key.parent].columns[name] for c, name in key.pairs.items()}
            marked |= {column for column, target in held.items() if target.sensitive}
            if all(target.type == table.profile.columns[column].type for column, target in held.items()):
                refer(table, key, is_enforced=False)  # Whether each parent is published is not known.
        for column in table.profile.columns.values():
            if column.name in marked or column.original in marked:
                table.columns[column.name]["sensitive"] = True
        self._edit.content["tables"][table.name] = table_settings(self._source, origin, table)
        hidden = ", ".join(name for name, column in table.columns.items() if column.get("sensitive"))
        size = f"{count(table.profile.rows)} and {count(len(table.columns), 'column')}"
        change = f"{table.name}: the table is added, with {size}."
        account.changes.append(f"{change} Sensitive: {hidden}." if hidden else change)
        account.notes += [f"{table.name}: {doubt}" for doubt in table.undecided]
