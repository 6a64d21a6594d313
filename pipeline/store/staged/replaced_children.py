"""A parent's new record replaces its children. The parent's table notes which have one, and the child's acts on it."""

from collections.abc import Collection, Sequence

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.schema import OWN_KEY
from pipeline.store.correcting.corrections import Correction, numbers_in
from pipeline.store.selections import ACCEPTED, BAD, DELETED, GOOD, Scope, fails_check, without_value
from pipeline.store.shapes import CORRECTED_ROWS
from pipeline.store.sql_text import equal, literal, names, one_of, paired, quote
from pipeline.store.table_changes import TableChanges

_OF_REFERENCE = '"check":"reference"'
_UNREADABLE = fails_check("_causes", "unreadable")


def note_parents(
    rows: TableChanges, latest_by: str | None, last_batch: int, replaced: "ReplacedChildren | None"
) -> None:
    """Call it once each row has its fate. A record from quarantine is not noted: it comes without its children.

    Each key gets the batch that brought the record that counts, and the first of those that have sent it so. A key that
    goes is noted as `d`, and a batch whose record is older than one before it as `x`. Any other batch with the key is
    noted as `?` if its record cannot be read or has no age, as `q` if that is otherwise bad, and as `=` if it is only
    superseded, or waits for a parent of its own.
    """
    db, key, noted = rows.db, names(rows.shape.key), rows.db.staged(f"p_{rows.name}")
    columns = {name: rows.shape.columns[name] for name in rows.shape.key}
    numbers = db.column_definitions({"_batch": "integer", "_since": "integer", "_op": "text"})
    db.create_staged(f"p_{rows.name}", f"{db.column_definitions(columns)}, {numbers}")
    batch = since = "coalesce(c._batch, 0)"
    if rows.has_several_batches():
        twins = f"FROM {rows.table} AS t WHERE {equal(rows.shape.key, 't', 'c')} AND t._causes IS NULL"
        differed = f"SELECT max(coalesce(t._batch, 0)) {twins} AND NOT ({db.all_same(rows.shape.compared, 't', 'c')})"
        first = f"SELECT min(coalesce(t._batch, 0)) {twins} AND coalesce(t._batch, 0) > coalesce(({differed}), -1)"
        since = f"coalesce(({first}), {batch})"
    pulled = f"FROM {rows.table} AS c WHERE _replayed IS NULL"
    db.execute(f"INSERT INTO {noted} SELECT {key}, {batch}, {since}, _op {pulled} AND {ACCEPTED & GOOD}")
    # A parent that seems to be gone may only have come as a bad row without its key.
    is_nameless = " OR ".join(map(without_value, rows.shape.key))
    is_sure = not rows.count(f"{BAD} AND ({is_nameless})")
    gone = f"SELECT {key} FROM {rows.table} AS c WHERE {DELETED if is_sure else '1 = 0'}"
    gone += f" UNION SELECT {key} FROM {replaced.going}" if replaced else ""
    db.execute(f"INSERT INTO {noted} SELECT {key}, {last_batch:d}, {last_batch:d}, 'd' FROM ({gone}) AS g")
    if latest_by:
        mine, theirs, bad_ones = (db.in_byte_order(names([latest_by], a), rows.shape.columns[latest_by]) for a in "cpb")
        newer = f"AS p WHERE {equal(rows.shape.key, 'p', 'c')} AND {theirs} > {mine}"
        # A copy of an orphan is dropped before it could get the same cause.
        is_held_back = (
            f"EXISTS (SELECT 1 FROM {rows.table} AS b WHERE {equal(rows.shape.key, 'b', 'p')}"
            f" AND coalesce(b._batch, 0) = coalesce(p._batch, 0) AND b._causes IS NOT NULL AND {bad_ones} >= {theirs})"
        )
        earlier = f"{rows.table} {newer} AND NOT {is_held_back} AND coalesce(p._batch, 0) < coalesce(c._batch, 0)"
        older = f"_op = 'x' AND (EXISTS (SELECT 1 FROM {rows.base} {newer}) OR EXISTS (SELECT 1 FROM {earlier}))"
        db.execute(
            f"INSERT INTO {noted} SELECT {key}, {batch}, {batch}, 'x' {pulled} GROUP BY {key}, {batch}"
            f" HAVING count(CASE WHEN {older} THEN 1 END) = count(*)"
        )
    db.create_index(noted, rows.shape.key)
    is_bad = f"replace(_causes, {literal(_OF_REFERENCE)}, '') LIKE '%\"check\":%'"
    is_doubtful = _UNREADABLE + (f" OR {without_value(latest_by)} AND {is_bad}" if latest_by else "")
    any_is = "WHEN count(CASE WHEN {} THEN 1 END) > 0"
    operation = f"CASE {any_is.format(is_doubtful)} THEN '?' {any_is.format(is_bad)} THEN 'q' ELSE '=' END"
    is_noted = f"SELECT 1 FROM {noted} AS n WHERE {equal(rows.shape.key, 'n', 'c')} AND n._batch = {batch}"
    db.execute(
        f"INSERT INTO {noted} SELECT {key}, {batch}, {batch}, {operation} {pulled}"
        f" AND (_op = 'x' OR _causes IS NOT NULL) AND NOT ({is_nameless}) AND NOT EXISTS ({is_noted})"
        f" GROUP BY {key}, {batch}"
    )
    db.analyze(noted)


