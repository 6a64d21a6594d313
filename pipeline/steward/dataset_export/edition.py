"""What an export has of a version: its tables and views, their columns, keys and descriptions."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from pipeline.definition.dataset import Dataset, with_its_views
from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.loader import dataset_if_valid
from pipeline.definition.schema import OWN_KEY, About
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.steward.dataset_export.withheld import withheld_columns
from pipeline.steward.typed_views import typed_view
from pipeline.store import history
from pipeline.store.contracts import unchanged_views, views_as_of
from pipeline.store.declared_keys import has_orphans
from pipeline.store.output.extracts import Extract, naming_errors, selected, typed
from pipeline.store.production import Production
from pipeline.store.queries.telling_models import Columns
from pipeline.store.queries.view_columns import ViewColumn, rows_tell_of, stand_ins, view_columns
from pipeline.store.shapes import OWN_SHAPES, Contract, Shape
from pipeline.store.state import Progress

_OWN_COLUMNS = (OWN_KEY, "_version", "_until")


@dataclass
class Edition:
    dataset: str
    version: int
    about: About
    # By table or view, and column. The table's own has an empty one.
    descriptions: dict[tuple[str, str], str]
    extracts: dict[str, Extract] = field(default_factory=dict)
    # The sensitive columns of each table or view.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    # Whatever else differs from production, in sentences.
    notes: list[str] = field(default_factory=list)


def _drop_later_additions(contract: Contract, progress: Progress) -> None:
    """For a version of format 1, a later contract stands in. The version's own counts tell what it had."""
    for name, shape in list(contract.tables.items()):
        then = progress.tables.get(name)
        later = [column for column in shape.measured if then and then.nulls and column not in then.nulls]
        if not then:
            del contract.tables[name]
        for column in later:
            del shape.columns[column]
        if later or not then:
            # Its SQL is not known to be that of the version, and may need what came later.
            contract.views |= dict.fromkeys(contract.views_naming(name), "")


class Editor:
    def __init__(self, workspace: Workspace, production: Production, version: int, *, reveal: bool) -> None:
        self._db, self._version = production.db, version
        self._state, self._published = production.state(), production.contract()
        self._contract = production.contract_at(version)
        if not self._is_current and (progress := production.progress_at(version)):
            _drop_later_additions(self._contract, progress)
        self._hidden: Columns = set() if reveal else withheld_columns(workspace, production, self._contract, version)
        self._dataset = dataset_if_valid(workspace, self._db.dataset)
        descriptions = {(e.table_name, e.column_name): e.full_description for e in self._contract.dictionary}
        about = self._dataset.settings if self._dataset else About()
        self._edition = Edition(self._db.dataset, version, about, descriptions)

    def edition(self, *, needs_whole_references: bool) -> Edition:
        """To some readers, a row with only a part of a reference is an orphan."""
        for shape in self._contract.tables.values():
            self._add_table(shape)
        extracts = self._edition.extracts
        for name, extract in extracts.items():
            guaranteed = self._state.guaranteed(extract.shape)
            holding = tuple(key for key in guaranteed if self._holds(name, key, needs_whole_references))
            extracts[name] = extract._replace(shape=extract.shape.model_copy(update={"references": holding}))
        known = unchanged_views(self._dataset, self._db, self._contract, self._version) if self._dataset else []
        for name in self._contract.views:
            with naming_errors(self._db, name):
                self._add_view(name, self._dataset if name in known else None)
        if not extracts:
            raise Invalid(f"Every column of {self._db.dataset} is sensitive.", "To export them, add --reveal.")
        return self._edition

    @property
    def _is_current(self) -> bool:
        return self._version == self._state.version

    def _rows(self, name: str) -> str:
        if self._is_current:
            return self._db.published(name)
        try:
            past = history.as_of(self._db, self._published, self._state, name, self._version)
        except Invalid as error:
            raise Invalid(error.message, "Export a later version, or name a table that is still retained.") from None
        assert past, "the version's contract has the table"
        return selected(past.rows, (OWN_SHAPES.get(name) or self._contract.tables[name]).versioned_columns)

    def _shown(
        self, name: str, columns: Iterable[str], hidden: set[str], own: Container[str] = _OWN_COLUMNS
    ) -> list[str]:
        users = [column for column in columns if column not in own]
        if left_out := [column for column in users if column in hidden]:
            self._edition.left_out[name] = left_out
        return [column for column in users if column not in hidden]

    def _add_table(self, shape: Shape) -> None:
        hidden = {column for table, column in self._hidden if table == shape.name}
        if not (shown := self._shown(shape.name, shape.columns, hidden)):
            return
        is_shown = set(shown).issuperset
        key = next((key for key in (shape.key, (shape.surrogate or "",)) if is_shown(key)), ())
        narrowed = {
            "columns": {column: shape.columns[column] for column in shown},
            "key": key,
            "surrogate": shape.surrogate if shape.surrogate in shown else None,
            "indexes": tuple(filter(is_shown, shape.indexes)),
        }
        # The order of a key that is left out would tell something of it.
        sortable = tuple(column for column in shown if shape.columns[column] != "json")
        sorting = key or (sortable if hidden else shape.key)
        order = {column: shape.columns[column] for column in sorting}
        self._edition.extracts[shape.name] = Extract(shape.model_copy(update=narrowed), self._rows(shape.name), order)

    def _holds(self, name: str, key: ForeignKey, needs_whole_references: bool) -> bool:
        child, parent = self._edition.extracts[name], self._edition.extracts.get(key.parent)
        if not parent or {*key.columns} - {*child.shape.columns} or {*key.parent_columns} - {*parent.shape.columns}:
            return False
        if has_orphans(self._db, child.rows, key, parent.rows, partly_empty=needs_whole_references):
            columns = ", ".join(key.columns)
            self._edition.notes.append(
                f"{name} has no foreign key on {columns}, as some rows match none of {key.parent}."
            )
            return False
        return True

    def _add_view(self, name: str, dataset: Dataset | None) -> None:
        """`dataset` is None unless it has the SQL that the version has."""
        db, tables, notes = self._db, stand_ins(self._contract.tables), self._edition.notes
        if dataset and self._hidden and rows_tell_of(dataset, name, tables, self._hidden):
            notes.append(f"The view {name} is left out, as its rows may depend on a sensitive column.")
            return
        if dataset:
            rows = views_as_of(dataset, db, self._contract.tables, self._rows, self._version)(name)
            columns = view_columns(dataset, name, db.column_names(rows), tables)
        elif self._is_current and not self._hidden:
            rows = db.published(name)
            columns = dict.fromkeys(db.column_names(rows), ViewColumn(None, [], []))
        else:
            notes.append(f"The view {name} is left out, as its SQL is no longer that of this version.")
            return
        hidden = {column for column, found in columns.items() if self._hidden.intersection(found.shows)}
        # Only their numbers put a row's versions in order.
        is_history = dataset and any(sql.histories for sql in with_its_views(dataset.views[name], dataset.views))
        own = (OWN_KEY,) if is_history else _OWN_COLUMNS
        if shown := {column: columns[column] for column in self._shown(name, columns, hidden, own)}:
            view = typed_view(db, self._contract, name, rows, shown)
            self._edition.extracts[name] = view._replace(rows=typed(db, view.rows, view.shape.columns))
