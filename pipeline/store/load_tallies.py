"""What has been loaded into a table. It answers without a scan, for as long as no statement has changed a row there."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class Tally:
    rows: int = 0
    # By column, the values that are not null.
    filled: Counter[str] = field(default_factory=Counter)


class Tallies(dict[str, Tally]):
    """By the table's full name."""

    def note_load(self, table: str, rows: "pa.Table") -> None:
        if tally := self.get(table):
            tally.rows += len(rows)
            tally.filled.update({name: len(rows) - rows[name].null_count for name in rows.column_names})

    def note_statement(self, sql: str, changed: int) -> None:
        """A driver that cannot tell how many rows have changed says -1."""
        if not changed:
            return
        for table in list(self):
            if re.search(rf"(INSERT INTO|UPDATE|DELETE FROM) {re.escape(table)}", sql):
                del self[table]
