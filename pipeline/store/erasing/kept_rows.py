"""Searches and erases by pattern in all that production keeps: tables, their pasts and quarantine."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database
from pipeline.store.production import Entry
from pipeline.store.selections import among
from pipeline.store.shapes import QUARANTINE, Contract, Shape
from pipeline.store.sql_text import literal, names
from pipeline.store.state import Progress, State, Summary
from pipeline.store.table_changes import TableChanges
from pipeline.values import ColumnType, Row, as_text, plain_row

# Each picks the rows that have all of its values.
Patterns = list[Row]
NOTHING, EVERYTHING = "1 = 0", "1 = 1"


class KeptRows:
    """Conditions are on rows called `r`."""

    def __init__(self, db: Database, contract: Contract, state: State) -> None:
        self.db, self.contract, self.state = db, contract, state

    def pasts(self, table: str) -> list[tuple[str, Shape]]:
        """The tables that hold a table's replaced rows, newest first."""
        current = [(shape.history, shape)] if (shape := self.contract.tables.get(table)) else []
        return current + [(old.name, old.shape) for old in reversed(self.state.archives) if old.shape.name == table]

    def places(self, table: str) -> list[tuple[str, Shape]]:
        """The table itself, and then its pasts."""
        shape = self.contract.tables.get(table)
        return [(table, shape), *self.pasts(table)] if shape else self.pasts(table)

    def like(self, shape: Shape, patterns: Patterns) -> str:
        def written(name: str, value: Any) -> str:
            text = str(value) if isinstance(value, bool) else literal(as_text(value) or "")
            return self.db.cast(text, shape.columns[name])

        lists: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for pattern in patterns:
            if pattern and pattern.keys() <= shape.columns.keys() and None not in pattern.values():
                lists[tuple(pattern)].add(f"({', '.join(written(*cell) for cell in pattern.items())})")
        tests = [f"({names(columns, 'r')}) IN (VALUES {', '.join(rows)})" for columns, rows in lists.items()]
        return f"({' OR '.join(tests)})" if tests else NOTHING

    def _without(self, shape: Shape, patterns: Patterns, excepted: Patterns) -> str:
        return f"{self.like(shape, patterns)} AND NOT coalesce({self.like(shape, excepted)}, 1 = 0)"

    def read(self, place: str, columns: Mapping[str, ColumnType], condition: str = "1 = 1") -> Iterator[Row]:
        sql = f"SELECT DISTINCT {names(columns)} FROM {self.db.published(place)} AS r WHERE {condition}"
        for row in self.db.each_row(sql):
            yield plain_row(row, columns)

    def any_in(self, rows: str, condition: str) -> bool:
        return condition != NOTHING and self.db.finds_any(f"SELECT 1 FROM {rows} AS r WHERE {condition}")

    def has(self, place: str, shape: Shape, patterns: Patterns) -> bool:
        return self.any_in(self.db.published(place), self.like(shape, patterns))

    def ever_had(self, table: str, patterns: Patterns, *, apart_from: Patterns) -> bool:
        """Published, replaced or in quarantine."""
        shape = self.contract.tables[table]
        for place, old in self.places(table):
            others = self._without(old, patterns, apart_from if fits(old, shape, apart_from) else [])
            if fits(old, shape, patterns) and self.any_in(self.db.published(place), others):
                return True
        return any(
            pattern.items() <= cleaned.items()
            for place in (QUARANTINE.name, QUARANTINE.history)
            for _, cleaned, _, _ in self.entries(self.db.published(place), table)
            for pattern in patterns
        )

    def entries(self, rows: str, table: str) -> Iterator[tuple[str, Row, Row, str]]:
        """Those of one table in a table like quarantine, each with its cleaned row, record and causes."""
        sql = f"SELECT entry, cleaned, record, causes FROM {rows} AS r WHERE table_name = $1 AND record IS NOT NULL"
        for entry, cleaned, record, causes in self.db.each_row(sql, table):
            yield entry, json.loads(cleaned), json.loads(record), causes

    def is_empty(self, place: str) -> bool:
        return not self.any_in(self.db.published(place), "1 = 1")

    def versions(self, table: str, patterns: Patterns) -> list[Row]:
        """Published or replaced, under the present contract."""
        shape = self.contract.tables[table]
        condition = self.like(shape, patterns)
        return [row for place in (table, shape.history) for row in self.read(place, shape.columns, condition)]

    def is_shared(self, table: str, values: Row, own: Patterns) -> bool:
        """Whether a row that is none of `own` has or had these values."""
        shape = self.places(table)[0][1]
        return any(
            self.any_in(self.db.published(place), self._without(old, [values], own))
            for place, old in self.places(table)
            if fits(old, shape, [values]) and fits(old, shape, own)
        )

    def outlives(self, table: str, read: str, *, never_deletes: bool) -> bool:
        """Whether a model keeps rows that it built from versions of `read` which are no longer retained."""
        shape, horizon = self.contract.tables[table], self.state.horizons.get(read, 0)
        old = f"{'_version <' if never_deletes else '_until <='} {horizon:d}"
        if read in shape.histories_read:
            old = EVERYTHING  # However late it was built, it had all versions that were kept then.
        places = (table, shape.history) if never_deletes else (shape.history,)
        return bool(horizon) and any(self.any_in(self.db.published(place), old) for place in places)

    def stage_deletions(self, rows: TableChanges, patterns: Patterns) -> None:
        key, condition = rows.shape.key, self.like(rows.shape, patterns)
        rows.add_deletions(among(f"{rows.base} AS r WHERE {condition}", key))

    def would_keep(self, changes: ChangeSet, table: str, patterns: Patterns) -> bool:
        return self.any_in(changes.candidate(table), self.like(changes.shape(table), patterns))

    def delete(self, place: str, condition: str) -> int:
        return self.db.execute(f"DELETE FROM {self.db.published(place)} AS r WHERE {condition}")

    def delete_past(self, table: str, state: State) -> dict[str, int]:
        """All of it. `state` then says that those versions cannot be read."""
        erased = {}
        for place, _ in self.pasts(table):
            until = self.db.value(f"SELECT max(_until) FROM {self.db.published(place)}")
            state.horizons[table] = max(until or 0, state.horizons.get(table, 0))
            erased[place] = self.delete(place, "1 = 1")
        return erased

    def compact(self, tables: Iterable[str]) -> None:
        """Call it after the commit, with the tables that had the record. Bookkeeping may have quoted it too."""
        every = {*self.contract.tables, *(archive.shape.name for archive in self.state.archives)}
        self.db.compact([place for table in every.difference(tables) for place, _ in self.places(table)])

    def rebuild_after_rollback(self, models: list[str]) -> None:
        """Their earlier versions lack rows in which other records had a part, so a run must follow a rollback up."""
        if not models:
            return
        table = self.db.published("_progress")
        for version, text in self.db.query(f"SELECT version, progress FROM {table}"):
            progress = Progress.model_validate_json(text)
            for name in progress.tables.keys() & models:
                progress.tables[name].recheck = True
            self.db.execute(f"UPDATE {table} SET progress = $1 WHERE version = $2", progress.model_dump_json(), version)

    def rewrite_changelog(self, rewrite: Callable[[Summary], Summary]) -> None:
        table = self.db.published("_changelog")
        for number, text in self.db.query(f"SELECT number, entry FROM {table}"):
            entry = Entry.model_validate_json(text)
            if (summary := rewrite(entry.summary)) != entry.summary:
                entry.summary = summary
                self.db.execute(f"UPDATE {table} SET entry = $1 WHERE number = $2", entry.model_dump_json(), number)
                if summary.decision:
                    sql = f"UPDATE {self.db.published('_versions')} SET note = $1 WHERE version = $2 AND note <> $1"
                    self.db.execute(sql, summary.decision.note, entry.version)


def fits(old: Shape, shape: Shape, patterns: Patterns) -> bool:
    """Whether patterns that are made for `shape` mean the same in an earlier one."""
    return all(old.columns.get(name) == shape.columns.get(name) for pattern in patterns for name in pattern)
