"""Turns the rows read for one table into inserts, updates and deletes. Each step is SQL over the whole pull."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.schema import OWN_KEY
from pipeline.records import EXAMPLES, Cause, Counts
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database, Record
from pipeline.store.selections import ACCEPTED, ALL, BAD, Sample, Scope, Selection, broken_mark, everything, fails_check
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import all_filled, equal, found_first, literal, names, paired, quote
from pipeline.values import digest, plain_row

if TYPE_CHECKING:
    import pyarrow as pa

_COUNTED_AS = {"i": "inserted", "u": "updated", "=": "unchanged", "x": "duplicate", "q": "quarantined", "d": "deleted"}
_ROWS_READ_AT_ONCE = 50_000
_COUNTED_AT_ONCE = 1000
# Where Postgres expects no such rows, it may repeat a whole subquery for each that it finds.
WORTH_STATISTICS = 200


class TableChanges:
    def __init__(self, changes: ChangeSet, name: str) -> None:
        self.changes = changes
        self.db = changes.db
        self.name = name
        self.shape = changes.shape(name)
        self.table = changes.table(name)
        self.base = changes.base(name)
        self._key = names(self.shape.key)
        self._staged_twin = f"SELECT 1 FROM {self.table} AS c WHERE {equal(self.shape.key, 'c', 'p')}"
        # To follow FROM: the published row `p` with the key of the staged row `c`, and all such pairs.
        self.published_twin = f"{self.base} AS p WHERE {equal(self.shape.key, 'p', 'c')}"
        self.pairs = f"{self.table} AS c CROSS JOIN {self.published_twin}"

    @property
    def published_key(self) -> Selection:
        return Selection(f"EXISTS (SELECT 1 FROM {self.published_twin})")

    @property
    def repeats(self) -> Selection:
        """The rows that `number_repeats` has numbered."""
        return Selection(
            f"(_position IS NOT NULL AND {self._key} LIKE '%-%')" if self.shape.key == (OWN_KEY,) else "1 = 0"
        )

    def load(self, rows: "pa.Table") -> None:
        self.db.load(self.table, rows)

    def change(self, sql: str) -> int:
        """For a statement that gives rows their fate. Returns how many."""
        changed = self.db.execute(sql)
        if changed > WORTH_STATISTICS:
            self.db.analyze(self.table, ["_op", "_causes"])
        return changed

    def mark(self, operation: str, condition: str) -> int:
        return self.change(f"UPDATE {self.table} AS c SET _op = '{operation}' WHERE {condition}")

    def add_cause(self, cause: Cause, condition: str) -> int:
        added = f"coalesce(_causes, '') || {literal(cause.line)}"
        return self.change(f"UPDATE {self.table} AS c SET _causes = {added} WHERE {condition}")

    def set_aside(self) -> int:
        """From here on the bad rows count as quarantined."""
        return 0 if self.changes.as_loaded(self.name) else self.mark("q", BAD)

    def count(self, selection: str = ALL) -> int:
        return int(self.db.value(f"SELECT count(*) FROM {self.table} AS c WHERE {selection}"))

    def count_each(self, selections: Iterable[Selection]) -> dict[Selection, int]:
        """In one pass for many."""
        wanted, found = list(dict.fromkeys(selections)), list[int]()
        for start in range(0, len(wanted), _COUNTED_AT_ONCE):
            found += self.db.count_where(f"{self.table} AS c", wanted[start : start + _COUNTED_AT_ONCE])
        return dict(zip(wanted, found, strict=True))

    def counts(self, read: int) -> Counts:
        return Counts(read=read, **{_COUNTED_AS[op]: rows for op, rows in self.changes.operations(self.name).items()})

    def updates_by_column(self) -> dict[str, int]:
        """How many of the updated rows differ in each column, by the comparison that made them updates."""
        columns, updates = self.shape.compared, f"{self.pairs} AND c._op = 'u'"
        counts = self.db.count_where(updates, [f"NOT {self.db.all_same([name], 'p', 'c')}" for name in columns])
        return {name: rows for name, rows in zip(columns, counts, strict=True) if rows}

    def has_several_batches(self) -> bool:
        """It looks for any `_batch`, since that of the first batch is stored as null."""
        return self.db.finds_any(f"SELECT 1 FROM {self.table} WHERE _batch IS NOT NULL")

    def count_by_batch(self, selection: Selection) -> dict[int, int]:
        sql = f"SELECT coalesce(_batch, 0), count(*) FROM {self.table} AS c WHERE {selection} GROUP BY 1"
        return dict(self.db.query(sql))

    def count_broken(self, rules: Collection[int]) -> Counter[int]:
        sql = f"SELECT _broken, count(*) FROM {self.table} WHERE _broken IS NOT NULL GROUP BY _broken"
        tallies = self.db.query(sql) if rules else []
        return Counter({rule: sum(rows for marks, rows in tallies if broken_mark(rule) in marks) for rule in rules})

    def causes(self) -> list[Cause]:
        found = self.db.query(f"SELECT DISTINCT _causes FROM {self.table} AS c WHERE {BAD} ORDER BY 1")
        lines = dict.fromkeys(line for (lines,) in found for line in lines.split("\n")[:-1])
        return [Cause.model_validate_json(line) for line in lines]

    def sample(self, selection: Selection) -> Sample:
        kinds = self.shape.columns
        rest = f"FROM {self.table} AS c WHERE {selection} ORDER BY {self.db.key_order(self.shape)}"
        count, signature = 0, ""
        for batch in self.db.batches(f"SELECT {self._key} {rest}"):
            count, signature = count + len(batch), digest(signature, batch)
        first = self.db.query(f"SELECT {names(kinds)} {rest} LIMIT {EXAMPLES}") if count else []
        return Sample(count, tuple(plain_row(row, kinds) for row in first), signature)

    def read(self, selection: Selection, columns: Iterable[str] = ()) -> Iterator[list[Record]]:
        sql = f"SELECT {names(columns or self.shape.columns)} FROM {self.table} AS c WHERE {selection}"
        return self.db.batches(sql, size=_ROWS_READ_AT_ONCE)

    def read_unpulled(self) -> Iterator[list[Record]]:
        """The published rows that the change table does not mention."""
        sql = f"SELECT {names(self.shape.columns)} FROM {self.base} AS p WHERE NOT EXISTS ({self._staged_twin})"
        return self.db.batches(sql, size=_ROWS_READ_AT_ONCE)

    def positions_set_aside(self) -> Iterator[list[Record]]:
        """Those of the bad, duplicate and repeated rows, each with 1 if its fate depends on other rows, or else 0."""
        if self.changes.as_loaded(self.name):
            return iter(())
        fails_by_others = fails_check("_causes", "reference", "duplicate_key", "unreadable")
        flag = f"CASE WHEN _op = 'x' OR {fails_by_others} OR {self.repeats} THEN 1 ELSE 0 END"
        return self.db.batches(f"SELECT _position, {flag} FROM {self.table} WHERE _op IN ('q', 'x') OR {self.repeats}")

    def stage_keys(self, prefix: str, parts: Iterable["pa.Table"]) -> str:
        """Puts a list of this table's keys into the change set, and returns its name."""
        db, name = self.db, f"{prefix}_{self.name}"
        db.create_staged(name, db.column_definitions({key: self.shape.columns[key] for key in self.shape.key}))
        for part in filter(len, parts):
            db.load(db.staged(name), part)
        db.analyze(db.staged(name))
        return db.staged(name)

    def number_repeats(self, *, is_one_pull: bool = False) -> None:
        """For a key made from the content: the second row like it in a pull gets the ending -2, and so on."""
        key, table, batch = self._key, self.table, "" if is_one_pull else ", _batch"
        numbered = (
            f"SELECT {key}, _position, row_number() OVER (PARTITION BY {key}{batch} ORDER BY _position) AS n"
            f" FROM {table} WHERE {key} IN (SELECT {key} FROM {table} GROUP BY {key} HAVING count(*) > 1)"
        )
        self.db.execute(
            f"UPDATE {table} AS c SET {key} = c.{key} || '-' || CAST(r.n AS text) FROM ({numbered}) AS r"
            f" WHERE c.{key} = r.{key} AND c._position = r._position AND r.n > 1"
        )

    def keep_published(self, columns: Sequence[str]) -> None:
        """For a key that is published, take these columns' values from there."""
        kept = ", ".join(f"{name} = (SELECT p.{name} FROM {self.published_twin})" for name in map(quote, columns))
        if columns and self.changes.is_published(self.name):
            self.db.execute(f"UPDATE {self.table} AS c SET {kept} WHERE {self.published_key}")

    def diff(self, compared: Sequence[str] | None = None, among: str = ALL) -> None:
        if self.changes.is_published(self.name) and self.db.finds_any(f"SELECT 1 FROM {self.base} AS p"):
            same = self.db.all_same(self.shape.compared if compared is None else compared, "p", "c")
            self.change(
                f"UPDATE {self.table} AS c SET _op = (SELECT CASE WHEN {same} THEN '=' ELSE 'u' END"
                f" FROM {self.published_twin}) WHERE _op = 'i' AND {among} AND {self.published_key}"
            )

    def orphans(self, key: ForeignKey) -> Selection:
        """The condition that a row names a parent that is neither published nor about to be.

        A parent that is about to be deleted counts, because `keep_referenced` then keeps it. As in SQL, a row with an
        empty column in the reference names none.
        """
        is_parent = paired(key.pairs, "c", "p")
        condition = (
            f"{ACCEPTED} AND {all_filled(key.columns, 'c')}"
            f" AND NOT EXISTS (SELECT 1 FROM {self.changes.base(key.parent)} AS p WHERE {is_parent})"
        )
        if key.parent in self.changes.tables:
            arriving = f"{self.changes.table(key.parent)} AS p WHERE {is_parent}"
            condition += f" AND NOT EXISTS (SELECT 1 FROM {arriving} AND p._op = 'i' AND p._causes IS NULL)"
        return Selection(condition)

    def all_have_parents(self, key: ForeignKey, values: Collection[int | str]) -> bool:
        """For a reference of one column."""
        (column,) = key.columns
        typed = [self.db.cast(literal(str(value)), self.shape.columns[column]) for value in values]
        rows = " UNION ALL ".join(f"SELECT {value} AS {quote(column)}, 'i' AS _op" for value in typed)
        return not values or not self.db.finds_any(f"SELECT 1 FROM ({rows}) AS c WHERE {self.orphans(key)}")

    def count_published(self, scope: Scope) -> int:
        return int(self.db.value(f"SELECT count(*) FROM {self.base} AS p WHERE {scope(_published)}"))

    def add_deletions(self, scope: Scope = everything) -> int:
        """Delete the published rows that the pull speaks for and did not bring."""
        if not self.changes.is_published(self.name):
            return 0
        return self.delete_published(f"{self.base} AS p WHERE {scope(_published)} AND NOT EXISTS ({self._staged_twin})")

    def delete_published(self, rows: str) -> int:
        """Stage a deletion for each row of a FROM clause, which calls the published rows `p`. Returns how many."""
        gone = found_first(f"SELECT {names(self.shape.columns, 'p')}, 'd' AS _op FROM {rows}")
        return self.change(f"INSERT INTO {self.table} ({names(self.shape.columns)}, _op) {gone}")

    def cancel_deletions(self, known: Sequence[str], unknown: Sequence[str]) -> None:
        """Keep the rows that agree in `known` with a quarantined row that lacks any of `unknown`."""
        lacking = " OR ".join(f"{quote(name)} IS NULL" for name in unknown)
        bad = f"SELECT {names(known)} FROM {self.table} WHERE _op = 'q' AND ({lacking})"
        self.mark("k", f"_op = 'd' AND ({names(known)}) IN ({bad})")

    def purge(self, among: str = ALL) -> None:
        """Leave only what changes production."""
        if not self.changes.as_loaded(self.name):
            self.db.execute(f"DELETE FROM {self.table} AS c WHERE _op NOT IN ('i', 'u', 'd') AND {among}")
        # A new table's rows are all inserts, so statistics that were taken of them still hold.
        if self.changes.is_published(self.name):
            self.changes.analyze(self.name)

    def number_new_rows(self, last: int) -> int:
        """Fill the surrogate of a settled table. Returns the last number that it has given out."""
        surrogate = quote(self.shape.surrogate or "")
        self.db.execute(
            f"UPDATE {self.table} AS c SET {surrogate} = (SELECT p.{surrogate} FROM {self.published_twin})"
            " WHERE _op = 'u'"
        )
        last += number_rows(self.db, self.table, self.shape, last, "_op = 'i'", "coalesce(_batch, 0)")
        self.db.create_index(self.table, [self.shape.surrogate or ""])
        return last

    def profile_after(self, rows: int, nulls: dict[str, int]) -> tuple[int, dict[str, int]]:
        """The candidate's row and null counts, from production's and the change alone."""
        if nulls.keys() != set(self.shape.measured) or self.changes.is_rebuilt(self.name):
            rows, nulls = null_counts(self.db, self.shape, f"{self.base} AS p")
        if tally := self.changes.as_loaded(self.name):
            return rows + tally.rows, {name: nulls[name] + tally.rows - tally.filled[name] for name in nulls}
        added, added_nulls = null_counts(self.db, self.shape, f"{self.table} AS p WHERE _op IN ('i', 'u')")
        if not rows:
            return added, added_nulls
        replaced, replaced_nulls = null_counts(self.db, self.shape, f"{self.pairs} AND c._op IN ('u', 'd')")
        return rows + added - replaced, {name: nulls[name] + added_nulls[name] - replaced_nulls[name] for name in nulls}


