"""Bounded samples of a settled change table, and of published rows. The same rows always give the same sample."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pipeline.profiles import Undoing
from pipeline.store.database import Record
from pipeline.store.sql_text import equal, names, placeholders
from pipeline.store.table_changes import TableChanges
from pipeline.values import TIMES, ColumnType, timestamp_text

Columns = dict[str, Sequence[Any]]

# Steps of the golden ratio spread evenly, and fall in with no rhythm of the rows, such as 24 hours.
_PRIME, _STEP = 1_000_003, 618_036
# A position has the record's number in its upper part, and which of the record's rows it is in the lower.
_ROW_NUMBER = f"(c._position / {2**20} + c._position % {2**20})"
_VERSIONS_SEARCHED, _ROWS_TRIED, _VALUES_TRIED = 12, 20, 200


def _comparable(cells: Sequence[Any], kind: ColumnType) -> Sequence[Any]:
    """A column's values in a form that is the same from either database."""
    if kind in TIMES:
        distinct = set(cells) - {None}
        texts = {cell: timestamp_text(cell) if isinstance(cell, datetime) else str(cell) for cell in distinct}
        return list(map(texts.get, cells))
    convert = {"decimal": float, "boolean": bool}.get(kind)
    return [None if cell is None else convert(cell) for cell in cells] if convert else cells


def _percent(size: int, rows: int) -> float:
    """To two digits, so that many pulls need few cases in a statement."""
    return float(f"{min(100, 100 * size / rows):.2g}")


