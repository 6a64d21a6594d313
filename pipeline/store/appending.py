"""Append tables: a key is written once, and with `only_changes` only when something changed."""

from collections.abc import Sequence

from pipeline.records import Cause
from pipeline.store.database import equal, quote
from pipeline.store.staged import StagedTable


def diff_appended(rows: StagedTable, compared: Sequence[str], conflict: Cause) -> None:
    """Of several pulls, the first to bring a key wins, as it would had they been loaded one by one."""
    rows.diff(compared)
    earlier = (
        f"SELECT 1 FROM {rows.table} AS n WHERE {equal(rows.shape.key, 'n', 'c')}"
        " AND n._op = 'i' AND n._causes IS NULL AND coalesce(n._batch, 0) < coalesce(c._batch, 0)"
    )
    rows.mark("x", f"c._op = 'i' AND EXISTS ({earlier} AND {rows.db.all_same(compared, 'n', 'c')})")
    rows.add_cause(conflict, f"c._op = 'u' OR (c._op = 'i' AND EXISTS ({earlier}))")


def drop_repeats(rows: StagedTable, entity: Sequence[str], order_by: str, compared: Sequence[str]) -> None:
    """Count as unchanged each row that equals the one before it, whether that is published or arriving."""
    time, good = quote(order_by), "{0}._op IN ('i', '=') AND {0}._causes IS NULL"
    sides = ((rows.base, "1 = 1"), (rows.table, good))

    def earlier(side: tuple[str, str], alias: str) -> str:
        table, usable = side
        return (
            f"{table} AS {alias} WHERE {equal(entity, alias, 'c')} AND {usable.format(alias)} AND"
            f" {alias}.{time} < c.{time}"
        )

    for side, other in (sides, sides[::-1]):
        # One index look-up per row, where a window function would read the entity's whole history.
        latest = f"(SELECT l.{time} FROM {earlier(side, 'l')} ORDER BY l.{time} DESC LIMIT 1)"
        same = (
            f"SELECT {rows.db.all_same(compared, 'p', 'c')} FROM {earlier(side, 'p')} AND p.{time} = {latest} LIMIT 1"
        )
        between = f"SELECT 1 FROM {earlier(other, 'o')} AND o.{time} > {latest} LIMIT 1"
        rows.mark("=", f"c._op = 'i' AND c._causes IS NULL AND ({same}) AND ({between}) IS NULL")
