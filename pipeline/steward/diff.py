"""What a run would change, or what changed between two versions: counts and cells, a page at a time or as a file."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, Field

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, require_known
from pipeline.quoting import masked
from pipeline.report.masks import sensitive_columns
from pipeline.steward.key_search import has_key, require_visible_key, stored_cells
from pipeline.steward.runs import under_review
from pipeline.store import history
from pipeline.store.changeset import ChangeSet
from pipeline.store.output import row_pairs
from pipeline.store.output.diff_pages import DiffPages, Tally, can_be_paged
from pipeline.store.output.row_pairs import Change, Pair, Sides
from pipeline.store.production import Production
from pipeline.store.shapes import Contract
from pipeline.store.state import Summary
from pipeline.values import ColumnType, Row, as_text

CHANGES: tuple[Change, ...] = get_args(Change)
# Up to here one pass over the rows is quicker than the database's joins, and finds an example for each column too.
_FEW_ROWS = 10_000


@dataclass(frozen=True)
class DiffChoice:
    """A run, by default the latest that waits, or else two versions. Version 0 is empty."""

    dataset: str
    run: int | None = None
    # If one is given, `old` is by default the one before `new`, and `new` the latest.
    old: int | None = None
    new: int | None = None
    table: str | None = None
    key: str = ""
    # Only the updates that touch it.
    column: str = ""
    change: str = ""

    @property
    def is_of_versions(self) -> bool:
        return self.old is not None or self.new is not None

    @property
    def changes(self) -> list[Change]:
        return [kind for kind in CHANGES if self.change in ("", kind) and (kind == "updated" or not self.column)]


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
    # One page of each kind of change.
    rows: list[RowChange] = []
    # The first update of each column, unless the rows are very many.
    examples: dict[str, RowChange] = Field(default={}, exclude=True)

    @property
    def total(self) -> int:
        return self.added + self.updated + self.removed


class Diff(BaseModel):
    dataset: str
    from_version: int
    to_version: int | None = None
    run: int | None = None
    notes: list[str] = []
    tables: dict[str, TableDiff] = {}


@dataclass(frozen=True, eq=False)
class _Table:
    name: str
    sides: Sides
    pages: DiffPages
    choice: DiffChoice
    hidden: set[str]

    def _row(self, pair: Pair) -> RowChange:
        key = pair.key
        columns = pair.differing() if pair.change == "updated" else None
        before, after = (
            masked({name: value for name, value in pair.row(side, columns).items() if name not in key}, self.hidden)
            for side in (0, 1)
        )
        return RowChange(change=pair.change, key=masked(key, self.hidden), before=before, after=after)

    def _changed(self) -> Iterator[tuple[Pair, list[str]]]:
        """Each row with the key that was asked for, and the columns that an update touches."""
        typed = self.choice.key
        for pair in self.sides.pairs(lambda shape: stored_cells(typed, shape) if typed else [{}]):
            if typed and not has_key(masked(pair.key, self.hidden), typed):
                continue
            if pair.change != "updated":
                yield pair, []
            elif columns := pair.differing():
                yield pair, columns

    def _is_chosen(self, pair: Pair, columns: list[str]) -> bool:
        return pair.change in self.choice.changes and self.choice.column in ("", *columns)

    def summary(self, start: int, stop: int) -> TableDiff:
        choice, pages = self.choice, self.pages
        if choice.key or not can_be_paged(self.sides, stop - start) or sum(pages.tally.rows.values()) <= _FEW_ROWS:
            tally, pairs, examples = self._row_by_row(start, stop)
        else:
            tally, pairs, examples = pages.tally, pages.page(choice.changes, choice.column, start, stop), {}
        totals = dict(tally.rows)
        if choice.column:
            totals["updated"] = tally.columns.get(choice.column, 0)
        in_order = [name for shape in self.sides.shapes for name in shape.columns if name in tally.columns]
        return TableDiff(
            **{change: totals.get(change, 0) for change in choice.changes},
            columns=dict(Counter({name: tally.columns[name] for name in in_order}).most_common()),
            rows=list(map(self._row, pairs)),
            examples={column: self._row(pair) for column, pair in examples.items()},
        )

    def _row_by_row(self, start: int, stop: int) -> tuple[Tally, list[Pair], dict[str, Pair]]:
        totals: Counter[Change] = Counter()
        touched: Counter[str] = Counter()
        examples: dict[str, Pair] = {}
        pairs = []
        for pair, columns in self._changed():
            touched.update(columns)
            examples |= {name: pair for name in columns if name not in examples}
            if self._is_chosen(pair, columns):
                if start <= totals[pair.change] < stop:
                    pairs.append(pair)
                totals[pair.change] += 1
        return Tally(totals, touched), pairs, examples

    def lines(self) -> Iterator[Row]:
        """For a file: each whole row, with what its changed cells were."""
        for pair, columns in self._changed():
            if self._is_chosen(pair, columns):
                before = masked(pair.row(0, columns), self.hidden)
                line = {"_table": self.name, "_change": pair.change, "_columns": ", ".join(columns) or None}
                line |= masked(pair.row(0 if pair.change == "removed" else 1), self.hidden)
                yield line | {_as_it_was(name): value for name, value in before.items()}


def _as_it_was(column: str) -> str:
    return f"_before {column}"


def _counted_by_run(summary: Summary | None, name: str, sides: Sides) -> Tally | None:
    """The run's own counts, which spare a comparison. None if they could differ from what that would find."""
    if not summary or not (counts := summary.tables.get(name)) or (counts.updated and name not in summary.columns):
        return None
    # A rollback also counts a row that differs only in what Lockgate fills.
    if summary.kind != "load" and (sides.shapes[0].stamps or sides.shapes[0].surrogate):
        return None
    added, removed = (counts.deleted, counts.inserted) if sides.is_backward else (counts.inserted, counts.deleted)
    return Tally({"added": added, "updated": counts.updated, "removed": removed}, summary.columns.get(name, {}))


