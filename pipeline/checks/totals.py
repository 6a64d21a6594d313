"""A total looks right with or without the rows that are set aside, so nothing else would tell that it lacks them."""

from collections.abc import Iterator

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import Quarantined
from pipeline.definition.dataset import Dataset
from pipeline.wording import count, listed


@check(
    Quarantined,
    "warn",
    "rows are set aside, and a model or view sums, counts or averages their table",
    "The totals catch up by themselves once those rows are published. `lockgate quarantine` lists them.",
    is_tunable=True,
)
def incomplete_totals(table: Quarantined) -> Iterator[Measure]:
    """It warns only when a row is newly set aside, or the query is new or edited."""
    totalling = _totalling(table.dataset, table.name)
    if queries := [name for name in totalling if table.has_new_rows or name in table.redefined]:
        message = f"The totals of {listed(queries)} lack {count(table.rows, 'set-aside row')} of {table.name}."
        yield Measure(message, table.rows, rows=table.rows, topic="totals")


def _totalling(dataset: Dataset, name: str) -> Iterator[str]:
    """The models and views that add up its rows, even through others. One that reads its quarantine lacks none."""
    lacking = {name}
    models = {table: dataset.models[table] for table in dataset.tables if table in dataset.models}
    for query, own in (models | dataset.views).items():
        files = dataset.files_of(own)
        allows_for_them = any("quarantined" in sql.calls and name in sql.reads for sql in files)
        if lacking.intersection(dataset.read_by(own)) and not allows_for_them:
            lacking.add(query)
            if any(sql.has_totals for sql in (files if query in models else [own])):
                yield query
