"""Builds one table from its SQL model, on the candidate."""

from dataclasses import replace

from pipeline.checks.phases import TableResult
from pipeline.errors import Failure, Invalid
from pipeline.run.comparison import compare, conclude, note_definition, references
from pipeline.run.learning_step import profile_model
from pipeline.run.plan import Draft, Run
from pipeline.store.candidate import run_model, touched_values
from pipeline.store.selections import DELETED, Sample, Scope, everything
from pipeline.store.table_changes import TableChanges


def build_model(run: Run, draft: Draft, name: str, *, from_nothing: bool = False) -> Draft:
    """With `from_nothing`, even a model that never deletes keeps only what its inputs give now."""
    changes, table, file = run.changes, run.dataset.tables[name], run.dataset.models[name].name
    if from_nothing:
        table = table.model_copy(update={"write": "mirror", "only_changes": None})
    reshaped = any(map(changes.is_reshaped, changes.shape(name).derived_from))
    afresh = from_nothing or run.must_recheck(name) or run.options.full or reshaped
    if not afresh and not any(map(changes.has_changed, run.dataset.reads(name))):
        return note_definition(run, draft, name)
    run.options.progress(name, "building")
    changes.create(name)
    rows, touched = TableChanges(changes, name), None if afresh else _touched(run, name)
    failure = Invalid if run.is_redefined(name) else Failure
    with changes.db.blaming(lambda cause: failure(f"{file}: the model does not run: {cause}")):
        read = run_model(run.dataset, rows, afresh=afresh, narrowed_to=touched)
    changes.index(name)
    compare(rows, table, references(run, draft, name, tolerant=False), replaces_all=table.write == "mirror" or afresh)
    is_faulty, state, tolerated = rows.set_aside(), draft.table(name), references(run, draft, name, tolerant=True)
    result = TableResult(run.dataset, name, rows, rows.counts(read), state, state, afresh=afresh, tolerated=tolerated)
    if not is_faulty and table.write == "mirror":
        has_deletions = rows.add_deletions(touched or everything)
        # Otherwise its deletions follow from those of its inputs, which have been judged.
        if run.is_redefined(name):
            result = replace(result, deleted=rows.sample(DELETED) if has_deletions else Sample(), covered=state.rows)
    draft = conclude(run, draft, result)
    return draft.failing(name) if is_faulty else note_definition(run, profile_model(run, draft, rows), name)


def _touched(run: Run, name: str) -> Scope | None:
    """The rows that must be built again, by their value of `per`. None if all must."""
    changes, column, inputs = run.changes, run.dataset.tables[name].per, run.dataset.reads(name)
    narrowed = [table for table in inputs if column in changes.shape(table).columns]
    if not column or not narrowed:
        return None
    for other in (table for table in inputs if table not in narrowed and changes.has_changed(table)):
        # New rows in a table that is itself built from the narrowed ones can only be there for the changed rows.
        counts = TableChanges(changes, other).counts(0)
        if other not in changes.contract.downstream(narrowed) or counts.inserted != counts.changed:
            return None
    return touched_values(changes, name, column, list(filter(changes.has_changed, narrowed)))
