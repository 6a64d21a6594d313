"""A file that ends without a line end may have been cut inside its last value. The published value can tell."""

import re

from pipeline.records import Cause
from pipeline.store.sql_text import equal, quote
from pipeline.store.table_changes import TableChanges
from pipeline.values import as_text, plain

CUT_OFF = Cause(
    check="unreadable",
    problem="the file ends in the middle of the value that was there before; if it is whole, end its last line",
)


def _bare(text: str | None) -> str:
    """Without marks, which files spell in different ways."""
    return re.sub(r"[\W_]", "", text or "")


def set_aside_if_cut_off(rows: TableChanges, column: str, written: str | None, positions: range) -> None:
    """`positions` are those of the last record's rows, and `written` is its value as the file has it."""
    kind, last = rows.shape.columns[column], f"c._position BETWEEN {positions[0]} AND {positions[-1]}"
    select = f"SELECT c.{quote(column)}, p.{quote(column)} FROM {rows.table} AS c"
    twin = f"AS p WHERE {last} AND {equal(rows.shape.key, 'p', 'c')}"
    published = rows.db.query(f"{select} CROSS JOIN {rows.base} {twin}")
    in_earlier_file = f"{select} CROSS JOIN {rows.table} {twin} AND coalesce(p._batch, 0) < coalesce(c._batch, 0)"
    earlier = rows.db.query(in_earlier_file) if rows.has_several_batches() else []
    for new, old in (*published, *earlier):
        was = _bare(as_text(plain(old, kind)))
        if new != old and was.startswith(_bare(written)) and len(was) > len(_bare(written)):
            rows.add_cause(CUT_OFF, f"{last} AND _causes IS NULL")
