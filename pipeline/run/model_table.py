"""Builds one table from its SQL model, on the candidate. A bad row here is the model's fault, so it blocks."""

from pipeline.checks import thresholds
from pipeline.checks.model_rows import judge_model_rows
from pipeline.errors import Failure, Invalid
from pipeline.records import Cause, Counts
from pipeline.run import settling
from pipeline.run.context import Staging
from pipeline.store.contracts import macros, with_views
from pipeline.store.sql_text import equal, literal, names, quote
from pipeline.store.staged import StagedTable


def stage_model(staging: Staging, name: str) -> None:
    changes, table = staging.changes, staging.dataset.tables[name]
    inputs = changes.shape(name).derived_from
    afresh = staging.must_recheck(name) or staging.options.full or any(map(changes.is_reshaped, inputs))
    if not afresh and not any(map(staging.has_changed, staging.dataset.reads(name))):
        return
    staging.options.progress(f"{name}: building")
    changes.create(name)
    rows = StagedTable(changes, name)
    touched = None if afresh else _touched_values(staging, name)
    read = _build(staging, rows, afresh, touched)
    changes.index(name)
    settling.compare(staging, rows, replaces_all=table.write == "mirror" or afresh)
    judge_model_rows(staging.gate, rows, read, all_rows=afresh)
    rows.mark("q", "_causes IS NOT NULL AND _op <> 'x'")
    done = changes.operations(name)
    staging.record.tables[name] = Counts.of(done, read=read)
    if "q" in done:
        staging.failed.add(name)
    elif table.write == "mirror":
        rows.add_deletions(f"p.{quote(table.per or '')} IN ({touched})" if touched else "1 = 1")
        # Otherwise its deletions follow from those of its inputs, which have been judged.
        if staging.is_redefined(name):
            thresholds.judge_deletions(staging.gate, name, rows.select("_op = 'd'"), staging.table_state(name).rows)
    settling.finish(staging, rows)


def _touched_values(staging: Staging, name: str) -> str | None:
    """A query for the values of `per` whose rows must be built again. None if all rows must."""
    changes, db, column = staging.changes, staging.changes.db, staging.dataset.tables[name].per
    inputs = staging.dataset.reads(name)
    narrowed = [table for table in inputs if column in changes.shape(table).columns]
    for other in (table for table in inputs if table not in narrowed and staging.has_changed(table)):
        # New rows in a table that is itself built from the narrowed ones can only be there for the changed rows.
        if other not in changes.contract.downstream(narrowed) or changes.operations(other).keys() != {"i"}:
            return None
    if not column or not narrowed:
        return None
    db.create_staged(f"t_{name}", db.column_definitions({"value": changes.shape(name).columns[column]}))
    touched = db.staged(f"t_{name}")
    for table in filter(staging.has_changed, narrowed):
        change, twin = changes.table(table), equal(changes.shape(table).key, "p", "c")
        before = f"SELECT p.{quote(column)} FROM {change} AS c CROSS JOIN {changes.base(table)} AS p WHERE {twin}"
        db.execute(f"INSERT INTO {touched} SELECT {quote(column)} FROM {change} UNION {before}")
    # Postgres may expect one row to look up here, and would then scan this table once for each of thousands.
    db.create_index(touched, ["value"])
    db.analyze(touched)
    return None if db.query(f"SELECT 1 FROM {touched} WHERE value IS NULL LIMIT 1") else f"SELECT value FROM {touched}"


def _build(staging: Staging, rows: StagedTable, afresh: bool, touched: str | None) -> int:
    changes, db, table, sql = (
        staging.changes,
        rows.db,
        staging.dataset.tables[rows.name],
        staging.dataset.models[rows.name],
    )

    def narrowed(name: str) -> str:
        if not touched or table.per not in changes.shape(name).columns:
            return changes.candidate(name)
        return f"(SELECT * FROM {changes.candidate(name)} AS n WHERE n.{quote(table.per or '')} IN ({touched}))"

    relation = with_views(staging.dataset, db, changes.contract.tables, narrowed)
    # To a model that starts afresh, every row of its inputs is new.
    changed = changes.candidate if afresh else changes.changed
    model = f"({sql.render(macros(db, changes.contract.tables, relation) | {'changed': changed})})"

    values, causes = [], []
    for name, origin in table.inputs.items():
        value, kind = f"m.{quote(origin)}", table.columns[name].type
        values.append(db.cast(value, kind))
        if unfit := db.unfit(value, kind):
            causes.append((unfit, Cause(check="cast", column=name, problem=f"is not of type {kind}")))
        if name in table.required:
            causes.append((f"{value} IS NULL", Cause(check="required", column=name, problem="is missing")))
    first_cause = f"CASE {' '.join(f'WHEN {condition} THEN {literal(cause.line)}' for condition, cause in causes)} END"
    try:
        given = db.column_names(model)
        if sorted(given) != sorted(set(table.inputs.values())):
            raise Invalid(
                f"{sql.name} gives the columns {', '.join(given)}, and the contract has"
                f" {', '.join(table.inputs.values())}."
            )
        return db.execute(
            f"INSERT INTO {rows.table} ({names(table.inputs)}, _causes, _position)"
            f" SELECT {', '.join(values)}, {first_cause}, row_number() OVER () FROM {model} AS m"
        )
    except db.ERRORS as error:
        if not db.blames_statement(error):
            raise
        kind_of_failure = Invalid if staging.is_redefined(rows.name) else Failure
        raise kind_of_failure(f"{sql.name}: the model does not run: {db.explain(error)}") from None
