"""The steps that are the same for a table from a source and one from a model."""

from collections.abc import Collection, Mapping

from pipeline.checks.row_checks import warn_of_orphans
from pipeline.reasons import as_stored, reasons
from pipeline.records import Cause, Counts
from pipeline.run.context import Staging
from pipeline.store.append_tables import settle_appended
from pipeline.store.duplicates import Duplicates
from pipeline.store.quarantine import StagedQuarantine
from pipeline.store.staged import StagedTable

_CONFLICT = Cause(check="duplicate_key", problem="another row has the same key and other content")
_REWRITE = Cause(check="duplicate_key", problem="its key is already published with other content")


def compare(
    staging: Staging, rows: StagedTable, *, replaces_all: bool, few_values: Mapping[str, Collection[int | str]] = {}
) -> None:
    """Give each row its operation, or a cause. `few_values` has all the values of some references."""
    table = staging.dataset.tables[rows.name]
    duplicates = Duplicates(rows, table.latest_by)
    duplicates.within_pulls(_CONFLICT)
    if table.write != "append":
        rows.diff()
    _check_references(staging, rows, few_values)
    if table.write == "append":
        settle_appended(rows, table.only_changes, _REWRITE)
    if not replaces_all:
        duplicates.drop_older_than_published()
    duplicates.between_pulls()
    for column in _references(staging, rows.name, tolerant=True):
        warn_of_orphans(staging.gate, rows, column)


def _references(staging: Staging, name: str, *, tolerant: bool) -> list[str]:
    default = staging.dataset.check_setting("reference", name).severity
    return [
        column
        for column, reference in staging.dataset.tables[name].references.items()
        if reference.table not in staging.failed
        and default != "off"
        and ("warn" in (reference.severity, default)) == tolerant
    ]


def _check_references(staging: Staging, rows: StagedTable, few_values: Mapping[str, Collection[int | str]]) -> None:
    causes = {}
    for column in _references(staging, rows.name, tolerant=False):
        parent = rows.shape.references[column][0]
        if parent == rows.name or column not in few_values or not rows.all_have_parents(column, few_values[column]):
            causes[column] = _orphaned(column, parent)
    rows.quarantine_orphans(causes)


def _orphaned(column: str, parent: str) -> Cause:
    return Cause(check="reference", column=column, problem=f"is not in {parent}")


def note_lost_parents(staging: Staging, name: str) -> None:
    """Call it once deletions are final. A quarantined row keeps no parent, so it may have gained a reason.

    Left to the next run, that reason would make a version of an unchanged source.
    """
    table, state = staging.dataset.tables[name], staging.table_state(name)
    for column in _references(staging, name, tolerant=False) if state.quarantined else ():
        parent = table.references[column].table
        if not staging.record.tables.get(parent, Counts()).deleted:
            continue
        quarantine = StagedQuarantine(staging.changes, StagedTable(staging.changes, name))
        for raised in quarantine.losing_parent(column):
            causes, text = as_stored(dict.fromkeys([*raised.causes, _orphaned(column, parent)]))
            quarantine.restate(raised.entry, reasons(causes, raised.cleaned, table.sensitive), text)
            state.known = None  # Its record may no longer be skipped, since its fate now depends on another row.


def finish(staging: Staging, rows: StagedTable) -> None:
    rows.purge()
    if rows.shape.surrogate:
        numbers = staging.state.surrogates
        numbers[rows.name] = rows.number_new_rows(numbers.get(rows.name, 0))
