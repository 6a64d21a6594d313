"""Changes that need a steward's consent, or cannot be made, whatever their rows are like."""

from collections.abc import Iterator

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import Candidate, Migration, NewContract, NewReferences, WholeChange
from pipeline.errors import Refused
from pipeline.store.changeset import ChangeSet
from pipeline.store.declared_keys import has_orphans, stranded_rows
from pipeline.store.footprint import names_needed
from pipeline.store.promotion import would_break
from pipeline.store.queries.timelines import unconverted
from pipeline.store.table_changes import content_digest
from pipeline.wording import count


@check(
    NewContract,
    "hold",
    "a published column or table is dropped, a column is retyped, or the key changes",
    "Tell the analysts who use it. The old values stay in the retained versions.",
    is_tunable=True,
)
def contract_change(new: NewContract) -> Iterator[Measure]:
    if not (published := new.changes.published.tables.get(new.name)):
        return
    shape = new.changes.contract.tables.get(new.name)
    if losses := shape.losses(published) if shape else ["the table is dropped"]:
        yield Measure(f"The contract changes: {'; '.join(losses)}.", len(losses), len(losses))


@check(
    NewContract,
    "hold",
    "`history()` cannot give a retyped column's earlier values in its new type",
    "To keep them, leave the column's type and add another column with the same `from`. Approving leaves them empty.",
    is_tunable=True,
)
def history_gaps(new: NewContract) -> Iterator[Measure]:
    changes, name = new.changes, new.name
    is_kept = name in changes.published.tables and name in changes.contract.tables
    if not is_kept or not changes.contract.reads_history_of(name):
        return
    if changes.is_rebuilt(name) or not changes.published.reads_history_of(name):
        for column, lost in unconverted(changes, name).items():
            kind = changes.shape(name).columns[column]
            message = f"history() cannot give {count(lost, 'earlier value')} of {column} as {kind}."
            yield Measure(message, lost, lost, column=column, subject=column)


@check(
    NewContract, "block", "the change would break someone else's view, index, trigger or foreign key, or take its name"
)
def analysts_objects(new: NewContract) -> Iterator[Measure]:
    if new.name:
        return  # It is judged once, for the whole dataset.
    changes = new.changes
    try:
        changes.db.inventory.require_free(
            names_needed(changes.db, changes.published, changes.contract, changes.version)
        )
    except Refused as taken:
        yield Measure(taken.message, advice=taken.advice)
    if broken := would_break(changes):
        yield Measure(
            f"The changed contract would break analysts' objects: {', '.join(broken)}.",
            advice=f"Have their owners change or drop them, or undo the change in {new.dataset.file}.",
        )


@check(
    Candidate,
    "warn",
    "on SQLite, someone else's table has a foreign key to a row that is removed",
    "Tell its owner. `PRAGMA foreign_key_check` lists those rows, which Lockgate leaves as they are.",
    is_tunable=True,
)
def analysts_rows(table: Candidate) -> Iterator[Measure]:
    if table.has_changed:
        yield from stranded_by(table.changes, table.name)


@check(
    NewReferences,
    "warn",
    "rows that are older than a reference lack their parent",
    "Correct or remove them at the source, or add their parents. Until then the reference is no foreign key.",
    is_tunable=True,
)
def older_orphans(new: NewReferences) -> Iterator[Measure]:
    changes = new.changes
    for key in new.keys:
        if has_orphans(changes.db, changes.candidate(new.name), key, changes.candidate(key.parent)):
            columns = ", ".join(key.columns)
            message = f"Some rows that were published earlier stay, although their {columns} is not in {key.parent}."
            yield Measure(message, subject=columns)


def stranded_by(changes: ChangeSet, name: str) -> Iterator[Measure]:
    for other, rows in stranded_rows(changes, name).items():
        yield Measure(f"An analyst's table, {other}, has {count(rows)} whose parent is removed.", rows, subject=other)


@check(
    Migration,
    "block",
    "a published value does not fit the changed contract",
    "Put the old contract back, and correct these rows at the source or with `lockgate correct`. Then change it again.",
)
def migration(table: Migration) -> Iterator[Measure]:
    for (column, problem), unfit in table.unfit.items():
        message = f"Under the new contract, {column} {problem} in {count(unfit.rows, 'published row')}."
        yield Measure(message, column=column, rows=unfit.rows, examples=table.examples(unfit, [column]))


@check(
    WholeChange,
    "hold",
    "it is the first change after a rollback",
    "Check that it does not bring back what the rollback undid.",
    is_tunable=True,
)
def after_rollback(run: WholeChange) -> Iterator[Measure]:
    if run.before.rolled_back_to is not None and run.changes.changes_anything:
        message = f"This is the first change since the rollback to version {run.before.rolled_back_to}."
        yield Measure(message, checked=1, signature=content_digest(run.changes))


@check(WholeChange, "hold", "anything changes in a dataset with `approval: always`")
def approval(run: WholeChange) -> Iterator[Measure]:
    if run.dataset.settings.approval == "always" and run.changes.changes_anything:
        yield Measure(
            "This dataset asks for approval of every change.", checked=1, signature=content_digest(run.changes)
        )


@check(WholeChange, "block", "a backfill is held, which any other version would leave unpublishable")
def waiting_backfill(run: WholeChange) -> Iterator[Measure]:
    backfills = (record for record in run.waiting if record.holds and record.backfill not in ("", run.backfill))
    if other := next(backfills, None):
        held = f"{other.dataset} {other.run}"
        yield Measure(
            f"Run {other.run}, a backfill of {other.backfill}, is waiting for a decision.",
            advice=f"Type `lockgate approve {held}`, or `lockgate reject {held}`.",
        )
