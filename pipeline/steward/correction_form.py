"""One row as a steward sees it before correcting it."""

from collections.abc import Sequence

from pydantic import BaseModel

from pipeline import store
from pipeline.definition.loader import load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.quoting import masked
from pipeline.reasons import as_stored, reason
from pipeline.report.masks import causes_reader, sensitive_columns
from pipeline.run.correction.table_rows import TableRows
from pipeline.steward.stopped_runs import require_first_version, require_stopped, stopped_changes
from pipeline.store.correcting.corrected_rows import PUBLISHED
from pipeline.store.correcting.corrections import read_corrections
from pipeline.store.production import Production
from pipeline.store.shapes import CORRECTIONS
from pipeline.values import ColumnType, Row


class RowToCorrect(BaseModel):
    table: str
    is_published: bool
    # If the row is shown as a held or blocked run brings it, that run.
    stopped_run: int | None
    # It is set aside, and an earlier record with its key is published.
    has_published_self: bool
    key: Row
    place: str | None
    # Of the columns that can be set.
    values: Row
    types: dict[str, ColumnType]
    required: list[str]
    # Each with its text, its column and, if it can be waived, the rule's words.
    reasons: list[tuple[str, str | None, str | None]]


def row_to_correct(
    workspace: Workspace, dataset: str, table: str, key: Sequence[str], entry: str | None, stopped: bool
) -> RowToCorrect:
    with store.reading(workspace, dataset) as db:
        require_first_version(Production(db))
        run = require_stopped(Production(db)) if stopped else None
    with store.reading(workspace, dataset, run) as db:
        production = Production(db)
        changes = stopped_changes(production) if stopped else None
        rows = TableRows(load_dataset(workspace, dataset), production, table, changes)
        subject = rows.find(key, entry)
        has_twin = bool(rows.stored.published([rows.key_of(subject)]))
        hidden = rows.unsafe_columns(subject) | sensitive_columns(workspace, production)[table]
        in_force = read_corrections(db, db.published(CORRECTIONS.name), table)
    faults = list(subject.causes)
    if stopped:
        # A rule that stops the run sets no row aside, so it is not among the row's causes.
        for _, broken in rows.tried([subject], in_force):
            faults += [rule.cause for rule in broken if not rule.quarantines]
    values = masked(subject.as_arrived, hidden)
    read_causes = causes_reader(workspace, dataset, {table: hidden})
    causes = read_causes(table, as_stored(faults)[1])
    return RowToCorrect(
        table=table,
        stopped_run=run,
        is_published=subject.fate == PUBLISHED,
        has_published_self=has_twin and subject.fate != PUBLISHED and not subject.is_ambiguous,
        key={} if rows.table.is_keyless else {name: values[name] for name in rows.table.key},
        place=subject.place,
        values={name: values[name] for name in rows.table.inputs},
        types=rows.table.types,
        required=rows.table.required,
        reasons=[
            (reason(cause, subject.values, hidden), cause.column, cause.summary if cause.may_be_waived else None)
            for cause in causes
        ],
    )
