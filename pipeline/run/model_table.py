"""Builds a table from its SQL model, on the candidate."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import NamedTuple

from pipeline.checks.phases import TableResult
from pipeline.definition.schema import Table
from pipeline.errors import Failure, Invalid
from pipeline.run.comparison import Comparison, conclude, note_definition, references, set_aside_orphans
from pipeline.run.learning_step import profile_model
from pipeline.run.plan import Draft, Run, for_each
from pipeline.store.queries.model_queries import run_model, touched_values
from pipeline.store.selections import DELETED, Sample, Scope, everything
from pipeline.store.table_changes import TableChanges
from pipeline.values import digest


class _Built(NamedTuple):
    """What a model's query gave."""

    comparison: Comparison
    table: Table
    read: int
    afresh: bool
    touched: Scope | None


def build_models(run: Run, draft: Draft, circle: Sequence[str], *, from_nothing: Container[str] = ()) -> Draft:
    """Of those in `from_nothing`, even one that never deletes keeps only what its inputs give now."""
    built: dict[str, _Built] = {}

    def build(run: Run, draft: Draft, name: str) -> Draft:
        draft = _note_sql(run, draft, name)
        if not (result := _build(run, name, from_nothing=name in from_nothing)):
            return note_definition(run, draft, name)
        built[name] = result
        return draft

    draft = for_each(run, draft, circle, build)
    set_aside_orphans(run, draft, (model.comparison for model in built.values()))
    return for_each(run, draft, built, lambda run, draft, name: _settle(run, draft, name, built[name]))


def _note_sql(run: Run, draft: Draft, name: str) -> Draft:
    dataset, before = run.dataset, run.state_of(name)
    behind = {name}
    for shape in reversed(run.changes.contract.tables.values()):
        if shape.name in behind:
            behind.update(shape.derived_from)
    sql = digest([dataset.files_behind(model) for model in sorted(behind & dataset.models.keys())])
    was_edited = before.may_have_older_rows or before.sql not in ("", sql)
    return draft.with_table(name, sql=sql, has_older_rows=was_edited and dataset.tables[name].write != "mirror")


def _build(run: Run, name: str, *, from_nothing: bool) -> _Built | None:
    """None if it would give what it did before."""
    changes, table, sql = run.changes, run.dataset.tables[name], run.dataset.models[name]
    if from_nothing:
        table = table.model_copy(update={"write": "mirror", "only_changes": None})
    reshaped = any(map(changes.is_reshaped, changes.shape(name).derived_from))
    # A migration gives every row a new version, and an erasure takes some away, with no row in a change table.
    rewritten = any(changes.is_rebuilt(t) or changes.erased for t in changes.shape(name).histories_read)
    afresh = from_nothing or run.must_recheck(name) or run.options.full or reshaped or rewritten
    if not afresh and not any(map(changes.has_changed, run.dataset.reads(name))):
        return None
    run.options.progress(name, "building")
    changes.create(name)
    rows, touched = TableChanges(changes, name), None if afresh else _touched(run, name)
    failure = Invalid if run.is_redefined(name) else Failure
    with changes.db.blaming(lambda cause: failure(f"{sql.place_of(cause)}: the model does not run: {cause}")):
        read = run_model(run.dataset, rows, afresh=afresh, narrowed_to=touched)
    changes.index(name)
    return _Built(Comparison(rows, table, replaces_all=table.write == "mirror" or afresh), table, read, afresh, touched)


def _settle(run: Run, draft: Draft, name: str, built: _Built) -> Draft:
    comparison, table, read, afresh, touched = built
    comparison.finish()
    rows = comparison.rows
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
