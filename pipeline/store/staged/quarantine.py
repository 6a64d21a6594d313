"""The changes that a run makes to one table's quarantine entries."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.schema import OWN_KEY, OnlyChanges
from pipeline.reasons import from_stored
from pipeline.store.database import Database, Record
from pipeline.store.selections import ALL, Scope, fails_check
from pipeline.store.shapes import QUARANTINE
from pipeline.store.sql_text import equal, found_first, literal, names, one_of, quote
from pipeline.store.table_changes import TableChanges
from pipeline.values import NOTES, Row

# `place` is left out: a bad row that moves down a line in its file is no change.
_NOT_COMPARED = ("entry", "table_name", "record", "place")
_ENTRIES_AT_ONCE = 5000


@dataclass(frozen=True)
class Stored:
    """A record to take through cleaning and the checks again."""

    record: Row
    place: str | None
    version: int
    # In a table that has no key, the one that its row was given.
    own_key: str


def _with_notes(record: str, notes: Sequence[str | None]) -> Row:
    fields: Row = json.loads(record)
    return fields | {name: text for name, text in zip(NOTES, notes, strict=True) if text}


class Raised:
    """An entry that a run has raised. Few are shown as examples, so its row is parsed only when asked for."""

    def __init__(self, entry: str, causes: str, cleaned: str, place: str | None, position: int = 0) -> None:
        self.entry, self.causes, self.place, self.position = entry, from_stored(causes), place, position
        self._cleaned = cleaned

    @property
    def cleaned(self) -> Row:
        row: Row = json.loads(self._cleaned)
        return row


class StagedQuarantine:
    """An open entry is first retired (`r`). Unless this run raises it again, it is then deleted."""

    SHAPE = QUARANTINE

    def __init__(self, rows: TableChanges) -> None:
        self.db, self.rows, changes = rows.db, rows, rows.changes
        changes.begin(self.SHAPE.name)
        self.entries, self.table_name = TableChanges(changes, self.SHAPE.name), literal(rows.name)
        self._mine = f"table_name = {self.table_name}"
        self._open = f"{self.entries.base} AS q WHERE q.{self._mine}"
        self.row_key = self.db.key_text(rows.shape, "c")
        self.any_open = self.db.finds_any(f"SELECT 1 FROM {self._open}")

    def field(self, column: str) -> str:
        return self.db.json_value("q.cleaned", column, self.rows.shape.columns[column])

    def has_cause(self, check: str) -> str:
        return fails_check("q.causes", check)

    def has_problem(self, problem: str) -> str:
        return f"CAST(q.causes AS text) LIKE '%\"{problem}\"%'"

    def retire(self, condition: str, operation: str = "r") -> int:
        """Takes a condition on the open entries, `q`."""
        if not self.any_open:
            return 0
        retired = found_first(
            f"SELECT q.entry, q.table_name, '{operation}' AS _op FROM {self._open} AND {condition}"
            f" AND NOT EXISTS (SELECT 1 FROM {self.entries.table} AS c WHERE c.entry = q.entry)"
        )
        return self.entries.change(f"INSERT INTO {self.entries.table} (entry, table_name, _op) {retired}")

    def retire_within(self, scope: Scope) -> None:
        self.retire(scope(self.field))

    def retire_keyless(self) -> None:
        """No later record can supersede an entry that lacks its key."""
        self.retire("q.row_key IS NULL")

    def retire_all_but(self, keys: str) -> None:
        """Takes the name of a staged list of keys."""
        self.retire_keyless()
        self.retire(f"q.row_key IN (SELECT q.row_key FROM {self._open} EXCEPT SELECT {self.row_key} FROM {keys} AS c)")

    def retire_superseded(self, latest_by: str | None) -> None:
        """Retire the entries whose key the pull has, unless `latest_by` shows the pulled record to be older."""
        if latest_by:
            age = self.db.in_byte_order(self.field(latest_by), self.rows.shape.columns[latest_by])
            newer = f"q.row_key = {self.row_key} AND NOT coalesce({age} > c.{quote(latest_by)}, 1 = 0)"
            self.retire(f"q.entry IN (SELECT q.entry FROM {self.rows.table} AS c CROSS JOIN {self._open} AND {newer})")
        else:
            self.retire(f"q.row_key IN (SELECT {self.row_key} FROM {self.rows.table} AS c)")

    def replay(self, condition: str = ALL) -> Iterator[list[Stored]]:
        """Retire these entries, and yield their records."""
        if self.retire(condition, "p"):
            # One record may have given several entries. Without a key, though, each repeat is a record of its own.
            keyless = self.rows.shape.key == (OWN_KEY,)
            once, key = ("q.record, q.row_key", f"min({self.field(OWN_KEY)})") if keyless else ("q.record", "''")
            notes = ", ".join(self.db.json_value("q.cleaned", note, "text") for note in NOTES)
            sql = (
                f"SELECT q.record, min(q.place), max(q._version), {key}, {notes} FROM {self.entries.table} AS c"
                f" CROSS JOIN {self._open} AND c._op = 'p' AND q.entry = c.entry GROUP BY {once}, {notes}"
                " ORDER BY min(q.entry)"
            )
            for batch in self.db.batches(sql):
                yield [
                    Stored(_with_notes(record, texts), place, version, own_key)
                    for record, place, version, own_key, *texts in batch
                ]
            self.entries.mark("r", "_op = 'p'")
            # Far more may have come back than were pulled.
            self.rows.changes.analyze(self.rows.name)

    def _names_parent(self, key: ForeignKey, among: str) -> str:
        """The condition that an entry refers to one of these staged rows."""
        parents = f"SELECT {names(key.parent_columns)} FROM {self.rows.changes.table(key.parent)} WHERE {among}"
        return f"({', '.join(map(self.field, key.columns))}) IN ({parents})"

    def parent_arrived(self, *, or_may_yet: bool = False) -> str | None:
        """The condition that an entry waits for a parent that this run brings or, with `or_may_yet`, for any."""
        changes, new = self.rows.changes, "_op = 'i' AND _causes IS NULL"
        arrivals = [
            self._names_parent(key, new)
            for key in self.rows.shape.references
            if self.any_open
            and key.parent in changes.tables
            and self.db.finds_any(f"SELECT 1 FROM {changes.table(key.parent)} WHERE {new}")
        ]
        if not (arrivals or or_may_yet):
            return None
        waiting = f"{self.has_cause('reference')} AND ({ALL if or_may_yet else ' OR '.join(arrivals)})"
        # Entries that share a key come back together, or one of two conflicting rows would get through.
        return f"({waiting} OR q.row_key IN (SELECT q.row_key FROM {self._open} AND {waiting}))"

    def rivals_of_reread_rows(self, record_at: Callable[[int], str]) -> str | None:
        """The condition that an entry conflicts with a record that the pull merely read again.

        Such a record is no news, so it must not win just because its rival lies behind the cursor.
        """
        if not self.any_open:
            return None
        known: dict[str, dict[str, str]] = defaultdict(dict)
        pulled: dict[str, set[int]] = defaultdict(set)
        for key, entry, record, position in self.db.query(
            f"SELECT q.row_key, q.entry, q.record, c._position FROM {self.rows.table} AS c"
            f" CROSS JOIN {self._open} AND q.row_key = {self.row_key} AND {self.has_cause('duplicate_key')}"
        ):
            known[key][record] = entry
            pulled[key].add(position)
        rivals = []
        for key, positions in pulled.items():
            if (reread := {record_at(position) for position in positions}) <= known[key].keys():
                rivals += [entry for record, entry in known[key].items() if record not in reread]
        return among_entries(rivals) if rivals else None

    def drop_stale_replays(self) -> None:
        """A replayed record must not overwrite a row that was published after it was set aside."""
        rows = self.rows
        rows.mark(
            "x",
            f"c._replayed IS NOT NULL AND NOT EXISTS (SELECT 1 FROM {self._open} AND q.row_key = {self.row_key})"
            f" AND EXISTS (SELECT 1 FROM {rows.published_twin} AND p._version > c._replayed)",
        )

    def drop_repeats(self, only_changes: OnlyChanges) -> None:
        """Count as duplicate each bad row that only repeats its entity's previous one, which is set aside too.

        Otherwise one unknown entity would add an entry at every poll, all of which `only_changes` drops on release.
        """
        rows, bad = self.rows, "c._op = 'i' AND c._causes IS NOT NULL"
        if not rows.count(bad):
            return
        # An ignored reference still decides when a row is released.
        ignored = set(only_changes.ignore).difference(rows.shape.referring_columns)
        entity, order_by = only_changes.entity, only_changes.order_by
        compared = [name for name in rows.shape.compared if name not in ignored]

        def waits(causes: str) -> str:
            # After these checks the cleaned values may not tell all that differs between two records.
            is_unclear = fails_check(causes, "cleaning", "cast", "required", "duplicate_key")
            return f"CASE WHEN NOT {is_unclear} THEN 1 ELSE 0 END"

        columns, time, who = [*entity, order_by, *compared], quote(order_by), ", ".join(map(self.field, entity))
        affected = f"(SELECT {names(entity)} FROM {rows.table} AS c WHERE {bad})"
        ranked = (
            f"SELECT q.entry, row_number() OVER (PARTITION BY {who} ORDER BY {self.field(order_by)} DESC) AS n"
            f" FROM {self._open} AND q.row_key IS NOT NULL AND ({who}) IN {affected}"
            f" AND NOT EXISTS (SELECT 1 FROM {self.entries.table} AS r WHERE r.entry = q.entry)"
        )
        # The affected entities' arriving rows, and the latest entry that stays open for each.
        timeline = (
            f"SELECT {names(columns)}, {waits('_causes')} AS _waits, _position FROM {rows.table}"
            f" WHERE _op <> 'x' AND ({names(entity)}) IN {affected} UNION ALL"
            f" SELECT {', '.join(map(self.field, columns))}, {waits('q.causes')}, NULL"
            f" FROM ({ranked}) AS k CROSS JOIN {self.entries.base} AS q WHERE k.n = 1 AND q.entry = k.entry"
        )
        steps = (
            f"SELECT {names(entity)}, {time}, _position, lag({time}) OVER w AS _previous,"
            f" max(CASE WHEN _position IS NULL THEN {time} END) OVER (PARTITION BY {names(entity)}) AS _stored,"
            f" _waits = 1 AND lag(_waits) OVER w = 1 AND {self.db.all_same_in_window(compared, 'lag')} AS _repeats"
            f" FROM ({timeline}) AS t WINDOW w AS (PARTITION BY {names(entity)} ORDER BY {time})"
        )
        between = f"{rows.base} AS p WHERE {equal(entity, 'p', 's')} AND p.{time} BETWEEN s._previous AND s.{time}"
        rows.mark(
            "x",
            f"c._position IN (SELECT _position FROM ({steps}) AS s WHERE _repeats AND _previous < {time}"
            f" AND (_stored IS NULL OR _stored < {time}) AND (SELECT 1 FROM {between} LIMIT 1) IS NULL)",
        )

    def bad_rows(self) -> Iterator[list[Record]]:
        """Mark them, and yield them in the order they were read, each with its position, causes and key as text."""
        rows = self.rows
        if rows.set_aside():
            yield from self.db.batches(
                f"SELECT {names(rows.shape.columns, 'c')}, _position, _causes, {self.row_key}"
                f" FROM {rows.table} AS c WHERE _op = 'q' ORDER BY _position",
                size=_ENTRIES_AT_ONCE,
            )

    def settle(self) -> int:
        """Returns how many entries this run raised, known ones included."""
        entries, mine = self.entries, f"c.{self._mine}"
        same_entry = f"SELECT 1 FROM {entries.table} AS n WHERE n.entry = c.entry"
        entries.changes.analyze(entries.name)
        entries.mark("x", f"{mine} AND _op = 'i' AND EXISTS ({same_entry} AND n._position < c._position)")
        entries.mark("d", f"{mine} AND _op = 'r' AND NOT EXISTS ({same_entry} AND n._op = 'i')")
        entries.diff([name for name in self.SHAPE.columns if name not in _NOT_COMPARED], among=mine)
        return entries.count(f"{mine} AND _op IN ('i', 'u', '=')")

    def news(self) -> Iterator[Raised]:
        """The entries that the steward has not heard of: neither the record nor its key was open for these reasons."""
        known = f"SELECT 1 FROM {self._open} AND q.row_key = c.row_key AND q.reasons = c.reasons"
        known_entry = f"SELECT 1 FROM {self.entries.base} AS q WHERE q.entry = c.entry AND q.reasons = c.reasons"
        # One index look-up per entry. For NOT EXISTS, stale statistics can make Postgres scan quarantine for each.
        sql = (
            f"SELECT entry, causes, cleaned, place, _position FROM {self.entries.table} AS c WHERE c.{self._mine}"
            f" AND _op IN ('i', 'u') AND ({known} LIMIT 1) IS NULL AND ({known_entry}) IS NULL ORDER BY _position"
        )
        return (Raised(*row) for row in self.db.each_row(sql))

    def losing_parent(self, key: ForeignKey) -> list[Raised]:
        """The entries that stay open and name a parent which this run deletes."""
        is_bereft = self._names_parent(key, "_op = 'd'")
        found = self.db.query(
            f"SELECT entry, causes, cleaned, place FROM {self.rows.changes.candidate(QUARANTINE.name)} AS q"
            f" WHERE q.{self._mine} AND {is_bereft}"
        )
        return [Raised(*row) for row in found]

    def restate(self, entry: str, reasons: str, causes: str) -> None:
        columns, staged = names(QUARANTINE.columns), self.entries.table
        self.db.execute(
            f"INSERT INTO {staged} ({columns}, _op) SELECT {columns}, 'u' FROM {self._open} AND q.entry = $1"
            f" AND NOT EXISTS (SELECT 1 FROM {staged} WHERE entry = $1)",
            entry,
        )
        self.db.execute(f"UPDATE {staged} SET reasons = $1, causes = $2 WHERE entry = $3", reasons, causes, entry)

    def count_orphans(self, *, staged: bool) -> int:
        """The entries with an unknown parent, in production or after the run."""
        entries = self.rows.changes.candidate(QUARANTINE.name) if staged else self.entries.base
        sql = f"SELECT count(*) FROM {entries} AS q WHERE q.{self._mine} AND {self.has_cause('reference')}"
        return int(self.db.value(sql)) if self.rows.shape.references else 0

    def purge(self) -> None:
        """Only its own: the other tables of a circle have yet to settle theirs."""
        self.entries.purge(f"c.{self._mine}")

    def growth(self) -> int:
        mine = f"c.{self._mine}"
        return self.entries.count(f"{mine} AND _op = 'i'") - self.entries.count(f"{mine} AND _op = 'd'")


def among_entries(entries: Collection[str]) -> str:
    return one_of("q.entry", entries)


def of_tables(tables: Collection[str]) -> Scope:
    return lambda value_of: one_of(value_of("table_name"), tables)


def count_entries(db: Database, quarantine: str) -> dict[str, int]:
    """By table, in production's quarantine or a candidate's."""
    return dict(db.query(f"SELECT table_name, count(*) FROM {quarantine} AS q GROUP BY 1"))
