"""What else in a dataset depends on a column."""

import re
from collections.abc import Iterator

from pipeline.definition.consistency import named_columns
from pipeline.definition.dataset import Dataset
from pipeline.definition.lineage import may_read, trace_model


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))


def rules_about(dataset: Dataset, name: str, column: str) -> list[str]:
    """The files of the suites that name it. The rules on a column come and go with it."""
    rules = [rule for rule in dataset.suites.get(name, ()) if not rule.is_on_column]
    return sorted({rule.file for rule in rules if mentions(str(list(rule.arguments.values())), column)})


def users_of(dataset: Dataset, name: str, column: str) -> list[str]:
    """All that would break without it."""
    settings = [f"tables.{name}.{s}" for s, names in named_columns(dataset.tables[name]).items() if column in names]
    children = [
        f"tables.{child}.columns.{referring}"
        for child, table in dataset.tables.items()
        for key in table.references
        for referring, held in key.pairs.items()
        if (key.parent, held) == (name, column)
    ]
    # One that has it only through a star does without it.
    queries = [
        sql.name
        for sql in (*dataset.models.values(), *dataset.views.values(), *dataset.tests.values())
        if mentions(re.sub(r"--.*", "", sql.text), column)
        and may_read(sql, name, column, dataset.tables, dataset.views)
    ]
    return [*settings, *children, *rules_about(dataset, name, column), *queries]


def of_one_type(dataset: Dataset, name: str, column: str) -> list[tuple[str, str]]:
    """The column, and all that must have its type: those linked to it by references, and models' copies of them."""
    links, found = list(_links(dataset)), [(name, column)]
    for one in found:  # It grows as the loop goes on.
        kind = dataset.tables[one[0]].columns[one[1]].type
        for first, (table, other) in links:
            if first == one and (table, other) not in found and dataset.tables[table].columns[other].type == kind:
                found.append((table, other))
    return found


def _links(dataset: Dataset) -> Iterator[tuple[tuple[str, str], tuple[str, str]]]:
    for name, table in dataset.tables.items():
        for key in table.references:
            for column, held in key.pairs.items():
                yield (name, column), (key.parent, held)
                yield (key.parent, held), (name, column)
    for name, sql in dataset.models.items():
        for column, inputs in trace_model(dataset.tables[name], sql, dataset.tables, dataset.views).items():
            yield from (((given.table, given.column), (name, column)) for given in inputs if given.copied)
