"""Finds a steward's edits in a download of quarantine that is handed back, or in any list of keys and values."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import OWN_KEY
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, require_known
from pipeline.run.correction.revision import Edit, at_place
from pipeline.run.correction.table_rows import TableRows
from pipeline.secrets import MASK
from pipeline.sources.handed_file import read_handed_file
from pipeline.sources.pull import UNREADABLE
from pipeline.steward.spreadsheet_cells import Conventions, is_respelt
from pipeline.steward.writers import guarded_among
from pipeline.store.correcting.correctable_rows import Subject
from pipeline.store.correcting.corrected_rows import DISMISSED
from pipeline.values import as_text

_OWN_COLUMNS = ("_table", "_reasons", "_place", "_record", "_entry")


@dataclass
class _Line:
    place: str
    rows: TableRows
    entry: str
    cells: dict[str, str]
    # Its row, if that can still be corrected, and each state in which the download may have shown it.
    subject: Subject | None = None
    shown: tuple[Subject, ...] = ()

    def rewritten(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each cell that is not as the download had it, with its column and what it had."""
        states = [subject.as_arrived for subject in self.shown]
        for name, cell in self.cells.items():
            before = [as_text(state.get(name)) or "" for state in states]
            # Only in a download does an empty cell mean that the value is to be emptied.
            if cell != MASK and cell not in before and (cell or self.entry):
                yield name, cell, before


def read_edits(
    workspace: Workspace,
    dataset: Dataset,
    file: tuple[Path, str],
    table: str | None,
    rows_of: Callable[[str], TableRows],
) -> dict[str, list[Edit]]:
    """By table. `file` is its path, and its name for messages. With a table, the lines of others are passed over."""
    names = [*_OWN_COLUMNS, *(column for own in dataset.tables.values() for column in own.columns)]
    records, separator = read_handed_file(workspace, dataset.code, *file, names)
    by_table: dict[str, list[_Line]] = defaultdict(list)
    for record, place in records:
        with at_place(place):
            if problem := record.get(UNREADABLE):
                raise Invalid(f"{problem.splitlines()[0]}.")
            if not (name := record.get("_table") or table):
                raise Invalid(
                    "It does not say to which table it belongs.", "Name the table, or keep the column _table."
                )
            cells = {column: cell for column, cell in record.items() if column == OWN_KEY or column[:1] != "_"}
            if name == (table or name) and any(cells.values()):
                by_table[name].append(_Line(place, rows_of(name), record.get("_entry", "").strip("' "), cells))
    for lines in by_table.values():
        _find_by_entry([line for line in lines if line.entry])
        _take_off_guards(lines)
        _find_by_key([line for line in lines if not line.entry])
    every = [line for lines in by_table.values() for line in lines]
    typed = ((cell, line.rows.table.types.get(name, "text")) for line in every for name, cell, _ in line.rewritten())
    conventions = Conventions(typed, separator)
    return {name: _edits(lines, conventions) for name, lines in by_table.items()}


def _find_by_entry(lines: list[_Line]) -> None:
    """The same file may be handed back again, so a row may have been corrected since."""
    if not lines:
        return
    rows, entries = lines[0].rows, [line.entry for line in lines]
    corrected = {s.entry: s for s in rows.stored.corrected(entries=entries) if s.fate != DISMISSED}
    earlier = defaultdict(list)
    for subject in rows.stored.once_set_aside(entries):
        earlier[subject.entry].append(subject)
    for line in lines:
        line.subject = rows.set_aside.get(line.entry) or corrected.get(line.entry)
        line.shown = (*filter(None, [line.subject]), *earlier[line.entry])
        if not line.shown:
            raise rows.missing(f"{line.place}: Quarantine has no such row of {rows.name}.", "Download it again.")


def _take_off_guards(lines: list[_Line]) -> None:
    """Removes the apostrophe that the download puts before some texts, also where a new text was typed behind it."""
    marked = [
        (line, name, {cell[1:], *(as_text(subject.as_arrived.get(name)) or "" for subject in line.shown)})
        for line in lines
        for name, cell in line.cells.items()
        if cell.startswith("'")
    ]
    guarded = guarded_among({text for *_, texts in marked for text in texts})
    for line, name, texts in marked:
        if texts & guarded:
            line.cells[name] = line.cells[name][1:]


def _find_by_key(lines: list[_Line]) -> None:
    if not lines:
        return
    rows = lines[0].rows
    if lacking := [name for name in rows.table.key if name not in lines[0].cells]:
        raise Invalid(f"{lines[0].place}: It has neither _entry nor the key's column {lacking[0]}.")
    keys = [[line.cells.get(name, "") for name in rows.table.key] for line in lines]
    for line, key, found in zip(lines, keys, rows.with_keys(keys), strict=True):
        with at_place(line.place):
            line.subject = rows.only(key, found)
        line.shown = (line.subject,)
        line.cells = {name: cell for name, cell in line.cells.items() if name not in rows.table.key}


def _edits(lines: list[_Line], conventions: Conventions) -> list[Edit]:
    edits: dict[object, Edit] = {}
    for line in lines:
        with at_place(line.place):
            if not (values := _edited_values(line, conventions)):
                continue
            if not (subject := line.subject):
                raise Invalid("That row has changed or left quarantine since the download.", "Download it again.")
            _require_same_key(line, subject, values)
            edit = Edit(subject, values, place=line.place)
            first = edits.setdefault(subject.entry or tuple(line.rows.key_of(subject).values()), edit)
            if first.values != values:
                raise Invalid(f"The same row has other values in {first.place}.")
    return list(edits.values())


def _edited_values(line: _Line, conventions: Conventions) -> dict[str, str | None]:
    table = line.rows.table
    values: dict[str, str | None] = {}
    faulty = {name for subject in line.shown for cause in subject.causes for name in cause.columns}
    for name, cell, before in line.rewritten():
        require_known("column", name, table.columns)
        kind = table.types[name]
        # The smallest change counts in a text that is at fault. So does a leading zero, which no spreadsheet adds.
        gains_zero = cell.startswith("0") and not before[0].startswith("0")
        is_meant = kind == "text" and (name in faulty or gains_zero)
        if is_meant or not any(is_respelt(text, cell) for text in before):
            values[name] = conventions.value(cell, name, kind) or None
    return values


def _require_same_key(line: _Line, subject: Subject, values: dict[str, str | None]) -> None:
    """Unless the key is what is wrong, a changed key is a slip, such as from sorting one column alone."""
    faulty = {name for cause in subject.causes for name in cause.columns}
    is_repeated = any(cause.check == "duplicate_key" for cause in subject.causes)
    if not is_repeated and (moved := [name for name in line.rows.table.key if name in values and name not in faulty]):
        raise Invalid(
            f"Its {moved[0]} is not that of the row which was downloaded in this line.",
            "Put it back. To give a row another key, correct that row by itself.",
        )
