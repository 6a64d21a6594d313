"""What the reviewing commands share: which run is waiting, and which values to hide."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from pipeline.definition.dataset import load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.records import RunRecord
from pipeline.secrets import MASK
from pipeline.store.journal import Journal
from pipeline.store.production import Production
from pipeline.store.shapes import Contract
from pipeline.values import Row


def waiting_runs(journal: Journal, version: int) -> list[RunRecord]:
    return journal.waiting(version)


def sensitive_columns(workspace: Workspace, production: Production, *contracts: Contract) -> dict[str, set[str]]:
    """Per table, those of any retained contract. One that the definitions have only just marked is hidden at once."""
    hidden: dict[str, set[str]] = defaultdict(set)
    shapes = [shape for contract in (production.contract(), *contracts) for shape in contract.tables.values()]
    for shape in (*shapes, *(archive.shape for archive in production.state().archives)):
        hidden[shape.name].update(shape.sensitive)
    with suppress(Invalid):
        for name, table in load_dataset(workspace, production.db.dataset).tables.items():
            hidden[name] |= table.sensitive
    return hidden


def masked(row: Row, hidden: Collection[str]) -> Row:
    return {name: MASK if name in hidden and value is not None else value for name, value in row.items()}
