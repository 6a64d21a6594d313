"""The staged rows of a table whose keys are a file's mark, then a digest of the row."""

from collections.abc import Sequence

from pipeline.definition.schema import OWN_KEY
from pipeline.store.file_ledger import MARK_LENGTH
from pipeline.store.selections import with_marks
from pipeline.store.sql_text import literal, names, quote
from pipeline.store.table_changes import TableChanges


class MarkedRows:
    def __init__(self, rows: TableChanges) -> None:
        self._rows, self.name = rows, rows.name

    def _sides(self, batch: int, mark: str) -> tuple[str, str]:
        """The good rows with this mark, as `e`, and the batch's."""
        rows, marked = self._rows, with_marks([mark])(quote)
        earlier = f"{rows.table} AS e WHERE {marked} AND _op = 'i' AND _causes IS NULL"
        if not rows.count(marked):
            earlier = f"{rows.base} AS e WHERE {marked}"
        return earlier, f"{rows.table} WHERE coalesce(_batch, 0) = {batch:d}"

    def shared_with(self, batch: int, mark: str, column: str | None = None) -> tuple[int, int]:
        """How many of the good rows with this mark the batch has too (or one column of), and how many there are."""
        earlier, later = self._sides(batch, mark)
        content = quote(column) if column else f"substr({OWN_KEY}, {MARK_LENGTH + 1})"
        shared, total = self._rows.db.query(
            f"SELECT count(CASE WHEN {content} IS NULL OR {content} IN (SELECT {content} FROM {later}) THEN 1 END),"
            f" count(*) FROM {earlier}"
        )[0]
        return shared, total

    def told_apart_and_shared(self, batch: int, mark: str, columns: Sequence[str]) -> int:
        """How many different combinations of these columns' values both have."""
        both = " INTERSECT ".join(f"SELECT {names(columns)} FROM {side}" for side in self._sides(batch, mark))
        return int(self._rows.db.query(f"SELECT count(*) FROM ({both}) AS b")[0][0])

    def take_over(self, batch: int, mark: str) -> None:
        """The batch's rows get this mark, in place of those of the run that have it."""
        rows = self._rows
        if not rows.shape.append_only:
            # Without a key, they no longer keep a published row from being deleted.
            rows.db.execute(f"UPDATE {rows.table} SET _op = 'x', {OWN_KEY} = NULL WHERE {with_marks([mark])(quote)}")
        rows.db.execute(
            f"UPDATE {rows.table} SET {OWN_KEY} = {literal(mark)} || substr({OWN_KEY}, {MARK_LENGTH + 1})"
            f" WHERE coalesce(_batch, 0) = {batch:d}"
        )
