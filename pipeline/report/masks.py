"""Which columns `status`, the reviewing commands and the console hide."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from pipeline.definition.code import Code
from pipeline.definition.dataset import Dataset
from pipeline.definition.literals import as_authored
from pipeline.definition.loader import dataset_if_valid, load_dataset
from pipeline.definition.schema import Table
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.quoting import masked, unsafe_cells
from pipeline.reasons import from_stored
from pipeline.records import Cause, Finding, RunRecord
from pipeline.report.late_marks import LateMarks
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.shapes import Contract, Shape
from pipeline.store.state import TableState
from pipeline.wording import count


def _shapes(production: Production, *contracts: Contract) -> list[Shape]:
    """Of the published tables, of those in `contracts`, and of earlier ones that are still retained."""
    shapes = [shape for contract in (production.contract(), *contracts) for shape in contract.tables.values()]
    return shapes + [archive.shape for archive in production.state().archives]


def _keeps_its_origin(table: Table, column: str, published: TableState) -> bool:
    return table.origins.get(column) == published.origins.get(column)


def lifts_a_mark(dataset: Dataset, production: Production) -> bool:
    """Whether the definitions unmark, rename or drop a column that is published as sensitive, or drop its table."""
    shapes, states = production.contract().tables, production.state().tables
    dataset.mark_traced((name, column) for name, shape in shapes.items() for column in shape.traced)
    for name, shape in shapes.items():
        table, state = dataset.tables.get(name), states.get(name, TableState())
        for column in shape.sensitive:
            if not table or column not in table.sensitive or not _keeps_its_origin(table, column, state):
                return True
    return False


def _for_dry_run(workspace: Workspace, dataset: Dataset, production: Production) -> Dataset:
    """Marks all but some keys if a dry run's definitions lift a mark, as they may then put its values anywhere."""
    if not workspace.scratch or not lifts_a_mark(dataset, production):
        return dataset
    shapes, states = production.contract().tables, production.state().tables

    def is_harmless_key(name: str, table: Table, column: str) -> bool:
        """It was no secret, and still comes straight from the same field of the source."""
        if name not in shapes or table.model or table.clean:
            return False
        was_open = column in shapes[name].key and column not in shapes[name].sensitive
        return was_open and _keeps_its_origin(table, column, states.get(name, TableState()))

    tables = {}
    for name, table in dataset.tables.items():
        columns = {
            column: stated if is_harmless_key(name, table, column) else stated.model_copy(update={"sensitive": True})
            for column, stated in table.columns.items()
        }
        tables[name] = table.model_copy(update={"columns": columns})
    # In the settings too, from which `mark_traced` works the marks out anew.
    return replace(dataset, tables=dict(tables), settings=dataset.settings.model_copy(update={"tables": tables}))


def marked_columns(workspace: Workspace, production: Production, *contracts: Contract) -> dict[str, set[str]]:
    """Per table, the sensitive columns of any retained contract, and those that the definitions have only just marked.

    Raises if the definitions cannot be read.
    """
    dataset = _for_dry_run(workspace, load_dataset(workspace, production.db.dataset), production)
    return _marked(dataset, production, *contracts)


def _untraced(dataset: Dataset, published: Contract) -> list[tuple[str, str]]:
    """The columns that cleaning may have made from a newly marked one. Only a published run shows which."""
    found: list[tuple[str, str]] = []
    for name, table in dataset.tables.items():
        shape = published.tables.get(name)
        if table.clean and shape and table.sensitive.difference(shape.sensitive):
            unstated = (column for column in table.inputs if "sensitive" not in table.columns[column].model_fields_set)
            found += [(name, column) for column in unstated if column not in table.key]
    return found


def _marked(dataset: Dataset, production: Production, *contracts: Contract) -> dict[str, set[str]]:
    dataset.mark_traced(_untraced(dataset, production.contract()))
    hidden: dict[str, set[str]] = defaultdict(set)
    for shape in _shapes(production, *contracts):
        hidden[shape.name].update(shape.sensitive)
    for name, table in dataset.tables.items():
        # The edit that marks a column may also rename it, and production then has it under the source's name.
        renamed = {origin for column, origin in table.inputs.items() if table.columns[column].sensitive}
        hidden[name] |= table.sensitive | (renamed - table.columns.keys())
    return hidden


def sensitive_columns(workspace: Workspace, production: Production, *contracts: Contract) -> dict[str, set[str]]:
    """While the definitions cannot be read, any column may have been marked, so all are hidden."""
    try:
        return marked_columns(workspace, production, *contracts)
    except Invalid:
        hidden: dict[str, set[str]] = defaultdict(set)
        for shape in _shapes(production, *contracts):
            hidden[shape.name].update(shape.columns)
        return hidden


def causes_reader(workspace: Workspace, name: str, hidden: dict[str, set[str]]) -> Callable[[str, str], list[Cause]]:
    """A function from a table and a quarantine entry's stored causes to those causes as they may be shown.

    A cleaning function's reason may quote a value, if it is from before the column was marked.
    """
    dataset = dataset_if_valid(workspace, name)
    code = dataset.code if dataset else Code("", {})

    @lru_cache(256)
    def read(table: str, stored: str) -> list[Cause]:
        return [
            cause.model_copy(update={"problem": as_authored(cause.problem, code)})
            if cause.check == "cleaning" and hidden.get(table)
            else cause
            for cause in from_stored(stored)
        ]

    return read


def masked_runs(workspace: Workspace, production: Production, records: list[RunRecord]) -> list[RunRecord]:
    """Masks, in place, the columns that have been marked since. While the definitions cannot be read, it masks all."""
    dataset = dataset_if_valid(workspace, production.db.dataset)
    dataset = dataset and _for_dry_run(workspace, dataset, production)
    late = LateMarks(dataset, Journal(production.db)) if dataset and records else None
    marked = _marked(dataset, production) if dataset else None
    for finding in (finding for record in records for finding in record.findings):
        quoted = {finding.column or "", *(name for row in finding.examples for name in row.key | row.values)}
        _mask(finding, quoted if marked is None else marked[finding.table or ""])
        if late:
            late.mask(finding)
    return records


def _mask(finding: Finding, hidden: set[str]) -> None:
    if finding.column in hidden and finding.summary not in ("", finding.message):
        # A finding with a picture states its rows in its summary.
        is_counted = finding.distribution or not finding.rows
        finding.topic = finding.summary
        finding.message = finding.summary if is_counted else f"{finding.summary} ({count(finding.rows or 0)})"
    if finding.column in hidden:
        finding.distribution = None
    for row in finding.examples:
        row.key = masked(row.key, hidden)
        # A value that does not fit its type may have slipped there from a column that is marked now.
        unfit = dict.fromkeys(row.values if finding.check == "cast" else (), "text")
        row.values = masked(row.values, unsafe_cells(unfit, (), hidden, row.place, ()))
