"""Append tables: a key is written once, and with `only_changes` only when something changed."""

from collections.abc import Sequence
from itertools import pairwise

from pipeline.definition.schema import OnlyChanges
from pipeline.records import Cause
from pipeline.store.sql_text import equal, names, quote
from pipeline.store.table_changes import TableChanges

_BATCH = "coalesce({0}._batch, 0)"
_NO_END = 2**62


def settle_appended(rows: TableChanges, only_changes: OnlyChanges | None, conflict: Cause) -> None:
    """Several pulls end as they would had they been loaded one by one: the first to keep a key wins."""
    compared = [name for name in rows.shape.compared if not only_changes or name not in only_changes.ignore]
    rows.diff(compared)
    rows.add_cause(conflict, "c._op = 'u'")
    several = rows.has_several_batches()
    turns = _turns(rows, only_changes, compared) if only_changes and several else []
    for first, end in pairwise([-_NO_END, *turns, _NO_END]):
        in_round = f"{_BATCH} >= {first} AND {_BATCH} < {end}"
        own = in_round.format("c")
        if several:
            rows.add_cause(conflict, f"{own} AND {_after_first(rows, compared, same=False)}")
            rows.mark("x", f"c._causes IS NULL AND {own} AND {_after_first(rows, compared, same=True)}")
        if only_changes:
            # What earlier rounds kept stands as if it were published.
            usable = (
                f"{{0}}._causes IS NULL AND {_BATCH} < {end} AND ({{0}}._op = 'i' OR {{0}}._op = '=' AND {in_round})"
            )
            _drop_repeats(rows, only_changes, compared, own, usable)


def _after_first(rows: TableChanges, compared: Sequence[str], *, same: bool) -> str:
    """The condition that an earlier batch has kept a row's key, with the same content or with other."""
    key, batch = names(rows.shape.key), _BATCH.format("c")
    alike = rows.db.all_same_in_window(compared, "first_value")
    repeated = f"SELECT {key} FROM {rows.table} WHERE _op = 'i' GROUP BY {key} HAVING count(*) > 1"
    compared_with_first = (
        f"SELECT _position, first_value(_causes) OVER w IS NULL AND first_value({batch}) OVER w < {batch} AS _later,"
        f" {alike} AS _same FROM {rows.table} AS c WHERE _op = 'i' AND ({key}) IN ({repeated})"
        f" WINDOW w AS (PARTITION BY {key} ORDER BY _causes IS NOT NULL, {batch})"
    )
    wanted = "_later AND _same" if same else "_later AND NOT _same"
    return f"c._position IN (SELECT _position FROM ({compared_with_first}) AS f WHERE {wanted})"


def _turns(rows: TableChanges, only_changes: OnlyChanges, compared: Sequence[str]) -> list[int]:
    """The batches that go back in time, or bring a key again with other content. Those between are settled at once."""
    time, batch = quote(only_changes.order_by), _BATCH.format("c")
    same = f"lag({time}) OVER w = {time} AND {rows.db.all_same_in_window(compared, 'lag')}"
    steps = (
        f"SELECT {batch} AS _turn, lag({time}) OVER w >= {time} AND NOT ({same}) AS _turns"
        f" FROM {rows.table} AS c WHERE _op <> 'x' AND _causes IS NULL"
        f" WINDOW w AS (PARTITION BY {names(only_changes.entity)} ORDER BY {batch}, {time})"
    )
    return [turn for (turn,) in rows.db.query(f"SELECT DISTINCT _turn FROM ({steps}) AS s WHERE _turns ORDER BY 1")]


def _drop_repeats(
    rows: TableChanges, only_changes: OnlyChanges, compared: Sequence[str], among: str, good: str
) -> None:
    """Count as unchanged each row that equals the one before it, whether that is published or arriving."""
    time, entity = quote(only_changes.order_by), only_changes.entity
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
        rows.mark("=", f"c._op = 'i' AND c._causes IS NULL AND {among} AND ({same}) AND ({between}) IS NULL")
