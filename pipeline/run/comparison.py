"""What is the same for a table from a source and one from a model: comparing its rows, and concluding."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from pipeline.checks.phases import TableResult
from pipeline.checks.row_checks import reference
from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.schema import Table
from pipeline.reasons import as_stored, orphaned, reasons
from pipeline.records import Cause
from pipeline.run.plan import Draft, Run
from pipeline.store.salvage import delete_strays
from pipeline.store.selections import DELETED
from pipeline.store.staged.append_tables import settle_appended
from pipeline.store.staged.duplicates import Duplicates
from pipeline.store.staged.orphans import quarantine_orphans
from pipeline.store.staged.quarantine import StagedQuarantine
from pipeline.store.table_changes import TableChanges

CONFLICT = Cause(check="duplicate_key", problem="another row has the same key and other content")
REWRITE = Cause(check="duplicate_key", problem="its key is already published with other content")


def references(run: Run, draft: Draft, name: str, *, tolerant: bool) -> list[ForeignKey]:
    """A table's references whose unknown parents quarantine a row or, with `tolerant`, only warn."""
    default = reference.setting(run.dataset, name).severity
    if default == "off":
        return []
    keys = []
    for key, stated in run.dataset.tables[name].references.items():
        only_warns = "warn" in (stated.severity, default)
        if only_warns == tolerant and key.parent not in draft.failed:
            keys.append(key)
    return keys


def note_tolerated_references(run: Run, draft: Draft) -> Draft:
    """A reference that lets orphans in must not be declared as a foreign key.

    That is noted in the state and not in the contract, so that a change of severity makes no version.
    """
    tolerated = {
        name: [key for key in table.references if key not in references(run, draft, name, tolerant=False)]
        for name, table in run.dataset.tables.items()
    }
    return draft.with_state(tolerated={name: keys for name, keys in tolerated.items() if keys})


class Comparison:
    """Gives each row its operation, or a cause. Making one begins that, and `finish` follows `set_aside_orphans`."""

    def __init__(
        self,
        rows: TableChanges,
        table: Table,
        *,
        replaces_all: bool,
        few_values: Mapping[str, Collection[int | str]] = {},
        may_repeat: bool = True,
    ) -> None:
        """`few_values` has every distinct value of some referring columns, where those are few."""
        self.rows, self._table, self._replaces_all, self._few_values = rows, table, replaces_all, few_values
        self._duplicates = Duplicates(rows, table.latest_by, may_repeat=may_repeat)
        self._duplicates.within_pulls(CONFLICT)
        if table.write != "append":
            rows.diff()

    def has_all_parents(self, key: ForeignKey) -> bool:
        """True only if `few_values` shows it, which spares a look at each row."""
        values = self._few_values.get(key.columns[0]) if len(key.columns) == 1 else None
        return values is not None and self.rows.all_have_parents(key, values)

    def finish(self) -> None:
        if self._table.write == "append":
            settle_appended(self.rows, self._table.only_changes, REWRITE)
        if not self._replaces_all:
            self._duplicates.drop_older_than_published()
        self._duplicates.between_pulls()


def set_aside_orphans(run: Run, draft: Draft, comparisons: Iterable[Comparison]) -> None:
    """For the tables of one circle, since a row's parent may be among the rows of any."""
    circle = {comparison.rows.name: comparison for comparison in comparisons}
    quarantine_orphans(
        {
            comparison.rows: {
                key: orphaned(key)
                for key in references(run, draft, name, tolerant=False)
                if key.parent in circle or not comparison.has_all_parents(key)
            }
            for name, comparison in circle.items()
        }
    )


def conclude(run: Run, draft: Draft, result: TableResult) -> Draft:
    """Have the gate judge a table's rows, and then leave only those that change production."""
    run.gate.judge(result)
    name, rows = result.name, result.rows
    delete_strays(rows)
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
    if not draft.table(name).quarantined:
        return draft
    for key in references(run, draft, name, tolerant=False):
        if key.parent in changes.tables and TableChanges(changes, key.parent).count(DELETED):
            quarantine = StagedQuarantine(TableChanges(changes, name))
            for raised in quarantine.losing_parent(key):
                causes, text = as_stored(dict.fromkeys([*raised.causes, orphaned(key)]))
                quarantine.restate(raised.entry, reasons(causes, raised.cleaned, table.sensitive), text)
    return draft
