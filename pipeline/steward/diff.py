"""What a waiting run would change, or what changed between two versions: counts and cells."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, get_args

from pydantic import BaseModel

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import require_known
from pipeline.quoting import masked
from pipeline.report.masks import sensitive_columns
from pipeline.steward.runs import under_review
from pipeline.store import history, row_pairs
from pipeline.store.changeset import ChangeSet
from pipeline.store.production import Production
from pipeline.values import Row

Change = Literal["added", "updated", "removed"]


class RowChange(BaseModel):
    change: Change
    key: Row
    # For an update, only the cells that differ.
    before: Row
    after: Row


class TableDiff(BaseModel):
    added: int = 0
    updated: int = 0
    removed: int = 0
    # How many updates touch each column.
    columns: dict[str, int] = {}
    # The first few of each kind of change.
    rows: list[RowChange] = []


class Diff(BaseModel):
    dataset: str
    from_version: int
    to_version: int | None = None
    run: int | None = None
    notes: list[str] = []
    tables: dict[str, TableDiff] = {}


def diff_run(
    workspace: Workspace,
    dataset: str,
    run: int | None,
    *,
    table: str | None = None,
    limit: int = 5,
    reveal: bool = False,
) -> Diff:
    run = under_review(workspace, dataset, run)
    with store.reading(workspace, dataset, run) as db:
        production = Production(db)
        published = production.contract()
        changes, manifest = ChangeSet.finished(db, published)
        hidden = {} if reveal else sensitive_columns(workspace, production, changes.contract)
        found = Diff(dataset=dataset, from_version=manifest.state.version, run=run, notes=list(manifest.summary.notes))
        found.notes += [
            f"{name}: {reason} ({rows:,} set aside)"
            for name, reasons in manifest.summary.quarantined.items()
            for reason, rows in reasons.items()
        ]
        for name in _chosen(table, list(published.tables | changes.contract.tables)):
            summary = _summarise(row_pairs.of_change_set(changes, name), hidden.get(name, set()), limit)
            if summary != TableDiff():
                found.tables[name] = summary
    return found


def diff_versions(
    workspace: Workspace,
    dataset: str,
    old: int | None,
    new: int | None,
    *,
    table: str | None = None,
    limit: int = 5,
    reveal: bool = False,
) -> Diff:
    """By default up to the latest version, and from the one before. Version 0 is empty."""
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        contract, state = production.contract(), production.state()
        new = state.version if new is None else new
        old = new - 1 if old is None else old
        history.require_version(db, state, new)
        hidden = {} if reveal else sensitive_columns(workspace, production)
        found = Diff(dataset=dataset, from_version=old, to_version=new)
        for name in _chosen(table, history.table_names(contract, state)):
            pairs = row_pairs.of_versions(db, contract, state, name, old, new)
            summary = _summarise(pairs, hidden.get(name, set()), limit)
            if summary != TableDiff():
                found.tables[name] = summary
    return found


def _chosen(table: str | None, tables: list[str]) -> list[str]:
    require_known("table", table or None, tables)
    return [table] if table else tables


def _summarise(pairs: Iterator[row_pairs.Pair], hidden: set[str], limit: int) -> TableDiff:
    def cells(pair: row_pairs.Pair, side: int, columns: list[str] | None) -> Row:
        row = pair.row(side, columns)
        return masked({name: value for name, value in row.items() if name not in pair.layout.key}, hidden)

    totals = dict.fromkeys(get_args(Change), 0)
    touched: Counter[str] = Counter()
    rows = []
    for pair in pairs:
        change: Change = "added" if pair.before is None else "removed" if pair.after is None else "updated"
        columns = None
        if change == "updated":
            if not (columns := pair.differing()):
                continue
            touched.update(columns)
        totals[change] += 1
        if totals[change] <= limit:
            key, before, after = masked(pair.key, hidden), cells(pair, 0, columns), cells(pair, 1, columns)
            rows.append(RowChange(change=change, key=key, before=before, after=after))
    return TableDiff(**totals, columns=dict(touched.most_common()), rows=rows)