class RowSamples:
    def __init__(self, rows: TableChanges, columns: Sequence[str]) -> None:
        self._rows, self._db, self._columns = rows, rows.db, columns

    def _as_columns(self, records: Sequence[Record], start: int = 0) -> Columns:
        cells = list(zip(*records, strict=True))[start:] or [()] * len(self._columns)
        kinds = self._rows.shape.columns
        return {name: _comparable(column, kinds[name]) for name, column in zip(self._columns, cells, strict=False)}

    def _by_pull(self, select: str, counts: Mapping[int, int], size: int) -> dict[int, list[Record]]:
        """About `size` rows of each pull, in one reading. `counts` has how many there are to choose from.

        `select` is the columns and the rest of a query, which ends in a condition.
        """
        if not counts:
            return {}
        by_share: dict[float, list[int]] = defaultdict(list)
        for pull, rows in counts.items():
            by_share[_percent(size, rows)].append(pull)
        chosen = " ".join(
            f"WHEN coalesce(c._batch, 0) IN ({', '.join(map(str, pulls))}) THEN {_PRIME * share / 100:.0f}"
            for share, pulls in by_share.items()
        )
        sql = (
            f"SELECT coalesce(c._batch, 0), {select} AND c._replayed IS NULL"
            f" AND {_ROW_NUMBER} % {_PRIME} * {_STEP} % {_PRIME} < CASE {chosen} ELSE 0 END ORDER BY c._position"
        )
        found: dict[int, list[Record]] = defaultdict(list)
        for record in self._db.query(sql):
            found[record[0]].append(record)
        return found

    def new(self, counts: Mapping[int, int], size: int) -> dict[int, Columns]:
        select = f"{names(self._columns, 'c')} FROM {self._rows.table} AS c WHERE c._op = 'i'"
        found = self._by_pull(select, counts, size)
        return {pull: self._as_columns(records, 1) for pull, records in found.items()}

    def updated(self, counts: Mapping[int, int], size: int, since: int) -> dict[int, tuple[Columns, Columns]]:
        """As published and as they would be, leaving out rows that were last written before version `since`."""
        pairs = f"FROM {self._rows.pairs} AND c._op = 'u' AND p._version >= {since:d}"
        # One side at a time, as a result cannot have twice the columns of the widest table.
        old, new = (self._by_pull(f"{names(self._columns, side)} {pairs}", counts, size) for side in "pc")
        return {pull: (self._as_columns(old[pull], 1), self._as_columns(new[pull], 1)) for pull in new}

    def keeps_values(self, column: str) -> bool:
        """Whether some of the column's values are in as many updated rows as before, give or take a row."""
        name, pairs = names([column]), f"{self._rows.pairs} AND c._op = 'u'"
        tried = f"SELECT DISTINCT p.{name} AS v FROM {pairs} AND p.{name} <> c.{name} LIMIT {_ROWS_TRIED}"
        sides = " UNION ALL ".join(
            f"SELECT {side}.{name} AS v, {sign} AS n FROM {pairs} AND {side}.{name} IN (SELECT v FROM tried)"
            for side, sign in (("p", -1), ("c", 1))
        )
        gains = self._db.query(f"WITH tried AS ({tried}) SELECT sum(n) FROM ({sides}) AS s GROUP BY v")
        leeway = 2 if len(gains) > 4 else 0  # A row that changes its value leaves one count and joins another.
        return sum(abs(gain) for (gain,) in gains) <= leeway

    def twins(self, sample: Columns, columns: Sequence[str]) -> float:
        """The share of new rows that repeat another in these columns, among those with some values of the first."""
        values = [value for value in sample[columns[0]] if value is not None]
        # As a list. With a subquery, Postgres may go through the table once for each row.
        tried = values[:: len(values) // _VALUES_TRIED or 1]
        alike = (
            f"SELECT count(*) AS n FROM {self._rows.table} AS c WHERE c._op = 'i' AND c._replayed IS NULL"
            f" AND {names(columns[:1], 'c')} IN ({placeholders(len(tried))}) GROUP BY {names(columns, 'c')}"
        )
        ((different, rows),) = self._db.query(f"SELECT count(*), sum(n) FROM ({alike}) AS alike", *tried)
        return 1 - different / int(rows) if rows else 0

    def first_changed(self, size: int) -> Columns:
        """For a model, whose rows have no position."""
        sql = f"SELECT {names(self._columns)} FROM {self._rows.table} WHERE _op IN ('i', 'u') LIMIT {size:d}"
        return self._as_columns(self._db.query(sql))

    def some_published(self, size: int) -> Columns:
        """The last by key, which takes no more than the key's index."""
        order = ", ".join(f"{names([column])} DESC" for column in self._rows.shape.key)
        sql = f"SELECT {names(self._columns)} FROM {self._rows.base} AS p ORDER BY {order} LIMIT {size:d}"
        return self._as_columns(self._db.query(sql))

    def published_by_version(self, size: int, versions: int) -> list[Columns]:
        """The rows that each of the latest versions wrote, oldest first. It reads the whole table."""
        base, found = self._rows.base, []
        latest = (
            f"SELECT _version, count(*) FROM {base} AS p GROUP BY _version ORDER BY _version DESC LIMIT {versions:d}"
        )
        for version, rows in reversed(self._db.query(latest)):
            numbered = (
                f"SELECT {names(self._columns)}, row_number() OVER (ORDER BY {self._db.key_order(self._rows.shape)})"
                f" AS _number FROM {base} AS p WHERE _version = {version:d}"
            )
            chosen = f"_number % {_PRIME} * {_STEP} % {_PRIME} < {_PRIME * _percent(size, rows) / 100:.0f}"
            found.append(self._as_columns(self._db.query(f"SELECT * FROM ({numbered}) AS n WHERE {chosen}")))
        return found

    def deleted(self, size: int) -> Columns:
        sql = f"SELECT {names(self._columns)} FROM {self._rows.table} WHERE _op = 'd' LIMIT {size:d}"
        return self._as_columns(self._db.query(sql))

    def is_deleted_whole(self, column: str, label: str) -> bool:
        """Whether the deleted rows are exactly those with this label."""
        rows, name = self._rows, names([column])
        stays = f"SELECT 1 FROM {rows.changes.candidate(rows.name)} AS t WHERE {name} = $1"
        others = f"SELECT 1 FROM {rows.table} WHERE _op = 'd' AND NOT coalesce({name} = $1, 1 = 0)"
        return not (self._db.finds_any(others, label) or self._db.finds_any(stays, label))

    def _recent_versions(self) -> list[Record]:
        sql = f"SELECT version, inserted, updated, deleted FROM {self._db.published('_changes')} WHERE table_name = $1"
        return self._db.query(f"{sql} ORDER BY version DESC LIMIT {_VERSIONS_SEARCHED}", self._rows.name)

    def undone_updates(self) -> Undoing:
        """A few of the rows that each recent version replaced are tried, and only a likely version is counted."""
        rows, db = self._rows, self._db
        sizes = {version: updated + deleted for version, _, updated, deleted in self._recent_versions() if updated}
        changes, name = rows.changes, rows.name
        if not sizes or changes.lacks_history(name) or changes.is_reshaped(name) or changes.is_rebuilt(name):
            return Undoing()

        def returning(version: int, limit: int) -> str:
            replaced = f"SELECT * FROM {db.published(rows.shape.history)} WHERE _until = {version:d} LIMIT {limit:d}"
            return (
                f"SELECT count(*), {version:d}, coalesce(max(c._batch), 0) FROM ({replaced}) AS h"
                f" CROSS JOIN {rows.table} AS c WHERE {equal(rows.shape.key, 'c', 'h')} AND c._op <> 'd'"
                f" AND {db.all_same(rows.shape.compared, 'c', 'h')}"
            )

        undone, version, pull = max(db.query(" UNION ALL ".join(returning(version, _ROWS_TRIED) for version in sizes)))
        if 2 * undone < _ROWS_TRIED:
            return Undoing(version, min(sizes[version], _ROWS_TRIED), undone, pull)
        undone, _, pull = db.query(returning(version, sizes[version]))[0]
        return Undoing(version, sizes[version], undone, pull)

    def undone_inserts(self, deleted: int) -> Undoing:
        """If the deleted rows are just those that the latest versions added."""
        rows, added = self._rows, 0
        for version, inserted, _, _ in self._recent_versions():
            if (added := added + inserted) == deleted:
                sql = f"SELECT count(*) FROM {rows.pairs} AND c._op = 'd' AND p._version >= {version:d}"
                return Undoing(version, added, self._db.value(sql))
        return Undoing()
