"""The changes that a run makes to one table's entries in `_corrected_rows`."""

import json
from collections.abc import Iterator

from pipeline.reasons import from_stored
from pipeline.records import Cause
from pipeline.store.changeset import ChangeSet
from pipeline.store.correcting.corrections import numbers_in
from pipeline.store.database import Record
from pipeline.store.selections import ACCEPTED, DELETED, NOT_UNCHANGED, Scope
from pipeline.store.shapes import CORRECTED_ROWS, QUARANTINE
from pipeline.store.sql_text import equal, names, quote
from pipeline.store.staged.quarantine import StagedQuarantine
from pipeline.values import ColumnType, Row

# What the change table of a table with corrections has besides: each row's marks, and whether one of them dismisses it.
MARKS, IS_DISMISSED = "_corrections", "_dismissed"
_MARK_COLUMNS: dict[str, ColumnType] = {MARKS: "text", IS_DISMISSED: "boolean"}
PUBLISHED, SET_ASIDE, DISMISSED = "published", "set aside", "dismissed"
_ENTRIES_AT_ONCE = 5000


def tables_with_corrected_rows(changes: ChangeSet) -> list[str]:
    sql = f"SELECT DISTINCT table_name FROM {changes.base(CORRECTED_ROWS.name)} AS q ORDER BY 1"
    return [name for (name,) in changes.db.query(sql) if name in changes.contract.tables]


def outcomes(changes: ChangeSet, table: str) -> Iterator[tuple[list[int], str, list[Cause], Row]]:
    """The corrections, fate, causes and record of each corrected row that the run enters or alters."""
    entries = changes.changed(CORRECTED_ROWS.name)
    sql = f"SELECT corrections, fate, causes, record FROM {entries} AS q WHERE table_name = $1"
    for marks, fate, causes, record in changes.db.each_row(sql, table):
        yield numbers_in(marks), fate, from_stored(causes), json.loads(record)


class StagedCorrectedRows(StagedQuarantine):
    """The methods that yield rows give each with its marks, fate, position, causes and key as text."""

    SHAPE = CORRECTED_ROWS

    def make_room_for_marks(self) -> None:
        for name, kind in _MARK_COLUMNS.items():
            self.db.execute(f"ALTER TABLE {self.rows.table} ADD COLUMN {self.db.column_definitions({name: kind})}")
        # Without statistics, Postgres expects one entry, and would scan the pull for each of thousands.
        self.db.analyze(self.entries.base, ["entry", "table_name", "row_key", "corrections", "fate"])

    def _renew(self, fate: str, chosen: str, is_unchanged: str, outdated: str) -> Iterator[list[Record]]:
        """Yields the chosen rows, other than those that an entry still stands for. Other outdated entries retire."""
        self.db.analyze(self.rows.table, ["_op", "_batch", *_MARK_COLUMNS])
        known = (
            f"{self._open} AND q.row_key = {self.row_key} AND q.fate = '{fate}' AND q.corrections = c.{MARKS}"
            f" AND {is_unchanged} AND NOT EXISTS (SELECT 1 FROM {self.entries.table} AS r WHERE r.entry = q.entry)"
        )
        marked = f"c.{MARKS} IS NOT NULL AND {chosen}"
        standing = f"SELECT q.entry FROM {self.rows.table} AS c CROSS JOIN {known} AND {marked}"
        going = f"SELECT q.entry FROM {self._open} AND q.fate = '{fate}' AND {outdated} EXCEPT {standing}"
        self.retire(f"q.entry IN ({going})")
        self.rows.changes.analyze(self.SHAPE.name)
        return self._read(fate, f"{marked} AND NOT EXISTS (SELECT 1 FROM {known})")

    def _read(self, fate: str, chosen: str) -> Iterator[list[Record]]:
        return self.db.batches(
            f"SELECT {names(self.rows.shape.columns, 'c')}, {MARKS}, '{fate}', _position, coalesce(_causes, ''),"
            f" {self.row_key} FROM {self.rows.table} AS c WHERE {chosen} ORDER BY _position",
            size=_ENTRIES_AT_ONCE,
        )

    def _has_key_of(self, selection: str) -> str:
        return f"q.row_key IN (SELECT {self.row_key} FROM {self.rows.table} AS c WHERE {selection})"

    def dismissed(self, scope: Scope | None) -> Iterator[list[Record]]:
        """`scope` has the rows that the pull speaks for."""
        rows, chosen = self.rows, f"c.{IS_DISMISSED}"
        later = (
            f"n.{IS_DISMISSED} AND {equal(rows.shape.key, 'n', 'c')} AND coalesce(n._batch, 0) > coalesce(c._batch, 0)"
        )
        latest = f"{chosen} AND NOT EXISTS (SELECT 1 FROM {rows.table} AS n WHERE {later})"
        outdated = f"({self._has_key_of(chosen)} OR {scope(self.field) if scope else '1 = 0'})"
        # An entry's values may not fit a contract that has changed.
        same = "1 = 0" if rows.changes.is_reshaped(rows.name) else self._has_same_values()
        return self._renew(DISMISSED, latest, same, outdated)

    def _has_same_values(self) -> str:
        pairs = [self.db.same(self.field(name), f"c.{quote(name)}") for name in self.rows.shape.compared]
        return self.db.all_of(pairs)

    def drop_dismissed(self) -> int:
        return self.db.execute(f"DELETE FROM {self.rows.table} WHERE {IS_DISMISSED}")

    def accepted(self) -> Iterator[list[Record]]:
        # With `only_changes`, an unchanged row may never have been published.
        is_kept = ACCEPTED & (NOT_UNCHANGED | self.rows.published_key)
        return self._renew(PUBLISHED, is_kept, "c._op = '='", self._has_key_of(ACCEPTED))

    def set_aside(self) -> Iterator[list[Record]]:
        return self._read(SET_ASIDE, f"{MARKS} IS NOT NULL AND _op = 'q'")

    def drop_abandoned(self) -> None:
        """The entries of rows that the run takes out of the table or out of quarantine. Call it once that is final."""
        changes, name = self.rows.changes, self.rows.name
        if changes.is_rebuilt(name):
            gone = f"q.row_key NOT IN (SELECT {self.row_key} FROM {changes.candidate(name)} AS c)"
            self.retire(f"q.fate = '{PUBLISHED}' AND {gone}", "d")
        elif name in changes.tables:
            self.retire(f"q.fate = '{PUBLISHED}' AND {self._has_key_of(DELETED)}", "d")
        if QUARANTINE.name in changes.tables:
            closed = f"SELECT entry FROM {changes.table(QUARANTINE.name)} WHERE _op = 'd'"
            self.retire(f"q.fate = '{SET_ASIDE}' AND q.entry IN ({closed})", "d")
