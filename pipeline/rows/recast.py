"""Takes rows that are already in a database through the contract's casts and rules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import Table
from pipeline.records import EXAMPLES, Cause
from pipeline.rows.prepare import Job, apply_rules, cast_rows
from pipeline.sources.text import text_array
from pipeline.store.selections import Sample
from pipeline.values import ColumnType, digest, plain, plain_row


def recast(
    batch: Sequence[Sequence[Any]], stored_as: Mapping[str, ColumnType], table: Table, decimal_digits: int
) -> tuple[pa.Table, dict[int, list[Cause]]]:
    """The rows in the table's present columns, and the causes of those that do not fit."""
    columns = dict.fromkeys(table.columns, pa.nulls(len(batch), pa.string()))
    for number, (name, kind) in enumerate(stored_as.items()):
        if name in columns:
            columns[name] = text_array([plain(row[number], kind) for row in batch])
    causes: dict[int, list[Cause]] = defaultdict(list)
    return cast_rows(columns, table, decimal_digits, causes), causes


def scan(
    dataset: Dataset, name: str, batches: Iterable[Sequence[Sequence[Any]]], decimal_digits: int
) -> tuple[dict[Cause, Sample], Counter[int]]:
    """Of rows in the contract's columns: the offenders by cause, and how many values each rule checked."""
    table = dataset.tables[name]
    job, kinds = Job(table, dataset.suites.get(name, ()), dataset.code, decimal_digits), table.types
    offenders: dict[Cause, Sample] = defaultdict(Sample)
    checked: Counter[int] = Counter()
    for batch in batches:
        rows, causes = recast(batch, kinds, table, decimal_digits)
        for number, answer in apply_rules(rows, job).items():
            checked[number] += answer.checked
            for row in answer.failed:
                causes[row].append(job.rules[number].cause)
        for row, found in causes.items():
            values = plain_row(batch[row], kinds)
            for cause in {cause.model_copy(update={"value": None}) for cause in found}:
                total, examples, signature = offenders[cause]
                # A sum, so that the order of the rows does not matter.
                signature = str(int(signature or 0) + int(digest([values[column] for column in table.key]), 16))
                offenders[cause] = Sample(total + 1, (*examples, values)[:EXAMPLES], signature)
    return offenders, checked
