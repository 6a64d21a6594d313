"""Turns the rows read for one table into inserts, updates and deletes. Each step is SQL over the whole pull."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pipeline.records import EXAMPLES, Cause
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import equal, literal, names, quote
from pipeline.values import Row, digest, plain_row

_ADD_CAUSE = "_causes = coalesce(_causes, '') || $1"


@dataclass(frozen=True)
class Selection:
    """Some rows of a table: how many, the first few, and a signature of all their keys."""

    count: int
    examples: list[Row]
    signature: str


class StagedTable:
    def __init__(self, changes: ChangeSet, name: str) -> None:
        self.changes = changes
        self.db = changes.db
        self.name = name
        self.shape = changes.shape(name)
        self.table = changes.table(name)
        self.base = changes.base(name)
        self._key = names(self.shape.key)
        self._key_order = self.db.key_order(self.shape)
        self._published_twin = f"{self.base} AS p WHERE {equal(self.shape.key, 'p', 'c')}"

    def mark(self, operation: str, condition: str, *parameters: object) -> int:
        return self.db.execute(f"UPDATE {self.table} AS c SET _op = '{operation}' WHERE {condition}", *parameters)

    def add_cause(self, cause: Cause, condition: str) -> int:
        return self.db.execute(f"UPDATE {self.table} AS c SET {_ADD_CAUSE} WHERE {condition}", cause.line)

    def count(self, condition: str = "1 = 1") -> int:
        return int(self.db.value(f"SELECT count(*) FROM {self.table} AS c WHERE {condition}"))

    def has_several_batches(self) -> bool:
        """The first batch is stored as null."""
        return bool(self.db.query(f"SELECT 1 FROM {self.table} WHERE _batch IS NOT NULL LIMIT 1"))

    def count_by_batch(self, condition: str) -> dict[int, int]:
        sql = f"SELECT coalesce(_batch, 0), count(*) FROM {self.table} AS c WHERE {condition} GROUP BY 1"
        return dict(self.db.query(sql))

    def select(self, condition: str) -> Selection:
        kinds = self.shape.columns
        rest = f"FROM {self.table} AS c WHERE {condition} ORDER BY {self._key_order}"
        count, signature = 0, ""
        for batch in self.db.batches(f"SELECT {self._key} {rest}"):
            count, signature = count + len(batch), digest(signature, batch)
        first = self.db.query(f"SELECT {names(kinds)} {rest} LIMIT {EXAMPLES}") if count else []
        examples = [plain_row(row, kinds) for row in first]
        return Selection(count, examples, signature)

    def content(self) -> str:
        """A digest of the settled change."""
        content = ""
        for batch in self.db.batches(
            f"SELECT _op, {names(self.shape.columns)} FROM {self.table} AS c ORDER BY {self._key_order}"
        ):
            content = digest(content, batch)
        return content

    def number_repeats(self) -> None:
        """For a key made from the content: the second row like it in a pull gets the ending -2, and so on."""
        key, table = self._key, self.table
        numbered = (
            f"SELECT {key}, _position, row_number() OVER (PARTITION BY {key}, _batch ORDER BY _position) AS n"
            f" FROM {table} WHERE {key} IN (SELECT {key} FROM {table} GROUP BY {key} HAVING count(*) > 1)"
        )
        self.db.execute(
            f"UPDATE {table} AS c SET {key} = c.{key} || '-' || CAST(r.n AS text) FROM ({numbered}) AS r"
            f" WHERE c.{key} = r.{key} AND c._position = r._position AND r.n > 1"
        )

    def keep_published(self, columns: Sequence[str]) -> None:
        """Where these columns are empty, take what is published for the key."""
        kept = ", ".join(
            f"{name} = coalesce({name}, (SELECT p.{name} FROM {self._published_twin}))" for name in map(quote, columns)
        )
        if columns and self.changes.is_published(self.name):
            self.db.execute(f"UPDATE {self.table} AS c SET {kept}")

    def diff(self, compared: Sequence[str] | None = None, among: str = "1 = 1") -> None:
        if self.changes.is_published(self.name) and self.db.query(f"SELECT 1 FROM {self.base} AS p LIMIT 1"):
            same = self.db.all_same(self.shape.compared if compared is None else compared, "p", "c")
            self.db.execute(
                f"UPDATE {self.table} AS c SET _op = (SELECT CASE WHEN {same} THEN '=' ELSE 'u' END"
                f" FROM {self._published_twin}) WHERE _op = 'i' AND {among}"
                f" AND EXISTS (SELECT 1 FROM {self._published_twin})"
            )

    def orphans(self, column: str) -> str:
        """The condition that `column` names a parent that is neither published nor about to be.

        A parent that is about to be deleted counts, because `keep_referenced` then keeps it.
        """
        parent, key = self.shape.references[column]
        value, key = f"c.{quote(column)}", quote(key)
        condition = (
            f"c._op IN ('i', 'u', '=') AND {value} IS NOT NULL"
            f" AND NOT EXISTS (SELECT 1 FROM {self.changes.base(parent)} AS p WHERE p.{key} = {value})"
        )
        if parent in self.changes.tables:
            arriving = f"{self.changes.table(parent)} AS n WHERE n.{key} = {value}"
            condition += f" AND NOT EXISTS (SELECT 1 FROM {arriving} AND n._op = 'i' AND n._causes IS NULL)"
        return condition

    def all_have_parents(self, column: str, values: Collection[int | str]) -> bool:
        typed = [self.db.cast(literal(str(value)), self.shape.columns[column]) for value in values]
        rows = " UNION ALL ".join(f"SELECT {value} AS {quote(column)}, 'i' AS _op" for value in typed)
        return not values or not self.db.query(f"SELECT 1 FROM ({rows}) AS c WHERE {self.orphans(column)} LIMIT 1")

    def quarantine_orphans(self, causes: dict[str, Cause]) -> None:
        """Repeats for a table that refers to itself, where a row set aside orphans its children."""
        recursive = any(self.shape.references[column][0] == self.name for column in causes)
        while True:
            found = sum(
                self.add_cause(
                    cause, f"{self.orphans(column)} AND replace(coalesce(_causes, ''), $1, '') = coalesce(_causes, '')"
                )
                for column, cause in causes.items()
            )
            if not (found and recursive):
                return

    def add_deletions(self, covered: str = "1 = 1") -> int:
        """Delete the published rows (`p`) that the pull covers and did not bring."""
        if not self.changes.is_published(self.name):
            return 0
        return self.db.execute(
            f"INSERT INTO {self.table} ({names(self.shape.columns)}, _op)"
            f" SELECT {names(self.shape.columns, 'p')}, 'd' FROM {self.base} AS p WHERE {covered}"
            f" AND NOT EXISTS (SELECT 1 FROM {self.table} AS c WHERE {equal(self.shape.key, 'c', 'p')})"
        )

    def cancel_deletions(self, known: Sequence[str], unknown: Sequence[str]) -> None:
        """Keep the rows that agree in `known` with a quarantined row that lacks any of `unknown`."""
        lacking = " OR ".join(f"{quote(name)} IS NULL" for name in unknown)
        bad = f"SELECT {names(known)} FROM {self.table} WHERE _op = 'q' AND ({lacking})"
        self.mark("k", f"_op = 'd' AND ({names(known)}) IN ({bad})")

    def keep_referenced(self, child: str, column: str) -> int:
        """Cancel the deletion of rows that `child` will still refer to, marking them `k`."""
        shape = self.changes.shape(child)
        key, column = f"c.{quote(shape.references[column][1])}", quote(column)
        staying, kept = f"SELECT 1 FROM {self.changes.base(child)} AS k WHERE k.{column} = {key}", 0
        if child in self.changes.tables:
            change = self.changes.table(child)
            replaced = f"SELECT 1 FROM {change} AS n WHERE {equal(shape.key, 'n', 'k')} AND n._op <> 'k'"
            staying += f" AND NOT EXISTS ({replaced})"
            kept = self.mark("k", f"c._op = 'd' AND {key} IN (SELECT {column} FROM {change} WHERE _op IN ('i', 'u'))")
        return kept + self.mark("k", f"c._op = 'd' AND EXISTS ({staying})")

    def purge(self) -> None:
        """Leave only what changes production."""
        self.db.execute(f"DELETE FROM {self.table} WHERE _op NOT IN ('i', 'u', 'd')")
        self.db.analyze(self.table)

    def number_new_rows(self, last: int) -> int:
        """Fill the surrogate of a settled table. Returns the last number that it has given out."""
        surrogate = quote(self.shape.surrogate or "")
        self.db.execute(
            f"UPDATE {self.table} AS c SET {surrogate} = (SELECT p.{surrogate} FROM {self._published_twin})"
            " WHERE _op = 'u'"
        )
        last += number_rows(self.db, self.table, self.shape, last, "_op = 'i'", "coalesce(_batch, 0)")
        self.db.create_index(self.table, [self.shape.surrogate or ""])
        return last

    def null_counts(self, rows: str) -> tuple[int, dict[str, int]]:
        """How many rows `rows` (a FROM clause that calls them `r`) has, and the nulls in each column."""
        columns = self.shape.measured
        total, *filled = self.db.query(
            f"SELECT count(*), {', '.join(f'count(r.{quote(n)})' for n in columns)} FROM {rows}"
        )[0]
        return total, {name: total - count for name, count in zip(columns, filled, strict=True)}

    def profile_after(self, rows: int, nulls: dict[str, int]) -> tuple[int, dict[str, int]]:
        """The candidate's row and null counts, from production's and the change alone."""
        if nulls.keys() != set(self.shape.measured) or self.changes.is_rebuilt(self.name):
            rows, nulls = self.null_counts(f"{self.base} AS r")
        added, added_nulls = self.null_counts(f"{self.table} AS r WHERE _op IN ('i', 'u')")
        if not rows:
            return added, added_nulls
        replaced, replaced_nulls = self.null_counts(
            f"{self.table} AS c CROSS JOIN {self.base} AS r WHERE c._op IN ('u', 'd') AND"
            f" {equal(self.shape.key, 'r', 'c')}"
        )
        return rows + added - replaced, {name: nulls[name] + added_nulls[name] - replaced_nulls[name] for name in nulls}


def keep_referenced(changes: ChangeSet, settled: Collection[str]) -> dict[str, tuple[Selection, int, list[str]]]:
    """Cancel each deletion that would orphan a row of one of the `settled` tables.

    For each referenced table with deletions: the rows kept, how many still go, and the tables that refer to it.
    """
    found = {}
    # Children first, since a child that is kept in turn keeps its parent.
    for name in reversed(changes.contract.tables):
        links = [
            (child.name, column)
            for child in changes.contract.tables.values()
            for column, (parent, _) in child.references.items()
            if parent == name and child.name in settled
        ]
        if links and name in changes.tables and (rows := StagedTable(changes, name)).count("_op = 'd'"):
            while sum(rows.keep_referenced(child, column) for child, column in links):
                pass
            found[name] = (rows.select("_op = 'k'"), rows.count("_op = 'd'"), sorted({child for child, _ in links}))
            rows.purge()
    return found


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
