"""SQL that the database would answer wrongly, and without complaint."""

import re
from collections.abc import Iterator

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import ChangedQueries

# Other queries can do without the SQL parser, which is slow to import.
_MAY_SLIP = re.compile(r"[-+]|\b(sum|avg|cast)\b", re.IGNORECASE)


@check(ChangedQueries, "block", "on SQLite, a query does arithmetic on a date or time, or has a `CAST` to one")
def time_arithmetic(queries: ChangedQueries) -> Iterator[Measure]:
    if not queries.changes.db.TAKES_SLIPS:
        return
    for sql in (sql for sql in queries.dataset.sql_files if _MAY_SLIP.search(sql.code)):
        from pipeline.definition.sqlite_slips import slip_with_times

        if slip := slip_with_times(queries.dataset, sql):
            yield Measure(slip, advice=f"Ask the dataset's author to correct {sql.name}.")
            return  # Those that read this view would tell of it again.