def null_counts(db: Database, shape: Shape, rows: str) -> tuple[int, dict[str, int]]:
    """How many rows `rows` (a FROM clause that calls them `p`) has, and the nulls in each column."""
    columns = shape.measured
    counts = "".join(f", count(*) FILTER (WHERE p.{quote(name)} IS NULL)" for name in columns)
    total, *nulls = db.query(f"SELECT count(*){counts} FROM {rows}")[0]
    return total, dict(zip(columns, nulls, strict=True))


def _published(column: str) -> str:
    return f"p.{quote(column)}"


def content_digest(changes: ChangeSet) -> str:
    """Equal for two settled change sets that would do the very same."""
    content = digest(changes.contract.model_dump())
    dated = [*changes.contract.models_on_history, *changes.contract.downstream(changes.contract.models_on_history)]
    time = changes.db.timestamp(changes.time)
    for rows in (TableChanges(changes, name) for name in changes.tables):
        # The time that `history()` gives to the run's own changes is another in every run.
        values = (
            f"nullif({quote(name)}, {time})" if rows.name in dated and kind == "timestamp" else quote(name)
            for name, kind in rows.shape.columns.items()
        )
        order = rows.db.key_order(rows.shape)
        for batch in rows.db.batches(f"SELECT _op, {', '.join(values)} FROM {rows.table} AS c ORDER BY {order}"):
            content = digest(content, rows.name, batch)
    return content


def number_rows(db: Database, table: str, shape: Shape, last: int, condition: str = "1 = 1", *first: str) -> int:
    """In key order, so that both databases give the same numbers. Returns how many."""
    order = ", ".join([*first, db.key_order(shape)])
    numbered = (
        f"SELECT {names(shape.key)}, row_number() OVER (ORDER BY {order}) AS _number FROM {table} WHERE {condition}"
    )
    return db.execute(
        f"UPDATE {table} AS c SET {quote(shape.surrogate or '')} = {last} + n._number FROM ({numbered}) AS n"
        f" WHERE {equal(shape.key, 'c', 'n')}"
    )
