"""Tries a dataset's views on the candidate, before production has them."""

import re
from functools import partial

from pipeline.definition.dataset import Dataset
from pipeline.errors import Invalid
from pipeline.store.changeset import ChangeSet
from pipeline.store.contracts import Relations, view_entries, with_views
from pipeline.store.database import Database
from pipeline.store.queries import timelines

_VIEW_TRIAL_ROWS = 1000


def _relations(dataset: Dataset, changes: ChangeSet) -> Relations:
    history = partial(timelines.on_candidate, changes)
    return with_views(dataset, changes.db, changes.contract.tables, changes.candidate, history)


def try_view(dataset: Dataset, changes: ChangeSet, name: str) -> None:
    view = _relations(dataset, changes)(name)
    changes.db.query(f"SELECT * FROM {view} AS v LIMIT {_VIEW_TRIAL_ROWS}")
    check_view_columns(dataset, changes.db, name, view)


def describe_views(dataset: Dataset, changes: ChangeSet) -> None:
    """Note their columns in the run's contract."""
    db, sensitive = changes.db, {name: table.sensitive for name, table in dataset.tables.items()}
    relation = _relations(dataset, changes)
    changes.contract.view_columns = [
        entry
        for view in dataset.views
        for entry in view_entries(dataset, view, db.column_names(relation(view)), sensitive)
    ]


def is_misled_by_floats(dataset: Dataset, changes: ChangeSet, view: str) -> bool:
    """Whether the view gives wrong rows on an analyst's connection, which has no exact arithmetic."""
    db, relation = changes.db, _relations(dataset, changes)
    is_at_risk = db.DECIMALS_ARE_FLOATS and dataset.decides_by_computed_decimal(dataset.views[view])
    return is_at_risk and db.is_misled_by_floats(relation(view))


def broken_by_views(dataset: Dataset, changes: ChangeSet) -> list[str]:
    """Analysts' objects that need a column which one of the views loses."""
    db, old, new = changes.db, changes.published.views, changes.contract.views
    relation, broken = _relations(dataset, changes), set[str]()
    for name in (name for name in old if old[name] != new.get(name) and db.exists(db.published(name))):
        kept = db.column_names(relation(name)) if name in new else []
        broken.update(db.dependents(name, [c for c in db.column_names(db.published(name)) if c not in kept], ()))
    return sorted(broken - {f"view {name}" for name in old})


def check_view_columns(dataset: Dataset, db: Database, name: str, view: str) -> None:
    # SQLite numbers a name that comes twice.
    columns, sql = [re.sub(r":\d+$", "", column) for column in db.column_names(view)], dataset.views[name]
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise Invalid(f"{sql.place_of_word(repeated[0])}: the view has two columns named {repeated[0]}")
    if unknown := [column for column in dataset.settings.views[name].columns if column not in columns]:
        raise Invalid(f"{dataset.file} describes {name}.{unknown[0]}, which the view does not have.")
