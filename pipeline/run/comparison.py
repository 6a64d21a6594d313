"""What is the same for a table from a source and one from a model: comparing its rows, and concluding."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pipeline.checks.phases import TableResult
from pipeline.checks.row_checks import reference
from pipeline.definition.schema import Table
from pipeline.reasons import as_stored, reasons
from pipeline.records import Cause
from pipeline.run.plan import Draft, Run
from pipeline.store.append_tables import settle_appended
from pipeline.store.duplicates import Duplicates
from pipeline.store.quarantine import StagedQuarantine
from pipeline.store.selections import DELETED
from pipeline.store.table_changes import TableChanges

CONFLICT = Cause(check="duplicate_key", problem="another row has the same key and other content")
REWRITE = Cause(check="duplicate_key", problem="its key is already published with other content")


def references(run: Run, draft: Draft, name: str, *, tolerant: bool) -> list[str]:
    """The referring columns whose unknown parents quarantine a row or, with `tolerant`, only warn."""
    default = reference.setting(run.dataset, name).severity
    return [
        column
        for column, to in run.dataset.tables[name].references.items()
        if to.table not in draft.failed and default != "off" and ("warn" in (to.severity, default)) == tolerant
    ]


def compare(
    rows: TableChanges,
    table: Table,
    enforced: list[str],
    *,
    replaces_all: bool,
    few_values: Mapping[str, Collection[int | str]] = {},
    may_repeat: bool = True,
) -> None:
    """Give each row its operation, or a cause. `few_values` has all the values of some `enforced` references."""
    duplicates = Duplicates(rows, table.latest_by, may_repeat=may_repeat)
    duplicates.within_pulls(CONFLICT)
    if table.write != "append":
        rows.diff()
    causes = {}
    for column in enforced:
        parent = table.references[column].table
        if parent == rows.name or column not in few_values or not rows.all_have_parents(column, few_values[column]):
            causes[column] = _orphaned(column, parent)
    rows.quarantine_orphans(causes)
    if table.write == "append":
        settle_appended(rows, table.only_changes, REWRITE)
    if not replaces_all:
        duplicates.drop_older_than_published()
    duplicates.between_pulls()


def _orphaned(column: str, parent: str) -> Cause:
    return Cause(check="reference", column=column, problem=f"is not in {parent}")


def conclude(run: Run, draft: Draft, result: TableResult) -> Draft:
    """Have the gate judge a table's rows, and then leave only those that change production."""
    run.gate.judge(result)
    name, rows = result.name, result.rows
    rows.purge()
    draft = draft.with_counts(name, result.counts).with_state(tables={**draft.state.tables, name: result.state})
    if rows.shape.surrogate:
        last = rows.number_new_rows(draft.state.surrogates.get(name, 0))
        draft = draft.with_state(surrogates={**draft.state.surrogates, name: last})
    if result.profile:
        draft = replace(draft, pulls={**draft.pulls, name: result.profile})
    if result.reading:
        resolved = result.reading.new.total() - (result.state.quarantined - result.before.quarantined)
        draft = replace(
            draft,
            quarantined={**draft.quarantined, name: result.quarantined},
            resolved={**draft.resolved, name: resolved},
        )
    return draft


def note_definition(run: Run, draft: Draft, name: str) -> Draft:
    """The table now is as its present definition would have it."""
    dataset = run.dataset
    fingerprints = {"definition": dataset.table_fingerprint(name), "rules": dataset.rules_fingerprint(name)}
    return draft.with_table(name, recheck=False, origins=dataset.tables[name].origins, **fingerprints)


def note_lost_parents(run: Run, draft: Draft, name: str) -> Draft:
    """A quarantined row keeps no parent, so it may have gained a reason.

    Left to the next run, that reason would make a version of an unchanged source.
    """
    table, changes = run.dataset.tables[name], run.changes
    for column in references(run, draft, name, tolerant=False) if draft.table(name).quarantined else ():
        parent = table.references[column].table
        if parent in changes.tables and TableChanges(changes, parent).count(DELETED):
            quarantine = StagedQuarantine(TableChanges(changes, name))
            for raised in quarantine.losing_parent(column):
                causes, text = as_stored(dict.fromkeys([*raised.causes, _orphaned(column, parent)]))
                quarantine.restate(raised.entry, reasons(causes, raised.cleaned, table.sensitive), text)
    return draft
