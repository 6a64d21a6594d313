"""The data dictionary: tables and views, their columns, and how they hang together."""

from dataclasses import dataclass, field

from pipeline import store
from pipeline.definition.dataset import Dataset
from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.loader import dataset_if_valid, load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.report.masks import sensitive_columns
from pipeline.store.contracts import contract_of, unchanged_views, view_entries
from pipeline.store.database import Database
from pipeline.store.production import Production
from pipeline.store.shapes import Contract, DictionaryEntry


@dataclass
class Relation:
    name: str
    # table, model or view
    kind: str
    description: str
    grain: str
    # The tables and views that it is built from, or the source that it is read from.
    inputs: list[str]
    source: str | None = None
    references: tuple[ForeignKey, ...] = ()
    rows: int | None = None
    columns: list[DictionaryEntry] = field(default_factory=list)
    # Per column, the share of rows in which it is empty.
    missing: dict[str, float] = field(default_factory=dict)

    @property
    def parents(self) -> list[str]:
        return list(dict.fromkeys(key.parent for key in self.references))


@dataclass(frozen=True)
class Dictionary:
    description: str
    # 0 if nothing is published, and then it tells what the definitions would publish.
    version: int
    relations: list[Relation]


def dictionary(workspace: Workspace, name: str) -> Dictionary:
    # What is published can be looked up whatever has become of the definition.
    dataset = dataset_if_valid(workspace, name)
    with store.reading(workspace, name) as db:
        production = Production(db)
        state, hidden = production.state(), sensitive_columns(workspace, production)
        contract = production.contract() if state.version else contract_of(load_dataset(workspace, name), db, None)
        of_views = {view: _of_view(db, contract, view) for view in contract.views if state.version}
        if dataset and state.version:  # A column may have been marked since the views were published.
            for view in unchanged_views(dataset, db, contract):
                of_views[view] = view_entries(dataset, view, [entry.column_name for entry in of_views[view]], hidden)
    relations = {e.table_name: _relation(e, contract, dataset) for e in contract.dictionary if not e.column_name}
    for entry in (entry for entry in contract.dictionary if entry.column_name):
        entry.sensitive = entry.column_name in hidden[entry.table_name]
        relations[entry.table_name].columns.append(entry)
    for view, columns in of_views.items():
        relations[view].columns = columns
    for table in relations.keys() & state.tables.keys():
        figures = state.tables[table]
        relations[table].rows = figures.rows
        relations[table].missing = {column: empty / figures.rows for column, empty in figures.nulls.items() if empty}
    for relation in relations.values():
        relation.inputs = [other for other in relation.inputs if other in relations]
    return Dictionary(dataset.settings.description if dataset else "", state.version, list(relations.values()))


def _of_view(db: Database, contract: Contract, view: str) -> list[DictionaryEntry]:
    described = {entry.column_name: entry for entry in contract.full_dictionary if entry.table_name == view}
    return [
        described.get(column) or DictionaryEntry(table_name=view, column_name=column, type="")
        for column in db.column_names(db.published(view))
    ]


def _relation(entry: DictionaryEntry, contract: Contract, dataset: Dataset | None) -> Relation:
    name, shape = entry.table_name, contract.tables.get(entry.table_name)
    sql = (dataset.models | dataset.views).get(name) if dataset else None
    table = dataset.tables.get(name) if dataset else None
    inputs = list(sql.reads if sql else shape.derived_from if shape else ())
    kind = "model" if shape and (sql or inputs) else entry.type
    source, references = table.source or None if table else None, shape.references if shape else ()
    return Relation(name, kind, entry.description, entry.grain, inputs, source, references)
