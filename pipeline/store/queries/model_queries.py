"""Runs a model on the candidate, and fills its change table with the rows."""

from functools import partial

from pipeline.definition.dataset import Dataset
from pipeline.errors import Invalid
from pipeline.records import Cause
from pipeline.store.changeset import ChangeSet
from pipeline.store.contracts import macros, with_views
from pipeline.store.database import Database
from pipeline.store.queries import timelines
from pipeline.store.selections import Scope, among
from pipeline.store.sql_text import computed_once, equal, literal, names, quote
from pipeline.store.table_changes import TableChanges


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
        return changes.candidate(name, partial(narrowed, name))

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
    return f"SELECT {', '.join(values)}, {first_cause} FROM {computed_once(model)} AS m"
