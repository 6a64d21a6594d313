"""The columns of a version that must not leave: those that are sensitive, or that may be."""

from pipeline.definition.dataset import Dataset
from pipeline.definition.loader import load_dataset
from pipeline.definition.schema import OWN_KEY
from pipeline.definition.workspace import Workspace
from pipeline.report.masks import marked_columns
from pipeline.store.production import Production
from pipeline.store.queries.telling_models import Columns, with_telling
from pipeline.store.shapes import Contract
from pipeline.store.state import Progress, TableState


def withheld_columns(workspace: Workspace, production: Production, contract: Contract, version: int) -> Columns:
    """By table and name. `contract` is that version's. Raises if the definitions cannot be read."""
    dataset, state = load_dataset(workspace, production.db.dataset), production.state()
    later = production.contracts_since(_origin_of(production, version))
    hidden = {(name, c) for name, columns in marked_columns(workspace, production, *later).items() for c in columns}
    hidden |= {(name, c) for kept in later for name, columns in kept.telling.items() for c in columns}
    # A mark can go while the values stay, in rows that no run has rewritten.
    once = {(name, column) for name, columns in state.last_marked.items() for column in columns}
    untraced = [name for name in contract.tables if state.last_untraced.get(name, 0) >= version]
    once |= {(name, column) for name in untraced for column in contract.tables[name].columns}
    hidden |= once - _stated(dataset)
    if _marks(*later).union(_marks_of(dataset)) - _marks(later[0]):
        progress = state if version == state.version else production.progress_at(version)
        hidden |= _untraceable(dataset, contract, progress or Progress())
    # Lockgate's own key is a digest of the whole row, against which a guess can be tested.
    own_keys = {(name, OWN_KEY) for name, shape in contract.tables.items() if shape.key == (OWN_KEY,)}
    own_keys &= {(name, OWN_KEY) for name, _ in hidden}
    dataset.mark_traced(own_keys)
    hidden = with_telling(dataset, hidden | own_keys | _marks_of(dataset))
    links = [
        ((name, column), (key.parent, held))
        for name, shape in contract.tables.items()
        for key in shape.references
        for column, held in key.pairs.items()
    ]
    while heirs := {child for child, parent in links if parent in hidden} - hidden:
        hidden |= heirs
    return hidden


def _origin_of(production: Production, version: int) -> int:
    """The version whose rows it has: an earlier one, if it is a rollback."""
    for entry in production.entries():
        if entry.version == version and entry.summary.restored:
            version = entry.summary.restored
    return version


def _stated(dataset: Dataset) -> Columns:
    """Those of which the definitions say outright whether they are sensitive."""
    return {
        (name, column)
        for name, table in dataset.settings.tables.items()
        for column, settings in table.columns.items()
        if "sensitive" in settings.model_fields_set
    }


def _marks(*contracts: Contract) -> Columns:
    return {(name, c) for contract in contracts for name, shape in contract.tables.items() for c in shape.sensitive}


def _marks_of(dataset: Dataset) -> Columns:
    return {(name, column) for name, table in dataset.tables.items() for column in table.sensitive}


def _untraceable(dataset: Dataset, contract: Contract, progress: Progress) -> Columns:
    """A later mark is traced through today's definitions, so it cannot clear a column that was made in another way."""
    found: Columns = set()
    stated = _stated(dataset)
    for name, shape in contract.tables.items():
        table, then = dataset.tables.get(name), progress.tables.get(name)
        columns, alike = table.columns if table else {}, []
        is_fed = any(read in shape.derived_from and _has(dataset, read, column) for read, column in found)
        if table and then and not is_fed and (not shape.derived_from or _is_of_todays_sql(dataset, name, then)):
            alike = [column for column in columns if table.origins.get(column) == then.origins.get(column)]
        found |= {(name, column) for column in shape.columns if column not in alike} - stated
    return found


def _is_of_todays_sql(dataset: Dataset, model: str, then: TableState) -> bool:
    return then.definition == dataset.table_fingerprint(model) and not then.may_have_older_rows


def _has(dataset: Dataset, table: str, column: str) -> bool:
    return table in dataset.tables and column in dataset.tables[table].columns
