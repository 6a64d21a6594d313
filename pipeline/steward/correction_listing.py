"""The corrections that are in force."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import require_known
from pipeline.quoting import masked, masked_note
from pipeline.report.masks import sensitive_columns
from pipeline.steward.stopped_runs import latest_stopped
from pipeline.store.correcting.corrections import Action, Correction, count_corrected, read_corrections
from pipeline.store.production import Production
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS, Shape
from pipeline.values import Row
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
    # A note may be from before a column was marked.
    secrets = {text for correction in found for text in correction.values_in(hidden.get(correction.table_name, ()))}
    listed = []
    for correction in found[offset:][:limit]:
        name, note = correction.table_name, masked_note(correction.note, secrets)
        unsafe = set() if reveal else hidden[name].union(correction.unsafe_columns)
        listed.append(_listed(correction, shapes[name], rows.get(correction.number, 0), unsafe, note))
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
