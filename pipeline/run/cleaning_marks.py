"""Marks the columns that a cleaning function makes from sensitive ones, before anything can quote them."""

import numpy as np

from pipeline.definition.sensitivity import sensitive_fields
from pipeline.rows.cleaning_trace import derived_columns
from pipeline.run.plan import Run
from pipeline.sources.spool import Spool
from pipeline.store.contracts import contract_of

# The sample is a few stretches of records, so that few chunks are read for it.
_STRETCHES = 5
_RECORDS_PER_STRETCH = 100


def trace_cleaning(run: Run, name: str, spool: Spool, numbers: range) -> None:
    """The marks join the run's contract, and so later runs have them from production."""
    dataset, table = run.dataset, run.dataset.tables[name]
    undecided = [column for column in table.inputs if "sensitive" not in table.columns[column].model_fields_set]
    fields = sensitive_fields(dataset.tables, name, dataset.traced)
    if not (table.clean and numbers and undecided and fields):
        return
    starts = np.linspace(numbers.start, max(numbers.start, numbers.stop - _RECORDS_PER_STRETCH), _STRETCHES, dtype=int)
    chosen = np.unique(np.add.outer(starts, np.arange(_RECORDS_PER_STRETCH)).clip(max=numbers[-1]))
    sample = spool.gather(chosen).records
    (found,) = run.workers.map(derived_columns, [(sample, table, dataset.code, fields, undecided)])
    if found:
        dataset.mark_traced((name, column) for column in found)
        run.changes.contract = contract_of(dataset, run.changes.db, run.workspace.settings)
