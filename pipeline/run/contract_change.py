"""Takes published rows to a contract in which columns are dropped or retyped, by that contract's own casts."""

from collections import Counter, defaultdict

from pipeline.checks.phases import Migration, NewContract
from pipeline.definition.schema import Table
from pipeline.errors import Invalid
from pipeline.records import EXAMPLES
from pipeline.run.plan import Draft, Run
from pipeline.store.database import Database
from pipeline.store.selections import Sample
from pipeline.store.shapes import OWN_SHAPES, Shape
from pipeline.store.staged.quarantine import of_tables
from pipeline.store.table_changes import TableChanges, number_rows
from pipeline.values import plain_row


def change_contract(run: Run, draft: Draft) -> Draft:
    changes = run.changes
    if changes.contract == changes.published:
        return draft
    for name in (*changes.published.tables, ""):  # The empty name stands for the contract as a whole.
        run.gate.judge(NewContract(run.dataset, name, changes))
    if dropped := changes.published.tables.keys() - changes.contract.tables.keys():
        for name in OWN_SHAPES:
            changes.begin(name)
            TableChanges(changes, name).add_deletions(of_tables(dropped))
    for name in filter(changes.is_rebuilt, changes.contract.tables):
        draft = _migrate(run, draft, name)
    return draft.with_state(tables={name: state for name, state in draft.state.tables.items() if name not in dropped})


def _migrate(run: Run, draft: Draft, name: str) -> Draft:
    run.options.progress(name, "migrating to the new contract")
    changes, db, published = run.changes, run.changes.db, run.changes.published.tables[name]
    table = run.dataset.tables[name]
    if table.is_keyless and published.key != table.key and table.write != "mirror":
        raise Invalid(
            f"The key of {name} cannot be removed: without it, rows that come again could not be told from new ones.",
            "Put the key back, or load the source into a table of another name.",
        )
    if unfit := copy_recast(db, changes.stored(name), published, table, changes.create_migrated(name)):
        run.gate.judge(Migration(run.dataset, name, unfit))
        return draft.failing(name)
    if changes.shape(name).surrogate in (None, published.surrogate):
        return draft
    last = draft.state.surrogates.get(name, 0)
    last += number_rows(db, changes.migrated(name), changes.shape(name), last)
    return draft.with_state(surrogates={**draft.state.surrogates, name: last})


def copy_recast(db: Database, rows: str, stored: Shape, table: Table, target: str) -> dict[tuple[str, str], Sample]:
    """Returns the rows that do not fit, by column and problem."""
    from pipeline.rows.content_keys import with_numbered_keys
    from pipeline.rows.recast import recast

    unfit: dict[tuple[str, str], Sample] = defaultdict(Sample)
    own_key, seen = () if table.is_keyless else table.key, Counter[str]()
    for batch in db.read(rows, stored.unordered):
        cast, causes = recast(batch, stored.columns, table, db.DECIMAL_DIGITS)
        if table.is_keyless and stored.key != table.key:
            cast = with_numbered_keys(cast, table, seen)
        db.load(target, cast)
        for row, found in causes.items():
            for cause in (cause for cause in found if cause.check == "cast" or cause.column in own_key):
                problem = cause.column or "", cause.problem
                total, examples, _ = unfit[problem]
                unfit[problem] = Sample(total + 1, (*examples, plain_row(batch[row], stored.columns))[:EXAMPLES])
    if not unfit and (repeated := db.count_repeated(target, table.key)):
        unfit[table.key[0], "does not tell the rows apart"] = Sample(repeated)
    return unfit
