"""The staged rows of a table whose keys are a file's mark, then a digest of the row."""

from pipeline.definition.schema import OWN_KEY
from pipeline.store.database import literal, quote
from pipeline.store.file_ledger import MARK_LENGTH
from pipeline.store.selections import with_marks
from pipeline.store.table_changes import TableChanges


class MarkedRows:
    def __init__(self, rows: TableChanges) -> None:
        self._rows, self.name = rows, rows.name

    def shared_with(self, batch: int, mark: str) -> tuple[int, int]:
        """How many of the good rows with this mark the batch has too, and how many there are."""
        rows, marked = self._rows, with_marks([mark])(quote)
        earlier = f"{rows.table} AS e WHERE {marked} AND _op = 'i' AND _causes IS NULL"
        if not rows.count(marked):
            earlier = f"{rows.base} AS e WHERE {marked}"
        content = f"substr({OWN_KEY}, {MARK_LENGTH + 1})"
        later = f"SELECT {content} FROM {rows.table} WHERE coalesce(_batch, 0) = {batch:d}"
        shared, total = rows.db.query(
            f"SELECT count(CASE WHEN {content} IN ({later}) THEN 1 END), count(*) FROM {earlier}"
        )[0]
        return shared, total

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
