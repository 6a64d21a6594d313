"""For unit tests of a cleaning function, a model or a view. The rows go through the engine, and nothing is kept.

>>> result = run_table("shop", "customers", [{"id": 1, "name": " Ada "}, {"id": 2}])
>>> result.published, result.set_aside[0].reasons
([{'id': 1, 'name': 'Ada'}], ['name is missing'])
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pipeline import store
from pipeline.checks.thresholds import quarantine_limit
from pipeline.definition.dataset import Dataset
from pipeline.definition.loader import load_dataset
from pipeline.definition.schema import OWN_KEY, Table
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid, require_known
from pipeline.quoting import quoting_if
from pipeline.reasons import as_arrived, from_stored, reason
from pipeline.report import prose
from pipeline.run.dry_session import DrySession, with_scratch
from pipeline.run.load import stage_tables
from pipeline.run.options import Options
from pipeline.run.plan import Plan
from pipeline.sources.given_rows import GivenRows
from pipeline.store.changeset import ChangeSet
from pipeline.store.output.quarantine_entries import QuarantineEntries
from pipeline.store.queries.rule_queries import RuleQuery
from pipeline.store.shapes import QUARANTINE, Contract
from pipeline.values import Row

__all__ = ["Failure", "Result", "SetAside", "run_table"]

Rows = Sequence[Mapping[str, Any]]
# No dataset can have this name, so its production is empty.
_NOWHERE = "_unit_test"


@dataclass(frozen=True)
class SetAside:
    # Cleaned and cast. One that does not fit its type is as it arrived.
    values: Row
    reasons: list[str]


@dataclass(frozen=True)
class Result:
    """A table's rows are in key order. Dates, times and decimals are text, the same from both databases."""

    published: list[Row]
    set_aside: list[SetAside]


def run_table(
    dataset: str,
    table: str,
    rows: Rows = (),
    *,
    given: Mapping[str, Rows] = {},
    workspace: Path | str = ".",
    database: str = "sqlite",
) -> Result:
    """`rows` are the source's records for the table, and `given` the published rows of others.

    It raises `Failure` if the rows would block a run, or end it in an error.
    """
    opened = Workspace.open(workspace)
    settings = opened.settings.model_copy(update={"database": database, "readers": None, "masked_readers": None})
    opened = replace(opened, settings=settings, environment=opened.environment | {"LOCKGATE_DATABASE": ""})
    with with_scratch(opened) as place, quoting_if(lambda: True), store.on_scratch(place, _NOWHERE) as db:
        session = DrySession(place, db, Options())
        session.dataset = part = _part(load_dataset(place, dataset), table, rows, given)
        record = session.stage(Plan("load", [stage_tables]))
        stopping = [f for f in record.stopping if f.severity != "hold" and f.check != quarantine_limit.name]
        if not stopping:  # A given row that does not fit its table is a mistake in the test.
            stopping = [f for f in record.findings if f.severity == "quarantine" and f.table != table]
        if stopping:
            raise Failure("\n".join(line for finding in stopping for line in prose.finding_lines(finding)))
        changes = ChangeSet.finished(db, Contract())[0]
        if table in part.views:
            return Result(list(RuleQuery(part, changes, part.views[table]).rows(exact=False)), [])
        return _result(changes, table)


def _part(dataset: Dataset, name: str, rows: Rows, given: Mapping[str, Rows]) -> Dataset:
    """Only the table, the models that lead to it, and the given ones. Any other table that it reads is empty."""
    require_known("table or view", name, [*dataset.tables, *dataset.views])
    for other, others_rows in given.items():
        require_known("other table", other, dataset.tables.keys() - {name})
        for column in (column for row in others_rows for column in row):
            require_known(f"column in {other} named", column, dataset.tables[other].columns)
    queries = dataset.models | dataset.views
    if rows and name in queries:
        raise Invalid(f"{name} has no source, so it takes no rows. Pass those of the tables that it reads as `given`.")
    needed = [name, *given]
    for table in needed:
        if table not in given:
            needed += [read for read in dataset.read_by(queries.get(table)) if read not in needed]
    tables, sources = {}, {}
    # The given ones first, since in a circle a parent may stand after its child.
    for table in dict.fromkeys([*given, *(table for table in dataset.tables if table in needed)]):
        settings = dataset.tables[table]
        if table == name and not settings.model:
            sources[table] = GivenRows.of(rows, dataset.settings.sources[settings.source])
            tables[table] = _among(settings, needed).model_copy(update={"origin": table})
        elif table in given or not settings.model:
            sources[table], tables[table] = GivenRows.of(given.get(table, ())), _as_published(table, settings)
        else:
            tables[table] = _among(settings, needed)
    worked = [table for table in tables if table == name or table not in sources]
    return replace(
        dataset,
        settings=dataset.settings.model_copy(update={"sources": sources, "tables": tables}),
        tables=tables,
        models={table: sql for table, sql in dataset.models.items() if table in worked},
        views={view: sql for view, sql in dataset.views.items() if set(dataset.read_by(sql)) <= {*needed}},
        suites={table: rules for table, rules in dataset.suites.items() if table in worked},
    )


def _among(table: Table, present: Collection[str]) -> Table:
    """Without its references to tables that are not present."""
    columns = {
        name: column.model_copy(update={"references": None})
        if column.references and column.references.of(name).parent not in present
        else column
        for name, column in table.columns.items()
    }
    references = tuple(reference for reference in table.own_references if reference.to in present)
    return table.model_copy(update={"columns": columns, "own_references": references})


def _as_published(name: str, table: Table) -> Table:
    """With its key and types, and no cleaning or rule."""
    columns = {column: kind for column, kind in table.types.items() if column != OWN_KEY}
    key = () if table.is_keyless else table.key
    return Table.model_validate({"from": name, "key": key, "columns": columns, "keep_empty": True, "timezone": "UTC"})


def _result(changes: ChangeSet, name: str) -> Result:
    shape = changes.shape(name)
    columns = [column for column in shape.columns if column != OWN_KEY and column not in shape.stamps]
    published = changes.db.read_whole(shape, changes.candidate(name))
    entries, set_aside = QuarantineEntries(changes.db, changes.candidate(QUARANTINE.name), [name]), []
    for _, stored, cleaned, *_ in entries.in_key_order():
        causes, values = from_stored(stored), json.loads(cleaned)
        arrived = as_arrived(values, causes)
        reasons = [reason(cause, values, set()) for cause in causes]
        set_aside.append(SetAside({column: arrived.get(column) for column in columns}, reasons))
    return Result([{column: row[column] for column in columns} for row in published], set_aside)
