"""SQL that the database would answer wrongly, and without complaint."""

from collections.abc import Iterator

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import ChangedQueries


@check(ChangedQueries, "block", "on SQLite, a query computes with a time, or compares values of unlike types")
def sqlite_slip(queries: ChangedQueries) -> Iterator[Measure]:
    if not queries.changes.db.TAKES_SLIPS:
        return
    for sql in queries.dataset.sql_files:
        from pipeline.definition.sqlite_slips import first_slip

        if slip := first_slip(queries.dataset, sql):
            yield Measure(slip, advice=f"Ask the dataset's author to correct {sql.name}.")
            return  # Those that read this view would tell of it again.
