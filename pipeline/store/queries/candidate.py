"""Queries on the candidate, which is production as it would be after the run: models, views and single values."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import Table
from pipeline.errors import Invalid
from pipeline.records import Cause
from pipeline.store.changeset import ChangeSet
from pipeline.store.contracts import Relations, macros, view_entries, with_views
from pipeline.store.database import Database
from pipeline.store.queries import timelines
from pipeline.store.selections import ACCEPTED, Range, Scope, among, in_windows
from pipeline.store.sql_text import equal, literal, names, quote
from pipeline.store.table_changes import TableChanges
from pipeline.values import as_utc, plain, timestamp_text

_VIEW_TRIAL_ROWS = 1000


def touched_values(changes: ChangeSet, model: str, column: str, inputs: list[str]) -> Scope | None:
    """The values of a column that this run's changes to these tables have or had. None if one of them is empty."""
    db = changes.db
    db.create_staged(f"t_{model}", db.column_definitions({column: changes.shape(model).columns[column]}))
    touched, value = db.staged(f"t_{model}"), quote(column)
    for table in inputs:
        change, twin = changes.table(table), equal(changes.shape(table).key, "p", "c")
        before = f"SELECT p.{value} FROM {change} AS c CROSS JOIN {changes.base(table)} AS p WHERE {twin}"
        db.execute(f"INSERT INTO {touched} SELECT {value} FROM {change} UNION {before}")
    # Postgres may expect one row to look up here, and would then scan this table once for each of thousands.
    db.create_index(touched, [column])
    db.analyze(touched)
    return None if db.finds_any(f"SELECT 1 FROM {touched} WHERE {value} IS NULL") else among(touched, [column])


def run_model(dataset: Dataset, rows: TableChanges, *, afresh: bool, narrowed_to: Scope | None) -> int:
    """Fill the change table with the model's rows, each with the first thing that is wrong with it."""
    changes, db, table, sql = rows.changes, rows.db, dataset.tables[rows.name], dataset.models[rows.name]

    def narrowed(name: str, whole: str) -> str:
        if not narrowed_to or table.per not in changes.shape(name).columns:
            return whole
        return f"(SELECT * FROM {whole} AS n WHERE {narrowed_to(lambda c: f'n.{quote(c)}')})"

    def history(name: str) -> str:
        return timelines.on_candidate(changes, name, partial(narrowed, name))

    def candidate(name: str) -> str:
        return narrowed(name, changes.candidate(name))

    relation = with_views(dataset, db, changes.contract.tables, candidate, history)
    # To a model that starts afresh, every row of its inputs is new.
    changed = changes.candidate if afresh else changes.changed
    model = f"({sql.render(macros(db, changes.contract.tables, relation, history) | {'changed': changed})})"
    insert = f"INSERT INTO {rows.table} ({names(table.inputs)}, _causes) "
    # Floats are quicker, and will do unless they decide something or show in the result.
    if not (db.DECIMALS_ARE_FLOATS and dataset.decides_by_computed_decimal(sql, table)):
        built = db.execute(insert + typed_model(dataset, db, rows.name, model))
        decimals = [column for column in table.inputs if table.columns[column].type == "decimal"]
        if not db.has_float_noise(rows.table, decimals) or db.with_exact_arithmetic(model) == model:
            return built
        db.execute(f"DELETE FROM {rows.table}")
    return db.execute(insert + typed_model(dataset, db, rows.name, db.with_exact_arithmetic(model)))


def typed_model(dataset: Dataset, db: Database, name: str, model: str) -> str:
    """A query for the model's rows in the contract's types, and for their causes."""
    table, sql = dataset.tables[name], dataset.models[name]
    if sorted(given := db.column_names(model)) != sorted(set(table.inputs.values())):
        wanted = ", ".join(table.inputs.values())
        place = sql.place_of_word(next((column for column in given if column not in table.inputs.values()), "select"))
        raise Invalid(
            f"{place}: the model gives the columns {', '.join(given)}, and the contract has {wanted}.",
            f"Correct the query, or have the contract follow it with `lockgate adopt {dataset.name}`.",
        )
    values, causes, certain = [], [], db.certain_types(model)
    for column, origin in table.inputs.items():
        value, kind = f"m.{quote(origin)}", table.columns[column].type
        values.append(db.cast(value, kind))
        if certain.get(origin) != kind and (unfit := db.unfit(value, kind)):
            causes.append((unfit, Cause(check="cast", column=column, problem=f"is not of type {kind}")))
        if column in table.required:
            causes.append((f"{value} IS NULL", Cause(check="required", column=column, problem="is missing")))
    first_cause = f"CASE {' '.join(f'WHEN {condition} THEN {literal(cause.line)}' for condition, cause in causes)} END"
    return f"SELECT {', '.join(values)}, {first_cause} FROM {model} AS m"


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


def as_query(changes: ChangeSet, name: str) -> str:
    return f"SELECT {names(changes.shape(name).columns)} FROM {changes.candidate(name)} AS candidate"


def newest_value(
    changes: ChangeSet, name: str, table: Table, column: str, now: datetime, *, pulled: bool = False
) -> datetime | None:
    """In the candidate, or among the pulled rows. One mistyped year must not keep a dead source fresh."""
    rows = f"{changes.table(name)} AS c WHERE {ACCEPTED}" if pulled else f"{changes.candidate(name)} AS c WHERE 1 = 1"
    db, select = changes.db, f"SELECT max({quote(column)}) FROM {rows}"
    plausible = db.value(f"{select} AND {quote(column)} <= $1", timestamp_text(now + timedelta(days=1)))
    if not (newest := plausible or db.value(select)):
        return None
    time, settings = datetime.fromisoformat(str(newest)), table.column_as_cast(column)
    if settings.type == "local_timestamp" and settings.timezone:
        time = time.replace(tzinfo=ZoneInfo(settings.timezone))
    return as_utc(time)


_READERS: Mapping[str, Any] = {"date": date, "timestamp": datetime, "local_timestamp": datetime}


def published_in(changes: ChangeSet, name: str, window: Range) -> tuple[Any, Any] | None:
    """The least and greatest published value in the window."""
    if name not in changes.contract.tables:
        raise Invalid(f"A source gives a window on {name}.{window.column}, and there is no such column.")
    condition = in_windows(changes.db, changes.shape(name), [window])(quote)
    kind, rest = changes.shape(name).columns[window.column], f"FROM {changes.base(name)} AS p WHERE {condition}"
    # One at a time, or SQLite reads the whole range rather than the two ends of its index.
    least, greatest = (
        plain(changes.db.value(f"SELECT {end}({quote(window.column)}) {rest}"), kind) for end in ("min", "max")
    )
    if least is None:
        return None
    if reader := _READERS.get(kind):
        return reader.fromisoformat(least), reader.fromisoformat(greatest)
    return least, greatest