def _summary_of(production: Production, old: int, new: int) -> Summary | None:
    """The changelog's summary of `new`, if it tells of just this step and no erasure has changed history since."""
    if new != old + 1:
        return None
    for entry in production.entries():
        if entry.summary.kind == "erasure":
            return None
        if entry.first_version <= new:
            return entry.summary if entry.first_version == entry.version else None
    return None


@dataclass(frozen=True)
class _Comparison:
    heading: Diff
    contract: Contract
    # Of the tables that may differ.
    sides: dict[str, Sides]
    summary: Summary | None


def _of_run(production: Production, choice: DiffChoice, run: int | None) -> _Comparison:
    published = production.contract()
    changes, manifest = ChangeSet.finished(production.db, published)
    notes = list(manifest.summary.notes)
    notes += [
        f"{name}: {reason} ({rows:,} to be set aside)"
        for name, reasons in manifest.summary.quarantined.items()
        for reason, rows in reasons.items()
    ]
    if manifest.unstaged:
        notes.append(f"The run stopped before it could compare the rows of {', '.join(manifest.unstaged)}.")
    tables = published.tables | changes.contract.tables
    require_known("table", choice.table, tables)
    chosen = [name for name in tables if name == (choice.table or name) and name not in manifest.unstaged]
    heading = Diff(dataset=choice.dataset, from_version=manifest.state.version, run=run, notes=notes)
    sides = {name: row_pairs.of_change_set(changes, name) for name in chosen}
    return _Comparison(heading, changes.contract, sides, manifest.summary)


