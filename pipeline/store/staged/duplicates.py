"""Rows of one run that share a key. Within a pull they are copies or in conflict; between pulls, the later wins."""

from pipeline.records import Cause
from pipeline.store.sql_text import equal, names, quote
from pipeline.store.table_changes import TableChanges

_PULL = "coalesce(_batch, 0)"


class Duplicates:
    def __init__(self, rows: TableChanges, latest_by: str | None, *, may_repeat: bool) -> None:
        self._rows, self._key, self._latest_by = rows, names(rows.shape.key), latest_by
        repeats = f"SELECT 1 FROM {rows.table} GROUP BY {self._key} HAVING count(*) > 1"
        self._any = may_repeat and rows.db.finds_any(repeats)

    def _age(self, alias: str = "") -> str:
        column = self._latest_by or ""
        return self._rows.db.in_byte_order(names([column], alias), self._rows.shape.columns[column])

    def _repeated(self, columns: str, among: str) -> str:
        groups = f"SELECT {columns} FROM {self._rows.table} WHERE {among} GROUP BY {columns} HAVING count(*) > 1"
        return f"{among} AND ({columns}) IN ({groups})"

    def _where(self, window: str, test: str, among: str) -> str:
        """The condition that a row shares its key, and that the window function's value passes the test."""
        values = f"SELECT _position, {window} AS n FROM {self._rows.table} WHERE {self._repeated(self._key, among)}"
        return f"_position IN (SELECT _position FROM ({values}) AS v WHERE n {test})"

    def within_pulls(self, conflict: Cause) -> None:
        if not self._any:
            return
        rows, rivals, fresh = self._rows, f"{self._key}, {_PULL}", "_op = 'i'"
        # A model's rows have none so far, since numbering them costs nearly as much as writing them.
        rows.db.execute(f"UPDATE {rows.table} SET _position = {rows.db.ROW_ADDRESS} WHERE _position IS NULL")
        if self._latest_by:
            older = self._where(
                f"rank() OVER (PARTITION BY {rivals} ORDER BY {self._age()} DESC NULLS LAST)", "> 1", fresh
            )
            # A bad row whose age could not be read may be the latest, so it is not dropped as older.
            rows.mark("x", f"{older} AND ({quote(self._latest_by)} IS NOT NULL OR _causes IS NULL)")
        content = f"{names(rows.shape.columns)}, _causes, {_PULL}"
        rows.mark("x", self._where(f"row_number() OVER (PARTITION BY {content} ORDER BY _position)", "> 1", fresh))
        rows.add_cause(conflict, self._repeated(rivals, fresh))

    def _other(self, alias: str, side: str, condition: str) -> str:
        """The condition that an earlier or later pull has such a row for the key."""
        pulls = f"coalesce({alias}._batch, 0) {side} coalesce(c._batch, 0)"
        twin = equal(self._rows.shape.key, alias, "c")
        return f"EXISTS (SELECT 1 FROM {self._rows.table} AS {alias} WHERE {twin} AND {pulls} AND {condition})"

    def _ageless_since(self, batch: str) -> str:
        """A good row without an age replaces any before it, and is replaced by any."""
        ageless = f"a._op <> 'x' AND a._causes IS NULL AND {self._age('a')} IS NULL"
        return self._other("a", "<", f"{ageless} AND coalesce(a._batch, 0) > {batch}")

    def drop_older_than_published(self) -> None:
        """Call it once it is known which rows are bad."""
        if self._latest_by:
            rows = self._rows
            older = f"EXISTS (SELECT 1 FROM {rows.published_twin} AND {self._age('p')} > {self._age('c')})"
            if self._any:
                older += f" AND NOT {self._ageless_since('-2')}"  # Since before any batch, replays included.
            rows.mark("x", f"_op <> 'x' AND {older}")

    def between_pulls(self) -> None:
        """As if they were loaded one by one: a later row ends a bad one, but only a good one replaces a good one."""
        rows = self._rows
        if not self._any or not rows.has_several_batches():
            return
        bad, good = "_op <> 'x' AND _causes IS NOT NULL", "_op <> 'x' AND _causes IS NULL"
        order = f"{_PULL} DESC"
        if self._latest_by:
            mine, theirs = self._age("c"), self._age("n")
            ended = self._other("n", ">", f"NOT coalesce({mine} > {theirs}, 1 = 0)")
            stands = f"n._op <> 'x' AND n._causes IS NULL AND NOT {self._ageless_since('coalesce(n._batch, 0)')}"
            older = self._other("n", "<", f"{theirs} > {mine} AND {stands}")
            rows.mark("x", f"{bad} AND ({ended} OR {older})")
            last_ageless = f"max(CASE WHEN {quote(self._latest_by)} IS NULL THEN {_PULL} END)"
            rows.mark("x", self._where(f"{last_ageless} OVER (PARTITION BY {self._key}) - {_PULL}", "> 0", good))
            order = f"{self._age()} DESC NULLS LAST, {order}"
        elif rows.count(bad):
            followed = self._where(f"max({_PULL}) OVER (PARTITION BY {self._key}) - {_PULL}", "> 0", "1 = 1")
            rows.mark("x", f"{bad} AND {followed}")
        if not rows.shape.append_only:
            rows.mark("x", self._where(f"rank() OVER (PARTITION BY {self._key} ORDER BY {order})", "> 1", good))