class ReplacedChildren:
    """Once the rows are compared, `choose` those that go. Once they are accounted for, `delete` the published ones."""

    def __init__(
        self,
        rows: TableChanges,
        key: ForeignKey,
        first_batch: int,
        trusted: Collection[int] | None,
        *,
        of_bad_too: bool,
    ) -> None:
        """`first_batch` is the child's number for the parent's first.

        Where it is not certain that each parent comes with all its children, only a new or changed one counts, and only
        in the `trusted` batches. With `of_bad_too`, the children were read whatever is wrong with their parent.
        """
        self._rows, self._db, self._key = rows, rows.db, key
        self._parents, self._batch = f"{rows.db.staged(f'p_{key.parent}')} AS n", f"n._batch + {first_batch:d}"
        # A bad record without any child may be a stub.
        bad_parents = f"SELECT {names(key.parent_columns)} FROM {self._parents} WHERE n._op = 'q'"
        has_child = (
            f"({names(key.parent_columns, 'n')}, {self._batch}) IN (SELECT {names(key.columns)}, coalesce(_batch, 0)"
            f" FROM {rows.table} WHERE _replayed IS NULL AND ({names(key.columns)}) IN ({bad_parents}))"
        )
        is_whole = f"n._op NOT IN ('x', '?') AND (n._op <> 'q' OR {has_child})"
        self._replaces = "n._op <> 'x'" if of_bad_too else is_whole
        if trusted is not None:
            self._batch = f"n._since + {first_batch:d}"
            is_trusted = f"{self._batch} IN ({', '.join(map(str, trusted or [-1]))})"
            self._replaces = f"(n._op = 'd' OR n._op IN ('i', 'u') AND {is_trusted})"
        self._columns = list(dict.fromkeys([*rows.shape.key, *key.columns]))
        self.going = rows.db.staged(f"r_{rows.name}")

    @property
    def scope(self) -> Scope:
        """The children of the parents that have a new record, or go."""
        parents = f"SELECT {names(self._key.parent_columns)} FROM {self._parents} WHERE {self._replaces}"
        return lambda value_of: f"({', '.join(map(value_of, self._key.columns))}) IN ({parents})"

    def _parent(self, condition: str) -> str:
        return f"EXISTS (SELECT 1 FROM {self._parents} WHERE {paired(self._key.pairs, 'c', 'n')} AND {condition})"

    def drop_outdated(self) -> None:
        """The rows that came with a parent's record that is older than one before it."""
        is_older = self._parent(f"n._op = 'x' AND {self._batch} = coalesce(c._batch, 0)")
        self._rows.mark("x", f"c._replayed IS NULL AND {is_older}")

    def choose(self, corrections: Sequence[Correction]) -> int:
        """As if the batches were loaded one by one. Returns how many rows stay only because a bad one may be them."""
        rows, db, key = self._rows, self._db, names(self._rows.shape.key)
        types = {name: rows.shape.columns[name] for name in self._columns}
        # A row is listed once for each batch that lacks it.
        db.create_staged(f"r_{rows.name}", db.column_definitions(types | {"_batch": "integer"}))
        twin = f"SELECT 1 FROM {rows.table} AS t WHERE {equal(rows.shape.key, 't', 'c')}"

        def choose_from(table: str, condition: str) -> None:
            """Those that their parent's new record comes without. A bad row is there all the same."""
            db.execute(
                f"INSERT INTO {self.going} SELECT {names(self._columns, 'c')}, {self._batch}"
                f" FROM {self._parents} JOIN {table} AS c"
                f" ON {paired(self._key.pairs, 'c', 'n')} WHERE {self._replaces} AND {condition}"
                f" AND NOT EXISTS ({twin} AND coalesce(t._batch, 0) = {self._batch}"
                f" AND (t._causes IS NOT NULL OR {equal(self._key.columns, 't', 'c')}))"
            )

        choose_from(rows.base, f"NOT EXISTS ({twin} AND t._op <> 'x' AND t._causes IS NULL)")
        is_earlier, is_backlog = f"coalesce(c._batch, 0) < {self._batch}", rows.has_several_batches()
        if is_backlog:
            choose_from(rows.table, f"{ACCEPTED & GOOD} AND {is_earlier}")
        db.analyze(self.going)
        self._spare_moved([one.number for one in corrections if one.column_name in self._key.columns])
        spared = self._spare_those_in_doubt()
        if is_backlog:
            rows.mark("x", f"{BAD} AND {self._parent(f'{self._replaces} AND {is_earlier}')}")
        rows.mark("x", f"{GOOD} AND ({key}) IN (SELECT {key} FROM {self.going})")
        return spared

    def _spare(self, condition: str) -> None:
        self._db.execute(f"DELETE FROM {self.going} AS c WHERE {condition}")

    def _spare_moved(self, corrections: Collection[int]) -> None:
        """A row that a steward has given another parent is not read along with that one."""
        sql = f"SELECT row_key, corrections FROM {self._rows.changes.base(CORRECTED_ROWS.name)} WHERE table_name = $1"
        entries = self._db.query(sql, self._rows.name) if corrections else []
        if moved := [key for key, marks in entries if key and set(numbers_in(marks)) & set(corrections)]:
            self._spare(one_of(self._db.key_text(self._rows.shape, "c"), moved))

    def _spare_those_in_doubt(self) -> int:
        """A bad row whose key is not known may be any row that its batch lacks and that agrees with what is known."""
        rows, columns = self._rows, [name for name in self._columns if name != OWN_KEY]
        nameless = " OR ".join("1 = 1" if name == OWN_KEY else f"{quote(name)} IS NULL" for name in rows.shape.key)
        bad = f"FROM {rows.table} WHERE _op <> 'x' AND _causes IS NOT NULL AND ({nameless} OR {_UNREADABLE})"
        is_known = {name: f"CASE WHEN {quote(name)} IS NULL OR {_UNREADABLE} THEN 0 ELSE 1 END" for name in columns}

        kinds_of_doubt = self._db.query(f"SELECT DISTINCT {', '.join(is_known.values())} {bad}")
        if not kinds_of_doubt:
            return 0
        count_going = f"SELECT count(*) FROM (SELECT DISTINCT {names(rows.shape.key)} FROM {self.going}) AS g"
        before = self._db.value(count_going)
        for flags in kinds_of_doubt:
            known = "".join(f", {quote(name)}" for name, flag in zip(columns, flags, strict=True) if flag)
            alike = "".join(f" AND {is_known[name]} = {flag}" for name, flag in zip(columns, flags, strict=True))
            self._spare(f"(_batch{known}) IN (SELECT coalesce(_batch, 0){known} {bad}{alike})")
        return int(before - self._db.value(count_going))

    def delete(self) -> int:
        rows, key = self._rows, names(self._rows.shape.key)
        return rows.delete_published(
            f"(SELECT DISTINCT {key} FROM {self.going}) AS g"
            f" CROSS JOIN {rows.base} AS p WHERE {equal(rows.shape.key, 'p', 'g')} AND NOT EXISTS"
            f" (SELECT 1 FROM {rows.table} AS c WHERE {equal(rows.shape.key, 'c', 'p')} AND c._op IN ('d', 'k'))"
        )
