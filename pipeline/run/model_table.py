"""Builds one table from its SQL model, on the candidate. A bad row here is the model's fault, so it blocks."""

from pipeline.checks import limits
from pipeline.checks.models import judge_model_rows
from pipeline.errors import Failure, Invalid
from pipeline.records import Cause, Counts
from pipeline.run import settling
from pipeline.run.context import Staging
from pipeline.store.contracts import macros, with_views
from pipeline.store.database import literal, names, quote
from pipeline.store.staged import StagedTable


def stage_model(staging: Staging, name: str) -> None:
    changes, table = staging.changes, staging.dataset.tables[name]
    inputs = changes.shape(name).derived_from
    afresh = staging.is_redefined(name) or staging.options.full or any(map(changes.is_reshaped, inputs))
    if not afresh and not any(map(staging.has_changed, staging.dataset.reads(name))):
        return
    staging.options.progress(f"{name}: building")
    changes.create(name)
    rows = StagedTable(changes, name)
    read = _build(staging, rows, afresh)
    changes.index(name)
    settling.compare(staging, rows, replaces_all=table.write == "mirror" or afresh)
    judge_model_rows(staging.gate, rows, read, all_rows=afresh)
    rows.mark("q", "_causes IS NOT NULL AND _op <> 'x'")
    done = changes.operations(name)
    staging.record.tables[name] = Counts.of(done, read=read)
    if "q" in done:
        staging.failed.add(name)
    elif table.write == "mirror":
        rows.add_deletions()
        # Otherwise its deletions follow from those of its inputs, which have been judged.
        if staging.is_redefined(name):
            limits.judge_deletions(staging.gate, name, rows.select("_op = 'd'"), staging.table_state(name).rows)
    settling.finish(staging, rows)


def _build(staging: Staging, rows: StagedTable, afresh: bool) -> int:
    changes, db, table, sql = (
        staging.changes,
        rows.db,
        staging.dataset.tables[rows.name],
        staging.dataset.models[rows.name],
    )
    relation = with_views(staging.dataset, db, changes.contract.tables, changes.candidate)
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
