"""Reading corrections: those that are in force, and one row as a steward sees it before she corrects it."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel

from pipeline import store
from pipeline.definition.dataset import load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import require_known
from pipeline.quoting import masked, masked_note
from pipeline.reasons import as_stored, reason
from pipeline.report.masks import causes_reader, sensitive_columns
from pipeline.steward.runs import latest_stopped, require_first_version, require_stopped, rows_to_correct
from pipeline.store.corrected_rows import PUBLISHED
from pipeline.store.corrections import Action, Correction, count_corrected, read_corrections
from pipeline.store.production import Production
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS, Shape
from pipeline.values import ColumnType, Row
from pipeline.wording import one_line, shown


class Listed(BaseModel):
    number: int
    table: str
    action: Action
    # As the source sends it. Empty for a replacement, and all of the row's values in a table without a key.
    key: Row
    column: str | None
    wrong_value: str | None
    new_value: str | None
    rule: str | None
    # How many it applies to now.
    rows: int
    by: str
    at: datetime
    note: str

    @property
    def row(self) -> str:
        return ", ".join(f"{one_line(name)} {one_line(text or 'empty')}" for name, text in self.key.items()) or "any"

    @property
    def change(self) -> str:
        if self.column:
            return f"{one_line(self.column)} {shown(self.wrong_value)} -> {shown(self.new_value)}"
        return f"waived: {one_line(self.rule)}" if self.rule else "dismissed"


class Corrections(BaseModel):
    dataset: str
    total: int
    # Newest first.
    corrections: list[Listed]
    # The tables whose rows can be corrected, each with its key and the columns that can be set.
    tables: dict[str, tuple[Sequence[str], Sequence[str]]]
    # The run whose rows can be corrected too, although it is held or blocked.
    stopped_run: int | None


def corrections(
    workspace: Workspace,
    dataset: str,
    table: str | None = None,
    *,
    limit: int | None = None,
    offset: int = 0,
    reveal: bool = False,
) -> Corrections:
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        shapes = production.contract().tables
        require_known("table", table, shapes)
        found = read_corrections(db, db.published(CORRECTIONS.name), table)[::-1] if shapes else []
        rows = count_corrected(db, db.published(CORRECTED_ROWS.name)) if found else {}
        hidden = {} if reveal else sensitive_columns(workspace, production)
        stopped = latest_stopped(production)
    unsafe = {c.number: set() if reveal else {*hidden[c.table_name], *c.unsafe_columns} for c in found}
    # A note may be from before a column was marked.
    secrets = {text for c in found for text in c.values_in(hidden.get(c.table_name, ()))}
    listed = [
        _listed(c, shapes[c.table_name], rows.get(c.number, 0), unsafe[c.number], masked_note(c.note, secrets))
        for c in found[offset:][:limit]
    ]
    tables = {name: (shape.key, shape.measured) for name, shape in shapes.items() if not shape.derived_from}
    return Corrections(dataset=dataset, total=len(found), corrections=listed, tables=tables, stopped_run=stopped)


def _listed(correction: Correction, shape: Shape, rows: int, hidden: set[str], note: str) -> Listed:
    match, column = correction.row_match, correction.column_name or ""
    key = {name: match[name] for name in shape.key} if match.keys() >= set(shape.key) else match
    return Listed(
        number=correction.number,
        table=correction.table_name,
        action=correction.action,
        key=masked(key, hidden),
        column=correction.column_name,
        wrong_value=masked({column: correction.wrong_value}, hidden)[column],
        new_value=masked({column: correction.new_value}, hidden)[column],
        rule=correction.rule,
        rows=rows,
        by=correction.corrected_by,
        at=correction.corrected_at,
        note=note,
    )


class RowToCorrect(BaseModel):
    table: str
    is_published: bool
    # The held or blocked run after which it would be so.
    stopped_run: int | None
    # It is set aside, and an earlier record with its key is published.
    has_published_self: bool
    key: Row
    place: str | None
    # Of the columns that can be set.
    values: Row
    types: dict[str, ColumnType]
    required: list[str]
    # Each as it is shown, with its column and, if it can be waived, the words for that.
    reasons: list[tuple[str, str | None, str | None]]


def row_to_correct(
    workspace: Workspace, dataset: str, table: str, key: Sequence[str], entry: str | None, stopped: bool
) -> RowToCorrect:
    from pipeline.run.correction.table_rows import TableRows

    with store.reading(workspace, dataset) as db:
        require_first_version(Production(db))
        run = require_stopped(Production(db)) if stopped else None
    with store.reading(workspace, dataset, run) as db:
        production = Production(db)
        changes = rows_to_correct(production) if stopped else None
        rows = TableRows(load_dataset(workspace, dataset), production, table, changes)
        subject = rows.find(key, entry)
        has_twin = bool(rows.stored.published([rows.key_of(subject)]))
        hidden = rows.unsafe_columns(subject) | sensitive_columns(workspace, production)[table]
        in_force = read_corrections(db, db.published(CORRECTIONS.name), table)
    # A rule that stops the run sets no row aside, so it is not among the row's causes.
    broken = (rule for _, rules in rows.tried([subject] if stopped else [], in_force) for rule in rules)
    faults = [*subject.causes, *(rule.cause for rule in broken if not rule.quarantines)]
    values = masked(subject.as_arrived, hidden)
    causes = causes_reader(workspace, dataset, {table: hidden})(table, as_stored(faults)[1])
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
