"""What a waiting run would change, or what changed between two versions: counts and cells."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Literal

from pydantic import BaseModel

from pipeline import store
from pipeline.definition.dataset import require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.quoting import masked
from pipeline.steward.masks import sensitive_columns
from pipeline.steward.waiting import under_review
from pipeline.store import history
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database, equal, names, quote
from pipeline.store.history import Past
from pipeline.store.production import Production
from pipeline.values import Row, plain
from pipeline.wording import suggestion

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
            summary = _summarise(_pairs(db, *_sides(changes, name)), hidden.get(name, set()), limit)
            if summary != TableDiff():
                found.tables[name] = summary
    return found


def _sides(changes: ChangeSet, name: str) -> tuple[Past | None, Past | None]:
    """The rows before and after, leaving out most of those that stay as they are."""
    old, new = changes.published.tables.get(name), changes.contract.tables.get(name)
    if old and (not new or changes.is_rebuilt(name)):
        return Past(old, changes.db.published(name)), Past(new, changes.candidate(name)) if new else None
    if not new or name not in changes.tables:
        return None, None
    touched = f"{changes.table(name)} AS c CROSS JOIN {changes.base(name)} AS p WHERE {equal(new.key, 'p', 'c')}"
    return Past(new, f"(SELECT {names(new.columns, 'p')} FROM {touched})"), Past(new, changes.changed(name))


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
    require_dataset(workspace, dataset)
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        contract, state = production.contract(), production.state()
        new = state.version if new is None else new
        old = new - 1 if old is None else old
        history.require_version(db, state, new)
        hidden = {} if reveal else sensitive_columns(workspace, production)
        found = Diff(dataset=dataset, from_version=old, to_version=new)
        # A row that was current at both versions is the same at both.
        moved = f"_version > {min(old, new)} OR _until <= {max(old, new)}"
        for name in _chosen(table, history.table_names(contract, state)):
            pasts = [history.as_of(db, contract, state, name, version) if version else None for version in (old, new)]
            before, after = (
                past and Past(past.shape, f"(SELECT * FROM {past.rows} AS v WHERE {moved})") for past in pasts
            )
            summary = _summarise(_pairs(db, before, after), hidden.get(name, set()), limit)
            if summary != TableDiff():
                found.tables[name] = summary
    return found


def _chosen(table: str | None, tables: list[str]) -> list[str]:
    if table and table not in tables:
        raise Invalid(f"There is no table {table}. {suggestion(table, tables)}")
    return [table] if table else tables


def _pairs(db: Database, before: Past | None, after: Past | None) -> Iterator[tuple[Row, Row | None, Row | None]]:
    """Each key with its row on either side, in key order, without holding either side in memory."""
    if before and after and before.shape.key != after.shape.key:
        yield from chain(_pairs(db, before, None), _pairs(db, None, after))
        return
    sides = {side: past for side, past in enumerate((before, after)) if past}
    if not sides:
        return
    key = next(iter(sides.values())).shape.key
    kinds = [{past.shape.columns[name] for past in sides.values()} for name in key]
    shared = [kind.pop() if len(kind) == 1 else None for kind in kinds]
    arms, typed = [], list(dict.fromkeys(column for past in sides.values() for column in past.shape.columns.items()))
    for side, past in sides.items():
        keys = [
            f"{quote(name) if kind else db.cast(quote(name), 'text')} AS _k{n}"
            for n, (name, kind) in enumerate(zip(key, shared, strict=True))
        ]
        cells = [
            f"{quote(name) if past.shape.columns.get(name) == kind else db.cast('NULL', kind)} AS _c{n}"
            for n, (name, kind) in enumerate(typed)
        ]
        arms.append(f"SELECT {', '.join(keys)}, {side} AS _side, {', '.join(cells)} FROM {past.rows} AS r")
    order = ", ".join(db.in_byte_order(f"_k{n}", kind or "text") for n, kind in enumerate(shared))
    records = chain.from_iterable(db.batches(f"SELECT * FROM ({' UNION ALL '.join(arms)}) AS u ORDER BY {order}"))
    for _, group in groupby(records, key=lambda record: record[: len(key)]):
        rows: dict[int, Row] = {}
        for record in group:
            side, stored = record[len(key)], dict(zip(typed, record[len(key) + 1 :], strict=True))
            rows[side] = {name: plain(stored[name, kind], kind) for name, kind in sides[side].shape.columns.items()}
        yield {name: rows[max(rows)][name] for name in key}, rows.get(0), rows.get(1)


def _summarise(pairs: Iterator[tuple[Row, Row | None, Row | None]], hidden: set[str], limit: int) -> TableDiff:
    def cells(row: Row | None, columns: list[str]) -> Row:
        return masked({name: row.get(name) for name in columns}, hidden) if row else {}

    totals: Counter[str] = Counter()
    touched: Counter[str] = Counter()
    rows = []
    for key, before, after in pairs:
        change: Change = "added" if before is None else "removed" if after is None else "updated"
        columns = [name for name in (before or {}) | (after or {}) if name not in key]
        if before and after:
            if not (columns := [name for name in columns if before.get(name) != after.get(name)]):
                continue
            touched.update(columns)
        totals[change] += 1
        if totals[change] <= limit:
            rows.append(
                RowChange(
                    change=change, key=masked(key, hidden), before=cells(before, columns), after=cells(after, columns)
                )
            )
    return TableDiff(
        added=totals["added"],
        updated=totals["updated"],
        removed=totals["removed"],
        columns=dict(touched.most_common()),
        rows=rows,
    )