def _of_versions(production: Production, choice: DiffChoice) -> _Comparison:
    db, contract, state = production.db, production.contract(), production.state()
    new = state.version if choice.new is None else choice.new
    old = new - 1 if choice.old is None else choice.old
    for version in (new, old or new):
        history.require_version(db, state, version)
    require_known("table", choice.table, history.table_names(contract, state))
    span = min(old, new), max(old, new)
    changed = history.changed_between(db, contract, state, *span)
    chosen = [name for name in changed if name == (choice.table or name)]
    sides = {name: row_pairs.of_versions(db, contract, state, name, old, new) for name in chosen}
    heading = Diff(dataset=choice.dataset, from_version=old, to_version=new)
    return _Comparison(heading, contract, sides, _summary_of(production, *span))


@contextmanager
def _comparing(workspace: Workspace, choice: DiffChoice, reveal: bool) -> Iterator[tuple[Diff, list[_Table]]]:
    if choice.run and choice.is_of_versions:
        raise Invalid("Give either a run, or two versions.")
    require_known("kind of change", choice.change or None, CHANGES)
    run = None if choice.is_of_versions else under_review(workspace, choice.dataset, choice.run)
    with store.reading(workspace, choice.dataset, run) as db:
        production = Production(db)
        found = _of_run(production, choice, run) if run else _of_versions(production, choice)
        yield found.heading, _tables(workspace, production, found, choice, reveal)


def _tables(
    workspace: Workspace, production: Production, found: _Comparison, choice: DiffChoice, reveal: bool
) -> list[_Table]:
    hidden = {} if reveal else sensitive_columns(workspace, production, found.contract)
    shapes = [shape for sides in found.sides.values() for shape in sides.shapes]
    known = dict.fromkeys(name for shape in (*found.contract.tables.values(), *shapes) for name in shape.columns)
    require_known("column", choice.column or None, known)
    if choice.key:
        require_visible_key(shapes, hidden)
    cache_key = None
    if choice.is_of_versions:
        # The last promotion is part of it, since an erasure takes rows out of earlier versions.
        versions = found.heading.from_version, found.heading.to_version
        cache_key = workspace.root, workspace.database, choice.dataset, production.last_promotion(), versions
    tables = []
    for name, sides in found.sides.items():
        if sides.shapes:
            pages = DiffPages(sides, _counted_by_run(found.summary, name, sides), cache_key)
            tables.append(_Table(name, sides, pages, choice, hidden.get(name, set())))
    return tables


def diff(workspace: Workspace, choice: DiffChoice, *, limit: int, offset: int = 0, reveal: bool = False) -> Diff:
    with _comparing(workspace, choice, reveal) as (found, tables):
        return _with_page(found, tables, offset, offset + limit)


def diff_of_open_change_set(workspace: Workspace, production: Production, limit: int) -> Diff:
    choice = DiffChoice(production.db.dataset)
    found = _of_run(production, choice, None)
    return _with_page(found.heading, _tables(workspace, production, found, choice, reveal=False), 0, limit)


def _with_page(found: Diff, tables: list[_Table], start: int, stop: int) -> Diff:
    found.tables = {table.name: rows for table in tables if (rows := table.summary(start, stop)).total}
    return found


def export_diff(workspace: Workspace, choice: DiffChoice, path: Path, *, reveal: bool = False) -> int:
    """Returns how many rows it wrote."""
    from pipeline.steward.writers import write_rows

    with _comparing(workspace, choice, reveal) as (_, tables):
        columns: dict[str, ColumnType] = dict.fromkeys(["_table", "_change", "_columns"], "text")
        differing = {table: found for table in tables if (found := table.summary(0, 0)).total}
        for table, found in differing.items():
            for name, kind in (column for shape in table.sides.shapes for column in shape.columns.items()):
                was_updated = name in found.columns and found.updated
                for title in (name, _as_it_was(name)) if was_updated else (name,):
                    # A mask has no type, and one name may have several.
                    columns[title] = kind if name not in table.hidden and columns.get(title, kind) == kind else "text"
        rows = (
            [as_text(line.get(name)) if kind == "text" else line.get(name) for name, kind in columns.items()]
            for table in differing
            for line in table.lines()
        )
        return write_rows(path, columns, rows, for_spreadsheet=True)
