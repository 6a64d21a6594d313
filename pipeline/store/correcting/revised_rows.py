"""Takes up one table's rows again without their source, when its corrections change."""

from collections.abc import Collection, Iterator, Sequence

from pipeline.definition.schema import OWN_KEY
from pipeline.records import Cause
from pipeline.store.correcting.corrected_rows import DISMISSED, MARKS, PUBLISHED, SET_ASIDE, StagedCorrectedRows
from pipeline.store.correcting.earlier_selves import EarlierSelves
from pipeline.store.selections import ACCEPTED
from pipeline.store.sql_text import equal, names
from pipeline.store.staged.quarantine import StagedQuarantine, Stored, among_entries
from pipeline.store.staged.truncation import CUT_OFF
from pipeline.store.state import State
from pipeline.store.table_changes import TableChanges
from pipeline.values import AS_PUBLISHED, Row, as_text, plain_row

# Published rows come before any from quarantine, which may be later records of theirs.
BATCH_OF_PUBLISHED = -2


class RevisedRows:
    def __init__(self, quarantine: StagedQuarantine, corrected: StagedCorrectedRows, published: str) -> None:
        """`published` is a condition on the table's published rows, `r`."""
        self._quarantine, self._corrected = quarantine, corrected
        self._rows = rows = quarantine.rows
        self._db, self._key = rows.db, names(rows.shape.key)
        self._keys = rows.stage_keys("v", ())
        self._db.execute(f"INSERT INTO {self._keys} SELECT {self._key} FROM {rows.base} AS r WHERE {published}")
        self._db.create_index(self._keys, rows.shape.key)
        self._db.analyze(self._keys)
        self._same_key = f"AS q WHERE q.table_name = {quarantine.table_name} AND q.row_key = {quarantine.row_key}"
        self._is_listed = f"EXISTS (SELECT 1 FROM {self._keys} AS k WHERE {equal(rows.shape.key, 'k', 'c')})"

    def corrected_before(self, dismissed: Sequence[str]) -> Iterator[list[Stored]]:
        """The records of the published rows that have corrections, and those of these entries."""
        listed = f"q.row_key IN (SELECT {self._corrected.row_key} FROM {self._keys} AS c)"
        return self._corrected.replay(f"(q.fate = '{PUBLISHED}' AND {listed} OR {among_entries(dismissed)})")

    def as_published(self) -> Iterator[list[Stored]]:
        """The others have no record, so each stands for its own."""
        rows, corrected = self._rows, self._corrected
        has_entry = (
            f"SELECT 1 FROM {corrected.entries.base} AS q WHERE q.table_name = $1 AND q.row_key = {corrected.row_key}"
            f" AND q.fate = '{PUBLISHED}'"
        )
        sql = (
            f"SELECT {names(rows.shape.columns, 'c')} FROM {self._keys} AS k CROSS JOIN {rows.base} AS c"
            f" WHERE {equal(rows.shape.key, 'k', 'c')} AND NOT EXISTS ({has_entry})"
        )
        for batch in self._db.batches(sql, rows.name):
            yield [as_record(plain_row(row, rows.shape.columns), rows.changes.version) for row in batch]

    def set_aside(self, entries: Collection[str], dismissed: Collection[str]) -> Iterator[list[Stored]]:
        """With those that share a key with any of them, or one of two conflicting rows would get through."""
        quarantine, chosen = self._quarantine, among_entries(entries)
        keys = (
            f"SELECT q.row_key FROM {quarantine.entries.base} AS q WHERE {chosen}"
            f" UNION SELECT q.row_key FROM {self._corrected.entries.base} AS q WHERE {among_entries(dismissed)}"
        )
        yield from quarantine.replay(f"({chosen} OR q.row_key IN ({keys}))")
        self._corrected.retire(f"q.fate = '{SET_ASIDE}' AND q.entry IN (SELECT entry FROM {quarantine.entries.table})")

    def keep_fresh(self) -> None:
        """However old its entry is, a published row's own record is no stale replay."""
        self._db.execute(f"UPDATE {self._rows.table} AS c SET _replayed = NULL WHERE {self._is_listed}")

    def forbid_takeovers(self, conflict: Cause) -> None:
        """A row may replace only the published row that it stands for, and may take no other row's key."""
        rows, quarantine, corrected = self._rows, self._quarantine, self._corrected
        # One that has left its key, or comes back from a dismissal, is no earlier than the rows from quarantine.
        was_published = f"c._batch = {BATCH_OF_PUBLISHED}"
        self._db.execute(
            f"UPDATE {rows.table} AS c SET _batch = _batch + 1 WHERE {was_published} AND NOT {self._is_listed}"
        )

        entry = f"SELECT 1 FROM {quarantine.entries.base} {self._same_key}"
        is_replayed = f"EXISTS ({entry} AND q.entry IN (SELECT entry FROM {quarantine.entries.table}))"
        is_contested = f"EXISTS ({entry} AND {quarantine.has_cause('duplicate_key')})"
        # The rival of a lone entry in conflict is the published row.
        is_update = f"{is_replayed} AND NOT ({is_contested} AND (SELECT count(*) FROM ({entry}) AS e) = 1)"
        may = was_published if rows.shape.append_only else f"({was_published} OR {is_update})"

        twin = f"SELECT 1 FROM {rows.base} AS p WHERE {equal(rows.shape.key, 'p', 'c')}"
        overwrites = f"EXISTS ({twin} AND NOT ({self._db.all_same(rows.shape.compared, 'p', 'c')}))"
        is_known = f"EXISTS (SELECT 1 FROM {corrected.entries.base} {self._same_key} AND q.corrections = c.{MARKS})"
        moves_in = f"c.{MARKS} IS NOT NULL AND NOT {is_known} AND (EXISTS ({twin}) OR EXISTS ({entry}))"
        intrudes = f"NOT {is_replayed} AND ({is_contested} OR {moves_in})"
        rows.add_cause(conflict, f"c._op <> 'x' AND NOT {may} AND ({overwrites} OR {intrudes})")

    def keep_cut_off_lines_aside(self) -> None:
        """A replay no longer sees that the file ended there."""
        quarantine = self._quarantine
        was_cut_off = quarantine.has_problem(CUT_OFF.problem)
        entry = f"SELECT 1 FROM {quarantine.entries.base} {self._same_key} AND {was_cut_off}"
        self._rows.add_cause(CUT_OFF, f"c._batch <> {BATCH_OF_PUBLISHED} AND _causes IS NULL AND EXISTS ({entry})")

    def delete_lost(self) -> None:
        """The published rows that were taken up, and are now dismissed, set aside or under another key."""
        rows = self._rows
        stays = f"SELECT 1 FROM {rows.table} AS c WHERE {equal(rows.shape.key, 'c', 'p')} AND {ACCEPTED}"
        rows.delete_published(
            f"{self._keys} AS k CROSS JOIN {rows.base} AS p"
            f" WHERE {equal(rows.shape.key, 'k', 'p')} AND NOT EXISTS ({stays})"
        )


def restore_earlier_selves(rows: TableChanges, state: State) -> None:
    """Of the published or dismissed rows that a withdrawal has made bad. Call it after `delete_lost`."""
    twin = f"SELECT 1 FROM {rows.table} AS o WHERE {equal(rows.shape.key, 'o', 'c')}"
    corrected = StagedCorrectedRows(rows)
    was_dismissed = (
        f"EXISTS (SELECT 1 FROM {corrected.entries.base} AS q WHERE q.table_name = {corrected.table_name}"
        f" AND q.row_key = {corrected.row_key} AND q.fate = '{DISMISSED}')"
    )
    is_vacant = f"NOT {rows.published_key} AND NOT EXISTS ({twin} AND o._op = 'i')"
    chosen = f"c._op = 'q' AND (EXISTS ({twin} AND o._op = 'd') OR {was_dismissed} AND {is_vacant})"
    if rows.count(chosen):
        EarlierSelves(rows, chosen).restore(state)


def as_record(row: Row, version: int) -> Stored:
    texts = {name: as_text(value) for name, value in row.items() if value is not None}
    own_key = texts.pop(OWN_KEY, None)
    return Stored(texts | {AS_PUBLISHED: "true"}, None, version, own_key or "")
